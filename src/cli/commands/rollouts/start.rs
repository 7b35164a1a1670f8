//! Planning a rollout once, and starting that plan.

use anyhow::Context;
use serde_json::json;

use crate::{
    cli::{
        commands::rollout_plans::WholePlan,
        consent::Consent,
        documents::{Source, typed},
        exit::{Exit, Misuse},
        follow::Following,
        service::Service,
    },
    contract::{Rollout, RolloutRequest},
    domain::PlanId,
};

#[derive(clap::Args)]
#[command(mut_arg("file", |file| file.required(false).required_unless_present("plan")))]
pub struct Options {
    #[command(flatten)]
    source: Option<Source>,
    /// Start this stored plan, in place of planning a file
    #[arg(long, value_name = "ID", conflicts_with = "file")]
    plan: Option<PlanId>,
    /// Refuse unless the plan is still the one with this hash
    #[arg(long, value_name = "HASH")]
    plan_hash: Option<String>,
    #[command(flatten)]
    consent: Consent,
    #[command(flatten)]
    following: Following,
}

/// The request, and apart from it the `plan_hash` that the file may have.
fn read(source: &Source) -> anyhow::Result<(RolloutRequest, Option<String>)> {
    let mut request: RolloutRequest = typed(&source.one()?).with_context(|| source.name())?;
    let reviewed = request.plan_hash.take();
    Ok((request, reviewed))
}

pub async fn plan(service: &Service, source: &Source) -> anyhow::Result<Exit> {
    WholePlan::make(service, &read(source)?.0).await?.show(service)
}

pub async fn create(service: &Service, options: Options) -> anyhow::Result<Exit> {
    let Options { source, plan, mut plan_hash, consent, following } = options;
    let whole = match (source, plan) {
        (_, Some(id)) => WholePlan::once_ready(service, id).await?,
        (Some(source), None) => {
            let (request, in_file) = read(&source)?;
            request.name.as_ref().ok_or(Misuse("give the rollout a name in its file"))?;
            plan_hash = plan_hash.or(in_file);
            consent.ensure_repeatable(&request.upgrade, plan_hash.is_some())?;
            WholePlan::make(service, &request).await?
        }
        (None, None) => return Err(Misuse("give --file or --plan").into()),
    };

    let (plan, mut page) = (&whole.plan, whole.page());
    page.gap();
    if plan_hash.is_some_and(|reviewed| Some(reviewed.trim()) != plan.hash.as_deref()) {
        page.line(
            "This is no longer the plan that was reviewed, so nothing was started (stale_plan).",
        );
        service.conclude(&whole, &page)?;
        return Ok(Exit::Blocked);
    }
    let name = plan.request.name.as_ref().map_or(&*plan.id, |name| name.as_str());
    consent.obtain(service, &page, &format!("Start rollout {name}? This cannot be undone."))?;
    following.start::<Rollout>(service, "/v1/rollouts", &json!({"plan": plan.id})).await
}
