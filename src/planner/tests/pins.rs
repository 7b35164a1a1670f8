use serde_json::json;

use super::world::*;
use crate::{domain::*, planner};

/// A vendor that accepts a release by name. The pools are on 1.32, with the releases in `current`.
fn with_named_releases(current: &[&str]) -> World {
    let world = World::new("1.32", &vec!["1.32"; current.len()], "1.33 1.34").with(|it| {
        (it.rules.releases, it.rules.skew) = (Releases::NewestOrNamed, Skew::Level);
        it.rules.patches = Patches::VendorManaged;
        for (pool, release) in it.observed.pools.iter_mut().zip(current) {
            pool.image_release = Some((*release).to_owned());
            it.offers.release_names.insert(pool.name.clone(), ReleaseNames::ByVersion);
        }
    });
    publish(world, ["1.32.5-200", "1.33.3-200", "1.34.1-200"])
}

fn publish(world: World, releases: [&str; 3]) -> World {
    let by_minor = (32..).zip(releases).map(|(minor, it)| (Some(Minor::v1(minor)), it.to_owned()));
    let newest = NewestReleases { by_minor: by_minor.collect(), ..newest("linux", "") };
    offer(world, &newest)
}

fn offer(world: World, newest: &NewestReleases) -> World {
    world.with(|it| {
        let pools = it.observed.pools.iter().map(|pool| (pool.name.clone(), newest.clone()));
        it.offers = it.offers.clone().with_releases(pools.collect(), it.observed.pools.clone());
    })
}

/// A vendor that always installs its newest release, which is r2. The pools are on r1.
fn newest_only() -> World {
    let world = World::new("1.32.1", &["1.32.1", "1.32.1"], "1.33.1").with(|it| {
        it.rules.releases = Releases::NewestOnly;
        it.observed.pools.iter_mut().for_each(|pool| pool.image_release = Some("r1".into()));
    });
    offer(world, &newest("linux", "r2"))
}

fn with_dns(world: World, installed: &str, offered: &[&str], default: &str) -> World {
    world.with(|it| {
        let (name, health) = ("dns".to_owned(), Health::Ready);
        it.observed.addons = vec![Addon { name, version: v(installed), health }];
        it.offers.addons = vec![AddonNeed {
            addon: "dns".into(),
            minor: Minor::v1(33),
            at_least: offered.iter().map(|it| v(it)).min().unwrap_or(v(default)),
            offered: offered.iter().map(|it| v(it)).collect(),
            install: v(default),
        }];
    })
}

fn releases_of_steps(plan: &Plan) -> Vec<&str> {
    plan.steps.iter().filter_map(Step::release).map(|it| it.to.as_str()).collect()
}

const NEWER: [&str; 3] = ["1.32.6-300", "1.33.4-300", "1.34.2-300"];

#[test]
fn each_minor_keeps_its_pinned_release_when_newer_ones_appear() {
    let world = with_named_releases(&["1.32.1-100"]);
    let proposal = world.propose(to("1.34"));
    assert_eq!(releases_of_steps(&proposal.plan), ["1.33.3-200", "1.34.1-200"]);

    let mut later = publish(world, NEWER);
    assert_ne!(later.propose(to("1.34")).hash, proposal.hash);
    assert_eq!(planner::propose_again(proposal.goal.clone(), later.facts()).hash, proposal.hash);
    for (index, step) in proposal.plan.steps.iter().enumerate() {
        assert_eq!(
            planner::plan(&proposal.goal, later.facts()).steps,
            proposal.plan.steps[index..]
        );
        later.complete(step);
    }
    assert!(planner::plan(&proposal.goal, later.facts()).has_arrived());
}

#[test]
fn a_release_that_the_plan_does_not_use_is_not_in_its_hash() {
    let world = with_named_releases(&["1.32.1-100"]);
    let others_are_newer = publish(world.clone(), [NEWER[0], "1.33.3-200", NEWER[2]]);
    assert_eq!(world.propose(to("1.33")).hash, others_are_newer.propose(to("1.33")).hash);
}

