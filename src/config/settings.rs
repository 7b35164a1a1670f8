//! The settings of `kratchet serve`. This one definition gives the variables, the flags, the
//! defaults and the help.

use std::{
    collections::HashMap, fs::File, io::Read, net::SocketAddr, num::NonZeroU16, time::Duration,
};

use anyhow::{Context, anyhow, ensure};
use secrecy::{ExposeSecret, SecretString};

use super::{Config, Database, Extras, Limits, Oidc, Workload, data_dir::DataDir, database_url};
use crate::{
    app::{EncryptionKey, IssuedToken, Keyring},
    domain::{AddonRanges, Origin, text},
    engine::Timing,
    telemetry::LogFormat,
};

pub const DEFAULT_LISTEN: &str = "127.0.0.1:8080";

/// Values are taken as text and parsed in `resolve`, because clap's own errors would quote secrets,
/// and would name the flag even when the value came from an environment variable.
#[derive(clap::Parser)]
pub struct Settings {
    /// The URL of a Postgres database, version 15 or later. Without it, Kratchet runs a private
    /// Postgres in the data folder
    #[arg(long, env = "DATABASE_URL", hide_env_values = true, value_name = "URL")]
    database_url: Option<String>,

    /// The folder for the private Postgres and generated secrets [default: the platform's data folder]
    #[arg(long, env = "KRATCHET_DATA_DIR", value_name = "FOLDER")]
    data_dir: Option<String>,

    /// The address to serve on
    #[arg(long, env = "KRATCHET_LISTEN", default_value = DEFAULT_LISTEN, value_name = "ADDRESS")]
    listen: String,

    /// The URL at which people open the console, for the links in chat messages [default: the listen
    /// address, unless that is every interface]
    #[arg(long, env = "KRATCHET_PUBLIC_URL", value_name = "URL")]
    public_url: Option<String>,

    /// The first bearer token, which has the admin role. Required with DATABASE_URL, and otherwise
    /// generated in the data folder
    #[arg(long, env = "KRATCHET_ADMIN_TOKEN", hide_env_values = true, value_name = "TOKEN")]
    admin_token: Option<String>,

    /// The key that encrypts stored credentials: 32 bytes in base64. To rotate it, give a
    /// comma-separated list, newest first. Required with DATABASE_URL, and otherwise generated in
    /// the data folder
    #[arg(long, env = "KRATCHET_ENCRYPTION_KEY", hide_env_values = true, value_name = "KEYS")]
    encryption_key: Option<String>,

    /// Start even if no encryption key can decrypt some accounts' credentials, so that you can
    /// enter them again
    #[arg(long, env = "KRATCHET_ALLOW_LOST_KEYS", value_parser = clap::builder::BoolishValueParser::new())]
    allow_lost_keys: bool,

    /// Comma-separated origins that may be used in an account's base_url, a key file's token_uri, a
    /// kubeconfig or a webhook
    #[arg(long, env = "KRATCHET_ALLOWED_ORIGINS", value_name = "ORIGINS")]
    allowed_origins: Option<String>,

    /// A YAML or JSON file that lists the OpenID Connect issuers whose tokens are accepted, and the
    /// roles that they grant
    #[arg(long, env = "KRATCHET_OIDC_FILE", value_name = "FILE")]
    oidc_file: Option<String>,

    /// A YAML or JSON file of add-on ranges, which extends or replaces the built-in ones
    #[arg(long, env = "KRATCHET_ADDONS_FILE", value_name = "FILE")]
    addons_file: Option<String>,

    /// Comma-separated origins of web pages that may call the API
    #[arg(long, env = "KRATCHET_CORS_ORIGINS", value_name = "ORIGINS")]
    cors_origins: Option<String>,

    /// Let accounts use this process's own workload identity, with credentials {"ambient": true}
    #[arg(long, env = "KRATCHET_AMBIENT_CREDENTIALS", value_parser = clap::builder::BoolishValueParser::new())]
    ambient_credentials: bool,

    /// Comma-separated origins, besides the vendors' own, to which this process's workload identity
    /// may be sent
    #[arg(long, env = "KRATCHET_AMBIENT_ORIGINS", value_name = "ORIGINS")]
    ambient_origins: Option<String>,

    /// How many jobs this replica reconciles at once. With 0, it only serves the API
    #[arg(long, env = "KRATCHET_WORKERS", default_value = "32", value_name = "COUNT")]
    workers: String,

    /// How often to poll the vendor while a step is running. It applies to every vendor [default:
    /// 10s to 30s, by vendor]
    #[arg(long, env = "KRATCHET_POLL_INTERVAL", value_name = "DURATION")]
    poll_interval: Option<String>,

    /// How long a job's lease lasts unless it is renewed. If a worker dies, another takes over its
    /// job after this time
    #[arg(long, env = "KRATCHET_LEASE", default_value = "4s", value_name = "DURATION")]
    lease: String,

