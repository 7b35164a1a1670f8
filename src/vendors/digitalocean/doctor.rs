//! The doctor's rules for DigitalOcean.

use crate::vendors::DoctorRules;

pub static RULES: DoctorRules = DoctorRules {
    stand_in_credentials: r#"{"token": "none"}"#,
    list_pointers: Some(("/kubernetes_clusters", "/id")),
    public_fields: &[
        "region",
        "size",
        "status.state",
        "maintenance_policy.day",
        "maintenance_policy.start_time",
        "maintenance_policy.duration",
    ],
    version_or_name_fields: &["slug"],
    ..DoctorRules::USUAL
};
