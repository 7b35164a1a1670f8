//! Vendor errors, the reasons why an upgrade waits, and the reasons why it fails.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{Blocker, Release, Time};

/// The category of a failed vendor call. Adapters choose it, and the engine decides what to do.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Fault {
    /// The request was never sent.
    NotSent,
    /// No usable response arrived. This is the only fault after which a write may have taken
    /// effect.
    Unanswered,
    Throttled,
    /// Another operation is in progress, or the resource has changed since it was read.
    Busy,
    Credentials,
    NotFound,
    /// The vendor rejected the request, and would reject a retry too.
    Refused,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, thiserror::Error)]
#[error("{message}{}", .words.as_ref().map(|it| format!(": {}", it.message.trim_end_matches(['.', ' ']))).unwrap_or_default())]
pub struct VendorError {
    pub fault: Fault,
    pub message: String,
    pub words: Option<Box<VendorMessage>>,
    pub retry_after: Option<Duration>,
    /// Whether Kratchet's own rate limit stopped the call. That says nothing about the vendor's
    /// health.
    #[serde(skip)]
    pub is_local_rate_limit: bool,
}

/// The vendor's own message, with the details that identify it.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct VendorMessage {
    pub message: String,
    pub code: Option<String>,
    pub http_status: Option<u16>,
    pub request_id: Option<String>,
}

impl VendorMessage {
    pub fn new(code: Option<String>, message: impl Into<String>) -> Self {
        Self { code, message: message.into(), ..Self::default() }
    }

    pub fn shortened(self) -> Self {
        const LONGEST: usize = 2000;
        Self { message: self.message.chars().take(LONGEST).collect(), ..self }
    }
}

impl VendorError {
    pub fn new(fault: Fault, message: impl Into<String>) -> Self {
        Self {
            fault,
            message: message.into(),
            words: None,
            retry_after: None,
            is_local_rate_limit: false,
        }
    }

    pub fn local_rate_limit(message: impl Into<String>) -> Self {
        Self { is_local_rate_limit: true, ..Self::new(Fault::Throttled, message) }
    }

    /// Returns this error as a `Fault::Throttled` if it only asks the caller to wait. That includes
    /// a 503 with `Retry-After`.
    pub fn as_throttling(&self) -> Option<Self> {
        let asks_to_wait = self.fault == Fault::Throttled || self.retry_after.is_some();
        asks_to_wait.then(|| Self { fault: Fault::Throttled, ..self.clone() })
    }

    /// The vendor's error code.
    pub fn code(&self) -> Option<&str> {
        self.words.as_ref()?.code.as_deref()
    }

    /// For a read of anything other than the cluster itself. It turns `NotFound` into `Unanswered`,
    /// because the engine takes `NotFound` to mean that the cluster is gone.
    pub fn for_other_resource(mut self) -> Self {
        if self.fault == Fault::NotFound {
            self.fault = Fault::Unanswered;
        }
        self
    }

    /// For a call that prepares a write. It turns `Unanswered` into `NotSent`, because the write
    /// itself was never sent.
    pub fn before_sending(mut self) -> Self {
        if self.fault == Fault::Unanswered {
            self.fault = Fault::NotSent;
        }
        self
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum WaitCode {
    NotBefore,
    VendorBusy,
    VendorThrottled,
    VendorUnreachable,
    CredentialsRejected,
    /// A write got no response, and Kratchet is polling the vendor to see whether it took effect.
    WriteUnanswered,
    /// The vendor's work has ended, but a fresh read does not show its result yet.
    AwaitingResult,
    /// The vendor reports that the cluster does not exist. That is only believed if it persists.
    ClusterMissing,
    /// The vendor's work has ended, but the kubelets do not confirm the result yet, or the nodes
    /// outside its pools have yet to follow the control plane.
    AwaitingNodes,
    /// A check failed so soon after a step that the cluster may still be recovering from the step.
    AwaitingChecks,
    /// The database may have lost the record of writes, and they may not show at the vendor yet.
    AwaitingReview,
    /// An operator has resolved an error with `keep_watching`.
    Watching,
    ApprovalRequired,
    Frozen,
    WindowClosed,
    RolloutPaused,
    /// The upgrade is a member's retry, and the rollout's limits do not let it start yet.
    AwaitingTurn,
    // The codes below only apply to rollouts.
    Planning,
    Soaking,
    AwaitingVerdict,
    UpgradeInProgress,
    MemberPaused,
}

/// A delay that comes from users' settings or actions, such as a freeze, a window, an approval or a
/// gate.
#[derive(Debug, Clone, PartialEq)]
pub struct Hold {
    pub code: WaitCode,
    pub message: String,
    /// When the delay ends. `None` if that is not known, for example because someone has to act.
    pub until: Option<Time>,
}

impl Hold {
    pub fn open_ended(code: WaitCode, message: impl Into<String>) -> Self {
        Self { code, message: message.into(), until: None }
    }

    pub fn planning() -> Self {
        let message = "The rollout's clusters are being read from their vendors. No upgrade starts until all of them are planned";
        Self::open_ended(WaitCode::Planning, message)
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Wait {
    pub code: WaitCode,
    pub message: String,
    pub since: Time,
    pub until: Option<Time>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cause: Option<WaitCause>,
}

/// What a later pass has to know about a wait, beyond its code.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum WaitCause {
    /// The vendor is busy because its control plane is emulating the previous minor.
    ControlPlaneSoak,
    /// An operator chose `keep_watching` for the error `busy_too_long`.
    BusyTooLong,
}

/// The codes of failures. A failure that comes from a blocker has that blocker's code instead.
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::EnumString, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum FailureCode {
    BusyTooLong,
    CheckFailed,
    ClusterGone,
    ClusterReplaced,
    ClusterUnhealthy,
    DeadlineExceeded,
    FailureBudgetExceeded,
    GateFailed,
    GateTimedOut,
    GivenUp,
    HeldAtVendor,
    ImageChanged,
    InternalError,
    MemberNeedsAttention,
    MembersLeftOver,
    NodesBehind,
    OperationFailed,
    ProgressUnknown,
    ResultNotConfirmed,
    StageUnproven,
    StalePlan,
    StepUndone,
    VendorMishap,
    VendorRefused,
    Watching,
    WriteUnconfirmed,
}

impl FailureCode {
    pub fn because(self, message: impl Into<String>) -> Failure {
        Failure::new(self.into(), message)
    }
}

/// Why an upgrade or a rollout failed, or why it needs attention.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Failure {
    /// A `FailureCode` or a `BlockerCode`. It is kept as text, so that a code which a newer release
    /// has stored can still be read and shown.
    pub code: String,
    pub message: String,
    pub vendor: Option<VendorMessage>,
    /// With `image_changed`, the releases that an operator is asked to accept.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub images: Vec<Release>,
}

impl Failure {
    pub fn new(code: &str, message: impl Into<String>) -> Self {
        Self { code: code.to_owned(), message: message.into(), vendor: None, images: Vec::new() }
    }

    pub fn is(&self, code: FailureCode) -> bool {
        self.code == <&str>::from(code)
    }

    /// Uses the first blocker's code, and joins the messages of all the blockers.
    pub fn of_blockers(blockers: &[Blocker]) -> Self {
        let code = blockers.first().map_or("blocked", |first| first.code.into());
        let messages: Vec<_> = blockers.iter().map(|it| it.message.as_str()).collect();
        Self::new(code, messages.join(" "))
    }

    /// Attaches the vendor's message.
    pub fn quoting(self, vendor: Option<VendorMessage>) -> Self {
        Self { vendor, ..self }
    }
}
