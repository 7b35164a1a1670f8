//! Property tests of the planner, over generated clusters, vendor rules and requests. The
//! assertions use plain numbers and none of the planner's own logic.

use std::cell::Cell;

use proptest::{
    collection::vec,
    prelude::*,
    sample::select,
    test_runner::{Config, RngSeed, TestRunner},
};

use super::world::*;
use crate::{
    domain::*,
    planner::{self, Proposal},
};

const CASES: u32 = 4000;

#[derive(Debug, Clone)]
struct Scenario {
    world: World,
    request: Request,
    /// The gap between a minor and its successor.
    stride: u64,
}

/// Minor and patch.
fn numbers(version: &Version) -> (u64, Option<u64>) {
    let text = version.to_string();
    let mut parts = text.split('.').skip(1).map(|part| part.parse().unwrap());
    (parts.next().unwrap(), parts.next())
}

fn rules() -> impl Strategy<Value = (VendorRules, u64)> {
    let kinds = (
        prop_oneof![3 => Just(Moves::ControlPlane), 1 => Just(Moves::WholeCluster)],
        prop_oneof![4 => Just(PoolMoves::AnyMinors), 2 => Just(PoolMoves::OneMinor), 1 => Just(PoolMoves::Never)],
        select(&[Patches::Named, Patches::Named, Patches::Unnamed, Patches::VendorManaged][..]),
        select(&[Skew::Minors(1), Skew::Minors(2), Skew::Minors(3), Skew::Level][..]),
        select(&[Releases::Never, Releases::NewestOnly, Releases::NewestOrNamed][..]),
    );
    let sometimes = || prop::bool::weighted(0.2);
    (kinds, any::<bool>(), sometimes(), sometimes()).prop_map(
        |(kinds, image_with_version, is_even, is_patch_first)| {
            let (moves, pool_moves, patches, skew, releases) = kinds;
            let even = Succession::Table((8..20).map(|half| Minor::v1(half * 2)).collect());
            let rules = VendorRules {
                moves,
                pool_moves,
                patches,
                succession: if is_even { even } else { Succession::EveryMinor },
                skew: if is_even { Skew::Level } else { skew },
                releases,
                image_with_version,
                newest_patch_first: is_patch_first && patches == Patches::Named,
                ..VendorRules::WHOLE_CLUSTER
            };
            (rules, if is_even { 2 } else { 1 })
        },
    )
}

fn world() -> impl Strategy<Value = (World, u64)> {
    let images = prop_oneof![4 => Just("LINUX"), 1 => Just("OLD"), 1 => Just("NEW")];
    let pool = (0..3u64, 0..6u64, images, prop::bool::weighted(0.1));
    let offers = vec(vec((0..9u64, prop::bool::weighted(0.1)), 0..5), 5);
    (rules(), 11..14u64, 0..6u64, vec(pool, 0..4), offers).prop_map(
        |((rules, stride), half, patch, pools, offers)| {
            let minor = half * 2;
            let spell = |minor: u64, patch: u64, has_patch: bool| {
                if has_patch { format!("1.{minor}.{patch}") } else { format!("1.{minor}") }
            };
            let running =
                |minor, patch| spell(minor, patch, rules.patches != Patches::VendorManaged);
            let specs: Vec<_> = (pools.iter())
                .map(|(lag, own, image, _)| (minor - lag * stride, own.min(&patch), image))
                .map(|(minor, patch, image)| {
                    format!(
                        "{} {}",
                        running(minor, *patch),
                        if minor > 23 { "LINUX" } else { image }
                    )
                })
                .collect();
            let offered = (0..)
                .zip(&offers)
                .flat_map(|(hop, patches)| patches.iter().map(move |offer| (hop, offer)));
            let offered: Vec<_> = offered
                .map(|(hop, (patch, preview))| {
                    spell(minor + hop * stride, *patch, rules.patches == Patches::Named)
                        + if *preview { "?" } else { "" }
                })
                .collect();

            let specs: Vec<_> = specs.iter().map(String::as_str).collect();
            let world = World::new(&running(minor, patch), &specs, &offered.join(" "))
                .with_images()
                .with(|it| {
                    if rules.patches == Patches::Named {
                        it.offers.pools = (16..40)
                            .flat_map(|minor| [0, 3, 7].map(|patch| v(&spell(minor, patch, true))))
                            .collect();
                    }
                    for (pool, (.., is_failed)) in it.observed.pools.iter_mut().zip(&pools) {
                        pool.roll_failed = *is_failed;
                        pool.health = if *is_failed {
                            Health::Failed("Failed".into())
                        } else {
                            Health::Ready
                        };
                    }
                    it.rules = rules.clone();
                });
            (world, stride)
        },
    )
}

