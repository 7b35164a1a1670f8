//! Reads of one cluster's API. There is no way to send anything else.

use std::{
    sync::{Arc, OnceLock},
    time::Duration,
};

use axum::http;
use backon::{ExponentialBuilder, Retryable};
use base64::prelude::{BASE64_STANDARD, Engine};
use http_body_util::{BodyExt, Limited};
use kube::core::{Request, params::ListParams};
use rustls_pki_types::{CertificateDer, pem::PemObject};
use serde::{Deserialize, de::DeserializeOwned};
use tokio::sync::OnceCell;

use super::nodes::Node;
use crate::{
    domain::{Fault, Observation, VendorError, text::printable},
    vendors::{Access, Deadline, Kubeconfig, Membership, Proxy, Vendor},
};

/// For everything that one plan or pass asks of a cluster, getting in included. Time in
/// Kratchet's own queues does not count.
const PATIENCE: Duration = Duration::from_secs(10);
const LARGEST_BODY: usize = 64 * 1024 * 1024;
const PAGE: u32 = 500;
const SHEDS_LOAD: &str = "The cluster's API server is throttling calls";
/// An API server sheds load with 429 for a moment at a time.
const AFTER_429: ExponentialBuilder =
    ExponentialBuilder::new().with_min_delay(Duration::from_millis(200)).with_max_times(3);
const LONGEST_RETRY_AFTER: Duration = Duration::from_mins(1);

/// Why something could not be seen. It never quotes the cluster's answer, which may hold anything.
#[derive(Debug, Clone, thiserror::Error)]
pub enum Unseen {
    #[error("The cluster's API has no {0}")]
    Missing(String),
    #[error("{0}")]
    Because(String),
    /// No verdict of any kind may rest on this one: the look is made again later.
    #[error(transparent)]
    Throttled(VendorError),
}

impl From<VendorError> for Unseen {
    fn from(error: VendorError) -> Self {
        match error.as_throttling() {
            Some(throttling) => Self::Throttled(throttling),
            None => Self::Because(format!("The vendor gives no way into the cluster: {error}")),
        }
    }
}

impl Unseen {
    /// The reason as a sentence, or the error to wait for.
    pub fn unless_throttled(self) -> Result<String, VendorError> {
        match self {
            Self::Throttled(error) => Err(error),
            why => Ok(why.to_string()),
        }
    }

    fn broken(error: impl Into<anyhow::Error>) -> Self {
        let cause = printable(&error.into().root_cause().to_string());
        Self::Because(format!("The cluster's API cannot be reached ({cause})"))
    }

    fn late() -> Self {
        Self::Because(format!(
            "The cluster did not answer within {} s. If its API is private, give Kratchet a route to it",
            PATIENCE.as_secs()
        ))
    }
}

/// For whole objects, or for their metadata alone.
type ListRequest =
    fn(&Request, &ListParams) -> Result<http::Request<Vec<u8>>, kube::core::request::Error>;

/// A collection to read, page by page.
pub(super) struct List {
    path: String,
    params: ListParams,
    request: ListRequest,
}

impl List {
    pub fn of<K: kube::Resource<DynamicType = ()>>(namespace: Option<&str>) -> Self {
        let path = K::url_path(&(), namespace.map(segment).as_deref());
        Self { path, params: ListParams::default(), request: Request::list }
    }

    pub fn metadata_at(path: String) -> Self {
        Self { path, params: ListParams::default(), request: Request::list_metadata }
    }

    pub fn with(self, params: ListParams) -> Self {
        Self { params, ..self }
    }
}

enum Way {
    Direct(kube::Client),
    Proxy(Arc<dyn Proxy>),
}

