//! The status of a cluster, a pool or a node: a phase and its conditions.

use serde_json::{Value, json};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Status<'a> {
    pub phase: &'a str,
    /// Joined by `/`.
    pub conditions: &'a str,
}

impl<'a> Status<'a> {
    pub const HEALTHY: Status<'static> = Status::new("Running", "Ok");
    pub const UPGRADING: Status<'static> = Status::new("Updating", "ClusterVersionUpgrading");

    pub const fn new(phase: &'a str, conditions: &'a str) -> Status<'a> {
        Status { phase, conditions }
    }

    /// Reads `Failed/NotReady`, or a phase alone, which gets its usual condition.
    pub fn forced(text: &'a str) -> Status<'a> {
        match (text, text.split_once('/')) {
            (_, Some((phase, conditions))) => Status::new(phase, conditions),
            ("Running", None) => Status::HEALTHY,
            ("Stopped", None) => Status::new(text, "Balance"),
            ("Failed", None) => Status::new(text, "Unknown"),
            (_, None) => Status::new(text, "Progressing"),
        }
    }

    pub fn document(self) -> Value {
        let conditions = self.conditions.split('/').map(|name| json!({ "Type": name }));
        json!({ "Phase": self.phase, "Conditions": conditions.collect::<Value>() })
    }
}
