//! APIs that are in use, and that the target removes.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{APIGroup, ObjectMeta};
use kube::core::{Request, params::ListParams};
use serde::Deserialize;
use serde_json::Value;

use super::{
    Inside, Unseen,
    client::segment,
    findings::Findings,
    removals::{REMOVALS, Removal},
};
use crate::domain::{Check, CheckCode, Minor, Time, Version};

const GAUGE: &str = "apiserver_requested_deprecated_apis{";
const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

pub(super) async fn calls(inside: &Inside, target: Minor, now: Time) -> Result<Check, Unseen> {
    let page = inside.text("/metrics").await?;
    let page = String::from_utf8_lossy(&page);
    if !page.contains("apiserver_") {
        return Err(Unseen::Because("The cluster's /metrics is not an API server's".into()));
    }
    let series = page.split(GAUGE).skip(1).filter_map(|rest| Some(rest.split_once('}')?.0));
    let finding = |labels: &str| {
        let label = |name| {
            labels
                .split(',')
                .find_map(|it| it.strip_prefix(name)?.strip_prefix("=\"")?.strip_suffix('"'))
        };
        let removed =
            label("removed_release")?.parse::<Version>().ok().filter(|it| it.minor() <= target)?;
        let api = format!("{}/{}", label("group")?, label("version")?);
        Some(format!(
            "Something has called {} in {}, which {removed} removes",
            label("resource")?,
            api.trim_start_matches('/')
        ))
    };
    let mut findings: Vec<_> = series.filter_map(finding).collect();
    findings.dedup();
    let advice = "Find the caller in the audit log, under k8s.io/deprecated, and update it. The API server remembers a call until it restarts, so waive this check once that is done.";
    let clean = format!(
        "The API server that answered has had no call to an API that {target} lacks. It knows only its own calls, since it started."
    );
    Ok(CheckCode::RemovedApiCalls.finds(&findings, advice, &clean, now))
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
    let advice = "Change the apiVersion in the manifest, and apply it again.";
    let clean = format!(
        "No object was last applied with an API that is known to go between {from} and {to}."
    );
    Ok(CheckCode::RemovedApiManifests.finds(&findings.conclude()?, advice, &clean, now))
}

async fn applied_with(inside: &Inside, removal: &Removal) -> Result<Vec<String>, Unseen> {
    #[derive(Deserialize)]
    struct Object {
        metadata: ObjectMeta,
    }
    let finding = |Object { metadata }: Object| {
        let manifest: Value = metadata.annotations?.get(LAST_APPLIED)?.parse().ok()?;
        let api = manifest["apiVersion"].as_str().filter(|it| removal.api_versions.contains(it))?;
        let name =
            [metadata.namespace, metadata.name].into_iter().flatten().collect::<Vec<_>>().join("/");
        let kind = segment(manifest["kind"].as_str().unwrap_or("object"));
        Some(format!(
            "The {kind:.63} {name} was last applied as {api}, which {} removes",
            removal.minor
        ))
    };
    // Through the preferred version, since a list through the old one would count as a call to it.
    let group: APIGroup = inside.get(&format!("/apis/{}", removal.group)).await?;
    let version = segment(&group.preferred_version.unwrap_or_default().version);
    let mut findings = Findings::new();
    for resource in removal.resources {
        let path = format!("/apis/{}/{version}/{resource}", removal.group);
        let objects = inside.pages(&path, ListParams::default(), Request::list_metadata).await;
        findings.add(objects.map(|objects| objects.into_iter().filter_map(finding)));
    }
    findings.conclude()
}
