//! The use cases. Each takes proof of the caller's permission, and commits its change together
//! with its events.

mod accounts;
mod authentication;
mod clusters;
mod connections;
mod continuity;
mod discovery;
mod error;
mod guards;
mod idempotency;
mod inventory;
mod keyring;
mod kubeconfigs;
mod lists;
mod policies;
mod quotas;
mod readiness;
mod record;
mod review;
mod rollouts;
mod rules;
mod steering;
mod support;
mod tokens;
mod trail;
mod upgrades;
mod vouching;
mod waiting;
mod webhooks;

use std::time::Duration;

use secrecy::SecretString;
use sqlx::PgPool;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

pub use accounts::{AccountEdit, NewAccount};
pub use clusters::{ClusterEdit, NewCluster};
pub use continuity::Continuity;
pub use discovery::Found;
pub use error::{Error, Result};
pub use guards::Clearance;
pub use keyring::{EncryptionKey, Keyring};
pub use lists::{Page, Paging, PlanMemberFilter};
pub use quotas::SharedQuotas;
pub use record::{Seen, contradicted, record_observation, record_upgrade_alone, tell_rollouts};
pub use review::Reviewed;
pub use rollouts::{PlanStart, Retry, RolloutSteering, advance_rollout};
pub use steering::{Decision, Steering};
pub use support::support_after_hop;
pub use tokens::IssuedToken;
pub use trail::Follower;
pub use upgrades::UpgradeOrder;
pub use webhooks::Destination;

pub use crate::planner::Expectations;
pub use crate::store::{
    clusters::Filter as ClusterFilter, events::Filter as EventFilter,
    idempotency::Key as IdempotencyKey, inventory::Group, is_outage,
    kubeconfigs::Summary as KubeconfigSummary, rollouts::Filter as RolloutFilter, tokens::NewToken,
    upgrades::Filter as UpgradeFilter,
};
use crate::{
    domain::EventId,
    oidc::Issuers,
    store::{self, pulse::Pulse, signals::Signals},
    telemetry::metrics::Stock,
    vendors::Connector,
};

pub struct App {
    pub db: PgPool,
    pub lists: PgPool,
    pub signals: Signals,
    pub pulse: Pulse,
    /// Cancelled when the process begins to stop.
    pub stopping: CancellationToken,
    pub continuity: Continuity,
    /// How stale a vendor's reads may be.
    settle: Duration,
    keyring: Keyring,
    connections: connections::Connections,
    admin_token_hash: Vec<u8>,
    issuers: Issuers,
    lookups: authentication::Lookups,
    /// The newest event, kept current while anyone follows the trail.
    head: watch::Sender<EventId>,
}

impl App {
    pub fn new(
        db: store::Pools,
        keyring: Keyring,
        connector: Connector,
        admin_token: &SecretString,
        issuers: Issuers,
        continuity: Continuity,
        settle: Duration,
    ) -> Self {
        Self {
            db: db.main,
            lists: db.lists,
            signals: Signals::default(),
            pulse: db.pulse,
            stopping: CancellationToken::new(),
            continuity,
            settle,
            keyring,
            connections: connections::Connections::new(connector),
            admin_token_hash: tokens::hash(admin_token),
            issuers,
            lookups: authentication::Lookups::default(),
            head: watch::Sender::new(EventId(0)),
        }
    }

    pub async fn take_stock(&self) -> Result<Stock> {
        Ok(Stock {
            upgrades: store::upgrades::count(&self.lists).await?,
            rollouts: store::rollouts::count(&self.lists).await?,
            longest_overdue: store::jobs::longest_overdue(&self.db).await?,
        })
    }
}

/// The revision that a caller's `If-Match` names has to be the current one.
fn ensure_revision(expected: Option<i64>, current: i64) -> Result<()> {
    match expected {
        Some(expected) if expected != current => Err(Error::Changed),
        _ => Ok(()),
    }
}
