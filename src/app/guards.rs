//! The calendar as it applies to one cluster.

use sqlx::PgConnection;

use super::{App, Error, Result};
use crate::{
    domain::{
        AllLabels, Calendar, Caller, CheckCode, Cluster, Guards, Hold, Name, Slot, Survey, Terms,
        Time, Turn, Upgrade, may,
    },
    planner::Proposal,
    store,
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

    pub fn hold(&self, upgrade: &Upgrade, now: Time) -> Option<Hold> {
        upgrade.hold(&self.guards(upgrade), self.turn, now)
    }
}

impl App {
    /// Holds a proposal to the calendar and to its checks, so that it has every blocker at once.
    pub(super) async fn screen(
        &self,
        cluster: &Cluster,
        (proposal, survey): (&mut Proposal, &Survey),
        guards: &Guards<'_>,
        waived: &[CheckCode],
        now: Time,
    ) -> Result<()> {
        let (vendor, _place) = self.vendor_for_request(&cluster.account).await?;
        let checks = self
            .run_checks(&*vendor, cluster, (&proposal.goal, &proposal.plan, survey), now)
            .await?;
        guards.screen(&mut proposal.plan, &survey.observed, now);
        proposal.plan.submit_to(checks, waived);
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

/// A misspelt name would cost an approval, and then leave the urgent patch frozen.
pub(super) fn ensure_freezes_exist(terms: &Terms, calendar: &Calendar) -> Result<()> {
    let mut named = terms.overrides.iter().flat_map(|it| it.freezes.iter().enumerate());
    match named.find(|(_, name)| calendar.freezes.iter().all(|(known, _)| known != *name)) {
        Some((index, name)) => Err(Error::invalid(
            &format!("/override/freezes/{index}"),
            format!("there is no freeze named {name}"),
        )),
        None => Ok(()),
    }
}
