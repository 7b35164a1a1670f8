//! The `Vendor` trait, and an adapter for each cloud vendor. An adapter reads clusters, sends
//! writes and classifies the vendor's responses. The planner and the engine decide what to do.

mod access;
mod aks;
mod ambient;
mod audit;
mod cache;
mod cadence;
mod catalogue;
mod connector;
mod conventions;
mod digitalocean;
mod doctor;
mod eks;
mod fields;
mod focus;
mod gaps;
mod gke;
mod kubeconfig;
mod ovh;
mod profile;
mod progress;
mod replacement;
mod scaleway;
mod session;
mod tags;
pub mod terraform;
mod tokens;
mod transport;
mod volcengine;
mod vultr;

use std::time::Duration;

use async_trait::async_trait;
use serde::de::DeserializeOwned;
use serde_json::Value;

pub use access::{Access, Membership, Proxy};
pub use ambient::Workload;
pub use cadence::Cadence;
pub use connector::{BadAccount, Connector, Credentials};
pub use conventions::Conventions;
pub use doctor::{DoctorRules, PastOperation};
pub use fields::{Field, FieldKind};
pub use focus::Focus;
pub use kubeconfig::Kubeconfig;
pub use profile::{Features, Profile};
pub use progress::{Aborted, Followed, Progress, Recovery, Work};
pub use transport::{
    Deadline, Draft, Exchange, NoSlot, Note, Permit, QuotaStore, Tape, TapedAnswer, TapedRequest,
    TapedResponse, ahead_of_the_queue, as_a_poll, as_background_work, note, sharing_lists,
    taking_notes, with_call_group,
};

use crate::domain::{
    Check, CheckCode, Fault, Intent, Maintenance, Minor, Observation, PlanImpact, Receipt, Request,
    Review, RollbackGoal, RollbackOffers, Step, Survey, VendorError, VendorSupport, VendorTags,
    text::{Invalid, quoted},
};

pub static PROFILES: [&Profile; 8] = [
    &aks::PROFILE,
    &digitalocean::PROFILE,
    &eks::PROFILE,
    &gke::PROFILE,
    &ovh::PROFILE,
    &scaleway::PROFILE,
    &volcengine::PROFILE,
    &vultr::PROFILE,
];

pub fn profile(name: &str) -> Option<&'static Profile> {
    PROFILES.into_iter().find(|it| it.name.eq_ignore_ascii_case(name.trim()))
}

/// One account at one vendor. The `cluster` argument is always a reference that `locate` returned.
#[async_trait]
pub trait Vendor: Send + Sync {
    fn profile(&self) -> &'static Profile;

    /// Normalises a cluster reference from any form that users paste, such as an ARN or a resource
    /// id.
    fn locate(&self, vendor_ref: &str) -> Result<String, Invalid>;

    /// Whether a reference that `locate` accepts can refer to the cluster with this identity. A
    /// reference can be more specific than the account's settings: an EKS ARN names an AWS account.
    fn may_refer_to(&self, _vendor_ref: &str, _identity: &str) -> bool {
        true
    }

    /// Checks the credentials with one read-only call.
    async fn verify(&self) -> Result<(), VendorError>;

    /// Every cluster that the account can see.
    async fn list(&self) -> Result<Vec<Listed>, VendorError>;

    /// Reads the display name of a cluster that `list` returned without one.
    async fn name(&self, cluster: &str) -> Result<String, VendorError> {
        Ok(cluster.to_owned())
    }

    /// Reads the cluster's current state.
    async fn observe(&self, cluster: &str) -> Result<Observation, VendorError>;

    /// Like `observe`, with the cluster's tags. They are `None` if the vendor has none, or if they
    /// cannot be read.
    async fn observe_with_tags(
        &self,
        cluster: &str,
    ) -> Result<(Observation, Option<VendorTags>), VendorError> {
        Ok((self.observe(cluster).await?, None))
    }

    /// The vendor's end-of-support dates for the cluster's `minor`, if it publishes any.
    async fn support(
        &self,
        _cluster: &str,
        _: Minor,
    ) -> Result<Option<VendorSupport>, VendorError> {
        Ok(None)
    }

    /// The vendor's own windows, exclusions and channels for a cluster that has just been read. If
    /// its windows cost a call, `known` stands in for them when it is given.
    async fn maintenance(
        &self,
        _cluster: &str,
        _known: Option<&Maintenance>,
    ) -> Result<Option<Maintenance>, VendorError> {
        Ok(None)
    }

    /// Reads the cluster together with what the vendor offers it. An adapter may skip calls that no
    /// plan for `request` could need.
    async fn survey(&self, cluster: &str, request: &Request) -> Result<Survey, VendorError>;

    /// A cheaper `survey` for use between an upgrade's steps. Data that the next step depends on is
    /// fresh, and the rest may be older or missing. The engine therefore trusts it only if it leads
    /// to the expected plan.
    async fn survey_for(&self, cluster: &str, focus: Focus<'_>) -> Result<Survey, VendorError> {
        self.survey(cluster, focus.request).await
    }

    /// The vendor's own readiness checks, called just after a survey. A check that cannot be read
    /// has the status `unknown`. The only error is `Fault::Throttled`.
    async fn checks(&self, _cluster: &str, _: &PlanImpact) -> Result<Vec<Check>, VendorError> {
        Ok(Vec::new())
    }

