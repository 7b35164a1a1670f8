//! `UpdateClusterVersion`: which requests EKS accepts, and which are violations.

use chrono::{TimeDelta, Utc};
use serde::Deserialize;

use super::{Request, TOKEN, common_violations};
use crate::sim::{
    change::Change,
    client_rules::{Code, Violation},
    eks::{
        catalogue,
        errors::Error,
        images::Family,
        insights,
        region::parse_minor,
        switches::{INSIGHTS_CHECK, SAME_VERSION, SKEW_CHECK},
        updates::Summary,
        view::View,
    },
    model::Pool,
    version::Version,
    work::WorkOutcome,
};

const ROLLBACK_WINDOW: TimeDelta = TimeDelta::days(7);
/// The skew after a hop, in minors, of node groups that were on the control plane's version before
/// it.
const SKEW_AFTER_ONE_HOP: i64 = 1;

pub struct Update<'a> {
    pub view: View<'a>,
    pub body: Body,
}

#[derive(Deserialize)]
pub struct Body {
    version: String,
    force: Option<bool>,
}

impl Request for Update<'_> {
    fn allowed_fields(&self) -> &'static [&'static str] {
        &["version", "force", TOKEN]
    }

    fn change(&self) -> Result<Change, Error> {
        Ok(Change::ControlPlane { version: self.target()? })
    }

    fn admit(&self, change: Change) -> Result<(Change, Summary), Error> {
        let (running, target) = (&self.view.cluster.version, self.target()?);
        let mut summary = Summary::of(&change);
        match target.minors_ahead_of(running) {
            1 => self.check_hop(&target)?,
            0 if self.view.is(&SAME_VERSION, "accepted") => {}
            0 => return Err(Error::invalid(format!("Cluster is already on version {target}"))),
            -1 if self.was_just_upgraded() => summary.kind = "VersionRollback",
            _ => {
                return Err(Error::invalid(format!(
                    "Unsupported Kubernetes minor version update from {running} to {target}"
                )));
            }
        }
        Ok((change, summary))
    }

    fn violations(&self) -> Vec<Violation> {
        let Ok(version) = self.target() else {
            let message = format!("\"{}\" is not a minor version like 1.33", self.body.version);
            return vec![Code::InexactVersion.because(message)];
        };
        let pools = self.view.cluster.pools.iter();
        let al2_pools = pools.filter(|pool| Family::of(&pool.settled).ends_before(&version));
        let al2_pools = al2_pools.map(|Pool { name, .. }| {
            Code::Skew.because(format!("pool {name} is on AL2, which has no AMI for {version}"))
        });
        let change = Change::ControlPlane { version: version.clone() };
        common_violations(self.view, &change, Some(SKEW_AFTER_ONE_HOP))
            .into_iter()
            .chain(al2_pools)
            .collect()
    }
}

impl Update<'_> {
    fn target(&self) -> Result<Version, Error> {
        parse_minor(&self.body.version).ok_or_else(|| self.unsupported())
    }

    fn unsupported(&self) -> Error {
        Error::invalid(format!("unsupported Kubernetes version {}", self.body.version))
    }

    fn check_hop(&self, target: &Version) -> Result<(), Error> {
        let view = self.view;
        if !catalogue::is_supported(view.region, target) {
            return Err(self.unsupported());
        }
        if let Some(pool) = view.cluster.pools.iter().find(|pool| self.lags_too_far(pool, target)) {
            return Err(Error::invalid(format!(
                "Nodegroups {} must be updated to match cluster version {} before updating \
                 cluster version",
                pool.name, view.cluster.version
            )));
        }
        let is_checked = view.is(&INSIGHTS_CHECK, "enforced") && self.body.force != Some(true);
        if is_checked && insights::block_upgrade(view, target) {
            let message = "The cluster has upgrade insights in ERROR. Resolve them, or use force.";
            return Err(Error::bad_request("InvalidStateException", message));
        }
        Ok(())
    }

    fn lags_too_far(&self, pool: &Pool, target: &Version) -> bool {
        let kubelet = &pool.settled.version;
        let allowed = match self.view.cluster.switches.get(&SKEW_CHECK) {
            "level" => SKEW_AFTER_ONE_HOP,
            "kubelet_policy" if kubelet.is_at_least(1, 25) => 3,
            "kubelet_policy" => 2,
            _ => return false,
        };
        target.minors_ahead_of(kubelet) > allowed
    }

    fn was_just_upgraded(&self) -> bool {
        let View { cluster, .. } = self.view;
        let arrival = Change::ControlPlane { version: cluster.version.clone() };
        self.view.work().any(|work| {
            let kind =
                self.view.stored_request(work).map(|stored_request| stored_request.summary.kind);
            work.change == arrival
                && work.outcome == WorkOutcome::Succeed
                && kind != Some("VersionRollback")
                && work.ended_at.is_some_and(|end| Utc::now() - end < ROLLBACK_WINDOW)
        })
    }
}
