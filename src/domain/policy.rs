//! Policies, which start rollouts on a cron schedule.

use std::{fmt, str::FromStr};

use croner::parser::{CronParser, FixedTimeRule, Seconds, Year};
use serde::{Deserialize, Serialize};

use super::{
    RolloutId, RolloutOrder, Rule, Selector, Time, Zone,
    text::{Invalid, as_text, quoted},
};

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Policy {
    pub schedule: Schedule,
    pub time_zone: Zone,
    pub rollout: RolloutOrder,
    /// The next scheduled time that has not been handled. After downtime it is in the past.
    pub next_run: Option<Time>,
    pub last_run: Option<Run>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Run {
    pub tick: Time,
    /// The rollout that was started, or the reason why none was.
    pub rollout: Result<RolloutId, String>,
}

impl Rule for Policy {
    const KIND: &str = "policy";

    fn selector(&self) -> &Selector {
        &self.rollout.selector
    }

    fn last_run(&mut self) -> Option<&mut Option<Run>> {
        Some(&mut self.last_run)
    }
}

impl Policy {
    pub fn tick_after(&self, time: Time) -> Option<Time> {
        let local = time.with_timezone(&self.time_zone.0);
        self.schedule.cron.find_next_occurrence(&local, false).ok().map(|tick| tick.to_utc())
    }

    /// Carries over `last_run` from the policy that this one replaces, and `next_run` too if the
    /// schedule is the same, so that editing a policy does not skip a run.
    pub fn inherit_schedule(&mut self, old: Option<Self>, now: Time) {
        let has_same_schedule = |old: &&Self| {
            (&old.schedule.line, old.time_zone) == (&self.schedule.line, self.time_zone)
        };
        self.next_run =
            old.as_ref().filter(has_same_schedule).map_or(self.tick_after(now), |it| it.next_run);
        self.last_run = old.and_then(|old| old.last_run);
    }
}

/// A cron expression with five fields. Six fields are rejected as ambiguous: some tools read the
/// first as seconds, and others read the last as a year.
#[derive(Debug, Clone)]
pub struct Schedule {
    line: String,
    cron: Box<croner::Cron>,
}

impl FromStr for Schedule {
    type Err = Invalid;

    fn from_str(input: &str) -> Result<Self, Invalid> {
        const LONGEST: usize = 200;
        let line = input.split_whitespace().collect::<Vec<_>>().join(" ");
        let parser = CronParser::builder().seconds(Seconds::Disallowed).year(Year::Disallowed);
        let parser = parser.fixed_time_rule(FixedTimeRule::NoWildcard).build();
        match (line.len() <= LONGEST).then(|| parser.parse(&line)) {
            Some(Ok(cron)) => Ok(Self { line, cron: Box::new(cron) }),
            _ => Err(Invalid(format!(
                "{} is not a cron line; write minute, hour, day, month and weekday, like 0 3 * * TUE",
                quoted(input)
            ))),
        }
    }
}

impl fmt::Display for Schedule {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.line)
    }
}

as_text!(Schedule, "a cron line, as text");