impl Way {
    /// A kubeconfig that was kept is tried first, and replaced if the cluster refuses it or has
    /// moved. Otherwise a rotation of its certificates would turn every check to `unknown`.
    async fn given_by(
        vendor: &dyn Vendor,
        cluster: &str,
        known: &Observation,
    ) -> Result<Self, Unseen> {
        let mut access = vendor.access(cluster, known).await?;
        if let Access::Kept(config) = access {
            if let Some(way) = Self::if_still_open(config).await {
                return Ok(way);
            }
            vendor.forget_access(known).await;
            access = vendor.access(cluster, known).await?;
        }
        Ok(match access {
            Access::Direct(config) | Access::Kept(config) => Self::Direct(client(config)?),
            Access::Proxy(proxy) => Self::Proxy(proxy),
        })
    }

    /// Every identity may read `/api`, and an anonymous caller may not.
    async fn if_still_open(config: Kubeconfig) -> Option<Self> {
        let way = Self::Direct(client(config).ok()?);
        let probe = way.exchange(http::Request::get("/api").body(Vec::new()).ok()?);
        match tokio::time::timeout(PATIENCE / 2, probe).await.ok()? {
            Ok((401 | 403, _)) | Err(Unseen::Because(_)) => None,
            _ => Some(way),
        }
    }

    async fn exchange(&self, request: http::Request<Vec<u8>>) -> Result<(u16, Vec<u8>), Unseen> {
        let mut retry_after = None;
        let (status, body) = match self {
            Self::Proxy(proxy) => proxy.get(&request.uri().to_string()).await?,
            Self::Direct(client) => {
                let answer = client.send(request.map(Into::into)).await.map_err(Unseen::broken)?;
                let status = answer.status().as_u16();
                retry_after = (answer.headers().get(http::header::RETRY_AFTER))
                    .and_then(|seconds| seconds.to_str().ok()?.parse().ok())
                    .map(|seconds| Duration::from_secs(seconds).min(LONGEST_RETRY_AFTER));
                let body = Limited::new(answer.into_body(), LARGEST_BODY).collect().await;
                let body =
                    body.map_err(|error| Unseen::broken(anyhow::Error::from_boxed(error)))?;
                (status, body.to_bytes().into())
            }
        };
        if status == 429 {
            let error = VendorError::new(Fault::Throttled, SHEDS_LOAD);
            return Err(Unseen::Throttled(VendorError { retry_after, ..error }));
        }
        Ok((status, body))
    }
}

pub struct Inside {
    way: Way,
    deadline: Deadline,
    /// Set by the first 429. Its retries use up the deadline of every later request too.
    was_shed: OnceLock<Unseen>,
    pub(super) membership: Membership,
    /// Several checks need them.
    pub(super) nodes: OnceCell<Result<Vec<Node>, Unseen>>,
}

/// Both fields are required, so that neither `{}` nor a `Status` passes for an empty list.
#[derive(Deserialize)]
#[serde(bound = "T: DeserializeOwned")]
struct Page<T> {
    metadata: k8s_openapi::apimachinery::pkg::apis::meta::v1::ListMeta,
    #[serde(deserialize_with = "Option::deserialize")]
    items: Option<Vec<T>>,
}

impl Inside {
    /// A kubeconfig that an operator has `supplied` takes the place of the vendor's way in.
    pub async fn enter(
        vendor: &dyn Vendor,
        cluster: &str,
        known: &Observation,
        supplied: Option<Kubeconfig>,
    ) -> Result<Self, Unseen> {
        let deadline = Deadline::after(PATIENCE);
        let ask = async {
            let way = match supplied {
                Some(config) => Way::Direct(client(config)?),
                None => Way::given_by(vendor, cluster, known).await?,
            };
            Ok::<_, Unseen>((way, vendor.membership(cluster).await?))
        };
        let (way, membership) = deadline.bound(ask).await.ok_or_else(Unseen::late)??;
        Ok(Self { way, deadline, was_shed: OnceLock::new(), membership, nodes: OnceCell::new() })
    }

    pub(super) async fn text(&self, path: &str) -> Result<Vec<u8>, Unseen> {
        self.send(http::Request::get(path).body(Vec::new()).map_err(Unseen::broken)?).await
    }

    pub(super) async fn get<T: DeserializeOwned>(&self, path: &str) -> Result<T, Unseen> {
        parse(&self.text(path).await?, path)
    }

