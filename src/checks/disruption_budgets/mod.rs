//! Finds PodDisruptionBudgets (PDBs) that would keep a node from draining: before a roll, as the
//! `disruption_budgets` check, and during or after one, to explain why it is stuck.

mod eviction;
mod pod_lists;

use std::collections::{BTreeSet, HashMap};

use k8s_openapi::api::{core, policy};
use kube::core::params::ListParams;

pub(super) use self::eviction::Pdbs;
use self::eviction::{Pdb, Pod, PodDisruptionBudget, Refusal};
use super::{ClusterClient, ReadError, client::List, findings::Findings, node::Node};
use crate::domain::{
    Check, CheckCode, Observation, PlanImpact, Pool, Step, Time, first_few, text::printable,
};

/// PDBs are small, so one request is enough for nearly any cluster.
const PDB_PAGE_SIZE: u32 = 5000;
/// A message shows ten findings and counts the rest, up to this limit.
const MAX_FINDINGS: usize = 1000;

pub(super) async fn check(
    client: &ClusterClient,
    observed: &Observation,
    impact: &PlanImpact,
    now: Time,
) -> Result<Check, ReadError> {
    let mut found = BTreeSet::new();
    let note = |refusal: Refusal, pod: &Pod, node: &Node| {
        add_finding(&mut found, format!("The {refusal} {}, on {}", pod.workload(), node.place()));
    };
    let drained = Drained {
        is_rolled: |pool: &str| impact.rolled.iter().any(|it| it == pool),
        karpenter_nodes: impact.minors.is_some(),
    };
    let search = find_refusals(client, &observed.pools, drained, note).await;
    let uncounted = match (found.len(), search) {
        (0, Err(why)) => return Err(why),
        (MAX_FINDINGS, _) => format!("Counting stopped at {MAX_FINDINGS}. "),
        (_, Err(why)) => format!("There may be more. {why}. "),
        (_, Ok(())) => String::new(),
    };
    let advice = "Add a replica, repair the unready pods, loosen the PodDisruptionBudget, or make sure that only one selects each pod. Otherwise the drain fails, or the vendor evicts by force.";
    Ok(CheckCode::DisruptionBudgets.finds(
        &Vec::from_iter(found),
        &format!("{uncounted}{advice}"),
        "No PodDisruptionBudget keeps a node from draining.",
        now,
    ))
}

/// Describes the pods and PDBs that block a step's drain. While the step runs, only pods on
/// cordoned nodes count. After it has failed, the vendor may have uncordoned the node, so pods on
/// the pool's other nodes count if no cordoned node has any.
pub async fn stuck_drains(
    client: &ClusterClient,
    step: &Step,
    observed: &Observation,
    has_failed: bool,
) -> Result<Option<String>, ReadError> {
    let (mut cordoned, mut others) = (BTreeSet::new(), BTreeSet::new());
    let note = |refusal: Refusal, pod: &Pod, node: &Node| {
        let finding =
            format!("The {node} cannot drain, since the {refusal} the pod {}", pod.full_name());
        add_finding(if node.is_cordoned { &mut cordoned } else { &mut others }, finding);
    };
    let drained = Drained { is_rolled: |pool: &str| step.rolls(pool), karpenter_nodes: false };
    let search = find_refusals(client, &observed.pools, drained, note).await;
    let found = if cordoned.is_empty() && has_failed { others } else { cordoned };
    if found.is_empty() {
        return search.map(|()| None);
    }
    Ok(Some(printable(&first_few(&Vec::from_iter(found)))))
}

/// Describes a pod that keeps Karpenter from replacing `node`, if there is one.
pub(super) async fn pod_holding(
    client: &ClusterClient,
    pdbs: &Pdbs,
    node: &Node,
) -> Result<Option<String>, ReadError> {
    // The API server's cache has an index by node. A consistent list would scan every pod.
    let params = ListParams::default().match_any().fields(&format!("spec.nodeName={}", node.name));
    let mut found = None;
    let check_pod = |pod: Pod| {
        if found.is_some() || pod.node_name() != Some(&node.name) {
            return;
        }
        found = match pdbs.refusal(&pod).filter(|_| !pod.is_skipped_by_drain()) {
            Some(refusal) => Some(format!("the {refusal} {}", pod.workload())),
            None => pod.has_do_not_disrupt().then(|| {
                format!(
                    "the pod {} has the annotation karpenter.sh/do-not-disrupt",
                    pod.full_name()
                )
            }),
        };
    };
    client.for_each(List::of::<core::v1::Pod>(None).with(params), check_pod).await?;
    Ok(found)
}

