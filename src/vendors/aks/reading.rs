//! Turns an AKS cluster into an `Observation`. AKS shows a version as soon as it is requested, so
//! the version is known to be running only when the resource's state is `Succeeded`.

use super::wire::{Cluster, Pool, State, is};
use crate::domain::{
    self, ControlPlane, Health, Observation, RollMarker, UnlistedNodes, VendorMessage, Version,
};

fn parsed(version: &Option<String>) -> Option<Version> {
    version.as_ref()?.parse().ok()
}

/// Picks a resource's version from its `current...` field and its requested one. Older resources
/// lack the first, and the second may be only a minor. While work has not succeeded, `current` may
/// be the old or the new version. The newer one is used, because sending the older would be a
/// downgrade.
fn resolved(
    state: &State,
    current: &Option<String>,
    asked_for: &Option<String>,
) -> Option<Version> {
    match (parsed(current).filter(Version::has_patch), parsed(asked_for)) {
        (Some(current), asked)
            if state.has_succeeded() || asked.as_ref().is_none_or(|it| current.reaches(it)) =>
        {
            Some(current)
        }
        (_, asked) => asked.filter(Version::has_patch),
    }
}

impl State {
    fn has_succeeded(&self) -> bool {
        self.provisioning_state.eq_ignore_ascii_case("succeeded")
    }

    pub fn last_error(&self) -> Option<VendorMessage> {
        Some(self.status.as_ref()?.provisioning_error.clone()?.into())
    }

    /// Whether the last error came from an upgrade. A failed resize leaves the same state, and
    /// codes such as `QuotaExceeded` occur in both, so the text is searched.
    fn failed_in_an_upgrade(&self) -> bool {
        self.last_error().is_some_and(|VendorMessage { code, message, .. }| {
            let words = format!("{} {message}", code.unwrap_or_default()).to_ascii_lowercase();
            ["upgrad", "poddrainfailure", "surge"].iter().any(|it| words.contains(it))
        })
    }

    pub fn health(&self, subject: &str) -> Health {
        let detail = format!("AKS shows {subject} as {}", self.provisioning_state);
        match (self.provisioning_state.to_ascii_lowercase().as_str(), self.last_error()) {
            ("succeeded", _) => Health::Ready,
            ("failed" | "canceled", None) => Health::Failed(detail),
            ("failed" | "canceled", Some(why)) => {
                Health::Failed(format!("{detail} ({})", why.shortened().message))
            }
            _ => Health::Busy(detail),
        }
    }
}

/// AKS reconciles a whole resource at once, so any `Succeeded` state is fully upgraded and can
/// serve as the roll marker. A resource in any other state has none.
fn roll_marker(health: &Health, marks: [&Option<String>; 3]) -> RollMarker {
    let mark = marks.map(|it| it.as_deref().unwrap_or_default()).join(" ");
    RollMarker((*health == Health::Ready).then_some(mark).into_iter().collect())
}

impl Cluster {
    pub fn region(&self) -> String {
        self.location.to_ascii_lowercase().replace(' ', "")
    }

    pub fn version(&self) -> Option<Version> {
        let it = &self.properties;
        resolved(&it.state, &it.current_kubernetes_version, &it.kubernetes_version)
    }

    pub fn pools(&self) -> &[Pool] {
        self.properties.agent_pool_profiles.as_ref().map_or(&[], |it| &it.rollable)
    }

    pub fn machine_pools(&self) -> &[Pool] {
        self.properties.agent_pool_profiles.as_ref().map_or(&[], |it| &it.of_machines)
    }

    /// Whether node auto-provisioning, which is AKS's own Karpenter, is turned on.
    pub fn provisions_nodes(&self) -> bool {
        self.properties.node_provisioning_profile["mode"] == "Auto"
    }

    pub fn has_long_term_support(&self) -> bool {
        is(&self.properties.support_plan, "AKSLongTermSupport")
    }

    pub fn pool(&self, name: &str) -> Option<&Pool> {
        self.pools().iter().find(|pool| pool.name == name)
    }

    pub fn minors_ahead_of(&self, pool: &Pool) -> u64 {
        pool.version().zip(self.version()).map_or(0, |(pool, own)| pool.minor().behind(own.minor()))
    }

