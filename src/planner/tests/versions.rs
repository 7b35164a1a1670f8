use super::world::*;
use crate::{
    domain::*,
    planner::{self, Expectations},
};

const OFFERED: &str = "1.30.2 1.30.9 1.31.1 1.31.10 1.32.4 1.33.3 1.34.0?";

#[test]
fn targets_resolve_to_one_version() {
    let cases = [
        ("1.31", Some("1.31.10"), "cp 1.31.10, a 1.31.10"),
        (" V1.31.1 ", Some("1.31.1"), "cp 1.31.1, a 1.31.1"),
        ("LATEST_PATCH", Some("1.30.9"), "cp 1.30.9, a 1.30.9"),
        ("next-minor", Some("1.31.10"), "cp 1.31.10, a 1.31.10"),
        ("latest", Some("1.33.3"), "cp 1.31.10, cp 1.32.4, a 1.32.4, cp 1.33.3, a 1.33.3"),
        ("1.30", Some("1.30.2"), ""),
        ("1.30.2", Some("1.30.2"), ""),
        ("1.30.1", None, "blocked: downgrade"),
        ("1.3", None, "blocked: downgrade"),
        ("1.32.1", None, "blocked: version_not_offered"),
        ("1.34", None, "blocked: version_not_offered"),
        ("2.0", None, "blocked: version_not_offered"),
    ];
    let world = World::new("1.30.2", &["1.30.2"], OFFERED);
    for (target, resolved, steps) in cases {
        let proposal = world.propose(to(target));
        assert_eq!(proposal.goal.resolved, resolved.map(v), "{target}");
        assert_eq!(outline(&proposal.plan), steps, "{target}");
    }
}

#[test]
fn pools_move_only_when_skew_demands_it_and_at_the_end() {
    let cases = [
        ("at the limit", "1.31.1", "1.29.5", "1.32", "a 1.31.1, cp 1.32.4, a 1.32.4"),
        ("a patch worsens nothing", "1.30.2", "1.27.1", "1.30.9", "cp 1.30.9, a 1.30.9"),
        ("only the pool lags", "1.32.4", "1.30.2", "1.32", "a 1.32.4"),
        ("within the alias", "1.31.10", "1.31.1", "1.31", ""),
        ("latest-patch needs the newest patch", "1.31.10", "1.31.1", "latest-patch", "a 1.31.10"),
    ];
    for (why, control_plane, pool, target, steps) in cases {
        assert_eq!(World::new(control_plane, &[pool], OFFERED).outline(to(target)), steps, "{why}");
    }
}

#[test]
fn upstream_allows_less_skew_below_1_25() {
    let three = |it: &mut Survey| it.rules.skew = Skew::Minors(3);
    let old = World::new("1.26.1", &["1.24.1"], "1.27.1").with(three);
    let new = World::new("1.27.1", &["1.25.1"], "1.28.1").with(three);
    assert_eq!(old.outline(to("1.27")), "a 1.26.1, cp 1.27.1, a 1.27.1");
    assert_eq!(new.outline(to("1.28")), "cp 1.28.1, a 1.28.1");
}

#[test]
fn a_missing_minor_blocks_the_plan_before_its_first_hop() {
    let plan = World::new("1.30.2", &[], "1.31.1 1.33.3").propose(to("1.33")).plan;
    assert_eq!(outline(&plan), "blocked: version_not_offered");
    let message = &plan.blockers[0].message;
    assert!(message.contains("1.31.1, 1.33.3") && message.contains("through 1.32"), "{message}");
}

#[test]
fn previews_are_taken_only_when_allowed() {
    let world = World::new("1.15.5", &[], "1.15.7 1.16.4? 1.17.0?");
    assert_eq!(world.outline(to("latest")), "cp 1.15.7");
    assert_eq!(world.outline(to("next-minor")), "blocked: version_not_offered");
    let allowed = Request { allow_preview: true, ..to("latest") };
    assert_eq!(world.outline(allowed), "cp 1.16.4, cp 1.17.0");
}

#[test]
fn scopes_leave_the_rest_alone() {
    let world = World::new("1.32.4", &["1.30.2", "1.31.1"], OFFERED)
        .with(|it| it.offers.pools = ["1.30.9", "1.31.10", "1.32.4", "1.32.9"].map(v).to_vec());
    let cases = [
        (to("1.33").within(Scope::ControlPlane), "blocked: skew"),
        (to("1.32").within(Scope::NodePools), "a 1.32.4, b 1.32.4"),
        (to("latest").only("B"), "b 1.32.4"),
        (to("next-minor").only("a"), "a 1.31.10"),
        (to("latest-patch").only("a"), "a 1.30.9"),
        (to("1.31").only("b"), ""),
        (to("1.30").only("b"), "blocked: downgrade"),
        (to("1.31.5").only("a"), "blocked: version_not_offered"),
        (to("1.32.9").only("a"), "blocked: skew"),
        (to("1.32").only("c"), "blocked: unknown_node_pool"),
    ];
    for (request, steps) in cases {
        assert_eq!(world.outline(request.clone()), steps, "{request:?}");
    }
    let level = World::new("1.32.4", &["1.32.4"], OFFERED);
    assert_eq!(level.outline(to("1.33").within(Scope::ControlPlane)), "cp 1.33.3");
}

