//! Which pods to list: every one that a budget may hold, few others, and in a fixed number of lists
//! however many budgets there are.

use std::collections::{BTreeMap, BTreeSet};

use super::eviction::{Budget, Budgets};

const MOST_LISTS: usize = 6;
/// Comparing selectors in pairs is quadratic. Later budgets of a namespace are assumed to overlap.
const MOST_COMPARED: usize = 1000;
/// Proxies in front of an API server limit the length of a URL.
const LONGEST_SELECTOR: usize = 2000;

#[derive(Debug, PartialEq)]
pub struct PodList<'a> {
    /// `None` for all of them.
    pub namespace: Option<&'a str>,
    pub label_selector: Option<String>,
}

/// One list for each label that the budgets select by. The pods of budgets that allow no eviction
/// come first, so that they are found even if time runs out.
pub fn covering(budgets: &Budgets) -> Vec<PodList<'_>> {
    let mut suspects = suspects(budgets);
    suspects.sort_by_key(|it| it.allows_an_eviction());
    let mut uses = BTreeMap::<&str, usize>::new();
    for key in suspects.iter().flat_map(|it| it.required_labels.keys()) {
        *uses.entry(key).or_default() += 1;
    }
    let mut groups: Vec<(Option<&str>, Vec<&Budget>)> = Vec::new();
    for &budget in &suspects {
        let key = budget.required_labels.keys().map(String::as_str).max_by_key(|key| uses[key]);
        if let Some((_, group)) = groups.iter_mut().find(|(shared, _)| *shared == key) {
            group.push(budget);
        } else if groups.len() < MOST_LISTS {
            groups.push((key, vec![budget]));
        } else {
            return vec![list_of(None, &suspects)];
        }
    }
    let mut lists: Vec<_> = groups.iter().map(|(key, group)| list_of(*key, group)).collect();
    // A list of every pod in the cluster makes any later one needless.
    let everything = PodList { namespace: None, label_selector: None };
    if let Some(index) = lists.iter().position(|it| *it == everything) {
        lists.truncate(index + 1);
    }
    lists
}

/// A pod that cannot be evicted is selected by one of these. Of two budgets that overlap, the later
/// one is enough.
fn suspects(budgets: &Budgets) -> Vec<&Budget> {
    let mut suspects = Vec::new();
    for in_namespace in budgets.0.values() {
        for (index, budget) in in_namespace.iter().enumerate() {
            if !budget.allows_an_eviction()
                || index > MOST_COMPARED
                || in_namespace[..index].iter().any(|earlier| budget.may_overlap(earlier))
            {
                suspects.push(budget);
            }
        }
    }
    suspects
}

/// Each of `budgets` requires the label `key`.
fn list_of<'a>(key: Option<&str>, budgets: &[&'a Budget]) -> PodList<'a> {
    let namespaces: BTreeSet<&'a str> = budgets.iter().map(|it| it.namespace.as_str()).collect();
    let by_label = |key: &str| {
        let values: BTreeSet<_> =
            budgets.iter().flat_map(|it| &it.required_labels[key]).map(String::as_str).collect();
        // An empty value is ambiguous inside `in (...)`.
        let can_be_written = !values.is_empty() && !values.contains("");
        let selector = format!("{key} in ({})", Vec::from_iter(values).join(","));
        if can_be_written && selector.len() <= LONGEST_SELECTOR { selector } else { key.to_owned() }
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

    /// From each budget's namespace, `matchLabels` and `disruptionsAllowed`.
    fn lists(rows: impl IntoIterator<Item = (&'static str, Value, i32)>) -> Vec<String> {
        let mut budgets = Budgets::default();
        for (namespace, labels, allowed) in rows {
            let stored = json!({
                "metadata": {"name": "it", "namespace": namespace},
                "spec": {"selector": {"matchLabels": labels}},
                "status": {"disruptionsAllowed": allowed},
            });
            budgets.add(Budget::new(serde_json::from_value(stored).unwrap()).unwrap().unwrap());
        }
        let show = |it: PodList| {
            format!("{}: {}", it.namespace.unwrap_or("*"), it.label_selector.unwrap_or_default())
        };
        covering(&budgets).into_iter().map(show).collect()
    }

    #[test]
    fn only_the_pods_that_a_budget_may_hold_are_listed() {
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
    }

    #[test]
    fn any_number_of_budgets_takes_a_few_short_lists() {
        let by_value = (0..1500).map(|it| ("a", json!({"app": format!("app-{it}")}), 0));
        assert_eq!(lists(by_value), ["a: app"]);
        let by_key = (0..1500).map(|it| ("a", json!({format!("key-{it}"): "x"}), 0));
        assert_eq!(lists(by_key), ["a: "]);
    }
}
