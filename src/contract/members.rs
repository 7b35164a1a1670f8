use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{
    Finding, Rollout, Signature, Step, Upgrade, UpgradeError, VersionTarget, Wait, Waiver, as_text,
};
use crate::domain::{self, MemberState, Name};

#[derive(Serialize, Deserialize, ToSchema)]
#[schema(example = json!({
    "cluster": "shop", "stage": "prod", "state": "pending", "upgrade": null,
    "target": {"requested": "1.34", "resolved": "1.34.2-gke.700"},
    "steps": [{"kind": "control_plane", "node_pool": null, "addon": null, "from": "1.33.4-gke.900", "to": "1.34.2-gke.700", "image": null}],
    "blockers": [], "wait": null, "error": null, "skipped": null
}))]
pub struct Member {
    pub cluster: String,
    pub stage: String,
    pub state: MemberState,
    /// The id of its latest upgrade. Null until it can start, and if it never needed one.
    pub upgrade: Option<String>,
    /// Pinned on acceptance.
    pub target: Option<VersionTarget>,
    /// As they were planned. Its upgrade has them as they are now.
    pub steps: Vec<Step>,
    pub blockers: Vec<Finding>,
    pub wait: Option<Wait>,
    pub error: Option<UpgradeError>,
    pub skipped: Option<Signature>,
    /// Those given for this member. They hold for every try.
    #[serde(default)]
    pub waivers: Vec<Waiver>,
}

impl From<(domain::Member, Name)> for Member {
    fn from((member, stage): (domain::Member, Name)) -> Self {
        let mut blockers: Vec<_> = member.plan.blockers.into_iter().map(Finding::from).collect();
        let met_later = member.error.clone().filter(|_| member.state == MemberState::Blocked);
        blockers.extend(met_later.map(|it| Finding { code: it.code, message: it.message }));
        Self {
            cluster: member.cluster.to_string(),
            stage: stage.to_string(),
            state: member.state,
            upgrade: as_text(member.upgrade.as_ref()),
            target: member.plan.goal.as_ref().and_then(VersionTarget::of),
            steps: member.plan.steps.iter().map(Step::from).collect(),
            blockers,
            wait: member.wait.map(Wait::from),
            error: member.error.map(UpgradeError::from),
            skipped: member.skipped.map(Signature::from),
            waivers: member.plan.waivers.into_iter().map(Waiver::from).collect(),
        }
    }
}

/// For the change board. It rests on the rollout's own records, so it outlives the events.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct RolloutReport {
    /// With who asked and why, any override, and each stage's approval, verdict and changes of budget.
    pub rollout: Rollout,
    pub members: Vec<MemberReport>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct MemberReport {
    #[serde(flatten)]
    pub member: Member,
    /// When the rollout was accepted.
    pub before: RunningVersions,
    /// When its last upgrade ended, or it was found at its target. Null until then.
    pub after: Option<RunningVersions>,
    /// Every try, oldest first, with the vendor's operation ids, its waivers and any approval of its
    /// own. An upgrade of this cluster from outside the rollout is here too, if it was live at the
    /// same time; its `rollout` tells it apart.
    pub upgrades: Vec<Upgrade>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct RunningVersions {
    pub control_plane: Option<String>,
    pub node_pools: BTreeMap<String, Option<String>>,
    /// By pool, where the vendor shows one.
    #[serde(default)]
    pub image_releases: BTreeMap<String, String>,
    #[serde(default)]
    pub addons: BTreeMap<String, String>,
}

impl From<&domain::Observation> for RunningVersions {
    fn from(observed: &domain::Observation) -> Self {
        let pool = |pool: &domain::Pool| (pool.name.clone(), as_text(pool.version.as_ref()));
        let release = |pool: &domain::Pool| Some((pool.name.clone(), pool.image_release.clone()?));
        let addon = |addon: &domain::Addon| (addon.name.clone(), addon.version.to_string());
        Self {
            control_plane: as_text(observed.control_plane.version.as_ref()),
            node_pools: observed.pools.iter().map(pool).collect(),
            image_releases: observed.pools.iter().filter_map(release).collect(),
            addons: observed.addons.iter().map(addon).collect(),
        }
    }
}

impl MemberReport {
    pub fn new(member: domain::Member, stage: Name, upgrades: Vec<domain::Upgrade>) -> Self {
        Self {
            before: (&member.before).into(),
            after: member.after.as_ref().map(RunningVersions::from),
            upgrades: upgrades.into_iter().map(Upgrade::from).collect(),
            member: (member, stage).into(),
        }
    }
}
