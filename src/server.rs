//! Builds the running service from a `Config`, and shuts it down.

use std::{net::SocketAddr, sync::Arc, time::Duration};

use anyhow::{Context, ensure};
use secrecy::ExposeSecret;
use tokio::{
    net::TcpListener,
    task::{JoinError, JoinSet},
};

use crate::{
    api, app,
    app::{App, RestoreDetector, SharedQuotas},
    config::{Config, Database, Extras},
    domain::text::listed,
    engine::Engine,
    local_postgres::LocalPostgres,
    oidc::Issuers,
    outbound::Clients,
    store,
    vendors::Connector,
    webhooks::WebhookSender,
};

/// How long shutdown waits for requests and passes. It is longer than a vendor call can take, so
/// that the answer to a write in flight is recorded.
const SHUTDOWN_TIMEOUT: Duration = Duration::from_secs(25);

/// The TCP user timeout. Without it, a client that stops reading would keep its stream open for
/// ever.
const STALLED_CLIENT_TIMEOUT: Duration = Duration::from_mins(2);

pub struct Server {
    pub address: SocketAddr,
    pub engine: Engine,
    app: Arc<App>,
    /// The tasks that end by themselves once the app is stopping, and that shutdown waits for.
    draining: JoinSet<()>,
    /// The tasks that shutdown aborts.
    background: JoinSet<()>,
    private_postgres: Option<LocalPostgres>,
}

impl Server {
    /// Starts with the default for each of the `Extras`.
    pub async fn start(config: Config) -> anyhow::Result<Self> {
        Self::start_with(config, Extras::default()).await
    }

    pub async fn start_with(config: Config, extras: Extras) -> anyhow::Result<Self> {
        let listener = (TcpListener::bind(config.listen).await)
            .with_context(|| format!("KRATCHET_LISTEN: cannot listen on {}", config.listen))?;
        socket2::SockRef::from(&listener).set_tcp_user_timeout(Some(STALLED_CLIENT_TIMEOUT))?;
        let (db, private_postgres) = match config.database {
            Database::External(options) => {
                (store::open(*options, config.timing.lease).await.context("DATABASE_URL")?, None)
            }
            Database::Private(data_dir) => {
                let postgres = LocalPostgres::durable(&data_dir).await?;
                let options = postgres.url().expose_secret().parse()?;
                (store::open(options, config.timing.lease).await?, Some(postgres))
            }
        };
        let clients =
            Clients::new().context("cannot set up HTTPS; is ca-certificates installed?")?;
        let quotas = SharedQuotas(db.main.clone());
        let connector =
            Connector::new(clients.clone(), config.allowed_origins, config.ambient, quotas);
        let issuers = Issuers::new(config.oidc, clients.clone());
        let restore_detector =
            RestoreDetector::new(private_postgres.as_ref().and_then(|it| it.files_since()));
        let (token, settle) = (&config.admin_token, config.timing.settle);
        let app = App::new(db, config.keyring, connector, token, issuers, restore_detector, settle);
        let app = Arc::new(app.with_addon_ranges(extras.addon_ranges));
        app::restore_detector::write_heartbeat(&app)
            .await
            .context("cannot write to the database")?;
        let unreadable = app::accounts::reencrypt_secrets(&app).await?;
        ensure!(
            unreadable.is_empty() || config.allow_lost_keys,
            "KRATCHET_ENCRYPTION_KEY (by default the data folder's encryption-key file) lacks the key that encrypted these accounts: {}. List that key after the new one or, if it is lost, start with --allow-lost-keys",
            listed(unreadable)
        );

        let mut server = Self {
            address: listener.local_addr()?,
            engine: Engine::new(app.clone(), config.timing),
            app,
            draining: JoinSet::new(),
            background: JoinSet::new(),
            private_postgres,
        };
        let router = api::router(server.app.clone(), config.limits, &config.cors_origins);
        let own =
            (!server.address.ip().is_unspecified()).then(|| format!("http://{}", server.address));
        let console = extras.public_url.or(own.and_then(|it| it.parse().ok()));
        let sender = WebhookSender { app: server.app.clone(), clients, console };
        server.spawn(listener, router, config.workers, sender);
        server.background.spawn(server.engine.clone().keep_pruning(config.event_retention));
        Ok(server)
    }

    fn spawn(
        &mut self,
        listener: TcpListener,
        router: axum::Router,
        workers: usize,
        sender: WebhookSender,
    ) {
        let app = self.app.clone();
        let serving = axum::serve(listener, router)
            .with_graceful_shutdown(app.stopping.clone().cancelled_owned());
        self.draining.spawn(async {
            if let Err(error) = serving.await {
                tracing::error!(%error, "the HTTP server stopped");
            }
        });
        if workers > 0 {
            self.draining.spawn(self.engine.clone().run(workers));
            self.draining.spawn(sender.run());
        }
        self.background.spawn(self.engine.clone().publish_events());
        self.background.spawn(self.engine.clone().keep_folding_counts());
        self.background.spawn(self.engine.clone().keep_queueing_refreshes());
        self.background.spawn(self.engine.clone().keep_giving_support_notices());
        self.background.spawn(async move {
            tokio::join!(
                app.signals.relay(&app.db),
                app.db_health.run(&app.db),
                app::restore_detector::keep_writing_heartbeats(&app),
                app::event_log::watch_event_log(&app)
            );
        });
    }

    /// Resolves if one of the service's long-running tasks panics. A replica without its workers or
    /// its heartbeat would go on reporting itself ready, so it should exit and be restarted.
    pub(crate) async fn crashed(&mut self) -> JoinError {
        tokio::select! {
            error = first_panic(&mut self.draining) => error,
            error = first_panic(&mut self.background) => error,
        }
    }

    /// Begins shutdown: after this call, no request is accepted, no job claimed and no write sent.
    pub fn begin_to_stop(&self) {
        self.app.stopping.cancel();
    }

    /// Shuts down, waiting up to 25 seconds for running requests and passes to end.
    pub async fn stop(mut self) {
        self.begin_to_stop();
        let drained = async {
            while self.draining.join_next().await.is_some() {}
            self.background.shutdown().await;
            tokio::join!(self.app.db.close(), self.app.lists.close());
        };
        if tokio::time::timeout(SHUTDOWN_TIMEOUT, drained).await.is_err() {
            tracing::warn!(
                "shutting down with work still running; its jobs resume when their leases expire"
            );
        }
        if let Some(postgres) = self.private_postgres.take() {
            postgres.stop().await;
        }
    }
}

/// Ignores tasks that return, since a loop that the settings have turned off does that at once.
async fn first_panic(tasks: &mut JoinSet<()>) -> JoinError {
    while let Some(ended) = tasks.join_next().await {
        if let Err(error) = ended {
            return error;
        }
    }
    std::future::pending().await
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;

    use super::*;

    #[tokio::test]
    async fn a_task_that_panics_is_a_crash_and_one_that_returns_is_not() {
        let mut tasks = JoinSet::new();
        let returning = tasks.spawn(async {});
        while !returning.is_finished() {
            tokio::task::yield_now().await;
        }
        assert!(first_panic(&mut tasks).now_or_never().is_none());

        tasks.spawn(std::future::pending());
        tasks.spawn(async { panic!("a bug") });
        assert!(first_panic(&mut tasks).await.is_panic());
    }
}
