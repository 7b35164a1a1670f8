//! Jumps: hops that skip at least one minor, which a request permits with `allow_jump`.

use super::projection::Projection;
use crate::domain::{Minor, Resource, Step, Warning};

/// The minors that the plan jumps from and to, if it has a jump.
pub fn taken(start: &Projection, steps: &[Step]) -> Option<(Minor, Minor)> {
    let hops = steps.iter().filter(|step| step.resource() == Resource::ControlPlane);
    let last = hops.filter_map(Step::new_version).max()?.minor();
    start.offered_versions().jump().filter(|(from, _)| last > *from)
}

pub fn warning((from, to): (Minor, Minor)) -> Warning {
    let message = format!(
        "The cluster jumps from {from} to {to}, because the vendor offers it no minor between them. Kubernetes does not support skipping a minor, so test your workloads on {to} first. The readiness checks also cover the skipped minors."
    );
    Warning::new("minors_skipped", message)
}
