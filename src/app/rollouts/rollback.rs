//! Takes back a stage of a rollout. That is a new rollout, so its members keep to the stage's limits,
//! share one approval, and wait for steps that the old one still has under way.
//!
//! It is planned from Kratchet's records, with no call to a vendor, so that one request suffices at
//! any size. Each member is checked against its vendor when it starts.

use std::collections::BTreeMap;

use sqlx::PgConnection;

use super::{
    accept::{self, Accepted},
    edit::Edit,
    new_plan::NewPlan,
    operator_actions::rollout_to_change,
    reads::with_counts,
    selection::MemberSelection,
    summaries,
};
use crate::{
    app::{
        App, Error, IdempotencyKey, Result, RollbackOrder,
        calendar::bind_override,
        idempotency::{self, Creation},
        rollback_plans::{apply_rules, refused},
    },
    domain::{
        Caller, Candidate, Cluster, MemberOrder, Name, NewEvent, PlanSummary, Request, Rollout,
        RolloutId, RolloutOrder, RolloutPlan, RolloutWithCounts, Stage, StageRollback, Terms,
        Upgrade, Warning, may,
    },
    planner::{self, Outset},
    store,
};

pub async fn plan_stage_rollback(
    app: &App,
    caller: &Caller<may::Plan>,
    id: RolloutId,
    stage: &Name,
    order: RollbackOrder,
) -> Result<RolloutPlan> {
    let rollout = rollout_to_change(app, caller, id).await?;
    let (MemberSelection { order, members, unmatched }, summary) =
        plan(&mut *app.db.acquire().await?, &rollout, stage, order.terms).await?;
    let PlanSummary { hash, stages, warnings, forecast } = summary;
    Ok(RolloutPlan { order, hash, members, unmatched, stages, warnings, forecast })
}

/// Cancels the rollout if it is live, and starts the rollback of `stage`. If the rollback is refused,
/// the rollout is left as it was.
pub async fn roll_back_stage(
    app: &App,
    caller: &Caller<may::Operate>,
    id: RolloutId,
    stage: &Name,
    order: RollbackOrder,
    key: Option<&IdempotencyKey>,
) -> Result<RolloutWithCounts> {
    rollout_to_change(app, caller, id).await?;
    let creation = Creation { actor: &caller.actor, key };
    let accept = async {
        let new_id = RolloutId(uuid::Uuid::now_v7());
        let tx = idempotency::begin_creating(app, creation, &new_id.to_string()).await?;
        // The cancel comes first and locks every live member, so none can start a step that the
        // plan does not know of.
        let mut edit = Edit::begin(tx, id, &caller.actor).await?;
        if !edit.rollout.is_done() {
            edit.rollout.cancel()?;
            let message = format!("Stage {stage} is being taken back, so no new step will start");
            let event = NewEvent::new("rollout.cancel_requested", &caller.actor, message);
            edit.add_event_if_changed(event.with("reason", &order.terms.reason));
            edit.apply().await?;
        }
        let Edit { mut tx, rollout, now, .. } = edit;

        let (selection, summary) = plan(&mut tx, &rollout, stage, order.terms).await?;
        if let Some(live) =
            store::rollouts::find_conflicting(&mut *tx, &selection.order.name, None).await?
        {
            return Err(refused(format!("The stage is already being taken back, by {}.", live.id)));
        }
        let policy = rollout.policy.as_ref();
        let other = store::rollouts::find_conflicting(&mut *tx, &rollout.name, policy).await?;
        if let Some(live) = other.filter(|it| {
            it.id != id && !it.cancel_requested && (it.retry_of.is_some() || it.policy.is_some())
        }) {
            return Err(refused(format!(
                "The rollout {} carries on this one's work. Cancel it first.",
                live.id
            )));
        }
        if selection.members.iter().all(|it| !it.plan.blockers.is_empty()) {
            let first = selection
                .members
                .first()
                .and_then(|it| Some((&it.cluster.name, it.plan.blockers.first()?)));
            return Err(refused(match first {
                Some((name, blocker)) => format!(
                    "No member of the stage can be taken back. For {name}: {}",
                    blocker.message
                ),
                None => "No member of the stage has anything to take back.".to_owned(),
            }));
        }
        Error::if_stale(order.plan_hash.as_deref(), &summary.hash)?;

        let mut new = NewPlan::unfinished(selection, &caller.actor, now);
        new.plan.mark_ready(summary, now);
        let mut accepted = Accepted::of(new);
        accepted.rollout.id = new_id;
        accepted.store(&mut tx).await?;
        let counted = with_counts(&mut tx, accepted.rollout, caller.selector.as_ref()).await?;
        tx.commit().await?;
        Ok(counted)
    };
    accept::tally_of_creation(app, caller, idempotency::create_once(app, creation, accept).await?)
        .await
}

