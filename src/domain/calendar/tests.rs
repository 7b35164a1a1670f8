use proptest::{
    collection::vec,
    prelude::*,
    sample::select,
    test_runner::{Config, RngSeed, TestRunner},
};
use serde_json::{Value, from_value, json};

use super::*;
use crate::domain::{Override, Policy};

fn at(time: &str) -> Time {
    time.parse().unwrap()
}

fn window(days: &str, start: &str, end: &str, zone: &str) -> Value {
    let days: Vec<_> = days.split(' ').collect();
    json!({"selector": "*", "days": days, "start": start, "end": end, "time_zone": zone})
}

fn freeze(from: Option<Time>, until: Option<Time>) -> Value {
    json!({"selector": "*", "from": from, "until": until, "reason": "Incident"})
}

/// The rules are named r0, r1 and so on.
fn calendar(windows: &[Value], freezes: &[Value]) -> Calendar {
    fn named<R: Rule>(rules: &[Value]) -> Vec<(Name, R)> {
        let rule = |(index, it): (usize, &Value)| {
            (format!("r{index}").parse().unwrap(), from_value(it.clone()).unwrap())
        };
        rules.iter().enumerate().map(rule).collect()
    }
    let freezes: Vec<(Name, Freeze)> = named(freezes);
    let identity = |(name, freeze): &(Name, Freeze)| FreezeIdentity {
        name: name.clone(),
        id: uuid::Uuid::nil(),
        reason: freeze.reason.clone(),
    };
    let freeze_identities = freezes.iter().map(identity).collect();
    Calendar { windows: named(windows), freezes, freeze_identities, ..Calendar::default() }
}

/// The first two slots, formatted in UTC.
fn slots(calendar: &Calendar, from: &str) -> Vec<String> {
    let show = |time: Time| time.format("%m-%d %H:%M").to_string();
    let show =
        |slot: Slot| format!("{} to {}", show(slot.start), slot.end.map_or("ever".into(), show));
    calendar
        .applicable_rules(&AllLabels::new(), &Terms::default())
        .slots(at(from))
        .take(2)
        .map(show)
        .collect()
}

#[test]
fn a_window_across_midnight_belongs_to_the_day_on_which_it_opens() {
    let calendar =
        calendar(&[window("mon tue wed thu fri", "21:00", "05:00", "America/Los_Angeles")], &[]);
    let cases = [
        ("Thursday, after midnight", "2026-11-05T00:49:00-08:00", true),
        ("Thursday evening", "2026-11-05T22:49:00-08:00", true),
        ("Thursday morning", "2026-11-05T08:59:00-08:00", false),
        ("the first instant", "2026-11-05T21:00:00-08:00", true),
        ("the end", "2026-11-05T05:00:00-08:00", false),
        ("Saturday, in Friday's", "2026-11-07T04:59:59-08:00", true),
        ("Monday, in what would be Sunday's", "2026-11-09T00:49:00-08:00", false),
    ];
    for (why, time, is_open) in cases {
        let hold =
            calendar.applicable_rules(&AllLabels::new(), &Terms::default()).hold(false, at(time));
        assert_eq!(hold.is_none(), is_open, "{why}");
    }
}

#[test]
fn windows_handle_times_that_daylight_saving_skips_or_repeats() {
    // In Paris 02:00 to 03:00 is skipped on 29 March 2026, and repeated on 25 October.
    let (spring, autumn) = ("2026-03-28T12:00:00Z", "2026-10-24T12:00:00Z");
    let cases = [
        ("an hour shorter", "01:00", "05:00", spring, "03-29 00:00 to 03-29 03:00"),
        ("opens at the jump", "02:30", "04:00", spring, "03-29 01:00 to 03-29 02:00"),
        ("closes at the jump", "01:00", "02:30", spring, "03-29 00:00 to 03-29 01:00"),
        ("does not open that week", "02:10", "02:50", spring, "04-05 00:10 to 04-05 00:50"),
        ("an hour longer", "01:00", "05:00", autumn, "10-24 23:00 to 10-25 04:00"),
        ("first start to last end", "02:10", "02:50", autumn, "10-25 00:10 to 10-25 01:50"),
    ];
    for (why, start, end, from, want) in cases {
        assert_eq!(
            slots(&calendar(&[window("sun", start, end, "Europe/Paris")], &[]), from)[0],
            want,
            "{why}"
        );
    }
}

#[test]
fn adjacent_windows_merge_and_a_freeze_takes_precedence() {
    let (monday, all_week) = ("2026-11-02T00:00:00Z", "mon tue wed thu fri sat sun");
    let nights = [window("mon", "20:00", "24:00", "UTC"), window("tue", "00:00", "06:00", "UTC")];
    let hour = freeze(Some(at("2026-11-02T22:00:00Z")), Some(at("2026-11-02T23:00:00Z")));
    let for_good = freeze(Some(at("2026-11-02T22:00:00Z")), None);
    assert_eq!(slots(&calendar(&[], &[]), monday), ["11-02 00:00 to ever"]);
    assert_eq!(
        slots(&calendar(&[window(all_week, "00:00", "24:00", "UTC")], &[]), monday),
        ["11-02 00:00 to ever"]
    );
    assert_eq!(
        slots(&calendar(&nights, &[]), monday),
        ["11-02 20:00 to 11-03 06:00", "11-09 20:00 to 11-10 06:00"]
    );
    assert_eq!(
        slots(&calendar(&nights, &[hour]), monday),
        ["11-02 20:00 to 11-02 22:00", "11-02 23:00 to 11-03 06:00"]
    );
    assert_eq!(slots(&calendar(&nights, &[for_good]), monday), ["11-02 20:00 to 11-02 22:00"]);
}