fn scenario() -> impl Strategy<Value = Scenario> {
    let scopes = prop_oneof![4 => Just(0), 1 => 1..4];
    let images = prop::option::weighted(0.25, select(&["new", "old", "late", "latest", "r7"][..]));
    (world(), 0..8, 0..6u64, 0..9u64, scopes, images).prop_map(
        |((world, stride), kind, hops, patch, scope, image)| {
            let (current, _) =
                numbers(world.survey.observed.control_plane.version.as_ref().unwrap());
            let minor = current - stride + hops * stride;
            let request = match (kind, image) {
                (0, _) => to("latest"),
                (1, _) => to("latest-patch"),
                (2, _) => to("next-minor"),
                (3, _) => to(&format!("1.{minor}.{patch}")),
                (4, Some(_)) => Request::default(),
                _ => to(&format!("1.{minor}")),
            };
            let request = image.iter().fold(request, |request, image| request.onto(image));
            let request = match scope {
                1 if image.is_none() => request.within(Scope::ControlPlane),
                2 => request.within(Scope::NodePools),
                3 => request.only("a"),
                _ => request,
            };
            Scenario { world, request, stride }
        },
    )
}

/// Runs `property` on the scenarios whose plans have no blockers, and makes sure that enough of
/// those have real work in them for the run to mean something.
fn for_all_plans(property: impl Fn(&Scenario, &Proposal)) {
    let config = Config {
        cases: CASES,
        rng_seed: RngSeed::Fixed(134),
        failure_persistence: None,
        ..Config::default()
    };
    let long_plans = Cell::new(0);
    let outcome = TestRunner::new(config).run(&scenario(), |scenario| {
        let proposal = scenario.world.propose(scenario.request.clone());
        if proposal.plan.blockers.is_empty() {
            long_plans.set(long_plans.get() + u32::from(proposal.plan.steps.len() >= 3));
            property(&scenario, &proposal);
        }
        Ok(())
    });
    outcome.unwrap_or_else(|failure| panic!("{failure}"));
    assert!(long_plans.get() > CASES / 10, "only {} plans had three steps", long_plans.get());
}

fn control_plane(world: &World) -> (u64, Option<u64>) {
    numbers(world.survey.observed.control_plane.version.as_ref().unwrap())
}

fn pools(world: &World) -> Vec<(u64, Option<u64>)> {
    let pools = world.survey.observed.pools.iter();
    pools.map(|pool| numbers(pool.version.as_ref().unwrap())).collect()
}

#[test]
fn no_plan_downgrades_skips_a_hop_breaks_skew_or_passes_its_goal() {
    for_all_plans(|Scenario { world, stride, .. }, Proposal { goal, plan, .. }| {
        let (mut world, rules) = (world.clone(), &world.survey.rules);
        for step in &plan.steps {
            planner::check_step(step, goal, &world.survey).unwrap();
            let (old, old_pools) = (control_plane(&world), pools(&world));
            world.complete(step);
            let new = control_plane(&world);

            assert!(new >= old && new.0 <= old.0 + stride, "{step}");
            if let Some(to) = step.new_version() {
                assert!(numbers(to).0 <= numbers(goal.resolved.as_ref().unwrap()).0, "{step}");
            }
            for (old_pool, pool) in old_pools.into_iter().zip(pools(&world)) {
                assert!(old_pool <= pool && pool <= new, "{step}");
                if step.pool().is_some() && rules.pool_moves == PoolMoves::OneMinor {
                    assert!(pool.0 <= old_pool.0 + stride, "{step}");
                }
                let within_skew = match rules.skew {
                    Skew::Level => pool >= old,
                    Skew::Minors(limit) => {
                        new.0 - pool.0 <= limit.min(if pool.0 < 25 { 2 } else { 3 })
                    }
                };
                assert!(within_skew || new.0 == old.0, "{step}");
            }
        }
    });
}

