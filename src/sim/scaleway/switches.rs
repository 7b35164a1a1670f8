//! Switches for the behaviour that Scaleway does not document.

use crate::sim::switches::Switch;

pub const PAGE_SIZE: Switch = Switch {
    name: "page_size",
    values: &["up_to_100", "capped_at_2", "refused_over_100"],
    about: "Account-wide. Whether a large `page_size` is silently lowered to 100 or to 2, or gets \
            a 400.",
};
pub const OFFERS: Switch = Switch {
    name: "offers",
    values: &["newest_patches", "every_patch", "patch_before_minor"],
    about: "Which newer versions of the running minor and the next one are offered: the newest of \
            each, or all. With `patch_before_minor`, the next minor is offered only to a cluster \
            on the newest patch.",
};
pub const OFFER_ORDER: Switch = Switch {
    name: "offer_order",
    values: &["descending", "ascending"],
    about: "The order of a cluster's available versions.",
};
pub const NO_OFFERS: Switch = Switch {
    name: "no_offers",
    values: &["empty_list", "absent"],
    about: "The value of `versions` when no upgrade is available.",
};
pub const INVALID_VERSION_STATUS: Switch = Switch {
    name: "invalid_version_status",
    values: &["400", "412"],
    about: "The HTTP status for a version that is not offered, or for a pool's target that is not \
            the cluster's version.",
};
pub const LAGGING_POOLS: Switch = Switch {
    name: "lagging_pools",
    values: &["accepted", "refused", "refused_beyond_two_minors"],
    about: "What happens to an upgrade of the control plane to a new minor while a pool is on an \
            older minor than it. The last value refuses only if the pool would be three behind.",
};
pub const BUSY_CALL: Switch = Switch {
    name: "busy_call",
    values: &["409", "400", "accepted"],
    about: "The HTTP status for an upgrade while the cluster or any of its pools is busy. With \
            `accepted`, both operations run at once.",
};
pub const SAME_VERSION_CALL: Switch = Switch {
    name: "same_version_call",
    values: &["refused", "ignored", "replaces_nodes"],
    about: "What an upgrade to the version that the cluster or pool already reports does.",
};
pub const POOL_FAILURE: Switch = Switch {
    name: "pool_failure",
    values: &["warning", "upgrading", "version_reverts"],
    about: "What a pool shows after its upgrade failed: `warning` with a node in `creation_error`, \
            `upgrading` for ever, or `ready` on its old version.",
};
pub const CONTROL_PLANE_FAILURE: Switch = Switch {
    name: "control_plane_failure",
    values: &["updating", "version_reverts"],
    about: "What a cluster shows after the upgrade of its control plane failed: `updating` for \
            ever, or `ready` on its old version.",
};
pub const NODE_IDS: Switch = Switch {
    name: "node_ids",
    values: &["replaced", "kept"],
    about: "Whether a client's upgrade replaces a node, or takes it through `upgrading` under the \
            same id.",
};
pub const POOL_READY: Switch = Switch {
    name: "pool_ready",
    values: &["at_the_end", "between_nodes"],
    about: "When an upgraded pool reads `ready`. With `between_nodes`, the pool and all its nodes \
            already do so half way.",
};
pub const POOL_ORDER: Switch = Switch {
    name: "pool_order",
    values: &["together", "in_turn"],
    about: "With `upgrade_pools`, whether all pools show the upgrade from the call, or each stays \
            `ready` on its old version until its turn.",
};
pub const WITHDRAWN_VERSION_STATUS: Switch = Switch {
    name: "withdrawn_version_status",
    values: &["404", "200"],
    about: "Account-wide. The HTTP status for a read of a version that is no longer in the \
            region's list.",
};
pub const UNUSABLE_REGION: Switch = Switch {
    name: "unusable_region",
    values: &["empty", "refused"],
    about: "Account-wide. Whether one of the `unusable_regions` has empty lists, or answers every \
            call with a 403.",
};

pub const ALL: &[Switch] = &[
    PAGE_SIZE,
    OFFERS,
    OFFER_ORDER,
    NO_OFFERS,
    INVALID_VERSION_STATUS,
    LAGGING_POOLS,
    BUSY_CALL,
    SAME_VERSION_CALL,
    POOL_FAILURE,
    CONTROL_PLANE_FAILURE,
    NODE_IDS,
    POOL_READY,
    POOL_ORDER,
    WITHDRAWN_VERSION_STATUS,
    UNUSABLE_REGION,
];
