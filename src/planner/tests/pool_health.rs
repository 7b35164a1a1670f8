use super::world::*;
use crate::domain::*;

fn world(roll_failed: bool, health: Health) -> World {
    World::new("1.32.4", &["1.32.4", "1.32.4"], "1.33.3").with(|it| {
        (it.observed.pools[0].roll_failed, it.observed.pools[0].health) = (roll_failed, health);
    })
}

fn failed() -> Health {
    Health::Failed("No machines".into())
}

#[test]
fn failed_health_alone_blocks_only_the_requests_that_cover_the_pool() {
    let world = world(false, failed());
    for target in ["1.32", "1.33"] {
        assert_eq!(world.outline(to(target)), "blocked: cluster_unhealthy");
    }
    assert_eq!(world.outline(to("1.33").within(Scope::ControlPlane)), "cp 1.33.3");
    assert_eq!(world.outline(to("1.32").only("b")), "");
}

#[test]
fn a_failed_roll_is_finished_first_however_healthy_the_pool_reads() {
    for health in [Health::Ready, failed()] {
        let world = world(true, health);
        assert_eq!(world.outline(to("1.32")), "a 1.32.4");
        assert_eq!(world.outline(to("1.33")), "a 1.32.4, cp 1.33.3, a 1.33.3, b 1.33.3");
    }
}

#[test]
fn a_pool_that_failed_under_our_own_roll_is_rolled_again_without_the_vendors_record() {
    let behind = World::new("1.32.4", &["1.31.1"], "");
    let roll = behind.propose(to("1.32")).plan.steps.remove(0);
    let world = behind.fail_halfway(&roll).with(|it| {
        (it.observed.pools[0].version, it.observed.pools[0].health) = (Some(v("1.31.1")), failed());
    });
    assert_eq!(world.outline(to("1.32")), "a 1.32.4");
}

#[test]
fn a_completed_roll_overrides_a_failed_one_that_the_vendors_records_still_show() {
    let mut world = world(true, Health::Ready);
    let roll = world.propose(to("1.32")).plan.steps.remove(0);
    world.complete(&roll);
    let world = world.with(|it| it.observed.pools[0].roll_failed = true);
    assert_eq!(world.outline(to("1.32")), "");

    let moved_on = world.with(|it| {
        it.observed.control_plane.version = Some(v("1.33.3"));
        it.observed.pools[0].version = Some(v("1.33.3"));
    });
    assert_eq!(moved_on.outline(to("1.33").only("a")), "a 1.33.3");
}
