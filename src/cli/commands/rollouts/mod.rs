//! `kratchet rollouts`.

mod start;

use std::collections::BTreeMap;

use anyhow::Context;
use serde_json::json;

use super::{Decision, Remark, Waiver, key_value};
use crate::{
    cli::{
        documents::Source,
        exit::Exit,
        follow::{self, Followed},
        service::{Answer, Service},
    },
    contract::{GateResult, List, Member, Rollout, RolloutReport},
    domain::{Name, RolloutId},
};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Make a rollout's plan, store it and show it; exit with 3 if a member is blocked
    Plan(Source),
    /// Show a rollout's plan, ask, start it and follow it
    #[command(visible_alias = "start")]
    Create(start::Options),
    /// List the rollouts, newest first
    #[command(alias = "ls")]
    List {
        /// Such as running, waiting, needs-attention or failed
        #[arg(long)]
        state: Option<String>,
        /// Only those that this policy started
        #[arg(long, value_name = "NAME")]
        policy: Option<String>,
    },
    /// Show a rollout and its stages
    Get(Which),
    /// Follow a rollout, and exit as `kratchet upgrade` does
    Watch(Which),
    /// List a rollout's clusters
    Members {
        #[command(flatten)]
        which: Which,
        /// Only those of this stage
        #[arg(long, value_name = "NAME")]
        stage: Option<String>,
        /// Such as pending, running, blocked or failed
        #[arg(long)]
        state: Option<String>,
    },
    /// Show the record for a change board; -o json has all of it
    Report(Which),
    /// Start no new step
    Pause(Steer),
    /// Go on after a pause, with a larger failure budget, or with new node images
    Resume {
        #[command(flatten)]
        steer: Steer,
        /// A new budget for the stage that has halted
        #[arg(long, value_name = "COUNT")]
        max_failures: Option<u32>,
        /// Let every member take the node images that have stopped the rollout. Stages that have
        /// work left need approval again
        #[arg(long, requires = "reason")]
        accept_images: bool,
    },
    /// Cancel every member. Steps that have begun run to their end
    Cancel(Steer),
    /// Try again the members that failed, were cancelled or are blocked
    Retry {
        #[command(flatten)]
        steer: Steer,
        /// Only this member
        cluster: Option<Name>,
        /// Waive a check for one of the members; may be repeated
        #[arg(long, value_name = "CLUSTER=CHECK", value_parser = key_value, requires = "reason", conflicts_with = "cluster")]
        waive: Vec<(String, String)>,
    },
    /// Accept what checks find on one member, and try it again if it is blocked
    Waive {
        #[command(flatten)]
        which: Which,
        cluster: Name,
        #[command(flatten)]
        waive: Waiver,
    },
    /// Take a member out
    Skip {
        #[command(flatten)]
        steer: Steer,
        cluster: Name,
    },
    /// Let a stage that someone else requested go ahead
    Approve(Decide),
    /// Refuse a stage's approval, which cancels the rollout
    Reject(Decide),
    /// Give a gate its verdict on a stage
    Verdict {
        #[command(flatten)]
        steer: Steer,
        stage: Name,
        /// pass or fail
        result: GateResult,
    },
}

#[derive(clap::Args)]
pub struct Which {
    /// A rollout's id, or a name for the newest that has it
    rollout: Name,
}

#[derive(clap::Args)]
pub struct Steer {
    #[command(flatten)]
    which: Which,
    #[command(flatten)]
    remark: Remark,
}

#[derive(clap::Args)]
pub struct Decide {
    #[command(flatten)]
    which: Which,
    stage: Name,
    #[command(flatten)]
    decision: Decision,
}

impl Which {
    async fn find(&self, service: &Service) -> anyhow::Result<Answer<Rollout>> {
        let given = &self.rollout;
        if let Ok(id) = given.as_str().parse::<RolloutId>() {
            return service.client.get(&format!("/v1/rollouts/{id}")).await;
        }
        let mut newest: List<Answer<Rollout>> =
            service.client.get(&format!("/v1/rollouts?name={given}&limit=1")).await?;
        newest.items.pop().with_context(|| format!("no rollout has the id or name {given}"))
    }

    async fn path(&self, service: &Service, part: &str) -> anyhow::Result<String> {
        Ok(format!("{}/{part}", self.find(service).await?.path()?))
    }
}

pub async fn run(service: &Service, command: Command) -> anyhow::Result<Exit> {
    let remarked = |it: Steer, action: &str| (it.which, action.to_owned(), it.remark.body());
    let decided = |it: Decide, action: &str| {
        (it.which, format!("stages/{}/{action}", it.stage), it.decision.body())
    };
    let (which, action, body) = match command {
        Command::Plan(source) => return start::plan(service, &source).await,
        Command::Create(options) => return start::create(service, options).await,
        Command::List { state, policy } => {
            let filters = [("state", state.as_deref()), ("policy", policy.as_deref())];
            return service.list::<Rollout>("/v1/rollouts", &filters).await;
        }
        Command::Get(which) => return service.show(&which.find(service).await?),
        Command::Watch(which) => return follow::watch(service, which.find(service).await?).await,
        Command::Members { which, stage, state } => {
            let filters = [("stage", stage.as_deref()), ("state", state.as_deref())];
            return service.list::<Member>(&which.path(service, "members").await?, &filters).await;
        }
        Command::Report(which) => {
            return service.get::<RolloutReport>(&which.path(service, "report").await?).await;
        }
        Command::Pause(steer) => remarked(steer, "pause"),
        Command::Cancel(steer) => remarked(steer, "cancel"),
        Command::Retry { steer: Steer { which, remark }, cluster: None, waive } => {
            let mut checks = BTreeMap::<_, Vec<_>>::new();
            for (cluster, check) in waive {
                checks.entry(cluster).or_default().push(check);
            }
            (which, "retry".to_owned(), json!({"reason": remark.reason, "waive": checks}))
        }
        Command::Waive { which, cluster, waive } => {
            (which, format!("members/{cluster}/waive"), waive.body())
        }
        Command::Retry { steer, cluster: Some(it), .. } => {
            remarked(steer, &format!("members/{it}/retry"))
        }
        Command::Skip { steer, cluster } => remarked(steer, &format!("members/{cluster}/skip")),
        Command::Approve(it) => decided(it, "approve"),
        Command::Reject(it) => decided(it, "reject"),
        Command::Resume { steer: Steer { which, remark }, max_failures, accept_images } => {
            let mut body = json!({"max_failures": max_failures, "reason": remark.reason});
            // An older service refuses a field that it does not know.
            if accept_images {
                body["accept_images"] = json!(true);
            }
            (which, "resume".to_owned(), body)
        }
        Command::Verdict { steer: Steer { which, remark }, stage, result } => {
            let body = json!({"result": result, "reason": remark.reason});
            (which, format!("stages/{stage}/verdict"), body)
        }
    };
    service.post::<Rollout>(&which.path(service, &action).await?, body).await
}