#[test]
fn no_plan_touches_what_the_request_leaves_out_or_lands_on_an_image_that_has_ended() {
    for_all_plans(|Scenario { world, request, .. }, Proposal { plan, .. }| {
        let mut world = world.clone();
        for step in &plan.steps {
            match step.pool() {
                Some(pool) => assert!(
                    request.scope != Scope::ControlPlane
                        && (request.node_pools.is_none() || pool == "a")
                ),
                None => assert!(request.scope != Scope::NodePools),
            }
            assert!(request.version.is_some() || matches!(step, Step::NodeImage { .. }));
            world.complete(step);
            for (pool, (minor, _)) in world.survey.observed.pools.iter().zip(pools(&world)) {
                let image = pool.image_type.as_deref().unwrap();
                assert!(
                    (image != "OLD" || minor <= 23) && (image != "LATE" || minor >= 25),
                    "{step}"
                );
            }
        }
    });
}

#[test]
fn every_plan_without_blockers_reaches_its_goal() {
    for_all_plans(|Scenario { world, request, .. }, Proposal { goal, plan, .. }| {
        let mut world = world.clone();
        // Plan again before each step, as the engine does. Once an unnamed patch is known, each
        // pool may need one step more or fewer.
        for _ in 0..plan.steps.len() + world.survey.observed.pools.len() {
            if let Some(step) = planner::plan(goal, world.facts()).steps.first() {
                world.complete(step);
            }
        }
        assert!(planner::plan(goal, world.facts()).has_arrived());

        let rules = &world.survey.rules;
        let observed = world.survey.observed.pools.iter().zip(pools(&world));
        let covered: Vec<_> =
            observed.filter(|(pool, _)| request.covers_pool(&pool.name)).collect();
        if let Some(ImageRequest::Named(image)) = &request.image {
            let is_on = |pool: &Pool| match image.as_str() {
                "r7" => pool.image_release.as_deref() == Some("r7"),
                "old" => matches!(pool.image_type.as_deref(), Some("OLD" | "NEW")),
                name => pool.image_type == Some(name.to_uppercase()),
            };
            assert!(covered.iter().all(|(pool, _)| is_on(pool)));
        }
        let Some(resolved) = goal.resolved.as_ref().map(numbers) else {
            return;
        };
        assert!(request.scope == Scope::NodePools || control_plane(&world) >= resolved);
        let only_refreshes = goal.unnamed_patch && rules.patches == Patches::VendorManaged;
        if rules.pool_moves != PoolMoves::Never && !only_refreshes {
            let least = match &request.version {
                Some(Target::Version(asked)) => numbers(asked),
                _ => (resolved.0, None),
            };
            assert!(covered.iter().all(|(_, version)| *version >= least));
        }
    });
}

#[test]
fn planning_again_after_any_prefix_gives_the_rest() {
    for_all_plans(|Scenario { world, .. }, Proposal { goal, plan, .. }| {
        let mut world = world.clone();
        for (index, step) in plan.steps.iter().enumerate() {
            world.complete(step);
            // Until a vendor has named its patch, what follows it is provisional.
            if step.resource() == Resource::ControlPlane && step.new_version().is_none() {
                return;
            }
            let again = planner::plan(goal, world.facts());
            assert_eq!(
                (&again.steps[..], &again.blockers[..]),
                (&plan.steps[index + 1..], &[][..])
            );
        }
    });
}

#[test]
fn a_step_that_fails_while_showing_its_result_is_redone_by_the_next_plan() {
    for_all_plans(|Scenario { world, .. }, Proposal { goal, plan, .. }| {
        let mut world = world.clone();
        for step in
            plan.steps.iter().take_while(|it| it.new_version().is_some() || it.image().is_some())
        {
            let mut failed = world.clone().fail_halfway(step);
            let again = planner::plan(goal, failed.facts());
            assert_eq!(again.blockers, [], "{step}");
            let redoes = |later: &Step| {
                later.resource() == step.resource() || step.pool().is_some_and(|it| later.rolls(it))
            };
            assert!(again.steps.iter().any(redoes), "{step}");
            for later in again
                .steps
                .iter()
                .take_while(|it| it.new_version().is_some() || it.image().is_some())
            {
                planner::check_step(later, goal, &failed.survey).unwrap();
                failed.complete(later);
            }
            world.complete(step);
        }
    });
}
