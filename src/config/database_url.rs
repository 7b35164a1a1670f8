//! Parses `DATABASE_URL` and the `PG*` variables as libpq does.
//!
//! sqlx parses most of them too, but it treats a misspelt `PGSSLMODE` as `prefer`, and ignores the
//! security settings that it does not support. A connection would then be less secure than the
//! operator intended, so this module refuses such settings.

use std::{
    collections::HashMap,
    net::IpAddr,
    path::{Path, PathBuf},
};

use anyhow::{Context, bail, ensure};
use sqlx::{
    ConnectOptions,
    postgres::{PgConnectOptions, PgSslMode},
};
use url::Url;

const MALFORMED: &str = "DATABASE_URL is not a Postgres URL with one host; write it like postgres://user:password@host/database";

/// The parameters that are passed to sqlx unchanged, in addition to `options[...]`.
const PASSED_TO_SQLX: [&str; 9] = [
    "application_name",
    "dbname",
    "host",
    "hostaddr",
    "options",
    "password",
    "port",
    "statement-cache-capacity",
    "user",
];

/// The TLS parameters, each with its environment variable.
const TLS: [(&str, &str); 5] = [
    ("sslmode", "PGSSLMODE"),
    ("requiressl", "PGREQUIRESSL"),
    ("sslrootcert", "PGSSLROOTCERT"),
    ("sslcert", "PGSSLCERT"),
    ("sslkey", "PGSSLKEY"),
];

/// libpq settings that Kratchet does not support: the parameter, its environment variable, and the
/// values that are accepted because Kratchet behaves that way anyway.
const UNSUPPORTED: [(&str, &str, &[&str]); 14] = [
    ("channel_binding", "PGCHANNELBINDING", &["disable", "prefer"]),
    ("gssencmode", "PGGSSENCMODE", &["disable", "prefer"]),
    ("require_auth", "PGREQUIREAUTH", &[]),
    ("requirepeer", "PGREQUIREPEER", &[]),
    ("service", "PGSERVICE", &[]),
    ("ssl_max_protocol_version", "PGSSLMAXPROTOCOLVERSION", &["TLSv1.3"]),
    ("ssl_min_protocol_version", "PGSSLMINPROTOCOLVERSION", &["TLSv1", "TLSv1.1", "TLSv1.2"]),
    ("sslcertmode", "PGSSLCERTMODE", &["allow"]),
    ("sslcompression", "PGSSLCOMPRESSION", &["0", "1"]),
    ("sslcrl", "PGSSLCRL", &[]),
    ("sslcrldir", "PGSSLCRLDIR", &[]),
    ("sslnegotiation", "PGSSLNEGOTIATION", &["postgres"]),
    ("sslsni", "PGSSLSNI", &["1"]),
    ("target_session_attrs", "PGTARGETSESSIONATTRS", &["any", "primary", "read-write"]),
];

/// No error quotes the URL, which may contain a password.
pub fn parse(url: &str, environment: &HashMap<String, String>) -> anyhow::Result<PgConnectOptions> {
    let url = Url::parse(url).ok().filter(|it| matches!(it.scheme(), "postgres" | "postgresql"));
    let mut url = url.filter(Url::has_authority).context(MALFORMED)?;
    let variable = |name: &str| environment.get(name).filter(|value| !value.is_empty());
    ensure!(variable("PGPORT").is_none_or(|it| it.parse::<u16>().is_ok()), "PGPORT is not a port");
    ensure!(
        variable("PGHOSTADDR").is_none_or(|it| it.parse::<IpAddr>().is_ok()),
        "PGHOSTADDR is not an IP address"
    );

    let known = || TLS.into_iter().chain(UNSUPPORTED.map(|(name, variable, _)| (name, variable)));
    let mut given: HashMap<&str, String> =
        known().filter_map(|(name, from)| Some((name, variable(from)?.clone()))).collect();
    let mut plain = Vec::new();
    // An unescaped `?` or `&` in a password turns the rest of it into the name of a parameter.
    let may_hold_password = url.query_pairs().any(|(name, _)| name == "password")
        || url.query().is_some_and(|it| it.contains('@'));
    for (index, (name, value)) in url.query_pairs().into_owned().enumerate() {
        let (name, value) = canonical(&name, value);
        let shown =
            if may_hold_password { format!("parameter {}", index + 1) } else { name.to_owned() };
        if let Some((name, _)) = known().find(|(known, _)| *known == name) {
            given.insert(name, value);
        } else if PASSED_TO_SQLX.contains(&name) || name.starts_with("options[") {
            plain.push((name.to_owned(), value));
        } else if ["ssl", "tls"].iter().any(|it| name.to_ascii_lowercase().contains(it)) {
            bail!("DATABASE_URL: {shown} is not a TLS setting that Kratchet supports");
        } else {
            tracing::warn!(name = shown, "ignoring a parameter of DATABASE_URL");
        }
    }
    given.retain(|_, value| !value.is_empty());
    for (name, variable, harmless) in UNSUPPORTED {
        ensure!(
            given.get(name).is_none_or(|value| harmless.contains(&value.as_str())),
            "{name} in DATABASE_URL, or {variable}, has a value that Kratchet does not support. Remove the setting to connect without it"
        );
    }

    url.query_pairs_mut().clear().extend_pairs(plain);
    let options = PgConnectOptions::from_url(&url).ok();
    let options = options.filter(|it| !it.get_host().contains(',')).context(MALFORMED)?;
    let home = variable("HOME").map(PathBuf::from).or_else(std::env::home_dir);
    with_tls(options, &given, home.map(|it| it.join(".postgresql")).as_deref())
}

