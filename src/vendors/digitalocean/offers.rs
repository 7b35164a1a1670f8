//! DigitalOcean's rules, and what it offers one cluster.

use serde_json::Value;

use super::wire::Cluster;
use crate::{
    domain::{Notice, Occasion, Offers, Resumes, Survey, VendorRules, Version},
    vendors::{catalogue::NextHops, gaps},
};

pub const RULES: VendorRules =
    VendorRules { newest_patch_first: true, resumes: Resumes::Never, ..VendorRules::WHOLE_CLUSTER };

const PACE_IS_FIXED: &str = "DigitalOcean has only the cluster's surge_upgrade, which Kratchet does not change. Leave pace out.";

/// `offered` has the cluster's own upgrades, and `catalogue` the versions for new clusters.
pub fn survey(cluster: &Cluster, offered: &[String], catalogue: &[String]) -> Survey {
    let observed = cluster.observation();
    let not_understood = gaps::unreadable_offers(offered.iter().chain(catalogue));
    let next =
        NextHops { current: observed.control_plane.version.as_ref(), offered: parsed(offered) };
    let pools = observed.pools.iter();
    let offers = Offers {
        control_plane: next.followed_by(parsed(catalogue)),
        notices: notices(cluster).into_iter().chain(not_understood).collect(),
        pace_limits: pools.map(|it| (it.name.clone(), Err(PACE_IS_FIXED.to_owned()))).collect(),
        ..Offers::default()
    };
    Survey { observed, offers, rules: RULES, memo: Value::Null }
}

fn parsed(slugs: &[String]) -> Vec<Version> {
    gaps::parse_offers(Some(slugs)).0
}

/// False also for a minor that the catalogue no longer has, whose newest patch is then unknown.
pub fn is_newest_patch(version: &Version, catalogue: &[String]) -> bool {
    let of_minor = parsed(catalogue).into_iter().filter(|it| it.minor() == version.minor());
    of_minor.max().is_some_and(|newest| newest <= *version)
}

fn notices(cluster: &Cluster) -> Vec<Notice> {
    Notice::those_that_apply([
        (
            true,
            Occasion::NodesRoll,
            "blocked_drain",
            "DigitalOcean honours PodDisruptionBudgets for 15 minutes on each node, and then deletes its pods by force.",
        ),
        (
            true,
            Occasion::NodesRoll,
            "node_addresses_change",
            "DigitalOcean replaces every node with a new machine, so the nodes' IP addresses change and their local disks are lost.",
        ),
        (
            true,
            Occasion::ControlPlaneMoves,
            "terraform_replaces",
            "If Terraform pins this cluster's old version, its next plan destroys the cluster. Update version in Terraform once this upgrade has ended, or add it to ignore_changes.",
        ),
        (
            !cluster.has_surge(),
            Occasion::NodesRoll,
            "no_surge",
            "The cluster's surge_upgrade is off, so each node is drained before its replacement exists. Kratchet does not change that.",
        ),
        (
            cluster.ha != Some(true),
            Occasion::ControlPlaneMoves,
            "api_downtime",
            "The control plane is not highly available, so the Kubernetes API is away for some minutes in each hop.",
        ),
    ])
}