#[test]
fn an_override_passes_only_what_it_names_and_only_once_approved() {
    let calendar = calendar(
        &[window("sun", "01:00", "02:00", "UTC")],
        &[freeze(None, None), freeze(None, None)],
    );
    let hold = |freezes: &[&str], windows, is_approved| {
        let freezes: Vec<Name> = freezes.iter().map(|it| it.parse().unwrap()).collect();
        let bound_to = freezes.iter().filter_map(|it| calendar.freeze_named(it).cloned()).collect();
        let overrides = Some(Override { freezes, windows, bound_to });
        let terms = Terms { overrides, ..Terms::default() };
        calendar
            .applicable_rules(&AllLabels::new(), &terms)
            .hold(is_approved, at("2026-11-02T00:00:00Z"))
            .map(|it| it.code)
    };
    assert_eq!(hold(&["r0", "r1"], true, false), Some(WaitCode::ApprovalRequired));
    assert_eq!(hold(&["r0"], true, true), Some(WaitCode::Frozen));
    assert_eq!(hold(&["r0", "r1"], false, true), Some(WaitCode::WindowClosed));
    assert_eq!(hold(&["r0", "r1"], true, true), None);
}

#[test]
fn a_policy_runs_once_on_a_day_with_a_daylight_saving_change() {
    let ticks = |from: &str| {
        let upgrade =
            json!({"request": crate::domain::Request::default(), "terms": Terms::default()});
        let rollout = json!({"name": "a", "selector": "*", "stages": [], "upgrade": upgrade});
        let policy =
            json!({"schedule": " 30  2 * * * ", "time_zone": "europe/paris", "rollout": rollout});
        let policy: Policy = from_value(policy).unwrap();
        let ticks = std::iter::successors(Some(at(from)), |last| policy.tick_after(*last));
        ticks.skip(1).take(2).map(|tick| tick.format("%d %H:%M").to_string()).collect::<Vec<_>>()
    };
    assert_eq!(ticks("2026-03-28T12:00:00Z"), ["29 01:00", "30 00:30"]);
    assert_eq!(ticks("2026-10-24T12:00:00Z"), ["25 00:30", "26 01:30"]);
}

/// Checks every hour of two weeks against an independent calculation from the local time.
#[test]
fn slots_and_holds_agree_with_the_wall_clock() {
    use chrono::{Datelike, Timelike};
    let days = ["mon", "tue", "wed", "thu", "fri", "sat", "sun"];
    let zones = select(
        &["UTC", "Europe/Paris", "America/Los_Angeles", "Australia/Lord_Howe", "Asia/Kathmandu"][..],
    );
    // Windows start and end at 04:00 or later, so that no boundary falls in a daylight saving
    // change.
    let windows = vec((0..7_usize, 4..24_u32, 4..24_u32, zones), 0..3);
    let starts =
        select(&["2026-03-01T00:00:00Z", "2026-03-25T00:00:00Z", "2026-10-22T00:00:00Z"][..]);
    let config = Config {
        cases: 60,
        rng_seed: RngSeed::Fixed(5),
        failure_persistence: None,
        ..Config::default()
    };
    let outcome = TestRunner::new(config).run(
        &(windows, vec((0..300_i64, 1..60_i64), 0..3), starts),
        |(mut windows, freezes, start)| {
            windows.retain(|(_, start, end, _)| start != end);
            let hour = |hours| at(start) + TimeDelta::hours(hours);
            let rules = windows.iter().map(|(day, start, end, zone)| {
                window(days[*day], &format!("{start}:00"), &format!("{end}:00"), zone)
            });
            let frozen = freezes
                .iter()
                .map(|(from, hours)| freeze(Some(hour(*from)), Some(hour(from + hours))));
            let (calendar, terms) = (
                calendar(&rules.collect::<Vec<_>>(), &frozen.collect::<Vec<_>>()),
                Terms::default(),
            );
            let rules = calendar.applicable_rules(&AllLabels::new(), &terms);
            let slots: Vec<_> = rules.slots(hour(0)).take(20).collect();
            for hours in 0..14 * 24 {
                let time = hour(hours);
                let is_inside = |(day, start, end, zone): &(usize, u32, u32, &str)| {
                    let local = time.with_timezone(&zone.parse::<chrono_tz::Tz>().unwrap());
                    let since_start =
                        (local.weekday().num_days_from_monday() * 24 + local.hour() + 168
                            - (*day as u32 * 24 + start))
                            % 168;
                    since_start < (end + 24 - start) % 24
                };
                let is_open = (windows.is_empty() || windows.iter().any(is_inside))
                    && !freezes
                        .iter()
                        .any(|(from, length)| (*from..from + length).contains(&hours));
                prop_assert_eq!(rules.hold(false, time).is_none(), is_open, "{}", time);
                prop_assert_eq!(
                    slots.iter().any(|it| it.start <= time && it.end.is_none_or(|end| time < end)),
                    is_open,
                    "{}",
                    time
                );
            }
            Ok(())
        },
    );
    outcome.unwrap();
}
