//! A vendor's own dates for a minor other than the one on a cluster's record.

use super::{Error, Result};
use crate::{
    domain::{Cluster, Observation, Outlook, VendorSupport},
    vendors::Vendor,
};

/// For the minor that a plan ends on. Without them a check quotes upstream's, and says so.
pub(super) async fn of_target(
    vendor: &dyn Vendor,
    cluster: &Cluster,
    outlook: &Outlook,
) -> Result<Option<VendorSupport>> {
    let Some((_, target)) = outlook.minors else {
        return Ok(cluster.vendor_support.clone());
    };
    let dates = vendor.support(&cluster.vendor_ref, target).await;
    dates.or_else(|error| error.as_throttling().map_or(Ok(None), |it| Err(Error::Vendor(it))))
}

/// For the minor that `observed` shows, if the record has the vendor's dates for another. They
/// decide nothing, so a call that fails is left to the next refresh.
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
