//! What in a plan would harm a cluster, and how to get the same result in place.

use serde::Serialize;
use serde_json::{Value, json};

use super::{
    Change, ClusterRef, Described,
    resources::{Pool, version},
};
use crate::{
    contract,
    domain::{Version, text::listed},
    vendors::terraform::{Pin, attribute, text},
};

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
    /// `destroy`, `replace`, `downgrade`, `unknown_version`, `upgrade_in_progress` or `stale_pin`.
    pub code: &'static str,
    pub message: String,
    pub attributes: Vec<String>,
    /// The cluster's name in Kratchet, if a server knows it.
    pub cluster: Option<String>,
    /// Bodies for `POST /v1/clusters/{name}/upgrades` that make the same change in place.
    pub instead: Vec<Value>,
}

/// One attribute that holds a version, before and after.
struct Versioned {
    path: String,
    before: Option<Version>,
    after: Option<Version>,
    /// The newest that anything shows.
    running: Option<Version>,
    pool: Option<String>,
    is_floor: bool,
    /// A release can be newer or older, but is nothing to ask for as a `version`.
    is_release: bool,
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
    }
    let is_touched = ["create", "update", "delete"].iter().any(|action| change.does(action));
    if let Some(upgrade) = live.and_then(|it| it.live_upgrade.as_ref()).filter(|_| is_touched) {
        let message = format!(
            "Kratchet is upgrading this cluster ({upgrade}). Plan again once that has ended."
        );
        findings.push(review.danger("upgrade_in_progress", message, Vec::new()));
    }
    findings
}

impl Versioned {
    fn is_lower(&self) -> bool {
        self.running
            .as_ref()
            .zip(self.after.as_ref())
            .is_some_and(|(running, pin)| running.against(pin).is_gt())
    }

    fn is_raised(&self) -> bool {
        self.before
            .as_ref()
            .zip(self.after.as_ref())
            .is_some_and(|(before, pin)| !before.reaches(pin))
    }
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

    fn versions(&self) -> Vec<Versioned> {
        let (schema, observed) =
            (&self.before.profile.terraform.cluster, self.live.map(|it| &it.observed));
        let parsed = |text: Option<&String>| text.and_then(|it| it.parse::<Version>().ok());
        let mut all = Vec::new();
        if self.before.is_cluster {
            let before = version(self.before.values, Some(schema.version));
            let live = parsed(observed.and_then(|it| it.control_plane.version.as_ref()));
            all.push(Versioned {
                path: schema.version.to_owned(),
                running: before
                    .clone()
                    .max(version(self.before.values, schema.running_version))
                    .max(live),
                before,
                after: version(self.after.values, Some(schema.version)),
                pool: None,
                is_floor: schema.pinned_as == Pin::Floor,
                is_release: false,
            });
        }
        for (old, new) in self.pools() {
            let live = observed.and_then(|it| it.node_pools.iter().find(|it| it.name == old.name));
            let attributes = [
                (old.schema.version, live.and_then(|it| it.version.as_ref()), false),
                (old.schema.image_release, live.and_then(|it| it.image_release.as_ref()), true),
            ];
            for (path, live, is_release) in attributes {
                let (Some(name), Some(new)) = (path, &new) else { continue };
                all.push(Versioned {
                    path: format!("{}{name}", new.prefix),
                    before: version(old.values, path),
                    after: version(new.values, path),
                    running: version(old.values, path).max(parsed(live)),
                    pool: Some(old.name.to_owned()),
                    is_floor: false,
                    is_release,
                });
            }
        }
        all
    }

    /// The pin that would keep what runs.
    fn advice(&self, it: &Versioned) -> Option<String> {
        let (running, pin) =
            it.running.as_ref().zip(it.after.as_ref()).filter(|_| it.is_lower())?;
        let keep = if it.is_release {
            running.to_string()
        } else {
            self.before.profile.terraform.spell(running)
        };
        Some(format!(
            "{} would be {pin}, and {running} runs. Set it to \"{keep}\", or list it in ignore_changes.",
            it.path
        ))
    }

    fn lowering(&self, it: &Versioned) -> Option<Finding> {
        let (advice, attributes) = (self.advice(it)?, vec![it.path.clone()]);
        let note = |why: &str| Finding {
            level: Level::Note,
            ..self.danger("stale_pin", format!("{why} {advice}"), attributes.clone())
        };
        match (it.is_floor, it.before != it.after) {
            (false, true) => Some(self.danger(
                "downgrade",
                format!("The plan lowers a version. {advice}"),
                attributes.clone(),
            )),
            (false, false) => {
                Some(note("This plan is older than an upgrade, and the next may try to undo it."))
            }
            (true, true) => Some(note("This is only a floor, so lowering it changes nothing.")),
            (true, false) => None,
        }
    }

    fn is_unknown(&self, path: &str) -> bool {
        *attribute(&self.change.change.after_unknown, path) == true
    }

    /// A release is left out, since a provider works that out itself for each new version.
    fn unknown(&self, it: &Versioned) -> Option<Finding> {
        let message = format!(
            "{} is not known until the apply, and could be lower than what runs. Give it a known value, or list it in ignore_changes.",
            it.path
        );
        (self.is_unknown(&it.path) && !it.is_floor && !it.is_release)
            .then(|| self.danger("unknown_version", message, vec![it.path.clone()]))
    }

