//! Words events for people: what happened, to which cluster or rollout, why, and where to look.

use std::collections::{BTreeSet, HashMap};

use url::Url;

use crate::{
    domain::{Actor, Event, EventId, text::listed_up_to},
    store::events::Announcement,
};

/// With these limits, and those on text in `cards`, a message stays within what Slack and Teams take.
pub const MOST_ITEMS: usize = 6;
/// More events of one kind than this become one item.
const MOST_ALIKE: usize = 3;
const MOST_NAMED: usize = 25;

pub struct Digest {
    pub items: Vec<Item>,
    /// The events that the items tell of. The others have to wait for the next message.
    pub covered: Vec<EventId>,
}

/// `title` and `lines` have users' and vendors' text in them.
pub struct Item {
    pub title: String,
    pub lines: Vec<String>,
    pub link: Option<Url>,
}

impl Digest {
    /// `events` are oldest first. `console` is where people open the console.
    pub fn of(events: Vec<Announcement>, console: Option<&Url>) -> Self {
        let mut alike = HashMap::<_, Vec<_>>::new();
        for it in &events {
            let Event { kind, rollout, data, .. } = &it.event;
            alike
                .entry((kind, rollout.map(|id| id.0), data["code"].as_str()))
                .or_default()
                .push(it);
        }
        let mut groups: Vec<_> = (alike.values())
            .flat_map(|all| all.chunks(if all.len() > MOST_ALIKE { all.len() } else { 1 }))
            .collect();
        // If not everything fits, a member's progress waits, and its troubles do not.
        let can_wait = |Event { kind, cluster, rollout, .. }: &Event| {
            let is_trouble =
                ["failed", "needs_attention", "blocked"].iter().any(|it| kind.ends_with(it));
            cluster.is_some() && rollout.is_some() && !is_trouble
        };
        groups.sort_by_key(|group| (can_wait(&group[0].event), group[0].event.id.0));
        groups.truncate(MOST_ITEMS);
        groups.sort_by_key(|group| group[group.len() - 1].event.id.0);

        let item = |group: &&[&Announcement]| match group {
            [one] => Item::of_one(one, console),
            many => Item::of_many(many, console),
        };
        Self {
            items: groups.iter().map(item).collect(),
            covered: groups.iter().flat_map(|group| group.iter().map(|it| it.event.id)).collect(),
        }
    }
}

impl Item {
    fn of_one(announcement: &Announcement, console: Option<&Url>) -> Self {
        let (event, rollout) = (&announcement.event, announcement.rollout_name.as_deref());
        let within = rollout.map(|name| format!(" in rollout {name}")).unwrap_or_default();
        let title = match (&event.cluster, rollout) {
            (Some(cluster), _) if event.upgrade.is_some() => {
                format!("The upgrade of {cluster}{within} {}", what_happened(event))
            }
            (Some(cluster), _) => format!("Cluster {cluster}{within} {}", what_happened(event)),
            (None, Some(name)) => format!("Rollout {name} {}", what_happened(event)),
            (None, None) => event.message.clone(),
        };
        let place = match (event.upgrade, &event.cluster, event.rollout) {
            (Some(id), ..) => Some(("upgrades", id.to_string())),
            (None, Some(name), None) => Some(("clusters", name.to_string())),
            (None, _, id) => id.map(|id| ("rollouts", id.to_string())),
        };
        let mut lines = why(announcement);
        lines.retain(|it| *it != title);
        lines.extend(place.as_ref().map(|(kind, name)| format!("kratchet {kind} get {name}")));
        let page = place.map(|(kind, name)| format!("/{kind}/{name}"));
        Self { title, lines, link: link(console, &page.unwrap_or("/".to_owned())) }
    }

