//! What a plan for an EKS cluster warns of.

use super::{offers::Catalogue, reading::Look, wire::Group};
use crate::domain::{
    Notice, Occasion, Version,
    text::{listed, quoted},
};

impl Catalogue {
    pub(super) fn notices(&self, look: &Look, minors: &[Version]) -> Vec<Notice> {
        let fargate = format!(
            "Pods of the Fargate profiles {} keep their old kubelet until you recreate them. EKS may refuse a hop while one is behind the control plane.",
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
        notices.extend(unread_addons(look));
        for addon in &self.asked_addons {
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

/// These are missing from the observation, which has no place for an add-on without a version.
fn unread_addons(look: &Look) -> Option<Notice> {
    let addons = look.addons.iter().filter(|it| it.addon_version.parse::<Version>().is_err());
    let addons: Vec<_> =
        addons.map(|it| format!("{} ({})", it.addon_name, quoted(&it.addon_version))).collect();
    let message = format!(
        "The version of these add-ons cannot be read, so they are neither checked nor moved: {}.",
        listed(&addons)
    );
    (!addons.is_empty())
        .then(|| Notice::new(Occasion::ControlPlaneMoves, "addon_version_unknown", message))
}
