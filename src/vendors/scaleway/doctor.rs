//! The doctor's rules for Scaleway.

use crate::vendors::DoctorRules;

pub static RULES: DoctorRules = DoctorRules {
    stand_in_credentials: r#"{"secret_key": "none"}"#,
    list_pointers: Some(("/clusters", "/id")),
    public_fields: &[
        "region",
        "zone",
        "status",
        "type",
        "node_type",
        "maintenance_window.day",
        "max_termination_grace_period",
    ],
    version_or_name_fields: &["versions.name"],
    user_maps: &["kubelet_args"],
    ..DoctorRules::USUAL
};