    fn of_many(group: &[&Announcement], console: Option<&Url>) -> Self {
        let (first, rollout) = (&group[0].event, group[0].rollout_name.as_deref());
        let within = rollout.map(|name| format!(" in rollout {name}")).unwrap_or_default();
        let clusters: BTreeSet<_> =
            group.iter().filter_map(|it| it.event.cluster.as_ref()).collect();
        let (title, lines) = match &first.cluster {
            Some(example) => {
                let whose = if first.upgrade.is_some() { "upgrade" } else { "cluster" };
                let title = format!(
                    "{} clusters{within}: the {whose} {}",
                    clusters.len(),
                    what_happened(first)
                );
                let why = why(group[0]).into_iter().map(|line| format!("For {example}: {line}"));
                (
                    title,
                    [listed_up_to(MOST_NAMED, clusters.iter())].into_iter().chain(why).collect(),
                )
            }
            None => {
                let title = format!("{} events of the type {}{within}", group.len(), first.kind);
                (title, vec![listed_up_to(MOST_NAMED, group.iter().map(|it| &it.event.message))])
            }
        };
        let page = match (first.rollout, first.upgrade) {
            (Some(id), _) => format!("/rollouts/{id}"),
            (None, Some(_)) => "/upgrades".to_owned(),
            (None, None) => "/".to_owned(),
        };
        Self { title, lines, link: link(console, &page) }
    }
}

fn link(console: Option<&Url>, page: &str) -> Option<Url> {
    let mut url = console?.clone();
    url.set_fragment(Some(page));
    Some(url)
}

/// The end of a sentence whose subject is the upgrade, the cluster or the rollout.
fn what_happened(event: &Event) -> String {
    let (subject, verb) = event.kind.split_once('.').unwrap_or_default();
    let words = verb.replace('_', " ");
    let phrase = match (subject, verb, event.data["code"].as_str()) {
        ("step" | "stage", "started" | "finished" | "passed" | "succeeded" | "failed", _) => {
            return format!("has a {subject} that {words}");
        }
        ("step" | "stage", ..) => return format!("has a {subject} that was {words}"),
        (_, "waiting", Some("approval_required")) => "needs approval",
        (_, "waiting", Some("awaiting_verdict")) => "needs a gate's verdict",
        (_, "waiting" | "running" | "queued" | "paused" | "blocked", _) => {
            return format!("is {words}");
        }
        (_, "failed" | "succeeded" | "needs_attention" | "changed", _) => &words,
        (_, "created", _) => "was accepted",
        (_, "pause_requested", _) => "was paused",
        (_, "cancel_requested", _) => "is being cancelled",
        (_, "abort", _) => "was asked to stop its roll",
        (_, "warned", _) => "has a new warning",
        (_, "waived", _) => "had checks waived",
        (_, "images_accepted", _) => "had new images accepted",
        (_, "lost", _) => "cannot be read",
        (_, "found", _) => "can be read again",
        (_, "drift_changed", _) => "has a new drift",
        (_, "support_ending", _) => "nears its end of support",
        ("kubeconfig", ..) => return format!("had its kubeconfig {words}"),
        _ => return format!("was {words}"),
    };
    phrase.to_owned()
}

fn why(Announcement { event, vendor_message, .. }: &Announcement) -> Vec<String> {
    let Event { data, message, actor, .. } = event;
    let restates_title = message.contains("'s state is now ");
    let code = data["code"].as_str().map(|code| format!(" ({code})")).unwrap_or_default();
    let field = |label: &str, value: Option<&str>| Some(format!("{label}: {}", value?));
    let lines = [
        (!restates_title).then(|| format!("{message}{code}")),
        field("The vendor said", vendor_message.as_deref().filter(|it| !message.contains(it))),
        field("Target", data["version"].as_str()),
        field("Selector", data["rule"]["selector"].as_str()),
        field("Change", data["change_reference"].as_str()),
        field("Reason", data["reason"].as_str().or(data["rule"]["reason"].as_str())),
        field("By", Some(&*actor.name).filter(|_| *actor != Actor::system())),
    ];
    lines.into_iter().flatten().collect()
}
