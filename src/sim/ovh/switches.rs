//! Switches for the update behaviour that OVH does not document.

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
    about: "The status during a client's update. `ROLLING` is not a real OVH status, and stands \
            for an unknown one. `USER_QUOTA_ERROR` clears when the update ends.",
};
pub const STATUS_AFTER_FAILURE: Switch = Switch {
    name: "status_after_failure",
    values: &["ERROR", "USER_ERROR", "READY"],
    about: "The status after an update failed half way. `READY` simulates an error status that \
            has since cleared.",
};
pub const VERSION_CHANGES: Switch = Switch {
    name: "version_changes",
    values: &["early", "at_once", "late"],
    about: "When `version` starts to report the target: once the update is under way (`early`), \
            when it is accepted (`at_once`), or when it ends (`late`).",
};
pub const FLAGS_CHANGE: Switch = Switch {
    name: "flags_change",
    values: &["early", "at_once", "late"],
    about: "When `isUpToDate` and `controlPlaneIsUpToDate` become true: once the update is under \
            way (`early`), when it is accepted (`at_once`), or only when they are accurate \
            (`late`).",
};
pub const NODE_VERSION: Switch = Switch {
    name: "node_version",
    values: &["minor", "patch", "v_patch", "full"],
    about: "The format of a node's version: `1.29`, `1.29.3`, `v1.29.3` or `1.29.3-1`.",
};
pub const UP_TO_DATE_NODES: Switch = Switch {
    name: "up_to_date_nodes",
    values: &["zero", "counted"],
    about: "Whether a pool's `upToDateNodes` is always zero or is the real count.",
};
pub const NO_OFFERS: Switch = Switch {
    name: "no_offers",
    values: &["null", "empty_list"],
    about: "The value of `nextUpgradeVersions` when no upgrade is available.",
};
pub const BUSY_CALL: Switch = Switch {
    name: "busy_call",
    values: &["queued", "refused", "ignored"],
    about: "What happens to an update of a busy cluster. A queued `NEXT_MINOR` later upgrades the \
            cluster by one more minor.",
};
pub const NEEDLESS_CALL: Switch = Switch {
    name: "needless_call",
    values: &["reinstalls", "ignored", "refused"],
    about: "What happens to an update when there is no newer version. With `reinstalls`, \
            `LATEST_PATCH` rolls the nodes and `NEXT_MINOR` is refused.",
};
pub const DEFAULT_STRATEGY: Switch = Switch {
    name: "default_strategy",
    values: &["NEXT_MINOR", "LATEST_PATCH"],
    about: "What an update with no `strategy` does.",
};
pub const UPDATE_REPLY: Switch = Switch {
    name: "update_reply",
    values: &["null", "empty"],
    about: "The response body for an accepted update. OVH's own Python client cannot read an \
            empty one.",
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
    about: "Account-wide. The HTTP status for an expired or unknown access token.",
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
