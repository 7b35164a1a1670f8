use super::world::*;
use crate::{domain::*, planner};

/// A cluster on 1.32 with the add-on cni, which is updated one minor at a time. `offered` holds its
/// versions for Kubernetes 1.32, 1.33 and 1.34, each list with the default version last.
fn with_cni(installed: &str, offered: [&str; 3]) -> World {
    World::new("1.32", &[], "1.33 1.34").with(|it| {
        it.rules.patches = Patches::VendorManaged;
        let (name, health) = ("cni".to_owned(), Health::Ready);
        it.observed.addons = vec![Addon { name, version: v(installed), health }];
        it.offers.stepwise_addons = ["cni".to_owned()].into();
        let need = |(minor, versions): (u64, &str)| {
            let offered: Vec<_> = versions.split(' ').map(v).collect();
            AddonNeed {
                addon: "cni".into(),
                minor: Minor::v1(minor),
                at_least: offered.iter().min().unwrap().clone(),
                install: offered.last().unwrap().clone(),
                offered,
            }
        };
        it.offers.addons = (32..).zip(offered).map(need).collect();
    })
}

#[test]
fn a_stepwise_add_on_visits_each_minor_and_planning_again_gives_the_remaining_steps() {
    let cases = [
        (["1.17.0", "1.18.1 1.18.6 1.19.2", "1.19.2"], "cp 1.33, cni 1.18.6, cni 1.19.2, cp 1.34"),
        (["1.17.0 1.18.6", "1.19.2", "1.19.2"], "cni 1.18.6, cp 1.33, cni 1.19.2, cp 1.34"),
        (
            ["1.17.0 1.18.6", "1.19.2 1.20.1", "1.21.0 1.22.3"],
            "cni 1.18.6, cp 1.33, cni 1.19.2, cni 1.20.1, cp 1.34, cni 1.21.0, cni 1.22.3",
        ),
        (["1.18.6 1.19.2", "1.19.2", "1.19.2"], "cni 1.18.6, cni 1.19.2, cp 1.33, cp 1.34"),
        (["1.17.0", "1.17.0 1.19.2", "1.17.0 1.20.0"], "cp 1.33, cp 1.34"),
    ];
    for (offered, steps) in cases {
        let mut world = with_cni("1.17.0", offered);
        let proposal = world.propose(to("1.34"));
        assert_eq!(outline(&proposal.plan), steps);
        for (index, step) in proposal.plan.steps.iter().enumerate() {
            let rest = planner::propose_again(proposal.goal.clone(), world.facts());
            assert_eq!(rest.plan.steps, proposal.plan.steps[index..]);
            assert_eq!(planner::check_step(step, &proposal.goal, &world.survey), Ok(()));
            world.complete(step);
        }
        assert!(planner::plan(&proposal.goal, world.facts()).has_arrived());
    }
}

#[test]
fn a_gap_in_an_add_ons_minors_blocks_the_plan_before_the_first_hop() {
    for offered in [
        ["1.17.0", "1.19.2", "1.19.2"],
        ["1.17.0", "1.17.0", "1.19.2"],
        ["1.17.0", "1.18.0 2.0.0", "2.0.0"],
    ] {
        assert_eq!(with_cni("1.17.0", offered).outline(to("1.34")), "blocked: version_not_offered");
    }
}

#[test]
fn a_stop_is_pinned_and_is_not_replaced_when_it_is_withdrawn() {
    let offering = |versions| with_cni("1.17.0", ["1.17.0", versions, "1.19.2"]);
    let goal = offering("1.18.1 1.19.2").propose(to("1.33")).goal;
    let later = |versions| outline(&planner::plan(&goal, offering(versions).facts()));
    assert_eq!(later("1.18.1 1.18.9 1.19.2"), "cp 1.33, cni 1.18.1, cni 1.19.2");
    assert_eq!(later("1.18.9 1.19.2"), "blocked: version_not_offered");
}

#[test]
fn a_failed_stop_is_sent_again_before_the_next() {
    let mut world = with_cni("1.17.0", ["1.17.0", "1.18.6 1.19.2", "1.19.2"]);
    let proposal = world.propose(to("1.33"));
    world.complete(&proposal.plan.steps[0]);
    let world = (world.fail_halfway(&proposal.plan.steps[1]))
        .with(|it| it.observed.addons[0].health = Health::Failed("Failed".into()));
    assert_eq!(outline(&planner::plan(&proposal.goal, world.facts())), "cni 1.18.6, cni 1.19.2");
}

#[test]
fn a_version_that_a_minor_does_not_list_is_moved_or_warned_of() {
    let offered = ["1.17.0 1.17.5 1.18.4", "1.17.0 1.18.2", "1.18.2"];
    assert_eq!(with_cni("1.17.5", offered).outline(to("1.33")), "cp 1.33, cni 1.18.2");
    let too_new = with_cni("1.18.4", offered);
    assert_eq!(too_new.outline(to("1.33")), "cp 1.33");
    assert!(too_new.warnings(to("1.33")).contains(&"addon_not_offered".into()));
}

#[test]
fn the_pre_write_check_stops_an_add_on_that_would_skip_a_minor() {
    let world = with_cni("1.17.0", ["1.17.0", "1.18.6 1.19.2", "1.19.2"]);
    let jump = Step::Addon { addon: "cni".into(), from: v("1.17.0"), to: v("1.19.2") };
    let refusal = planner::check_step(&jump, &world.propose(to("1.33")).goal, &world.survey);
    assert!(refusal.unwrap_err().message.contains("skip a minor"));
}
