//! APIs that are in use, and that the target removes.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{APIGroup, APIGroupList, ObjectMeta};
use serde::Deserialize;
use serde_json::Value;

use super::{
    Inside, Unseen,
    client::{List, segment},
    findings::Findings,
    removals::{COMPLETE_UP_TO, REMOVALS, Removal},
};
use crate::domain::{Check, CheckCode, CheckStatus, Minor, Time, Version};

const GAUGE: &str = "apiserver_requested_deprecated_apis{";
const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

pub(super) async fn calls(inside: &Inside, target: Minor, now: Time) -> Result<Check, Unseen> {
    let page = inside.text("/metrics").await?;
    let page = String::from_utf8_lossy(&page);
    if !page.contains("apiserver_") {
        return Err(Unseen::Because("The cluster's /metrics is not an API server's".into()));
    }
    let series = page.split(GAUGE).skip(1).filter_map(|rest| Some(rest.split_once('}')?.0));
    let mut findings = Findings::new();
    series.for_each(|labels| findings.add(removed_call(labels, target)));
    let mut findings = findings.conclude()?;
    findings.dedup();
    let advice = "Find the caller in the audit log, under k8s.io/deprecated, and update it. The API server remembers a call until it restarts, so waive this check once that is done.";
    let clean = format!(
        "The API server that answered has had no call to an API that {target} lacks. It knows only its own calls, since it started."
    );
    Ok(CheckCode::RemovedApiCalls.finds(&findings, advice, &clean, now))
}

/// The finding for one series of the gauge, if `target` lacks its API.
fn removed_call(labels: &str, target: Minor) -> Result<Option<String>, Unseen> {
    // To Prometheus a label that is missing is empty, as the core API's group is.
    let label = |name| {
        let mut labels = labels.split(',').map(str::trim);
        let value =
            labels.find_map(|it| it.strip_prefix(name)?.strip_prefix("=\"")?.strip_suffix('"'));
        value.unwrap_or_default()
    };
    let api = format!("{}/{}", label("group"), label("version"));
    let call =
        format!("Something has called {} in {}", label("resource"), api.trim_start_matches('/'));
    let removed = match label("removed_release") {
        // It is deprecated, and no removal is planned.
        "" => return Ok(None),
        release => release.parse::<Version>().map_err(|_| {
            Unseen::Because(format!(
                "{call:.200}, and the release that removes it is not understood"
            ))
        })?,
    };
    Ok((removed.minor() <= target).then(|| format!("{call}, which {removed} removes")))
}

pub(super) async fn manifests(
    inside: &Inside,
    (from, to): (Minor, Minor),
    now: Time,
) -> Result<Check, Unseen> {
    let mut findings = Findings::new();
    for removal in REMOVALS.iter().filter(|it| from < it.minor && it.minor <= to) {
        findings.add(applied_with(inside, removal).await);
    }
    let findings = findings.conclude()?;
    if findings.is_empty() && to > COMPLETE_UP_TO {
        let message = format!(
            "Kratchet knows the APIs that are removed only up to {COMPLETE_UP_TO}, and no object was last applied with one of those. Read the release notes up to {to}."
        );
        return Ok(CheckCode::RemovedApiManifests.is(CheckStatus::Warn, message, now));
    }
    let advice = "Change the apiVersion in the manifest, and apply it again.";
    let clean = format!(
        "No object was last applied with an API that is known to go between {from} and {to}."
    );
    Ok(CheckCode::RemovedApiManifests.finds(&findings, advice, &clean, now))
}

async fn applied_with(inside: &Inside, removal: &Removal) -> Result<Vec<String>, Unseen> {
    let versions = served_versions(inside, removal.group).await?;
    let mut findings = Findings::new();
    for resource in removal.resources {
        // Any version shows every object. A beta that is switched off is in none, and has no objects.
        for version in &versions {
            let list = List::metadata_at(format!("/apis/{}/{version}/{resource}", removal.group));
            let note = |it: Object| findings.add(stale_manifest(it.metadata, resource, removal));
            match inside.for_each(list, note).await {
                Err(Unseen::Missing(_)) => continue,
                Err(why) => findings.note_unseen(why),
                Ok(()) => {}
            }
            break;
        }
    }
    findings.conclude()
}

/// The preferred version comes first, since a list through an old one would count as a call to it.
/// An API server serves a kind only in a beta for as long as that is not deprecated.
async fn served_versions(inside: &Inside, group: &str) -> Result<Vec<String>, Unseen> {
    let path = format!("/apis/{group}");
    let served: APIGroup = match inside.get(&path).await {
        // A 404 may come from a proxy, so the list of groups has to agree.
        Err(missing @ Unseen::Missing(_)) => {
            let groups = inside.get::<APIGroupList>("/apis").await?.groups;
            let is_off = !groups.is_empty() && groups.iter().all(|it| it.name != group);
            return if is_off { Ok(Vec::new()) } else { Err(missing) };
        }
        served => served?,
    };
    let versions = served.preferred_version.iter().chain(&served.versions);
    let mut versions: Vec<_> = versions.map(|it| segment(&it.version)).collect();
    versions.dedup();
    if versions.is_empty() {
        return Err(Unseen::Because(format!("The cluster's answer for {path} names no version")));
    }
    Ok(versions)
}

#[derive(Deserialize)]
struct Object {
    metadata: ObjectMeta,
}

fn stale_manifest(
    metadata: ObjectMeta,
    resource: &str,
    removal: &Removal,
) -> Result<Option<String>, Unseen> {
    let applied = metadata.annotations.as_ref().and_then(|all| all.get(LAST_APPLIED));
    let Some(applied) = applied.filter(|it| !it.trim().is_empty()) else {
        return Ok(None);
    };
    let name = [metadata.namespace, metadata.name].into_iter().flatten();
    let name = name.collect::<Vec<_>>().join("/");
    let manifest: Value = applied.parse().map_err(|_| {
        Unseen::Because(format!("The last-applied manifest of {name}, in {resource}, is not JSON"))
    })?;
    let api = manifest["apiVersion"].as_str().filter(|it| removal.api_versions.contains(it));
    let kind = segment(manifest["kind"].as_str().unwrap_or("object"));
    Ok(api.map(|api| {
        format!("The {kind:.63} {name} was last applied as {api}, which {} removes", removal.minor)
    }))
}
