//! Computes `plan_hash`, which covers everything that an approver agrees to.
//!
//! An option that a request does not use adds nothing to the hash, so adding a new option to
//! Kratchet does not change the hashes of existing requests.

use aws_lc_rs::digest;
use serde::Serialize;
use serde_json::json;

use crate::domain::{Candidate, CheckCode, Name, Phase, RolloutOrder, Terms};

/// Extends the hash of one cluster's target and steps with any calendar override, waivers and
/// `require_checks`.
pub fn hash_with_terms(hash: &str, terms: &Terms, waived: &[CheckCode]) -> String {
    if terms.overrides.is_none() && waived.is_empty() && !terms.require_checks {
        return hash.to_owned();
    }
    hash_of(&json!([hash, terms.overrides, in_order(waived.iter().copied()), terms.require_checks]))
}

/// The new hash after an accepted plan is changed, for example by a waiver. An approval that names
/// the old hash is then refused.
pub fn amended_hash(hash: &str, amendment: impl Serialize) -> String {
    hash_of(&json!([hash, amendment]))
}

/// What a rollout's hash covers of one member.
pub(super) struct HashedMember {
    name: Name,
    covered: (usize, String, Phase),
}

impl HashedMember {
    pub fn of(Candidate { cluster, stage, plan }: &Candidate) -> Self {
        let waived: Vec<_> = plan.waived().collect();
        let hash = hash_with_terms(&plan.hash, &Terms::default(), &waived);
        Self { name: cluster.name.clone(), covered: (*stage, hash, plan.phase()) }
    }
}

pub(super) fn rollout_hash(order: &RolloutOrder, mut members: Vec<HashedMember>) -> String {
    members.sort_by(|a, b| a.name.as_str().cmp(b.name.as_str()));
    let members: Vec<_> = members.into_iter().map(|it| it.covered).collect();

    let (terms, waived) = (&order.upgrade.terms, &order.upgrade.waive);
    // The members stay out of `json!`, which would copy them into a tree of several times their size.
    let hash = hash_of(&(json!(order.stages), json!(terms.overrides), json!(waived), members));
    let asked = [
        (terms.require_checks, "require_checks"),
        (order.upgrade.request.allow_jump, "allow_jump"),
    ];
    asked
        .iter()
        .filter(|(is_set, _)| *is_set)
        .fold(hash, |hash, (_, term)| amended_hash(&hash, term))
}

fn in_order(checks: impl Iterator<Item = CheckCode>) -> std::collections::BTreeSet<String> {
    checks.map(|check| check.to_string()).collect()
}

pub(super) fn hash_of(covered: &impl Serialize) -> String {
    let json = serde_json::to_vec(covered).expect("what is hashed has only strings for keys");
    hex::encode(&digest::digest(&digest::SHA256, &json).as_ref()[..16])
}
