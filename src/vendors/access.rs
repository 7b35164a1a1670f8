//! Access to a cluster's Kubernetes API server: a kubeconfig or a vendor's proxy. Both hold
//! secrets, so neither is stored or printed.

use std::{collections::BTreeMap, sync::Arc};

use async_trait::async_trait;

use super::Kubeconfig;
use crate::domain::VendorError;

pub enum Access {
    Direct(Kubeconfig),
    /// A kubeconfig from the cache. It may have expired since the vendor issued it.
    Cached(Kubeconfig),
    Proxy(Arc<dyn Proxy>),
}

/// A vendor API that forwards GET requests to the cluster's API server.
#[async_trait]
pub trait Proxy: Send + Sync {
    /// Returns the API server's HTTP status and body.
    async fn get(&self, path: &str) -> Result<(u16, Vec<u8>), VendorError>;
}

/// How to tell which pool a node is in.
pub enum Membership {
    /// A node label whose value is the pool's name.
    Label(&'static str),
    /// A map from node name to pool name, with `None` for a virtual node.
    Listed(BTreeMap<String, Option<String>>),
}
