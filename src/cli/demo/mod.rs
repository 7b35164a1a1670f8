//! `kratchet demo`: the real service, on a throwaway Postgres, against the simulator.

mod cases;
mod fleet;
mod play;
mod playground;
mod replica;

use std::{
    fs::Permissions,
    net::{Ipv4Addr, SocketAddr},
    os::unix::fs::PermissionsExt,
    time::Duration,
};

use anyhow::{Context, anyhow, ensure};
use secrecy::{ExposeSecret, SecretString};
use serde_json::Value;

use self::replica::Replica;
use super::{client::Client, stop_signal};
use crate::{
    app::{EncryptionKey, IssuedToken},
    config::{Config, DEFAULT_LISTEN, Database, Limits, listen_address},
    engine::Timing,
    local_postgres::LocalPostgres,
    server::Server,
    sim::{self, Simulator},
    vendors::PROFILES,
};

const ANY_PORT: SocketAddr = SocketAddr::new(std::net::IpAddr::V4(Ipv4Addr::LOCALHOST), 0);
const POLL_INTERVAL: Duration = Duration::from_millis(300);
const SETTLE: Duration = Duration::from_secs(10);

#[derive(clap::Args)]
pub struct Options {
    /// Exit after the example upgrades, with an error if any of them went wrong
    #[arg(long)]
    exit: bool,
    /// Skip the example upgrades, and host 120 clusters with vendor quotas and default settings
    #[arg(long, conflicts_with = "exit")]
    fleet: bool,
    /// The address to serve on [default: 127.0.0.1:8080, or a free port if that is taken]
    #[arg(long, env = "KRATCHET_LISTEN", value_name = "ADDRESS")]
    listen: Option<String>,
    /// The bearer token [default: a new one]
    #[arg(long, env = "KRATCHET_ADMIN_TOKEN", hide_env_values = true, value_name = "TOKEN")]
    admin_token: Option<String>,
}

struct Demo {
    service: Client,
    simulator: Client,
}

pub async fn run(options: Options) -> anyhow::Result<()> {
    let stop_requested = stop_signal()?;
    println!(
        "Starting a private Postgres, the simulator and Kratchet. The demo reaches no real vendor."
    );
    let postgres = LocalPostgres::temporary().await?;
    let pace = sim::Pace::Timer(Duration::from_secs(2));
    // The demo polls so often that a real vendor's quota would be used up in seconds.
    let simulator = Simulator::start(ANY_PORT, sim::Options { pace, quotas: false }).await?;
    let given = options.admin_token.as_deref().map(str::trim).filter(|token| !token.is_empty());
    let token = given.map_or_else(IssuedToken::generate_secret, SecretString::from);
    let key = EncryptionKey::generate();
    let server = Server::start(config(&options, &postgres, &simulator, &token, &key)?).await?;
    let demo = Demo {
        service: Client::new(
            format!("http://{}", server.address),
            Some(super::credentials::Credentials::fixed(token.clone())),
        )?,
        simulator: Client::new(simulator.origin(), None)?,
    };

    let show = async {
        let folder =
            tempfile::Builder::new().permissions(Permissions::from_mode(0o700)).tempdir()?;
        let replica = Replica::new(&postgres, &simulator, &key);
        // A token from the environment may be a real one, so only a generated one is printed.
        let token = given.map_or(token.expose_secret(), |_| "$KRATCHET_ADMIN_TOKEN");
        if options.fleet {
            return demo.host_fleet(token, &replica, &folder.path().join("replica.pid")).await;
        }
        let failed = demo.play_all().await?;
        if options.exit {
            ensure!(failed == 0, "{failed} of the cases failed");
            return Ok(());
        }
        let script = folder.path().join("replica");
        replica.with_demo_timing().write_script(&script)?;
        demo.host_playground(token, &script).await?;
        std::future::pending().await
    };
    let result = tokio::select! {
        result = show => result,
        () = stop_requested => if options.exit { Err(anyhow!("the demo was interrupted before all cases had run")) } else { Ok(()) },
    };
    server.stop().await;
    postgres.stop().await;
    result
}

fn config(
    options: &Options,
    postgres: &LocalPostgres,
    simulator: &Simulator,
    token: &SecretString,
    key: &SecretString,
) -> anyhow::Result<Config> {
    let listen = match &options.listen {
        Some(address) => listen_address(address).context("KRATCHET_LISTEN")?,
        None if options.exit => ANY_PORT,
        None => std::net::TcpListener::bind(DEFAULT_LISTEN)
            .and_then(|free| free.local_addr())
            .unwrap_or(ANY_PORT),
    };
    Ok(Config {
        database: Database::External(Box::new(postgres.url().expose_secret().parse()?)),
        listen,
        admin_token: token.clone(),
        keyring: key.expose_secret().parse().map_err(anyhow::Error::msg)?,
        allow_lost_keys: false,
        allowed_origins: vec![simulator.origin().parse()?],
        oidc: Default::default(),
        cors_origins: Vec::new(),
        ambient: None,
        // With --fleet, a separate replica does all the work, so that the user can kill it.
        workers: if options.fleet { 0 } else { 8 },
        limits: Limits { at_once: 512, time: Duration::from_mins(1) },
        event_retention: None,
        timing: Timing {
            poll_interval: Some(POLL_INTERVAL),
            lease: Duration::from_secs(8),
            settle: SETTLE,
            refresh: (!options.fleet).then_some(Duration::from_secs(30)),
        },
    })
}

impl Demo {
    /// Adds the account `sim-<vendor>`, with a rate limit so high that it never applies.
    async fn add_account(&self, vendor: &str) -> anyhow::Result<()> {
        let mut account: Value = self.simulator.get(&format!("/_sim/accounts/{vendor}")).await?;
        account["rate_limit"] = 1000.into();
        account["in_cluster_checks"] = true.into();
        account["allow_rollback"] = true.into();
        self.service.post::<Value>("/v1/accounts", &account).await.map(drop)
    }

    /// Returns how many cases failed.
    async fn play_all(&self) -> anyhow::Result<usize> {
        for profile in PROFILES {
            self.add_account(profile.name).await?;
        }
        let cases = cases::all();
        let mut failed = 0;
        for case in &cases {
            println!("\n{}", case.title);
            match self.play(case).await {
                Ok(()) => println!("  ok: {}", case.result),
                Err(error) => {
                    println!("  FAILED: {error:#}");
                    failed += 1;
                }
            }
        }
        println!("\n{} of {} cases passed.", cases.len() - failed, cases.len());
        Ok(failed)
    }
}

#[cfg(test)]
mod tests {
    use super::{
        PROFILES,
        cases::{self, VERSIONS},
    };

    #[test]
    fn every_vendor_has_a_case_and_playground_versions() {
        let cases = cases::all();
        for name in PROFILES.map(|it| it.name) {
            assert!(cases.iter().any(|it| it.cluster["vendor"] == name), "{name} has no case");
            assert!(VERSIONS.iter().any(|it| it.0 == name), "{name} has no row in VERSIONS");
        }
    }
}
