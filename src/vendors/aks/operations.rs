//! What became of a write. AKS cannot list a cluster's operations, so without the link to one, the
//! resource's state and tag are all that there is to go by.

use std::{collections::BTreeMap, time::Duration};

use serde::{Deserialize, Serialize};

use super::{
    notices::CLEAR_QUARANTINE,
    wire::{Cluster, Operation},
};
use crate::{
    domain::{Health, Image, Intent, Offers, Receipt, Step, VendorWords},
    vendors::{Progress, Recovery},
};

/// The survey's memo.
#[derive(Serialize, Deserialize)]
pub struct Tags {
    cluster: Option<String>,
    pools: BTreeMap<String, String>,
    newest_releases: BTreeMap<String, String>,
}

impl Tags {
    pub fn of(cluster: &Cluster, offers: &Offers) -> Self {
        let pools =
            cluster.pools().iter().filter_map(|it| Some((it.name.clone(), it.e_tag.clone()?)));
        Self {
            cluster: cluster.e_tag.clone(),
            pools: pools.collect(),
            newest_releases: offers.newest_releases.clone(),
        }
    }

    pub fn of_resource(&self, step: &Step) -> Option<&str> {
        step.pool().map_or(self.cluster.as_ref(), |name| self.pools.get(name)).map(String::as_str)
    }
}

impl Operation {
    /// A running operation may carry an error that means nothing.
    pub fn progress(self, retry_after: Option<Duration>) -> Progress {
        let words = self.error.map_or(VendorWords::new(None, &self.status), VendorWords::from);
        let is_preempted =
            words.code.as_ref().is_some_and(|it| it.starts_with("AKSOperationPreempted"));
        match self.status.to_ascii_lowercase().as_str() {
            "succeeded" => Progress::Finished,
            "failed" | "canceled" if is_preempted => Progress::Displaced,
            "failed" | "canceled" => Progress::Failed(words),
            _ => retry_after.map_or(Progress::Running(None), Progress::RunningFor),
        }
    }
}

/// The step's resource, against how it was before the write.
struct Standing {
    health: Health,
    shows_result: bool,
    /// `None` where there are no tags to compare.
    is_touched: Option<bool>,
    trouble: Option<VendorWords>,
    is_reimaging: bool,
    /// The image is as it was, and AKS did not name the newest.
    is_image_in_doubt: bool,
}

impl Standing {
    fn of(intent: &Intent, tags: &Tags, cluster: &Cluster) -> Option<Self> {
        let (step, observed) = (&intent.step, cluster.observation());
        let pool = step.pool().and_then(|name| cluster.pool(name));
        let (state, tag) =
            pool.map_or((&cluster.properties.state, &cluster.e_tag), |it| (&it.state, &it.e_tag));
        // A still newer image may have come out since the survey, so any change counts.
        let unchanged = pool.filter(|pool| {
            let before = intent.before.pool(&pool.name).and_then(|it| it.image_release.as_ref());
            wants_newest_image(step) && pool.node_image_version.as_ref() == before
        });
        let newest = unchanged.and_then(|pool| tags.newest_releases.get(&pool.name));
        let has_newest_image = unchanged
            .zip(newest)
            .is_none_or(|(pool, newest)| pool.node_image_version.as_ref() == Some(newest));
        Some(Self {
            health: step.health_in(&observed)?.clone(),
            shows_result: step.is_shown(&intent.before, &observed) && has_newest_image,
            is_touched: tag
                .as_deref()
                .zip(tags.of_resource(step))
                .map(|(now, before)| now != before),
            trouble: state.trouble(),
            is_reimaging: state.provisioning_state == "UpgradingNodeImageVersion",
            is_image_in_doubt: unchanged.is_some() && newest.is_none(),
        })
    }
}

fn wants_newest_image(step: &Step) -> bool {
    step.image().is_some_and(|change| change.to == Image::NewestRelease)
}

/// Whether the resource is at rest with the step's result, and has been written to since the survey.
pub fn shows_success(intent: &Intent, tags: &Tags, cluster: &Cluster) -> bool {
    Standing::of(intent, tags, cluster).is_some_and(|it| {
        it.health == Health::Ready && it.shows_result && it.is_touched != Some(false)
    })
}

/// `told` is what the operation says, if it could be read.
pub fn progress(
    intent: &Intent,
    tags: &Tags,
    cluster: &Cluster,
    told: Option<Progress>,
) -> Progress {
    let may_have_quarantined =
        cluster.pools().iter().any(|pool| intent.step.rolls(&pool.name) && pool.quarantines());
    match judged(intent, tags, cluster, told) {
        // In front, since a long message is cut off at its end.
        Progress::Failed(words) if may_have_quarantined => {
            let message = format!("[Kratchet's note: {CLEAR_QUARANTINE}] {}", words.message);
            Progress::Failed(VendorWords { message, ..words })
        }
        progress => progress,
    }
}

fn judged(intent: &Intent, tags: &Tags, cluster: &Cluster, told: Option<Progress>) -> Progress {
    let Some(standing) = Standing::of(intent, tags, cluster) else {
        return told.unwrap_or(Progress::Finished);
    };
    let lacks_image = wants_newest_image(&intent.step) && !standing.shows_result;
    let was_failed = intent.step.health_in(&intent.before).is_some_and(Health::is_failed);
    let is_displaced = told == Some(Progress::Displaced);
    match (told.filter(|_| !is_displaced), standing.health) {
        (Some(Progress::Finished) | None, Health::Ready) if lacks_image && !is_displaced => {
            Progress::Unknown("AKS shows no work on the pool, and still shows its old image".into())
        }
        (Some(told), _) => told,
        (None, Health::Busy(detail)) => Progress::Running(Some(detail)),
        (None, Health::Ready) if is_displaced && !standing.shows_result => Progress::Displaced,
        (None, Health::Ready) => Progress::Finished,
        (None, Health::Failed(_)) if was_failed && standing.is_touched == Some(false) => {
            Progress::Unknown("AKS still shows the failure from before the write".into())
        }
        (None, Health::Failed(detail) | Health::Stopped(detail)) => {
            Progress::Failed(standing.trouble.unwrap_or(VendorWords::new(None, detail)))
        }
    }
}

/// AKS shows what was asked for from the moment that it accepts a PUT, so a resource that does not
/// show it never took ours.
pub fn recovery(intent: &Intent, tags: &Tags, cluster: &Cluster) -> Recovery {
    let Some(standing) = Standing::of(intent, tags, cluster) else {
        return Recovery::NotApplied;
    };
    if standing.is_image_in_doubt && !standing.is_reimaging {
        return match (standing.is_touched, standing.health) {
            (Some(false), Health::Ready) => Recovery::NotApplied,
            _ => Recovery::Unclear,
        };
    }
    let is_applied = match (&standing.health, wants_newest_image(&intent.step)) {
        (Health::Busy(_), true) => standing.is_reimaging || standing.shows_result,
        (Health::Busy(_), false) => standing.shows_result,
        (Health::Ready, _) => standing.shows_result,
        (Health::Failed(_) | Health::Stopped(_), is_image) => {
            let is_new_failure = intent.step.health_in(&intent.before) == Some(&Health::Ready);
            (is_image || standing.shows_result)
                && (is_new_failure || standing.is_touched != Some(false))
        }
    };
    match is_applied {
        true => Recovery::Applied(Receipt::default()),
        false => Recovery::NotApplied,
    }
}
