//! The vendors, behind one trait. An adapter reads, sends and classifies; it never decides.

mod access;
mod aks;
mod ambient;
mod cache;
mod connector;
mod eks;
mod gaps;
mod gke;
mod ovh;
mod session;
pub mod terraform;
mod tokens;
mod transport;
mod volcengine;
mod vultr;

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use async_trait::async_trait;
use serde::de::DeserializeOwned;
use serde_json::Value;

pub use access::{Access, Kubeconfig, Membership, Proxy};
pub use ambient::Workload;
pub use connector::{BadAccount, Connector, Credentials};
use transport::Quota;
pub use transport::{
    Deadline, NoTurn, Permit, QuotaBook, ahead_of_the_queue, as_a_poll, as_background_work,
    as_one_errand, sharing_lists,
};

use crate::domain::{
    Check, CheckCode, Fault, Intent, Minor, Observation, Outlook, Pool, Receipt, Request, Resource,
    Review, Step, Survey, VendorError, VendorSupport, VendorWords,
    text::{Invalid, quoted},
};

pub static PROFILES: [&Profile; 6] = [
    &aks::PROFILE,
    &eks::PROFILE,
    &gke::PROFILE,
    &ovh::PROFILE,
    &volcengine::PROFILE,
    &vultr::PROFILE,
];

pub fn profile(name: &str) -> Option<&'static Profile> {
    PROFILES.into_iter().find(|it| it.name.eq_ignore_ascii_case(name.trim()))
}

/// One account at one vendor. `cluster` is always a reference that `locate` gave.
#[async_trait]
pub trait Vendor: Send + Sync {
    fn profile(&self) -> &'static Profile;

    /// The canonical form of a cluster's reference, from any form that people paste.
    fn locate(&self, vendor_ref: &str) -> Result<String, Invalid>;

    /// Whether a reference that `locate` accepts can mean the cluster with this identity. It may
    /// say more about whose the cluster is than the account's settings do.
    fn may_name(&self, _vendor_ref: &str, _identity: &str) -> bool {
        true
    }

    /// Makes one harmless call that needs the credentials.
    async fn verify(&self) -> Result<(), VendorError>;

    /// Every cluster that the account can see.
    async fn list(&self) -> Result<Vec<Listed>, VendorError>;

    /// What its owner calls a cluster that `list` gave no name.
    async fn name(&self, cluster: &str) -> Result<String, VendorError> {
        Ok(cluster.to_owned())
    }

    async fn observe(&self, cluster: &str) -> Result<Observation, VendorError>;

    /// The vendor's own dates for the cluster's `minor`, if it gives any.
    async fn support(
        &self,
        _cluster: &str,
        _: Minor,
    ) -> Result<Option<VendorSupport>, VendorError> {
        Ok(None)
    }

    /// Calls that no plan for `request` could need may be left out.
    async fn survey(&self, cluster: &str, request: &Request) -> Result<Survey, VendorError>;

    /// The same between an upgrade's steps. What the next step rests on is fresh, and the rest may be
    /// older or left out, so it is believed only where its plan is the one that was expected.
    async fn survey_for(&self, cluster: &str, focus: Focus<'_>) -> Result<Survey, VendorError> {
        self.survey(cluster, focus.request).await
    }

    /// The vendor's own findings, just after a survey. One that cannot be read is `unknown`, and
    /// the only error is `Fault::Throttled`.
    async fn checks(&self, _cluster: &str, _: &Outlook) -> Result<Vec<Check>, VendorError> {
        Ok(Vec::new())
    }

    /// Called only with the account's consent.
    async fn access(&self, cluster: &str, known: &Observation) -> Result<Access, VendorError>;

    /// Drops an `Access::Kept` that no longer leads into the cluster.
    async fn forget_access(&self, _known: &Observation) {}

    async fn membership(&self, cluster: &str) -> Result<Membership, VendorError>;

    /// Notes in a survey's `memo` the waivers that the vendor has to be told of.
    fn note_waivers(&self, _waived: &[CheckCode], _memo: &mut Value) {}

    /// Comes before the intent. It adds to the survey's `memo` what only this step needs, and waits
    /// for the write's turn in the quota, so that queueing does not use up the permit.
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

    /// Looks for the effect of a write that got no answer.
    async fn recover(
        &self,
        cluster: &str,
        intent: &Intent,
    ) -> Result<(Recovery, Observation), VendorError>;

    /// After a restore: what the vendor's records say of work since the cluster was as `known`.
    /// `on_record` has the ids of the operations that Kratchet knows already. This default is for a
    /// vendor whose observation shows every roll that has failed.
    async fn review(
        &self,
        cluster: &str,
        _known: &Observation,
        _on_record: &[String],
    ) -> Result<Review, VendorError> {
        // Where the end of work has to be inferred, its beginning may not show either.
        Ok(Review::of(self.observe(cluster).await?, !self.profile().pace.confirms_twice))
    }

    /// Looks at accepted work. The observation must be no older than the progress.
    async fn follow(&self, cluster: &str, work: Work<'_>) -> Result<Followed, VendorError>;
}

/// What an upgrade expects to do next.
#[derive(Clone, Copy)]
pub struct Focus<'a> {
    pub request: &'a Request,
    pub pending: &'a [Step],
    /// The cluster as it was last read.
    pub known: &'a Observation,
    /// Whether the look that has just proved a step, in this errand, will do for the next one too.
    pub follows_a_look: bool,
}

