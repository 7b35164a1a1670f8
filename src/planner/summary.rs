//! Sums up a rollout's plan: its hash, counts, warnings and forecast. It takes the members one by one
//! and keeps little of each, so a large plan never has to be in memory.

use super::{
    differences::Differences,
    forecast::{Forecaster, Outset},
    hashes::{HashedMember, rollout_hash},
    pins,
};
use crate::domain::{Candidate, PlanCounts, PlanSummary, RolloutOrder, Stage, Warning};

/// The members' warnings that the plan repeats, with the number of members that have each.
const SUMMED_UP: [(&str, &str); 4] = [
    (
        pins::NEWEST_RELEASE_UNKNOWN,
        "Members with a pool whose image release is not pinned, so that it may differ from an earlier stage's",
    ),
    ("rolled_back", "Members that get back what a rollback took off them"),
    ("gives_up_rollback", "Members that give up a way back"),
    (
        "vendor_exclusion",
        "Members that would be upgraded during a maintenance exclusion at their vendor",
    ),
];

pub struct Summarizer {
    order: RolloutOrder,
    stages: Vec<PlanCounts>,
    hashed: Vec<HashedMember>,
    /// How many members have another upgrade under way.
    taken: usize,
    /// How many members have each warning of `SUMMED_UP`.
    warned: [usize; SUMMED_UP.len()],
    /// For each stage, how many members lack the label that it names in `one_at_a_time_by`.
    unlabelled: Vec<usize>,
    differences: Differences,
    forecaster: Forecaster,
}

impl Summarizer {
    pub fn new(order: RolloutOrder, outset: Outset) -> Self {
        let stages = order.stages.len();
        Self {
            order,
            stages: vec![PlanCounts::default(); stages],
            hashed: Vec::new(),
            taken: 0,
            warned: Default::default(),
            unlabelled: vec![0; stages],
            differences: Differences::new(stages),
            forecaster: Forecaster::new(stages, outset),
        }
    }

    /// The members must all have been planned, and come in order of name.
    pub fn add(&mut self, member: &Candidate) {
        let Candidate { cluster, stage, plan } = member;
        let labels = cluster.all_labels();
        self.stages[*stage].add(plan);
        self.hashed.push(HashedMember::of(member));
        self.taken += usize::from(cluster.live_upgrade.is_some());
        for (count, (code, _)) in self.warned.iter_mut().zip(SUMMED_UP) {
            *count += usize::from(plan.warnings.iter().any(|it| it.code == code));
        }
        let key = self.order.stages[*stage].one_at_a_time_by.as_ref();
        let group = key.and_then(|key| labels.get(key.as_str())).cloned();
        self.unlabelled[*stage] += usize::from(key.is_some() && group.is_none());
        self.differences.add(member);
        self.forecaster.add(member, labels, group);
    }

    /// With many members and many rules, this computes for seconds.
    pub fn finish(self, unmatched: usize) -> PlanSummary {
        PlanSummary {
            warnings: self.warnings(unmatched),
            hash: rollout_hash(&self.order, self.hashed),
            forecast: self.forecaster.finish(&self.order, &self.stages),
            stages: self.stages,
        }
    }

    fn warnings(&self, unmatched: usize) -> Vec<Warning> {
        let mut warnings = Vec::new();
        let mut warn = |count: usize, code, message: &str| {
            warnings
                .extend((count > 0).then(|| Warning::new(code, format!("{message}: {count}."))));
        };
        warn(unmatched, "unmatched_clusters", "Clusters that match no stage, and are not upgraded");
        warn(
            self.stages.iter().map(|it| it.blocked).sum(),
            "blocked_members",
            "Members that are blocked, and will make the rollout fail unless they are retried or skipped",
        );
        warn(
            self.taken,
            "upgrade_in_progress",
            "Members that first have to wait for another upgrade",
        );
        for (count, (code, message)) in self.warned.into_iter().zip(SUMMED_UP) {
            warn(count, code, message);
        }
        for (index, Stage { name, one_at_a_time_by, .. }) in self.order.stages.iter().enumerate() {
            let PlanCounts { members, blocked, .. } = self.stages[index];
            if blocked == members {
                let message = format!(
                    "Every member of stage {name} is blocked, so the stage tests nothing, and later stages wait until its members are retried or skipped. Blocked members"
                );
                warn(blocked, "stage_proves_nothing", &message);
            }
            if let Some(key) = one_at_a_time_by {
                let message = format!(
                    "Members of stage {name} that lack the label {key}, so one_at_a_time_by does not limit them"
                );
                warn(self.unlabelled[index], "label_missing", &message);
            }
        }
        warnings.extend(self.differences.differing_pins());
        warnings.extend(self.differences.unproven_images());
        warnings
    }
}
