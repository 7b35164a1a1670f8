//! Findings that come from what a running service knows: its work on the cluster, and its calendar.

use super::{Finding, Level, Review, versions::Versioned};
use crate::domain::Version;

impl Review<'_> {
    pub(super) fn work_under_way(&self) -> Vec<Finding> {
        let is_touched = ["create", "update", "delete"].iter().any(|it| self.change.does(it));
        let Some(cluster) = self.live.map(|it| &it.cluster).filter(|_| is_touched) else {
            return Vec::new();
        };
        let upgrading = cluster.live_upgrade.iter().map(|upgrade| {
            let message = format!(
                "Kratchet is upgrading this cluster ({upgrade}). Run terraform plan again once that upgrade has ended."
            );
            self.danger("upgrade_in_progress", message, Vec::new())
        });
        // An unconfirmed write may still change the cluster's versions, which would make this plan
        // stale.
        let unconfirmed = cluster.conditions.iter().filter(|it| it.code == "write_unconfirmed");
        let pending =
            unconfirmed.map(|it| self.danger("write_unconfirmed", it.message.clone(), Vec::new()));
        upgrading.chain(pending).collect()
    }

    /// The version attributes of the pools that are behind their cluster, and that the provider may
    /// upgrade along with any other change. A plan does not show whether a pool pins its version.
    fn catching_up(&self) -> Vec<String> {
        let Some(observed) = self.live.map(|it| &it.cluster.observed) else { return Vec::new() };
        let parsed = |version: &Option<String>| version.as_ref()?.parse::<Version>().ok();
        let is_behind = |name: &str| {
            let pool = observed.node_pools.iter().find(|it| it.name == name);
            pool.is_some_and(|it| parsed(&it.version) < parsed(&observed.control_plane.version))
        };
        let pools = self.before.pools().into_iter();
        let pools = pools.filter(|it| it.schema.catches_up_on_update && is_behind(it.name));
        pools.filter_map(|it| Some(format!("{}{}", it.prefix, it.schema.version?))).collect()
    }

    pub(super) fn hidden_upgrade(&self, versions: &[Versioned]) -> Option<Finding> {
        let attributes = self.catching_up();
        let message = "This pool is behind its cluster. Unless the configuration sets its version, the provider also upgrades it in this update, which replaces its nodes.";
        (!attributes.is_empty() && !versions.iter().any(Versioned::is_changed)).then(|| Finding {
            level: Level::Note,
            ..self.danger("hidden_upgrade", message.to_owned(), attributes)
        })
    }

    /// An upgrade by Terraform would go around the freezes and the approvals that hold Kratchet's.
    pub(super) fn restrictions(&self, versions: &[Versioned]) -> Vec<Finding> {
        let raised = versions.iter().filter(|it| it.upgrades()).map(|it| it.path.clone());
        let images = self.images().into_iter().map(|it| it.path);
        let mut attributes: Vec<_> = raised.chain(self.catching_up()).chain(images).collect();
        attributes.dedup();
        let Some(schedule) = self.live.map(|it| &it.schedule).filter(|_| !attributes.is_empty())
        else {
            return Vec::new();
        };
        let frozen =
            schedule.closed_by.iter().filter(|it| it.code == "frozen").map(|it| {
                ("frozen", format!("{}. Apply it once the freeze has ended.", it.message))
            });
        let protected = schedule.approval.iter().map(|it| {
            let advice = "Upgrade it through Kratchet, and then update the configuration.";
            ("protected", format!("{}. {advice}", it.message))
        });
        let finding = |(code, why)| Finding {
            instead: self.requests(),
            ..self.danger(
                code,
                format!("The plan upgrades this cluster. {why}"),
                attributes.clone(),
            )
        };
        frozen.chain(protected).map(finding).collect()
    }
}
