//! The vendors, behind one trait. An adapter reads, sends and classifies; it never decides.

mod connector;
mod gke;
mod transport;
mod vultr;

use std::{num::NonZeroU32, sync::Arc, time::Duration};

use async_trait::async_trait;
use serde::de::DeserializeOwned;

pub use connector::{BadAccount, Connector, Credentials};
pub use transport::Permit;

use crate::domain::{
    Fault, Intent, Observation, Receipt, Step, Survey, VendorError, VendorWords, text::Invalid,
};

pub static PROFILES: [&Profile; 2] = [&gke::PROFILE, &vultr::PROFILE];

pub fn profile(name: &str) -> Option<&'static Profile> {
    PROFILES.into_iter().find(|it| it.name.eq_ignore_ascii_case(name.trim()))
}

/// One account at one vendor. `cluster` is always a reference that `locate` gave.
#[async_trait]
pub trait Vendor: Send + Sync {
    fn profile(&self) -> &'static Profile;

    /// The canonical form of a cluster's reference, from any form that people paste.
    fn locate(&self, vendor_ref: &str) -> Result<String, Invalid>;

    /// Makes one harmless call that needs the credentials.
    async fn verify(&self) -> Result<(), VendorError>;

    async fn observe(&self, cluster: &str) -> Result<Observation, VendorError>;

    async fn survey(&self, cluster: &str) -> Result<Survey, VendorError>;

    /// Waits for a write's turn in the quota. It comes before the intent, so that queueing does not
    /// use up the permit.
    async fn wait_to_write(&self) -> Result<(), VendorError>;

    /// Sends the intent's write, once.
    async fn send(
        &self,
        cluster: &str,
        intent: &Intent,
        permit: Permit,
    ) -> Result<Receipt, VendorError>;

    /// Looks for the effect of a write that got no answer.
    async fn recover(
        &self,
        cluster: &str,
        intent: &Intent,
    ) -> Result<(Recovery, Observation), VendorError>;

    /// Looks at accepted work. The observation must be no older than the progress.
    async fn follow(
        &self,
        cluster: &str,
        intent: &Intent,
        receipt: &Receipt,
    ) -> Result<(Progress, Observation), VendorError>;
}

#[derive(Debug, PartialEq)]
pub enum Recovery {
    Applied(Receipt),
    /// Positive evidence, such as a complete list of operations without it.
    NotApplied,
    /// Silence, which is not evidence.
    Unclear,
}

#[derive(Debug, PartialEq)]
pub enum Progress {
    /// With the vendor's account of how far it is, if it gives one.
    Running(Option<String>),
    /// Ended without error. The engine still checks the result against the observation.
    Finished,
    Failed(VendorWords),
    /// The vendor cannot or will not say, and this is why. If that lasts, a person is called.
    Unknown(String),
}

/// What is true of a vendor whatever the account.
pub struct Profile {
    pub name: &'static str,
    pub title: &'static str,
    pub settings: &'static [&'static str],
    pub credentials: &'static [&'static str],
    pub vendor_ref: &'static str,
    pub capabilities: Capabilities,
    pub pace: Pace,
    quota: Quota,
    connect: fn(connector::Setup) -> Result<Arc<dyn Vendor>, BadAccount>,
}

pub struct Capabilities {
    pub exact_patches: bool,
    pub control_plane_alone: bool,
    pub node_pools_alone: bool,
    pub image_types: bool,
    pub image_releases: bool,
    pub addons: bool,
}

pub struct Pace {
    pub poll_interval: Duration,
    /// Whether the end of work is inferred, and so must be seen on two looks in a row.
    pub confirms_twice: bool,
    /// How long a step may take before a person is called, apart from its nodes.
    pub per_step: Duration,
    pub per_node: Duration,
}

struct Quota {
    per_second: NonZeroU32,
    /// Whether the vendor counts by our address rather than by account.
    is_shared: bool,
}

/// The notes that an adapter put in its own survey.
fn memo_of<T: DeserializeOwned>(intent: &Intent) -> Result<T, VendorError> {
    T::deserialize(&intent.memo).map_err(|error| {
        VendorError::new(
            Fault::Refused,
            format!("The stored record of this write cannot be read ({error})"),
        )
    })
}

/// For a step that the adapter's own rules should have kept out of the plan.
fn unsupported(profile: &Profile, step: &Step) -> VendorError {
    VendorError::new(Fault::Refused, format!("{} has no call for this step: {step}", profile.title))
}
