//! A NodePool's disruption budgets, which limit how many drifted nodes Karpenter replaces at once.

use chrono::TimeDelta;
use serde::Deserialize;

use crate::domain::Time;

/// A schedule that leaves no gap in this long is taken to leave none at all.
const HORIZON: TimeDelta = TimeDelta::days(35);
/// Bounds the search, for a schedule that begins every minute.
const MOST_PERIODS: usize = 1000;

#[derive(Deserialize)]
#[serde(default)]
pub(super) struct Budget {
    /// A count, or a percentage of the NodePool's nodes.
    nodes: String,
    reasons: Vec<String>,
    /// A cron expression in UTC. The budget is active for `duration` from each time that it matches.
    schedule: Option<String>,
    duration: Option<String>,
}

impl Default for Budget {
    fn default() -> Self {
        Self { nodes: "10%".into(), reasons: Vec::new(), schedule: None, duration: None }
    }
}

/// What a NodePool's budgets allow for drift.
#[derive(Debug, PartialEq)]
pub(super) enum Allowance {
    /// This many nodes may be terminating or not ready at once.
    Nodes(usize),
    NoneUntil(Time),
    None,
}

impl Budget {
    pub fn always_stops_drift(&self) -> bool {
        self.limits_drift() && self.schedule.is_none() && self.allowed_of(usize::MAX / 100) == 0
    }

    fn limits_drift(&self) -> bool {
        self.reasons.is_empty() || self.reasons.iter().any(|it| it == "Drifted")
    }

    /// Karpenter allows nothing under a budget that it cannot parse, and so does this.
    fn allowed_of(&self, nodes: usize) -> usize {
        match self.nodes.strip_suffix('%') {
            Some(percent) => (nodes * percent.parse().unwrap_or(0).min(100)).div_ceil(100),
            None => self.nodes.parse().unwrap_or(0),
        }
    }

    /// When the period that is active at `time` ends. `None` if none is active.
    fn active_until(&self, time: Time) -> Option<Time> {
        let Some(schedule) = &self.schedule else { return Some(time + HORIZON) };
        let period = || {
            let length =
                TimeDelta::from_std(humantime::parse_duration(self.duration.as_ref()?).ok()?)
                    .ok()?;
            let length = length.min(HORIZON);
            let cron: croner::Cron = schedule.parse().ok()?;
            Some((cron.find_next_occurrence(&(time - length), false).ok()?, length))
        };
        match period() {
            Some((start, length)) => (start <= time).then(|| start + length),
            None => Some(time + HORIZON),
        }
    }
}

pub(super) fn allowance(budgets: &[Budget], nodes: usize, now: Time) -> Allowance {
    let for_drift = || budgets.iter().filter(|it| it.limits_drift());
    let active = for_drift().filter(|it| it.active_until(now).is_some());
    let allowed = active.map(|it| it.allowed_of(nodes)).min().unwrap_or(nodes);
    if allowed > 0 {
        return Allowance::Nodes(allowed);
    }
    let closed_until = |time: &Time| {
        for_drift()
            .filter(|it| it.allowed_of(nodes) == 0)
            .filter_map(|it| it.active_until(*time))
            .max()
    };
    let mut ends = std::iter::successors(Some(now), closed_until)
        .take(MOST_PERIODS)
        .take_while(|end| *end < now + HORIZON);
    ends.find(|end| closed_until(end).is_none()).map_or(Allowance::None, Allowance::NoneUntil)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_smallest_active_budget_for_drift_applies() {
        let friday_noon: Time = "2027-01-01T12:00:00Z".parse().unwrap();
        let after = |hours| Allowance::NoneUntil(friday_noon + TimeDelta::hours(hours));
        let closed =
            |schedule, duration| json!({"nodes": "0", "schedule": schedule, "duration": duration});
        for (budgets, expected) in [
            (json!([{}]), Allowance::Nodes(2)),
            (json!([]), Allowance::Nodes(11)),
            (json!([{"nodes": "50%"}, {"nodes": "3"}]), Allowance::Nodes(3)),
            (json!([{"nodes": "0", "reasons": ["Underutilized"]}]), Allowance::Nodes(11)),
            (json!([{"nodes": "0%", "reasons": ["Empty", "Drifted"]}]), Allowance::None),
            (json!([closed("0 9 * * mon-fri", "8h")]), after(5)),
            (
                json!([closed("0 9 * * mon-fri", "8h"), closed("0 17 * * *", "1h30m0s")]),
                Allowance::NoneUntil(friday_noon + TimeDelta::minutes(390)),
            ),
            (json!([closed("0 9 * * sat", "8h"), {"nodes": "4"}]), Allowance::Nodes(4)),
            (json!([closed("@daily", "24h")]), Allowance::None),
            (json!([closed("whenever", "8h")]), Allowance::None),
        ] {
            let parsed: Vec<Budget> = serde_json::from_value(budgets.clone()).unwrap();
            assert_eq!(allowance(&parsed, 11, friday_noon), expected, "{budgets}");
        }
    }
}
