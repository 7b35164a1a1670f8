use std::time::Duration;

use crate::{
    domain::{Blocker, Fault, Name, NotAllowed, PlanId, RolloutId, UpgradeId, VendorError},
    oidc, planner, store,
    vendors::BadAccount,
};

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a use case did nothing. Each message is for the caller, and says what to do.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{detail}")]
    Invalid { pointer: String, detail: String },
    #[error("The token is unknown, expired or revoked.")]
    UnknownToken,
    #[error(transparent)]
    Oidc(#[from] oidc::Refusal),
    #[error("There is no {0} by that name or id.")]
    NotFound(&'static str),
    #[error("The token admin is the setting KRATCHET_ADMIN_TOKEN, and is changed there.")]
    ReservedToken,
    #[error("The name is taken by another {0}. Choose a different one.")]
    NameTaken(&'static str),
    #[error("This cluster is already registered, as {0}.")]
    AlreadyRegistered(Name),
    #[error("The account still has clusters. Delete their records first.")]
    AccountInUse,
    #[error("The cluster has a live upgrade, {0}. Wait for it to end, or cancel it.")]
    UpgradeInProgress(UpgradeId),
    #[error("The vendor no longer has this cluster. Delete its record.")]
    ClusterGone,
    #[error(
        "The cluster was deleted and made again at the vendor. Refresh its record to accept the new one, then start a new upgrade."
    )]
    ClusterReplaced,
    #[error("{0}. Its reads can lag for a few minutes. Nothing was changed; try again shortly.")]
    StaleRead(String),
    #[error("It has changed since it was read. Read it again, and repeat the edit.")]
    Changed,
    #[error("This Idempotency-Key was used for another request. Use a new key.")]
    IdempotencyMismatch,
    #[error(
        "Each next-minor request climbs one more minor, so a repeat of this one would climb again. Add plan_hash, an Idempotency-Key header or, unless only pools are to move, expect_version."
    )]
    GuardRequired,
    #[error(
        "The requester cannot approve or reject their own request, and nor can anyone who asked for an earlier try, a retry or a waiver of it. Ask someone else."
    )]
    OwnRequest,
    #[error("{0} needs a token whose selector covers all of its members.")]
    BeyondSelector(&'static str),
    #[error(
        "The plan is still being made. Wait for it at /v1/rollout-plans/{0}?wait=5m, then start it."
    )]
    PlanNotReady(PlanId),
    #[error("The plan has expired. Make a new one.")]
    PlanExpired,
    #[error("The plan has already been started, as the rollout {0}.")]
    PlanStarted(RolloutId),
    #[error("Only whoever asked for a plan, or an admin, can delete it.")]
    PlanOfAnother,
    #[error(
        "You already have {0} plans being made, which is the limit. Wait for one, or delete it."
    )]
    TooManyPlans(i64),
    #[error(
        "Only {planned} of {total} members could be read in the time that a request may take. POST the same body to /v1/rollout-plans, which plans in the background."
    )]
    PlanOutlastsRequest { planned: usize, total: usize },
    #[error("{}", .first.message)]
    Blocked { first: Blocker, all: Vec<Blocker> },
    #[error(transparent)]
    NotAllowed(#[from] NotAllowed),
    #[error("{0}. Nothing was changed.")]
    CredentialsRejected(VendorError),
    #[error("{0}. Nothing was changed. {advice}", advice = advice(.0))]
    Vendor(VendorError),
    /// In a request that commits more than once.
    #[error("the database failed part of the way")]
    CutShort(#[source] sqlx::Error),
    #[error("the database failed")]
    Database(#[from] sqlx::Error),
}

fn advice(error: &VendorError) -> &'static str {
    match error.fault {
        Fault::Credentials | Fault::Refused | Fault::NotFound => {
            "Check the account, whose credentials PATCH /v1/accounts/{name} replaces."
        }
        Fault::NotSent | Fault::Unanswered | Fault::Throttled | Fault::Busy => "Try again shortly.",
    }
}

impl Error {
    pub(super) fn invalid(pointer: &str, detail: impl ToString) -> Self {
        let (pointer, detail) = (pointer.to_owned(), detail.to_string());
        Self::Invalid { pointer, detail }
    }

    /// Whether a rate limit, the vendor's or our own, or a read that lags is all that is in the way.
    pub(super) fn is_throttled(&self) -> bool {
        matches!(self, Self::Vendor(cause) if cause.as_throttling().is_some())
            || matches!(self, Self::StaleRead(_))
    }

    pub(super) fn retry_after(&self) -> Option<Duration> {
        match self {
            Self::Vendor(cause) => cause.retry_after,
            _ => None,
        }
    }

    /// For input that is a part of a larger body.
    pub(super) fn under(self, prefix: &str) -> Self {
        match self {
            Self::Invalid { pointer, detail } => {
                Self::invalid(&format!("{prefix}{pointer}"), detail)
            }
            other => other,
        }
    }

    /// Unless the caller's `plan_hash` is `hash`.
    pub(super) fn if_stale(expected: Option<&str>, hash: &str) -> Result<()> {
        match expected.and_then(|expected| planner::stale_plan(expected, hash)) {
            Some(first) => Err(Self::Blocked { all: vec![first.clone()], first }),
            None => Ok(()),
        }
    }

    /// Reads a database error as `meaning` if it broke `constraint`.
    pub(super) fn on(constraint: &str, meaning: Self) -> impl FnOnce(sqlx::Error) -> Self {
        move |error| match store::broken_constraint(&error) == Some(constraint) {
            true => meaning,
            false => Self::Database(error),
        }
    }
}

impl From<BadAccount> for Error {
    fn from(BadAccount { pointer, detail }: BadAccount) -> Self {
        Self::Invalid { pointer, detail }
    }
}
