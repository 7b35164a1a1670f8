//! The `Vendor` trait that each simulated vendor implements, and the request and response types
//! that it uses.

use std::{
    collections::BTreeMap,
    net::{IpAddr, SocketAddr},
};

use axum::{
    body::Bytes,
    http::{HeaderMap, HeaderName, HeaderValue, Method, StatusCode, Uri, header},
};
use serde::Serialize;
use serde_json::{Map, Value};

use super::{
    change::Change,
    client_rules::Violation,
    fleet::Fleet,
    kubernetes::Registration,
    model::{Cluster, Node, Pool},
    switches::Switch,
    version::Version,
    work::Purpose,
};

pub trait Vendor: Send {
    fn profile(&self) -> &'static Profile;

    fn account(&self) -> Account;

    /// Turns the vendor's quotas on or off. They start off, and turning them on resets their usage.
    fn set_quotas(&mut self, _are_enforced: bool) {}

    fn rotate_credentials(&mut self);

    fn expire_tokens(&mut self) {}

    /// What a process needs in order to run under this vendor's workload identity.
    fn workload_identities(&self) -> Vec<WorkloadIdentity> {
        Vec::new()
    }

    /// Whether the cluster's API server accepts `token` as a bearer token of this account.
    fn accepts_cluster_token(&self, _token: &str, _: &Cluster) -> bool {
        false
    }

    /// The labels and the kubelet version that the cluster's API server shows for a node.
    fn register_node(&self, pool: &Pool, node: &Node) -> Registration {
        Registration::usual(self.profile(), pool, node)
    }

    fn new_cluster_id(&self) -> String;

    /// The `vendor_ref`: the identifier that a client uses for the cluster in this vendor's API.
    fn reference_to(&self, cluster: &Cluster) -> String;

    /// Applies the vendor-specific fields of a control request. On an error, nothing changes.
    fn configure(&mut self, cluster: &Cluster, fields: Value) -> Result<(), String>;

    /// The upgrade settings of a pool that nobody has given any. `None` if this vendor has no such
    /// settings.
    fn default_pace(&self, _: &Cluster, _: &Pool) -> Option<Value> {
        None
    }

    /// Vendor-specific fields that the control API adds to the cluster's actual state.
    fn extra_state(&self, _: &Cluster) -> Map<String, Value> {
        Map::new()
    }

    /// Drops what `configure` stored.
    fn forget(&mut self, cluster: &str);

    /// The change that upgrades a cluster, rather than one pool, at this vendor: either the control
    /// plane alone or the whole cluster.
    fn cluster_upgrade(&self, cluster: &Cluster, version: Version) -> Change;

    /// Whether the call is addressed to this vendor. All vendors share one origin.
    fn handles(&self, call: &Call) -> bool;

    /// Classifies a call and finds its violations without acting on it, so that a call which is
    /// faulted or refused is checked too.
    fn inspect(&self, call: &Call, fleet: &Fleet) -> Inspection;

    fn serve(&mut self, call: &Call, fleet: &mut Fleet) -> Reply;

    /// The error that this vendor usually sends with `status`.
    fn usual_error(&self, kind: CallKind, status: StatusCode) -> Reply;
}

pub struct Profile {
    pub name: &'static str,
    pub default_location: &'static str,
    /// `None` if the vendor offers no choice of node image.
    pub default_image_type: Option<&'static str>,
    /// `None` if the vendor's node images have no release versions.
    pub default_image_release: Option<fn(&Version) -> String>,
    pub upgrades_pools_separately: bool,
    /// The label that names a node's pool.
    pub pool_label: &'static str,
    pub switches: &'static [Switch],
}

pub struct Account {
    pub settings: Value,
    /// Returns the credentials. This may generate an RSA key, so it runs on a blocking thread
    /// without the `World` lock.
    pub credentials: Box<dyn FnOnce() -> anyhow::Result<Value> + Send>,
    pub base_url: String,
}

