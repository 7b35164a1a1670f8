//! Applies the calendar (freezes, windows, protections and version blocks) to one cluster's plans
//! and upgrades.

use sqlx::PgConnection;

use super::{
    App, Error, Result, clusters,
    readiness::{self, Readiness},
    rollback_plans,
};
use crate::{
    domain::{
        AllLabels, ApplicableRules, Availability, Calendar, Caller, CheckCode, Cluster, Condition,
        ConditionCode, Hold, Name, RolloutAdmission, Survey, Terms, Time, Upgrade, Verdict,
        Warning, Window, may,
    },
    planner::{self, Proposal},
    store,
    vendors::Vendor,
};

/// A snapshot of what can hold an upgrade's next step: the calendar, the cluster's labels, and the
/// upgrade's standing in its rollout.
pub struct Restrictions {
    calendar: Calendar,
    labels: AllLabels,
    admission: Option<RolloutAdmission>,
}

impl Restrictions {
    pub async fn read(
        db: &mut PgConnection,
        cluster: &Cluster,
        upgrade: &Upgrade,
    ) -> sqlx::Result<Self> {
        let admission = match upgrade.rollout {
            Some(_) => store::members::admission(&mut *db, upgrade.id).await?,
            None => None,
        };
        Ok(Self {
            calendar: store::rules::calendar(db).await?,
            labels: cluster.all_labels(),
            admission,
        })
    }

    pub fn rules<'a>(&'a self, upgrade: &'a Upgrade) -> ApplicableRules<'a> {
        self.calendar.applicable_rules(&self.labels, &upgrade.terms)
    }

    pub fn needs_approval(&self, upgrade: &Upgrade) -> bool {
        self.rules(upgrade).needs_approval()
            || self.admission.is_some_and(RolloutAdmission::lacks_approval)
    }

    /// Whether the upgrade needs an approval and has none, or has one that a later waiver set
    /// aside.
    pub fn awaits_approval(&self, upgrade: &Upgrade) -> bool {
        self.needs_approval(upgrade)
            && !Verdict::allows(&upgrade.approval)
            && !self.admission.is_some_and(|admission| admission.is_approved)
    }

    pub fn hold(&self, upgrade: &Upgrade, now: Time) -> Option<Hold> {
        upgrade.hold(&self.rules(upgrade), self.admission, now)
    }
}

/// Adds the blockers and warnings from the calendar and the checks to a proposal, so that the
/// caller sees all of them at once.
pub(super) async fn apply_rules_and_checks(
    app: &App,
    vendor: &dyn Vendor,
    cluster: &Cluster,
    (proposal, survey): (&mut Proposal, &Survey),
    rules: &ApplicableRules<'_>,
    waived: &[CheckCode],
    now: Time,
) -> Result<()> {
    let facts = (&proposal.goal, &proposal.plan, survey);
    let Readiness { checks, outside_nodes } =
        readiness::run_checks(app, vendor, cluster, facts, rules.require_checks(), now).await?;
    // A cluster that awaits a restore review must not be reported as having nothing to do.
    // Marking the plan as busy makes its upgrade run the review, which may find work.
    if let Some(Condition { code, message, .. }) = cluster.condition(ConditionCode::AwaitingReview)
    {
        proposal.plan.busy.get_or_insert_with(|| message.clone());
        proposal.plan.warnings.push(Warning::new(&code.to_string(), message));
    }
    proposal.plan.outside_nodes = outside_nodes;
    planner::outside_nodes::apply(&mut proposal.plan, &proposal.goal.request, survey);
    let (observed, plan) = (&survey.observed, &mut proposal.plan);
    rules.apply_to_plan(plan, observed, now);
    plan.warnings.extend(planner::maintenance::of_cluster(
        cluster,
        &plan.steps,
        observed,
        rules,
        now,
    ));
    rollback_plans::describe_way_back(app, vendor, cluster, (plan, survey), now).await?;
    proposal.plan.apply_checks(checks, waived);
    if rules.require_checks() {
        proposal.plan.require_checks(waived);
    }
    Ok(())
}

/// The hold that keeps a step from starting at `from`, if any, and the next 20 periods in which
/// one may start.
pub async fn schedule(
    app: &App,
    caller: &Caller<may::Read>,
    name: &Name,
    from: Option<Time>,
) -> Result<Availability> {
    let labels = clusters::find(app, caller, name).await?.all_labels();
    let (calendar, terms) = (store::rules::calendar(&app.db).await?, Terms::default());
    let from = from.unwrap_or(store::now(&app.db).await?);
    Ok(calendar.applicable_rules(&labels, &terms).availability(from))
}

/// Binds an override to the freezes that currently have the names it lists. An unknown name is
/// refused: a misspelt override would still need an approval, and then leave an urgent patch
/// frozen.
pub(super) fn bind_override(terms: &mut Terms, calendar: &Calendar) -> Result<()> {
    let Some(overrides) = &mut terms.overrides else { return Ok(()) };
    let bind = |(index, name): (usize, &Name)| {
        calendar.freeze_named(name).cloned().ok_or_else(|| {
            let detail = format!("there is no freeze named {name}");
            Error::invalid(&format!("/override/freezes/{index}"), detail)
        })
    };
    overrides.bound_to = overrides.freezes.iter().enumerate().map(bind).collect::<Result<_>>()?;
    Ok(())
}

pub async fn windows(app: &App, _: &Caller<may::Read>) -> Result<Vec<(Name, Window)>> {
    Ok(store::rules::calendar(&app.db).await?.windows)
}