    /// The settle time: how long to watch the vendor for the effect of an unanswered write before
    /// concluding that it was not applied
    #[arg(long, env = "KRATCHET_SETTLE", default_value = "3m", value_name = "DURATION")]
    settle: String,

    /// How often to refresh each cluster's record from its vendor in the background, or "never"
    #[arg(long, env = "KRATCHET_REFRESH_INTERVAL", default_value = "15m", value_name = "DURATION")]
    refresh_interval: String,

    /// The most concurrent requests on this replica. Long polls (?wait=) and event streams each
    /// have a separate limit of the same size
    #[arg(long, env = "KRATCHET_MAX_REQUESTS", default_value = "512", value_name = "COUNT")]
    max_requests: String,

    /// How long a request may take. A long poll (?wait=) gets 5 minutes more
    #[arg(long, env = "KRATCHET_REQUEST_TIMEOUT", default_value = "60s", value_name = "DURATION")]
    request_timeout: String,

    /// How long to keep events, or "forever"
    #[arg(long, env = "KRATCHET_EVENT_RETENTION", default_value = "400d", value_name = "DURATION")]
    event_retention: String,

    /// The log format, "text" or "json" [default: text on a terminal, otherwise json]
    #[arg(long, env = "KRATCHET_LOG_FORMAT", value_name = "FORMAT")]
    log_format: Option<String>,
}

/// An empty optional setting counts as unset, because Docker Compose passes a variable that has no
/// value as an empty string.
fn given(value: &Option<String>) -> Option<&str> {
    value.as_deref().map(str::trim).filter(|value| !value.is_empty())
}

fn duration(name: &str, value: &str, shortest: Duration) -> anyhow::Result<Duration> {
    let duration = text::duration(value).context(name.to_owned())?;
    let is_in_range = (shortest..=Duration::from_hours(24)).contains(&duration);
    ensure!(is_in_range, "{name} must be between {} and 24h", humantime::format_duration(shortest));
    Ok(duration)
}

pub fn listen_address(value: &str) -> anyhow::Result<SocketAddr> {
    let first = std::net::ToSocketAddrs::to_socket_addrs(value.trim())
        .ok()
        .and_then(|mut found| found.next());
    first.with_context(|| {
        format!("{} is not an address; write it like {DEFAULT_LISTEN}", text::quoted(value))
    })
}

impl Settings {
    /// Checks every setting, and only then generates the secrets that the data folder lacks.
    pub fn resolve(&self) -> anyhow::Result<Config> {
        let listen = listen_address(&self.listen).context("KRATCHET_LISTEN")?;
        let allowed_origins = origins(&self.allowed_origins).context("KRATCHET_ALLOWED_ORIGINS")?;
        let ambient_origins = origins(&self.ambient_origins).context("KRATCHET_AMBIENT_ORIGINS")?;
        let cors_origins = origins(&self.cors_origins).context("KRATCHET_CORS_ORIGINS")?;
        let oidc = given(&self.oidc_file).map(|path| Oidc::parse(&std::fs::read(path)?));
        let oidc = oidc.transpose().context("KRATCHET_OIDC_FILE")?.unwrap_or_default();
        let workers = self
            .workers
            .trim()
            .parse::<u16>()
            .context("KRATCHET_WORKERS must be a number from 0 to 65535")?;
        let poll_interval = given(&self.poll_interval);
        let timing = Timing {
            poll_interval: (poll_interval
                .map(|it| duration("KRATCHET_POLL_INTERVAL", it, Duration::from_millis(10))))
            .transpose()?,
            lease: duration("KRATCHET_LEASE", &self.lease, Duration::from_millis(100))?,
            settle: duration("KRATCHET_SETTLE", &self.settle, Duration::from_millis(100))?,
            refresh: Some(&self.refresh_interval)
                .filter(|it| text::keyword(it) != "never")
                .map(|it| duration("KRATCHET_REFRESH_INTERVAL", it, Duration::from_millis(100)))
                .transpose()?,
        };
        let at_once = self.max_requests.trim().parse::<NonZeroU16>();
        let limits = Limits {
            at_once: at_once
                .context("KRATCHET_MAX_REQUESTS must be a number from 1 to 65535")?
                .get()
                .into(),
            time: duration(
                "KRATCHET_REQUEST_TIMEOUT",
                &self.request_timeout,
                Duration::from_millis(100),
            )?,
        };
        let event_retention =
            retention(&self.event_retention).context("KRATCHET_EVENT_RETENTION")?;
        let admin_token = given(&self.admin_token).map(admin_token).transpose()?;
        let keyring = given(&self.encryption_key).map(keyring).transpose()?;

        let (database, admin_token, keyring) = match given(&self.database_url) {
            Some(url) => (
                Database::External(Box::new(database_url::parse(url, &environment())?)),
                admin_token.context("KRATCHET_ADMIN_TOKEN is required with DATABASE_URL; make one with: openssl rand -hex 32")?,
                keyring.context("KRATCHET_ENCRYPTION_KEY is required with DATABASE_URL; make one with: openssl rand -base64 32")?,
            ),
            None => self.private(admin_token, keyring).context("KRATCHET_DATA_DIR")?,
        };
        Ok(Config {
            database,
            listen,
            admin_token,
            keyring,
            allow_lost_keys: self.allow_lost_keys,
            allowed_origins,
            oidc,
            cors_origins,
            ambient: self
                .ambient_credentials
                .then(|| Workload { environment: environment(), origins: ambient_origins }),
            workers: workers.into(),
            timing,
            limits,
            event_retention,
        })
    }

