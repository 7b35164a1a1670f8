//! Works out what a write asks for.

use serde_json::Value;

use super::setup::Spelling;
use super::switches::{
    ALIAS_POOLS, FAILED_POOLS, FILLED_POOL_VERSION, SAME_VERSION_PUT, UP_TO_DATE_IMAGE,
};
use super::view::{Resource, SUCCEEDED, UPDATING, UPGRADING, UPGRADING_IMAGE, View};
use super::{catalogue, errors, images, rules};
use crate::sim::change::Change;
use crate::sim::model::{Pool, Template};
use crate::sim::vendor::Reply;
use crate::sim::version::Version;

pub struct Order {
    pub change: Change,
    pub busy_state: &'static str,
    /// The versions that were written anew, by the id of their resource.
    pub spellings: Vec<(String, Spelling)>,
    /// The body itself names the new version for some pool.
    pub names_pools: bool,
    /// The resource is healthy and has all that was asked for.
    pub is_needless: bool,
}

pub fn for_cluster(view: View, properties: &Value) -> Result<Order, Reply> {
    let control_plane = view.control_plane();
    let mut spellings = Vec::new();
    let version = read_version(control_plane, &properties["kubernetesVersion"], &mut spellings)?;
    let sent = pool_versions(view, properties)?;
    let (mut spared_pools, mut names_pools) = (Vec::new(), false);
    for pool in &view.cluster.pools {
        let (resource, holds_machines) =
            (view.of(pool), view.traits.machines_pools.contains(&pool.name));
        let asked = sent.iter().find(|(name, _)| *name == pool.name).map(|(_, asked)| *asked);
        let moves = match asked.filter(|asked| Some(*asked) != resource.asked_version().as_deref())
        {
            None => !holds_machines && follows(resource, &version),
            Some(_) if holds_machines => return Err(rules::holds_machines(view)),
            Some(asked) => {
                spellings.push((resource.uid(), spelling_of(asked)));
                let moves = joins(resource, asked, &version)?;
                names_pools |= moves;
                moves
            }
        };
        if !moves || pool.settled.version == version && resource.setback().is_none() {
            spared_pools.push(pool.name.clone());
        }
    }
    let rolled = view.cluster.pools.iter().filter(|pool| !spared_pools.contains(&pool.name));
    let (change, busy_state) = match rolled.map(|pool| images::latest_release(view, pool)).max() {
        Some(image_release) => {
            let keeps_node_ids = false;
            (
                Change::WholeCluster { version, keeps_node_ids, image_release, spared_pools },
                UPGRADING,
            )
        }
        None if version == view.cluster.settled_version && !view.cluster.half_done => {
            (Change::Repair { pool: None }, UPDATING)
        }
        None => (Change::ControlPlane { version }, UPGRADING),
    };
    let is_needless = busy_state == UPDATING && control_plane.state() == SUCCEEDED;
    Ok(Order { change, busy_state, spellings, names_pools, is_needless })
}

/// The version that the body gives each pool: all of them have one, or none.
fn pool_versions<'a>(view: View, properties: &'a Value) -> Result<Vec<(&'a str, &'a str)>, Reply> {
    let profiles = properties["agentPoolProfiles"].as_array().map_or(&[][..], Vec::as_slice);
    let mut versions = Vec::new();
    for profile in profiles {
        let name = profile["name"].as_str().unwrap_or_default();
        if view.cluster.pool(name).is_none() {
            let why = format!("There is no agent pool '{name}', and this call cannot add one.");
            return Err(errors::invalid(view.cluster, "BadRequest", why));
        }
        versions.extend(text(&profile["orchestratorVersion"]).map(|version| (name, version)));
    }
    if !versions.is_empty() && versions.len() < profiles.len() {
        return Err(rules::all_or_none(view, "Give a version for every agent pool, or for none."));
    }
    Ok(versions)
}

