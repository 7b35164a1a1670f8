use super::world::*;
use crate::{domain::*, planner::check_step};

#[test]
fn the_last_guard_stops_each_kind_of_bad_step() {
    let world = World::new("1.31.5", &["1.31.5", "1.29.1"], "1.32.1 1.33.1");
    let goal = world.propose(to("1.33")).goal;
    let nearer = world.propose(to("1.31")).goal;
    let pools_only = world.propose(to("1.31").only("b")).goal;
    let hop = |to: &str| Step::ControlPlane { from: v("1.31.5"), to: to.parse().ok() };
    let roll = |to: &str| Step::NodePool {
        pool: "a".into(),
        from: None,
        to: to.parse().ok(),
        image: None,
        release: None,
    };
    let cases = [
        (hop("1.31.4"), &goal, "a downgrade"),
        (roll("1.30.9"), &goal, "a downgrade"),
        (hop("1.33.1"), &goal, "skips a minor"),
        (hop("1.32.1"), &goal, "too far behind"),
        (hop("1.32.1"), &nearer, "beyond the minor"),
        (roll("1.31.6"), &goal, "newer than the control plane"),
        (hop("newest"), &goal, "names no version"),
        (hop("1.31.5"), &pools_only, "does not cover"),
        (roll("1.31.5"), &pools_only, "does not cover"),
    ];
    for (step, goal, why) in cases {
        let message = check_step(&step, goal, &world.survey).expect_err(why).message;
        assert!(message.contains(why), "{step}: {message}");
    }
}
