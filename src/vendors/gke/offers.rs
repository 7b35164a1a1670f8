//! The versions and images that GKE offers a cluster, and the rules for planning its upgrade.

use super::{address::Address, lookups::ClusterState, pace, rollback, wire};
use crate::{
    domain::{
        ImageOffer, Minor, Notice, Occasion, Offer, Offers, PaceWrites, PoolMoves, Skew,
        VendorRules, Version,
    },
    vendors::gaps,
};

pub const RULES: VendorRules = VendorRules {
    skew: Skew::Minors(2),
    image_with_version: true,
    pace_writes: PaceWrites::Separate,
    rollback: Some(rollback::RULES),
    ..VendorRules::POOL_BY_POOL
};

const DOCKER_IMAGES: [&str; 4] = ["COS", "UBUNTU", "WINDOWS_LTSC", "WINDOWS_SAC"];
const LAST_MINOR_WITH_DOCKER: Minor = Minor::v1(23);
pub const BLOCKED_DRAIN: &str =
    "GKE honours PodDisruptionBudgets for one hour on each node, and then evicts by force.";
const SHORT_HISTORY: &str = "GKE lists operations for only 12 days, and none of those replaced all their nodes. A roll that failed before then may have left older nodes, which only kubectl get nodes shows.";

pub fn rules(cluster: &wire::Cluster) -> VendorRules {
    VendorRules {
        pool_moves: if cluster.autopilot.enabled { PoolMoves::Never } else { PoolMoves::AnyMinors },
        ..RULES
    }
}

pub fn offers(address: Address, state: &ClusterState, config: &wire::ServerConfig) -> Offers {
    let cluster = &state.cluster;
    // `validMasterVersions` has more versions than any release channel, and GKE refuses those that
    // are not in the cluster's channel.
    let channel = match cluster.release_channel.channel.as_str() {
        "" | "UNSPECIFIED" => None,
        own => Some(
            config
                .channels
                .iter()
                .find(|it| it.channel == own)
                .map_or(&[][..], |it| &it.valid_versions),
        ),
    };
    let listed = channel.unwrap_or(&config.valid_master_versions);
    super::audit::offers(listed, config);
    let control_plane: Vec<_> = released(listed).collect();
    // Pools are also limited to the channel's versions, for each minor that the channel still has.
    let current = cluster.current_master_version.parse().ok();
    let keeps_to_channel = |version: &Version| {
        let mut of_minor =
            control_plane.iter().filter(|it| it.minor() == version.minor()).peekable();
        channel.is_none()
            || of_minor.peek().is_none()
            || of_minor.chain(&current).any(|it| it == version)
    };
    let mut notices = notices(address, cluster);
    if channel.is_some_and(<[_]>::is_empty) {
        let message = "GKE lists no versions for this cluster's release channel.";
        notices.push(Notice::new(Occasion::AnyPlan, "channel_not_listed", message));
    }
    notices.extend(gaps::unreadable_offers(listed));
    // On Autopilot, Google is responsible for finishing a roll.
    let may_hide_a_failure = !state.has_full_history && !cluster.autopilot.enabled;
    let unproven = (state.observed.pools.iter())
        .filter(|it| may_hide_a_failure && it.generation.0.is_empty() && !it.roll_failed);
    Offers {
        unproven_pools: unproven.map(|it| (it.name.clone(), SHORT_HISTORY.to_owned())).collect(),
        pools: released(&config.valid_node_versions).filter(keeps_to_channel).collect(),
        control_plane: control_plane.into_iter().map(Offer::stable).collect(),
        images: images(&config.valid_image_types),
        pace_limits: cluster
            .node_pools
            .iter()
            .map(|it| (it.name.clone(), pace::limits(it)))
            .collect(),
        two_step: Some(rollback::TWO_STEP),
        notices,
        refusal: (cluster.enable_kubernetes_alpha)
            .then(|| "GKE cannot upgrade an alpha cluster.".into()),
        ..Offers::default()
    }
}

/// Builds marked `+preview` are for alpha clusters.
fn released(versions: &[String]) -> impl Iterator<Item = Version> {
    let released = versions.iter().filter(|it| !it.ends_with("+preview"));
    released.filter_map(|it| it.parse().ok())
}

/// GKE still lists the Docker image types for minors that refuse them. Custom images are left out,
/// so that no pool is moved to or from one.
fn images(valid: &[String]) -> Vec<ImageOffer> {
    let valid: Vec<_> = valid.iter().map(|name| name.to_ascii_uppercase()).collect();
    let unlisted = DOCKER_IMAGES.into_iter().filter(|name| !valid.iter().any(|it| it == name));
    let image = |name: &str| ImageOffer {
        name: name.to_owned(),
        alias: name.strip_suffix("_CONTAINERD").map(str::to_owned),
        family: if name.starts_with("WINDOWS_") { "windows" } else { "linux" }.to_owned(),
        last_minor: DOCKER_IMAGES.contains(&name).then_some(LAST_MINOR_WITH_DOCKER),
        selectable: valid.iter().any(|it| it == name),
        ..ImageOffer::default()
    };
    let stock = valid.iter().map(String::as_str).filter(|name| !name.starts_with("CUSTOM"));
    stock.chain(unlisted).map(image).collect()
}

fn notices(address: Address, cluster: &wire::Cluster) -> Vec<Notice> {
    let notices = [
        (true, Occasion::NodesRoll, "blocked_drain", BLOCKED_DRAIN),
        (
            address.zones_region().is_some(),
            Occasion::ControlPlaneMoves,
            "api_downtime",
            "This cluster is zonal, so its Kubernetes API is down for part of each control-plane step.",
        ),
        (
            cluster.autopilot.enabled,
            Occasion::AnyPlan,
            "vendor_moves_nodes",
            "This is an Autopilot cluster. Only its control plane is upgraded; GKE upgrades the nodes later.",
        ),
        (
            cluster.node_pools.iter().any(|it| it.management.auto_upgrade),
            Occasion::ControlPlaneMoves,
            "auto_upgrade",
            "GKE upgrades some of these pools by itself, and may start on them once the control plane has moved.",
        ),
    ];
    let mut notices = Notice::those_that_apply(notices);
    notices.extend(cluster.id.is_empty().then(gaps::no_identity));
    let has_unlisted_nodes = cluster.node_pools.is_empty() && cluster.current_node_count > Some(0);
    notices.extend(has_unlisted_nodes.then(gaps::no_pools));
    notices
}