/// Translates the alternative spellings that libpq or sqlx accept into the standard one.
fn canonical(name: &str, value: String) -> (&str, String) {
    match (name, value.as_str()) {
        ("ssl", "true") | ("requiressl", "1") => ("sslmode", "require".to_owned()),
        ("ssl-mode", _) => ("sslmode", value),
        ("ssl-root-cert" | "ssl-ca", _) => ("sslrootcert", value),
        ("ssl-cert", _) => ("sslcert", value),
        ("ssl-key", _) => ("sslkey", value),
        _ => (name, value),
    }
}

/// `defaults` is the folder in which libpq looks for certificate files that no setting names.
fn with_tls(
    options: PgConnectOptions,
    given: &HashMap<&str, String>,
    defaults: Option<&Path>,
) -> anyhow::Result<PgConnectOptions> {
    let value = |name: &str| given.get(name).map(String::as_str);
    let uses_system_roots = value("sslrootcert") == Some("system");
    let mode = match value("sslmode") {
        Some(mode) => mode.parse().ok().context(
            "sslmode in DATABASE_URL, or PGSSLMODE, must be disable, allow, prefer, require, verify-ca or verify-full",
        )?,
        None if uses_system_roots => PgSslMode::VerifyFull,
        None if value("requiressl") == Some("1") => PgSslMode::Require,
        None => PgSslMode::Prefer,
    };
    ensure!(
        !uses_system_roots || matches!(mode, PgSslMode::VerifyFull),
        "DATABASE_URL: sslrootcert=system needs sslmode=verify-full"
    );
    let options = options.ssl_mode(mode);
    if matches!(mode, PgSslMode::Disable) || options.get_socket().is_some() {
        return Ok(options);
    }

    let default = |file: &str| defaults.map(|it| it.join(file)).filter(|it| it.exists());
    let pem = |name: &str, file: &str| -> anyhow::Result<Option<Pem>> {
        Ok(match value(name) {
            None => default(file).map(Pem::File),
            Some(text) if text.contains("-----BEGIN") => Some(Pem::Inline(text.into())),
            Some("system") if name == "sslrootcert" => Some(Pem::File("system".into())),
            // libpq ignores a missing file, and may then skip verification. Fail instead.
            Some(path) => {
                std::fs::File::open(path).with_context(|| {
                    let variable = format!("PG{}", name.to_ascii_uppercase());
                    format!(
                        "cannot read the file that {name} in DATABASE_URL, or {variable}, names"
                    )
                })?;
                Some(Pem::File(path.into()))
            }
        })
    };
    let roots = pem("sslrootcert", "root.crt")?;
    let certificate = pem("sslcert", "postgresql.crt")?;
    let key = if certificate.is_some() { pem("sslkey", "postgresql.key")? } else { None };
    ensure!(
        roots.is_some() || !matches!(mode, PgSslMode::VerifyCa),
        "DATABASE_URL: sslmode=verify-ca needs sslrootcert"
    );
    ensure!(certificate.is_some() == key.is_some(), "DATABASE_URL: sslcert needs sslkey");
    ensure!(
        roots.is_none() || default("root.crl").is_none(),
        "Kratchet cannot check the certificate revocation list in ~/.postgresql/root.crl. Remove that file to connect without revocation checks"
    );

    // sqlx has already read the `PGSSL*` variables itself, and has no way to unset a path. So an
    // empty path overwrites its value, and means "no file" to `store::tls`.
    let or_none = |pem: Option<Pem>| pem.unwrap_or(Pem::File(PathBuf::new()));
    let options = match or_none(roots) {
        Pem::File(path) => options.ssl_root_cert(path),
        Pem::Inline(text) => options.ssl_root_cert_from_pem(text),
    };
    let options = match or_none(certificate) {
        Pem::File(path) => options.ssl_client_cert(path),
        Pem::Inline(text) => options.ssl_client_cert_from_pem(text),
    };
    Ok(match or_none(key) {
        Pem::File(path) => options.ssl_client_key(path),
        Pem::Inline(text) => options.ssl_client_key_from_pem(text),
    })
}

enum Pem {
    File(PathBuf),
    Inline(Vec<u8>),
}
