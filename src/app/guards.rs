//! The calendar as it applies to one cluster.

use sqlx::PgConnection;

use super::{App, Error, Result};
use crate::{
    domain::{
        AllLabels, Calendar, Caller, CheckCode, Cluster, Condition, ConditionCode, Guards, Hold,
        Name, Slot, Survey, Terms, Time, Turn, Upgrade, Verdict, Warning, may,
    },
    planner::Proposal,
    store,
    vendors::Vendor,
};

const SLOTS_SHOWN: usize = 20;

/// All that people have set in front of an upgrade's steps, as it was when it was read.
pub struct Clearance {
    calendar: Calendar,
    labels: AllLabels,
    turn: Option<Turn>,
}

impl Clearance {
    pub async fn read(
        db: &mut PgConnection,
        cluster: &Cluster,
        upgrade: &Upgrade,
    ) -> sqlx::Result<Self> {
        let turn = match upgrade.rollout {
            Some(_) => store::members::turn(&mut *db, upgrade.id).await?,
            None => None,
        };
        Ok(Self { calendar: store::rules::calendar(db).await?, labels: cluster.all_labels(), turn })
    }

    pub fn guards<'a>(&'a self, upgrade: &'a Upgrade) -> Guards<'a> {
        self.calendar.guards(&self.labels, &upgrade.terms)
    }

    pub fn needs_approval(&self, upgrade: &Upgrade) -> bool {
        self.guards(upgrade).needs_approval() || self.turn.is_some_and(Turn::lacks_approval)
    }

    /// Whether it needs an approval that it does not have, or no longer has.
    pub fn awaits_approval(&self, upgrade: &Upgrade) -> bool {
        self.needs_approval(upgrade)
            && !Verdict::allows(&upgrade.approval)
            && !self.turn.is_some_and(|turn| turn.is_approved)
    }

    pub fn hold(&self, upgrade: &Upgrade, now: Time) -> Option<Hold> {
        upgrade.hold(&self.guards(upgrade), self.turn, now)
    }
}

impl App {
    /// Holds a proposal to the calendar and to its checks, so that it has every blocker at once.
    pub(super) async fn screen(
        &self,
        vendor: &dyn Vendor,
        cluster: &Cluster,
        (proposal, survey): (&mut Proposal, &Survey),
        guards: &Guards<'_>,
        waived: &[CheckCode],
        now: Time,
    ) -> Result<()> {
        let facts = (&proposal.goal, &proposal.plan, survey);
        let checks = self.run_checks(vendor, cluster, facts, guards.require_checks(), now).await?;
        // "Nothing to do" is not yet true of it. Its upgrade makes the review, and may find work.
        if let Some(Condition { code, message, .. }) =
            cluster.condition(ConditionCode::AwaitingReview)
        {
            proposal.plan.busy.get_or_insert_with(|| message.clone());
            proposal.plan.warnings.push(Warning::new(&code.to_string(), message));
        }
        guards.screen(&mut proposal.plan, &survey.observed, now);
        proposal.plan.submit_to(checks, waived);
        if guards.require_checks() {
            proposal.plan.require_checks(waived);
        }
        Ok(())
    }

    /// Whether a step may start at `from`, and the coming times at which one may.
    pub async fn schedule(
        &self,
        caller: &Caller<may::Read>,
        name: &Name,
        from: Option<Time>,
    ) -> Result<(Option<Hold>, Vec<Slot>)> {
        let labels = self.cluster(caller, name).await?.all_labels();
        let (calendar, terms) = (store::rules::calendar(&self.db).await?, Terms::default());
        let from = from.unwrap_or(store::now(&self.db).await?);
        let guards = calendar.guards(&labels, &terms);
        Ok((guards.hold(true, from), guards.slots(from).take(SLOTS_SHOWN).collect()))
    }
}

/// Ties an override to the freezes that have its names now. A misspelt name is refused, since it
/// would cost an approval, and then leave the urgent patch frozen.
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
