//! Parses references to an AKS cluster.

use crate::{
    domain::text::{Invalid, quoted},
    vendors::transport::is_plain_segment,
};

/// Splits a resource id into subscription, resource group and name, keeping their letter case.
pub fn parts_of(id: &str) -> Option<[&str; 3]> {
    const FIXED: [(usize, &str); 5] = [
        (0, "subscriptions"),
        (2, "resourcegroups"),
        (4, "providers"),
        (5, "microsoft.containerservice"),
        (6, "managedclusters"),
    ];
    let parts: Vec<_> = id.trim_matches('/').split('/').collect();
    let is_id =
        parts.len() == 8 && FIXED.iter().all(|(at, word)| parts[*at].eq_ignore_ascii_case(word));
    is_id.then(|| [parts[1], parts[3], parts[7]])
}

/// Normalises `resource-group/name` or a resource id to `resource-group/name`, in lower case. Azure
/// ignores letter case in both.
pub fn canonical(vendor_ref: &str, subscription: &str) -> Result<String, Invalid> {
    let reference = vendor_ref.trim().to_lowercase();
    let short = || reference.split_once('/').map(|(group, name)| [subscription, group, name]);
    let is_name =
        |name: &&str| name.chars().count() <= 90 && is_plain_segment(name) && !name.contains(':');
    match parts_of(&reference).or_else(short).filter(|parts| parts.iter().all(is_name)) {
        Some([named, group, name]) if named == subscription => Ok(format!("{group}/{name}")),
        Some([named, ..]) => Err(Invalid(format!(
            "this cluster is in the subscription {}, and the account is for {subscription}",
            quoted(named)
        ))),
        None => Err(Invalid(format!(
            "{} is not an AKS cluster; write resource-group/name, or the cluster's resource id",
            quoted(vendor_ref)
        ))),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const ID: &str = "/subscriptions/s1/resourcegroups/Prod_(EU)/providers/Microsoft.ContainerService/managedClusters/Shop";

    #[test]
    fn pasted_forms_name_the_same_cluster_and_other_forms_are_refused() {
        for form in [" PROD_(eu)/shop\r\n", ID, &ID[1..], &format!("{ID}/")] {
            assert_eq!(canonical(form, "s1").as_deref(), Ok("prod_(eu)/shop"), "{form}");
        }
        for form in [
            "shop",
            "../shop",
            "a/shop/stop",
            "a/shop?x=1",
            &format!("{ID}/agentPools/web"),
            &ID.replace("s1", "s2"),
        ] {
            assert!(canonical(form, "s1").is_err(), "{form}");
        }
    }
}
