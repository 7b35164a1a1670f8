//! What each adapter declares about its vendor.

use std::sync::Arc;

use super::{
    BadAccount, Cadence, Conventions, DoctorRules, Field, Vendor, connector, terraform,
    transport::Quota,
};
use crate::domain::VendorRules;

/// Static facts about a vendor, which are the same for every account.
pub struct Profile {
    pub name: &'static str,
    pub title: &'static str,
    pub settings: &'static [Field],
    pub credentials: &'static [Field],
    pub vendor_ref: &'static str,
    /// The rules for an ordinary cluster. A survey gives those for the cluster that it has read.
    pub rules: &'static VendorRules,
    pub features: Features,
    pub conventions: Conventions,
    pub cadence: Cadence,
    pub terraform: &'static terraform::Terraform,
    pub doctor: &'static DoctorRules,
    /// The rate limit for all calls together.
    pub(super) quota: Quota,
    /// The account setting that names what the vendor's quota applies to (a project or a
    /// subscription), if there is one.
    pub(super) tenant: Option<&'static str>,
    pub(super) connect: fn(connector::Setup) -> Result<Arc<dyn Vendor>, BadAccount>,
}

/// What an adapter can do beyond what its vendor's rules imply.
pub struct Features {
    pub image_types: bool,
    pub addons: bool,
    pub workload_identity: bool,
    /// Whether a pool's roll can be stopped.
    pub abort: bool,
    /// Whether a cluster has tags, each with a name and a value.
    pub tags: bool,
}

impl Features {
    pub const NONE: Self = Self {
        image_types: false,
        addons: false,
        workload_identity: false,
        abort: false,
        tags: false,
    };
}
