//! What OVH does not document about its updates.

use crate::sim::switches::Switch;

pub const POLICY_REFUSAL: Switch = Switch {
    name: "policy_refusal",
    values: &["minor", "none", "all"],
    about: "Which of a client's updates the policy `NEVER_UPDATE` refuses with a 409.",
};
pub const READY_LINGERS: Switch = Switch {
    name: "ready_lingers",
    values: &["yes", "no"],
    about: "Whether the status stays `READY` until an accepted update is under way.",
};
pub const STATUS_WHILE_UPGRADING: Switch = Switch {
    name: "status_while_upgrading",
    values: &["READY", "UPDATING", "REDEPLOYING", "RESETTING", "ROLLING", "USER_QUOTA_ERROR"],
    about: "The status during a client's update. `ROLLING` is made up, and the error clears.",
};
pub const STATUS_AFTER_FAILURE: Switch = Switch {
    name: "status_after_failure",
    values: &["ERROR", "USER_ERROR", "READY"],
    about: "The status after an update stopped half way. `READY` is an error that has cleared.",
};
pub const VERSION_CHANGES: Switch = Switch {
    name: "version_changes",
    values: &["early", "at_once", "late"],
    about: "When `version` shows the target: once under way, on acceptance, or at the end.",
};
pub const FLAGS_CHANGE: Switch = Switch {
    name: "flags_change",
    values: &["early", "at_once", "late"],
    about: "When the cluster's two flags turn true: once under way, on acceptance, or once so.",
};
pub const NODE_VERSION: Switch = Switch {
    name: "node_version",
    values: &["minor", "patch", "v_patch", "full"],
    about: "How a node spells its version: `1.29`, `1.29.3`, `v1.29.3` or `1.29.3-1`.",
};
pub const UP_TO_DATE_NODES: Switch = Switch {
    name: "up_to_date_nodes",
    values: &["zero", "counted"],
    about: "Whether a pool's `upToDateNodes` can be believed.",
};
pub const NO_OFFERS: Switch = Switch {
    name: "no_offers",
    values: &["null", "empty_list"],
    about: "`nextUpgradeVersions` when there are none.",
};
pub const BUSY_CALL: Switch = Switch {
    name: "busy_call",
    values: &["queued", "refused", "ignored"],
    about: "What becomes of an update of a busy cluster. A queued `NEXT_MINOR` is one more minor.",
};
pub const NEEDLESS_CALL: Switch = Switch {
    name: "needless_call",
    values: &["reinstalls", "ignored", "refused"],
    about: "An update with nowhere to go. `reinstalls` rolls the nodes, but refuses `NEXT_MINOR`.",
};
pub const DEFAULT_STRATEGY: Switch = Switch {
    name: "default_strategy",
    values: &["NEXT_MINOR", "LATEST_PATCH"],
    about: "What an update with no `strategy` does.",
};
pub const UPDATE_REPLY: Switch = Switch {
    name: "update_reply",
    values: &["null", "empty"],
    about: "The body of an accepted update. OVH's own Python client cannot read an empty one.",
};
pub const PAGING: Switch = Switch {
    name: "paging",
    values: &["every_list", "nodes_only", "none"],
    about: "Account-wide. Which lists come in pages of two.",
};
pub const CLOCK_TOLERANCE: Switch = Switch {
    name: "clock_tolerance",
    values: &["30", "180"],
    about: "Account-wide. The seconds by which a signed request's timestamp may be off.",
};
pub const BAD_TOKEN_STATUS: Switch = Switch {
    name: "bad_token_status",
    values: &["401", "403"],
    about: "Account-wide. The status that refuses an expired or unknown access token.",
};
pub const BAD_CLIENT_STATUS: Switch = Switch {
    name: "bad_client_status",
    values: &["400", "401"],
    about: "Account-wide. The status that comes with `invalid_client`.",
};
pub const NOT_FOUND_BODY: Switch = Switch {
    name: "not_found_body",
    values: &["message_only", "with_class"],
    about: "Account-wide. Whether a 404 has a `class`.",
};
pub const RETRY_AFTER: Switch = Switch {
    name: "retry_after",
    values: &["absent", "sent"],
    about: "Account-wide. Whether the rate limit's 429 has a `Retry-After`.",
};

pub const ALL: &[Switch] = &[
    POLICY_REFUSAL,
    READY_LINGERS,
    STATUS_WHILE_UPGRADING,
    STATUS_AFTER_FAILURE,
    VERSION_CHANGES,
    FLAGS_CHANGE,
    NODE_VERSION,
    UP_TO_DATE_NODES,
    NO_OFFERS,
    BUSY_CALL,
    NEEDLESS_CALL,
    DEFAULT_STRATEGY,
    UPDATE_REPLY,
    PAGING,
    CLOCK_TOLERANCE,
    BAD_TOKEN_STATUS,
    BAD_CLIENT_STATUS,
    NOT_FOUND_BODY,
    RETRY_AFTER,
];
