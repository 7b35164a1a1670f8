use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{FieldError, RolloutRequest, RuleRecord, as_text};
use crate::domain::{self, Name, Saved, Zone};

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(example = json!({
    "schedule": "0 3 * * TUE", "time_zone": "Europe/Paris",
    "rollout": {"selector": "env=dev", "upgrade": {"version": "latest-patch"}}
}))]
pub struct PutPolicy {
    /// A cron line: minute, hour, day, month and weekday.
    #[schema(value_type = String)]
    pub schedule: domain::Schedule,
    /// An IANA name.
    #[schema(value_type = String)]
    pub time_zone: Zone,
    /// Its name is the policy's unless it has one. Members and targets are chosen anew at each run.
    pub rollout: RolloutRequest,
}

impl PutPolicy {
    pub fn into_rule(self, name: &Name) -> Result<domain::Policy, FieldError> {
        let Self { schedule, time_zone, rollout } = self;
        let for_one_run = [
            ("plan_hash", rollout.plan_hash.is_some()),
            ("upgrade/not_before", rollout.upgrade.not_before.is_some()),
            ("upgrade/override", rollout.upgrade.r#override.is_some()),
        ];
        if let Some((field, _)) = for_one_run.into_iter().find(|(_, is_given)| *is_given) {
            return Err(FieldError::at(
                format!("/rollout/{field}"),
                "this fits one rollout, and not a policy",
            ));
        }
        let rollout = rollout.into_order(Some(name)).map_err(|error| error.under("/rollout"))?;
        Ok(domain::Policy { schedule, time_zone, rollout, next_run: None, last_run: None })
    }
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct Policy {
    #[serde(flatten)]
    pub record: RuleRecord,
    pub schedule: String,
    pub time_zone: String,
    pub rollout: RolloutRequest,
    /// Null if the schedule has no time left.
    pub next_run: Option<DateTime<Utc>>,
    /// For a token with a selector, null unless it can see that run's rollout.
    pub last_run: Option<PolicyRun>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct PolicyRun {
    pub scheduled_at: DateTime<Utc>,
    pub rollout: Option<String>,
    /// Why it started no rollout.
    pub skipped_because: Option<String>,
}

impl From<(Saved<domain::Policy>, i64)> for Policy {
    fn from(matched: (Saved<domain::Policy>, i64)) -> Self {
        let (record, policy) = RuleRecord::split(matched);
        let run = |domain::Run { tick, rollout }| PolicyRun {
            scheduled_at: tick,
            rollout: as_text(rollout.as_ref().ok()),
            skipped_because: rollout.err(),
        };
        Self {
            record,
            schedule: policy.schedule.to_string(),
            time_zone: policy.time_zone.to_string(),
            rollout: policy.rollout.into(),
            next_run: policy.next_run,
            last_run: policy.last_run.map(run),
        }
    }
}
