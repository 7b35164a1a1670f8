//! Tells apart the AWS services that share the simulator's origin.

use super::{ssm, sts, workload};
use crate::sim::vendor::Call;

#[derive(Clone, Copy)]
pub enum Service {
    Eks,
    Sts(sts::Action),
    Ssm,
    PodIdentityAgent,
    /// Any other action, such as one of EC2 or Auto Scaling.
    Other,
}

impl Service {
    pub fn of(call: &Call) -> Option<Service> {
        match (call.method.as_str(), call.uri.path(), call.uri.query()) {
            ("POST", "/", None) => Some(Service::at_root(call)),
            ("GET", workload::AGENT_PATH, _) => Some(Service::PodIdentityAgent),
            _ => match call.segments()[..] {
                ["clusters" | "cluster-versions" | "cluster-registrations" | "addons", ..] => {
                    Some(Service::Eks)
                }
                ["tags", arn, ..] if arn.starts_with("arn") => Some(Service::Eks),
                _ => None,
            },
        }
    }

    fn at_root(call: &Call) -> Service {
        if call.header("x-amz-target") == Some(ssm::GET_PARAMETER) {
            return Service::Ssm;
        }
        let action = call.form("Action").and_then(|action| action.parse().ok());
        action.map_or(Service::Other, Service::Sts)
    }
}
