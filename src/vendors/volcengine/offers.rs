//! The versions that VKE offers, and the rules and warnings for planning an upgrade. VKE has no
//! call that lists versions, so the minors come from a built-in table or the account's settings.

use chrono::NaiveDate;
use serde_json::Value;

use super::{
    reading::ClusterState,
    wire::{Node, NodePool},
};
use crate::{
    domain::{
        Barrier, Minor, Notice, Occasion, Offer, Offers, Patches, Resumes, Succession, VendorRules,
        VendorSupport, Version, day, first_few, text::quoted,
    },
    vendors::{BadAccount, connector::Setup},
};

pub const RULES: VendorRules = VendorRules {
    patches: Patches::Unnamed,
    // Each region publishes its own table.
    succession: Succession::Table(Vec::new()),
    resumes: Resumes::Never,
    rolls_unread_pools: true,
    ..VendorRules::POOL_BY_POOL
};

const MINORS: [u64; 8] = [20, 24, 26, 28, 30, 32, 34, 36];
/// BytePlus's end-of-service dates. Where it gives only a month, the first day of that month is
/// used.
const BYTEPLUS_ENDS: [(u64, NaiveDate); 7] = [
    (24, day(2025, 4, 30)),
    (26, day(2026, 3, 9)),
    (28, day(2026, 6, 30)),
    (30, day(2027, 4, 30)),
    (32, day(2028, 4, 1)),
    (34, day(2028, 5, 1)),
    (36, day(2028, 6, 1)),
];
pub const RUN_BY_VOLCENGINE: [&str; 2] = ["Managed", "Standard"];
pub const RUN_ELSEWHERE: [&str; 2] = ["Registered", "OnPremise"];
const MAX_NODES_PER_CALL: usize = 2000;
const NEEDS_CONTAINERD_2: Minor = Minor::v1(36);

/// The account's `minors` setting, or else the built-in table.
pub fn minors(setup: &Setup) -> Result<Vec<Minor>, BadAccount> {
    let Some(own) = setup.settings.get("minors").filter(|it| !it.is_null()) else {
        return Ok(MINORS.map(Minor::v1).to_vec());
    };
    let minor = |text: &Value| {
        Some(text.as_str()?.parse::<Version>().ok().filter(|it| !it.has_patch())?.minor())
    };
    let minors: Option<Vec<_>> = own.as_array().and_then(|list| list.iter().map(minor).collect());
    let mut minors = minors.filter(|it| !it.is_empty()).ok_or_else(|| {
        BadAccount::at(
            "/settings/minors",
            r#"minors must list every minor that the vendor has, as strings: ["1.32", "1.34"]"#,
        )
    })?;
    minors.sort();
    Ok(minors)
}

pub fn support_at_byteplus(minor: Minor) -> Option<VendorSupport> {
    let (_, ends) = BYTEPLUS_ENDS.into_iter().find(|(listed, _)| Minor::v1(*listed) == minor)?;
    Some(VendorSupport::new(minor, ends, None))
}

pub fn rules(minors: &[Minor]) -> VendorRules {
    VendorRules { succession: Succession::Table(minors.to_vec()), ..RULES }
}

pub fn offers(state: &ClusterState, minors: &[Minor]) -> Offers {
    let kind = state.cluster.kind.as_deref().filter(|it| RUN_ELSEWHERE.contains(it));
    let no_reimage = "Volcengine cannot re-image existing nodes. It can only give nodes that are added later another image.";
    let not_upgradable =
        |pool: &NodePool| Some((pool.name.clone(), why_not_upgradable(state, pool)?));
    Offers {
        control_plane: minors.iter().map(|minor| Offer::stable((*minor).into())).collect(),
        refusal: kind.map(|kind| {
            format!("Volcengine does not run this cluster's control plane; its type is {kind}.")
        }),
        barriers: state.pools.iter().filter_map(|pool| old_runtime(state, pool)).collect(),
        fixed_pools: state.pools.iter().filter_map(not_upgradable).collect(),
        fixed_images: state
            .pools
            .iter()
            .map(|it| (it.name.clone(), no_reimage.to_owned()))
            .collect(),
        notices: unreadable_parts(state).into_iter().chain(Notice::those_that_apply([
            (
                true,
                Occasion::NodesRoll,
                "blocked_drain",
                "Volcengine upgrades each node in place, one at a time. Pods may restart, and Volcengine does not promise to drain nodes or to honour PodDisruptionBudgets.",
            ),
            (
                true,
                Occasion::ControlPlaneMoves,
                "kubelet_settings_lost",
                "Cluster-level custom kubelet settings are lost. Volcengine advises waiting a day between minor upgrades, but Kratchet does not wait.",
            ),
            (
                true,
                Occasion::ControlPlaneMoves,
                "terraform_replaces",
                "If Terraform pins this cluster's old minor, its next plan destroys the cluster. Update kubernetes_version in Terraform once this upgrade has ended.",
            ),
            (
                true,
                Occasion::Reaching(Minor::v1(24)),
                "restart_cello",
                "With VPC-CNI, restart the cello DaemonSet after the move to 1.24.",
            ),
            (
                true,
                Occasion::Reaching(Minor::v1(30)),
                "conntrack_lowered",
                "The move to 1.30 can lower conntrack_max on the nodes.",
            ),
            (
                true,
                Occasion::Reaching(NEEDS_CONTAINERD_2),
                "needs_cgroup_v2",
                "1.36 needs cgroup v2 on every node, which the API does not show.",
            ),
        ])).collect(),
        ..Offers::default()
    }
}

