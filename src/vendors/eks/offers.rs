//! The versions, images and add-ons that EKS offers a cluster, and the rules for planning its
//! upgrade.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use super::{
    pace,
    reading::ClusterState,
    rollback,
    rolls::LastRoll,
    wire::{AddonVersions, ClusterVersion, Group},
};
use crate::domain::{
    AddonNeed, ImageOffer, Minor, NewestReleases, Offer, Offers, OutsideNodes, PaceWrites, Patches,
    Releases, Resumes, Skew, VendorRules, Version,
};

pub const RULES: VendorRules = VendorRules {
    patches: Patches::VendorManaged,
    // AWS's documents disagree on how far node groups may lag behind the control plane, so they are
    // brought to its version before each hop.
    skew: Skew::Level,
    releases: Releases::NewestOrNamed,
    image_with_version: true,
    resumes: Resumes::Never,
    pace_writes: PaceWrites::Separate,
    rollback: Some(rollback::RULES),
    ..VendorRules::POOL_BY_POOL
};

const LAST_MINOR_WITH_AL2: Minor = Minor::v1(32);
/// Add-ons that must be upgraded one minor at a time. AWS documents this limit for both, and has
/// refused a larger step of `vpc-cni`.
const STEPWISE_ADDONS: [&str; 2] = ["vpc-cni", "eks-pod-identity-agent"];
/// How many minors a kubelet may lag. Kubernetes allows three on every minor that EKS still runs.
const KUBELET_SKEW: u64 = 3;

/// What a survey has read about the versions, add-ons and images on offer.
#[derive(Default)]
pub struct Catalogue {
    pub versions: Arc<Vec<ClusterVersion>>,
    pub addons: Vec<AddonVersions>,
    /// The installed add-ons whose versions were requested. EKS may have listed no version for
    /// some.
    pub asked_addons: Vec<String>,
    pub fargate_profiles: Vec<String>,
    /// Keyed by node group, for the groups that the request may roll.
    pub newest_releases: BTreeMap<String, NewestReleases>,
}

impl Catalogue {
    pub fn supported_minors(&self) -> Vec<Version> {
        let supported =
            self.versions.iter().filter(|it| it.version_status.as_deref() != Some("UNSUPPORTED"));
        supported.filter_map(|it| it.cluster_version.parse().ok()).collect()
    }

    /// A minor whose support status Kratchet does not know counts as a preview, so only a request
    /// that allows previews can choose it.
    fn offer(&self, version: Version) -> Offer {
        let listed = self.versions.iter().find(|it| it.cluster_version == version.to_string());
        let status = listed.and_then(|it| it.version_status.as_deref());
        let preview = !matches!(status, Some("STANDARD_SUPPORT" | "EXTENDED_SUPPORT"));
        Offer { version, preview }
    }

    pub fn offers(&self, state: &ClusterState) -> Offers {
        let minors = self.supported_minors();
        let custom = |group: &Group| {
            let release = group.template_prefix().unwrap_or("<launch template id>:".into());
            let why = format!(
                "it has a custom AMI. Put the new AMI in a version of its launch template, and name that as the image for this pool, like {release}7. The control plane can go first, with the scope control_plane."
            );
            (group.nodegroup_name.clone(), why)
        };
        let refusal = match (&state.cluster.connector_config, &state.cluster.outpost_config) {
            (connector, _) if !connector.is_null() => Some(
                "This cluster is only registered through the EKS Connector, so EKS cannot upgrade it.",
            ),
            (_, outpost) if !outpost.is_null() => {
                Some("Clusters on AWS Outposts are not supported.")
            }
            _ => None,
        };
        let unread = state.groups.iter().filter(|it| it.last_roll == LastRoll::Unknown);
        let why_unproven = "Kratchet has not read all of their past updates, so a roll that failed may have left old nodes.";
        Offers {
            unproven_pools: unread
                .map(|it| (it.nodegroup_name.clone(), why_unproven.to_owned()))
                .collect(),
            images: images(state),
            pace_limits: (state.groups.iter())
                .map(|it| (it.nodegroup_name.clone(), Ok(pace::LIMITS)))
                .collect(),
            release_names: state
                .groups
                .iter()
                .filter_map(|it| Some((it.nodegroup_name.clone(), it.release_names()?)))
                .collect(),
            addons: self.addon_needs(state, &minors),
            stepwise_addons: STEPWISE_ADDONS.map(str::to_owned).into(),
            outside_nodes: Some(OutsideNodes {
                kinds: "Fargate, self-managed, Karpenter or hybrid".to_owned(),
                max_skew: KUBELET_SKEW,
            }),
            fixed_pools: state.groups.iter().filter(|it| it.is_custom()).map(custom).collect(),
            notices: self.notices(state, &minors),
            refusal: refusal.map(str::to_owned),
            control_plane: minors.into_iter().map(|it| self.offer(it)).collect(),
            ..Offers::default()
        }
        .with_releases(self.newest_releases.clone(), state.groups.iter().map(|it| it.observed()))
    }

