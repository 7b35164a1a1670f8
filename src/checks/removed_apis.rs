//! The `removed_api_calls` and `removed_api_manifests` checks. They find uses of APIs that the
//! target version removes.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use serde::Deserialize;
use serde_json::Value;

use super::{
    ClusterClient, ReadError,
    client::{List, segment},
    discovery::served_versions,
    findings::Findings,
    removals::{COMPLETE_UP_TO, REMOVALS, Removal},
};
use crate::domain::{Check, CheckCode, CheckStatus, Minor, Time, Version};

const DEPRECATED_APIS_METRIC: &str = "apiserver_requested_deprecated_apis{";
const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

pub(super) async fn calls(
    client: &ClusterClient,
    target: Minor,
    now: Time,
) -> Result<Check, ReadError> {
    let page = client.text("/metrics").await?;
    let page = String::from_utf8_lossy(&page);
    if !page.contains("apiserver_") {
        return Err(ReadError::Other("The cluster's /metrics has no apiserver_ metrics".into()));
    }
    let series =
        page.split(DEPRECATED_APIS_METRIC).skip(1).filter_map(|rest| Some(rest.split_once('}')?.0));
    let mut findings = Findings::new();
    series.for_each(|labels| findings.add(removed_call(labels, target)));
    let mut findings = findings.conclude()?;
    findings.dedup();
    let advice = "Find the caller in the audit log, by the annotation k8s.io/deprecated, and update it. The API server keeps reporting a call until it restarts, so waive this check once the caller is fixed.";
    let pass_message = format!(
        "The API server that answered has had no call to an API that is removed in {target} or earlier. It counts only the calls that it has served since it last started."
    );
    Ok(CheckCode::RemovedApiCalls.finds(&findings, advice, &pass_message, now))
}

/// The finding for one series of the metric, if its API is removed in `target` or earlier.
fn removed_call(labels: &str, target: Minor) -> Result<Option<String>, ReadError> {
    // Prometheus treats a missing label as empty, and the core API's group is empty too.
    let label = |name| {
        let mut labels = labels.split(',').map(str::trim);
        let value =
            labels.find_map(|it| it.strip_prefix(name)?.strip_prefix("=\"")?.strip_suffix('"'));
        value.unwrap_or_default()
    };
    let api = format!("{}/{}", label("group"), label("version"));
    let call =
        format!("A client has called {} in {}", label("resource"), api.trim_start_matches('/'));
    let removed = match label("removed_release") {
        // It is deprecated, and no removal is planned.
        "" => return Ok(None),
        release => release.parse::<Version>().map_err(|_| {
            ReadError::Other(format!(
                "{call:.200}, and the release that removes it (the metric's removed_release label) is not a valid version"
            ))
        })?,
    };
    Ok((removed.minor() <= target).then(|| format!("{call}, which {removed} removes")))
}

pub(super) async fn manifests(
    client: &ClusterClient,
    (from, to): (Minor, Minor),
    now: Time,
) -> Result<Check, ReadError> {
    let mut findings = Findings::new();
    for removal in REMOVALS.iter().filter(|it| from < it.minor && it.minor <= to) {
        findings.add(applied_with(client, removal).await);
    }
    let findings = findings.conclude()?;
    if findings.is_empty() && to > COMPLETE_UP_TO {
        let message = format!(
            "Kratchet's list of removed APIs goes only up to {COMPLETE_UP_TO}, and no object was last applied with one of those. Read the release notes up to {to}."
        );
        return Ok(CheckCode::RemovedApiManifests.is(CheckStatus::Warn, message, now));
    }
    let advice = "Change the apiVersion in the manifest, and apply it again.";
    let pass_message = format!(
        "No object was last applied with an API that is known to be removed between {from} and {to}."
    );
    Ok(CheckCode::RemovedApiManifests.finds(&findings, advice, &pass_message, now))
}

async fn applied_with(client: &ClusterClient, removal: &Removal) -> Result<Vec<String>, ReadError> {
    let versions = served_versions(client, removal.group).await?;
    let mut findings = Findings::new();
    for resource in removal.resources {
        // Every served version lists all the objects, so the first one that has this resource is
        // enough. A beta API that is disabled is in no version, and has no objects.
        for version in &versions {
            let list = List::metadata_at(format!("/apis/{}/{version}/{resource}", removal.group));
            let note = |it: Object| findings.add(stale_manifest(it.metadata, resource, removal));
            match client.for_each(list, note).await {
                Err(ReadError::NotFound(_)) => continue,
                Err(why) => findings.note_error(why),
                Ok(()) => {}
            }
            break;
        }
    }
    findings.conclude()
}

#[derive(Deserialize)]
struct Object {
    metadata: ObjectMeta,
}

fn stale_manifest(
    metadata: ObjectMeta,
    resource: &str,
    removal: &Removal,
) -> Result<Option<String>, ReadError> {
    let applied = metadata.annotations.as_ref().and_then(|all| all.get(LAST_APPLIED));
    let Some(applied) = applied.filter(|it| !it.trim().is_empty()) else {
        return Ok(None);
    };
    let name = [metadata.namespace, metadata.name].into_iter().flatten();
    let name = name.collect::<Vec<_>>().join("/");
    let manifest: Value = applied.parse().map_err(|_| {
        ReadError::Other(format!("The last-applied manifest of {name}, in {resource}, is not JSON"))
    })?;
    let api = manifest["apiVersion"].as_str().filter(|it| removal.api_versions.contains(it));
    let kind = segment(manifest["kind"].as_str().unwrap_or("object"));
    Ok(api.map(|api| {
        format!("The {kind:.63} {name} was last applied as {api}, which {} removes", removal.minor)
    }))
}