    /// Visits each item as its page arrives, so that only one page is in memory.
    pub(super) async fn for_each<T: DeserializeOwned>(
        &self,
        List { path, mut params, request }: List,
        mut visit: impl FnMut(T),
    ) -> Result<(), Unseen> {
        params.limit.get_or_insert(PAGE);
        loop {
            let asked = request(&Request::new(&path), &params).map_err(Unseen::broken)?;
            let page: Page<T> = parse(&self.send(asked).await?, &path)?;
            page.items.into_iter().flatten().for_each(&mut visit);
            params.continue_token = page.metadata.continue_.filter(|token| !token.is_empty());
            if params.continue_token.is_none() {
                return Ok(());
            }
        }
    }

    async fn send(&self, request: http::Request<Vec<u8>>) -> Result<Vec<u8>, Unseen> {
        let path = request.uri().path().to_owned();
        let exchange = (|| self.way.exchange(request.clone()))
            .retry(AFTER_429)
            .when(|why| matches!(why, Unseen::Throttled(it) if it.message == SHEDS_LOAD))
            .adjust(|why, pause| match why {
                Unseen::Throttled(error) => pause.map(|it| it.max(error.retry_after.unwrap_or(it))),
                _ => pause,
            })
            .notify(|why, _| _ = self.was_shed.set(why.clone()));
        let answer = self.deadline.bound(exchange).await;
        let late = || self.was_shed.get().cloned().unwrap_or_else(Unseen::late);
        let why = match answer.ok_or_else(late)?? {
            (200, body) => return Ok(body),
            (404, _) => return Err(Unseen::Missing(path)),
            (401, _) => "The cluster does not accept Kratchet's credentials. Give that identity access to it".to_owned(),
            (403, _) => format!("Kratchet may not read {path}. Bind its identity to the ClusterRoles in docs/cluster-role.yml"),
            (status, _) => format!("The cluster answered HTTP {status} for {path}"),
        };
        Err(Unseen::Because(why))
    }
}

/// A name from the cluster, as one segment of a path.
pub(super) fn segment(name: &str) -> String {
    name.replace(|c: char| !c.is_ascii_alphanumeric() && c != '-', "_")
}

fn parse<T: DeserializeOwned>(body: &[u8], path: &str) -> Result<T, Unseen> {
    serde_json::from_slice(body).map_err(|_| {
        Unseen::Because(format!("The cluster's answer for {path} is not what Kubernetes gives"))
    })
}

fn client(given: Kubeconfig) -> Result<kube::Client, Unseen> {
    let unusable = |what: &str| Unseen::Because(format!("The way into the cluster has {what}"));
    let server = given.server.as_str().parse().ok().filter(|_| given.server.scheme() == "https");
    let authorities = |encoded: String| {
        let pem = BASE64_STANDARD.decode(encoded.trim()).ok()?;
        let all = CertificateDer::pem_slice_iter(&pem).map(|it| it.ok().map(|der| der.to_vec()));
        all.collect::<Option<Vec<_>>>().filter(|all| !all.is_empty())
    };
    let root_cert = given
        .authority
        .map(|it| authorities(it).ok_or_else(|| unusable("an authority that is no certificate")));
    let mut config =
        kube::Config::new(server.ok_or_else(|| unusable("a server that is not https"))?);
    config.root_cert = root_cert.transpose()?;
    config.tls_server_name = given.tls_server_name;
    config.auth_info.token = given.token;
    config.auth_info.client_certificate_data = given.certificate;
    config.auth_info.client_key_data = given.key;
    config.auth_info.impersonate = given.impersonation.user;
    config.auth_info.impersonate_uid = given.impersonation.uid;
    config.auth_info.impersonate_groups = Some(given.impersonation.groups);
    config.auth_info.impersonate_user_extra = Some(given.impersonation.extra);
    config.default_retry = false;
    config.try_into().map_err(|_| unusable("credentials that cannot be read"))
}