#[test]
fn a_pool_takes_the_newest_node_version_that_is_not_above_the_control_plane() {
    let world = World::new("1.30.2", &["1.30.2"], "1.31.10")
        .with(|it| it.offers.pools = ["1.31.8", "1.31.12"].map(v).to_vec());
    assert_eq!(world.outline(to("1.31")), "cp 1.31.10, a 1.31.8");
    assert_eq!(world.outline(to("1.31.10")), "cp 1.31.10, a 1.31.10");
}

#[test]
fn all_blockers_are_reported_together() {
    let world = World::new("1.23.1", &["1.21.1 OLD", "?"], "1.24.1")
        .with_images()
        .with(|it| it.observed.control_plane.health = Health::Stopped("Off".into()));
    let expected = Expectations { version: Some(v("1.22")), plan_hash: Some("old".into()) };
    let plan =
        planner::propose(to("1.24").within(Scope::ControlPlane), &expected, world.facts()).plan;
    assert_eq!(
        outline(&plan),
        "blocked: cluster_stopped, unexpected_version, unsupported, skew, version_unknown, stale_plan"
    );
}

#[test]
fn a_pinned_goal_accepts_outside_upgrades_and_goes_no_further() {
    let goal = World::new("1.30.2", &["1.30.2"], OFFERED).propose(to("next-minor")).goal;
    let later = |control_plane, pool| {
        let world = World::new(control_plane, &[pool], "1.31.10 1.31.12 1.32.4 1.33.3")
            .with(|it| it.offers.pools = ["1.31.10", "1.31.12", "1.32.4"].map(v).to_vec());
        outline(&planner::plan(&goal, world.facts()))
    };
    assert_eq!(later("1.30.2", "1.30.2"), "cp 1.31.10, a 1.31.10");
    assert_eq!(later("1.32.4", "1.30.2"), "a 1.31.10");
    assert_eq!(later("1.32.4", "1.32.4"), "");
}

#[test]
fn a_half_done_resource_is_sent_its_version_again_although_it_is_no_longer_offered() {
    let world = World::new("1.31.10", &["1.30.2"], "");
    let roll = world.propose(to("1.31")).plan.steps.remove(0);
    let world = world.fail_halfway(&roll);
    assert_eq!(world.propose(to("1.31")).plan.steps, [roll]);
    assert!(world.warnings(to("1.31")).contains(&"unfinished_pool".into()));

    let world = World::new("1.30.2", &["1.30.2"], "1.31.10").with_whole_cluster_steps();
    let hop = world.propose(to("1.31")).plan.steps.remove(0);
    let world = world.fail_halfway(&hop).with(|it| it.offers.control_plane.clear());
    assert_eq!(world.propose(to("1.31")).plan.steps, [hop]);
}

#[test]
fn a_half_done_pool_counts_as_its_old_version_for_skew() {
    let world = World::new("1.32.4", &["1.30.2"], OFFERED);
    let roll = world.propose(to("1.32")).plan.steps.remove(0);
    let world = world.fail_halfway(&roll);
    assert_eq!(world.outline(to("1.33").within(Scope::ControlPlane)), "blocked: skew");
    assert_eq!(world.outline(to("1.33")), "a 1.32.4, cp 1.33.3, a 1.33.3");
}

#[test]
fn a_busy_resource_proves_nothing_by_showing_the_target() {
    let world = World::new("1.31.10", &["1.31.10"], OFFERED)
        .with(|it| it.observed.pools[0].health = Health::Busy("Rolling".into()));
    assert_eq!(world.propose(to("1.31")).plan.busy.as_deref(), Some("Rolling"));
    assert!(world.propose(to("1.31").within(Scope::ControlPlane)).plan.has_arrived());
}

#[test]
fn an_emulated_minor_is_not_reached_and_caps_the_pools() {
    let world = World::new("1.32.4", &["1.30.2"], OFFERED).with(|it| {
        it.observed.control_plane.emulating = Some(v("1.31"));
        it.offers.pools = ["1.31.10", "1.32.4"].map(v).to_vec();
    });
    assert!(world.propose(to("1.32").within(Scope::ControlPlane)).plan.busy.is_some());
    assert_eq!(world.outline(to("1.32").only("a")), "blocked: skew");
    assert_eq!(world.outline(to("latest").only("a")), "a 1.31.10");
}

#[test]
fn a_satisfied_alias_mentions_the_newer_patch() {
    let plan = World::new("1.30.2", &["1.30.2"], OFFERED).propose(to("1.30")).plan;
    assert!(plan.has_arrived());
    assert_eq!(plan.warnings.len(), 1);
    assert!(plan.warnings[0].message.contains("1.30.9"), "{:?}", plan.warnings);
}

#[test]
fn the_hash_covers_steps_and_targets_but_not_node_counts() {
    let hash = |world: World| world.propose(to("1.31")).hash;
    let world = || World::new("1.30.2", &["1.30.2"], OFFERED);
    assert_eq!(hash(world()), hash(world().with(|it| it.observed.pools[0].nodes = Some(9))));
    assert_ne!(hash(world()), hash(World::new("1.30.2", &["1.30.2"], "1.31.11")));
    assert_ne!(hash(world()), hash(World::new("1.30.2", &["1.30.2", "1.30.2"], OFFERED)));
}
