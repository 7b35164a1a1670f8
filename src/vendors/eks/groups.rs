//! Which node groups a look reads. EKS describes one group in a call, so reading them all around
//! each group's roll would cost the square of their number.

use std::time::Duration;

use serde_json::{Value, json};

use super::{
    rolls::LastRoll,
    wire::{Group, LaunchTemplate},
};
use crate::domain::{Health, Observation, Pool};

/// The step's group, and those whose turn comes next. A cluster with no more is always read whole.
pub const READ_AROUND_A_STEP: usize = 3;
/// However long an upgrade takes, every group is read this often.
pub const UNREAD_AT_MOST: Duration = Duration::from_mins(15);

/// A look for the roll of `pool`.
#[derive(Clone, Copy)]
pub struct Around<'a> {
    pub pool: &'a str,
    pub known: &'a Observation,
}

impl Around<'_> {
    /// The groups that need no call: far from the step, and last seen at rest.
    pub fn recalled(self) -> Vec<Group> {
        let pools = &self.known.pools;
        let Some(at) = pools.iter().position(|it| it.name == self.pool) else {
            return Vec::new();
        };
        let far = pools[at..].iter().chain(&pools[..at]).skip(READ_AROUND_A_STEP);
        far.filter(|pool| pool.health == Health::Ready).map(as_group).collect()
    }
}

/// The reverse of `Group::observed`.
fn as_group(pool: &Pool) -> Group {
    let template = pool.image_release.as_deref().and_then(|it| it.split_once(':'));
    Group {
        nodegroup_name: pool.name.clone(),
        nodegroup_arn: pool.generation.0.first().cloned(),
        version: pool.version.as_ref().map(ToString::to_string),
        release_version: pool.image_release.clone(),
        ami_type: pool.image_type.clone(),
        status: "ACTIVE".to_owned(),
        launch_template: template.map(|(id, version)| LaunchTemplate {
            id: Some(id.to_owned()),
            version: Some(version.to_owned()),
        }),
        scaling_config: json!({"desiredSize": pool.nodes}),
        health: Value::Null,
        modified_at: None,
        last_roll: if pool.roll_failed { LastRoll::Failed } else { LastRoll::NotFailed },
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_recalled_group_reads_as_it_did() {
        for (ami, release) in [("AL2023_x86_64_STANDARD", "1.33.5-20251101"), ("CUSTOM", "ami-1")] {
            let group = json!({
                "nodegroupName": "web", "nodegroupArn": "arn:web", "version": "1.33", "status": "ACTIVE",
                "amiType": ami, "releaseVersion": release, "scalingConfig": {"desiredSize": 4},
                "launchTemplate": {"id": "lt-1", "version": "7"},
            });
            let group: Group = serde_json::from_value(group).unwrap();
            let recalled = as_group(&group.observed());
            assert_eq!(recalled.observed(), group.observed());
            assert_eq!(recalled.template_prefix(), group.template_prefix());
        }
    }
}
