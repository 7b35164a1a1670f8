//! Reads a vendor's support dates for a minor version other than the one on a cluster's record.

use super::{Error, Result};
use crate::{
    domain::{Cluster, Observation, PlanImpact, VendorSupport},
    vendors::Vendor,
};

/// The support dates of the minor version that a plan ends on. If the vendor gives none, the check
/// uses upstream Kubernetes's dates and says so.
pub(super) async fn of_target(
    vendor: &dyn Vendor,
    cluster: &Cluster,
    impact: &PlanImpact,
) -> Result<Option<VendorSupport>> {
    let Some((_, target)) = impact.minors else {
        return Ok(cluster.vendor_support.clone());
    };
    let dates = vendor.support(&cluster.vendor_ref, target).await;
    dates.or_else(|error| error.as_throttling().map_or(Ok(None), |it| Err(Error::Vendor(it))))
}

/// The support dates of the minor version in `observed`, if the record has those of another. No
/// step depends on them, so a failed call is ignored and the next refresh reads them.
pub async fn support_after_hop(
    vendor: &dyn Vendor,
    cluster: &Cluster,
    observed: &Observation,
) -> Option<VendorSupport> {
    let minor = observed.control_plane.version.as_ref()?.minor();
    if cluster.vendor_support.as_ref()?.minor.minor() == minor {
        return None;
    }
    vendor.support(&cluster.vendor_ref, minor).await.ok().flatten()
}
