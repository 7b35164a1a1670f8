use super::world::*;
use crate::domain::*;

const OFFERED: &str = "1.23.5 1.24.5 1.25.5";

fn onto(image: &str) -> Request {
    Request::default().onto(image)
}

#[test]
fn an_image_is_resolved_against_the_pools_final_version() {
    let cases = [
        ("1.24.5", "1.23.5", onto("old"), "a [OLD]"),
        ("1.24.5", "1.24.5", onto("Old"), "a [NEW]"),
        ("1.24.5", "1.24.5 NEW", onto("old"), ""),
        ("1.23.5", "1.23.5", to("1.24").onto("old"), "cp 1.24.5, a 1.24.5 [NEW]"),
        ("1.24.5", "1.24.5", onto("late"), "blocked: unsupported"),
        ("1.24.5", "1.24.5", onto("plan9"), "blocked: unsupported"),
        ("1.24.5", "1.24.5", onto("windows"), "blocked: unsupported"),
        ("1.24.5", "1.24.5 CUSTOM", onto("new"), "blocked: unsupported"),
        ("1.24.5", "1.24.5", onto("latest"), "blocked: unsupported"),
    ];
    for (control_plane, pool, request, steps) in cases {
        let world = World::new(control_plane, &[pool], OFFERED).with_images();
        assert_eq!(world.outline(request.clone()), steps, "{pool} {request:?}");
    }
}

#[test]
fn an_unsupported_image_blocks_the_hop_unless_it_is_replaced_first() {
    let world = World::new("1.23.5", &["1.23.5 OLD"], OFFERED).with_images();
    assert_eq!(world.outline(to("1.24")), "blocked: unsupported");
    assert_eq!(world.outline(to("1.24").within(Scope::ControlPlane)), "blocked: unsupported");
    assert_eq!(world.outline(to("1.24").onto("new")), "a [NEW], cp 1.24.5, a 1.24.5");
    assert_eq!(world.outline(to("1.25").onto("late")), "blocked: unsupported");
}

#[test]
fn a_half_done_change_of_image_is_finished_before_the_old_image_ends() {
    let world = World::new("1.23.5", &["1.23.5 OLD"], OFFERED).with_images();
    let change = world.propose(onto("new")).plan.steps.remove(0);
    let world = world.fail_halfway(&change);
    assert_eq!(world.propose(onto("new")).plan.steps, [change]);
    assert_eq!(world.outline(to("1.24").within(Scope::ControlPlane)), "blocked: unsupported");
    assert_eq!(world.outline(to("1.24").onto("new")), "a [NEW], cp 1.24.5, a 1.24.5");
}

#[test]
fn version_and_image_are_two_rolls_where_the_vendor_cannot_do_both() {
    let world = World::new("1.24.5", &["1.24.5"], OFFERED)
        .with_images()
        .with(|it| it.rules.image_with_version = false);
    assert_eq!(world.outline(to("1.25").onto("late")), "cp 1.25.5, a 1.25.5, a [LATE]");
}

#[test]
fn the_newest_release_is_installed_once_and_a_version_roll_includes_it() {
    let mut world = World::new("1.24.5", &["1.24.5", "1.24.5", "1.24.5"], OFFERED).with(|it| {
        it.rules.releases = Releases::NewestOnly;
        it.observed.pools.iter_mut().for_each(|pool| pool.image_release = Some("r1".into()));
        let releases = [("a".into(), newest("x", "r1")), ("b".into(), newest("y", "r2"))].into();
        it.offers = it.offers.clone().with_releases(releases, it.observed.pools.clone());
    });
    assert_eq!(world.outline(to("1.25").onto("latest")), "cp 1.25.5, a 1.25.5, b 1.25.5, c 1.25.5");
    assert_eq!(world.outline(onto("latest")), "b [newest], c [newest]");
    for step in world.propose(onto("latest")).plan.steps {
        world.complete(&step);
    }
    assert_eq!(world.outline(onto("latest")), "");
}

#[test]
fn a_named_release_goes_with_the_last_roll_only() {
    let world = World::new("1.23", &["1.23"], "1.24 1.25").with(|it| {
        (it.rules.releases, it.rules.skew) = (Releases::NewestOrNamed, Skew::Level);
        it.rules.patches = Patches::VendorManaged;
        it.observed.pools[0].image_release = Some("r6".into());
        it.offers.release_names = [("a".into(), ReleaseNames::Numbered("r".into()))].into();
    });
    assert_eq!(world.outline(to("1.25").onto("r7")), "cp 1.24, a 1.24, cp 1.25, a 1.25 [r7]");
}
