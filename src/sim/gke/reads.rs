//! GKE's GET routes.

use std::collections::BTreeSet;

use axum::http::StatusCode;
use serde_json::{Value, json};

use super::{
    catalogue::Catalogue,
    documents::{self, without_defaults},
    errors, operations,
    project::Project,
    route::{Resource, Route},
};
use crate::sim::vendor::Reply;

pub fn serve(project: Project, route: &Route) -> Result<Value, Reply> {
    match (route.resource, route.verb) {
        (Resource::ServerConfig, None) if route.location == "-" => {
            Err(errors::invalid("Location \"-\" does not exist."))
        }
        (Resource::ServerConfig, None) => {
            Ok(Catalogue::of(project, route.location).server_config())
        }
        (Resource::Clusters, None) => Ok(list_clusters(project, route)),
        (Resource::Operations, None) => Ok(list_operations(project, route)),
        (Resource::Operation(name), None) => operations::get(project, route, name),
        (Resource::Cluster(_), None) => Ok(documents::cluster(project.cluster(route)?)),
        (Resource::Cluster(_), Some("fetchClusterUpgradeInfo")) => {
            Ok(documents::upgrade_info(project.cluster(route)?, None))
        }
        (Resource::Pools(_), None) => {
            let view = project.cluster(route)?;
            let pools = view.pools()?.iter().map(|pool| documents::pool(view, pool));
            let pools: Value = pools.collect();
            Ok(without_defaults(json!({ "nodePools": pools })))
        }
        (Resource::Pool(_, name), None) => {
            let view = project.cluster(route)?;
            Ok(documents::pool(view, view.pool(name)?))
        }
        (Resource::Pool(_, name), Some("fetchNodePoolUpgradeInfo")) => {
            let view = project.cluster(route)?;
            Ok(documents::upgrade_info(view, Some(view.pool(name)?)))
        }
        _ => Err(errors::usual(StatusCode::NOT_FOUND)),
    }
}

fn list_clusters(project: Project, route: &Route) -> Value {
    let clusters = project
        .clusters(route.location)
        .into_iter()
        .filter(|view| route.covers(&view.cluster.location) && !view.setup.zone_missing);
    without_defaults(json!({
        "clusters": clusters.map(documents::cluster).collect::<Value>(),
        "missingZones": missing_zones(project, route),
    }))
}

fn list_operations(project: Project, route: &Route) -> Value {
    let is_missing = |name: &str| project.setups.get(name).is_some_and(|s| s.zone_missing);
    let operations = operations::listed(project, route.location)
        .into_iter()
        .filter(|work| route.covers(&work.location) && !is_missing(&work.cluster))
        .map(|work| operations::document(project, work));
    let clusters = project.clusters(route.location).into_iter();
    let edits = clusters.filter(|view| !view.setup.zone_missing).flat_map(operations::edits);
    without_defaults(Value::from_iter([
        ("operations", operations.chain(edits).collect::<Value>()),
        ("missingZones", missing_zones(project, route).into_iter().collect()),
    ]))
}

fn missing_zones<'a>(project: Project<'a>, route: &Route) -> BTreeSet<&'a str> {
    let missing =
        project.clusters(route.location).into_iter().filter(|view| view.setup.zone_missing);
    missing
        .map(|view| view.cluster.location.as_str())
        .filter(|location| route.covers(location))
        .collect()
}
