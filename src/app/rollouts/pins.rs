//! Giving every member of a rollout the same image releases and add-on versions, and going on
//! with others where the vendor has no way to give those.

use std::collections::BTreeSet;

use sqlx::{PgConnection, PgPool};
use tokio::sync::{Mutex, OnceCell};

use super::edit::Edit;
use crate::{
    app::{Result, record::record_upgrade_alone},
    domain::{ImageAcceptance, NewEvent, Pins, PlanId, Release, Rollout, Signature, text::listed},
    planner::{self, Proposal},
    store::{self, jobs::Subject, pins::SharedPins},
};

/// The first member to need a release or an add-on version pins it for the rest.
#[derive(Default)]
pub(super) struct Pinning {
    known: Mutex<SharedPins>,
    /// Set where other passes and replicas plan members of the same plan.
    stored_in: Option<PlanId>,
}

impl Pinning {
    pub fn starting_with(known: SharedPins) -> Self {
        Self { known: Mutex::new(known), stored_in: None }
    }

    pub fn of_stored(plan: PlanId) -> Self {
        Self { stored_in: Some(plan), ..Self::default() }
    }

    /// A pin never changes once it is stored, so the database is asked only for one that is new here.
    pub async fn propose(
        &self,
        db: &PgPool,
        vendor: &str,
        propose: impl Fn(&Pins) -> Proposal,
    ) -> sqlx::Result<Proposal> {
        let mut known = self.known.lock().await;
        let mut next = known.clone();
        let propose_into = |shared: &mut SharedPins| {
            let pins = shared.entry(vendor.to_owned()).or_default();
            let proposal = propose(pins);
            (pins.fill_from(&proposal.goal.pins), proposal)
        };
        let (has_new_pins, mut proposal) = propose_into(&mut next);
        // A cluster that cannot read its own releases may still take the others'.
        let has_not_looked = known.is_empty();
        if let Some(plan) = self.stored_in.filter(|_| has_new_pins || has_not_looked) {
            let mut tx = db.begin().await?;
            next = store::pins::lock(&mut tx, plan).await?;
            (_, proposal) = propose_into(&mut next);
            store::pins::save(&mut tx, plan, &next).await?;
            tx.commit().await?;
        }
        *known = next;
        Ok(proposal)
    }
}

/// What the stages before one wave's have run, which is read only if one of its members asks.
#[derive(Default)]
pub(super) struct EarlierImages(OnceCell<Vec<Release>>);

impl EarlierImages {
    /// Holds a member that is starting to those images, and to any that a person has accepted.
    pub async fn apply(
        &self,
        tx: &mut PgConnection,
        rollout: &Rollout,
        stage: usize,
        proposal: &mut Proposal,
    ) -> sqlx::Result<()> {
        let pins = &mut proposal.goal.pins;
        if !pins.has_newest_only() {
            return Ok(());
        }
        let proven = self.0.get_or_try_init(|| store::pins::proven(tx, rollout.id, stage)).await?;
        let accepted = rollout.stages[stage].accepted_images.iter().flat_map(|it| &it.releases);
        let (is_held, has_accepted) = (pins.hold_to(proven), pins.accept(accepted));
        if is_held || has_accepted {
            proposal.hash = planner::amended_hash(&proposal.hash, &*pins);
        }
        Ok(())
    }
}

impl Edit<'_> {
    /// Accepts, for every member, the releases that some have stopped for.
    pub(super) async fn accept_images(&mut self, signature: Signature) -> Result<()> {
        let live = store::upgrades::lock_live_members(&mut self.tx, self.rollout.id).await?;
        let releases: BTreeSet<_> = live.iter().flat_map(|it| it.images_in_question()).collect();
        let releases: Vec<Release> = releases.into_iter().cloned().collect();
        let members = store::members::standings(&mut *self.tx, self.rollout.id).await?;
        let acceptance = ImageAcceptance { releases: releases.clone(), signature };
        if !self.rollout.accept_images(&acceptance, &members)? {
            return Ok(());
        }
        self.rollout.plan_hash = planner::amended_hash(&self.rollout.plan_hash, &releases);

        for before in live {
            let mut upgrade = before.clone();
            if upgrade.accept_images(&releases) {
                upgrade.plan_hash = planner::amended_hash(&upgrade.plan_hash, &releases);
                record_upgrade_alone(&mut self.tx, &before, &upgrade, self.actor).await?;
                store::jobs::wake(&mut self.tx, Subject::Upgrade(upgrade.id)).await?;
            }
        }
        let names: Vec<_> = releases.iter().map(|it| &it.name).collect();
        let message = format!("A person accepted these image releases: {}", listed(&names));
        let event = (NewEvent::new("rollout.images_accepted", self.actor, message))
            .with("releases", names)
            .with("plan_hash", &self.rollout.plan_hash)
            .with("reason", &acceptance.signature.reason);
        self.tell(event);
        Ok(())
    }
}
