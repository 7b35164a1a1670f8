//! The version skew of nodes outside the vendor's pools, for when their kubelets cannot be read. No
//! step upgrades such nodes, so each hop may leave them one more minor behind.

use crate::domain::{Check, CheckCode, CheckStatus, Minor, OutsideNodes};

/// A failed `kubelet_skew` check to replace an `unknown` one, if the hops from `from` to `to` could
/// leave such nodes outside the skew limit. `earlier_hops` are the minors that Kratchet has
/// upgraded the control plane from since an operator last waived this check.
pub fn beyond_skew(
    unknown: &Check,
    nodes: &OutsideNodes,
    earlier_hops: &[Minor],
    (from, to): (Minor, Minor),
) -> Option<Check> {
    let OutsideNodes { kinds, max_skew } = nodes;
    let oldest = earlier_hops.iter().copied().fold(from, Minor::min);
    let message = format!(
        "Any {kinds} nodes may still be on {oldest}, and a control plane on {to} would be more than {max_skew} minors ahead of them. Their kubelets cannot be read. {} Give Kratchet access to the cluster's API server, choose a lower target version, or confirm that no such node is too old and waive this check.",
        unknown.message
    );
    (oldest.behind(to) > *max_skew)
        .then(|| CheckCode::KubeletSkew.is(CheckStatus::Fail, message, unknown.at))
}
