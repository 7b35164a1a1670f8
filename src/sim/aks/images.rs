//! Operating systems and the names of their node images.

use std::ops::RangeInclusive;

use super::view::View;
use crate::sim::{
    model::{Pool, Template},
    version::Version,
};

pub const DEFAULT_SKU: &str = "Ubuntu";
pub const DEFAULT_RELEASE: &str = "202604.13.0";
const ANY_MINOR: RangeInclusive<u32> = 0..=999;
/// Each `osSKU`, with the range of Kubernetes 1.x minors that it has images for.
const SKUS: [(&str, RangeInclusive<u32>); 8] = [
    ("Ubuntu", ANY_MINOR),
    ("Ubuntu2204", 25..=36),
    ("Ubuntu2404", 32..=38),
    ("AzureLinux", ANY_MINOR),
    ("AzureLinux3", 28..=36),
    ("CBLMariner", ANY_MINOR),
    ("Windows2019", 14..=32),
    ("Windows2022", 23..=36),
];

pub fn known_sku(spelling: &str) -> Option<&'static str> {
    SKUS.into_iter().map(|(sku, _)| sku).find(|sku| sku.eq_ignore_ascii_case(spelling))
}

pub fn is_windows(sku: &str) -> bool {
    sku.starts_with("Windows")
}

pub fn sku<'a>(view: View, pool: &Pool, template: &'a Template) -> &'a str {
    match template.image_type.as_deref().unwrap_or(DEFAULT_SKU) {
        DEFAULT_SKU if view.options.windows_pools.contains(&pool.name) => "Windows2022",
        sku => sku,
    }
}

pub fn os_type(view: View, pool: &Pool) -> &'static str {
    if is_windows(sku(view, pool, &pool.settled)) { "Windows" } else { "Linux" }
}

pub fn exists(sku: &str, version: &Version, is_fips: bool) -> bool {
    let covers = |minors: &RangeInclusive<u32>| {
        version.is_at_least(1, *minors.start()) && !version.is_at_least(1, minors.end() + 1)
    };
    let is_in_range = SKUS.iter().all(|(known, minors)| *known != sku || covers(minors));
    is_in_range && !(is_fips && sku == "Ubuntu2404")
}

/// The newest image release for a pool. It is never older than the release of any pool with the
/// same SKU, because that release must already have been published.
pub fn latest_release(view: View, pool: &Pool) -> Option<String> {
    let latest = view.options.latest_image_release.as_deref().unwrap_or(DEFAULT_RELEASE);
    let own = sku(view, pool, &pool.settled);
    let alike = view.cluster.pools.iter().filter(|other| sku(view, other, &other.settled) == own);
    let in_use = alike.filter_map(|other| other.settled.image_release.as_deref());
    in_use.chain([latest]).max().map(str::to_owned)
}

/// The `nodeImageVersion`. For a SKU without a number, such as `Ubuntu`, the OS release depends on
/// the Kubernetes version.
pub fn name(view: View, pool: &Pool, template: &Template) -> String {
    let is_fips = view.options.fips_pools.contains(&pool.name);
    let family = match sku(view, pool, template) {
        "Ubuntu" if template.version.is_at_least(1, 35) && !is_fips => "Ubuntu-2404gen2containerd",
        "Ubuntu2404" => "Ubuntu-2404gen2containerd",
        "Ubuntu" if is_fips && !template.version.is_at_least(1, 35) => {
            "Ubuntu-2004gen2fipscontainerd"
        }
        "Ubuntu" | "Ubuntu2204" if is_fips => "Ubuntu-2204gen2fipscontainerd",
        "Ubuntu" | "Ubuntu2204" => "Ubuntu-2204gen2containerd",
        "AzureLinux" if !template.version.is_at_least(1, 32) => "AzureLinux-V2gen2",
        "AzureLinux" | "AzureLinux3" => "AzureLinux-V3gen2",
        "CBLMariner" => "CBLMariner-V2gen2",
        "Windows2019" => "Windows-2019-containerd",
        "Windows2022" => "Windows-2022-containerd",
        other => other,
    };
    format!("AKS{family}-{}", template.image_release.as_deref().unwrap_or(DEFAULT_RELEASE))
}
