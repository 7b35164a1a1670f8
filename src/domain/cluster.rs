//! A registered cluster.

use super::{ClusterId, Drift, History, Labels, Name, Observation, Time, UpgradeId, Version};

#[derive(Debug, Clone)]
pub struct Cluster {
    pub id: ClusterId,
    pub name: Name,
    pub account: Name,
    pub vendor: String,
    /// In the adapter's canonical form.
    pub vendor_ref: String,
    pub labels: Labels,
    pub desired_version: Option<Version>,
    pub drift: Option<Drift>,
    pub observed: Observation,
    pub observed_at: Time,
    pub live_upgrade: Option<UpgradeId>,
    /// Counts people's edits, not observations.
    pub revision: i64,
    pub created_at: Time,
}

impl Cluster {
    pub fn work_out_drift(&mut self, history: &History) {
        self.drift = self.desired_version.as_ref().map(|it| Drift::of(it, &self.observed, history));
    }
}
