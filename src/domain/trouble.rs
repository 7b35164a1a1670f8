//! Why a call failed, why an upgrade waits, and why it stopped.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{Blocker, Release, Time};

/// What a failed vendor call means. Adapters classify; the engine decides.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Fault {
    /// The request never left.
    NotSent,
    /// No usable answer came. This is the one fault after which a write may have taken effect.
    Unanswered,
    Throttled,
    /// Other work is in the way, or the resource changed since it was read.
    Busy,
    Credentials,
    NotFound,
    /// Asking again would get the same answer.
    Refused,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, thiserror::Error)]
#[error("{message}{}", .words.as_ref().map(|it| format!(": {}", it.message.trim_end_matches(['.', ' ']))).unwrap_or_default())]
pub struct VendorError {
    pub fault: Fault,
    pub message: String,
    pub words: Option<Box<VendorWords>>,
    pub retry_after: Option<Duration>,
    /// Whether Kratchet itself held the call back, which says nothing about the vendor.
    #[serde(skip)]
    pub is_own_limit: bool,
}

/// What the vendor itself said.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct VendorWords {
    pub message: String,
    pub code: Option<String>,
    pub http_status: Option<u16>,
    pub request_id: Option<String>,
}

impl VendorWords {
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
        Self { fault, message: message.into(), words: None, retry_after: None, is_own_limit: false }
    }

    pub fn own_limit(message: impl Into<String>) -> Self {
        Self { is_own_limit: true, ..Self::new(Fault::Throttled, message) }
    }

    /// As `Fault::Throttled`, if the call only has to wait. A 503 with `Retry-After` asks that too.
    pub fn as_throttling(&self) -> Option<Self> {
        let asks_to_wait = self.fault == Fault::Throttled || self.retry_after.is_some();
        asks_to_wait.then(|| Self { fault: Fault::Throttled, ..self.clone() })
    }

    /// The vendor's own code.
    pub fn code(&self) -> Option<&str> {
        self.words.as_ref()?.code.as_deref()
    }

    /// For a read of something other than the cluster: its absence does not mean that the cluster is gone.
    pub fn beside_the_cluster(mut self) -> Self {
        if self.fault == Fault::NotFound {
            self.fault = Fault::Unanswered;
        }
        self
    }

    /// For a call made in preparation of a write: whatever became of it, the write never left.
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
    /// A write got no answer, and the vendor is being watched for its effect.
    WriteUnanswered,
    /// The vendor's work has ended, but a fresh read does not show its result yet.
    AwaitingResult,
    /// The vendor says that it has no such cluster, which is believed only if it goes on saying so.
    ClusterMissing,
    /// The vendor's work has ended, and the kubelets do not bear that out yet.
    AwaitingNodes,
    /// A check fails, so soon after a step that the cluster may still be recovering from it.
    AwaitingChecks,
    /// The database may have lost writes, which have yet to show at the vendor.
    AwaitingReview,
    /// A person has seen the trouble and chosen to keep watching.
    Watching,
    ApprovalRequired,
    Frozen,
    WindowClosed,
    RolloutPaused,
    /// A member's retry, which the rollout's limits do not let start yet.
    AwaitingTurn,
    // The rest are only a rollout's.
    Planning,
    Soaking,
    AwaitingVerdict,
    UpgradeInProgress,
    MemberPaused,
}

/// A reason to wait that people have set.
#[derive(Debug, Clone, PartialEq)]
pub struct Hold {
    pub code: WaitCode,
    pub message: String,
    /// `None` if only a person ends it.
    pub until: Option<Time>,
}

impl Hold {
    pub fn open_ended(code: WaitCode, message: impl Into<String>) -> Self {
        Self { code, message: message.into(), until: None }
    }

    pub fn planning() -> Self {
        let message = "Members are being read at their vendors. None starts until all are planned";
        Self::open_ended(WaitCode::Planning, message)
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Wait {
    pub code: WaitCode,
    pub message: String,
    pub since: Time,
    pub until: Option<Time>,
}

/// Why an upgrade failed or needs a person.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Failure {
    pub code: String,
    pub message: String,
    pub vendor: Option<VendorWords>,
    /// With `image_changed`: the releases that a person is asked to accept.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub images: Vec<Release>,
}

impl Failure {
    pub fn new(code: &str, message: impl Into<String>) -> Self {
        Self { code: code.to_owned(), message: message.into(), vendor: None, images: Vec::new() }
    }

    /// Has the first blocker's code, and every blocker's message.
    pub fn of_blockers(blockers: &[Blocker]) -> Self {
        let code = blockers.first().map_or("blocked", |first| first.code.into());
        let messages: Vec<_> = blockers.iter().map(|it| it.message.as_str()).collect();
        Self::new(code, messages.join(" "))
    }

    pub fn quoting(self, vendor: Option<VendorWords>) -> Self {
        Self { vendor, ..self }
    }
}
