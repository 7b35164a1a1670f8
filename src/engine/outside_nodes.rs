//! Waits for the nodes outside the vendor's pools to follow the control plane, between two hops and
//! before an upgrade succeeds. Kratchet only watches them: it writes nothing inside a cluster.

use super::pass::{Interruption, Next, Pass};
use crate::{
    app,
    domain::{CheckCode, FailureCode, Observation, Skew, Step, StepState, Survey, WaitCode},
    planner::outside_nodes,
    vendors::Vendor,
};

/// Poll intervals between reads of the nodes, which load a cluster more than a poll does.
const POLLS_BETWEEN_READS: u32 = 2;

type Outcome = Result<Option<Next>, Interruption>;

impl Pass<'_> {
    /// Goes on with a wait that has begun, for as long as the nodes alone show that it is not over.
    /// That can take days, in which the vendor's quota is not spent on surveys.
    pub async fn keep_awaiting_nodes(&mut self, vendor: &dyn Vendor) -> Outcome {
        let is_waiting =
            self.upgrade.wait.as_ref().is_some_and(|it| it.code == WaitCode::AwaitingNodes)
                || self.upgrade.error.as_ref().is_some_and(|it| it.is(FailureCode::NodesBehind));
        if !is_waiting || self.upgrade.goal.request.outside_nodes_wait.is_none() {
            return Ok(None);
        }
        self.count_outside_nodes(vendor, &self.cluster.observed.clone()).await?;
        // If the nodes cannot be read, the cluster may be gone, which only a survey shows.
        let seen = self.upgrade.outside_nodes.as_ref().filter(|it| it.error.is_none());
        let hop = self.upgrade.steps_in(StepState::Pending).find(|it| it.hop().is_some());
        let first_hop = hop.filter(|_| !self.has_hopped());
        let seen = seen.filter(|census| {
            first_hop.is_none_or(|hop| outside_nodes::may_break_skew(hop, census, Skew::KUBERNETES))
        });
        let lag = seen.and_then(|it| it.describe_lag(self.accepts_unready_nodes()));
        Ok(lag.and_then(|lag| self.await_nodes(lag)))
    }

    /// Counts the nodes once no step is left. `None` if the upgrade may succeed.
    pub async fn await_nodes_at_the_end(
        &mut self,
        vendor: &dyn Vendor,
        observed: &Observation,
    ) -> Outcome {
        self.count_outside_nodes(vendor, observed).await?;
        let census = self.upgrade.outside_nodes.as_ref();
        let lag = outside_nodes::outstanding(census, observed, self.accepts_unready_nodes());
        Ok(lag.and_then(|lag| self.await_nodes(lag)))
    }

    /// `None` if `step` may start. Before an upgrade's first hop, nodes that are already behind hold
    /// it up only if they would then be too far behind.
    pub async fn await_nodes_before(
        &mut self,
        vendor: &dyn Vendor,
        step: &Step,
        survey: &Survey,
        is_census_fresh: bool,
    ) -> Outcome {
        if self.upgrade.goal.request.outside_nodes_wait.is_none() || step.hop().is_none() {
            return Ok(None);
        }
        if !is_census_fresh {
            self.count_outside_nodes(vendor, &survey.observed).await?;
        }
        let census = self.upgrade.outside_nodes.as_ref();
        let lag =
            outside_nodes::outstanding(census, &survey.observed, self.accepts_unready_nodes())
                .filter(|_| self.has_hopped())
                .or_else(|| outside_nodes::too_old_for(step, census, survey));
        Ok(lag.and_then(|lag| self.await_nodes(lag)))
    }

    async fn count_outside_nodes(
        &mut self,
        vendor: &dyn Vendor,
        observed: &Observation,
    ) -> Result<(), Interruption> {
        let census = app::readiness::take_census(
            &self.engine.app,
            vendor,
            &self.cluster,
            observed,
            self.now,
        );
        self.upgrade.outside_nodes = Box::pin(census).await?;
        Ok(())
    }

    /// A retry may have had its first hop.
    fn has_hopped(&self) -> bool {
        self.upgrade.last_hop().is_some() || self.upgrade.retry_of.is_some()
    }

    fn accepts_unready_nodes(&self) -> bool {
        self.upgrade.waived().contains(&CheckCode::NodesReady)
    }

    /// `None` if the request does not ask to wait.
    fn await_nodes(&mut self, lag: String) -> Option<Next> {
        let wait = self.upgrade.goal.request.outside_nodes_wait?;
        if self.upgrade.cancel_requested {
            self.upgrade.finish_cancelled(self.now);
            return Some(Next::WhenWoken);
        }
        let hop_ended = self.upgrade.last_hop().and_then(|it| it.finished_at);
        let until = hop_ended.unwrap_or(self.upgrade.created_at) + wait;
        let next_read = self.now + self.poll_interval() * POLLS_BETWEEN_READS;
        if self.now < until {
            self.upgrade.wait_for(WaitCode::AwaitingNodes, lag, Some(until), self.now);
            return Some(Next::At(next_read.min(until)));
        }
        let message = format!(
            "{lag}. The wait of {} is over. The upgrade continues once they have caught up; to go on without them, cancel it and start another without outside_nodes.",
            humantime::format_duration(wait)
        );
        self.upgrade.raise(FailureCode::NodesBehind.because(message), self.now);
        Some(Next::At(next_read))
    }
}
