//! What AWS does not document about EKS's upgrades.

use crate::sim::switches::Switch;

pub const STATUS_CHANGES: Switch = Switch {
    name: "status_changes",
    values: &["early", "at_once"],
    about: "When a busy resource reads UPDATING: once under way, or on acceptance.",
};
pub const VERSION_CHANGES: Switch = Switch {
    name: "version_changes",
    values: &["early", "late"],
    about: "When a version or release shows the target: once under way, or at the end.",
};
pub const UPDATE_APPEARS: Switch = Switch {
    name: "update_appears",
    values: &["listed_late", "found_late", "at_once"],
    about: "For up to 200 ms a new update is not listed; with `found_late`, a GET is a 404 too.",
};
pub const PLATFORM_PATCH: Switch = Switch {
    name: "platform_patch",
    values: &["hidden", "listed"],
    about: "Whether AWS's own patching of a control plane can be seen as an update.",
};
pub const SIDE_BY_SIDE: Switch = Switch {
    name: "side_by_side",
    values: &["refused", "accepted"],
    about: "An update of a node group or add-on while another one of the cluster's is updating.",
};
pub const TOKEN_LIFETIME: Switch = Switch {
    name: "token_lifetime",
    values: &["until_ended", "for_ever"],
    about: "How long a clientRequestToken brings back the update that it started.",
};
pub const TOKEN_REUSE: Switch = Switch {
    name: "token_reuse",
    values: &["replayed", "refused", "accepted"],
    about: "A live token with other parameters gets the earlier update, a 400, or a new update.",
};
pub const SAME_VERSION: Switch = Switch {
    name: "same_version",
    values: &["accepted", "refused"],
    about: "A control plane update to the version that it runs.",
};
pub const SKEW_CHECK: Switch = Switch {
    name: "skew_check",
    values: &["level", "kubelet_policy", "skipped"],
    about: "What a control plane update asks of node groups: its own minor, Kubernetes' skew \
            policy, or nothing.",
};
pub const INSIGHTS_CHECK: Switch = Switch {
    name: "insights_check",
    values: &["enforced", "skipped"],
    about: "Whether an ERROR insight stops a control plane update that is not forced.",
};
pub const OMITTED_VERSION: Switch = Switch {
    name: "omitted_version",
    values: &["control_plane", "kept"],
    about: "The minor that a node group gets from an update that names none.",
};
pub const LAGGING_TARGET: Switch = Switch {
    name: "lagging_target",
    values: &["refused", "accepted"],
    about: "A node group update to a minor behind the control plane, the group's own included.",
};
pub const SAME_RELEASE: Switch = Switch {
    name: "same_release",
    values: &["rolls", "does_nothing", "refused"],
    about: "A node group update to the release that it runs.",
};
pub const GROUP_DOWNGRADE: Switch = Switch {
    name: "group_downgrade",
    values: &["accepted", "refused"],
    about: "A node group update to an older minor or release.",
};
pub const DEGRADED_GROUP: Switch = Switch {
    name: "degraded_group",
    values: &["refused", "accepted"],
    about: "An update of a DEGRADED node group.",
};
pub const GROUP_AFTER_FAILURE: Switch = Switch {
    name: "group_after_failure",
    values: &["target", "old"],
    about: "The version and release that a node group shows after a failed roll left it mixed.",
};
pub const STATUS_AFTER_FAILURE: Switch = Switch {
    name: "status_after_failure",
    values: &["ACTIVE", "DEGRADED"],
    about: "A node group's status after a failed roll.",
};
pub const CUSTOM_AMI_VERSION: Switch = Switch {
    name: "custom_ami_version",
    values: &["control_plane", "kubelet"],
    about: "The version that an update gives a group with a custom AMI.",
};
pub const OMITTED_ADDON_SETTINGS: Switch = Switch {
    name: "omitted_addon_settings",
    values: &["dropped", "kept"],
    about: "An add-on's configurationValues and serviceAccountRoleArn, if an update omits them.",
};
pub const PAGING: Switch = Switch {
    name: "paging",
    values: &["two_per_page", "empty_first_page", "as_asked"],
    about: "Account-wide. How far a page falls short of maxResults.",
};
pub const UNSET_MEMBERS: Switch = Switch {
    name: "unset_members",
    values: &["null", "absent"],
    about: "Account-wide. How an answer spells a member with no value, such as the last nextToken.",
};
pub const ERROR_CODE: Switch = Switch {
    name: "error_code",
    values: &["header_with_suffix", "header", "body_code", "body_type"],
    about: "Account-wide. Where an error's code is: x-amzn-ErrorType, `code` or `__type`.",
};
pub const EXPIRED_STATUS: Switch = Switch {
    name: "expired_status",
    values: &["400", "403"],
    about: "Account-wide. The HTTP status of ExpiredTokenException.",
};
pub const REQUEST_QUOTA: Switch = Switch {
    name: "request_quota",
    values: &["10_a_second", "none"],
    about: "Account-wide. The rate of EKS calls, after a burst of 100, when quotas are on.",
};

pub const ALL: &[Switch] = &[
    STATUS_CHANGES,
    VERSION_CHANGES,
    UPDATE_APPEARS,
    PLATFORM_PATCH,
    SIDE_BY_SIDE,
    TOKEN_LIFETIME,
    TOKEN_REUSE,
    SAME_VERSION,
    SKEW_CHECK,
    INSIGHTS_CHECK,
    OMITTED_VERSION,
    LAGGING_TARGET,
    SAME_RELEASE,
    GROUP_DOWNGRADE,
    DEGRADED_GROUP,
    GROUP_AFTER_FAILURE,
    STATUS_AFTER_FAILURE,
    CUSTOM_AMI_VERSION,
    OMITTED_ADDON_SETTINGS,
    PAGING,
    UNSET_MEMBERS,
    ERROR_CODE,
    EXPIRED_STATUS,
    REQUEST_QUOTA,
];