/// Whether a pool whose version the body leaves alone moves all the same.
fn follows(pool: Resource, version: &Version) -> bool {
    let view = pool.view;
    match pool.asked_version() {
        None => true,
        Some(_) if pool.target_version() == version => {
            view.cluster.half_done || view.is(&FAILED_POOLS, "resumed")
        }
        Some(asked) => {
            let is_patch = version != &view.cluster.settled_version && asked == version.minor();
            is_patch && view.is(&ALIAS_POOLS, "follow")
        }
    }
}

/// Whether a pool that the body gives another version goes along with the control plane.
fn joins(pool: Resource, asked: &str, version: &Version) -> Result<bool, Reply> {
    let (view, present) = (pool.view, pool.target_version());
    let is_respelt = match pool.asked_version() {
        Some(_) => asked == present.as_str() || asked == present.minor(),
        None => asked == present.as_str() && view.is(&FILLED_POOL_VERSION, "accepted"),
    };
    if asked == version.as_str() || (asked == version.minor() && !is_respelt) {
        Ok(true)
    } else if is_respelt {
        Ok(false)
    } else {
        let why = "Each agent pool's version must be unchanged, or that of the control plane.";
        Err(rules::all_or_none(view, why))
    }
}

pub fn for_pool(view: View, pool: &Pool, properties: &Value) -> Result<Order, Reply> {
    let (resource, mut template) = (view.of(pool), view.heading(pool));
    let mut spellings = Vec::new();
    template.version = read_version(resource, &properties["orchestratorVersion"], &mut spellings)?;
    if let Some(sku) = text(&properties["osSKU"])
        && !sku.eq_ignore_ascii_case(images::sku(view, pool, &template))
    {
        template.image_type = Some(rules::new_sku(view, pool, sku)?.to_owned());
    }
    let is_there = template == pool.settled && pool.abandoned.is_none();
    if !is_there || view.is(&SAME_VERSION_PUT, "reimages") {
        template.image_release = images::latest_release(view, pool);
    }
    let is_idle = is_there && template == pool.settled;
    Ok(Order {
        change: roll(pool, (!is_idle).then_some(template)),
        busy_state: if is_there { UPDATING } else { UPGRADING },
        spellings,
        names_pools: false,
        is_needless: is_there && resource.state() == SUCCEEDED,
    })
}

pub fn for_image(view: View, pool: &Pool) -> Order {
    let template =
        Template { image_release: images::latest_release(view, pool), ..view.heading(pool) };
    let is_needless = template == pool.settled && view.of(pool).state() == SUCCEEDED;
    let is_idle = is_needless && !view.is(&UP_TO_DATE_IMAGE, "reimaged");
    Order {
        change: roll(pool, (!is_idle).then_some(template)),
        busy_state: UPGRADING_IMAGE,
        spellings: Vec::new(),
        names_pools: false,
        is_needless,
    }
}

/// With no template, the pool is busy for a while and keeps its nodes.
fn roll(pool: &Pool, template: Option<Template>) -> Change {
    let pool = pool.name.clone();
    match template {
        Some(template) => Change::Pool { pool, template },
        None => Change::Repair { pool: Some(pool) },
    }
}

fn read_version(
    resource: Resource,
    field: &Value,
    spellings: &mut Vec<(String, Spelling)>,
) -> Result<Version, Reply> {
    let is_new = |asked: &&str| Some(*asked) != resource.asked_version().as_deref();
    let Some(asked) = text(field).filter(is_new) else {
        return Ok(resource.target_version().clone());
    };
    spellings.push((resource.uid(), spelling_of(asked)));
    catalogue::resolve(resource, asked).ok_or_else(|| rules::not_on_offer(resource, asked))
}

fn spelling_of(version: &str) -> Spelling {
    if catalogue::is_alias(version) { Spelling::Alias } else { Spelling::Exact }
}

/// AKS takes an empty string for an absent one.
fn text(field: &Value) -> Option<&str> {
    field.as_str().filter(|text| !text.is_empty())
}
