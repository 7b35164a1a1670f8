//! The `addon_compatibility` check. It recognises add-ons among the cluster's workloads, and judges
//! each version that it finds against the minors on the way to the target.

use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::api::apps::v1::{DaemonSet, Deployment, StatefulSet};
use serde::{Deserialize, de::IgnoredAny};

use super::{ClusterClient, ReadError, client::List, graded::Graded};
use crate::domain::{
    AddonFinding, AddonRanges, Check, CheckCode, Container, ImageReference, InstalledAddon, Minor,
    Observation, Time, first_few,
};

/// A Deployment, a DaemonSet or a StatefulSet. Environment values may be secrets, and are not parsed.
#[derive(Deserialize)]
struct Workload {
    metadata: Metadata,
    spec: WorkloadSpec,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Metadata {
    name: String,
    namespace: String,
    labels: BTreeMap<String, String>,
    annotations: BTreeMap<String, IgnoredAny>,
}

#[derive(Deserialize)]
struct WorkloadSpec {
    replicas: Option<i64>,
    template: Template,
}

#[derive(Deserialize)]
struct Template {
    #[serde(default)]
    metadata: Metadata,
    spec: PodSpec,
}

#[derive(Deserialize)]
struct PodSpec {
    containers: Vec<ContainerSpec>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ContainerSpec {
    image: String,
    env: Vec<Variable>,
}

#[derive(Deserialize)]
struct Variable {
    name: String,
}

/// The add-ons that were found.
#[derive(Default)]
struct Inventory<'a> {
    /// Each version of each add-on, with the first workload that runs it.
    own: BTreeMap<InstalledAddon<'a>, String>,
    vendors: BTreeSet<&'a str>,
}

impl<'a> Inventory<'a> {
    fn add(
        &mut self,
        workload: Workload,
        ranges: &'a AddonRanges,
        is_vendors: impl Fn(&str, &Container) -> bool,
    ) {
        let Workload { metadata, spec: WorkloadSpec { replicas, template } } = workload;
        if replicas == Some(0) {
            return;
        }
        let labels = &template.metadata.labels.into_iter().chain(metadata.labels).collect();
        let annotations =
            template.metadata.annotations.into_keys().chain(metadata.annotations.into_keys());
        let (annotation_keys, namespace) = (&Vec::from_iter(annotations), &metadata.namespace);
        for ContainerSpec { image, env } in template.spec.containers {
            let env_names = &Vec::from_iter(env.into_iter().map(|it| it.name));
            let container = Container {
                image: ImageReference::of(&image),
                namespace,
                labels,
                annotation_keys,
                env_names,
            };
            match ranges.recognise(&container) {
                Some(addon) if is_vendors(addon.name, &container) => {
                    _ = self.vendors.insert(addon.name)
                }
                Some(addon) => {
                    _ = self
                        .own
                        .entry(addon)
                        .or_insert_with(|| format!("{namespace}/{}", metadata.name))
                }
                None => {}
            }
        }
    }

    /// An operator's image also runs in the workloads that it makes. Only the operator itself has
    /// the workaround for a crash, and it serves for those too.
    fn copies(&self) -> impl Iterator<Item = (&InstalledAddon<'a>, &String)> {
        self.own.iter().filter(|(addon, _)| {
            addon.has_workaround
                || !self
                    .own
                    .contains_key(&InstalledAddon { has_workaround: true, ..(*addon).clone() })
        })
    }
}

pub(super) async fn check(
    client: &ClusterClient,
    ranges: &AddonRanges,
    observed: &Observation,
    minors: (Minor, Minor),
    now: Time,
) -> Result<Check, ReadError> {
    let (mut inventory, mut findings) = (Inventory::default(), Graded::default());
    let is_vendors = |addon: &str, container: &Container| {
        (client.conventions.runs_addon)(addon, container, observed)
    };
    for list in
        [List::of::<Deployment>(None), List::of::<DaemonSet>(None), List::of::<StatefulSet>(None)]
    {
        findings
            .or_unknown(client.for_each(list, |it| inventory.add(it, ranges, is_vendors)).await)?;
    }

    let mut within_range = Vec::new();
    for (addon, workload) in inventory.copies() {
        let name = addon.version.map_or(addon.name.to_owned(), |it| format!("{} {it}", addon.name));
        match ranges.judge(addon, minors) {
            Some(AddonFinding { severity, text }) => {
                findings.add(severity, format!("{name} ({workload}) {text}"))
            }
            None => within_range.push(name),
        }
    }
    let mut summary = Vec::new();
    if !within_range.is_empty() {
        summary.push(format!(
            "These cover every minor up to {}: {}.",
            minors.1,
            first_few(&within_range)
        ));
    } else if findings.is_empty() {
        summary
            .push("The cluster runs no add-on of its own that Kratchet has ranges for.".to_owned());
    }
    if !inventory.vendors.is_empty() {
        summary.push(format!(
            "The vendor's own copies are not judged: {}.",
            Vec::from_iter(inventory.vendors).join(", ")
        ));
    }
    Ok(findings.into_check(CheckCode::AddonCompatibility, &summary.join(" "), now))
}
