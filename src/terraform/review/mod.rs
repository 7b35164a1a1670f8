//! What in a plan would harm a cluster, and how to get the same result in place.

mod hidden_destruction;
mod replacement;
mod versions;

use serde::Serialize;
use serde_json::Value;

use super::{Change, ClusterRef, Described, resources::Pool};
use crate::{contract, vendors::terraform::attribute};

#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Level {
    Danger,
    /// A danger that the command line allows.
    Allowed,
    Note,
}

#[derive(Debug, Serialize)]
pub struct Finding {
    pub address: String,
    pub level: Level,
    /// `destroy`, `replace`, `downgrade`, `version_unknown`, `known_after_apply`,
    /// `upgrade_in_progress` or `stale_pin`.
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
    before: Described<'a>,
    after: Described<'a>,
    live: Option<&'a contract::Cluster>,
}

impl Change {
    /// The existing cluster that this change is to, or to a pool of.
    pub fn cluster(&self) -> Option<ClusterRef> {
        Described::of(&self.kind, &self.change.before)?.cluster()
    }

    fn does(&self, action: &str) -> bool {
        self.change.actions.iter().any(|it| it == action)
    }
}

/// `allowed` are the addresses of resources and modules that may be destroyed.
pub fn review(
    change: &Change,
    live: Option<&contract::Cluster>,
    allowed: &[String],
) -> Vec<Finding> {
    let Some(before) = Described::of(&change.kind, &change.change.before) else {
        return Vec::new();
    };
    let review = Review {
        change,
        before,
        after: Described { values: &change.change.after, ..before },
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
    // A replacement that is not allowed has told of its versions already.
    if change.does("update") || change.does("no-op") || is_allowed {
        findings.extend(review.versions().iter().filter_map(|it| review.lowering(it)));
    }
    if change.does("update") {
        findings.extend(review.versions().iter().filter_map(|it| review.unknown(it)));
        findings.extend(review.versions().iter().filter_map(|it| review.unordered(it)));
    }
    let is_touched = ["create", "update", "delete"].iter().any(|action| change.does(action));
    if let Some(upgrade) = live.and_then(|it| it.live_upgrade.as_ref()).filter(|_| is_touched) {
        let message = format!(
            "Kratchet is upgrading this cluster ({upgrade}). Plan again once that has ended."
        );
        findings.push(review.danger("upgrade_in_progress", message, Vec::new()));
    }
    // Its versions may be about to move, under a plan that was made on the old ones.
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

    /// Each pool that is there before, with what becomes of it. A block that is the only one of its
    /// kind before and after is the same pool under a new name.
    fn pools(&self) -> Vec<(Pool<'a>, Option<Pool<'a>>)> {
        let successor = |old: &Pool| {
            let alike = |it: &Described<'a>| {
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
