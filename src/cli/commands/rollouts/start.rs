//! Planning and starting a rollout from a file.

use anyhow::Context;
use serde_json::json;

use crate::{
    cli::{
        consent::Consent,
        documents::{Source, typed},
        exit::{Exit, Misuse},
        follow::Following,
        service::{Answer, Service},
        views::Described,
    },
    contract::{Rollout, RolloutPlan, RolloutRequest},
};

#[derive(clap::Args)]
pub struct Options {
    #[command(flatten)]
    source: Source,
    /// Refuse unless the plan is still the one with this hash
    #[arg(long, value_name = "HASH")]
    plan_hash: Option<String>,
    #[command(flatten)]
    consent: Consent,
    #[command(flatten)]
    following: Following,
}

fn read(source: &Source) -> anyhow::Result<RolloutRequest> {
    typed(&source.one()?).with_context(|| source.name())
}

async fn propose(
    service: &Service,
    request: &RolloutRequest,
) -> anyhow::Result<Answer<RolloutPlan>> {
    service.client.post("/v1/rollouts/plan", &json!(request)).await
}

pub async fn plan(service: &Service, source: &Source) -> anyhow::Result<Exit> {
    let plan = propose(service, &read(source)?).await?;
    service.show(&plan)?;
    Ok(if plan.members.iter().all(|it| it.blockers.is_empty()) {
        Exit::Done
    } else {
        Exit::Blocked
    })
}

pub async fn create(service: &Service, options: Options) -> anyhow::Result<Exit> {
    let Options { source, plan_hash, consent, following } = options;
    let mut request = read(&source)?;
    let name = request.name.clone().ok_or(Misuse("give the rollout a name in its file"))?;
    let reviewed = plan_hash.or(request.plan_hash.take());
    consent.ensure_repeatable(&request.upgrade, reviewed.is_some())?;
    let plan = propose(service, &request).await?;
    let mut page = plan.page();
    page.gap();
    if reviewed.is_some_and(|hash| hash.trim() != plan.hash) {
        page.line(
            "This is no longer the plan that was reviewed, so nothing was started (stale_plan).",
        );
        service.conclude(&plan, &page)?;
        return Ok(Exit::Blocked);
    }
    consent.obtain(service, &page, &format!("Start rollout {name}? This cannot be undone."))?;
    request.plan_hash = Some(plan.hash.clone());
    following.start::<Rollout>(service, "/v1/rollouts", &json!(request)).await
}
