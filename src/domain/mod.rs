//! What Kratchet talks about. Nothing here reads a clock, a database or a network.
//!
//! Several of these types are stored as JSON, so their serialized form is a format that later
//! releases must read: add fields with a default, and never rename one.

mod access;
mod account;
mod cluster;
mod drift;
mod event;
mod goal;
mod history;
mod id;
mod intent;
mod labels;
mod observation;
mod offers;
mod plan;
mod selector;
mod step;
pub(crate) mod text;
mod trouble;
mod upgrade;
mod version;

pub use access::{Actor, Caller, Permission, Role, Token, may};
pub use account::{Account, Origin};
pub use cluster::Cluster;
pub use drift::Drift;
pub use event::{Event, NewEvent};
pub use goal::{Addons, Goal, ImageRequest, Request, Scope, Target};
pub use history::{Attempt, History};
pub use id::{ClusterId, EventId, Name, UpgradeId};
pub use intent::{Answer, Ending, Intent, Receipt, Settlement};
pub use labels::{LabelKey, LabelValue, Labels};
pub use observation::{Addon, ControlPlane, Generation, Health, Observation, Pool};
pub use offers::{
    AddonNeed, Barrier, ImageOffer, Moves, Notice, Occasion, Offer, Offers, Patches, PoolMoves,
    ReleaseNames, Releases, Resumes, Rules, Skew, Succession, Survey,
};
pub use plan::{Blocker, BlockerCode, Plan, Warning};
pub use selector::{Requirement, Selector};
pub use step::{Image, ImageChange, Resource, Step};
pub use text::Reason;
pub use trouble::{Failure, Fault, VendorError, VendorWords, Wait, WaitCode};
pub use upgrade::{
    Evidence, NotAllowed, Outcome, Resolution, State, StepRecord, StepState, Upgrade,
};
pub use version::{Minor, Version};

pub type Time = chrono::DateTime<chrono::Utc>;
