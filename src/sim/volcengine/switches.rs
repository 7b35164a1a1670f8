//! Switches for the upgrade behaviour that Volcengine does not document.

use crate::sim::switches::Switch;

pub const STATUS_CHANGES: Switch = Switch {
    name: "status_changes",
    values: &["late", "at_once"],
    about: "When the status becomes `Updating` for a client's upgrade: once it is under way \
            (`late`), or when it is accepted (`at_once`).",
};
pub const VERSION_CHANGES: Switch = Switch {
    name: "version_changes",
    values: &["early", "late"],
    about: "When the cluster starts to report the target version: once the upgrade is under way \
            (`early`), or when it ends (`late`).",
};
pub const TASK_APPEARS: Switch = Switch {
    name: "task_appears",
    values: &["late", "at_once"],
    about: "When `ListTasks` starts to list an upgrade: once it is under way (`late`), or when it \
            is accepted (`at_once`).",
};
pub const TOKEN_REPLAY: Switch = Switch {
    name: "token_replay",
    values: &["same_task", "forgotten"],
    about: "Whether a request with a repeated `ClientToken` gets the original task, even a failed \
            one, or is treated as a new request.",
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
    about: "Whether nodes must be on the control plane's full version, or only on its minor, \
            before the control plane can be upgraded.",
};
pub const WHOLE_POOL_CALL: Switch = Switch {
    name: "whole_pool_call",
    values: &["accepted", "refused"],
    about: "Whether a pool upgrade that does not name its nodes is accepted.",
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
    about: "The error for `ListTasks` when the cluster's `tasks` field is false.",
};
pub const PROXY_REFUSAL: Switch = Switch {
    name: "proxy_refusal",
    values: &["access_denied", "unknown_action", "rbac"],
    about: "The error for `ForwardKubernetesApi` when the cluster's `proxy` field is false. \
            `rbac` is a 200 response that wraps a Kubernetes 403.",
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
