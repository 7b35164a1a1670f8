//! Parses a kubeconfig, and refuses what Kratchet cannot honour. It holds secrets, so no error quotes it.

use std::collections::{BTreeMap, HashMap};

use base64::prelude::{BASE64_STANDARD, Engine};
use hyper_util::client::proxy::matcher::Matcher;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;
use serde_json::Value;
use url::Url;

use crate::{
    domain::{Fault, VendorError, text::Invalid},
    outbound::is_loopback,
};

/// One context of a kubeconfig. It has no field for an `exec` command or a file path, so a
/// kubeconfig cannot make Kratchet run a program or read a local file.
#[derive(Clone)]
pub struct Kubeconfig {
    pub server: Url,
    /// The kubeconfig's own `proxy-url`. It may hold a password.
    pub proxy: Option<Url>,
    pub tls_server_name: Option<String>,
    /// The CA certificate, as PEM in base64 like `certificate` and `key`. With `None`, the public
    /// certificate authorities are trusted.
    pub ca_certificate: Option<String>,
    pub certificate: Option<String>,
    pub key: Option<SecretString>,
    pub token: Option<SecretString>,
    pub impersonation: Impersonation,
}

/// The identity to impersonate, from `as`, `as-uid`, `as-groups` and `as-user-extra`.
#[derive(Clone, Default, PartialEq)]
pub struct Impersonation {
    pub user: Option<String>,
    pub uid: Option<String>,
    pub groups: Vec<String>,
    pub extra: HashMap<String, Vec<String>>,
}

/// The fields of a kubeconfig section that Kratchet does not use.
type OtherFields = BTreeMap<String, Value>;

/// Fields that are safe to ignore, because they do not affect the caller's identity, the server or
/// which certificates are trusted. Each request names its own namespace.
const HARMLESS_FIELDS: [&str; 3] = ["namespace", "extensions", "disable-compression"];

const FLATTEN: &str = "put it inline with kubectl config view --minify --flatten";
const USE_A_TOKEN: &str = "use a service account's token";
const ADVICE_BY_FIELD: [(&str, &str); 10] = [
    ("exec", USE_A_TOKEN),
    ("auth-provider", USE_A_TOKEN),
    ("tokenFile", USE_A_TOKEN),
    ("username", "basic authentication is not supported, so use a service account's token"),
    ("password", USE_A_TOKEN),
    ("client-certificate", FLATTEN),
    ("client-key", FLATTEN),
    ("certificate-authority", FLATTEN),
    ("proxy-url", "only a proxy such as http://proxy.example:3128 will do"),
    ("insecure-skip-tls-verify", "give certificate-authority-data"),
];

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
    #[serde(flatten)]
    other: OtherFields,
}

#[derive(Deserialize)]
struct Context {
    cluster: String,
    user: String,
    #[serde(flatten)]
    other: OtherFields,
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
struct Cluster {
    server: Url,
    proxy_url: Option<String>,
    tls_server_name: Option<String>,
    certificate_authority_data: Option<String>,
    #[serde(flatten)]
    other: OtherFields,
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
struct User {
    client_certificate_data: Option<String>,
    client_key_data: Option<SecretString>,
    token: Option<SecretString>,
    r#as: Option<String>,
    as_uid: Option<String>,
    as_groups: Option<Vec<String>>,
    as_user_extra: Option<HashMap<String, Vec<String>>>,
    #[serde(flatten)]
    other: OtherFields,
}

/// Parses the current context. Also returns the names of the fields that are set in it and that
/// Kratchet does not support. The YAML parser's error is dropped, because it quotes the text around
/// the mistake, which may be a secret.
fn current_context(text: &str) -> Result<(Kubeconfig, Vec<String>), Invalid> {
    /// Returns `None` if the name is missing or used twice. kubectl also refuses duplicates.
    fn take<T>(list: Vec<Named<T>>, name: &str) -> Option<Named<T>> {
        let mut named = list.into_iter().filter(|it| it.name == name);
        named.next().filter(|_| named.next().is_none())
    }
    let file: File = serde_saphyr::from_str(text).map_err(|_| {
        Invalid("this is not a kubeconfig; expected YAML with clusters, contexts and users".into())
    })?;
    let only = file.contexts.first().filter(|_| file.contexts.len() == 1).map(|it| it.name.clone());
    let name = file.current_context.filter(|name| !name.is_empty()).or(only);
    let found = name.and_then(|name| take(file.contexts, &name)).and_then(|context| {
        let cluster = take(file.clusters, &context.it.cluster)?;
        Some((cluster, take(file.users, &context.it.user)?, context))
    });
    let (cluster, user, context) = found.ok_or_else(|| {
        Invalid(
            "the kubeconfig's current-context must name one context, with one cluster and one user"
                .into(),
        )
    })?;
    let sections = [
        &user.it.other,
        &user.other,
        &cluster.it.other,
        &cluster.other,
        &context.it.other,
        &context.other,
    ];
    let mut unsupported_fields: Vec<_> = (sections.into_iter().flatten())
        .filter(|(name, value)| is_set(value) && !HARMLESS_FIELDS.contains(&name.as_str()))
        .map(|(name, _)| name.clone())
        .collect();
    let proxy = cluster.it.proxy_url.as_deref().filter(|it| !it.is_empty()).map(http_proxy);
    unsupported_fields.extend((proxy == Some(None)).then(|| "proxy-url".to_owned()));
    Ok((
        Kubeconfig { proxy: proxy.flatten(), ..Kubeconfig::of(cluster.it, user.it) },
        unsupported_fields,
    ))
}

/// The Kubernetes client would check an `https://` proxy against the cluster's own CA.
fn http_proxy(text: &str) -> Option<Url> {
    text.trim().parse().ok().filter(|url: &Url| url.scheme() == "http")
}

/// Some tools write every field, and give the unused ones null, false or an empty string.
fn is_set(value: &Value) -> bool {
    !(value.is_null() || *value == false || *value == "")
}

fn unsupported_field_error(field: &str) -> Invalid {
    // Wrong indentation can turn a credential into a field name, so only short, plain names are
    // quoted in the error.
    let is_safe_to_show =
        field.len() <= 32 && field.chars().all(|c| c.is_ascii_alphabetic() || c == '-');
    Invalid(match ADVICE_BY_FIELD.iter().find(|(name, _)| *name == field) {
        Some((_, advice)) => format!("Kratchet does not support a kubeconfig's {field}; {advice}"),
        None if is_safe_to_show => {
            format!("the kubeconfig's field {field} is unknown or in the wrong section; move or remove it")
        }
        None => {
            "the kubeconfig's current context, cluster or user has a field that Kratchet does not know".into()
        }
    })
}

impl Kubeconfig {
    /// Parses a kubeconfig that a user supplied. Unsupported fields are refused, so that the user
    /// does not assume that they take effect.
    pub fn supplied(text: &str) -> Result<Self, Invalid> {
        let (config, unsupported_fields) = current_context(text)?;
        if let Some(field) = unsupported_fields.first() {
            return Err(unsupported_field_error(field));
        }
        let problem = if !config.has_credentials() {
            "the kubeconfig's user has no token, and no client certificate with its key"
        } else if config.certificate.is_some() != config.key.is_some() {
            "the kubeconfig's user needs both client-certificate-data and client-key-data, or neither"
        } else if config.impersonation.user.is_none()
            && config.impersonation != Impersonation::default()
        {
            "as-uid, as-groups and as-user-extra need a user's name in the field \"as\""
        } else if !config.server.username().is_empty() || config.server.password().is_some() {
            "Kratchet does not support a user name or a password in the server's URL; remove them"
        } else {
            return Ok(config);
        };
        Err(Invalid(problem.into()))
    }