    pub fn addon_needs(&self, state: &ClusterState, minors: &[Version]) -> Vec<AddonNeed> {
        let minors: BTreeSet<_> =
            minors.iter().chain(&state.cluster.version()).map(Version::minor).collect();
        let need = |addon: &str, minor: Minor| {
            let fitting = self.addon_versions_for(addon, minor);
            let default = fitting.iter().filter(|(_, is_default)| *is_default).max();
            let (install, _) = default.or(fitting.iter().min())?.clone();
            let offered: Vec<_> = fitting.into_iter().map(|(version, _)| version).collect();
            let at_least = offered.iter().min()?.clone();
            Some(AddonNeed { addon: addon.to_owned(), minor, at_least, offered, install })
        };
        let pairs = state
            .addons
            .iter()
            .flat_map(|addon| minors.iter().map(|minor| (&addon.addon_name, *minor)));
        pairs.filter_map(|(addon, minor)| need(addon, minor)).collect()
    }

    /// The add-on's versions that are compatible with `minor`, each with whether it is the default.
    pub fn addon_versions_for(&self, addon: &str, minor: Minor) -> Vec<(Version, bool)> {
        let own = self.addons.iter().filter(|it| it.addon_name == addon);
        let versions = own.flat_map(|it| it.addon_versions.iter().flatten());
        versions
            .filter_map(|it| {
                let fit = it
                    .compatibilities
                    .iter()
                    .flatten()
                    .find(|it| it.cluster_version == minor.to_string())?;
                Some((it.addon_version.parse().ok()?, fit.default_version == Some(true)))
            })
            .collect()
    }
}

/// A node group's AMI type cannot be changed, so each type is a family of its own and none is
/// selectable.
fn images(state: &ClusterState) -> Vec<ImageOffer> {
    let in_use = state.groups.iter().filter_map(|group| group.ami_type.as_deref());
    let usual = [
        "AL2023_x86_64_STANDARD",
        "AL2023_ARM_64_STANDARD",
        "BOTTLEROCKET_x86_64",
        "BOTTLEROCKET_ARM_64",
    ];
    let image = |name: &str| ImageOffer {
        name: name.to_owned(),
        family: name.to_owned(),
        last_minor: name.starts_with("AL2_").then_some(LAST_MINOR_WITH_AL2),
        has_unknown_limits: !["AL2_", "AL2023_", "BOTTLEROCKET_", "WINDOWS_"]
            .iter()
            .any(|family| name.starts_with(family)),
        ..ImageOffer::default()
    };
    in_use.chain(usual).collect::<BTreeSet<_>>().into_iter().map(image).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_minor_with_a_status_that_is_not_known_is_a_preview() {
        let statuses = [("1.32", "UNSUPPORTED"), ("1.33", "EXTENDED_SUPPORT"), ("1.34", "BETA")];
        let versions = statuses.map(|it| json!({"clusterVersion": it.0, "versionStatus": it.1}));
        let versions = Arc::new(serde_json::from_value(json!(versions)).unwrap());
        let catalogue = Catalogue { versions, ..Catalogue::default() };
        let offers = catalogue.supported_minors().into_iter().map(|it| catalogue.offer(it));
        let offers: Vec<_> = offers.map(|it| format!("{} {}", it.version, it.preview)).collect();
        assert_eq!(offers, ["1.33 false", "1.34 true"]);
    }
}
