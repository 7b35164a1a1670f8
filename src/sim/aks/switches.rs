//! What Microsoft does not document about upgrades of AKS.

use crate::sim::switches::Switch;

pub const CLUSTER_STATE: Switch = Switch {
    name: "cluster_state",
    values: &["own", "mirrors_pools"],
    about: "Whether a cluster reads Succeeded while one of its pools is busy or has failed.",
};
pub const CURRENT_AFTER_FAILURE: Switch = Switch {
    name: "current_after_failure",
    values: &["target", "old"],
    about: "The current version that a cluster or pool shows after a failed or aborted upgrade.",
};
pub const FAILED_VERSION: Switch = Switch {
    name: "failed_version",
    values: &["unlisted", "listed"],
    about: "Whether an upgrade profile still lists the version of a failed upgrade.",
};
pub const FAILED_POOLS: Switch = Switch {
    name: "failed_pools",
    values: &["resumed", "left"],
    about: "What a cluster PUT does to pools that failed on their way to its version.",
};
pub const ETAGS: Switch = Switch {
    name: "etags",
    values: &["change_at_end", "change_at_start_too", "absent"],
    about: "When an operation changes the eTag, if there is one.",
};
pub const IMAGE_CHANGES: Switch = Switch {
    name: "image_changes",
    values: &["at_once", "at_end"],
    about: "When `nodeImageVersion` shows the target. With `at_once`, it does after a failure too.",
};
pub const UP_TO_DATE_IMAGE: Switch = Switch {
    name: "up_to_date_image",
    values: &["reimaged", "left", "empty_200"],
    about: "What an image upgrade does to a pool that has the newest image.",
};
pub const SAME_VERSION_PUT: Switch = Switch {
    name: "same_version_put",
    values: &["reimages", "changes_nothing"],
    about: "What a PUT of its own version does to a healthy pool when a newer image exists.",
};
pub const OS_WITH_VERSION: Switch = Switch {
    name: "os_with_version",
    values: &["refused", "accepted"],
    about: "A pool PUT that changes both `osSKU` and the version.",
};
pub const ALIAS_POOLS: Switch = Switch {
    name: "alias_pools",
    values: &["follow", "stay"],
    about: "Whether a pool that asked for x.y follows a patch of the control plane.",
};
pub const FILLED_POOL_VERSION: Switch = Switch {
    name: "filled_pool_version",
    values: &["refused", "accepted"],
    about: "A cluster PUT that gives a pool with no stored version the one that it runs.",
};
pub const NODE_IMAGE_CHANNEL: Switch = Switch {
    name: "node_image_channel",
    values: &["needs_pools", "allows_control_plane_only"],
    about: "Whether the `node-image` channel rules out moving the control plane alone.",
};
pub const POOL_MINOR_SKIP: Switch = Switch {
    name: "pool_minor_skip",
    values: &["refused", "offered"],
    about: "Whether a lagging pool may skip a minor that is on offer.",
};
pub const MAX_SKEW: Switch = Switch {
    name: "max_skew",
    values: &["3", "2"],
    about: "How many minors a pool may trail a control plane of 1.28 or later.",
};
pub const RUNNING_STATUS: Switch = Switch {
    name: "running_status",
    values: &["unusual", "plain"],
    about: "Whether an operation under way has a rare status and an `error`, or reads InProgress.",
};
pub const OPERATION_LINKS: Switch = Switch {
    name: "operation_links",
    values: &["kept", "expire_at_end", "expire_at_once"],
    about: "When the link to an operation starts to answer 404.",
};
pub const RETRY_AFTER: Switch = Switch {
    name: "retry_after",
    values: &["absent", "10"],
    about: "The Retry-After, in seconds, that comes with a running operation.",
};
pub const BUSY_ERROR: Switch = Switch {
    name: "busy_error",
    values: &["hyphenated", "spaced", "etag_mismatch"],
    about: "The 409 of a busy cluster: `in-progress`, `in progress`, or the code EtagMismatch.",
};
pub const ERROR_ENVELOPE: Switch = Switch {
    name: "error_envelope",
    values: &["flat", "wrapped"],
    about: "Whether refusals by AKS itself are wrapped in `error`, as ARM's are.",
};
pub const ERROR_CODES: Switch = Switch {
    name: "error_codes",
    values: &["misleading", "plain"],
    about: "The codes for a stale eTag, a missing pool and a version that is not on offer.",
};
pub const PAGING: Switch = Switch {
    name: "paging",
    values: &["empty_first_page", "small_pages", "one_page"],
    about: "Account-wide. Lists come two to a page, after an empty page or not, or all at once.",
};
pub const WRONG_SECRET_STATUS: Switch = Switch {
    name: "wrong_secret_status",
    values: &["400", "401"],
    about: "Account-wide. The status for a wrong client secret or assertion.",
};

pub const ALL: &[Switch] = &[
    CLUSTER_STATE,
    CURRENT_AFTER_FAILURE,
    FAILED_VERSION,
    FAILED_POOLS,
    ETAGS,
    IMAGE_CHANGES,
    UP_TO_DATE_IMAGE,
    SAME_VERSION_PUT,
    OS_WITH_VERSION,
    ALIAS_POOLS,
    FILLED_POOL_VERSION,
    NODE_IMAGE_CHANNEL,
    POOL_MINOR_SKIP,
    MAX_SKEW,
    RUNNING_STATUS,
    OPERATION_LINKS,
    RETRY_AFTER,
    BUSY_ERROR,
    ERROR_ENVELOPE,
    ERROR_CODES,
    PAGING,
    WRONG_SECRET_STATUS,
];
