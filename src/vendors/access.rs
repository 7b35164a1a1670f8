//! Ways into a cluster's own Kubernetes API. They hold secrets, so none is stored or printed.

use std::{collections::BTreeMap, sync::Arc};

use async_trait::async_trait;
use base64::prelude::{BASE64_STANDARD, Engine};
use secrecy::SecretString;
use serde::{Deserialize, de::IgnoredAny};
use url::Url;

use crate::domain::{Fault, VendorError, text::Invalid};

pub enum Access {
    Direct(Kubeconfig),
    /// From an earlier look, so the cluster may no longer take it.
    Kept(Kubeconfig),
    Proxy(Arc<dyn Proxy>),
}

/// A vendor's API that passes reads on to Kubernetes.
#[async_trait]
pub trait Proxy: Send + Sync {
    /// Kubernetes's own status and body.
    async fn get(&self, path: &str) -> Result<(u16, Vec<u8>), VendorError>;
}

/// How to tell which pool a node is in.
pub enum Membership {
    Label(&'static str),
    /// By the node's name, with `None` for a virtual node.
    Listed(BTreeMap<String, Option<String>>),
}

/// One context of a kubeconfig. It has no place for a command or a path, so none can be followed.
#[derive(Clone)]
pub struct Kubeconfig {
    pub server: Url,
    pub tls_server_name: Option<String>,
    /// PEM in base64, as are the next two. `None` trusts the public authorities.
    pub authority: Option<String>,
    pub certificate: Option<String>,
    pub key: Option<SecretString>,
    pub token: Option<SecretString>,
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
struct File {
    current_context: Option<String>,
    contexts: Vec<Named<Context>>,
    clusters: Vec<Named<Cluster>>,
    users: Vec<Named<User>>,
}

#[derive(Deserialize)]
struct Named<T> {
    name: String,
    #[serde(alias = "context", alias = "cluster", alias = "user")]
    it: T,
}

#[derive(Deserialize)]
struct Context {
    cluster: String,
    user: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
struct Cluster {
    server: Url,
    tls_server_name: Option<String>,
    certificate_authority_data: Option<String>,
    certificate_authority: Option<IgnoredAny>,
    proxy_url: Option<IgnoredAny>,
    #[serde(default)]
    insecure_skip_tls_verify: bool,
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
struct User {
    client_certificate_data: Option<String>,
    client_key_data: Option<SecretString>,
    token: Option<SecretString>,
    exec: Option<IgnoredAny>,
    auth_provider: Option<IgnoredAny>,
    client_certificate: Option<IgnoredAny>,
    client_key: Option<IgnoredAny>,
    #[serde(rename = "tokenFile")]
    token_file: Option<IgnoredAny>,
}

/// The parser's own error is dropped, since it quotes the text around the fault.
fn current_context(text: &str) -> Result<(Cluster, User), Invalid> {
    fn take<T>(list: Vec<Named<T>>, name: &str) -> Option<T> {
        list.into_iter().find(|it| it.name == name).map(|named| named.it)
    }
    let file: File = serde_saphyr::from_str(text).map_err(|_| {
        Invalid("this is not a kubeconfig, with its clusters, contexts and users".into())
    })?;
    let only = file.contexts.first().filter(|_| file.contexts.len() == 1).map(|it| it.name.clone());
    let name = file.current_context.filter(|name| !name.is_empty()).or(only);
    let context = name.and_then(|name| take(file.contexts, &name));
    let found =
        context.and_then(|it| take(file.clusters, &it.cluster).zip(take(file.users, &it.user)));
    found.ok_or_else(|| Invalid("its current-context does not lead to a cluster and a user".into()))
}

impl Kubeconfig {
    /// For one that a person brings, who has to hear of anything that would not be followed.
    pub fn supplied(text: &str) -> Result<Self, Invalid> {
        let (cluster, user) = current_context(text)?;
        let (flatten, token) = (
            "put it inline with kubectl config view --minify --flatten",
            "use a service account's token",
        );
        let unfollowed = [
            (user.exec.is_some(), "exec", token),
            (user.auth_provider.is_some(), "auth-provider", token),
            (user.token_file.is_some(), "tokenFile", token),
            (user.client_certificate.is_some(), "client-certificate", flatten),
            (user.client_key.is_some(), "client-key", flatten),
            (cluster.certificate_authority.is_some(), "certificate-authority", flatten),
            (cluster.proxy_url.is_some(), "proxy-url", "name a server that Kratchet can reach"),
            (
                cluster.insecure_skip_tls_verify,
                "insecure-skip-tls-verify",
                "give certificate-authority-data",
            ),
        ];
        if let Some((_, field, advice)) = unfollowed.into_iter().find(|it| it.0) {
            return Err(Invalid(format!(
                "Kratchet never follows a kubeconfig's {field}; {advice}"
            )));
        }
        let config = Self::of(cluster, user);
        match config.has_credentials() {
            true => Ok(config),
            false => {
                Err(Invalid("its user has no token, and no client certificate with its key".into()))
            }
        }
    }

    /// From a vendor, which may leave the credentials to a command. They are then missing.
    pub(super) fn issued(text: &str) -> Result<Self, VendorError> {
        let (cluster, user) = current_context(text).map_err(|_| unusable())?;
        Ok(Self::of(cluster, user))
    }

    pub(super) fn issued_in_base64(text: &str) -> Result<Self, VendorError> {
        let bytes = BASE64_STANDARD.decode(text).map_err(|_| unusable())?;
        Self::issued(&String::from_utf8_lossy(&bytes))
    }

    pub(super) fn with_token(
        server: &str,
        authority: Option<String>,
        token: SecretString,
    ) -> Result<Self, VendorError> {
        let server = server.parse().map_err(|_| unusable())?;
        Ok(Self {
            server,
            tls_server_name: None,
            authority,
            certificate: None,
            key: None,
            token: Some(token),
        })
    }

    pub(super) fn has_credentials(&self) -> bool {
        self.token.is_some() || (self.certificate.is_some() && self.key.is_some())
    }

    fn of(cluster: Cluster, user: User) -> Self {
        Self {
            server: cluster.server,
            tls_server_name: cluster.tls_server_name,
            authority: cluster.certificate_authority_data,
            certificate: user.client_certificate_data,
            key: user.client_key_data,
            token: user.token,
        }
    }
}

pub(super) fn unusable() -> VendorError {
    VendorError::new(Fault::Refused, "The vendor gives no usable way into the cluster")
}
