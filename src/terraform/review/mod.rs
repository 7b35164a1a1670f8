//! The Terraform plan check. It finds changes that would harm a cluster, and suggests upgrade
//! requests that get the same result in place.

mod hidden_destruction;
mod images;
mod replacement;
mod restrictions;
mod versions;

use serde::Serialize;
use serde_json::Value;

use super::{
    Change, ClusterRef,
    resources::{ManagedResource, Pool},
};
use crate::{
    contract,
    vendors::terraform::{Role, attribute},
};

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
    /// `image_reverted`, `image_change`, `frozen`, `protected`, `upgrade_in_progress`,
    /// `write_unconfirmed`, `hidden_upgrade` or `stale_pin`.
    pub code: &'static str,
    pub message: String,
    pub attributes: Vec<String>,
    /// The cluster's name in Kratchet, if a server knows it.
    pub cluster: Option<String>,
    /// Bodies for `POST /v1/clusters/{name}/upgrades` that make the same change in place.
    pub instead: Vec<Value>,
}

/// What a running service knows of a cluster.
pub struct Live {
    pub cluster: contract::Cluster,
    pub schedule: contract::Schedule,
}

/// The cluster that a change affects, itself or through one of its pools or add-ons.
pub enum Subject {
    Cluster(ClusterRef),
    /// The resource is deleted, and is one of these clusters if any of them exists.
    OneOf(Vec<ClusterRef>),
}

struct Review<'a> {
    change: &'a Change,
    before: ManagedResource<'a>,
    after: ManagedResource<'a>,
    live: Option<&'a Live>,
}

impl Change {
    pub fn subject(&self) -> Option<Subject> {
        let Some(identifiers) = &self.identifiers else {
            return self.resource()?.cluster().map(Subject::Cluster);
        };
        match identifiers.recognise(&self.kind) {
            Some((_, cluster)) => Some(Subject::Cluster(cluster)),
            None => Some(Subject::OneOf(identifiers.candidates(&self.kind))),
        }
    }

    /// The resource as it is before the change. A new editor has no such values, and yet changes
    /// something that exists.
    fn resource(&self) -> Option<ManagedResource<'_>> {
        let editor = || ManagedResource::of(&self.kind, &self.after).filter(|it| it.is_editor);
        ManagedResource::of(&self.kind, &self.before).or_else(editor)
    }

    fn danger(&self, code: &'static str, message: String, live: Option<&Live>) -> Finding {
        Finding {
            address: self.address.clone(),
            level: Level::Danger,
            code,
            message,
            attributes: Vec::new(),
            cluster: live.map(|it| it.cluster.name.clone()),
            instead: Vec::new(),
        }
    }

    /// The finding for a resource of a type that Kratchet does not know, if its id is a cluster's or
    /// a pool's.
    fn destruction_by_id(&self, live: Option<&Live>) -> Option<Finding> {
        let recognised = self.identifiers.as_ref()?.recognise(&self.kind).map(|it| it.0);
        let noun = noun(recognised.or(live.map(|_| Role::Cluster))?);
        let (code, verb) =
            if self.does("create") { ("replace", "replaces") } else { ("destroy", "destroys") };
        let message = format!(
            "The plan {verb} a resource whose id is a {noun}'s. Kratchet does not know the type {}. If deleting it leaves the {noun} alone, pass its address to --allow-destroy.",
            self.kind
        );
        Some(self.danger(code, message, live))
    }
}

fn noun(role: Role) -> &'static str {
    match role {
        Role::Cluster => "cluster",
        Role::Pool => "pool",
        Role::Addon => "add-on",
    }
}

/// The findings for one resource's change. `live` is about the change's subject, if Kratchet knows
/// that cluster. `allowed` holds the addresses of the resources and modules that may be destroyed.
pub fn review(change: &Change, live: Option<&Live>, allowed: &[String]) -> Vec<Finding> {
    let covers = |address: &String| {
        let rest = change.address.strip_prefix(address.trim());
        rest.is_some_and(|rest| rest.is_empty() || rest.starts_with(['.', '[']))
    };
    let is_allowed = allowed.iter().any(covers);
    let review = change.resource().map(|resource| Review {
        change,
        before: ManagedResource { values: &change.before, ..resource },
        after: ManagedResource { values: &change.after, ..resource },
        live,
    });
    let mut findings = match &review {
        Some(review) => review.destruction(),
        None => Vec::from_iter(change.destruction_by_id(live)),
    };
    if is_allowed {
        findings.iter_mut().for_each(|it| it.level = Level::Allowed);
    }
    if let Some(review) = review {
        findings.extend(review.changes_in_place(is_allowed));
        findings.extend(review.work_under_way());
    }
    findings
}

impl<'a> Review<'a> {
    /// Whether the plan sends the resource's values to something that goes on running.
    fn is_update(&self) -> bool {
        let is_reinstall = self.before.role == Role::Addon && self.change.does("delete");
        self.change.does("update")
            || (self.change.does("create") && (self.before.is_editor || is_reinstall))
    }

    fn destruction(&self) -> Vec<Finding> {
        match (self.change.does("delete"), self.change.does("create")) {
            // Deleting one of these loses no cluster and no node.
            _ if self.before.role == Role::Addon || self.before.is_editor => Vec::new(),
            (true, false) => {
                let message = format!("The plan destroys this {}.", noun(self.before.role));
                vec![self.danger("destroy", message, Vec::new())]
            }
            (true, true) => vec![self.replacement()],
            (false, _) if self.is_update() => self.hidden_destruction(),
            (false, _) => Vec::new(),
        }
    }

    fn changes_in_place(&self, is_allowed: bool) -> Vec<Finding> {
        let (versions, mut findings) = (self.versions(), Vec::new());
        // The finding for a replacement that is not allowed already mentions any lowered version.
        if self.is_update() || self.change.does("no-op") || is_allowed {
            findings.extend(versions.iter().filter_map(|it| self.downgrade(it)));
        }
        if self.is_update() {
            findings.extend(versions.iter().filter_map(|it| self.known_after_apply(it)));
            findings.extend(versions.iter().filter_map(|it| self.unordered(it)));
            findings.extend(self.image_changes());
            findings.extend(self.hidden_upgrade(&versions));
            findings.extend(self.restrictions(&versions));
        }
        findings
    }

    fn danger(&self, code: &'static str, message: String, attributes: Vec<String>) -> Finding {
        Finding { attributes, ..self.change.danger(code, message, self.live) }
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
        // A new editor has no earlier values, so each of its pools is paired with one that has none.
        if self.before.values.is_null() && self.before.is_editor {
            let unset = |new: Pool<'a>| (Pool { values: &Value::Null, ..new.clone() }, Some(new));
            return self.after.pools().into_iter().map(unset).collect();
        }
        self.before
            .pools()
            .into_iter()
            .map(|old| {
                let new = successor(&old);
                (old, new)
            })
            .collect()
    }

    /// An attribute is unknown also if a block around it is.
    fn is_unknown(&self, path: &str) -> bool {
        let blocks = path.match_indices('.').map(|(end, _)| &path[..end]);
        blocks.chain([path]).any(|it| *attribute(&self.change.after_unknown, it) == true)
    }
}
