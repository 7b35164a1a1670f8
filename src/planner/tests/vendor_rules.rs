//! Vendors whose rules differ from the default in `World::new`, which has separate steps for the
//! control plane and pools, and exact patch versions.

use super::world::*;
use crate::domain::*;

fn unnamed(survey: &mut Survey) {
    survey.rules.patches = Patches::Unnamed;
}

fn vendor_managed(survey: &mut Survey) {
    (survey.rules.patches, survey.rules.skew) = (Patches::VendorManaged, Skew::Level);
    survey.rules.releases = Releases::NewestOrNamed;
}

fn even_minors(survey: &mut Survey) {
    unnamed(survey);
    survey.rules.succession = Succession::Table([20, 24, 26, 28].map(Minor::v1).to_vec());
    (survey.rules.skew, survey.rules.rolls_unread_pools) = (Skew::Level, true);
}

#[test]
fn a_whole_cluster_upgrade_takes_a_hop_for_each_minor_and_no_partial_scope() {
    let world =
        World::new("v1.33.0+1", &["?"], "v1.35.5+1 v1.34.8+1 v1.33.0+3").with_whole_cluster_steps();
    assert_eq!(world.outline(to("1.35")), "all v1.34.8+1, all v1.35.5+1");
    assert_eq!(world.outline(to("latest-patch")), "all v1.33.0+3");
    for partial in
        [to("1.34").within(Scope::ControlPlane), to("1.33").only("a"), to("1.34").onto("x")]
    {
        assert_eq!(world.outline(partial), "blocked: unsupported");
    }
}

#[test]
fn nodes_that_the_vendor_upgrades_later_stay_within_skew() {
    let never = |it: &mut Survey| it.rules.pool_moves = PoolMoves::Never;
    let offered = "1.31.1 1.32.1 1.33.1";
    let unlisted = World::new("1.30.1", &[], offered).with(never);
    assert_eq!(unlisted.outline(to("1.32")), "cp 1.31.1, cp 1.32.1");
    assert_eq!(unlisted.outline(to("1.33")), "blocked: skew");
    assert_eq!(
        World::new("1.30.1", &["1.29.1"], offered).with(never).outline(to("1.32")),
        "blocked: skew"
    );
}

#[test]
fn an_unnamed_patch_is_installed_once_and_cannot_be_requested_exactly() {
    let mut world =
        World::new("1.28.3-1", &["?"], "1.29 1.30").with_whole_cluster_steps().with(unnamed);
    assert_eq!(world.outline(to("1.30")), "all 1.29, all 1.30");
    assert_eq!(world.outline(to("1.28.4")), "blocked: unsupported");
    assert_eq!(world.outline(to("latest-patch")), "all newest");
    let up_to_date = world.clone().with(|it| it.observed.control_plane.patch_pending = Some(false));
    assert_eq!(up_to_date.outline(to("latest-patch")), "");

    let patch = world.propose(to("latest-patch")).plan.steps.remove(0);
    world.complete(&patch);
    assert_eq!(
        world.outline(to("latest-patch")),
        "",
        "the step counts although the version is the same"
    );
}

#[test]
fn a_table_names_each_minors_successor() {
    let version = "v1.20.15-vke.9";
    let world = World::new(version, &[version], "1.24 1.26 1.28").with(even_minors);
    assert_eq!(world.outline(to("next-minor")), "cp 1.24, a 1.24");
    assert_eq!(world.outline(to("1.26")), "cp 1.24, a 1.24, cp 1.26, a 1.26");
    assert_eq!(world.outline(to("1.25")), "blocked: version_not_offered");
    assert_eq!(world.outline(to("1.20")), "");
    assert_eq!(world.outline(to("latest-patch")), "cp newest, a newest");
}

#[test]
fn pools_of_unknown_version_are_rolled_around_a_hop_unless_history_shows_them_current() {
    let mut world = World::new("v1.24.8-vke.4", &["?"], "1.26").with(even_minors);
    assert_eq!(world.outline(to("1.24")), "");
    assert_eq!(world.warnings(to("1.24")), ["pool_version_unknown"]);
    assert_eq!(world.outline(to("1.26")), "a v1.24.8-vke.4, cp 1.26, a 1.26");
    assert_eq!(world.outline(to("1.26").within(Scope::ControlPlane)), "blocked: skew");
    assert_eq!(world.outline(to("1.20").only("a")), "blocked: version_unknown");

    let level = world.propose(to("1.24").only("a")).plan.steps.remove(0);
    world.complete(&level);
    assert_eq!(world.outline(to("1.26")), "cp 1.26, a 1.26");
}