impl Focus<'_> {
    fn moves_control_plane(&self) -> bool {
        self.pending.iter().any(|step| step.resource() == Resource::ControlPlane)
    }

    fn pool(&self) -> Option<&str> {
        self.pending.first()?.pool()
    }

    /// Whether the next step can rest on a look that did not read the `recalled` pools again. Only
    /// another pool's step can.
    fn bears(&self, recalled: &[String]) -> bool {
        self.pool().map_or(recalled.is_empty(), |pool| recalled.iter().all(|it| it != pool))
    }

    /// How new a region's list of control-plane versions has to be.
    fn versions_since(&self) -> Instant {
        match self.pending.first().map(Step::resource) {
            Some(Resource::ControlPlane) => transport::fresh_since(),
            _ => transport::shared_since(),
        }
    }

    async fn look_in<T: Send + Sync + 'static>(
        &self,
        looks: &cache::Looks<T>,
        cluster: &str,
    ) -> Option<Arc<T>> {
        looks.fresh(cluster).await.filter(|_| self.follows_a_look)
    }
}

/// Work that the vendor has taken.
#[derive(Clone, Copy)]
pub struct Work<'a> {
    pub intent: &'a Intent,
    pub receipt: &'a Receipt,
    /// The cluster as it was last read.
    pub known: &'a Observation,
    /// Whether the cluster is to be read even if the work is still running.
    pub needs_observation: bool,
}

pub enum Followed {
    /// The cheapest read shows that it goes on, with the vendor's account of how far it is, if any.
    StillRunning(Option<String>),
    Seen(Progress, Box<Observation>),
}

impl Followed {
    fn seen(progress: Progress, observed: Observation) -> Self {
        Self::Seen(progress, Box::new(observed))
    }
}

#[derive(Debug, Clone)]
pub struct Listed {
    /// `None` where the vendor lists only ids. `Vendor::name` then reads it.
    pub name: Option<String>,
    /// As `locate` would give it.
    pub vendor_ref: String,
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
    /// Running, and the vendor asks not to be asked again for this long.
    RunningFor(Duration),
    /// Stands still until a person acts at the vendor, and this is why.
    Held(String),
    /// Other work took its place, and left the resource healthy without our result.
    Displaced,
    /// Ended without error. The engine still checks the result against the observation.
    Finished,
    Failed(VendorWords),
    /// The vendor's own precheck stopped the work before it changed anything.
    StoppedByPrecheck(VendorWords),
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
    pub terraform: &'static terraform::Provider,
    /// For all calls together.
    quota: Quota,
    /// The setting that names whom the vendor counts calls against, if one does.
    tenant: Option<&'static str>,
    connect: fn(connector::Setup) -> Result<Arc<dyn Vendor>, BadAccount>,
}

pub struct Capabilities {
    pub exact_patches: bool,
    pub control_plane_alone: bool,
    pub node_pools_alone: bool,
    pub image_types: bool,
    pub image_releases: bool,
    pub addons: bool,
    pub workload_identity: bool,
}

pub struct Pace {
    pub poll_interval: Duration,
    /// Whether `follow` can tell that work goes on without reading the cluster.
    pub has_short_polls: bool,
    /// How old a survey may be after the checks. That is longer where the write is guarded by a
    /// last read or an etag.
    pub survey_lasts: Duration,
    /// Whether the end of work is inferred, and so must be seen on two looks in a row.
    pub confirms_twice: bool,
    /// How long a step may take before a person is called, apart from its nodes.
    pub per_step: Duration,
    pub per_node: Duration,
}

impl Pace {
    /// How long a step that rolls these pools may take before a person is called.
    pub fn allowance<'a>(&self, rolled: impl Iterator<Item = &'a Pool>) -> Duration {
        /// For a pool whose size the vendor does not tell.
        const ASSUMED_NODES: u32 = 10;
        /// A vendor's counts and soaks can be any number, and a deadline has to be a date.
        const LONGEST: Duration = Duration::from_hours(90 * 24);
        let roll = |pool: &Pool| {
            let nodes = pool.nodes.unwrap_or(ASSUMED_NODES);
            self.per_node.saturating_mul(nodes).saturating_add(pool.soak)
        };
        rolled.map(roll).fold(self.per_step, Duration::saturating_add).min(LONGEST)
    }
}

/// How long a vendor's dates for a minor are kept.
const SUPPORT_DATES_LAST: Duration = Duration::from_hours(1);

/// For vendors that name a cluster by an id alone.
fn plain_id(profile: &Profile, vendor_ref: &str) -> Result<String, Invalid> {
    let id = vendor_ref.trim().to_ascii_lowercase();
    let is_id =
        (1..=64).contains(&id.len()) && id.chars().all(|c| c.is_ascii_alphanumeric() || c == '-');
    is_id.then_some(id).ok_or_else(|| {
        let (given, vendor) = (quoted(vendor_ref), profile.title);
        Invalid(format!(
            "{given} is not a cluster id at {vendor}, which has only letters, digits and '-'"
        ))
    })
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

/// For a last read before a write, which finds that the plan's reading is out of date.
fn changed_since_survey(profile: &Profile) -> VendorError {
    VendorError::new(
        Fault::Busy,
        format!(
            "The cluster changed at {} just before the write, which was not sent",
            profile.title
        ),
    )
}
