//! A registered cluster.

use serde::{Deserialize, Serialize};

use super::{
    AllLabels, ClusterId, Drift, Health, History, Labels, Name, Observation, Support, Time,
    UpgradeId, VendorSupport, Version, text::as_keyword,
};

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
    /// Set while `observed` is only the last that was seen of it.
    pub lost: Option<Lost>,
    pub vendor_support: Option<VendorSupport>,
    pub live_upgrade: Option<UpgradeId>,
    /// Counts people's edits, not observations.
    pub revision: i64,
    pub created_at: Time,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Lost {
    pub how: Status,
    pub message: String,
    pub since: Time,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::Display, strum::VariantArray)]
#[strum(serialize_all = "snake_case")]
pub enum Status {
    Ready,
    Busy,
    Failed,
    Stopped,
    Unreachable,
    Gone,
    /// Deleted and made again at the vendor, which a person has yet to accept.
    Replaced,
}

as_keyword!(Status);

impl Cluster {
    pub fn status(&self) -> Status {
        match (&self.lost, self.observed.health()) {
            (Some(lost), _) => lost.how,
            (None, Health::Ready) => Status::Ready,
            (None, Health::Busy(_)) => Status::Busy,
            (None, Health::Failed(_)) => Status::Failed,
            (None, Health::Stopped(_)) => Status::Stopped,
        }
    }

    /// Of the control plane's minor.
    pub fn support(&self) -> Option<Support> {
        let version = self.observed.control_plane.version.as_ref()?;
        Support::of(version.minor(), self.vendor_support.as_ref())
    }

    /// The column `clusters.all_labels` is the same rule.
    pub fn all_labels(&self) -> AllLabels {
        let own = self.labels.iter().map(|(key, value)| (key.to_string(), value.to_string()));
        let region = self.observed.region.iter().map(|it| ("region", it.to_lowercase()));
        let built_in = [("vendor", self.vendor.clone()), ("account", self.account.to_string())];
        own.chain(region.chain(built_in).map(|(key, value)| (key.to_owned(), value))).collect()
    }

    pub fn work_out_drift(&mut self, history: &History) {
        self.drift = self.desired_version.as_ref().map(|it| Drift::of(it, &self.observed, history));
    }
}
