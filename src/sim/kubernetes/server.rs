//! The TLS server of one cluster's Kubernetes API. Each has its own port and its own certificate
//! authority.

use std::{io, net::SocketAddr, sync::Arc, time::Duration};

use axum::{
    Router,
    extract::{ConnectInfo, State, connect_info::Connected},
    http::{HeaderMap, StatusCode, Uri},
    response::{IntoResponse, Response},
    serve::{IncomingStream, Listener},
};
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use tokio::net::{TcpListener, TcpStream};
use tokio_rustls::{
    TlsAcceptor,
    rustls::{RootCertStore, ServerConfig, crypto::aws_lc_rs, server::WebPkiClientVerifier},
    server::TlsStream,
};
use tokio_util::sync::{CancellationToken, DropGuard};
use uuid::Uuid;

use super::objects::{answer, failure};
use crate::sim::world::{SharedWorld, World};

/// Dropping it closes the port.
#[derive(Debug)]
pub struct Server {
    pub address: SocketAddr,
    pub(super) certificate_authority: String,
    pub(super) client_certificate: String,
    pub(super) client_key: String,
    pub(super) token: String,
    stop: CancellationToken,
    _stop_on_drop: DropGuard,
}

impl Server {
    pub fn start(shared: SharedWorld, world: &World, cluster: &str) -> anyhow::Result<Server> {
        let ip = world.site.address.ip();
        let mut params = CertificateParams::default();
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        params.distinguished_name.push(DnType::CommonName, "kubernetes");
        let certificate_authority = CertifiedIssuer::self_signed(params, KeyPair::generate()?)?;
        let issue = |name: String| {
            let key = KeyPair::generate()?;
            CertificateParams::new([name])?
                .signed_by(&key, &certificate_authority)
                .map(|certificate| (certificate, key))
        };
        let ((server_certificate, server_key), (client, client_key)) =
            (issue(ip.to_string())?, issue("admin".into())?);

        let mut roots = RootCertStore::empty();
        roots.add(certificate_authority.der().clone())?;
        let crypto = Arc::new(aws_lc_rs::default_provider());
        let clients = WebPkiClientVerifier::builder_with_provider(roots.into(), crypto.clone())
            .allow_unauthenticated()
            .build()?;
        let tls = ServerConfig::builder_with_provider(crypto)
            .with_safe_default_protocol_versions()?
            .with_client_cert_verifier(clients)
            .with_single_cert(vec![server_certificate.into()], server_key.into())?;
        let socket = std::net::TcpListener::bind((ip, 0))?;
        socket.set_nonblocking(true)?;
        let (address, stop) = (socket.local_addr()?, world.stop.child_token());
        let listener = TlsListener(TcpListener::from_std(socket)?, Arc::new(tls).into());
        let app = Router::new()
            .fallback(axum::routing::get(serve))
            .with_state((shared, cluster.to_owned()));
        let serving =
            axum::serve(listener, app.into_make_service_with_connect_info::<HasCertificate>());
        tokio::spawn(serving.with_graceful_shutdown(stop.clone().cancelled_owned()).into_future());
        Ok(Server {
            address,
            certificate_authority: certificate_authority.pem(),
            client_certificate: client.pem(),
            client_key: client_key.serialize_pem(),
            token: format!("sim-cluster-token-{}", Uuid::new_v4().simple()),
            _stop_on_drop: stop.clone().drop_guard(),
            stop,
        })
    }
}

async fn serve(
    State((world, cluster)): State<(SharedWorld, String)>,
    ConnectInfo(HasCertificate(has_certificate)): ConnectInfo<HasCertificate>,
    uri: Uri,
    headers: HeaderMap,
) -> Response {
    let token =
        headers.get("authorization").and_then(|it| it.to_str().ok()?.strip_prefix("Bearer "));
    let respond = |world: &mut World| {
        world.fleet.catch_up_outside_nodes(&cluster);
        let cluster = world.fleet.cluster(&cluster)?;
        let vendor = world.vendors.iter().find(|it| it.profile().name == cluster.vendor)?;
        let kubernetes = cluster.kubernetes.as_ref()?;
        let is_known = token.is_some_and(|it| {
            it == kubernetes.server.token || vendor.accepts_cluster_token(it, cluster)
        });
        let answer = if has_certificate || is_known {
            let register = |pool: &_, node: &_| vendor.register_node(pool, node);
            answer(&world.fleet, cluster, &register, &uri.to_string())?
        } else {
            failure(401)
        };
        let hangs_until = kubernetes.contents.hangs.then(|| kubernetes.server.stop.clone());
        Some((answer, kubernetes.contents.latency_ms, hangs_until))
    };
    let ((status, body), latency_ms, hangs_until) =
        respond(&mut world.lock()).unwrap_or((failure(503), 0, None));
    if latency_ms > 0 {
        tokio::time::sleep(Duration::from_millis(latency_ms.into())).await;
    }
    if let Some(stop) = hangs_until {
        stop.cancelled().await;
    }
    let retry_after = (status == 429).then_some([("retry-after", "1")]);
    (StatusCode::from_u16(status).unwrap_or_default(), retry_after, body).into_response()
}

struct TlsListener(TcpListener, TlsAcceptor);

#[derive(Debug, Clone, Copy)]
struct HasCertificate(bool);

impl Listener for TlsListener {
    type Io = TlsStream<TcpStream>;
    type Addr = HasCertificate;

    async fn accept(&mut self) -> (Self::Io, HasCertificate) {
        loop {
            let (stream, _) = Listener::accept(&mut self.0).await;
            // Handshakes run one at a time, so a stalled one must time out or it would block the
            // rest.
            if let Ok(Ok(stream)) =
                tokio::time::timeout(Duration::from_secs(5), self.1.accept(stream)).await
            {
                let has_certificate = stream.get_ref().1.peer_certificates().is_some();
                return (stream, HasCertificate(has_certificate));
            }
        }
    }

    fn local_addr(&self) -> io::Result<HasCertificate> {
        Ok(HasCertificate(false))
    }
}

impl Connected<IncomingStream<'_, TlsListener>> for HasCertificate {
    fn connect_info(stream: IncomingStream<'_, TlsListener>) -> HasCertificate {
        *stream.remote_addr()
    }
}
