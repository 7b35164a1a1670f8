//! Reads the cluster's Kubernetes API through VKE's `ForwardKubernetesApi` proxy.

use std::sync::Arc;

use async_trait::async_trait;
use serde_json::json;

use super::{actions::FORWARD, client::Client, wire};
use crate::{
    domain::VendorError,
    vendors::{Proxy, transport::Call},
};

pub struct ClusterProxy {
    pub client: Arc<Client>,
    pub id: String,
}

pub fn call(cluster: &str, path: &str) -> Call<'static> {
    Call::new(&FORWARD, &[]).json(json!({"ClusterId": cluster, "Method": "GET", "Path": path}))
}

#[async_trait]
impl Proxy for ClusterProxy {
    async fn get(&self, path: &str) -> Result<(u16, Vec<u8>), VendorError> {
        let answer: wire::Forwarded = self.client.ask(call(&self.id, path)).await?;
        Ok((answer.code, answer.bytes()))
    }
}