/// A member that changed nothing, or that has been taken back, is left out.
async fn plan(
    db: &mut PgConnection,
    rollout: &Rollout,
    stage: &Name,
    mut terms: Terms,
) -> Result<(MemberSelection, PlanSummary)> {
    let index = rollout.stage_named(stage).ok_or(Error::NotFound("stage"))?;
    let outset = summaries::read_outset(db).await?;
    bind_override(&mut terms, &outset.calendar)?;

    let filter = store::members::Filter { stage: Some(index), ..Default::default() };
    let old = store::members::page(&mut *db, rollout.id, &filter, None, None, None).await?;
    let ids: Vec<_> = old.iter().filter_map(|it| it.upgrade.or(it.plan.resumes)).collect();
    let mut upgrades = store::upgrades::by_ids(&mut *db, &ids).await?;
    upgrades.retain(|it| it.has_changed_anything() && it.taken_back_by().is_none());
    let upgrades: BTreeMap<_, _> = upgrades.into_iter().map(|it| (it.cluster_id, it)).collect();
    let ids: Vec<_> = upgrades.keys().copied().collect();
    let clusters = store::clusters::by_ids_including_forgotten(&mut *db, &ids).await?;
    let member = |cluster: Cluster| plan_member(&upgrades[&cluster.id], cluster, &terms, &outset);
    let members: Vec<_> = clusters.into_iter().map(member).collect();

    let taken_back = rollout.stages[index].stage.clone();
    let order = RolloutOrder {
        name: Name::from_any(&format!("{}-{stage}", rollout.name), "rollback"),
        selector: rollout.selector.clone(),
        upgrade: MemberOrder {
            request: Request::default(),
            expect_version: None,
            terms,
            waive: Vec::new(),
            is_unattended: false,
            taken_back: Vec::new(),
            rollback_of: Some(StageRollback {
                rollout: rollout.id,
                stage: taken_back.name.clone(),
            }),
            chosen: Vec::new(),
            change_reference: rollout.upgrade.change_reference.clone(),
        },
        stages: vec![Stage {
            soak: Default::default(),
            approval: false,
            gate: None,
            judges: Vec::new(),
            ..taken_back
        }],
    };
    let mut summary = summaries::of_planned(&order, &members, 0, outset).await;
    summary.warnings.retain(|it| it.code != "stage_proves_nothing");
    let later = rollout.stages[index + 1..].iter().filter(|it| it.started_at.is_some());
    summary.warnings.extend(later.map(|it| {
        let message = format!("Stage {} has started too, and is not taken back.", it.stage.name);
        Warning::new("not_taken_back", message)
    }));
    Ok((MemberSelection { order, members, unmatched: Vec::new() }, summary))
}

fn plan_member(upgrade: &Upgrade, cluster: Cluster, terms: &Terms, outset: &Outset) -> Candidate {
    let mut way = upgrade.way_back_once_stopped(outset.now);
    if cluster.observed.identity != upgrade.cluster_identity {
        way.refusal = Some("The cluster has been deleted and recreated since.".to_owned());
    }
    let mut plan = planner::rollback::on_record(&way);
    let rules = outset.calendar.applicable_rules(&cluster.all_labels(), terms);
    let (goal, observed) = (way.goal(upgrade.id), &cluster.observed);
    let outside =
        planner::rollback::outside_nodes(&plan.steps, cluster.outside_nodes.as_ref(), observed);
    plan.warnings
        .extend(outside.unwrap_or_else(|why| Some(Warning::new("nodes_not_covered", why))));
    apply_rules((&mut plan, &goal), &cluster, observed, &rules, outset.now);
    let plan = planner::rollback::proposal(goal, plan, &upgrade.cluster_identity);
    Candidate { cluster, stage: 0, plan: plan.into() }
}