    /// Each changed image type, with its path and its pool.
    fn images(&self) -> Vec<(String, &'a str, &'a str)> {
        let changed = |(old, new): (Pool<'a>, Option<Pool<'a>>)| {
            let (new, path) = new.zip(old.schema.image_type)?;
            let image = text(new.values, path).filter(|it| {
                text(old.values, path).is_some_and(|old| !old.eq_ignore_ascii_case(it))
            })?;
            // A cluster's own `node_config` speaks for its first pool, whatever that is called.
            let first = self
                .before
                .pools()
                .into_iter()
                .find(|it| !it.block.is_empty())
                .filter(|_| old.block.is_empty());
            Some((format!("{}{path}", new.prefix), first.map_or(old.name, |it| it.name), image))
        };
        self.pools().into_iter().filter_map(changed).collect()
    }

    fn requests(&self) -> Vec<Value> {
        let raised: Vec<_> =
            self.versions().into_iter().filter(|it| it.is_raised() && !it.is_release).collect();
        // A request for the cluster takes its pools along.
        let whole =
            raised.iter().find(|it| it.pool.is_none()).map(|it| json!({"version": it.after}));
        let pools = raised
            .iter()
            .filter(|_| whole.is_none())
            .map(|it| json!({"version": it.after, "node_pools": [it.pool]}));
        let images = self
            .images()
            .into_iter()
            .map(|(_, pool, image)| json!({"image": image, "node_pools": [pool]}));
        let mut requests: Vec<_> = whole.iter().cloned().chain(pools).chain(images).collect();
        requests.dedup();
        requests
    }

    fn replacement(&self) -> Finding {
        let part = |it: &Value| it.as_str().map_or(it.to_string(), str::to_owned);
        let paths = self.change.change.replace_paths.iter().flatten();
        let mut attributes: Vec<_> =
            paths.map(|path| path.iter().map(part).collect::<Vec<_>>().join(".")).collect();
        let why = match self.change.action_reason.as_deref() {
            Some("replace_because_tainted") => {
                "It is tainted; terraform untaint undoes that.".to_owned()
            }
            Some("replace_by_request") => "That was asked for with -replace.".to_owned(),
            Some("replace_by_triggers") => "Its replace_triggered_by calls for that.".to_owned(),
            _ if !attributes.is_empty() => format!("That is forced by {}.", listed(&attributes)),
            // Plans from before Terraform 1.0 do not say why.
            _ => {
                attributes.extend(
                    self.versions()
                        .into_iter()
                        .filter(|it| it.after.is_some() && it.before != it.after)
                        .map(|it| it.path),
                );
                attributes.extend(self.images().into_iter().map(|(path, ..)| path));
                "The plan does not say what forces that.".to_owned()
            }
        };
        let mut message =
            format!("The plan destroys this {} and makes a new one. {why}", self.noun());
        for advice in
            self.versions().iter().filter(|it| !it.is_floor).filter_map(|it| self.advice(it))
        {
            message += &format!(" {advice}");
        }
        let instead = self.requests();
        if instead.is_empty()
            && !attributes.is_empty()
            && !self.versions().iter().any(Versioned::is_lower)
        {
            message += " No upgrade is needed. If the vendor only fails to echo an attribute, list it in ignore_changes.";
        }
        Finding { instead, ..self.danger("replace", message, attributes) }
    }

    /// Providers delete pools in what the plan calls an update.
    fn hidden_destruction(&self) -> Vec<Finding> {
        let mut findings = Vec::new();
        let flag =
            self.before.profile.terraform.cluster.deletes_a_pool.filter(|_| self.before.is_cluster);
        if let Some(flag) =
            flag.filter(|it| self.after.values[it] == true && self.before.values[it] != true)
        {
            findings.push(self.danger(
                "destroy",
                format!("Turning on {flag} destroys that pool, though the plan says update."),
                vec![flag.to_owned()],
            ));
        }
        for (old, new) in self.pools() {
            let name = old.name;
            match new {
                None if self.after.values[old.block].is_array() => {
                    let message =
                        format!("The plan destroys the pool {name}, though it says update.");
                    findings.push(self.danger("destroy", message, vec![old.block.to_owned()]));
                }
                Some(new) => {
                    let attributes = self.rotations(&old, &new);
                    let message = format!(
                        "The provider destroys the pool {name} and makes a new one, though the plan says update. That is forced by {}.",
                        listed(&attributes)
                    );
                    findings.extend(
                        (!attributes.is_empty())
                            .then(|| self.danger("replace", message, attributes)),
                    );
                }
                None => {}
            }
        }
        findings
    }

    fn rotations(&self, old: &Pool, new: &Pool) -> Vec<String> {
        // A provider writes "not set" in several ways.
        let set = |pool: &Pool, path: &str| {
            let unset = [Value::Null, json!(false), json!(""), json!([]), json!(0)];
            Some(attribute(pool.values, path).clone()).filter(|it| !unset.contains(it))
        };
        // Such as the id of a subnet that the same plan makes.
        let is_unknown = |path: &str| self.is_unknown(&format!("{}{path}", new.prefix));
        let changed = old
            .schema
            .rotated_by
            .iter()
            .copied()
            .filter(|path| set(old, path) != set(new, path) || is_unknown(path));
        let image =
            old.schema.image_type.zip(old.schema.images_in_place).filter(|(path, families)| {
                let ends = text(old.values, path)
                    .zip(text(new.values, path))
                    .filter(|(from, to)| from != to);
                ends.is_some_and(|ends| {
                    [ends.0, ends.1]
                        .iter()
                        .any(|end| families.iter().all(|it| !end.starts_with(it)))
                })
            });
        changed
            .chain(image.map(|(path, _)| path))
            .map(|path| format!("{}{path}", new.prefix))
            .collect()
    }
}
