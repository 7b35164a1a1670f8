//! Switches for the upgrade behaviour that Vultr does not document.

use crate::sim::switches::Switch;

pub const NODE_IDS: Switch = Switch {
    name: "node_ids",
    values: &["replaced", "kept"],
    about: "Whether an upgraded node has a new id.",
};
pub const VERSION_FIELD: Switch = Switch {
    name: "version_field",
    values: &["shown", "empty"],
    about: "Whether the cluster's `version` is reported or empty. If it is empty, upgrades are \
            still listed, but all are refused.",
};
pub const VERSION_CHANGES: Switch = Switch {
    name: "version_changes",
    values: &["early", "at_once", "late"],
    about: "When `version` starts to report the target: once the upgrade is under way (`early`), \
            when it is accepted (`at_once`), or when it ends (`late`).",
};
pub const STATUS_WHILE_UPGRADING: Switch = Switch {
    name: "status_while_upgrading",
    values: &["active", "pending", "upgrading", "nodes_pending"],
    about: "The status while a client's upgrade is under way. With `nodes_pending`, the cluster \
            and its pools stay `active` and only new nodes are `pending`.",
};
pub const STATUS_AFTER_FAILURE: Switch = Switch {
    name: "status_after_failure",
    values: &["active", "pending", "error"],
    about: "The cluster's status after an upgrade stopped half way.",
};
pub const BUSY_CALL: Switch = Switch {
    name: "busy_call",
    values: &["422", "500", "202"],
    about: "The HTTP status for an upgrade of a busy cluster. No upgrade starts, even with 202.",
};
pub const SAME_VERSION_CALL: Switch = Switch {
    name: "same_version_call",
    values: &["replaces_nodes", "ignored", "refused"],
    about: "What an upgrade to the running version does to a healthy cluster.",
};
pub const INVALID_VERSION_STATUS: Switch = Switch {
    name: "invalid_version_status",
    values: &["500", "422"],
    about: "The HTTP status for an upgrade to a version that is not offered.",
};
pub const PREFLIGHT_STATUS: Switch = Switch {
    name: "preflight_status",
    values: &["500", "422", "400"],
    about: "The HTTP status for an upgrade of a cluster with a single node or a blocking \
            PodDisruptionBudget.",
};
pub const NO_OFFERS: Switch = Switch {
    name: "no_offers",
    values: &["null", "empty_list"],
    about: "The value of `available_upgrades` when no upgrade is available.",
};
pub const OFFER_ORDER: Switch = Switch {
    name: "offer_order",
    values: &["descending", "ascending"],
    about: "The order of `available_upgrades`.",
};
pub const PAGING: Switch = Switch {
    name: "paging",
    values: &["paged", "one_per_page", "repeats_cursor", "no_meta"],
    about: "Account-wide. How lists are paged. With `repeats_cursor`, even the last page has a \
            `next` cursor. With `no_meta`, a list is not paged.",
};
pub const UNKNOWN_ID_STATUS: Switch = Switch {
    name: "unknown_id_status",
    values: &["400", "404"],
    about: "Account-wide. The status that comes with `Invalid resource ID`.",
};
pub const RETRY_AFTER: Switch = Switch {
    name: "retry_after",
    values: &["sent", "absent"],
    about: "Account-wide. Whether the rate limit's 429 has a `Retry-After`.",
};

pub const ALL: &[Switch] = &[
    NODE_IDS,
    VERSION_FIELD,
    VERSION_CHANGES,
    STATUS_WHILE_UPGRADING,
    STATUS_AFTER_FAILURE,
    BUSY_CALL,
    SAME_VERSION_CALL,
    INVALID_VERSION_STATUS,
    PREFLIGHT_STATUS,
    NO_OFFERS,
    OFFER_ORDER,
    PAGING,
    UNKNOWN_ID_STATUS,
    RETRY_AFTER,
];
