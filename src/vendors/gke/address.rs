//! Parses references to a GKE cluster.

use crate::domain::text::{Invalid, quoted};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Address<'a> {
    pub location: &'a str,
    pub name: &'a str,
}

impl<'a> Address<'a> {
    /// Splits a reference that `canonical` returned.
    pub fn of(reference: &'a str) -> Self {
        let (location, name) = reference.split_once('/').unwrap_or_default();
        Self { location, name }
    }

    /// The region, if the location is a zone. A zone is a region plus a letter, as in
    /// `europe-west1-b`.
    pub fn zones_region(&self) -> Option<&'a str> {
        let (region, zone) = self.location.rsplit_once('-')?;
        (zone.len() == 1).then_some(region)
    }
}

/// Normalises a reference to `location/name`. It accepts that form, a resource name, a `selfLink`
/// or a kubectl context name.
pub fn canonical(vendor_ref: &str, project: &str) -> Result<String, Invalid> {
    let reference = vendor_ref.trim().to_ascii_lowercase();
    let prefixes = ["https://container.googleapis.com/v1/", "//container.googleapis.com/", "/"];
    let path =
        (prefixes.iter().find_map(|prefix| reference.strip_prefix(prefix))).unwrap_or(&reference);
    let parts: Vec<_> = path.trim_end_matches('/').split(['/', '_']).collect();
    let found = match parts[..] {
        [location, name] if path.contains('/') => Some((project, location, name)),
        ["projects", project, "locations" | "zones", location, "clusters", name]
        | ["gke", project, location, name] => Some((project, location, name)),
        _ => None,
    };

    let is_name = |text: &str| {
        let is_plain =
            text.len() <= 63 && text.chars().all(|c| c.is_ascii_alphanumeric() || c == '-');
        is_plain && text.starts_with(|c: char| c.is_ascii_alphabetic())
    };
    match found.filter(|(_, location, name)| is_name(location) && is_name(name)) {
        Some((named, location, name)) if named == project => Ok(format!("{location}/{name}")),
        Some((named, ..)) => Err(Invalid(format!(
            "this cluster is in the project {}, and the account is for {project}; if they are the same, write location/name",
            quoted(named)
        ))),
        None => Err(Invalid(format!(
            "{} is not a GKE cluster; write location/name, or projects/.../locations/.../clusters/...",
            quoted(vendor_ref)
        ))),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pasted_forms_name_the_same_cluster() {
        for form in [
            " Europe-West1-b/Shop\r\n",
            "projects/acme/locations/europe-west1-b/clusters/shop",
            "//container.googleapis.com/projects/acme/locations/europe-west1-b/clusters/shop",
            "https://container.googleapis.com/v1/projects/acme/zones/europe-west1-b/clusters/shop",
            "gke_acme_europe-west1-b_shop",
        ] {
            assert_eq!(canonical(form, "acme").as_deref(), Ok("europe-west1-b/shop"), "{form}");
        }
    }

    #[test]
    fn anything_else_is_refused() {
        for form in [
            "shop",
            "-/shop",
            "../shop",
            "europe-west1/shop?alt=json",
            "europe-west1/shop:setAddons",
            "europe-west1/shop/nodePools/web",
            "projects/other/locations/europe-west1/clusters/shop",
        ] {
            assert!(canonical(form, "acme").is_err(), "{form}");
        }
    }
}
