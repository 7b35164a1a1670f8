//! What Volcengine does not document about its upgrades.

use crate::sim::switches::Switch;

pub const STATUS_CHANGES: Switch = Switch {
    name: "status_changes",
    values: &["late", "at_once"],
    about: "When a client's upgrade shows as `Updating`: once under way, or on acceptance.",
};
pub const VERSION_CHANGES: Switch = Switch {
    name: "version_changes",
    values: &["early", "late"],
    about: "When the cluster shows its target version: once under way, or at the end.",
};
pub const TASK_APPEARS: Switch = Switch {
    name: "task_appears",
    values: &["late", "at_once"],
    about: "When `ListTasks` shows an upgrade: once under way, or on acceptance.",
};
pub const TOKEN_REPLAY: Switch = Switch {
    name: "token_replay",
    values: &["same_task", "forgotten"],
    about: "Whether a repeated `ClientToken` gets its first task, even a failed one, or is new.",
};
pub const UPDATE_TOKEN: Switch = Switch {
    name: "update_token",
    values: &["empty", "echoed"],
    about: "Whether `UpdateClientToken` shows the token of the last control plane upgrade.",
};
pub const NEWEST_PATCH_CALL: Switch = Switch {
    name: "newest_patch_call",
    values: &["refused", "succeeds"],
    about: "The answer to a patch upgrade of a control plane that has the newest patch.",
};
pub const NODE_MATCH: Switch = Switch {
    name: "node_match",
    values: &["full_version", "minor"],
    about: "How far nodes must match the control plane before it can be upgraded.",
};
pub const WHOLE_POOL_CALL: Switch = Switch {
    name: "whole_pool_call",
    values: &["accepted", "refused"],
    about: "The answer to an upgrade of a pool whose nodes are not named.",
};
pub const STANDARD_CLUSTERS: Switch = Switch {
    name: "standard_clusters",
    values: &["upgraded", "refused"],
    about: "Whether a cluster of type `Standard` can be upgraded.",
};
pub const PARTLY_UPGRADED: Switch = Switch {
    name: "partly_upgraded",
    values: &["never", "mixed_nodes", "behind_control_plane"],
    about: "When an idle pool has the condition `VersionPartlyUpgraded`.",
};
pub const TASK_ABORT: Switch = Switch {
    name: "task_abort",
    values: &["ignored", "obeyed", "refused"],
    about: "What `UpdateTask` with `Abort` does to an upgrade.",
};
pub const PRECHECK_TYPE: Switch = Switch {
    name: "precheck_type",
    values: &["PrechekControlPlane", "PrecheckControlPlane"],
    about: "How the type of a control plane precheck is spelt.",
};
pub const TASKS_REFUSAL: Switch = Switch {
    name: "tasks_refusal",
    values: &["access_denied", "unknown_action"],
    about: "How `ListTasks` is refused where `tasks` is false.",
};
pub const PROXY_REFUSAL: Switch = Switch {
    name: "proxy_refusal",
    values: &["access_denied", "unknown_action", "rbac"],
    about: "How the proxy is refused where `proxy` is false. `rbac` is a 403 inside a 200.",
};
pub const PROXY_BODY: Switch = Switch {
    name: "proxy_body",
    values: &["base64", "json"],
    about: "The encoding of the `Body` that `ForwardKubernetesApi` returns.",
};
pub const KUBELET_VERSION: Switch = Switch {
    name: "kubelet_version",
    values: &["bare", "full"],
    about: "Whether a kubelet leaves out the `-vke.n` of its version.",
};
pub const PAGES: Switch = Switch {
    name: "pages",
    values: &["short", "full"],
    about: "Account-wide. Whether a page holds at most two items, whatever its `PageSize`.",
};
pub const NOT_FOUND_STATUS: Switch = Switch {
    name: "not_found_status",
    values: &["404", "400"],
    about: "Account-wide. An unknown id gets a 404 `NotFound.*`, or a 400 `InvalidParameter.*`.",
};

pub const ALL: &[Switch] = &[
    STATUS_CHANGES,
    VERSION_CHANGES,
    TASK_APPEARS,
    TOKEN_REPLAY,
    UPDATE_TOKEN,
    NEWEST_PATCH_CALL,
    NODE_MATCH,
    WHOLE_POOL_CALL,
    STANDARD_CLUSTERS,
    PARTLY_UPGRADED,
    TASK_ABORT,
    PRECHECK_TYPE,
    TASKS_REFUSAL,
    PROXY_REFUSAL,
    PROXY_BODY,
    KUBELET_VERSION,
    PAGES,
    NOT_FOUND_STATUS,
];
