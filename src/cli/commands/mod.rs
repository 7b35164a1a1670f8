//! The commands that are a client of a running service.
//!
//! Whatever goes into a path is parsed as a name or an id first, and those are safe in a URL.

mod accounts;
mod apply;
mod clusters;
mod events;
mod rollout_plans;
mod rollouts;
mod rules;
mod tokens;
mod upgrade;
mod upgrades;

use serde_json::{Value, json};

use super::{exit::Exit, remote::Remote, service::Service};
use crate::{
    contract::{Freeze, Policy, Protection, VersionBlock, Window},
    domain::{CheckCode, Reason},
};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Show what an upgrade would do; exit with 3 if it is blocked
    Plan(Single<upgrade::Wanted>),
    /// Show a cluster's plan, ask, start it and follow it
    #[command(after_help = upgrade::EXIT_CODES)]
    Upgrade(Single<upgrade::Options>),
    /// List, follow and steer upgrades
    Upgrades(Group<upgrades::Command>),
    /// Take many clusters through stages
    #[command(alias = "rollout")]
    Rollouts(Group<rollouts::Command>),
    /// Read and delete the stored plans of rollouts
    #[command(alias = "rollout-plan")]
    RolloutPlans(Group<rollout_plans::Command>),
    /// Register, label and inspect clusters
    #[command(alias = "cluster")]
    Clusters(Group<clusters::Command>),
    /// Manage the ways into vendors
    #[command(alias = "account")]
    Accounts(Group<accounts::Command>),
    /// Create or replace windows, freezes, protections, version blocks and policies from a file
    Apply(Single<apply::Options>),
    /// When steps may start
    #[command(alias = "window")]
    Windows(Group<rules::Command>),
    /// When no step may start
    #[command(alias = "freeze")]
    Freezes(Group<rules::Command>),
    /// Which clusters need an approval
    #[command(alias = "protection")]
    Protections(Group<rules::Command>),
    /// Which versions no step may land on
    #[command(alias = "version-block")]
    VersionBlocks(Group<rules::Command>),
    /// Rollouts that start by the clock
    #[command(alias = "policy")]
    Policies(Group<rules::Command>),
    /// Manage access to the service
    #[command(alias = "token")]
    Tokens(Group<tokens::Command>),
    /// Show the audit trail, oldest first
    Events(Single<events::Options>),
}

#[derive(clap::Args)]
pub struct Single<O: clap::Args> {
    #[command(flatten)]
    options: O,
    #[command(flatten)]
    remote: Remote,
}

#[derive(clap::Args)]
pub struct Group<C: clap::Subcommand> {
    #[command(subcommand)]
    command: C,
    #[command(flatten)]
    remote: Remote,
}

impl Command {
    pub async fn run(self) -> anyhow::Result<Exit> {
        let at = |remote: Remote| Service::new(&remote);
        match self {
            Self::Plan(it) => upgrade::plan(&at(it.remote)?, it.options).await,
            Self::Upgrade(it) => upgrade::run(&at(it.remote)?, it.options).await,
            Self::Upgrades(it) => upgrades::run(&at(it.remote)?, it.command).await,
            Self::Rollouts(it) => rollouts::run(&at(it.remote)?, it.command).await,
            Self::RolloutPlans(it) => rollout_plans::run(&at(it.remote)?, it.command).await,
            Self::Clusters(it) => clusters::run(&at(it.remote)?, it.command).await,
            Self::Accounts(it) => accounts::run(&at(it.remote)?, it.command).await,
            Self::Apply(it) => apply::run(&at(it.remote)?, it.options).await,
            Self::Windows(it) => rules::run::<Window>(&at(it.remote)?, it.command).await,
            Self::Freezes(it) => rules::run::<Freeze>(&at(it.remote)?, it.command).await,
            Self::Protections(it) => rules::run::<Protection>(&at(it.remote)?, it.command).await,
            Self::VersionBlocks(it) => {
                rules::run::<VersionBlock>(&at(it.remote)?, it.command).await
            }
            Self::Policies(it) => rules::run::<Policy>(&at(it.remote)?, it.command).await,
            Self::Tokens(it) => tokens::run(&at(it.remote)?, it.command).await,
            Self::Events(it) => events::run(&at(it.remote)?, it.options).await,
        }
    }
}

#[derive(clap::Args)]
pub struct Remark {
    /// For the audit trail
    #[arg(long, value_name = "TEXT")]
    reason: Option<Reason>,
}

impl Remark {
    fn body(&self) -> Value {
        json!({"reason": self.reason})
    }
}

#[derive(clap::Args)]
pub struct Decision {
    /// Refuse unless this is the plan that was reviewed
    #[arg(long, value_name = "HASH")]
    plan_hash: Option<String>,
    /// For the audit trail
    #[arg(long, value_name = "TEXT")]
    reason: Option<Reason>,
}

impl Decision {
    fn body(&self) -> Value {
        json!({"plan_hash": self.plan_hash, "reason": self.reason})
    }
}

#[derive(clap::Args)]
pub struct Waiver {
    /// The codes of the checks
    #[arg(required = true, value_name = "CHECK")]
    checks: Vec<CheckCode>,
    /// For the audit trail
    #[arg(long, value_name = "TEXT")]
    reason: Reason,
}

impl Waiver {
    fn body(&self) -> Value {
        json!({"checks": self.checks, "reason": self.reason})
    }
}

pub fn key_value(text: &str) -> Result<(String, String), &'static str> {
    let (key, value) = text.split_once('=').ok_or("write it like env=prod")?;
    Ok((key.trim().to_owned(), value.trim().to_owned()))
}
