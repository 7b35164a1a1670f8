//! The table of APIs that Kubernetes removes. Entries up to 1.32 come from its deprecation guide,
//! and later ones from the prerelease lifecycle annotations on its API types. The table leaves out
//! kinds that are never kept in manifests, and kinds with no replacement API to list them through.

use crate::domain::Minor;

/// Later minors may remove APIs that are not listed here.
pub(super) const COMPLETE_UP_TO: Minor = Minor::v1(38);

pub(super) struct Removal {
    pub minor: Minor,
    pub api_versions: &'static [&'static str],
    /// The API group that serves the objects after the removal.
    pub group: &'static str,
    pub resources: &'static [&'static str],
}

type Names = &'static [&'static str];

const fn removal(
    minor: u64,
    api_versions: Names,
    group: &'static str,
    resources: Names,
) -> Removal {
    Removal { minor: Minor::v1(minor), api_versions, group, resources }
}

macro_rules! beta {
    ($minor:literal, $group:literal / $version:literal, $($resource:literal),+) => {
        removal($minor, &[concat!($group, "/", $version)], $group, &[$($resource),+])
    };
}

pub(super) const REMOVALS: &[Removal] = &[
    removal(
        16,
        &["extensions/v1beta1", "apps/v1beta1", "apps/v1beta2"],
        "apps",
        &["daemonsets", "deployments", "replicasets", "statefulsets"],
    ),
    removal(16, &["extensions/v1beta1"], "networking.k8s.io", &["networkpolicies"]),
    removal(
        22,
        &["extensions/v1beta1", "networking.k8s.io/v1beta1"],
        "networking.k8s.io",
        &["ingresses", "ingressclasses"],
    ),
    beta!(
        22,
        "admissionregistration.k8s.io" / "v1beta1",
        "mutatingwebhookconfigurations",
        "validatingwebhookconfigurations"
    ),
    beta!(22, "apiextensions.k8s.io" / "v1beta1", "customresourcedefinitions"),
    beta!(22, "apiregistration.k8s.io" / "v1beta1", "apiservices"),
    beta!(22, "certificates.k8s.io" / "v1beta1", "certificatesigningrequests"),
    beta!(22, "coordination.k8s.io" / "v1beta1", "leases"),
    beta!(
        22,
        "rbac.authorization.k8s.io" / "v1beta1",
        "clusterrolebindings",
        "clusterroles",
        "rolebindings",
        "roles"
    ),
    beta!(22, "scheduling.k8s.io" / "v1beta1", "priorityclasses"),
    beta!(
        22,
        "storage.k8s.io" / "v1beta1",
        "csidrivers",
        "csinodes",
        "storageclasses",
        "volumeattachments"
    ),
    beta!(25, "autoscaling" / "v2beta1", "horizontalpodautoscalers"),
    beta!(25, "batch" / "v1beta1", "cronjobs"),
    beta!(25, "discovery.k8s.io" / "v1beta1", "endpointslices"),
    beta!(25, "node.k8s.io" / "v1beta1", "runtimeclasses"),
    beta!(25, "policy" / "v1beta1", "poddisruptionbudgets"),
    beta!(26, "autoscaling" / "v2beta2", "horizontalpodautoscalers"),
    beta!(
        26,
        "flowcontrol.apiserver.k8s.io" / "v1beta1",
        "flowschemas",
        "prioritylevelconfigurations"
    ),
    beta!(27, "storage.k8s.io" / "v1beta1", "csistoragecapacities"),
    beta!(
        29,
        "flowcontrol.apiserver.k8s.io" / "v1beta2",
        "flowschemas",
        "prioritylevelconfigurations"
    ),
    beta!(
        32,
        "flowcontrol.apiserver.k8s.io" / "v1beta3",
        "flowschemas",
        "prioritylevelconfigurations"
    ),
    beta!(
        34,
        "admissionregistration.k8s.io" / "v1beta1",
        "validatingadmissionpolicies",
        "validatingadmissionpolicybindings"
    ),
    beta!(37, "networking.k8s.io" / "v1beta1", "ipaddresses", "servicecidrs"),
    beta!(37, "storage.k8s.io" / "v1beta1", "volumeattributesclasses"),
    beta!(
        38,
        "resource.k8s.io" / "v1beta1",
        "deviceclasses",
        "resourceclaims",
        "resourceclaimtemplates",
        "resourceslices"
    ),
];

#[cfg(test)]
#[test]
fn the_published_roles_may_list_every_kind_here() {
    let documents: Vec<serde_json::Value> =
        serde_saphyr::from_multiple(include_str!("../../docs/cluster-role.yml")).unwrap();
    let rules: Vec<_> =
        documents.iter().filter_map(|it| it["rules"].as_array()).flatten().collect();
    for Removal { group, resources, .. } in REMOVALS {
        for resource in *resources {
            let has = |list: &serde_json::Value, name: &str| {
                list.as_array().is_some_and(|it| it.contains(&name.into()))
            };
            let grants = |it: &&serde_json::Value| {
                has(&it["apiGroups"], group)
                    && has(&it["resources"], resource)
                    && has(&it["verbs"], "list")
            };
            assert!(rules.iter().any(grants), "{group} {resource}");
        }
    }
}
