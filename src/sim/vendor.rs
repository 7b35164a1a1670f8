//! What the shared core asks of a simulated vendor.

use std::collections::BTreeMap;
use std::net::{IpAddr, SocketAddr};

use axum::body::Bytes;
use axum::http::{HeaderMap, HeaderName, HeaderValue, Method, StatusCode, Uri, header};
use serde::Serialize;
use serde_json::Value;

use super::change::Change;
use super::conduct::Violation;
use super::fleet::Fleet;
use super::model::Cluster;
use super::switches::Switch;
use super::version::Version;

pub trait Vendor: Send {
    fn profile(&self) -> &'static Profile;

    fn account(&self) -> Account;

    /// Turns the rate limits on, with nothing yet spent, or off. They are off at first.
    fn set_quotas(&mut self, _are_enforced: bool) {}

    fn rotate_credentials(&mut self);

    fn expire_tokens(&mut self) {}

    /// What a process needs in order to run under this vendor's workload identity.
    fn workload_identities(&self) -> Vec<WorkloadIdentity> {
        Vec::new()
    }

    /// Whether this cluster's API server would take `token` for one of the account's.
    fn vouches_for(&self, _token: &str, _: &Cluster) -> bool {
        false
    }

    fn new_cluster_id(&self) -> String;

    /// How a client names the cluster to this vendor.
    fn reference_to(&self, cluster: &Cluster) -> String;

    /// Takes the fields of a control request that only this vendor has. An error changes nothing.
    fn configure(&mut self, cluster: &Cluster, fields: Value) -> Result<(), String>;

    /// Drops what `configure` stored.
    fn forget(&mut self, cluster: &str);

    /// What it means here to move a cluster, rather than one pool, to a version.
    fn cluster_upgrade(&self, cluster: &Cluster, version: Version) -> Change;

    fn claims(&self, call: &Call) -> bool;

    /// Judges a call without acting on it, so that a faulted or refused one is judged too.
    fn inspect(&self, call: &Call, fleet: &Fleet) -> Inspection;

    fn serve(&mut self, call: &Call, fleet: &mut Fleet) -> Reply;

    /// The error that this vendor usually sends with `status`.
    fn usual_error(&self, kind: CallKind, status: StatusCode) -> Reply;
}

pub struct Profile {
    pub name: &'static str,
    pub default_location: &'static str,
    /// `None` where nodes have no choice of image.
    pub default_image_type: Option<&'static str>,
    /// `None` where an image has no releases to tell apart.
    pub default_image_release: Option<fn(&Version) -> String>,
    pub upgrades_pools_separately: bool,
    /// The label that names a node's pool.
    pub pool_label: &'static str,
    pub switches: &'static [Switch],
}

pub struct Account {
    pub settings: Value,
    /// May generate a key, so it runs on a blocking thread with the world unlocked.
    pub credentials: Box<dyn FnOnce() -> anyhow::Result<Value> + Send>,
    pub base_url: String,
}

/// One way in which a platform hands a workload its identity.
#[derive(Debug, Serialize)]
pub struct WorkloadIdentity {
    pub kind: &'static str,
    pub environment: BTreeMap<&'static str, String>,
    /// Each variable must name a file with this content.
    pub files: BTreeMap<&'static str, String>,
}

/// The simulator's own loopback address: the only one that it hands out.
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
    pub violations: Vec<Violation>,
}

#[derive(Debug, Clone)]
pub struct Reply {
    pub status: StatusCode,
    pub headers: HeaderMap,
    /// A string goes out as it is, under the content type in `headers`, if there is one.
    pub body: Option<Value>,
    /// The vendor took the write on.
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

    /// A value that no header can hold is left out.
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
