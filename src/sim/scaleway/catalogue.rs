//! A region's list of Kubernetes versions, with their support dates.

use std::collections::BTreeSet;

use chrono::{Months, NaiveDate, Utc};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{NAME, errors, region::Region, switches::WITHDRAWN_VERSION_STATUS};
use crate::sim::{vendor::Reply, version::Version};

/// How long Scaleway supports a minor after its release.
const SUPPORT: Months = Months::new(14);

#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SupportEnds {
    deprecated: NaiveDate,
    end_of_life: NaiveDate,
}

impl Default for SupportEnds {
    fn default() -> SupportEnds {
        let today = Utc::now().date_naive();
        SupportEnds { deprecated: today + Months::new(8), end_of_life: today + Months::new(10) }
    }
}

pub fn list(region: Region) -> Value {
    let entries = listed(region).into_iter().map(|version| entry(region, version));
    json!({ "versions": entries.collect::<Value>() })
}

pub fn get(region: Region, name: &str) -> Result<Value, Reply> {
    let serves_withdrawn = region.fleet.account_switch(NAME, &WITHDRAWN_VERSION_STATUS) == "200";
    let served = if serves_withdrawn { known(region) } else { listed(region) };
    let version = served.into_iter().find(|version| version.as_str() == name);
    version.map(|version| entry(region, version)).ok_or_else(|| errors::not_found("version", name))
}

/// The newest patch of each minor that has not reached its end of life, newest first.
fn listed(region: Region<'_>) -> Vec<&Version> {
    let (mut versions, today) = (known(region), Utc::now().date_naive());
    versions.dedup_by_key(|version| version.minor());
    versions.retain(|version| today < support_ends(region, version).end_of_life);
    versions
}

/// Every version that a cluster or pool in the region runs or is offered, newest first.
fn known(region: Region<'_>) -> Vec<&Version> {
    let versions = region.clusters().flat_map(|view| {
        let pools = view.cluster.pools.iter().map(|pool| &pool.settled.version);
        pools.chain(&view.cluster.offered).chain([&view.cluster.version])
    });
    BTreeSet::from_iter(versions).into_iter().rev().collect()
}

pub fn entry(region: Region, version: &Version) -> Value {
    let SupportEnds { deprecated, end_of_life } = support_ends(region, version);
    let midnight = |date: NaiveDate| format!("{date}T00:00:00Z");
    json!({
        "name": version,
        "label": format!("Kubernetes {version}"),
        "region": region.name,
        "released_at": end_of_life.checked_sub_months(SUPPORT).map(midnight),
        "deprecated_at": midnight(deprecated),
        "end_of_life_at": midnight(end_of_life),
        "available_cnis": ["cilium", "calico"],
        "available_container_runtimes": ["containerd"],
        "available_feature_gates": [],
        "available_admission_plugins": [],
        "available_kubelet_args": {},
    })
}

fn support_ends(region: Region, version: &Version) -> SupportEnds {
    region.setups.support_ends(region.name, &version.minor())
}
