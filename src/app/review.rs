//! Comparing a cluster with its vendor's records, after the database may have lost writes to it.

use super::{
    App, Error, Result,
    record::{Seen, record_observation},
};
use crate::{
    domain::{
        Actor, Cluster, FoundWork, Judgement, NewEvent, Observation, Review, Time, Unreviewed,
    },
    store,
    vendors::Vendor,
};

pub enum Reviewed {
    /// A lost write may not show before this time.
    TooEarly(Time),
    Busy(String, Observation),
    /// Nothing may be sent. If the cluster is known to be whole, this has the read that showed it.
    Undecided {
        why: String,
        whole: Option<Observation>,
    },
    /// The cluster's history is complete again. `failure` tells of lost work that went wrong.
    Over {
        failure: Option<String>,
    },
}

impl App {
    /// `now` is from before the call.
    pub async fn review(
        &self,
        vendor: &dyn Vendor,
        cluster: &Cluster,
        pending: &Unreviewed,
        now: Time,
    ) -> Result<Reviewed> {
        if now < pending.since + self.settle {
            return Ok(Reviewed::TooEarly(pending.since + self.settle));
        }
        let on_record = store::history::operations(&self.db, cluster).await?;
        let review = vendor
            .review(&cluster.vendor_ref, &pending.known, &on_record)
            .await
            .map_err(Error::Vendor)?;
        let deadline = pending.since + vendor.profile().pace.allowance(pending.known.pools.iter());
        let judgement = match review.observed.identity == pending.known.identity {
            true => pending.judge(&review, deadline, now),
            // Whatever was sent went to a cluster that no longer exists.
            false => Judgement::Decided(Vec::new()),
        };
        match judgement {
            Judgement::Busy(work) => Ok(Reviewed::Busy(work, review.observed)),
            Judgement::Undecided { why, is_whole } => {
                Ok(Reviewed::Undecided { why, whole: is_whole.then_some(review.observed) })
            }
            Judgement::Decided(found) => {
                self.end_review(cluster, pending, review, &found, now).await
            }
        }
    }

    async fn end_review(
        &self,
        cluster: &Cluster,
        pending: &Unreviewed,
        Review { observed, unproven, .. }: Review,
        found: &[FoundWork],
        at: Time,
    ) -> Result<Reviewed> {
        let mut tx = self.db.begin().await?;
        let locked = store::clusters::lock(&mut tx, cluster.id).await?;
        let Some(mut cluster) = locked.filter(|it| it.unreviewed.as_deref() == Some(pending))
        else {
            // Someone else has ended it, or there has been another break or a ruling since.
            return Ok(Reviewed::TooEarly(at));
        };
        let history = store::history::of(&mut *tx, &cluster).await?;
        let was_known = history.0.iter().any(|it| !it.succeeded && !it.is_superseded(&observed));
        let unfinished = found.iter().find(|it| !it.succeeded && !unproven.contains(&it.step));
        let failure = unfinished
            .map(|it| format!("The step \"{}\" did not finish", it.step))
            .or_else(|| pending.new_failure(&observed))
            .filter(|_| !was_known);

        for work in found {
            store::history::add_found(&mut tx, &cluster.vendor, &pending.known, work).await?;
        }
        cluster.unreviewed = None;
        let seen = (observed.identity == cluster.observed.identity).then_some(Seen {
            observed,
            at,
            is_our_work: false,
        });
        record_observation(&mut tx, &mut cluster, seen, self.settle).await?;
        if let Some(failure) = &failure {
            let message =
                format!("The review of {} found work that went wrong. {failure}", cluster.name);
            let event = NewEvent::new("cluster.reviewed", &Actor::system(), message);
            store::events::record(&mut tx, event.on_cluster(cluster.id)).await?;
        }
        tx.commit().await?;
        Ok(Reviewed::Over { failure })
    }
}
