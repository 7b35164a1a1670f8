//! Switches for the behaviour that DigitalOcean does not document.

use crate::sim::switches::Switch;

pub const OFFERS_BEFORE_PATCH: Switch = Switch {
    name: "offers_before_patch",
    values: &["patch_only", "with_next_minor"],
    about: "What is offered while a newer patch exists. The next minor gets a 422 even if it is \
            listed.",
};
pub const OFFER_ORDER: Switch = Switch {
    name: "offer_order",
    values: &["ascending", "descending"],
    about: "The order of `available_upgrade_versions`.",
};
pub const UNOFFERED_VERSION_CALL: Switch = Switch {
    name: "unoffered_version_call",
    values: &["refused", "ignored"],
    about: "Whether an upgrade to the running version, an unlisted one or one that skips a minor \
            gets a 422, or gets a 202 and starts nothing.",
};
pub const LINT_ERROR_CALL: Switch = Switch {
    name: "lint_error_call",
    values: &["accepted", "refused", "stalls"],
    about: "What happens to an upgrade of a cluster that has `lint_errors`. One that stalls \
            continues when the faults are cleared.",
};
pub const VERSION_CHANGES: Switch = Switch {
    name: "version_changes",
    values: &["at_once", "early", "late"],
    about: "When `version` starts to report the target: when the upgrade is accepted (`at_once`), \
            after the control plane (`early`), or when the upgrade ends (`late`).",
};
pub const STATUS_WHILE_UPGRADING: Switch = Switch {
    name: "status_while_upgrading",
    values: &["throughout", "appears_late", "ends_early", "degraded"],
    about: "When the state is `upgrading`: from the call to the last node, only while nodes are \
            replaced, or only before that. With `degraded`, that is the state while nodes are \
            replaced.",
};
pub const BUSY_CALL: Switch = Switch {
    name: "busy_call",
    values: &["422", "409", "412", "202"],
    about: "The HTTP status for an upgrade of a busy cluster. No upgrade starts, even with 202.",
};
pub const STATUS_AFTER_FAILURE: Switch = Switch {
    name: "status_after_failure",
    values: &["upgrading", "error", "running"],
    about: "The cluster's state after an upgrade stopped half way.",
};
pub const RESEND_AFTER_FAILURE: Switch = Switch {
    name: "resend_after_failure",
    values: &["like_any_call", "resumes"],
    about: "Whether the target of an upgrade that stopped half way is judged like any other call, \
            or is always accepted and finishes the upgrade.",
};
pub const NODE_IDS: Switch = Switch {
    name: "node_ids",
    values: &["replaced", "kept"],
    about: "Whether an upgraded node has a new `id`. It always has a new `droplet_id`.",
};
pub const COUNT_DURING_SURGE: Switch = Switch {
    name: "count_during_surge",
    values: &["steady", "raised"],
    about: "Whether a pool's `count` includes its surge node.",
};
pub const MISSING_SCOPE_STATUS: Switch = Switch {
    name: "missing_scope_status",
    values: &["403", "401"],
    about: "The HTTP status for a call that needs one of the `missing_scopes`.",
};
pub const NO_CLUSTERS: Switch = Switch {
    name: "no_clusters",
    values: &["empty_list", "null"],
    about: "Account-wide. The value of `kubernetes_clusters` on a page without clusters.",
};

pub const ALL: &[Switch] = &[
    OFFERS_BEFORE_PATCH,
    OFFER_ORDER,
    UNOFFERED_VERSION_CALL,
    LINT_ERROR_CALL,
    VERSION_CHANGES,
    STATUS_WHILE_UPGRADING,
    BUSY_CALL,
    STATUS_AFTER_FAILURE,
    RESEND_AFTER_FAILURE,
    NODE_IDS,
    COUNT_DURING_SURGE,
    MISSING_SCOPE_STATUS,
    NO_CLUSTERS,
];
