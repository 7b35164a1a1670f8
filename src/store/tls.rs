//! TLS for connections to Postgres, trusting the same certificates as libpq.
//!
//! sqlx's own TLS is not used. It verifies nothing under `sslmode=require`, and it trusts the
//! public certificate authorities (CAs) in addition to those in `sslrootcert`. Under `verify-ca`,
//! it would therefore accept any web site's certificate.

use std::{path::PathBuf, sync::Arc};

use anyhow::{Context, ensure};
use rustls_pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime, pem::PemObject};
use sqlx::postgres::PgSslMode;
use tokio::net::TcpStream;
use tokio_rustls::{
    TlsConnector,
    client::TlsStream,
    rustls::{
        self, CertificateError, ClientConfig, DigitallySignedStruct, RootCertStore,
        SignatureScheme,
        client::{
            danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier},
            verify_server_cert_signed_by_trust_anchor, verify_server_name,
        },
        crypto::{self, WebPkiSupportedAlgorithms, aws_lc_rs},
        server::ParsedCertificate,
    },
};

#[derive(Clone)]
pub struct Tls {
    server_name: String,
    /// With `None`, the server's certificate is not checked.
    roots: Option<Roots>,
    checks_name: bool,
    /// The client certificate and its private key.
    identity: Option<(Pem, Pem)>,
}

#[derive(Clone)]
enum Roots {
    System,
    Only(Pem),
}

/// A file is read for each new connection, so a certificate can be renewed without a restart.
#[derive(Clone)]
enum Pem {
    File(PathBuf),
    Inline(String),
}

impl Pem {
    /// Parses the form in which sqlx writes a certificate setting into a URL: `file: <path>`, or
    /// the PEM text itself.
    fn parse(text: String) -> Option<Self> {
        match text.strip_prefix("file: ") {
            Some("") => None,
            Some(path) => Some(Self::File(path.into())),
            None => Some(Self::Inline(text)),
        }
    }

    fn read(&self) -> anyhow::Result<Vec<u8>> {
        match self {
            Self::File(path) => {
                std::fs::read(path).with_context(|| format!("cannot read {}", path.display()))
            }
            Self::Inline(text) => Ok(text.clone().into_bytes()),
        }
    }

    fn certificates(&self) -> anyhow::Result<Vec<CertificateDer<'static>>> {
        let pem = self.read()?;
        let found = CertificateDer::pem_slice_iter(&pem).collect::<Result<Vec<_>, _>>();
        found.ok().filter(|it| !it.is_empty()).context("it contains no certificate in PEM format")
    }
}

impl Tls {
    pub fn new(
        server_name: &str,
        mode: PgSslMode,
        setting: impl Fn(&str) -> Option<String>,
    ) -> Self {
        let pem = |name| setting(name).and_then(Pem::parse);
        let is_strict = matches!(mode, PgSslMode::VerifyCa | PgSslMode::VerifyFull);
        let roots = match pem("sslrootcert") {
            Some(Pem::File(path)) if path.as_os_str() == "system" => Some(Roots::System),
            Some(pem) => Some(Roots::Only(pem)),
            None => is_strict.then_some(Roots::System),
        };
        Self {
            server_name: server_name.to_owned(),
            // With the system's CAs, the host name must always be checked, because anyone can get a
            // public CA to sign a certificate for a name of their own.
            checks_name: matches!(mode, PgSslMode::VerifyFull)
                || matches!(roots, Some(Roots::System)),
            roots,
            identity: pem("sslcert").zip(pem("sslkey")),
        }
    }

    pub async fn handshake(&self, stream: TcpStream) -> anyhow::Result<TlsStream<TcpStream>> {
        let name = ServerName::try_from(self.server_name.clone())?;
        let settings = self.clone();
        let config = tokio::task::spawn_blocking(move || settings.load()).await??;
        Ok(TlsConnector::from(Arc::new(config)).connect(name, stream).await?)
    }

    fn load(&self) -> anyhow::Result<ClientConfig> {
        let provider = Arc::new(aws_lc_rs::default_provider());
        let verifier = Verifier {
            trusted: self.roots.as_ref().map(Trusted::load).transpose().context("sslrootcert")?,
            checks_name: self.checks_name,
            algorithms: provider.signature_verification_algorithms,
        };
        let config = ClientConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()?
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(verifier));
        let Some((certificate, key)) = &self.identity else {
            return Ok(config.with_no_client_auth());
        };
        // The parser's own error may quote a line of the key.
        let key = PrivateKeyDer::from_pem_slice(&key.read().context("sslkey")?).ok();
        let key = key.context("sslkey contains no unencrypted private key in PEM format")?;
        let chain = certificate.certificates().context("sslcert")?;
        config.with_client_auth_cert(chain, key).context("sslcert and sslkey")
    }
}

#[derive(Debug)]
struct Trusted {
    certificates: Vec<CertificateDer<'static>>,
    anchors: RootCertStore,
}

impl Trusted {
    fn load(roots: &Roots) -> anyhow::Result<Self> {
        let certificates = match roots {
            Roots::System => rustls_native_certs::load_native_certs().certs,
            Roots::Only(pem) => pem.certificates()?,
        };
        let mut anchors = RootCertStore::empty();
        anchors.add_parsable_certificates(certificates.iter().cloned());
        ensure!(!anchors.is_empty(), "it contains no usable CA certificate");
        Ok(Self { certificates, anchors })
    }
}

#[derive(Debug)]
struct Verifier {
    trusted: Option<Trusted>,
    checks_name: bool,
    algorithms: WebPkiSupportedAlgorithms,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        _ocsp_response: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        let Some(trusted) = &self.trusted else { return Ok(ServerCertVerified::assertion()) };
        let parsed = ParsedCertificate::try_from(certificate)?;
        let (anchors, algorithms) = (&trusted.anchors, self.algorithms.all);
        let is_pinned = trusted.certificates.iter().any(|it| it[..] == certificate[..]);
        match verify_server_cert_signed_by_trust_anchor(
            &parsed,
            anchors,
            intermediates,
            now,
            algorithms,
        ) {
            // `openssl req -x509` marks a self-signed certificate as a CA, which rustls refuses for
            // a server. Accept it if `sslrootcert` contains this exact certificate. rustls has
            // already checked its dates when it gives this error.
            Err(rustls::Error::InvalidCertificate(CertificateError::Other(_))) if is_pinned => {}
            verdict => verdict?,
        }
        if self.checks_name {
            verify_server_name(&parsed, name)?;
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        self.if_checked(|it| crypto::verify_tls12_signature(message, certificate, signature, it))
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        self.if_checked(|it| crypto::verify_tls13_signature(message, certificate, signature, it))
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}

impl Verifier {
    /// Checks a handshake signature only if the certificate is verified too. A signature by an
    /// unverified certificate proves nothing, and checking it would only reject the X.509 version 1
    /// certificates that `openssl x509 -req` makes.
    fn if_checked(
        &self,
        check: impl FnOnce(&WebPkiSupportedAlgorithms) -> Result<HandshakeSignatureValid, rustls::Error>,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        match self.trusted {
            Some(_) => check(&self.algorithms),
            None => Ok(HandshakeSignatureValid::assertion()),
        }
    }
}
