//! The named rules that admins create: freezes and protections. Windows, version blocks and
//! policies are rules too, and have their own files.

use serde::{Deserialize, Serialize, de::DeserializeOwned};
use uuid::Uuid;

use super::{Actor, Name, Reason, Run, Selector, Time};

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
rule!(super::VersionBlock, "version_block");
