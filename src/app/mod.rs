//! The use cases behind the API and the workers. A use case that needs a permission takes a
//! `Caller`, whose type proves that permission. A change commits in one transaction with its
//! events.

pub mod accounts;
pub mod apply;
pub mod authentication;
pub mod calendar;
mod cluster_reads;
pub mod clusters;
pub mod connections;
pub mod discovery;
mod error;
pub mod event_log;
mod idempotency;
pub mod inventory;
mod keyring;
pub mod kubeconfigs;
pub mod labels;
pub mod lists;
mod maintenance;
mod new_upgrade;
pub mod operator_actions;
pub mod permissions;
pub mod policies;
mod rate_limits;
pub mod readiness;
mod record;
pub mod refresh;
pub mod restore_detector;
pub mod restore_review;
pub mod rollback_plans;
pub mod rollbacks;
pub mod rollouts;
pub mod rules;
mod support;
pub mod support_notices;
pub mod tokens;
pub mod upgrade_reads;
pub mod upgrades;
pub mod vouching;
mod waiting;
pub mod webhooks;

use std::time::Duration;

use secrecy::SecretString;
use sqlx::PgPool;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

pub use accounts::{AccountEdit, NewAccount};
pub use calendar::Restrictions;
pub use clusters::{ClusterEdit, NewCluster};
pub use discovery::Found;
pub use error::{Error, Result};
pub use event_log::Follower;
pub use keyring::{EncryptionKey, Keyring};
pub use lists::{Page, Paging, PlanMemberFilter};
pub use operator_actions::Decision;
pub use rate_limits::SharedQuotas;
pub use record::{
    ClusterRead, find_missing_result, record_observation, record_upgrade_without_waking,
    wake_rollouts_if_changed,
};
pub use restore_detector::RestoreDetector;
pub use restore_review::Reviewed;
pub use rollback_plans::RollbackOrder;
pub use rollouts::{PlanStart, Retry};
pub use support::support_after_hop;
pub use tokens::IssuedToken;
pub use upgrades::UpgradeOrder;
pub use webhooks::Destination;

use crate::{
    domain::{AddonRanges, EventId},
    oidc::Issuers,
    store::{self, db_health::DbHealth, signals::Signals},
    vendors::Connector,
};
pub use crate::{
    planner::Expectations,
    store::{
        cluster_list::Filter as ClusterFilter, events::Filter as EventFilter,
        idempotency::Key as IdempotencyKey, inventory::Group, is_outage,
        kubeconfigs::Summary as KubeconfigSummary, rollouts::Filter as RolloutFilter,
        tokens::NewToken, upgrades::Filter as UpgradeFilter,
    },
};

pub struct App {
    pub db: PgPool,
    /// A separate small pool for lists and other large reads, so that they cannot starve `db`.
    pub lists: PgPool,
    pub signals: Signals,
    pub db_health: DbHealth,
    /// Cancelled when the process begins to stop.
    pub stopping: CancellationToken,
    pub restore_detector: RestoreDetector,
    /// The settle time: how long a vendor's reads may lag behind a write.
    settle: Duration,
    addon_ranges: AddonRanges,
    keyring: Keyring,
    connections: connections::Connections,
    admin_token_hash: Vec<u8>,
    pub issuers: Issuers,
    lookups: authentication::TokenLookups,
    /// The id of the newest event. It is kept current only while an event stream is open.
    head: watch::Sender<EventId>,
}

impl App {
    pub fn new(
        db: store::Pools,
        keyring: Keyring,
        connector: Connector,
        admin_token: &SecretString,
        issuers: Issuers,
        restore_detector: RestoreDetector,
        settle: Duration,
    ) -> Self {
        Self {
            db: db.main,
            lists: db.lists,
            signals: Signals::default(),
            db_health: db.db_health,
            stopping: CancellationToken::new(),
            restore_detector,
            settle,
            addon_ranges: AddonRanges::default(),
            keyring,
            connections: connections::Connections::new(connector),
            admin_token_hash: tokens::hash(admin_token),
            issuers,
            lookups: authentication::TokenLookups::default(),
            head: watch::Sender::new(EventId(0)),
        }
    }

    pub fn with_addon_ranges(self, addon_ranges: AddonRanges) -> Self {
        Self { addon_ranges, ..self }
    }
}

/// The revision of a resource that does not exist. Real ones begin at 1.
pub const ABSENT: i64 = 0;

/// Fails if the caller's `If-Match` names a revision other than the current one.
fn ensure_revision(expected: Option<i64>, current: i64) -> Result<()> {
    match expected {
        Some(expected) if expected != current => Err(Error::Changed),
        _ => Ok(()),
    }
}