#[test]
fn pools_catch_up_before_each_hop_where_the_vendor_requires_it() {
    let world = World::new("1.18", &["1.17"], "1.19").with(vendor_managed);
    assert_eq!(world.outline(to("1.19")), "a 1.18, cp 1.19, a 1.19");
    assert_eq!(world.outline(to("1.19.2")), "blocked: unsupported");
}

#[test]
fn where_the_vendor_patches_the_control_plane_latest_patch_refreshes_the_nodes() {
    let world = World::new("1.33", &["1.33", "1.32"], "1.34").with(vendor_managed);
    assert_eq!(world.outline(to("latest-patch")), "a [newest], b [newest]");
    assert_eq!(
        world.warnings(to("latest-patch")),
        ["vendor_managed_patch", "newest_release_unknown"]
    );
    let newest = world.with(|it| it.offers.control_plane.clear());
    assert_eq!(
        newest.outline(to("latest")),
        "b 1.33",
        "latest only changes minors here, so repeating the request refreshes no node"
    );
}

#[test]
fn add_ons_follow_the_hop_that_needs_them() {
    let world = World::new("1.32", &[], "1.33 1.34").with(vendor_managed).with(|it| {
        let (name, health) = ("dns".to_owned(), Health::Ready);
        it.observed.addons = vec![Addon { name, version: v("v1.9.0-eksbuild.1"), health }];
        let need = |minor, at_least, install| AddonNeed {
            addon: "dns".into(),
            minor: Minor::v1(minor),
            at_least: v(at_least),
            offered: vec![v(at_least), v(install)],
            install: v(install),
        };
        it.offers.addons = vec![need(33, "1.10.0", "1.11.4"), need(34, "1.11.4", "1.12.1")];
    });
    assert_eq!(world.outline(to("1.34")), "cp 1.33, dns 1.11.4, cp 1.34");
    assert_eq!(world.outline(Request { addons: Addons::None, ..to("1.34") }), "cp 1.33, cp 1.34");
}

#[test]
fn a_pool_that_the_api_cannot_move_blocks_the_plan() {
    let world = World::new("1.32", &["1.32"], "1.33").with(vendor_managed);
    let world = world.with(|it| it.offers.fixed_pools = [("a".into(), "Custom.".into())].into());
    assert_eq!(world.outline(to("1.33")), "blocked: unsupported");
    assert_eq!(world.outline(to("1.33").within(Scope::ControlPlane)), "cp 1.33");
    assert_eq!(world.outline(to("latest-patch")), "");
    assert_eq!(world.outline(Request::default().onto("latest")), "blocked: unsupported");
}

#[test]
fn pools_that_cannot_skip_a_minor_pass_through_each() {
    let world = World::new("1.22.4", &["1.20.9"], "").with(|it| {
        it.rules.pool_moves = PoolMoves::OneMinor;
        it.offers.pools = ["1.21.7", "1.22.4", "1.22.6"].map(v).to_vec();
    });
    assert_eq!(world.outline(to("1.22")), "a 1.21.7, a 1.22.4");
}

#[test]
fn a_failed_control_plane_is_resumed_only_where_that_repairs_it() {
    let world = World::new("1.22.4", &[], "1.23.1")
        .with(|it| it.observed.control_plane.health = Health::Failed("Failed".into()));
    assert_eq!(world.outline(to("1.22")), "blocked: cluster_unhealthy");
    let world = world.with(|it| it.rules.resumes = Resumes::HalfDoneOrFailed);
    assert_eq!(world.outline(to("1.23")), "cp 1.22.4, cp 1.23.1");
}

#[test]
fn a_half_done_hop_is_finished_before_the_next_or_blocks_it() {
    let world = World::new("1.28.3", &["?"], "1.29.1 1.30.1").with_whole_cluster_steps();
    let hop = world.propose(to("1.30")).plan.steps.remove(0);
    let world = world.fail_halfway(&hop);
    assert_eq!(world.outline(to("1.30")), "all 1.29.1, all 1.30.1");
    let world = world.with(|it| it.rules.resumes = Resumes::Never);
    assert_eq!(world.outline(to("1.30")), "blocked: cluster_unhealthy");
    let finished =
        world.with(|it| it.observed.control_plane.generation = RollMarker(vec!["new".into()]));
    assert_eq!(finished.outline(to("1.30")), "all 1.30.1");
}

