//! PodDisruptionBudgets that would keep a node from draining.

mod eviction;
mod pod_lists;

use std::collections::{BTreeSet, HashMap};

use k8s_openapi::api::{core, policy};
use kube::core::params::ListParams;

use self::eviction::{Budget, Budgets, Pod, PodDisruptionBudget, Refusal};
use super::{Inside, Unseen, client::List, findings::Findings, nodes::Node};
use crate::domain::{Check, CheckCode, Observation, Pool, Step, Time, first_few, text::printable};

/// Budgets are small, so one request is enough for nearly any cluster.
const BUDGETS_IN_A_PAGE: u32 = 5000;
/// Only ten are shown, and the rest are counted.
const MOST_FINDINGS: usize = 1000;

pub(super) async fn check(
    inside: &Inside,
    observed: &Observation,
    rolled: &[String],
    now: Time,
) -> Result<Check, Unseen> {
    let mut found = BTreeSet::new();
    let note = |refusal: Refusal, pod: &Pod, node: &Node| {
        let place = node.pool.as_ref().map_or(node.to_string(), |pool| format!("pool {pool}"));
        keep(&mut found, format!("The {refusal} {}, on {place}", pod.workload()));
    };
    let search =
        find_refusals(inside, &observed.pools, |pool| rolled.iter().any(|it| it == pool), note)
            .await;
    if found.is_empty() {
        search?;
    }
    let uncounted = match found.len() {
        MOST_FINDINGS => format!("Counting stopped at {MOST_FINDINGS}. "),
        _ => String::new(),
    };
    let advice = "Add a replica, repair the unready pods, loosen the budget, or leave each pod only one budget. Otherwise the drain fails, or the vendor evicts by force.";
    Ok(CheckCode::DisruptionBudgets.finds(
        &Vec::from_iter(found),
        &format!("{uncounted}{advice}"),
        "No budget keeps a node from draining.",
        now,
    ))
}

/// What holds up a step's drain. While it runs, that is a pod on a cordoned node; once it has
/// failed, the vendor may have uncordoned the node.
pub async fn stuck_drains(
    inside: &Inside,
    step: &Step,
    observed: &Observation,
    has_failed: bool,
) -> Result<Option<String>, Unseen> {
    let (mut cordoned, mut others) = (BTreeSet::new(), BTreeSet::new());
    let note = |refusal: Refusal, pod: &Pod, node: &Node| {
        let finding =
            format!("The {node} cannot drain, since the {refusal} the pod {}", pod.full_name());
        keep(if node.is_cordoned { &mut cordoned } else { &mut others }, finding);
    };
    let search = find_refusals(inside, &observed.pools, |pool| step.rolls(pool), note).await;
    let found = if cordoned.is_empty() && has_failed { others } else { cordoned };
    if found.is_empty() {
        return search.map(|()| None);
    }
    Ok(Some(printable(&first_few(&Vec::from_iter(found)))))
}

fn keep(findings: &mut BTreeSet<String>, finding: String) {
    if findings.len() < MOST_FINDINGS {
        findings.insert(finding);
    }
}

/// Calls `note` for each pod on a rolled pool whose eviction would be refused, and may do so twice.
/// An error means that there may be others. One page of pods is in memory at a time.
async fn find_refusals(
    inside: &Inside,
    pools: &[Pool],
    is_rolled: impl Fn(&str) -> bool,
    mut note: impl FnMut(Refusal, &Pod, &Node),
) -> Result<(), Unseen> {
    let (mut budgets, mut gaps) = (Budgets::default(), Findings::<()>::new());
    let list = List::of::<policy::v1::PodDisruptionBudget>(None)
        .with(ListParams::default().limit(BUDGETS_IN_A_PAGE));
    let add = |stored: PodDisruptionBudget| match Budget::new(stored) {
        Ok(budget) => budget.into_iter().for_each(|it| budgets.add(it)),
        Err(why) => gaps.note_unseen(why),
    };
    inside.for_each(list, add).await?;

    let lists = pod_lists::covering(&budgets);
    let nodes = if lists.is_empty() { &[] } else { inside.nodes().await? };
    let drains = Drains::of(pools, nodes, is_rolled);
    for wanted in lists {
        let mut params = ListParams::default().fields(Pod::PROTECTED_PHASES);
        params.label_selector = wanted.label_selector;
        let judge = |pod: Pod| {
            let Some((node, drain)) = pod.node_name().and_then(|name| drains.0.get(name)) else {
                return;
            };
            match (budgets.refusal(&pod).filter(|_| !pod.is_left_by_a_drain()), drain) {
                (None, _) => {}
                (Some(refusal), Drain::Expected) => note(refusal, &pod, node),
                (Some(refusal), Drain::IfIn(pool)) => gaps.note_unseen(Unseen::Because(format!(
                    "The {refusal} {}, on the {node}. That may belong to pool {pool}, whose nodes cannot be found",
                    pod.workload()
                ))),
            }
        };
        let list = List::of::<core::v1::Pod>(wanted.namespace).with(params);
        if let Err(why) = inside.for_each(list, judge).await {
            gaps.note_unseen(why);
        }
    }
    gaps.conclude().map(drop)
}

/// The nodes that a roll drains or may drain, by name.
struct Drains<'a>(HashMap<&'a str, (&'a Node, Drain<'a>)>);

#[derive(Clone, Copy)]
enum Drain<'a> {
    Expected,
    /// The node is in no known pool, and the vendor counts nodes in this one that no node matches.
    IfIn(&'a str),
}

impl<'a> Drains<'a> {
    fn of(pools: &'a [Pool], nodes: &'a [Node], is_rolled: impl Fn(&str) -> bool) -> Self {
        let is_in_a_known_pool =
            |node: &Node| pools.iter().any(|pool| node.pool.as_ref() == Some(&pool.name));
        let unmatched = pools.iter().find(|pool| {
            let has_a_node = || nodes.iter().any(|it| it.pool.as_ref() == Some(&pool.name));
            is_rolled(&pool.name) && pool.nodes != Some(0) && !has_a_node()
        });
        // If the vendor's label matches on no node at all, the pool's nodes are among the others.
        let knows_pools = nodes.iter().any(is_in_a_known_pool);
        let of_the_others = unmatched
            .map(|pool| if knows_pools { Drain::IfIn(&pool.name) } else { Drain::Expected });
        let entry = |node: &'a Node| {
            let drain = if node.pool.as_deref().is_some_and(&is_rolled) {
                Drain::Expected
            } else {
                of_the_others.filter(|_| !is_in_a_known_pool(node))?
            };
            Some((node.name.as_str(), (node, drain)))
        };
        Self(nodes.iter().filter_map(entry).collect())
    }
}
