use super::world::*;
use crate::{domain::*, planner::check_step};

fn jumping(target: &str) -> Request {
    Request { allow_jump: true, ..to(target) }
}

/// A cluster on 1.30. It can reach the versions in `direct` in one call, and those in `later` only
/// in later hops.
fn offered(direct: &str, later: &str) -> World {
    let world =
        World::new("1.30.2", &["1.30.2"], &format!("{direct} {later}")).with_whole_cluster_steps();
    let direct = direct.split_whitespace().map(|it| v(it.trim_end_matches('?')));
    world.with(|it| it.offers.direct = direct.collect())
}

#[test]
fn a_jump_is_the_smallest_hop_that_the_cluster_is_offered_and_only_the_first() {
    const BLOCKED: &str = "blocked: version_not_offered";
    let cases = [
        ("1.30.9 1.32.1 1.32.4", "1.33.3", "1.33", "all 1.32.4, all 1.33.3"),
        ("1.32.4 1.33.3", "", "1.33", "all 1.32.4, all 1.33.3"),
        ("1.32.1 1.32.4", "", "1.32.1", "all 1.32.1"),
        ("1.32.4", "1.33.3", "next-minor", "all 1.32.4"),
        ("1.30.9 1.32.4", "", "latest-patch", "all 1.30.9"),
        ("1.31.1 1.32.4", "", "1.32", "all 1.31.1, all 1.32.4"),
        ("1.32.4", "", "1.31", BLOCKED),
        ("1.32.4", "1.34.1", "1.34", BLOCKED),
        ("1.31.1? 1.32.4", "", "1.32", BLOCKED),
        ("", "1.32.4", "1.32", BLOCKED),
    ];
    for (direct, later, target, steps) in cases {
        assert_eq!(offered(direct, later).outline(jumping(target)), steps, "{direct} to {target}");
    }
}

#[test]
fn the_blocker_names_allow_jump_only_where_that_would_help() {
    let message = |world: World, target| world.propose(to(target)).plan.blockers.remove(0).message;
    for target in ["1.31", "1.32", "next-minor", "latest"] {
        assert!(message(offered("1.32.4", ""), target).contains("allow_jump"), "{target}");
    }
    assert!(!message(offered("", "1.32.4"), "1.32").contains("allow_jump"));
    assert!(!message(offered("1.31.1", "1.33.3"), "1.33").contains("allow_jump"));
}

#[test]
fn the_pre_write_check_passes_only_the_smallest_allowed_jump() {
    let passes = |direct, request, to: &str| {
        let world = offered(direct, "1.32.9");
        let goal = Goal { resolved: Some(v("1.33")), ..world.propose(request).goal };
        let step = Step::Cluster { from: v("1.30.2"), to: Some(v(to)), releases: [].into() };
        check_step(&step, &goal, &world.survey).is_ok()
    };
    assert!(passes("1.32.4 1.33.3", jumping("1.33"), "1.32.4"));
    assert!(!passes("1.32.4 1.33.3", to("1.33"), "1.32.4"), "not allowed");
    assert!(!passes("1.32.4 1.33.3", jumping("1.33"), "1.33.3"), "a smaller one exists");
    assert!(!passes("1.32.4 1.33.3", jumping("1.33"), "1.32.9"), "not the cluster's own offer");
    assert!(!passes("1.34.1", jumping("1.33"), "1.34.1"), "beyond the goal");
}

#[test]
fn planning_from_the_largest_possible_minor_does_not_loop() {
    let last = format!("1.{}.0", u64::MAX);
    let world = World::new(&last, &[], &format!("{last} 2.0.0"));
    assert_eq!(world.outline(to("2.0")), "blocked: version_not_offered");
}
