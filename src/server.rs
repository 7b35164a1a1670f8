//! The only wiring: from a `Config` to a running service, and back.

use std::{net::SocketAddr, sync::Arc, time::Duration};

use anyhow::{Context, ensure};
use secrecy::ExposeSecret;
use tokio::{
    net::TcpListener,
    task::{JoinError, JoinSet},
};

use crate::{
    api,
    app::{App, Continuity, SharedQuotas},
    config::{Config, Database},
    domain::text::listed,
    engine::Engine,
    local_postgres::LocalPostgres,
    oidc::Issuers,
    outbound::Clients,
    store,
    vendors::Connector,
    webhooks::Courier,
};

/// Longer than a call to a vendor can take, so that a write on its way gets its answer recorded.
const DRAIN: Duration = Duration::from_secs(25);

/// How long a client may take none of its answer. One that stalls would hold its stream for good.
const STALLED_CLIENT: Duration = Duration::from_mins(2);

pub struct Server {
    pub address: SocketAddr,
    pub engine: Engine,
    app: Arc<App>,
    /// These end by themselves once the app is stopping.
    draining: JoinSet<()>,
    background: JoinSet<()>,
    private_postgres: Option<LocalPostgres>,
}

impl Server {
    pub async fn start(config: Config) -> anyhow::Result<Self> {
        let listener = (TcpListener::bind(config.listen).await)
            .with_context(|| format!("KRATCHET_LISTEN: cannot listen on {}", config.listen))?;
        socket2::SockRef::from(&listener).set_tcp_user_timeout(Some(STALLED_CLIENT))?;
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
        let continuity = Continuity::new(private_postgres.as_ref().and_then(|it| it.files_since()));
        let (token, settle) = (&config.admin_token, config.timing.settle);
        let app = App::new(db, config.keyring, connector, token, issuers, continuity, settle);
        let app = Arc::new(app);
        app.beat().await.context("cannot write to the database")?;
        let unreadable = app.reseal_credentials().await?;
        ensure!(
            unreadable.is_empty() || config.allow_lost_keys,
            "KRATCHET_ENCRYPTION_KEY (by default the data folder's encryption-key file) lacks the key that sealed these accounts: {}. List that key after the new one or, if it is lost, start with --allow-lost-keys",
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
        server.spawn(listener, router, config.workers, clients);
        server.background.spawn(server.engine.clone().keep_pruning(config.event_retention));
        Ok(server)
    }

    fn spawn(
        &mut self,
        listener: TcpListener,
        router: axum::Router,
        workers: usize,
        clients: Clients,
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
            self.draining.spawn(Courier { app: app.clone(), clients }.run());
        }
        self.background.spawn(self.engine.clone().publish_events());
        self.background.spawn(self.engine.clone().keep_queueing_refreshes());
        self.background.spawn(async move {
            tokio::join!(
                app.signals.relay(&app.db),
                app.pulse.take(&app.db),
                app.keep_beating(),
                app.watch_the_trail()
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

    /// From now on no request or job is taken, and no write is begun.
    pub fn begin_to_stop(&self) {
        self.app.stopping.cancel();
    }

    /// Gives the requests and passes under way time to end.
    pub async fn stop(mut self) {
        self.begin_to_stop();
        let drained = async {
            while self.draining.join_next().await.is_some() {}
            self.background.shutdown().await;
            tokio::join!(self.app.db.close(), self.app.lists.close());
        };
        if tokio::time::timeout(DRAIN, drained).await.is_err() {
            tracing::warn!("stopping with work under way; it resumes when its leases run out");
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
