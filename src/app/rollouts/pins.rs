//! Pins the same image releases and add-on versions for every member of a rollout. Where a vendor
//! offers only its newest image release, an operator can accept that one instead.

use sqlx::{PgConnection, PgPool};
use tokio::sync::{Mutex, OnceCell};

use crate::{
    domain::{Pins, PlanId, Release, Rollout},
    planner::{self, Proposal},
    store::{self, pins::SharedPins},
};

/// The pins that a plan's members share. The first member to need an image release or an add-on
/// version pins it for the rest.
#[derive(Default)]
pub(super) struct Pinning {
    known: Mutex<SharedPins>,
    /// The stored plan that holds the pins, if other passes and replicas also plan its members.
    stored_in: Option<PlanId>,
}

impl Pinning {
    pub fn starting_with(known: SharedPins) -> Self {
        Self { known: Mutex::new(known), stored_in: None }
    }

    pub fn of_stored(plan: PlanId) -> Self {
        Self { stored_in: Some(plan), ..Self::default() }
    }

    /// Plans one member with the shared pins, and adds any that it is the first to need.
    ///
    /// Two workers can plan members of one plan at once, and each choose a different release for
    /// the same image. So a worker with a new pin locks the stored pins and plans again from those:
    /// the first pin to be stored wins. A stored pin never changes, so cached ones need no query.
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
        // Read the stored pins while none is cached, even with nothing to add. A cluster that
        // cannot read its own releases can still use those that other members have pinned.
        let has_none_cached = known.is_empty();
        if let Some(plan) = self.stored_in.filter(|_| has_new_pins || has_none_cached) {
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

/// The image releases that earlier stages have run. They are read at most once for a wave, and only
/// if one of its members needs them.
#[derive(Default)]
pub(super) struct EarlierImages(OnceCell<Vec<Release>>);

impl EarlierImages {
    /// Pins a starting member to the releases that earlier stages ran, and to any that an operator
    /// has accepted. This only concerns images whose vendor offers nothing but the newest release.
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
        let (is_held, has_accepted) = (pins.restrict_to_proven(proven), pins.accept(accepted));
        if is_held || has_accepted {
            proposal.hash = planner::amended_hash(&proposal.hash, &*pins);
        }
        Ok(())
    }
}