#[test]
fn a_plan_without_pins_leaves_them_out_of_its_hash_and_its_stored_form() {
    let proposal = World::new("1.32.1", &["1.32.1"], "1.33.1").propose(to("1.33"));
    let steps = json!([
        {"kind": "control_plane", "from": "1.32.1", "to": "1.33.1"},
        {"kind": "node_pool", "pool": "a", "from": "1.32.1", "to": "1.33.1", "image": null},
    ]);
    assert_eq!(proposal.hash, planner::hash_of(&json!(["one", "1.33.1", steps])));
    assert_eq!(json!(proposal.goal).get("pins"), None);
}

#[test]
fn a_goal_without_pins_takes_the_newest() {
    let world = with_named_releases(&["1.32.1-100"]);
    let goal = Goal { pins: Pins::default(), ..world.propose(to("1.33")).goal };
    let plan = planner::plan(&goal, world.facts());
    assert_eq!((outline(&plan).as_str(), releases_of_steps(&plan)), ("cp 1.33, a 1.33", vec![]));
}

#[test]
fn a_pool_at_or_past_its_pin_is_left_there() {
    for request in [to("latest-patch"), Request::default().onto("latest")] {
        let goal =
            with_named_releases(&["1.32.1-100", "1.32.5-200", "1.32.1-100"]).propose(request).goal;
        let later =
            publish(with_named_releases(&["1.32.1-100", "1.32.5-200", "1.32.5-250"]), NEWER);
        let plan = planner::plan(&goal, later.facts());
        assert_eq!(
            (outline(&plan).as_str(), releases_of_steps(&plan)),
            ("a [newest]", vec!["1.32.5-200"])
        );
    }
}

#[test]
fn a_roll_keeps_an_os_release_that_is_past_the_pin_and_never_risks_an_unordered_one() {
    let on = |current, newest| {
        let world = with_named_releases(&[current])
            .with(|it| it.offers.release_names = [("a".into(), ReleaseNames::ByOs)].into());
        publish(world, [newest; 3])
    };
    let goal = on("1.46.0-aa", "1.47.0-bb").propose(to("1.33")).goal;
    let plan = |current| planner::plan(&goal, on(current, "1.48.0-cc").facts());
    assert_eq!(releases_of_steps(&plan("1.46.0-aa")), ["1.47.0-bb"]);
    assert_eq!(releases_of_steps(&plan("1.48.0-cc")), ["1.48.0-cc"]);
    assert_eq!(outline(&plan("strange")), "blocked: version_unknown");
}

#[test]
fn an_unordered_release_is_replaced_only_by_the_newest_of_a_later_minor() {
    let world = with_named_releases(&["strange"]);
    assert_eq!(world.outline(to("latest-patch")), "blocked: version_unknown");
    assert_eq!(world.outline(to("1.33")), "cp 1.33, a 1.33");
}

#[test]
fn a_withdrawn_release_blocks_before_the_control_plane_moves() {
    let world = with_named_releases(&["1.32.1-100"]);
    let goals = [to("1.34"), to("latest-patch")].map(|it| world.propose(it).goal);
    let later = publish(world, ["1.32.1-100", "1.33.3-200", "1.34.0-100"]);
    for goal in goals {
        assert_eq!(outline(&planner::plan(&goal, later.facts())), "blocked: version_not_offered");
    }
}

#[test]
fn a_release_that_cannot_be_read_is_a_warning_unless_it_is_pinned_already() {
    let world = with_named_releases(&["1.32.1-100"]);
    let goal = world.propose(to("1.33")).goal;
    let unknown = "newest_release_unknown".to_owned();
    assert!(!world.warnings(to("1.33")).contains(&unknown));

    let newest_unknown =
        offer(world, &NewestReleases { family: "linux".into(), ..Default::default() });
    assert!(newest_unknown.warnings(to("1.33")).contains(&unknown));
    assert!(!newest_unknown.warnings(to("1.33").onto("1.33.3-200")).contains(&unknown));
    assert_eq!(releases_of_steps(&planner::plan(&goal, newest_unknown.facts())), ["1.33.3-200"]);
}

#[test]
fn an_add_on_keeps_its_pinned_version_and_is_never_downgraded() {
    let planned = with_dns(with_named_releases(&[]), "1.9.0", &["1.10.0", "1.11.0"], "1.11.0");
    let goal = planned.propose(to("1.33")).goal;
    let later = |installed, offered: &[&str]| {
        outline(&planner::plan(
            &goal,
            with_dns(with_named_releases(&[]), installed, offered, "1.12.0").facts(),
        ))
    };
    assert_eq!(later("1.9.0", &["1.11.0", "1.12.0"]), "cp 1.33, dns 1.11.0");
    assert_eq!(later("1.12.0", &["1.11.0", "1.12.0"]), "cp 1.33");
    assert_eq!(later("1.9.0", &["1.12.0"]), "blocked: version_not_offered");
    assert_eq!(later("1.9.0", &[]), "blocked: version_not_offered");
}