    /// Parses a kubeconfig that a vendor issued. Unsupported fields are ignored, so one that relies
    /// on an `exec` command yields no credentials.
    pub(super) fn issued(text: &str) -> Result<Self, VendorError> {
        current_context(text)
            .map(|(config, _)| Self { proxy: None, ..config })
            .map_err(|_| unusable())
    }

    pub(super) fn issued_in_base64(text: &str) -> Result<Self, VendorError> {
        let bytes = BASE64_STANDARD.decode(text).map_err(|_| unusable())?;
        Self::issued(&String::from_utf8_lossy(&bytes))
    }

    pub(super) fn with_token(
        server: &str,
        ca_certificate: Option<String>,
        token: SecretString,
    ) -> Result<Self, VendorError> {
        let server = server.parse().map_err(|_| unusable())?;
        Ok(Self {
            server,
            proxy: None,
            tls_server_name: None,
            ca_certificate,
            certificate: None,
            key: None,
            token: Some(token),
            impersonation: Impersonation::default(),
        })
    }

    /// The proxy that `HTTPS_PROXY` and `NO_PROXY` give for the server, with its password if it has one.
    pub fn proxy_of_environment(&self) -> Option<Url> {
        let server = Some(&self.server).filter(|it| !is_loopback(it))?.as_str().parse().ok()?;
        let found = Matcher::from_env().intercept(&server)?;
        let mut proxy = http_proxy(&found.uri().to_string())?;
        if let Some(header) = found.basic_auth() {
            let login = BASE64_STANDARD.decode(header.as_bytes().strip_prefix(b"Basic ")?).ok()?;
            let (user, password) = str::from_utf8(&login).ok()?.split_once(':')?;
            let escaped = |text| utf8_percent_encode(text, NON_ALPHANUMERIC).to_string();
            proxy.set_username(&escaped(user)).ok()?;
            proxy.set_password(Some(&escaped(password))).ok()?;
        }
        Some(proxy)
    }

    pub(super) fn has_credentials(&self) -> bool {
        self.token.is_some() || (self.certificate.is_some() && self.key.is_some())
    }

    fn of(cluster: Cluster, user: User) -> Self {
        let text = |field: Option<String>| field.filter(|it| !it.is_empty());
        let secret =
            |field: Option<SecretString>| field.filter(|it| !it.expose_secret().is_empty());
        Self {
            server: cluster.server,
            proxy: None,
            tls_server_name: text(cluster.tls_server_name),
            ca_certificate: text(cluster.certificate_authority_data),
            certificate: text(user.client_certificate_data),
            key: secret(user.client_key_data),
            token: secret(user.token),
            impersonation: Impersonation {
                user: text(user.r#as),
                uid: text(user.as_uid),
                groups: user.as_groups.unwrap_or_default(),
                extra: user.as_user_extra.unwrap_or_default(),
            },
        }
    }
}

pub(super) fn unusable() -> VendorError {
    VendorError::new(
        Fault::Refused,
        "The vendor gave no usable kubeconfig or API server address for the cluster",
    )
}
