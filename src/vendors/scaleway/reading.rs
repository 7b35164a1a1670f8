//! Turns a Scaleway cluster into an `Observation`, its tags and its maintenance settings.

use std::time::Duration;

use chrono::{NaiveTime, Utc};

use super::{
    audit,
    wire::{self, Cluster, ClusterState, MaintenanceWindow, Node},
};
use crate::{
    domain::{
        BlockedDrain, ControlPlane, Health, Maintenance, NodeCount, Observation, Pace, Pool,
        PoolPace, Recurrence, RollMarker, RollStrategy, VendorTags, VendorWindow, Version,
        first_few,
    },
    vendors::tags,
};

/// After this long, Scaleway drains a node by force, unless the pool has a grace period of its own.
const DEFAULT_DRAIN: Duration = Duration::from_mins(15);
const LONGEST_DRAIN: Duration = Duration::from_hours(1);
const WINDOW: Duration = Duration::from_hours(2);

fn version(text: &Option<String>) -> Option<Version> {
    text.as_ref()?.parse().ok()
}

impl Cluster {
    /// The other type, Kosmos, can have nodes at other vendors.
    pub fn is_kapsule(&self) -> bool {
        self.r#type.as_ref().is_some_and(|it| it.starts_with("kapsule"))
    }

    /// A cluster has no failed status. It is `updating` after any change of its settings too.
    fn health(&self) -> Health {
        let detail = format!("Scaleway shows the cluster as {}", self.status);
        match self.status.as_str() {
            "ready" | "pool_required" => Health::Ready,
            "deleting" | "deleted" | "locked" => Health::Stopped(detail),
            _ => Health::Busy(detail),
        }
    }

    pub fn tags(&self) -> Option<VendorTags> {
        self.tags.as_deref().map(tags::from_words)
    }

    pub fn maintenance(&self) -> Maintenance {
        let enabled = || self.auto_upgrade.iter().filter(|it| it.enabled);
        let window = |it: &wire::AutoUpgrade| VendorWindow {
            name: "auto_upgrade.maintenance_window".into(),
            recurrence: it.maintenance_window.as_ref().and_then(MaintenanceWindow::recurrence),
        };
        Maintenance {
            channels: enabled().map(|_| ("auto_upgrade.enabled".into(), "true".into())).collect(),
            windows: enabled().map(window).collect(),
            read_at: Some(Utc::now()),
            ..Maintenance::default()
        }
    }
}

impl MaintenanceWindow {
    fn recurrence(&self) -> Option<Recurrence> {
        let start = NaiveTime::from_hms_opt(self.start_hour?, 0, 0)?;
        Recurrence::on_day(self.day.as_deref()?, start, WINDOW)
    }
}

impl Node {
    fn describe(&self) -> String {
        let name = self.name.as_deref().unwrap_or(&self.id);
        match self.error_message.as_deref().filter(|it| !it.is_empty()) {
            Some(error) => format!("node {name} as {} ({error:.200})", self.status),
            None => format!("node {name} as {}", self.status),
        }
    }

    /// An old node is still listed, as `deleting`, for a while after its pool reads `ready`.
    fn health(&self) -> Health {
        let detail = || format!("Scaleway shows {}", self.describe());
        match self.status.as_str() {
            "ready" => Health::Ready,
            "creation_error" | "locked" => Health::Failed(detail()),
            _ => Health::Busy(detail()),
        }
    }
}

impl wire::Pool {
    fn pace(&self) -> Option<PoolPace> {
        let policy = self.upgrade_policy.as_ref()?;
        // A period that cannot be read may be as long as Scaleway allows.
        let grace = self.max_termination_grace_period.as_deref();
        let grace = grace.map(|it| humantime::parse_duration(it).unwrap_or(LONGEST_DRAIN));
        let has_surge = policy.max_surge.is_some_and(|it| it > 0);
        Some(PoolPace {
            strategy: if has_surge { RollStrategy::Surge } else { RollStrategy::TerminateFirst },
            stored: Pace {
                max_surge: policy.max_surge.map(NodeCount::Nodes),
                max_unavailable: policy.max_unavailable.map(NodeCount::Nodes),
                drain_timeout: grace,
                node_soak: None,
            },
            defaults: Pace { drain_timeout: Some(DEFAULT_DRAIN), ..Pace::default() },
            least_surge: None,
            blocked_drain: BlockedDrain::Evicts,
        })
    }

    fn health(&self, nodes: &[&Node]) -> Health {
        let (name, count) = (&self.name, nodes.len());
        let detail = format!("Scaleway shows pool {name} as {}", self.status);
        match (self.status.as_str(), self.size) {
            // Scaleway's own waiters end at `warning` as they do at `ready`. It is never a success.
            ("warning" | "locked", _) => {
                let troubled = nodes.iter().filter(|it| it.status != "ready");
                let troubled: Vec<_> = troubled.map(|it| it.describe()).collect();
                if troubled.is_empty() {
                    Health::Failed(detail)
                } else {
                    Health::Failed(format!("{detail}, and {}", first_few(&troubled)))
                }
            }
            ("ready", Some(size)) if count >= size => {
                Health::worst(nodes.iter().map(|it| it.health()))
            }
            ("ready", Some(size)) => {
                Health::Busy(format!("Pool {name} has {count} nodes, and should have {size}"))
            }
            ("ready", None) => {
                Health::Busy(format!("Scaleway does not show the size of pool {name}"))
            }
            _ => Health::Busy(detail),
        }
    }
}

impl ClusterState {
    pub fn pools(&self) -> impl Iterator<Item = &wire::Pool> {
        self.pools.iter().filter(|it| it.status != "deleted")
    }

    fn nodes(&self) -> impl Iterator<Item = &Node> {
        self.nodes.iter().filter(|it| it.status != "deleted")
    }

    pub fn nodes_of(&self, pool: &wire::Pool) -> Vec<&Node> {
        self.nodes().filter(|it| it.pool_id == pool.id).collect()
    }

    pub fn observation(&self) -> Observation {
        let cluster = &self.cluster;
        // Pools and nodes are read one after the other, so this may be a pool that is being added.
        let stray = self.nodes().find(|node| self.pools().all(|it| it.id != node.pool_id));
        let health = match (cluster.health(), stray) {
            (Health::Ready, Some(node)) => {
                Health::Busy(format!("Scaleway shows {}, and not its pool", node.describe()))
            }
            (health, _) => health,
        };
        // The version shows from the start of an upgrade, so it marks one only once that has ended.
        let settled = cluster.version.iter().filter(|_| cluster.health() == Health::Ready);
        Observation {
            identity: cluster.id.to_ascii_lowercase(),
            region: cluster.region.clone(),
            control_plane: ControlPlane {
                version: version(&cluster.version),
                health,
                generation: RollMarker(settled.cloned().collect()),
                ..ControlPlane::default()
            },
            pools: self.pools().map(|pool| self.pool(pool)).collect(),
            pools_have_versions: true,
            unlisted_nodes: Default::default(),
            addons: Vec::new(),
            not_understood: audit::cluster(self),
            auto_upgrades: cluster.auto_upgrade.as_ref().is_some_and(|it| it.enabled),
        }
    }

    fn pool(&self, pool: &wire::Pool) -> Pool {
        let nodes = self.nodes_of(pool);
        Pool {
            name: pool.name.clone(),
            version: version(&pool.version),
            health: pool.health(&nodes),
            nodes: nodes.len().try_into().ok(),
            pace: pool.pace().map(Box::new),
            generation: RollMarker(nodes.iter().map(|it| it.id.clone()).collect()),
            ..Pool::default()
        }
    }
}
