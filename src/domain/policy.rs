//! Rollouts that start by the clock.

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
    /// The tick that has not been acted on yet. After downtime it is in the past.
    pub next_run: Option<Time>,
    pub last_run: Option<Run>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Run {
    pub tick: Time,
    /// Or why none was started.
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

    /// Takes over the clock of the policy that it replaces, so that an edit loses no tick.
    pub fn succeed(&mut self, old: Option<Self>, now: Time) {
        let keeps_time = |old: &&Self| {
            (&old.schedule.line, old.time_zone) == (&self.schedule.line, self.time_zone)
        };
        self.next_run =
            old.as_ref().filter(keeps_time).map_or(self.tick_after(now), |it| it.next_run);
        self.last_run = old.and_then(|old| old.last_run);
    }
}

/// A cron line of five fields. One of six is refused: some read its first as seconds, and others
/// its last as a year.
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