    /// Gets access to the cluster's API server. Called only if the account allows it. If that creates
    /// a credential, it has to be short-lived and cached.
    async fn access(&self, cluster: &str, known: &Observation) -> Result<Access, VendorError>;

    /// Drops a cached kubeconfig (`Access::Cached`) that the cluster does not accept any more.
    async fn forget_access(&self, _known: &Observation) {}

    async fn membership(&self, cluster: &str) -> Result<Membership, VendorError>;

    /// Records in a survey's `memo` the waivers that must be sent to the vendor with the write.
    fn note_waivers(&self, _waived: &[CheckCode], _memo: &mut Value) {}

    /// Called before the intent is committed. It adds to the survey's `memo` what only this step
    /// needs. It also waits for the write's rate-limit slot, so that the permit does not expire
    /// while the write is queued.
    async fn prepare(
        &self,
        cluster: &str,
        step: &Step,
        survey: &mut Survey,
    ) -> Result<(), VendorError>;

    /// Sends the intent's write, once.
    async fn send(
        &self,
        cluster: &str,
        intent: &Intent,
        permit: Permit,
    ) -> Result<Receipt, VendorError>;

    /// Finds out whether a write that got no response took effect.
    async fn recover(
        &self,
        cluster: &str,
        intent: &Intent,
    ) -> Result<(Recovery, Observation), VendorError>;

    /// After a database restore, reports the work that the vendor's records show since the cluster
    /// was in the state `known`. `on_record` has the ids of the operations that Kratchet already
    /// knows. The default suits a vendor whose observation shows every failed roll.
    async fn review(
        &self,
        cluster: &str,
        _known: &Observation,
        _on_record: &[String],
    ) -> Result<Review, VendorError> {
        // A vendor that does not report the end of work may not show its start either.
        Ok(Review::of(self.observe(cluster).await?, !self.profile().cadence.confirms_twice))
    }

    /// Polls work that the vendor has accepted. The observation that it returns must not be older
    /// than the progress.
    async fn follow(&self, cluster: &str, work: Work<'_>) -> Result<Followed, VendorError>;

    /// The cluster's earlier upgrades, whoever started them, judged by the code that `follow` uses.
    /// `None` if the vendor keeps no record of them.
    async fn past_operations(
        &self,
        _cluster: &str,
        _: &Observation,
    ) -> Result<Option<Vec<PastOperation>>, VendorError> {
        Ok(None)
    }

    /// Asks the vendor to stop the roll that `receipt` stands for, if a fresh read shows that this
    /// very operation is still running. Called only if the profile has the feature.
    async fn abort(
        &self,
        _cluster: &str,
        intent: &Intent,
        _: &Receipt,
        _: Permit,
    ) -> Result<Aborted, VendorError> {
        Err(unsupported(self.profile(), &intent.step))
    }

    /// Whether the account has opted in to rollbacks, at a vendor that has them.
    fn allows_rollback(&self) -> bool {
        false
    }

    /// Checks the remaining `steps` of a rollback against the vendor's own conditions. It is called
    /// just after a survey.
    async fn rollback_offers(
        &self,
        _cluster: &str,
        _: &RollbackGoal,
        _steps: &[Step],
    ) -> Result<RollbackOffers, VendorError> {
        Ok(RollbackOffers::default())
    }
}

#[derive(Debug, Clone)]
pub struct Listed {
    /// `None` where the vendor lists only ids. `Vendor::name` then reads it.
    pub name: Option<String>,
    /// In the form that `locate` returns.
    pub vendor_ref: String,
}

/// How long a vendor's end-of-support dates are cached.
const SUPPORT_DATES_MAX_AGE: Duration = Duration::from_hours(1);

/// Validates a cluster reference, for vendors that identify a cluster by an id alone.
fn parse_cluster_id(profile: &Profile, vendor_ref: &str) -> Result<String, Invalid> {
    let id = vendor_ref.trim().to_ascii_lowercase();
    let is_id =
        (1..=64).contains(&id.len()) && id.chars().all(|c| c.is_ascii_alphanumeric() || c == '-');
    is_id.then_some(id).ok_or_else(|| {
        let (given, vendor) = (quoted(vendor_ref), profile.title);
        Invalid(format!(
            "{given} is not a cluster id at {vendor}; an id has only letters, digits and '-'"
        ))
    })
}

/// Parses the memo that the adapter put in its survey, and that was stored with the intent.
fn parse_memo<T: DeserializeOwned>(intent: &Intent) -> Result<T, VendorError> {
    T::deserialize(&intent.memo).map_err(|error| {
        VendorError::new(
            Fault::Refused,
            format!("The stored record of this write cannot be read ({error})"),
        )
    })
}

/// The error for a step that the vendor's rules should have kept out of the plan.
fn unsupported(profile: &Profile, step: &Step) -> VendorError {
    VendorError::new(
        Fault::Refused,
        format!("{} has no API call for this step: {step}", profile.title),
    )
}

/// The error for when the last read before a write shows that the cluster has changed since the
/// step was planned.
fn changed_since_survey(profile: &Profile) -> VendorError {
    VendorError::new(
        Fault::Busy,
        format!(
            "The cluster changed at {} just before the write, so the write was not sent",
            profile.title
        ),
    )
}
