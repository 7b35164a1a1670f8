//! Chooses the pod list requests for the `disruption_budgets` check. They cover every pod whose
//! eviction a PodDisruptionBudget (PDB) may refuse, and few others. There are at most six, however
//! many PDBs the cluster has.

use std::collections::{BTreeMap, BTreeSet};

use super::eviction::{Pdb, Pdbs};

const MAX_LISTS: usize = 6;
/// Comparing selectors in pairs is quadratic, so a namespace's PDBs beyond this number are assumed
/// to overlap.
const MAX_COMPARED_PDBS: usize = 1000;
/// Proxies in front of an API server limit the length of a URL.
const MAX_SELECTOR_LEN: usize = 2000;

#[derive(Debug, PartialEq)]
pub struct PodList<'a> {
    /// `None` for all namespaces.
    pub namespace: Option<&'a str>,
    pub label_selector: Option<String>,
}

/// One list for each label key that the PDBs select by. The pods of PDBs that allow no eviction
/// come first, so that they are found even if the check times out.
pub fn covering(pdbs: &Pdbs) -> Vec<PodList<'_>> {
    let mut suspects = suspects(pdbs);
    suspects.sort_by_key(|it| it.allows_an_eviction());
    let mut uses = BTreeMap::<&str, usize>::new();
    for key in suspects.iter().flat_map(|it| it.required_labels.keys()) {
        *uses.entry(key).or_default() += 1;
    }
    let mut groups: Vec<(Option<&str>, Vec<&Pdb>)> = Vec::new();
    for &pdb in &suspects {
        let key = pdb.required_labels.keys().map(String::as_str).max_by_key(|key| uses[key]);
        if let Some((_, group)) = groups.iter_mut().find(|(shared, _)| *shared == key) {
            group.push(pdb);
        } else if groups.len() < MAX_LISTS {
            groups.push((key, vec![pdb]));
        } else {
            return vec![list_of(None, &suspects)];
        }
    }
    let mut lists = Vec::new();
    for (key, group) in &groups {
        // Without a label, one list for several namespaces would have every pod in the cluster.
        let namespaces: BTreeSet<_> = group.iter().map(|it| it.namespace.as_str()).collect();
        if key.is_none() && groups.len() - 1 + namespaces.len() <= MAX_LISTS {
            let whole = |name| PodList { namespace: Some(name), label_selector: None };
            lists.extend(namespaces.into_iter().map(whole));
        } else {
            lists.push(list_of(*key, group));
        }
    }
    // A list of every pod in the cluster makes any later one needless.
    let everything = PodList { namespace: None, label_selector: None };
    if let Some(index) = lists.iter().position(|it| *it == everything) {
        lists.truncate(index + 1);
    }
    lists
}

/// The PDBs that may refuse an eviction: every pod that cannot be evicted is selected by one of
/// them. Of two PDBs that overlap, the later one is enough, since it selects the shared pods too.
fn suspects(pdbs: &Pdbs) -> Vec<&Pdb> {
    let mut suspects = Vec::new();
    for in_namespace in pdbs.0.values() {
        for (index, pdb) in in_namespace.iter().enumerate() {
            if !pdb.allows_an_eviction()
                || index > MAX_COMPARED_PDBS
                || in_namespace[..index].iter().any(|earlier| pdb.may_overlap(earlier))
            {
                suspects.push(pdb);
            }
        }
    }
    suspects
}

/// One list that covers the pods of all `pdbs`, each of which requires the label `key`.
fn list_of<'a>(key: Option<&str>, pdbs: &[&'a Pdb]) -> PodList<'a> {
    let namespaces: BTreeSet<&'a str> = pdbs.iter().map(|it| it.namespace.as_str()).collect();
    let by_label = |key: &str| {
        let values: BTreeSet<_> =
            pdbs.iter().flat_map(|it| &it.required_labels[key]).map(String::as_str).collect();
        // An empty value is ambiguous inside `in (...)`.
        let can_be_written = !values.is_empty() && !values.contains("");
        let selector = format!("{key} in ({})", Vec::from_iter(values).join(","));
        if can_be_written && selector.len() <= MAX_SELECTOR_LEN { selector } else { key.to_owned() }
    };
    PodList {
        namespace: namespaces.first().copied().filter(|_| namespaces.len() == 1),
        label_selector: key.map(by_label),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    /// The lists for PDBs that are given as a namespace, `matchLabels` and `disruptionsAllowed`.
    fn lists(rows: impl IntoIterator<Item = (&'static str, Value, i32)>) -> Vec<String> {
        let mut pdbs = Pdbs::default();
        for (namespace, labels, allowed) in rows {
            let stored = json!({
                "metadata": {"name": "it", "namespace": namespace},
                "spec": {"selector": {"matchLabels": labels}},
                "status": {"disruptionsAllowed": allowed},
            });
            pdbs.add(Pdb::new(serde_json::from_value(stored).unwrap()).unwrap().unwrap());
        }
        let show = |it: PodList| {
            format!("{}: {}", it.namespace.unwrap_or("*"), it.label_selector.unwrap_or_default())
        };
        covering(&pdbs).into_iter().map(show).collect()
    }

    #[test]
    fn only_pods_whose_eviction_a_pdb_may_refuse_are_listed() {
        let app = |name| json!({"app": name});
        assert_eq!(
            lists([("a", app("web"), 1), ("a", app("db"), 1), ("b", app("db"), 1)]),
            [""; 0]
        );
        assert_eq!(lists([("a", app("web"), 1), ("a", app("db"), 0)]), ["a: app in (db)"]);
        assert_eq!(lists([("a", app("web"), 0), ("b", app("db"), 0)]), ["*: app in (db,web)"]);
        assert_eq!(
            lists([("a", app("web"), 1), ("a", json!({"tier": "x"}), 1), ("b", json!({}), 0)]),
            ["b: ", "a: tier in (x)"]
        );
        assert_eq!(lists([("a", json!({}), 0), ("b", json!({}), 0)]), ["a: ", "b: "]);
    }

    #[test]
    fn any_number_of_pdbs_takes_a_few_short_lists() {
        let by_value = (0..1500).map(|it| ("a", json!({"app": format!("app-{it}")}), 0));
        assert_eq!(lists(by_value), ["a: app"]);
        let by_key = (0..1500).map(|it| ("a", json!({format!("key-{it}"): "x"}), 0));
        assert_eq!(lists(by_key), ["a: "]);
        assert_eq!(
            lists(["a", "b", "c", "d", "e", "f", "g"].map(|it| (it, json!({}), 0))),
            ["*: "]
        );
    }
}
