//! Running the service, its Postgres and the simulator from a program. Settings are written out
//! whole there, so these types cannot even gain a field.

use std::{net::SocketAddr, process::ExitCode, time::Duration};

use futures_util::FutureExt;
use kratchet::{
    config::{Config, DEFAULT_LISTEN, Database, Limits, Oidc, Settings, Workload, listen_address},
    domain::UpgradeId,
    engine::{Boundary, Engine, Timing},
    local_postgres::LocalPostgres,
    server::Server,
    sim::{Options, Pace, Simulator},
};
use secrecy::SecretString;

use super::any;

const _: fn() -> ExitCode = kratchet::cli::main;

async fn serve(settings: Settings, time: Duration) -> anyhow::Result<()> {
    let _ = (
        settings.log_format()?,
        Database::External(any::<Box<sqlx::postgres::PgConnectOptions>>()),
    );
    let config = Config {
        database: Database::Private("data".into()),
        listen: listen_address(DEFAULT_LISTEN)?,
        admin_token: any::<SecretString>(),
        keyring: settings.resolve()?.keyring,
        allow_lost_keys: false,
        allowed_origins: Vec::new(),
        oidc: Oidc::parse(b"")?,
        cors_origins: Vec::new(),
        ambient: Some(Workload { environment: any(), origins: Vec::new() }),
        workers: 1,
        timing: Timing { poll_interval: Some(time), lease: time, settle: time, refresh: None },
        limits: Limits { at_once: 1, time },
        event_retention: Some(time),
    };
    let server = Server::start(config.clone()).await?;
    let _: SocketAddr = server.address;
    let engine: Engine = server.engine.halting(|_: UpgradeId, boundary| {
        use Boundary::*;
        let (BeforeIntent | AfterIntent | AfterSending | AfterAnswer | BeforeClosing) = boundary;
        async {}.boxed()
    });
    for job in engine.claim(1).await? {
        engine.work(job).await;
    }
    server.begin_to_stop();
    server.stop().await;
    Ok(())
}

async fn rehearse(time: Duration) -> anyhow::Result<()> {
    for postgres in [LocalPostgres::temporary().await?, LocalPostgres::durable(any()).await?] {
        let _: SecretString = postgres.url();
        postgres.stop().await;
    }
    for pace in [Pace::Timer(time), Pace::Manual] {
        let _: String = Simulator::start(any(), Options { pace, quotas: true }).await?.origin();
    }
    Ok(())
}