/// The cluster's PDBs. One whose selector cannot be parsed is left out, and noted in `errors`.
pub(super) async fn read_pdbs(
    client: &ClusterClient,
    errors: &mut Findings<()>,
) -> Result<Pdbs, ReadError> {
    let mut pdbs = Pdbs::default();
    let list = List::of::<policy::v1::PodDisruptionBudget>(None)
        .with(ListParams::default().limit(PDB_PAGE_SIZE));
    let add = |stored: PodDisruptionBudget| match Pdb::new(stored) {
        Ok(pdb) => pdb.into_iter().for_each(|it| pdbs.add(it)),
        Err(why) => errors.note_error(why),
    };
    client.for_each(list, add).await?;
    Ok(pdbs)
}

fn add_finding(findings: &mut BTreeSet<String>, finding: String) {
    if findings.len() < MAX_FINDINGS {
        findings.insert(finding);
    }
}

/// What an upgrade drains.
struct Drained<F> {
    /// Takes the name of one of the vendor's pools.
    is_rolled: F,
    /// Karpenter replaces its nodes once the control plane is on a new minor.
    karpenter_nodes: bool,
}

/// Calls `note` for each pod on a drained node whose eviction would be refused, possibly more than
/// once for the same pod. An error means that the search was incomplete. Only one page of pods is
/// in memory at a time.
async fn find_refusals(
    client: &ClusterClient,
    pools: &[Pool],
    drained: Drained<impl Fn(&str) -> bool>,
    mut note: impl FnMut(Refusal, &Pod, &Node),
) -> Result<(), ReadError> {
    let mut errors = Findings::new();
    let pdbs = read_pdbs(client, &mut errors).await?;
    let lists = pod_lists::covering(&pdbs);
    let nodes = if lists.is_empty() { &[] } else { client.nodes().await? };
    let drains = Drains::of(pools, nodes, drained);
    for wanted in lists {
        let mut params = ListParams::default().fields(Pod::PROTECTED_PHASES);
        params.label_selector = wanted.label_selector;
        let check_pod = |pod: Pod| {
            let Some((node, drain)) = pod.node_name().and_then(|name| drains.0.get(name)) else {
                return;
            };
            match (pdbs.refusal(&pod).filter(|_| !pod.is_skipped_by_drain()), drain) {
                (None, _) => {}
                (Some(refusal), Drain::Expected) => note(refusal, &pod, node),
                (Some(refusal), Drain::IfInPool(pool)) => errors.note_error(ReadError::Other(format!(
                    "The {refusal} {}, on the {node}. That node may belong to pool {pool}, whose nodes cannot be identified",
                    pod.workload()
                ))),
            }
        };
        let list = List::of::<core::v1::Pod>(wanted.namespace).with(params);
        if let Err(why) = client.for_each(list, check_pod).await {
            errors.note_error(why);
        }
    }
    errors.conclude().map(drop)
}

/// The nodes that a roll drains or may drain, by name.
struct Drains<'a>(HashMap<&'a str, (&'a Node, Drain<'a>)>);

#[derive(Clone, Copy)]
enum Drain<'a> {
    Expected,
    /// The node is in no known pool, but may be in this one: the vendor reports nodes in it, and
    /// none of the cluster's nodes could be matched to it.
    IfInPool(&'a str),
}

impl<'a> Drains<'a> {
    fn of(pools: &'a [Pool], nodes: &'a [Node], drained: Drained<impl Fn(&str) -> bool>) -> Self {
        let Drained { is_rolled, karpenter_nodes } = drained;
        let is_in_a_known_pool =
            |node: &Node| pools.iter().any(|pool| node.pool.as_ref() == Some(&pool.name));
        let unmatched = pools.iter().find(|pool| {
            let has_a_node = || nodes.iter().any(|it| it.pool.as_ref() == Some(&pool.name));
            is_rolled(&pool.name) && pool.nodes != Some(0) && !has_a_node()
        });
        // If no node can be matched to any pool, the rolled pool's nodes must be among the
        // unmatched ones, so expect all of those to be drained.
        let knows_pools = nodes.iter().any(is_in_a_known_pool);
        let of_the_others = unmatched
            .map(|pool| if knows_pools { Drain::IfInPool(&pool.name) } else { Drain::Expected });
        let entry = |node: &'a Node| {
            let drain = if node.karpenter_pool.is_some() {
                karpenter_nodes.then_some(Drain::Expected)?
            } else if node.pool.as_deref().is_some_and(&is_rolled) {
                Drain::Expected
            } else {
                of_the_others.filter(|_| !is_in_a_known_pool(node))?
            };
            Some((node.name.as_str(), (node, drain)))
        };
        Self(nodes.iter().filter_map(entry).collect())
    }
}
