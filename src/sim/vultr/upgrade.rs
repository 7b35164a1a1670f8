//! Vultr's upgrade call: which requests Vultr accepts, and which are violations.

use axum::http::StatusCode;

use super::{
    documents::{ACTIVE, shown_version},
    errors,
    switches::{NODE_IDS, SAME_VERSION_CALL, VERSION_FIELD},
};
use crate::sim::{
    change::Change,
    client_rules::{self, Attempt, Code, Violation},
    fleet::Fleet,
    model::Cluster,
    vendor::{Call, Reply},
    version::Version,
    work::{Initiator, Work},
};

const TARGET: &str = "upgrade_version";
/// Vultr's own Node client repeats the path parameter in the body.
const ALLOWED_FIELDS: &[&str] = &[TARGET, "vke-id"];

pub fn change(cluster: &Cluster, version: Version) -> Change {
    let keeps_node_ids = cluster.switches.is(&NODE_IDS, "kept");
    Change::WholeCluster { version, keeps_node_ids, image_release: None, skipped_pools: Vec::new() }
}

/// The offered versions that are newer than the reported one, oldest first.
pub fn offers<'a>(fleet: &Fleet, cluster: &'a Cluster) -> Vec<&'a Version> {
    let running = shown_version(fleet, cluster);
    let mut offers: Vec<_> = cluster.offered.iter().collect();
    offers.retain(|offer| offer.is_newer_than(running));
    offers.sort();
    offers
}

/// The operation that the call starts. `Err` holds the response when it starts none.
pub fn accept(
    call: &Call,
    fleet: &Fleet,
    cluster: &Cluster,
    blocking_pdb: Option<&str>,
) -> Result<Work, Reply> {
    let body = call.json().unwrap_or_default();
    let target = body[TARGET]
        .as_str()
        .filter(|_| call.has_content_type("application/json"))
        .ok_or_else(|| errors::usual(StatusCode::BAD_REQUEST))?;
    let is_forced_inactive = cluster.forced_status.iter().any(|status| status != ACTIVE);
    if fleet.is_busy(cluster) || is_forced_inactive {
        return Err(errors::busy(cluster));
    }
    let version = valid_target(fleet, cluster, target)?;
    preflight(cluster, blocking_pdb)?;
    let change = change(cluster, version.clone());
    Ok(Work::new(cluster, change, Initiator::Client))
}

fn valid_target<'a>(
    fleet: &Fleet,
    cluster: &'a Cluster,
    target: &str,
) -> Result<&'a Version, Reply> {
    if cluster.switches.is(&VERSION_FIELD, "empty") {
        return Err(errors::usual(StatusCode::UNPROCESSABLE_ENTITY));
    }
    if target == cluster.version.as_str() {
        return match cluster.switches.get(&SAME_VERSION_CALL) {
            "refused" if !cluster.half_upgraded => Err(errors::invalid_version(cluster)),
            "ignored" if !cluster.half_upgraded => Err(Reply::empty(StatusCode::ACCEPTED)),
            _ => Ok(&cluster.version),
        };
    }
    let mut offers = offers(fleet, cluster).into_iter();
    offers.find(|offer| offer.as_str() == target).ok_or_else(|| errors::invalid_version(cluster))
}

fn preflight(cluster: &Cluster, blocking_pdb: Option<&str>) -> Result<(), Reply> {
    let pdb = blocking_pdb
        .map(|name| format!("check pdb {name}: does not allow disruptions (allowed: 0)"));
    let single_node = (cluster.node_count() == 1)
        .then(|| "check cluster ready-nodes: single node cluster".to_owned());
    let failed: Vec<_> = pdb.into_iter().chain(single_node).collect();
    if failed.is_empty() { Ok(()) } else { Err(errors::failed_preflight(cluster, &failed)) }
}

pub fn violations(call: &Call, fleet: &Fleet, cluster: Option<&Cluster>) -> Vec<Violation> {
    let body = call.json().unwrap_or_default();
    let mut found = client_rules::forbidden_fields(&body, ALLOWED_FIELDS);
    let Some(cluster) = cluster else { return found };
    let target = body[TARGET].as_str().and_then(|text| text.parse().ok());
    match target.filter(|version| is_exact(cluster, version)) {
        Some(version) => {
            // Vultr may not offer the next minor, so the nearest minor on offer counts as one hop.
            let hops = cluster.offered.iter().map(|it| it.minors_ahead_of(&cluster.version));
            let attempt = Attempt {
                cluster,
                change: &change(cluster, version),
                effective_version: &cluster.version,
                max_hop: hops.filter(|hop| *hop > 0).min().unwrap_or(1),
                max_skew: None,
                is_stale: false,
            };
            found.extend(attempt.violations(fleet));
        }
        None => {
            let message =
                format!("`upgrade_version` {} is not a full version like v1.33.0+1", body[TARGET]);
            found.push(Code::InexactVersion.because(message));
        }
    }
    found
}

fn is_exact(cluster: &Cluster, version: &Version) -> bool {
    let is_spelt_in_full = version.as_str().starts_with('v') && version.as_str().contains('+');
    is_spelt_in_full || cluster.offered.contains(version) || cluster.version == *version
}
