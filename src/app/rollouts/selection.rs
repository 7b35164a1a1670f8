//! Chooses a rollout's members.

use std::collections::{BTreeMap, HashSet};

use crate::{
    app::{App, Error, Result, calendar::bind_override},
    domain::{Candidate, Cluster, ClusterId, MemberPlan, Name, RolloutOrder, Selector},
    planner,
    store::{self, cluster_list::Labelled, plan_members::Chosen},
};

/// The clusters that a rollout's request selects, in order of name. It holds little of each, so it
/// suits a fleet of any size.
pub(in crate::app) struct Choice {
    pub order: RolloutOrder,
    pub members: Vec<Chosen>,
    /// The clusters that match the rollout's selector but no stage's.
    pub unmatched: Vec<(ClusterId, Name)>,
}

/// A rollout's members with their clusters' records, in order of name, planned or not.
pub(in crate::app) struct MemberSelection {
    pub order: RolloutOrder,
    pub members: Vec<Candidate>,
    pub unmatched: Vec<Cluster>,
}

/// Finds the clusters that the selector matches, and assigns each to its stage. It reads no vendor.
pub(in crate::app) async fn choose_members(
    app: &App,
    mut order: RolloutOrder,
    within: Option<&Selector>,
) -> Result<Choice> {
    let calendar = store::rules::calendar(&app.db).await?;
    bind_override(&mut order.upgrade.terms, &calendar).map_err(|it| it.under("/upgrade"))?;
    let (mut members, mut unmatched) = (Vec::new(), Vec::new());
    let mut not_found: HashSet<_> = order.upgrade.chosen.iter().collect();
    // Whether each stage has a member, and whether one has the label of its `one_at_a_time_by`.
    let mut has_member = vec![false; order.stages.len()];
    let mut has_label = has_member.clone();
    let visit = |Labelled { id, name, account, labels }| {
        not_found.remove(&name);
        let Some(stage) = planner::stage_of(&labels, &order.stages) else {
            return unmatched.push((id, name));
        };
        let key = order.stages[stage].one_at_a_time_by.as_ref();
        has_member[stage] = true;
        has_label[stage] |= key.is_some_and(|key| labels.contains_key(key.as_str()));
        members.push(Chosen { cluster: id, name, account, stage });
    };
    let (selectors, names) = ([Some(&order.selector), within], &order.upgrade.chosen);
    store::cluster_list::for_each_labelled(&app.lists, selectors, names, visit).await?;

    if let Some(name) = names.iter().find(|name| not_found.contains(name)) {
        let detail = format!("the selector matches no cluster named {name}");
        return Err(Error::invalid("/clusters", detail));
    }
    if members.is_empty() && unmatched.is_empty() {
        return Err(Error::invalid("/selector", "this matches no cluster"));
    }
    // Refuse what is probably a typo. An empty stage could let production upgrade with no
    // canary, and a misspelt `one_at_a_time_by` label could upgrade both clusters of a pair at
    // once.
    for (index, stage) in order.stages.iter().enumerate() {
        if !has_member[index] {
            let detail = "this matches none of the rollout's clusters that are not already in an earlier stage";
            return Err(Error::invalid(&format!("/stages/{index}/selector"), detail));
        }
        if let Some(key) = stage.one_at_a_time_by.as_ref().filter(|_| !has_label[index]) {
            let detail = format!("no cluster of this stage has the label {key}");
            return Err(Error::invalid(&format!("/stages/{index}/one_at_a_time_by"), detail));
        }
    }
    Ok(Choice { order, members, unmatched })
}

impl Choice {
    /// Reads the clusters' records, so that the members can be planned within a request.
    pub(super) async fn with_records(self, app: &App) -> sqlx::Result<MemberSelection> {
        let stages: BTreeMap<_, _> = self.members.iter().map(|it| (it.cluster, it.stage)).collect();
        let ids: Vec<_> =
            stages.keys().chain(self.unmatched.iter().map(|(id, _)| id)).copied().collect();
        let (mut members, mut unmatched) = (Vec::new(), Vec::new());
        for cluster in store::clusters::by_ids_including_forgotten(&app.lists, &ids).await? {
            match stages.get(&cluster.id) {
                Some(&stage) => {
                    members.push(Candidate { cluster, stage, plan: MemberPlan::default() })
                }
                None => unmatched.push(cluster),
            }
        }
        Ok(MemberSelection { order: self.order, members, unmatched })
    }
}
