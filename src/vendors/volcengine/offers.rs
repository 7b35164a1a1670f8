//! What VKE offers. It has no call that lists versions, so the minors are a table.

use chrono::NaiveDate;
use serde_json::Value;

use super::{reading::Look, wire::NodePool};
use crate::{
    domain::{
        Barrier, Minor, Moves, Notice, Occasion, Offer, Offers, Patches, PoolMoves, Releases,
        Resumes, Rules, Skew, Succession, VendorSupport, Version, day,
    },
    vendors::{BadAccount, connector::Setup},
};

const MINORS: [u64; 8] = [20, 24, 26, 28, 30, 32, 34, 36];
/// BytePlus's ends of service. Where it gives only a month, this is its first day.
const BYTEPLUS_ENDS: [(u64, NaiveDate); 7] = [
    (24, day(2025, 4, 30)),
    (26, day(2026, 3, 9)),
    (28, day(2026, 6, 30)),
    (30, day(2027, 4, 30)),
    (32, day(2028, 4, 1)),
    (34, day(2028, 5, 1)),
    (36, day(2028, 6, 1)),
];
const MOST_NODES_IN_A_CALL: usize = 2000;
const NEEDS_CONTAINERD_2: Minor = Minor::v1(36);

/// The built-in table, unless the account has its own.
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
            r#"minors lists every minor that the vendor has, as text: ["1.32", "1.34"]"#,
        )
    })?;
    minors.sort();
    Ok(minors)
}

pub fn support_at_byteplus(minor: Minor) -> Option<VendorSupport> {
    let (_, ends) = BYTEPLUS_ENDS.into_iter().find(|(listed, _)| Minor::v1(*listed) == minor)?;
    Some(VendorSupport { minor: minor.into(), ends, extended_until: None })
}

pub fn rules(minors: &[Minor]) -> Rules {
    Rules {
        moves: Moves::ControlPlane,
        pool_moves: PoolMoves::AnyMinors,
        patches: Patches::Unnamed,
        succession: Succession::Table(minors.to_vec()),
        skew: Skew::Level,
        releases: Releases::Never,
        image_with_version: false,
        resumes: Resumes::Never,
        rolls_unread_pools: true,
    }
}

pub fn offers(look: &Look, minors: &[Minor]) -> Offers {
    let kind = look.cluster.kind.as_deref().filter(|it| ["Registered", "OnPremise"].contains(it));
    let no_reimage = "Volcengine cannot re-image existing nodes. It can only give nodes that are added later another image.";
    let stuck = |pool: &NodePool| Some((pool.name.clone(), why_stuck(look, pool)?));
    Offers {
        control_plane: minors.iter().map(|minor| Offer::stable((*minor).into())).collect(),
        refusal: kind.map(|kind| {
            format!("Volcengine does not run this cluster's control plane; its type is {kind}.")
        }),
        barriers: look.pools.iter().filter_map(|pool| old_runtime(look, pool)).collect(),
        fixed_pools: look.pools.iter().filter_map(stuck).collect(),
        fixed_images: look
            .pools
            .iter()
            .map(|it| (it.name.clone(), no_reimage.to_owned()))
            .collect(),
        notices: Notice::those_that_apply([
            (
                true,
                Occasion::NodesRoll,
                "blocked_drain",
                "Volcengine upgrades each node where it stands, one at a time. Pods may restart, and it promises neither a drain nor to honour disruption budgets.",
            ),
            (
                true,
                Occasion::ControlPlaneMoves,
                "kubelet_settings_lost",
                "Custom kubelet settings at the cluster's level are lost. Volcengine advises a day between minors, and Kratchet does not wait.",
            ),
            (
                true,
                Occasion::ControlPlaneMoves,
                "terraform_replaces",
                "If Terraform pins this cluster's old minor, its next plan destroys the cluster. Change kubernetes_version there once this has ended.",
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
        ]),
        ..Offers::default()
    }
}

fn why_stuck(look: &Look, pool: &NodePool) -> Option<String> {
    if look.nodes_of(pool).count() > MOST_NODES_IN_A_CALL {
        return Some(format!(
            "Volcengine upgrades at most {MOST_NODES_IN_A_CALL} nodes in a call."
        ));
    }
    if pool.status.phase == "Failed" {
        return Some(format!("it is {}. Repair it first.", pool.status.words()));
    }
    let is_at_rest = |phase: &str| matches!(phase, "Running" | "Failed");
    let node = look.nodes_of(pool).find(|it| {
        is_at_rest(&it.status.phase)
            && !it.status.is_ok()
            && !it.status.has("ClusterVersionUpgrading")
    })?;
    Some(format!(
        "node {} is {}, and Volcengine upgrades only healthy nodes. Uncordon, repair or remove it.",
        node.name(),
        node.status.words()
    ))
}

fn old_runtime(look: &Look, pool: &NodePool) -> Option<Barrier> {
    let runtime = pool.kubernetes_config["Runtime"]["Version"].as_str()?;
    let is_in_the_way = runtime.trim_start_matches('v').starts_with("1.")
        && look.nodes_of(pool).next().is_some()
        && look.cluster.version()?.minor() < NEEDS_CONTAINERD_2;
    is_in_the_way.then(|| Barrier {
        minor: NEEDS_CONTAINERD_2,
        why: format!("pool {} runs containerd {runtime}, and {NEEDS_CONTAINERD_2} needs containerd 2. Upgrade the runtime at Volcengine first.", pool.name),
    })
}
