//! What EKS offers a cluster, and its rules.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use super::{
    reading::Look,
    wire::{AddonVersions, ClusterVersion, Group},
};
use crate::domain::{
    AddonNeed, ImageOffer, Minor, Moves, NewestReleases, Notice, Occasion, Offer, Offers, Patches,
    PoolMoves, ReleaseNames, Releases, Resumes, Rules, Skew, Succession, Version, text::listed,
};

pub const RULES: Rules = Rules {
    moves: Moves::ControlPlane,
    pool_moves: PoolMoves::AnyMinors,
    patches: Patches::VendorManaged,
    succession: Succession::EveryMinor,
    // AWS's documents disagree on how far groups may trail, so they do not.
    skew: Skew::Level,
    releases: Releases::NewestOrNamed,
    image_with_version: true,
    resumes: Resumes::Never,
    rolls_unread_pools: false,
};

const LAST_MINOR_WITH_AL2: Minor = Minor::v1(32);

#[derive(Default)]
pub struct Catalogue {
    pub versions: Arc<Vec<ClusterVersion>>,
    pub addons: Vec<AddonVersions>,
    pub fargate_profiles: Vec<String>,
    /// By group, for those that the request may roll.
    pub newest_releases: BTreeMap<String, NewestReleases>,
}

impl Catalogue {
    pub fn supported_minors(&self) -> Vec<Version> {
        let supported =
            self.versions.iter().filter(|it| it.version_status.as_deref() != Some("UNSUPPORTED"));
        supported.filter_map(|it| it.cluster_version.parse().ok()).collect()
    }

    pub fn offers(&self, look: &Look) -> Offers {
        let minors = self.supported_minors();
        let custom = |group: &Group| {
            let release = group.template_prefix().unwrap_or("<launch template id>:".into());
            let why = format!(
                "it has a custom AMI. Put the new AMI in a version of its launch template, and name that as the image for this pool, like {release}7. The control plane can go first, with the scope control_plane."
            );
            (group.nodegroup_name.clone(), why)
        };
        let refusal = match (&look.cluster.connector_config, &look.cluster.outpost_config) {
            (connector, _) if !connector.is_null() => {
                Some("This cluster is only connected to EKS, which does not run it.")
            }
            (_, outpost) if !outpost.is_null() => {
                Some("Clusters on AWS Outposts are not supported.")
            }
            _ => None,
        };
        Offers {
            images: images(look),
            release_names: look
                .groups
                .iter()
                .map(|it| (it.nodegroup_name.clone(), release_names(it)))
                .collect(),
            addons: self.addon_needs(look, &minors),
            fixed_pools: look.groups.iter().filter(|it| it.is_custom()).map(custom).collect(),
            notices: self.notices(look, &minors),
            refusal: refusal.map(str::to_owned),
            control_plane: minors.into_iter().map(Offer::stable).collect(),
            ..Offers::default()
        }
        .with_releases(self.newest_releases.clone(), look.groups.iter().map(|it| it.observed()))
    }

    fn addon_needs(&self, look: &Look, minors: &[Version]) -> Vec<AddonNeed> {
        let minors: BTreeSet<_> =
            minors.iter().chain(&look.cluster.version()).map(Version::minor).collect();
        let need = |addon: &str, minor: Minor| {
            let fitting = self.addon_versions_for(addon, minor);
            let default = fitting.iter().filter(|(_, is_default)| *is_default).max();
            let (install, _) = default.or(fitting.iter().min())?.clone();
            let offered: Vec<_> = fitting.into_iter().map(|(version, _)| version).collect();
            let at_least = offered.iter().min()?.clone();
            Some(AddonNeed { addon: addon.to_owned(), minor, at_least, offered, install })
        };
        let pairs = look
            .addons
            .iter()
            .flat_map(|addon| minors.iter().map(|minor| (&addon.addon_name, *minor)));
        pairs.filter_map(|(addon, minor)| need(addon, minor)).collect()
    }

    /// Each with whether it is the minor's default.
    fn addon_versions_for(&self, addon: &str, minor: Minor) -> Vec<(Version, bool)> {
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

    fn notices(&self, look: &Look, minors: &[Version]) -> Vec<Notice> {
        let fargate = format!(
            "Pods of the Fargate profiles {} keep their old kubelet until you recreate them.",
            listed(&self.fargate_profiles)
        );
        let mut notices = Notice::those_that_apply([
            (
                true,
                Occasion::NodesRoll,
                "blocked_drain",
                "A node that a disruption budget keeps from draining for 15 minutes fails the step. Nothing is evicted by force.",
            ),
            (
                true,
                Occasion::ControlPlaneMoves,
                "nodes_not_covered",
                "Only managed node groups are upgraded. EKS cannot move Fargate pods, or self-managed, Karpenter or hybrid nodes; keep those within skew yourself.",
            ),
            (
                true,
                Occasion::ControlPlaneMoves,
                "terraform_rolls_back",
                "If Terraform pins this cluster's old minor, its next apply can start a rollback. Change version there once this has ended.",
            ),
            (
                !self.fargate_profiles.is_empty(),
                Occasion::ControlPlaneMoves,
                "fargate_not_covered",
                &fargate,
            ),
            (
                look.cluster.compute_config["enabled"] == true,
                Occasion::ControlPlaneMoves,
                "vendor_moves_nodes",
                "Auto Mode nodes follow the control plane gradually, after this upgrade has ended.",
            ),
            (
                look.groups.iter().any(Group::is_custom),
                Occasion::NodesRoll,
                "custom_ami",
                "EKS cannot tell which kubelet a custom AMI holds, so nothing checks it against the control plane.",
            ),
        ]);
        for addon in self.addons.iter().map(|it| &it.addon_name).collect::<BTreeSet<_>>() {
            let lacking = minors
                .iter()
                .map(Version::minor)
                .filter(|it| self.addon_versions_for(addon, *it).is_empty());
            notices.extend(lacking.map(|minor| {
                Notice::new(Occasion::Reaching(minor), "addon_not_offered", format!("EKS has no version of the add-on {addon} for {minor}, so it stays as it is."))
            }));
        }
        notices
    }
}

fn release_names(group: &Group) -> ReleaseNames {
    match (group.template_prefix(), group.ami_type.as_deref()) {
        (Some(prefix), _) => ReleaseNames::Numbered(prefix),
        (None, Some(ami)) if ami.starts_with("AL2") => ReleaseNames::ByVersion,
        (None, _) => ReleaseNames::ByOs,
    }
}

/// A group keeps its AMI type for life, so each is a family of its own and none can be chosen.
fn images(look: &Look) -> Vec<ImageOffer> {
    let in_use = look.groups.iter().filter_map(|group| group.ami_type.as_deref());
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
