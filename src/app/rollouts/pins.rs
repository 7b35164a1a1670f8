//! Pins the same image releases and add-on versions for every member of a rollout. Where a vendor
//! offers only its newest image release, an operator can accept that one instead.

use sqlx::{PgConnection, PgPool};
use tokio::sync::Mutex;

use crate::{
    domain::{Pins, PlanId, ProvenImages, Rollout},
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

/// Pins a starting member to the releases that earlier stages ran, and to any that an operator has
/// accepted. This only concerns images whose vendor offers nothing but the newest release.
///
/// Finding those releases reads every member of the earlier stages. So they are kept on the stage,
/// until the number of `earlier_successes` changes.
pub(super) async fn apply_earlier_images(
    tx: &mut PgConnection,
    rollout: &mut Rollout,
    (stage, earlier_successes): (usize, usize),
    proposal: &mut Proposal,
) -> sqlx::Result<()> {
    let pins = &mut proposal.goal.pins;
    if !pins.has_newest_only() {
        return Ok(());
    }
    let record = &mut rollout.stages[stage];
    let proven = match record.proven_images.take().filter(|it| it.successes == earlier_successes) {
        Some(proven) => proven,
        None => ProvenImages {
            successes: earlier_successes,
            releases: store::pins::proven(tx, rollout.id, stage).await?,
        },
    };
    let is_held = pins.restrict_to_proven(&record.proven_images.insert(proven).releases);
    let has_accepted = pins.accept(record.accepted_images.iter().flat_map(|it| &it.releases));
    if is_held || has_accepted {
        proposal.hash = planner::amended_hash(&proposal.hash, &*pins);
    }
    Ok(())
}
