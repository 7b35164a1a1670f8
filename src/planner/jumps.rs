//! A hop of several minors, in a plan that has one.

use super::projection::Projection;
use crate::domain::{Minor, Resource, Step, Warning};

pub fn taken(start: &Projection, steps: &[Step]) -> Option<(Minor, Minor)> {
    let hops = steps.iter().filter(|step| step.resource() == Resource::ControlPlane);
    let last = hops.filter_map(Step::new_version).max()?.minor();
    start.menu().jump().filter(|(from, _)| last > *from)
}

pub fn warning((from, to): (Minor, Minor)) -> Warning {
    let message = format!(
        "The cluster jumps from {from} to {to}, since it is offered no minor between them. Kubernetes does not support skipping a minor, so try your workloads on {to} first. The checks cover every minor on the way."
    );
    Warning::new("minors_skipped", message)
}
