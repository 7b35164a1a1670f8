//! Selectors as SQL/JSON path predicates, so that one checked query serves any selector.

use crate::domain::{Requirement, Selector};

/// The predicate on `clusters.all_labels` that every one of `selectors` holds; `None` for always.
pub fn predicate<'a>(selectors: impl IntoIterator<Item = Option<&'a Selector>>) -> Option<String> {
    let requirements = selectors.into_iter().flatten().flat_map(Selector::requirements);
    let clauses: Vec<_> = requirements.map(clause).collect();
    (!clauses.is_empty()).then(|| clauses.join(" && "))
}

fn clause(requirement: &Requirement) -> String {
    let literal = |text: &str| serde_json::Value::from(text).to_string();
    let label = format!("$.{}", literal(&requirement.key.to_string()));
    let test = match &requirement.values {
        None => format!("exists({label})"),
        Some(values) => {
            let equalities = values.iter().map(|value| format!("{label} == {}", literal(value)));
            equalities.collect::<Vec<_>>().join(" || ")
        }
    };
    format!("{}({test})", if requirement.negated { "!" } else { "" })
}
