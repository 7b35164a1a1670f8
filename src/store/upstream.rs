//! Opens the relay's connections to Postgres: resolves the address, and uses TLS as `sslmode` asks.

use std::{io, path::PathBuf, time::Duration};

use socket2::{SockRef, TcpKeepalive};
use sqlx::{
    ConnectOptions,
    postgres::{PgConnectOptions, PgSslMode},
};
use tokio::{
    io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt},
    net::{TcpStream, UnixStream, lookup_host},
    time::timeout,
};

use super::{
    tls::Tls,
    wire::{self, ConnectError},
};

/// The timeout for each address that a host name resolves to.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(3);
/// The TCP keepalive interval. Keepalives stop a firewall from dropping an idle connection. They
/// also make a new primary that has taken over the address send a reset, which ends the dead
/// connection.
const KEEPALIVE: Duration = Duration::from_secs(5);

pub trait Stream: AsyncRead + AsyncWrite + Send + Unpin {}

impl<T: AsyncRead + AsyncWrite + Send + Unpin> Stream for T {}

/// A connection that has been sent the startup message, and the server's first answer.
type Connected = (Box<dyn Stream>, Vec<u8>);

pub enum Upstream {
    Unix(PathBuf),
    Tcp(Box<TcpUpstream>),
}

pub struct TcpUpstream {
    host: String,
    port: u16,
    mode: PgSslMode,
    tls: Tls,
}

#[derive(Clone, Copy)]
enum Transport {
    Plain,
    Tls,
}

impl Upstream {
    pub fn of(options: &PgConnectOptions) -> Self {
        // sqlx exposes these settings only through a URL, and panics if the user, host or database
        // name makes that URL invalid. So those three are replaced with placeholders.
        let url = options.clone().username("x").host("x").database("x").to_url_lossy();
        let setting = |name: &str| {
            url.query_pairs().find(|(key, _)| key == name).map(|(_, value)| value.into_owned())
        };
        let (name, port) = (options.get_host().trim_matches(['[', ']']), options.get_port());
        let host = setting("hostaddr").unwrap_or_else(|| name.to_owned());
        let folder = options.get_socket().cloned();
        if let Some(folder) = folder.or_else(|| host.starts_with('/').then(|| PathBuf::from(&host)))
        {
            return Self::Unix(folder.join(format!(".s.PGSQL.{port}")));
        }
        let mode = options.get_ssl_mode();
        let tls = Tls::new(if name.starts_with('/') { host.as_str() } else { name }, mode, setting);
        Self::Tcp(Box::new(TcpUpstream { host, port, mode, tls }))
    }

    pub async fn connect(&self, startup: &[u8]) -> Result<Connected, ConnectError> {
        match self {
            // As in libpq, `sslmode` is ignored for a Unix socket.
            Self::Unix(path) => match UnixStream::connect(path).await {
                Ok(stream) => start_up(Box::new(stream), startup).await,
                Err(error) => Err(unreachable(path.display(), &error)),
            },
            Self::Tcp(upstream) => upstream.connect(startup).await,
        }
    }
}

impl TcpUpstream {
    async fn connect(&self, startup: &[u8]) -> Result<Connected, ConnectError> {
        let (first, second) = match self.mode {
            PgSslMode::Disable => (Transport::Plain, None),
            PgSslMode::Allow => (Transport::Plain, Some(Transport::Tls)),
            PgSslMode::Prefer => (Transport::Tls, Some(Transport::Plain)),
            PgSslMode::Require | PgSslMode::VerifyCa | PgSslMode::VerifyFull => {
                (Transport::Tls, None)
            }
        };
        match (self.attempt(first, startup).await, second) {
            (Err(earlier), Some(second)) if !earlier.is_temporary() => {
                let connected = self.attempt(second, startup).await.map_err(|mut later| {
                    if later.message != earlier.message {
                        later.message = format!("{}; then {}", earlier.message, later.message);
                    }
                    later
                })?;
                if matches!(second, Transport::Plain) {
                    let cause = earlier.message;
                    tracing::warn!(cause, "connected without TLS, which sslmode=prefer allows");
                }
                Ok(connected)
            }
            (outcome, _) => outcome,
        }
    }

    async fn attempt(
        &self,
        transport: Transport,
        startup: &[u8],
    ) -> Result<Connected, ConnectError> {
        let mut stream = (self.open().await)
            .map_err(|error| unreachable(format!("{} port {}", self.host, self.port), &error))?;
        if matches!(transport, Transport::Plain) {
            return start_up(Box::new(stream), startup).await;
        }
        let failed = |message: String| ConnectError::new(wire::CONNECTION_FAILED, message);
        stream.write_all(&wire::SSL_REQUEST).await.map_err(broken)?;
        // Read exactly one byte. Buffering more would let bytes that were sent before the TLS
        // handshake be treated as encrypted.
        match (stream.read_u8().await.map_err(broken)?, self.mode) {
            (b'S', _) => match self.tls.handshake(stream).await {
                Ok(stream) => start_up(Box::new(stream), startup).await,
                Err(error) => Err(failed(format!("TLS failed: {error:#}"))),
            },
            (b'N', PgSslMode::Prefer) => start_up(Box::new(stream), startup).await,
            _ => Err(failed("the server does not offer TLS".to_owned())),
        }
    }

    /// Resolves the host name each time, because a failover may point it to another address.
    async fn open(&self) -> io::Result<TcpStream> {
        let mut failure = io::Error::other("the host name resolves to no address");
        for address in lookup_host((&*self.host, self.port)).await? {
            match timeout(CONNECT_TIMEOUT, TcpStream::connect(address)).await {
                Ok(Ok(stream)) => {
                    let keepalive =
                        TcpKeepalive::new().with_time(KEEPALIVE).with_interval(KEEPALIVE);
                    SockRef::from(&stream).set_tcp_keepalive(&keepalive)?;
                    stream.set_nodelay(true)?;
                    return Ok(stream);
                }
                Ok(Err(error)) => failure = error,
                Err(elapsed) => failure = elapsed.into(),
            }
        }
        Err(failure)
    }
}

async fn start_up(mut stream: Box<dyn Stream>, startup: &[u8]) -> Result<Connected, ConnectError> {
    stream.write_all(startup).await.map_err(broken)?;
    stream.flush().await.map_err(broken)?;
    let answer = wire::read_message(&mut stream).await.map_err(broken)?;
    match ConnectError::decode(&answer) {
        Some(refusal) => Err(refusal),
        None => Ok((stream, answer)),
    }
}

/// Uses the error code on which sqlx's pool retries, so that a short restart of Postgres fails no
/// request.
fn unreachable(address: impl std::fmt::Display, error: &io::Error) -> ConnectError {
    ConnectError::new(wire::CANNOT_CONNECT_NOW, format!("cannot reach {address}: {error}"))
}

/// A load balancer with no server behind it accepts a connection and then closes it. That is
/// temporary too, so it gets the code on which sqlx's pool retries.
fn broken(error: io::Error) -> ConnectError {
    let code = match error.kind() {
        io::ErrorKind::InvalidData | io::ErrorKind::Other => wire::CONNECTION_FAILED,
        _ => wire::CANNOT_CONNECT_NOW,
    };
    ConnectError::new(code, format!("the connection broke during the Postgres handshake: {error}"))
}
