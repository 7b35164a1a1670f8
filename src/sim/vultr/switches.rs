//! What Vultr does not document about its upgrades.

use crate::sim::switches::Switch;

pub const NODE_IDS: Switch = Switch {
    name: "node_ids",
    values: &["replaced", "kept"],
    about: "Whether an upgraded node has a new id.",
};
pub const VERSION_FIELD: Switch = Switch {
    name: "version_field",
    values: &["shown", "empty"],
    about: "Whether `version` reads as empty. Upgrades are then still listed, and all refused.",
};
pub const VERSION_CHANGES: Switch = Switch {
    name: "version_changes",
    values: &["early", "at_once", "late"],
    about: "When `version` shows the target: once under way, on acceptance, or at the end.",
};
pub const STATUS_WHILE_UPGRADING: Switch = Switch {
    name: "status_while_upgrading",
    values: &["active", "pending", "upgrading", "nodes_pending"],
    about: "The status once a client's upgrade is under way. `nodes_pending` marks only new nodes.",
};
pub const STATUS_AFTER_FAILURE: Switch = Switch {
    name: "status_after_failure",
    values: &["active", "pending", "error"],
    about: "The cluster's status after an upgrade stopped half way.",
};
pub const BUSY_CALL: Switch = Switch {
    name: "busy_call",
    values: &["422", "500", "202"],
    about: "The answer to an upgrade of a busy cluster. Even 202 starts nothing.",
};
pub const SAME_VERSION_CALL: Switch = Switch {
    name: "same_version_call",
    values: &["replaces_nodes", "ignored", "refused"],
    about: "What an upgrade to the running version does to a healthy cluster.",
};
pub const INVALID_VERSION_STATUS: Switch = Switch {
    name: "invalid_version_status",
    values: &["500", "422"],
    about: "The status that refuses a version which is not offered.",
};
pub const PREFLIGHT_STATUS: Switch = Switch {
    name: "preflight_status",
    values: &["500", "422", "400"],
    about: "The status that refuses a single-node cluster or a blocking disruption budget.",
};
pub const NO_OFFERS: Switch = Switch {
    name: "no_offers",
    values: &["null", "empty_list"],
    about: "`available_upgrades` when there are none.",
};
pub const OFFER_ORDER: Switch = Switch {
    name: "offer_order",
    values: &["descending", "ascending"],
    about: "The order of `available_upgrades`.",
};
pub const PAGING: Switch = Switch {
    name: "paging",
    values: &["paged", "one_per_page", "repeats_cursor", "no_meta"],
    about: "Account-wide. How lists are paged. `repeats_cursor` never sends an empty `next`.",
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