#[test]
fn a_hop_to_a_minor_is_recognised_as_a_repeat_after_its_patch_was_read_back() {
    let before = World::new("1.28.3-1", &["?"], "1.29").with_whole_cluster_steps().with(unnamed);
    let after = World::new("1.29.4-2", &["?"], "1.30").with_whole_cluster_steps().with(unnamed);
    let [hop, next_hop] =
        [&before, &after].map(|world| world.propose(to("next-minor")).plan.steps.remove(0));
    let mut done = hop.clone();
    done.read_back(&after.survey.observed);
    assert_eq!(done.new_version(), Some(&v("1.29.4-2")));
    assert!(hop.repeats(&done) && !next_hop.repeats(&done));
}

#[test]
fn a_barrier_stops_every_plan_that_would_reach_it_before_the_first_hop() {
    let barrier = Barrier { minor: Minor::v1(34), why: "Old runtime.".into() };
    let world = World::new("1.32.1", &["1.32.1"], "1.33.1 1.34.1 1.35.1")
        .with(|it| it.offers.barriers = vec![barrier]);
    assert_eq!(world.outline(to("1.33")), "cp 1.33.1, a 1.33.1");
    assert_eq!(world.outline(to("1.34")), "blocked: unsupported");
    assert_eq!(world.outline(to("1.35")), "blocked: unsupported");
}

#[test]
fn a_fixed_image_blocks_only_requests_for_that_pools_image() {
    let world = World::new("1.32.1", &["1.32.1", "1.32.1"], "1.33.1").with_images();
    let world = world.with(|it| it.offers.fixed_images = [("a".into(), "No call.".into())].into());
    assert_eq!(world.outline(Request::default().onto("NEW")), "blocked: unsupported");
    assert_eq!(world.outline(Request::default().onto("NEW").only("b")), "b [NEW]");
    assert_eq!(world.outline(to("1.33")), "cp 1.33.1, a 1.33.1, b 1.33.1");
}

#[test]
fn a_named_release_fits_the_pools_final_minor_and_is_never_older() {
    let on = |release: &str, names| {
        World::new("1.33", &["1.33"], "1.34").with(vendor_managed).with(|it| {
            it.observed.pools[0].image_release = Some(release.into());
            it.offers.release_names = [("a".into(), names)].into();
        })
    };
    let (dated, numbered) = (
        on("1.33.5-20251101", ReleaseNames::ByVersion),
        on("lt-1:9", ReleaseNames::Numbered("lt-1:".into())),
    );
    let windows = on("1.33-2026.03.12", ReleaseNames::ByDate);
    let (by_os, strange) =
        (on("1.47.0-6154605b", ReleaseNames::ByOs), on("strange", ReleaseNames::ByVersion));
    let unknown = by_os.clone().with(|it| it.offers.release_names.clear());
    let alone = |image| Request::default().onto(image);
    let cases = [
        (&dated, alone("1.33.5-20251201"), "a [1.33.5-20251201]"),
        (&dated, alone("1.33.5-20251101"), ""),
        (&dated, alone("1.33.4-20251201"), "blocked: downgrade"),
        (&dated, alone("1.34.1-20251201"), "blocked: unsupported"),
        (&dated, to("1.34").onto("1.34.1-20251201"), "cp 1.34, a 1.34 [1.34.1-20251201]"),
        (&windows, alone("1.33-2026.04.01"), "a [1.33-2026.04.01]"),
        (&windows, alone("1.33-2025.09.13"), "blocked: downgrade"),
        (&windows, alone("1.32-2026.04.01"), "blocked: unsupported"),
        (&windows, alone("1.33.5-20260401"), "blocked: unsupported"),
        (&by_os, alone("1.47.0-ffffffff"), "blocked: version_unknown"),
        (&unknown, alone("1.48.0-ffffffff"), "blocked: version_unknown"),
        (&strange, alone("1.33.5-20251201"), "blocked: version_unknown"),
        (&strange, to("1.34").onto("1.34.1-20251201"), "cp 1.34, a 1.34 [1.34.1-20251201]"),
        (&numbered, alone("LT-1:10"), "a [lt-1:10]"),
        (&numbered, alone("lt-1:8"), "blocked: downgrade"),
        (&numbered, alone("lt-2:10"), "blocked: unsupported"),
    ];
    for (world, request, steps) in cases {
        assert_eq!(world.outline(request.clone()), steps, "{request:?}");
    }
}