    pub fn extras(&self) -> anyhow::Result<Extras> {
        let ranges = given(&self.addons_file).map(addon_ranges).transpose();
        Ok(Extras {
            addon_ranges: ranges.context("KRATCHET_ADDONS_FILE")?.unwrap_or_default(),
            public_url: given(&self.public_url).map(public_url).transpose()?,
        })
    }

    /// Separate from `resolve`, which writes log lines and so needs logging to be set up first.
    pub fn log_format(&self) -> anyhow::Result<LogFormat> {
        let format = given(&self.log_format).map(text::one_of).transpose();
        Ok(format.context("KRATCHET_LOG_FORMAT")?.unwrap_or_else(LogFormat::for_stderr))
    }

    /// The settings for a private Postgres. A secret that was not given is read from the data
    /// folder, or generated there.
    fn private(
        &self,
        token: Option<SecretString>,
        keys: Option<Keyring>,
    ) -> anyhow::Result<(Database, SecretString, Keyring)> {
        let folder = DataDir::open(given(&self.data_dir))?;
        let token = match token {
            Some(token) => token,
            None => admin_token(
                folder.secret("admin-token", IssuedToken::generate_secret)?.expose_secret(),
            )?,
        };
        let keys = match keys {
            Some(keys) => keys,
            None => {
                keyring(folder.secret("encryption-key", EncryptionKey::generate)?.expose_secret())?
            }
        };
        Ok((Database::Private(folder.into_path()), token, keys))
    }
}

/// The built-in ranges with the file at `path` laid over them.
pub(crate) fn addon_ranges(path: &str) -> anyhow::Result<AddonRanges> {
    let read = || {
        let mut bytes = Vec::new();
        File::open(path)?.take(AddonRanges::LARGEST_FILE as u64 + 1).read_to_end(&mut bytes)?;
        anyhow::Ok(AddonRanges::default().with_file(&bytes)?)
    };
    read().context(path.to_owned())
}

fn public_url(value: &str) -> anyhow::Result<url::Url> {
    let is_plain = |url: &url::Url| {
        matches!(url.scheme(), "http" | "https")
            && !url.authority().contains('@')
            && url.query().is_none()
            && url.fragment().is_none()
    };
    let url = format!("{}/", value.trim_end_matches('/')).parse().ok().filter(is_plain);
    url.context("KRATCHET_PUBLIC_URL must be an http or https URL with no credentials or query, such as https://kratchet.example.com")
}

fn retention(value: &str) -> anyhow::Result<Option<Duration>> {
    const CENTURY: Duration = Duration::from_hours(24 * 365 * 100);
    if text::keyword(value) == "forever" {
        return Ok(None);
    }
    let kept = text::duration(value)?;
    ensure!(
        (Duration::from_secs(1)..=CENTURY).contains(&kept),
        "the retention must be from 1s to 36500d, or forever"
    );
    Ok(Some(kept))
}

fn origins(list: &Option<String>) -> Result<Vec<Origin>, text::Invalid> {
    given(list)
        .unwrap_or_default()
        .split(',')
        .filter(|it| !it.trim().is_empty())
        .map(str::parse)
        .collect()
}

pub(crate) fn environment() -> HashMap<String, String> {
    let text = |it: std::ffi::OsString| it.into_string().ok();
    std::env::vars_os().filter_map(|(name, value)| text(name).zip(text(value))).collect()
}

fn admin_token(token: &str) -> anyhow::Result<SecretString> {
    let is_sendable = !token.is_empty() && token.bytes().all(|byte| byte.is_ascii_graphic());
    ensure!(is_sendable, "KRATCHET_ADMIN_TOKEN must be ASCII, with no spaces");
    Ok(token.into())
}

fn keyring(keys: &str) -> anyhow::Result<Keyring> {
    keys.parse().map_err(|why| anyhow!("KRATCHET_ENCRYPTION_KEY: {why}"))
}
