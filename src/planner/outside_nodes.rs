//! Nodes outside the vendor's pools, when nothing can look at their kubelets. No step moves them,
//! so each hop may leave them one more minor behind.

use crate::domain::{Check, CheckCode, CheckStatus, Minor, OutsideNodes};

/// The failure that takes the place of an `unknown` check of the kubelets, if the hops from `from`
/// to `to` could leave such nodes outside skew. `earlier_hops` are the minors that Kratchet has
/// moved the control plane from since a person last answered for those nodes.
pub fn beyond_skew(
    unknown: &Check,
    nodes: &OutsideNodes,
    earlier_hops: &[Minor],
    (from, to): (Minor, Minor),
) -> Option<Check> {
    let OutsideNodes { kinds, max_skew } = nodes;
    let oldest = earlier_hops.iter().copied().fold(from, Minor::min);
    let message = format!(
        "Any {kinds} nodes may still be on {oldest}, and a control plane on {to} would be more than {max_skew} minors ahead of them. Their kubelets cannot be read. {} Let Kratchet look inside, ask for a nearer version, or see for yourself that none is behind and waive this check.",
        unknown.message
    );
    (oldest.behind(to) > *max_skew)
        .then(|| CheckCode::KubeletSkew.is(CheckStatus::Fail, message, unknown.at))
}
