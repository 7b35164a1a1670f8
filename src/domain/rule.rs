//! The named rules that admins create: freezes, protections and version blocks. Windows and
//! policies are rules too, and have their own files.

use serde::{Deserialize, Serialize, de::DeserializeOwned};
use uuid::Uuid;

use super::{Actor, Minor, Name, Observation, Reason, Run, Selector, Step, Time, Version};

pub trait Rule: Serialize + DeserializeOwned + Send + Sync + Unpin + 'static {
    /// The kind's name in the database. It is also the prefix of its event types.
    const KIND: &str;

    fn selector(&self) -> &Selector;

    /// The field that records the rule's last run. Only policies have one.
    fn last_run(&mut self) -> Option<&mut Option<Run>> {
        None
    }
}

#[derive(Debug, Clone)]
pub struct Saved<R> {
    pub id: Uuid,
    pub name: Name,
    pub rule: R,
    pub revision: i64,
    pub updated_by: Actor,
    pub created_at: Time,
    pub updated_at: Time,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Freeze {
    pub selector: Selector,
    pub from: Option<Time>,
    pub until: Option<Time>,
    pub reason: Reason,
}

impl Freeze {
    pub fn covers(&self, time: Time) -> bool {
        self.from.is_none_or(|from| from <= time) && self.until.is_none_or(|until| time < until)
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Protection {
    pub selector: Selector,
    #[serde(default)]
    pub require_checks: bool,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct VersionBlock {
    pub version: Version,
    pub selector: Selector,
    pub reason: Reason,
}

impl VersionBlock {
    /// Whether this blocks a whole minor that a jump skips. The jump still brings that minor's
    /// changes, so it is blocked too.
    pub fn stops_jump(&self, (from, to): (Minor, Minor)) -> bool {
        !self.version.has_patch() && from < self.version.minor() && self.version.minor() < to
    }

    /// Whether `step` may end on the blocked version. If the vendor chooses the patch, the step may
    /// end on any patch of its minor, so blocking one patch blocks the step. Blocking one exact
    /// vendor build does not.
    pub fn stops(&self, step: &Step, observed: &Observation) -> bool {
        let to = match (step, step.new_version()) {
            (Step::Addon { .. }, _) => None,
            (Step::NodeImage { image, .. }, _) => {
                // A pool that shows only a minor gets its patch from its image.
                let minor = step.resource().version_in(observed).filter(|it| !it.has_patch());
                let named = || image.to.name()?.split_once('-')?.0.parse().ok();
                minor.map(|minor| named().unwrap_or_else(|| minor.clone()))
            }
            (_, Some(to)) => Some(to.clone()),
            (_, None) => observed.control_plane.version.as_ref().map(|it| it.minor().into()),
        };
        to.is_some_and(|to| {
            self.version.contains(&to) || (to.contains(&self.version) && !self.version.has_build())
        })
    }
}

macro_rules! rule {
    ($type:ty, $kind:literal) => {
        impl $crate::domain::Rule for $type {
            const KIND: &str = $kind;

            fn selector(&self) -> &$crate::domain::Selector {
                &self.selector
            }
        }
    };
}

rule!(super::Window, "window");
rule!(Freeze, "freeze");
rule!(Protection, "protection");
rule!(VersionBlock, "version_block");
