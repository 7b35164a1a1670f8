//! `kratchet upgrades`: those that have been started.

use anyhow::Context;
use serde_json::json;

use super::{Decision, Remark, Waiver};
use crate::{
    cli::{
        exit::Exit,
        follow::{self, Followed},
        service::{Answer, Service},
    },
    contract::{List, Upgrade},
    domain::{Name, Reason, Resolution, UpgradeId},
};

#[derive(clap::Subcommand)]
pub enum Command {
    /// List the upgrades, newest first
    #[command(alias = "ls")]
    List(Filters),
    /// Show an upgrade and its steps
    Get(Which),
    /// Follow an upgrade, and exit as `kratchet upgrade` does
    Watch(Which),
    /// Start no new step
    Pause(Steer<Remark>),
    /// Go on after a pause
    Resume(Steer<Remark>),
    /// Start no new step, for good. One that has begun runs to its end
    Cancel(Steer<Remark>),
    /// Start a new upgrade for what a failed or cancelled one left
    Retry(Steer<Remark>),
    /// Let an upgrade that someone else requested go ahead
    Approve(Steer<Decision>),
    /// Refuse an approval, which cancels the upgrade
    Reject(Steer<Decision>),
    /// Take an upgrade out of needs_attention
    Resolve(Steer<Resolve>),
    /// Accept that checks fail
    Waive(Steer<Waiver>),
}

#[derive(clap::Args)]
pub struct Filters {
    /// Only those of this cluster
    #[arg(long, value_name = "NAME")]
    cluster: Option<String>,
    /// Only those of this rollout
    #[arg(long, value_name = "ID")]
    rollout: Option<String>,
    /// Such as running, waiting, needs-attention or failed
    #[arg(long)]
    state: Option<String>,
    /// A selector on the clusters' labels
    #[arg(short = 'l', long)]
    selector: Option<String>,
}

#[derive(clap::Args)]
pub struct Which {
    /// An upgrade's id, or a cluster's name for its newest upgrade
    upgrade: Name,
}

#[derive(clap::Args)]
pub struct Steer<A: clap::Args> {
    #[command(flatten)]
    which: Which,
    #[command(flatten)]
    how: A,
}

#[derive(clap::Args)]
pub struct Resolve {
    /// keep-watching, resend (which repeats the write if the vendor is at work unseen), fail or accept-images
    action: Resolution,
    /// What was seen at the vendor, for the audit trail
    #[arg(long, value_name = "TEXT")]
    reason: Reason,
}

impl Which {
    async fn find(&self, service: &Service) -> anyhow::Result<Answer<Upgrade>> {
        let given = &self.upgrade;
        if let Ok(id) = given.as_str().parse::<UpgradeId>() {
            return service.client.get(&format!("/v1/upgrades/{id}")).await;
        }
        let mut newest: List<Answer<Upgrade>> =
            service.client.get(&format!("/v1/upgrades?cluster={given}&limit=1")).await?;
        newest.items.pop().with_context(|| {
            format!("{given} is neither an upgrade's id nor a cluster that has had an upgrade")
        })
    }
}

pub async fn run(service: &Service, command: Command) -> anyhow::Result<Exit> {
    let (which, action, body) = match command {
        Command::List(given) => {
            let filters = [
                ("cluster", given.cluster.as_deref()),
                ("rollout", given.rollout.as_deref()),
                ("state", given.state.as_deref()),
                ("selector", given.selector.as_deref()),
            ];
            return service.list::<Upgrade>("/v1/upgrades", &filters).await;
        }
        Command::Get(which) => return service.show(&which.find(service).await?),
        Command::Watch(which) => return follow::watch(service, which.find(service).await?).await,
        Command::Pause(it) => (it.which, "pause", it.how.body()),
        Command::Resume(it) => (it.which, "resume", it.how.body()),
        Command::Cancel(it) => (it.which, "cancel", it.how.body()),
        Command::Retry(it) => (it.which, "retry", it.how.body()),
        Command::Approve(it) => (it.which, "approve", it.how.body()),
        Command::Reject(it) => (it.which, "reject", it.how.body()),
        Command::Resolve(Steer { which, how }) => {
            (which, "resolve", json!({"action": how.action, "reason": how.reason}))
        }
        Command::Waive(Steer { which, how }) => (which, "waive", how.body()),
    };
    let path = which.find(service).await?.path()?;
    service.post::<Upgrade>(&format!("{path}/{action}"), body).await
}
