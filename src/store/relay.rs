//! An in-process proxy through which every connection to Postgres passes, so that dead connections
//! can be closed.
//!
//! sqlx does not expose its sockets, and has no query timeout. After a failover that sends no TCP
//! reset, each query in progress would wait forever, and so would the reconcile or loop that made
//! it. A timeout around the whole reconcile would not do, because it could discard a vendor's
//! answer to a write. So sqlx connects to a private Unix socket, and this relay holds the real
//! connections. When the relay closes one, its query fails with an ordinary I/O error, which every
//! caller already handles.

use std::{
    io,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::{Duration, Instant},
};

use sqlx::postgres::{PgConnectOptions, PgSslMode};
use tokio::{
    io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt},
    net::{UnixListener, UnixStream},
    sync::watch,
};
use tokio_util::task::AbortOnDropHandle;
use uuid::Uuid;

use super::{upstream::Upstream, wire};

const BUFFER_BYTES: usize = 32 * 1024;
const WATCHDOG_INTERVAL: Duration = Duration::from_millis(500);

/// Dropping it closes its connections.
pub struct Relay {
    /// The options with which sqlx connects to the relay.
    pub options: PgConnectOptions,
    /// A connection that has received nothing since this time is closed.
    cutoff: watch::Sender<Instant>,
    _accepting: AbortOnDropHandle<()>,
}

impl Relay {
    /// A connection whose query gets no answer for `answer_timeout` is closed.
    pub fn start(database: &PgConnectOptions, answer_timeout: Duration) -> io::Result<Self> {
        // The leading NUL makes this an abstract socket, which needs no writable folder.
        let name = format!("\0kratchet-{}", Uuid::new_v4().simple());
        let listener = UnixListener::bind(format!("{name}/.s.PGSQL.{}", database.get_port()))?;
        let (cutoff, cutoffs) = watch::channel(Instant::now());
        let upstream = Arc::new(Upstream::of(database));
        let accepting = tokio::spawn(accept(listener, upstream, answer_timeout, cutoffs));
        let options = (database.clone().socket(name).ssl_mode(PgSslMode::Disable))
            .application_name("kratchet")
            // PgBouncer refuses this parameter, and queries read floats in binary anyway.
            .extra_float_digits(None);
        Ok(Self { options, cutoff, _accepting: AbortOnDropHandle::new(accepting) })
    }

    pub fn close_connections_silent_since(&self, time: Instant) {
        self.cutoff.send_replace(time);
    }
}

async fn accept(
    listener: UnixListener,
    upstream: Arc<Upstream>,
    answer_timeout: Duration,
    cutoffs: watch::Receiver<Instant>,
) {
    loop {
        match listener.accept().await {
            // Only this process may connect. Any other would be authenticated to Postgres by our
            // client certificate, or by our user's peer login.
            Ok((client, _)) if is_this_process(&client) => {
                let (upstream, cutoffs) = (upstream.clone(), cutoffs.clone());
                tokio::spawn(async move {
                    if let Err(error) = serve(client, &upstream, answer_timeout, cutoffs).await {
                        tracing::debug!(%error, "a connection to the database broke");
                    }
                });
            }
            Ok(_) => {}
            Err(error) => {
                tracing::warn!(%error, "cannot open a connection to the database");
                tokio::time::sleep(Duration::from_millis(100)).await;
            }
        }
    }
}

fn is_this_process(client: &UnixStream) -> bool {
    client.peer_cred().is_ok_and(|peer| peer.pid() == Some(std::process::id().cast_signed()))
}

async fn serve(
    mut client: UnixStream,
    upstream: &Upstream,
    answer_timeout: Duration,
    cutoffs: watch::Receiver<Instant>,
) -> io::Result<()> {
    let startup = wire::read_length_prefixed(&mut client).await?;
    let connected = tokio::select! {
        connected = upstream.connect(&startup) => connected,
        // The client sends nothing more until it gets a response, so this read returns only if the
        // client has closed the connection.
        _ = client.read_u8() => return Ok(()),
    };
    let (server, first_message) = match connected {
        Ok(connected) => connected,
        Err(error) => return client.write_all(&error.encode()).await,
    };
    client.write_all(&first_message).await?;

    let activity = Activity(Mutex::new(Times { received: Instant::now(), waiting_since: None }));
    let (from_client, to_client) = client.split();
    let (from_server, to_server) = tokio::io::split(server);
    tokio::select! {
        // Check for data before the timeouts. If this process stalled, a response that arrived
        // meanwhile must be forwarded instead of being treated as overdue.
        biased;
        ended = forward(from_server, to_client, |bytes| activity.received(bytes)) => ended,
        ended = forward(from_client, to_server, |_| activity.sent()) => ended,
        () = activity.until_cut_off(cutoffs) => Ok(()),
        () = activity.until_unanswered_for(answer_timeout) => {
            tracing::warn!("closing a connection on which the database has stopped answering");
            Ok(())
        }
    }
}

async fn forward(
    mut from: impl AsyncRead + Unpin,
    mut to: impl AsyncWrite + Unpin,
    on_data: impl Fn(&[u8]),
) -> io::Result<()> {
    let mut buffer = vec![0; BUFFER_BYTES];
    loop {
        let length = from.read(&mut buffer).await?;
        if length == 0 {
            return Ok(());
        }
        on_data(&buffer[..length]);
        to.write_all(&buffer[..length]).await?;
        to.flush().await?;
    }
}

struct Activity(Mutex<Times>);

struct Times {
    received: Instant,
    /// Since when the client has been waiting for data from the server. `None` if no query is in
    /// progress.
    waiting_since: Option<Instant>,
}

impl Activity {
    fn times(&self) -> MutexGuard<'_, Times> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn sent(&self) {
        self.times().waiting_since.get_or_insert_with(Instant::now);
    }

    fn received(&self, bytes: &[u8]) {
        let (mut times, now) = (self.times(), Instant::now());
        let expects_more = times.waiting_since.is_some() && !wire::ends_with_ready_for_query(bytes);
        *times = Times { received: now, waiting_since: expects_more.then_some(now) };
    }

    async fn until_cut_off(&self, mut cutoffs: watch::Receiver<Instant>) {
        // An error means that the relay has been dropped.
        let _ = cutoffs.wait_for(|cutoff| self.times().received < *cutoff).await;
    }

    async fn until_unanswered_for(&self, limit: Duration) {
        let is_overdue = || self.times().waiting_since.is_some_and(|it| it.elapsed() > limit);
        while !is_overdue() {
            tokio::time::sleep(WATCHDOG_INTERVAL).await;
        }
    }
}