#[test]
fn a_changed_newest_release_is_reported_before_the_control_plane_moves_and_before_each_pool() {
    for moves in [Moves::ControlPlane, Moves::WholeCluster] {
        let world = newest_only().with(|it| it.rules.moves = moves);
        let proposal = world.propose(to("1.33"));
        assert_eq!(proposal.plan.changed_images, []);

        let mut later = offer(world, &newest("linux", "r3"));
        assert_ne!(later.propose(to("1.33")).hash, proposal.hash);
        for step in &proposal.plan.steps {
            let changed =
                planner::plan(&proposal.goal, later.facts()).changed_images.pop().unwrap();
            assert_eq!([changed.pool, changed.planned, changed.newest.name], ["b", "r2", "r3"]);
            later.complete(step);
        }
        assert_eq!(planner::plan(&proposal.goal, later.facts()).changed_images, []);
    }
}

#[test]
fn a_newest_release_that_the_vendor_stops_reporting_blocks() {
    let goal = newest_only().propose(to("1.33")).goal;
    let newest_unknown = NewestReleases { family: "linux".into(), ..Default::default() };
    let plan = planner::plan(&goal, offer(newest_only(), &newest_unknown).facts());
    assert_eq!(outline(&plan), "blocked: version_unknown");
}

#[test]
fn a_pool_that_leaves_its_family_has_no_known_release_and_is_still_watched() {
    let ending = |name| NewestReleases { ends_with: Some(Minor::v1(32)), ..newest("linux", name) };
    let proposal = offer(newest_only(), &ending("r2")).propose(to("1.33"));
    assert_eq!(releases_of_steps(&proposal.plan), [""; 0]);
    assert!(proposal.plan.warnings.iter().any(|it| it.code == "newest_release_unknown"));
    let later = offer(newest_only(), &ending("r3"));
    assert_eq!(planner::plan(&proposal.goal, later.facts()).changed_images.len(), 2);
}

fn as_member(world: &World, shared: &Pins) -> planner::Proposal {
    planner::propose_with_shared_pins(to("1.33"), &Default::default(), shared, world.facts())
}

fn differs(proposal: &planner::Proposal) -> bool {
    proposal.plan.warnings.iter().any(|it| it.code == "releases_differ")
}

#[test]
fn a_member_uses_the_shared_pins_unless_its_region_lacks_them() {
    let early = with_dns(with_named_releases(&["1.32.1-100"]), "1.9.0", &["1.11.0"], "1.11.0");
    let late = with_dns(publish(early.clone(), NEWER), "1.9.0", &["1.11.0", "1.12.0"], "1.12.0");
    let first = early.propose(to("1.33"));
    let second = as_member(&late, &first.goal.pins);
    assert_eq!((&second.hash, differs(&second)), (&first.hash, false));

    let lagging = as_member(&early, &late.propose(to("1.33")).goal.pins);
    assert_eq!((&lagging.hash, differs(&lagging)), (&first.hash, true));
}

#[test]
fn a_blocked_member_is_pinned_for_its_retry() {
    let world = with_named_releases(&["1.32.1-100"]);
    let shared = world.propose(to("1.33")).goal.pins;
    let later = publish(world, NEWER);
    let failed =
        later.clone().with(|it| it.observed.control_plane.health = Health::Failed("".into()));
    let blocked = as_member(&failed, &shared);
    assert_eq!(outline(&blocked.plan), "blocked: cluster_unhealthy");
    assert_eq!(releases_of_steps(&planner::plan(&blocked.goal, later.facts())), ["1.33.3-200"]);
}

#[test]
fn a_step_for_the_whole_cluster_names_each_pools_release() {
    let world = newest_only().with(|it| it.rules.moves = Moves::WholeCluster);
    let step = world.propose(to("1.33")).plan.steps.remove(0);
    assert_eq!(["a", "b"].map(|pool| step.release_of(pool).unwrap().to.as_str()), ["r2"; 2]);
}
