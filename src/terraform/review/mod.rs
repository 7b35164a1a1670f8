//! The Terraform plan check. It finds changes that would harm a cluster, and suggests upgrade
//! requests that get the same result in place.

mod hidden_destruction;
mod replacement;
mod versions;

use serde::Serialize;
use serde_json::Value;

use super::{Change, ClusterRef, ManagedResource, resources::Pool};
use crate::{contract, vendors::terraform::attribute};

#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Level {
    Danger,
    /// A danger that `--allow-destroy` permits.
    Allowed,
    Note,
}

#[derive(Debug, Serialize)]
pub struct Finding {
    pub address: String,
    pub level: Level,
    /// `destroy`, `replace`, `downgrade`, `version_unknown`, `known_after_apply`,
    /// `upgrade_in_progress`, `write_unconfirmed` or `stale_pin`.
    pub code: &'static str,
    pub message: String,
    pub attributes: Vec<String>,
    /// The cluster's name in Kratchet, if a server knows it.
    pub cluster: Option<String>,
    /// Bodies for `POST /v1/clusters/{name}/upgrades` that make the same change in place.
    pub instead: Vec<Value>,
}

struct Review<'a> {
    change: &'a Change,
    before: ManagedResource<'a>,
    after: ManagedResource<'a>,
    live: Option<&'a contract::Cluster>,
}

impl Change {
    /// The existing cluster that this change affects, either directly or through one of its pools.
    pub fn cluster(&self) -> Option<ClusterRef> {
        ManagedResource::of(&self.kind, &self.change.before)?.cluster()
    }

    fn does(&self, action: &str) -> bool {
        self.change.actions.iter().any(|it| it == action)
    }
}

/// The findings for one resource's change. `live` is Kratchet's record of the cluster, if it has
/// one. `allowed` holds the addresses of the resources and modules that may be destroyed.
pub fn review(
    change: &Change,
    live: Option<&contract::Cluster>,
    allowed: &[String],
) -> Vec<Finding> {
    let Some(before) = ManagedResource::of(&change.kind, &change.change.before) else {
        return Vec::new();
    };
    let review = Review {
        change,
        before,
        after: ManagedResource { values: &change.change.after, ..before },
        live,
    };
    let mut findings = match (change.does("delete"), change.does("create")) {
        (true, false) => vec![review.danger(
            "destroy",
            format!("The plan destroys this {}.", review.noun()),
            Vec::new(),
        )],
        (true, true) => vec![review.replacement()],
        (false, _) if change.does("update") => review.hidden_destruction(),
        (false, _) => Vec::new(),
    };
    let covers = |address: &String| {
        change
            .address
            .strip_prefix(address.trim())
            .is_some_and(|rest| rest.is_empty() || rest.starts_with(['.', '[']))
    };
    let is_allowed = allowed.iter().any(covers);
    if is_allowed {
        findings.iter_mut().for_each(|it| it.level = Level::Allowed);
    }
    // The finding for a replacement that is not allowed already mentions any lowered version.
    if change.does("update") || change.does("no-op") || is_allowed {
        findings.extend(review.versions().iter().filter_map(|it| review.downgrade(it)));
    }
    if change.does("update") {
        findings.extend(review.versions().iter().filter_map(|it| review.known_after_apply(it)));
        findings.extend(review.versions().iter().filter_map(|it| review.unordered(it)));
    }
    let is_touched = ["create", "update", "delete"].iter().any(|action| change.does(action));
    if let Some(upgrade) = live.and_then(|it| it.live_upgrade.as_ref()).filter(|_| is_touched) {
        let message = format!(
            "Kratchet is upgrading this cluster ({upgrade}). Run terraform plan again once that upgrade has ended."
        );
        findings.push(review.danger("upgrade_in_progress", message, Vec::new()));
    }
    // An unconfirmed write may still change the cluster's versions, which would make this plan
    // stale.
    let conditions = live.filter(|_| is_touched).into_iter().flat_map(|it| &it.conditions);
    for pending in conditions.filter(|it| it.code == "write_unconfirmed") {
        findings.push(review.danger("write_unconfirmed", pending.message.clone(), Vec::new()));
    }
    findings
}

impl<'a> Review<'a> {
    fn noun(&self) -> &'static str {
        if self.before.is_cluster { "cluster" } else { "pool" }
    }

    fn danger(&self, code: &'static str, message: String, attributes: Vec<String>) -> Finding {
        Finding {
            address: self.change.address.clone(),
            level: Level::Danger,
            code,
            message,
            attributes,
            cluster: self.live.map(|it| it.name.clone()),
            instead: Vec::new(),
        }
    }

    /// Each pool that exists before the change, paired with the same pool after it, if it remains.
    /// If there is exactly one block of a kind both before and after, it counts as the same pool
    /// even when its name changes.
    fn pools(&self) -> Vec<(Pool<'a>, Option<Pool<'a>>)> {
        let successor = |old: &Pool| {
            let alike = |it: &ManagedResource<'a>| {
                it.pools().into_iter().filter(|it| it.block == old.block).collect::<Vec<_>>()
            };
            let is_only = alike(&self.before).len() == 1 && alike(&self.after).len() == 1;
            alike(&self.after).into_iter().find(|new| is_only || new.name == old.name)
        };
        self.before
            .pools()
            .into_iter()
            .map(|old| {
                let new = successor(&old);
                (old, new)
            })
            .collect()
    }

    fn is_unknown(&self, path: &str) -> bool {
        *attribute(&self.change.change.after_unknown, path) == true
    }
}