    pub fn channel(&self) -> Option<&str> {
        let channel = self.properties.auto_upgrade_profile["upgradeChannel"].as_str();
        channel.filter(|it| !it.eq_ignore_ascii_case("none"))
    }

    pub fn is_stopped(&self) -> bool {
        self.properties.power_state["code"] == "Stopped"
    }

    pub fn observation(&self) -> Observation {
        let properties = &self.properties;
        let health = match properties.state.provisioning_state.as_str() {
            "Deleting" => Health::Stopped("AKS is deleting the cluster".into()),
            "Starting" => properties.state.health("the cluster"),
            _ if self.is_stopped() => Health::Stopped("The cluster is powered off at AKS".into()),
            _ => properties.state.health("the cluster"),
        };
        let uid = properties.resource_uid.as_deref().unwrap_or_default();
        // A failed upgrade of the whole cluster may record its error only on the cluster, and not
        // on the pools.
        let pool = |pool: &Pool| {
            let mut observed = pool.observed();
            observed.roll_failed |= observed.health.is_failed()
                && pool.state.last_error().is_none()
                && properties.state.failed_in_an_upgrade();
            observed
        };
        Observation {
            identity: format!("{}/{uid}", self.id.to_lowercase()),
            region: Some(self.region()),
            control_plane: ControlPlane {
                version: self.version(),
                generation: roll_marker(
                    &health,
                    [&self.e_tag, &properties.current_kubernetes_version, &None],
                ),
                health,
                ..ControlPlane::default()
            },
            pools: self.pools().iter().map(pool).collect(),
            pools_have_versions: true,
            unlisted_nodes: if self.provisions_nodes() || !self.machine_pools().is_empty() {
                UnlistedNodes::Possible
            } else {
                UnlistedNodes::Unlikely
            },
            addons: Vec::new(),
            not_understood: super::audit::cluster(self),
            auto_upgrades: self.channel().is_some_and(|it| !it.eq_ignore_ascii_case("node-image")),
        }
    }
}

impl Pool {
    pub fn version(&self) -> Option<Version> {
        resolved(&self.state, &self.current_orchestrator_version, &self.orchestrator_version)
    }

    pub fn is_spot(&self) -> bool {
        is(&self.scale_set_priority, "Spot")
    }

    pub fn is_legacy(&self) -> bool {
        is(&self.kind, "AvailabilitySet")
    }

    /// Whether AKS cordons and quarantines a node that it cannot drain. The owner has to release
    /// it.
    pub fn quarantines(&self) -> bool {
        self.upgrade_settings.as_ref().is_some_and(|it| is(&it.undrainable_node_behavior, "Cordon"))
    }

    pub fn has_failed(&self) -> bool {
        self.state.health("").is_failed()
    }

    /// AKS does not say what kind of operation was aborted, so any `Canceled` counts as a failed
    /// roll.
    fn roll_failed(&self) -> bool {
        let ends =
            parsed(&self.current_orchestrator_version).zip(parsed(&self.orchestrator_version));
        self.has_failed()
            && (self.state.provisioning_state.eq_ignore_ascii_case("canceled")
                || self.state.failed_in_an_upgrade()
                || ends.is_some_and(|(current, asked)| !current.reaches(&asked)))
    }

    fn shows_requested_version(&self) -> bool {
        parsed(&self.orchestrator_version).is_some_and(|asked| Some(asked) == self.version())
    }

    pub fn observed(&self) -> domain::Pool {
        let health = self.state.health(&format!("pool {}", self.name));
        domain::Pool {
            name: self.name.clone(),
            stopped_nodes: match self.scale_down_mode.as_deref() {
                _ if self.power_state["code"] == "Stopped" => domain::StoppedNodes::All,
                Some("Deallocate") => domain::StoppedNodes::ScaledDown,
                _ => domain::StoppedNodes::None,
            },
            version: self.version(),
            nodes: self.count,
            pace: self.pace().map(Box::new),
            soak: Default::default(),
            image_type: self.os_sku.clone(),
            image_release: self.node_image_version.clone(),
            roll_failed: self.roll_failed(),
            shows_failed_target: self.roll_failed() && self.shows_requested_version(),
            repaired_rolls: Vec::new(),
            generation: roll_marker(
                &health,
                [&self.e_tag, &self.current_orchestrator_version, &self.node_image_version],
            ),
            health,
        }
    }
}
