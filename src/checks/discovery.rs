//! Finds the versions in which a cluster serves an API group.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{APIGroup, APIGroupList};

use super::{ClusterClient, ReadError, client::segment};

/// The versions that the API server serves for `group`. The preferred one comes first, because
/// listing through a deprecated version would itself show up in `removed_api_calls`. If a kind is
/// served only as a beta, that beta is not deprecated yet.
pub(super) async fn served_versions(
    client: &ClusterClient,
    group: &str,
) -> Result<Vec<String>, ReadError> {
    let path = format!("/apis/{group}");
    let served: APIGroup = match client.get(&path).await {
        // A 404 may come from a proxy, so confirm with `/apis` that the group is really disabled.
        Err(missing @ ReadError::NotFound(_)) => {
            let groups = client.get::<APIGroupList>("/apis").await?.groups;
            let is_off = !groups.is_empty() && groups.iter().all(|it| it.name != group);
            return if is_off { Ok(Vec::new()) } else { Err(missing) };
        }
        served => served?,
    };
    let versions = served.preferred_version.iter().chain(&served.versions);
    let mut versions: Vec<_> = versions.map(|it| segment(&it.version)).collect();
    versions.dedup();
    if versions.is_empty() {
        return Err(ReadError::Other(format!(
            "The cluster's answer for {path} lists no API version"
        )));
    }
    Ok(versions)
}
