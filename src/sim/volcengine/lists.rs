//! VKE's list actions, with their filters and paging. VKE has no action that reads a single
//! resource.

use std::borrow::Cow;

use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::{
    ACCOUNT_ID, NAME, documents,
    envelope::{Refusal, parse},
    region::{Region, only_id},
    switches::PAGES,
    task::Task,
    task_report,
    view::View,
};

const DEFAULT_PAGE: usize = 10;
const LARGEST_PAGE: usize = 100;
const SHORT_PAGE: usize = 2;

/// How a key of `Filter` is matched against a field of each item.
#[derive(Clone, Copy)]
enum Rule {
    AnyOf(&'static str),
    Equal(&'static str),
    Fuzzy(&'static str),
    AnyStatus,
}
use Rule::{AnyOf, AnyStatus, Equal, Fuzzy};

const IDS: (&str, Rule) = ("Ids", AnyOf("Id"));
const CLUSTER_IDS: (&str, Rule) = ("ClusterIds", AnyOf("ClusterId"));
const POOL_IDS: (&str, Rule) = ("NodePoolIds", AnyOf("NodePoolId"));
const TYPES: (&str, Rule) = ("Types", AnyOf("Type"));
const STATUSES: (&str, Rule) = ("Statuses", AnyStatus);
const FUZZY_NAME: (&str, Rule) = ("Name", Fuzzy("Name"));

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Query {
    filter: Option<Map<String, Value>>,
    page_number: Option<usize>,
    page_size: Option<usize>,
}

pub fn clusters(region: Region, body: &Value) -> Result<Value, Refusal> {
    let token = ("UpdateClientToken", Equal("UpdateClientToken"));
    let rules = [IDS, TYPES, STATUSES, ("Name", Equal("Name")), token];
    page(region, body, &rules, filtered_clusters(region, body, IDS).map(documents::cluster))
}

pub fn pools(region: Region, body: &Value) -> Result<Value, Refusal> {
    let items = filtered_clusters(region, body, CLUSTER_IDS)
        .flat_map(|view| view.cluster.pools.iter().map(move |pool| documents::pool(view, pool)));
    page(region, body, &[IDS, CLUSTER_IDS, STATUSES, FUZZY_NAME], items)
}

pub fn nodes(region: Region, body: &Value) -> Result<Value, Refusal> {
    let items = filtered_clusters(region, body, CLUSTER_IDS)
        .flat_map(|view| view.nodes().into_iter().map(move |node| documents::node(view, &node)));
    page(region, body, &[IDS, CLUSTER_IDS, POOL_IDS, STATUSES, FUZZY_NAME], items)
}

pub fn addons(region: Region, body: &Value) -> Result<Value, Refusal> {
    let items = filtered_clusters(region, body, CLUSTER_IDS).flat_map(|view| {
        view.cluster.addons.iter().map(move |(name, version)| documents::addon(view, name, version))
    });
    page(region, body, &[CLUSTER_IDS, STATUSES, ("Names", AnyOf("Name"))], items)
}

pub fn tasks(region: Region, body: &Value) -> Result<Value, Refusal> {
    match body["AccountId"].as_u64() {
        Some(ACCOUNT_ID) => {}
        Some(_) => return Err(Refusal::access_denied("AccountId is not the caller's account.")),
        None => return Err(Refusal::invalid("AccountId is required, as a number.")),
    }
    let tasks = match (only_id(body, IDS.0), only_id(body, CLUSTER_IDS.0)) {
        (Some(id), _) => Vec::from_iter(region.task(id).map(Cow::Owned)),
        (None, Some(cluster_id)) => region.tasks_on(cluster_id),
        (None, None) => region.all_tasks(),
    };
    let wanted = |task: &Task| {
        filter_allows(body, CLUSTER_IDS, &task.cluster_id) && filter_allows(body, IDS, &task.id)
    };
    let items =
        tasks.iter().filter(|task| wanted(task)).filter_map(|task| task_report::of(region, task));
    let (ids, sources) = (("Ids", AnyOf("TaskId")), ("Sources", AnyOf("Source")));
    page(region, body, &[ids, CLUSTER_IDS, POOL_IDS, TYPES, STATUSES, sources], items)
}

/// The clusters that pass the id filter `key`. Filtering first avoids building JSON for clusters
/// that would be dropped.
fn filtered_clusters<'a>(
    region: Region<'a>,
    body: &Value,
    key: (&str, Rule),
) -> impl Iterator<Item = View<'a>> {
    let views: Vec<_> = match only_id(body, key.0) {
        Some(id) => region.cluster(id).into_iter().collect(),
        None => {
            region.clusters().filter(|view| filter_allows(body, key, &view.cluster.id)).collect()
        }
    };
    views.into_iter()
}

fn filter_allows(body: &Value, (key, _): (&str, Rule), id: &str) -> bool {
    body["Filter"][key].as_array().is_none_or(|ids| ids.is_empty() || ids.iter().any(|it| it == id))
}

fn page(
    region: Region,
    body: &Value,
    rules: &[(&str, Rule)],
    items: impl Iterator<Item = Value>,
) -> Result<Value, Refusal> {
    let query: Query = parse(body)?;
    let (number, size) = (query.page_number.unwrap_or(1), query.page_size.unwrap_or(DEFAULT_PAGE));
    if number == 0 || !(1..=LARGEST_PAGE).contains(&size) {
        return Err(Refusal::invalid("PageNumber starts at 1, and PageSize is from 1 to 100."));
    }
    let mut items: Vec<_> = items.collect();
    let filter = query.filter.unwrap_or_default();
    for (key, rule) in rules {
        let Some(wanted) = filter.get(*key).filter(|wanted| !wanted.is_null()) else { continue };
        if !rule.takes(wanted) {
            return Err(Refusal::invalid(format!("Filter.{key} has the wrong type.")));
        }
        items.retain(|item| rule.admits(wanted, item));
    }
    let is_short = region.fleet.account_switch(NAME, &PAGES) == "short";
    let length = if is_short { size.min(SHORT_PAGE) } else { size };
    Ok(json!({
        "Items": items.chunks(length).nth(number - 1).unwrap_or_default(),
        "TotalCount": items.len(),
        "PageNumber": number,
        "PageSize": size,
    }))
}

impl Rule {
    fn takes(self, wanted: &Value) -> bool {
        match self {
            AnyOf(_) | AnyStatus => wanted.is_array(),
            Equal(_) | Fuzzy(_) => wanted.is_string(),
        }
    }

    /// An empty filter admits everything.
    fn admits(self, wanted: &Value, item: &Value) -> bool {
        let options = wanted.as_array().map_or(&[][..], Vec::as_slice);
        let text = wanted.as_str().unwrap_or_default();
        match self {
            _ if options.is_empty() && text.is_empty() => true,
            AnyOf(field) => options.contains(&item[field]),
            Equal(field) => item[field] == text,
            Fuzzy(field) => item[field].as_str().is_some_and(|name| name.contains(text)),
            AnyStatus => options.iter().any(|option| has_status(&item["Status"], option)),
        }
    }
}

fn has_status(status: &Value, wanted: &Value) -> bool {
    let mut conditions = status["Conditions"].as_array().into_iter().flatten();
    let (phase, condition) = (&wanted["Phase"], &wanted["Conditions.Type"]);
    (phase.is_null() || *phase == status["Phase"])
        && (condition.is_null() || conditions.any(|each| each["Type"] == *condition))
}