/// One kind of workload identity: the environment variables and files that a platform gives to a
/// process.
#[derive(Debug, Serialize)]
pub struct WorkloadIdentity {
    pub kind: &'static str,
    pub environment: BTreeMap<&'static str, String>,
    /// File contents by environment variable. The variable must hold the path of a file with that
    /// content.
    pub files: BTreeMap<&'static str, String>,
}

/// The simulator's own loopback address. Vendors build their URLs from it, so that a client is
/// never sent to another host.
#[derive(Debug, Clone, Copy)]
pub struct Site {
    pub address: SocketAddr,
}

impl Site {
    pub fn origin(self) -> String {
        format!("http://{}", self.address)
    }
}

#[derive(Debug)]
pub struct Call {
    pub source: IpAddr,
    pub method: Method,
    pub uri: Uri,
    pub headers: HeaderMap,
    pub body: Bytes,
}

impl Call {
    pub fn segments(&self) -> Vec<&str> {
        self.uri.path().split('/').skip(1).collect()
    }

    pub fn query(&self, name: &str) -> Option<String> {
        form_field(self.uri.query()?.as_bytes(), name)
    }

    pub fn form(&self, name: &str) -> Option<String> {
        let is_form = self.has_content_type("application/x-www-form-urlencoded");
        form_field(&self.body, name).filter(|_| is_form)
    }

    pub fn json(&self) -> Option<Value> {
        serde_json::from_slice(&self.body).ok()
    }

    pub fn has_content_type(&self, media_type: &str) -> bool {
        let sent = self.headers.get(header::CONTENT_TYPE);
        sent.is_some_and(|sent| sent.as_bytes().starts_with(media_type.as_bytes()))
    }

    pub fn bearer(&self) -> Option<&str> {
        self.header("authorization")?.strip_prefix("Bearer ")
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    pub fn kind_by_method(&self) -> CallKind {
        match self.method {
            Method::GET => CallKind::Read,
            _ => CallKind::Write,
        }
    }
}

fn form_field(encoded: &[u8], name: &str) -> Option<String> {
    let (_, value) = url::form_urlencoded::parse(encoded).find(|(key, _)| key == name)?;
    Some(value.into_owned())
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum CallKind {
    Read,
    Write,
    Token,
}

#[derive(Debug)]
pub struct Inspection {
    pub kind: CallKind,
    /// The name of the cluster that the call is about.
    pub cluster: Option<String>,
    /// Only recorded for a write.
    pub purpose: Purpose,
    pub violations: Vec<Violation>,
}

#[derive(Debug, Clone)]
pub struct Reply {
    pub status: StatusCode,
    pub headers: HeaderMap,
    /// Sent as JSON, except that a string is sent as plain text if `headers` has a content type.
    pub body: Option<Value>,
    /// The vendor accepted the write and acted on it.
    pub applied: bool,
}

impl Reply {
    pub fn empty(status: StatusCode) -> Reply {
        Reply { status, headers: HeaderMap::new(), body: None, applied: false }
    }

    pub fn json(status: StatusCode, body: Value) -> Reply {
        Reply { body: Some(body), ..Reply::empty(status) }
    }

    pub fn ok(body: Value) -> Reply {
        Reply::json(StatusCode::OK, body)
    }

    pub fn applied(mut self) -> Reply {
        self.applied = true;
        self
    }

    pub fn text(status: StatusCode, content_type: &str, text: String) -> Reply {
        Reply::json(status, text.into()).header("content-type", content_type)
    }

    /// Adds a header, unless `value` is not a valid header value.
    pub fn header(mut self, name: &'static str, value: &str) -> Reply {
        if let Ok(value) = HeaderValue::from_str(value) {
            self.headers.insert(HeaderName::from_static(name), value);
        }
        self
    }

    pub fn retry_after(self, seconds: Option<u32>) -> Reply {
        match seconds {
            Some(seconds) => self.header("retry-after", &seconds.to_string()),
            None => self,
        }
    }
}
