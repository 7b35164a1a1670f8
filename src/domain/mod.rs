//! Kratchet's core types and their rules. Nothing here reads a clock, a database or a network.
//!
//! Several of these types are stored as JSON, and later releases must be able to read what is
//! stored. Give every new field a default, and never rename a field.

mod abandoned_write;
mod access;
mod account;
mod approval;
mod block;
mod calendar;
mod census;
mod changes;
mod check;
mod cluster;
mod cluster_order;
mod compatibility;
mod condition;
mod declaration;
mod drift;
mod errors;
mod event;
mod goal;
mod history;
mod id;
mod image_release;
mod intent;
mod labels;
mod maintenance;
mod not_understood;
mod observation;
mod offers;
mod pace;
mod pins;
mod plan;
mod policy;
mod recent;
mod releases;
mod renamed;
mod restore;
mod roll;
mod rollback;
mod rollout;
mod rule;
mod selector;
mod sign_in;
mod step;
mod step_result;
mod support;
mod tags;
pub(crate) mod text;
mod upgrade;
mod vendor_rules;
mod version;
mod webhook;
mod window;

pub use abandoned_write::AbandonedWrite;
pub use access::{Actor, Caller, Grant, Identity, Judge, Permission, Role, Token, may};
pub use account::{Account, Origin};
pub use approval::{FreezeIdentity, Override, Signature, Terms, Verdict};
pub use block::{Block, ImageBlock, Landing, VersionBlock};
pub use calendar::{ApplicableRules, Availability, Calendar, Slot};
pub use census::{CatchUp, NodeCensus, NodeGroup, NodeKind};
pub use changes::Change;
pub use check::{Check, CheckCode, CheckStatus, PlanImpact, Waiver, first_few};
pub use cluster::{Cluster, Lost, Status};
pub use cluster_order::{ClusterCursor, ClusterOrder, ClusterSortKey};
pub use compatibility::AddonRanges;
pub(crate) use compatibility::{AddonFinding, Container, ImageReference, InstalledAddon, Severity};
pub use condition::{Condition, ConditionCode};
pub use declaration::{Declaration, Declared, ResourceKind};
pub use drift::Drift;
pub use errors::{
    Failure, FailureCode, Fault, Hold, VendorError, VendorMessage, Wait, WaitCause, WaitCode,
};
pub use event::{Event, NewEvent};
pub use goal::{Addons, Goal, ImageRequest, Request, Scope, Target};
pub use history::{Attempt, History, WriteStatus};
pub use id::{ClusterId, EventId, Name, PlanId, RolloutId, UpgradeId};
pub use image_release::ImageRelease;
pub use intent::{Answer, Ending, Intent, Receipt, Settlement};
pub(crate) use labels::MOST_LABELS;
pub use labels::{AllLabels, LabelKey, LabelValue, Labels};
pub use maintenance::{Exclusion, Maintenance, Recurrence, VendorWindow};
pub use not_understood::{NotUnderstood, NotUnderstoodKind};
pub use observation::{
    Addon, ControlPlane, Health, Observation, Pool, RollMarker, StoppedNodes, UnlistedNodes,
};
pub use offers::{
    AddonNeed, Barrier, ImageOffer, NewestReleases, Notice, Occasion, Offer, Offers, OutsideNodes,
    ReleaseNames, Survey,
};
pub use pace::{
    BlockedDrain, CountLimits, NodeCount, Pace, PaceChange, PaceLimits, PaceLoan, PaceWrites,
    PoolPace, RollStrategy,
};
pub use pins::{AddonPin, ChangedImage, ImageAcceptance, Pins, Release};
pub use plan::{Blocker, BlockerCode, Plan, Warning};
pub use policy::{Policy, Run, Schedule};
pub use recent::RecentResult;
pub use renamed::*;
pub use restore::{DataLossCause, FoundWork, Review, ReviewOutcome, Ruling, Unreviewed};
pub use roll::{MeasuredTime, Roll, WorkUnit};
pub use rollback::{
    Baseline, ControlPlaneRollback, ImageRollback, Lineage, Part, PoolBaseline, RollbackGoal,
    RollbackOffers, RollbackRules, Successor, TwoStep, Undo, WayBack,
};
pub use rollout::{
    Assumptions, Candidate, ChangeReference, Forecast, Member, MemberOrder, MemberPlan,
    MemberState, MemberSummary, Parallelism, PastSupport, Phase, PlanCounts, PlanProgress,
    PlanSummary, ProvenImages, Rollout, RolloutOrder, RolloutPlan, RolloutWithCounts, Stage,
    StageRecord, StageRollback, StoredPlan,
};
pub use rule::{Freeze, Protection, Rule, Saved};
pub use selector::{Requirement, Selector};
pub use sign_in::{SignIn, TokenKind};
pub use step::{Image, ImageChange, ReleaseChange, Resource, Step};
pub use support::{ExtendedSupport, Support, SupportStatus, VendorSupport, day};
pub use tags::{SkippedTag, Tags, VendorTags};
pub use text::Reason;
pub use upgrade::{
    Abort, AbortState, EarlierAttempt, Evidence, NotAllowed, Outcome, Resolution, RolloutAdmission,
    State, StepRecord, StepState, Upgrade,
};
pub use vendor_rules::{
    Moves, Patches, PoolMoves, Releases, Resumes, Skew, Succession, VendorRules,
};
pub(crate) use version::QUOTE_IT;
pub use version::{Minor, Version};
pub use webhook::{
    Delivery, DeliveryAttempt, DeliveryState, TypePattern, Webhook, WebhookFormat, WebhookOrder,
};
pub use window::{Day, TimeOfDay, Window, Zone};

pub type Time = chrono::DateTime<chrono::Utc>;