#[test]
fn nodes_stranded_on_an_older_minor_are_an_unfinished_hop_whoever_began_it() {
    let world = World::new("1.29.1", &["1.28.3"], "1.30.1").with(|it| {
        (it.rules.moves, it.rules.pool_moves) = (Moves::WholeCluster, PoolMoves::Never);
    });
    assert_eq!(world.outline(to("1.30")), "all 1.29.1, all 1.30.1");
}

#[test]
fn a_half_done_pool_that_cannot_skip_a_minor_finishes_the_one_that_it_began() {
    let world = World::new("1.22.4", &["1.20.9"], "").with(|it| {
        it.rules.pool_moves = PoolMoves::OneMinor;
        it.offers.pools = ["1.21.7", "1.22.4"].map(v).to_vec();
    });
    let first = world.propose(to("1.22")).plan.steps.remove(0);
    assert_eq!(world.fail_halfway(&first).outline(to("1.22")), "a 1.21.7, a 1.22.4");
}

#[test]
fn the_newest_patch_comes_before_a_new_minor_even_if_it_appears_after_planning() {
    let world = |version| {
        World::new(version, &["?"], "1.33.6-do.1 1.33.6-do.0 1.34.2-do.0 1.35.1-do.0")
            .with_whole_cluster_steps()
            .with(|it| it.rules.newest_patch_first = true)
    };
    let (behind, newest) = (world("1.33.6-do.0"), world("1.33.6-do.1"));
    assert_eq!(behind.outline(to("1.35")), "all 1.33.6-do.1, all 1.34.2-do.0, all 1.35.1-do.0");
    assert_eq!(newest.outline(to("1.34")), "all 1.34.2-do.0");
    assert_eq!(world("1.33.1-do.3").outline(to("1.33.6-do.0")), "all 1.33.6-do.0");
    assert_eq!(behind.outline(to("1.36")), "blocked: version_not_offered");
    let warns = |world: &World, target| world.warnings(to(target)).contains(&"patch_first".into());
    assert!(warns(&behind, "1.34") && !warns(&newest, "1.34") && !warns(&behind, "latest-patch"));

    let planned = newest.propose(to("1.34"));
    let patched = newest.with(|it| it.offers.control_plane.push(Offer::stable(v("1.33.7-do.0"))));
    let again = crate::planner::plan(&planned.goal, patched.facts());
    assert_eq!(outline(&again), "all 1.33.7-do.0, all 1.34.2-do.0");
    assert!(
        crate::planner::check_step(&planned.plan.steps[0], &planned.goal, &patched.survey).is_err()
    );
}

#[test]
fn a_pool_that_only_catches_up_gets_the_control_planes_version_and_no_second_roll() {
    let catching_up = |control_plane, pools: &[&str]| {
        World::new(control_plane, pools, "1.34.2 1.35.1").with(|it| {
            (it.rules.pools_only_catch_up, it.rules.skew) = (true, Skew::Level);
        })
    };
    let mut world = catching_up("1.33.4", &["1.33.4"]);
    assert_eq!(world.outline(to("1.35")), "cp 1.34.2, a 1.34.2, cp 1.35.1, a 1.35.1");
    let planned = world.propose(to("next-minor"));

    // The vendor patches the control plane between the two steps.
    let patched = catching_up("1.34.3", &["1.33.4", "1.34.2"]);
    assert_eq!(outline(&crate::planner::plan(&planned.goal, patched.facts())), "a 1.34.3");
    assert!(
        crate::planner::check_step(&planned.plan.steps[1], &planned.goal, &patched.survey).is_err()
    );
    assert_eq!(
        catching_up("1.35.1", &["1.33.4"]).outline(to("1.34").only("a")),
        "blocked: version_not_offered"
    );

    world.complete(&planned.plan.steps[0]);
    let stopped = world.fail_halfway(&planned.plan.steps[1]);
    assert_eq!(stopped.outline(to("1.34")), "blocked: cluster_unhealthy");
    assert_eq!(stopped.outline(to("1.35")), "blocked: cluster_unhealthy");
}