/// Warnings about what a plan cannot take into account.
fn unreadable_parts(state: &ClusterState) -> Vec<Notice> {
    let mut notices = Vec::new();
    let is_in_no_pool = |node: &&Node| state.pools.iter().all(|pool| pool.id != node.node_pool_id);
    let strays: Vec<_> =
        state.nodes.iter().filter(is_in_no_pool).map(|it| it.name().to_owned()).collect();
    if !strays.is_empty() {
        let message = format!(
            "These nodes are in no pool that Volcengine lists, so no step upgrades them: {}.",
            first_few(&strays)
        );
        notices.push(Notice::new(Occasion::AnyPlan, "nodes_in_no_pool", message));
    }
    let is_unread = |pool: &&NodePool| runtime(pool).is_none() && state.nodes_of(pool).count() > 0;
    let unread: Vec<_> = state.pools.iter().filter(is_unread).map(|it| it.name.clone()).collect();
    if !unread.is_empty() {
        let message = format!(
            "{NEEDS_CONTAINERD_2} needs containerd 2, and the runtime of these pools cannot be read: {}.",
            first_few(&unread)
        );
        notices.push(Notice::new(
            Occasion::Reaching(NEEDS_CONTAINERD_2),
            "runtime_unknown",
            message,
        ));
    }
    let is_known = |kind: &&str| RUN_BY_VOLCENGINE.contains(kind) || RUN_ELSEWHERE.contains(kind);
    if let Some(kind) = state.cluster.kind.as_deref().filter(|kind| !is_known(kind)) {
        let message = format!(
            "The cluster's type, {}, is not one that Volcengine is known to upgrade.",
            quoted(kind)
        );
        notices.push(Notice::new(Occasion::AnyPlan, "cluster_type_unknown", message));
    }
    notices
}

/// The major version of a pool's container runtime, and its version in full.
fn runtime(pool: &NodePool) -> Option<(u64, &str)> {
    let version = pool.kubernetes_config["Runtime"]["Version"].as_str()?;
    Some((version.trim_start_matches('v').split('.').next()?.parse().ok()?, version))
}

/// The reason why a pool cannot be upgraded, if any. The planner puts the pool's name before it.
fn why_not_upgradable(state: &ClusterState, pool: &NodePool) -> Option<String> {
    if state.nodes_of(pool).count() > MAX_NODES_PER_CALL {
        return Some(format!("Volcengine upgrades at most {MAX_NODES_PER_CALL} nodes in a call."));
    }
    if pool.status.phase == "Failed" {
        return Some(format!("it is {}. Repair it first.", pool.status.words()));
    }
    let is_idle = |phase: &str| matches!(phase, "Running" | "Failed");
    let node = state.nodes_of(pool).find(|it| {
        is_idle(&it.status.phase) && !it.status.is_ok() && !it.status.has("ClusterVersionUpgrading")
    })?;
    Some(format!(
        "node {} is {}, and Volcengine upgrades only healthy nodes. Uncordon, repair or remove it.",
        node.name(),
        node.status.words()
    ))
}

fn old_runtime(state: &ClusterState, pool: &NodePool) -> Option<Barrier> {
    let (major, runtime) = runtime(pool)?;
    let is_in_the_way = major < 2
        && state.nodes_of(pool).next().is_some()
        && state.cluster.version()?.minor() < NEEDS_CONTAINERD_2;
    is_in_the_way.then(|| Barrier {
        minor: NEEDS_CONTAINERD_2,
        why: format!("pool {} runs containerd {runtime}, and {NEEDS_CONTAINERD_2} needs containerd 2. Upgrade the runtime at Volcengine first.", pool.name),
    })
}
