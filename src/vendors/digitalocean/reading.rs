//! Turns a DigitalOcean cluster into an `Observation`, its tags and its maintenance settings.

use std::time::Duration;

use chrono::{NaiveTime, Utc};

use super::{
    PROFILE, audit,
    wire::{Cluster, MaintenancePolicy, Node, NodePool, Status},
};
use crate::{
    domain::{
        BlockedDrain, ControlPlane, Health, Intent, Maintenance, Observation, Pace, Pool, PoolPace,
        Recurrence, RollMarker, RollStrategy, VendorTags, VendorWindow,
    },
    vendors::tags,
};

/// After this long, DigitalOcean deletes a node's pods whatever their budgets say.
const DRAIN: Duration = Duration::from_mins(15);
const MOST_SURGE: u32 = 10;

impl Status {
    fn state(&self) -> String {
        self.state.as_deref().unwrap_or_default().to_ascii_lowercase()
    }

    fn describe(&self, subject: &str) -> String {
        let state = Some(self.state()).filter(|it| !it.is_empty());
        let state = state.as_deref().unwrap_or("without a state");
        match self.message.as_deref().filter(|it| !it.is_empty()) {
            Some(message) => format!("DigitalOcean shows {subject} as {state} ({message:.200})"),
            None => format!("DigitalOcean shows {subject} as {state}"),
        }
    }
}

impl Node {
    /// A node's id may outlive its machine, so the two together tell whether it was replaced.
    fn marker(&self) -> String {
        format!("{}/{}", self.id, self.droplet_id.as_deref().unwrap_or_default())
    }

    pub fn has_machine(&self) -> bool {
        self.droplet_id.as_ref().is_some_and(|it| !it.is_empty())
    }

    pub fn is_running(&self) -> bool {
        self.status.state() == "running"
    }
}

impl NodePool {
    fn health(&self, name: &str) -> Health {
        let (nodes, subject) = (self.nodes(), format!("a node of pool {name}"));
        if let Some(node) = nodes.iter().find(|it| !it.is_running()) {
            return Health::Busy(node.status.describe(&subject));
        }
        // Its marker would differ from the last one, so it would seem to have been replaced.
        if !nodes.iter().all(Node::has_machine) {
            return Health::Busy(format!("DigitalOcean shows no Droplet for {subject}"));
        }
        match self.count {
            Some(count) if count == nodes.len() => Health::Ready,
            Some(count) => Health::Busy(format!(
                "Pool {name} has {} nodes, and should have {count}",
                nodes.len()
            )),
            None => Health::Busy(format!("DigitalOcean does not show the size of pool {name}")),
        }
    }
}

impl Cluster {
    pub fn has_surge(&self) -> bool {
        self.surge_upgrade == Some(true)
    }

    fn health(&self) -> Health {
        let detail = self.status.describe("the cluster");
        match self.status.state().as_str() {
            // Every cluster has a pool. Without this, its old nodes would seem to be gone.
            "running" if self.pools().is_empty() => {
                Health::Busy("DigitalOcean does not list the cluster's pools".into())
            }
            "running" => Health::Ready,
            "error" => Health::Failed(detail),
            "deleting" | "deleted" => Health::Stopped(detail),
            // A cluster may be `degraded` for a while in an upgrade that ends well.
            _ => Health::Busy(detail),
        }
    }

    pub fn observation(&self) -> Observation {
        Observation {
            identity: self.id.to_ascii_lowercase(),
            region: self.region.clone(),
            control_plane: ControlPlane {
                version: self.version.as_ref().and_then(|it| it.parse().ok()),
                health: self.health(),
                generation: RollMarker(self.nodes().map(Node::marker).collect()),
                ..ControlPlane::default()
            },
            pools: self.pools().iter().map(|pool| self.pool(pool)).collect(),
            pools_have_versions: false,
            unlisted_nodes: Default::default(),
            addons: Vec::new(),
            not_understood: audit::cluster(self),
            auto_upgrades: self.auto_upgrade == Some(true),
        }
    }

    fn pool(&self, pool: &NodePool) -> Pool {
        let name = pool.name.clone().filter(|it| !it.is_empty()).unwrap_or_else(|| pool.id.clone());
        let nodes = u32::try_from(pool.nodes().len()).unwrap_or(u32::MAX);
        // DigitalOcean goes on without surge once the account has no Droplets to spare, so the
        // deadline allows for one node at a time.
        let pace = PoolPace {
            strategy: if self.has_surge() {
                RollStrategy::Surge
            } else {
                RollStrategy::TerminateFirst
            },
            stored: Pace::default(),
            defaults: Pace { drain_timeout: Some(DRAIN), ..Pace::default() },
            least_surge: self.has_surge().then_some(nodes.min(MOST_SURGE)),
            blocked_drain: BlockedDrain::Evicts,
        };
        Pool {
            health: pool.health(&name),
            name,
            nodes: Some(nodes),
            pace: Some(Box::new(pace)),
            ..Pool::default()
        }
    }

    /// DigitalOcean tags every cluster itself. An empty list therefore means that the token lacks
    /// `tag:read`, and not that the cluster's tags were removed.
    pub fn tags(&self) -> Option<VendorTags> {
        self.tags.as_deref().filter(|it| !it.is_empty()).map(tags::from_words)
    }

    /// The window is given even if `auto_upgrade` is off, because forced upgrades use it too.
    pub fn maintenance(&self) -> Maintenance {
        let window = |policy: &MaintenancePolicy| VendorWindow {
            name: "maintenance_policy".into(),
            recurrence: policy.recurrence(),
        };
        let channel = ("auto_upgrade".to_owned(), "true".to_owned());
        Maintenance {
            channels: Vec::from_iter((self.auto_upgrade == Some(true)).then_some(channel)),
            windows: self.maintenance_policy.iter().map(window).collect(),
            read_at: Some(Utc::now()),
            ..Maintenance::default()
        }
    }

    /// A stalled upgrade has no state of its own, so an overdue one counts too.
    pub fn may_be_stuck(&self, intent: &Intent) -> bool {
        let timeout = PROFILE.cadence.step_timeout(&intent.step, &intent.before);
        matches!(self.status.state().as_str(), "error" | "degraded")
            || Utc::now() > intent.sent_at() + timeout
    }
}

impl MaintenancePolicy {
    fn recurrence(&self) -> Option<Recurrence> {
        let start = NaiveTime::parse_from_str(self.start_time.as_deref()?, "%H:%M").ok()?;
        let duration = humantime::parse_duration(self.duration.as_deref()?).ok()?;
        Recurrence::on_day(self.day.as_deref()?, start, duration)
    }
}
