//! Parses a JSON plan or a state. For any other file, it says what the file is and how to make the
//! right one.

use serde::Deserialize;
use serde_json::Value;

use crate::domain::text::Invalid;

pub const LARGEST_FILE: u64 = 512 * 1024 * 1024;
const SHOW_PLAN: &str = "terraform plan -out=tfplan && terraform show -json tfplan > plan.json";
const PULL_STATE: &str = "terraform state pull > state.json";

/// What a plan does to one resource.
#[derive(Deserialize)]
pub struct Change {
    pub address: String,
    pub(super) mode: String,
    #[serde(rename = "type")]
    pub(super) kind: String,
    pub(super) action_reason: Option<String>,
    pub(super) change: Difference,
}

#[derive(Deserialize)]
pub(super) struct Difference {
    pub actions: Vec<String>,
    #[serde(default)]
    pub before: Value,
    /// Without the values that are unknown until the apply.
    #[serde(default)]
    pub after: Value,
    #[serde(default)]
    pub after_unknown: Value,
    pub replace_paths: Option<Vec<Vec<Value>>>,
}

/// One resource in a state.
pub struct Instance {
    pub address: String,
    pub kind: String,
    pub values: Value,
}

enum File {
    Plan(Value),
    /// A state as `terraform show -json` prints it.
    ShownState(Value),
    /// A state file, as `terraform state pull` prints it.
    RawState(Value),
}

fn refuse<T>(what: &str, command: &str) -> Result<T, Invalid> {
    Err(Invalid(format!("{what}. Make the right file with: {command}")))
}

fn identify(bytes: &[u8], command: &str) -> Result<File, Invalid> {
    if bytes.starts_with(b"PK\x03\x04") {
        return refuse("This is a binary plan, and not its JSON form", command);
    }
    // PowerShell redirects into UTF-16, with a byte order mark.
    let (text, ..) = encoding_rs::UTF_8.decode(bytes);
    let mut documents = serde_json::Deserializer::from_str(&text).into_iter::<Value>();
    let document = match documents.next() {
        None => return refuse("This file is empty", command),
        Some(Ok(document)) => document,
        Some(Err(error)) if error.is_eof() => return refuse("This JSON is truncated", command),
        Some(Err(error)) => {
            return refuse(&format!("This is not JSON, at line {}", error.line()), command);
        }
    };
    let has = |key| document.get(key).is_some();
    match () {
        () if has("@level") => refuse("This is the log of plan -json, and not the plan", command),
        () if documents.next().is_some() => refuse(
            "Something follows the JSON, such as a second document or a wrapper's output",
            command,
        ),
        () if has("encrypted_data") => refuse("This file is encrypted", command),
        () if document["format_version"].as_str().is_some_and(|it| !it.starts_with(['0', '1'])) => {
            Err(Invalid("This file's format_version is newer than Kratchet can read".into()))
        }
        () if has("resource_changes") || has("planned_values") => Ok(File::Plan(document)),
        () if has("format_version")
            && (has("values") || document.as_object().is_some_and(|it| it.len() == 1)) =>
        {
            Ok(File::ShownState(document))
        }
        () if document["version"] == 4 && has("resources") => Ok(File::RawState(document)),
        () => refuse("This is neither a plan nor a state of Terraform 0.12 or later", command),
    }
}

pub fn read_plan(bytes: &[u8]) -> Result<Vec<Change>, Invalid> {
    let File::Plan(mut plan) = identify(bytes, SHOW_PLAN)? else {
        return refuse("This is a state, and not a plan", SHOW_PLAN);
    };
    if plan["errored"] == true {
        return refuse(
            "This plan ended in an error, so it does not show all that an apply would do",
            SHOW_PLAN,
        );
    }
    // The error gives the JSON path and never the value, which may be a secret.
    let changes =
        serde_path_to_error::deserialize::<_, Option<Vec<Change>>>(plan["resource_changes"].take());
    let mut changes = changes
        .map_err(|it| {
            Invalid(format!(
                "This plan has an unexpected structure at resource_changes{}",
                it.path()
            ))
        })?
        .unwrap_or_default();
    // Only data sources are dropped, so that a resource with an unknown mode is still checked.
    changes.retain(|change| change.mode != "data");
    Ok(changes)
}

/// The resources that Terraform manages, except deposed objects, which only wait to be destroyed.
pub fn read_state(bytes: &[u8]) -> Result<Vec<Instance>, Invalid> {
    match identify(bytes, PULL_STATE)? {
        File::Plan(_) => refuse("This is a plan, and not a state", PULL_STATE),
        File::ShownState(state) => Ok(instances_in_module(&state["values"]["root_module"])),
        File::RawState(state) => Ok(managed(&state).flat_map(instances_of_resource).collect()),
    }
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn managed(module: &Value) -> impl Iterator<Item = &Value> {
    items(&module["resources"]).filter(|it| it["mode"] == "managed")
}

fn string_or_empty(value: &Value) -> String {
    value.as_str().unwrap_or_default().to_owned()
}

fn instances_in_module(module: &Value) -> Vec<Instance> {
    let instance = |it: &Value| Instance {
        address: string_or_empty(&it["address"]),
        kind: string_or_empty(&it["type"]),
        values: it["values"].clone(),
    };
    let own = managed(module).filter(|it| it["deposed_key"].is_null()).map(instance);
    own.chain(items(&module["child_modules"]).flat_map(instances_in_module)).collect()
}

fn instances_of_resource(resource: &Value) -> impl Iterator<Item = Instance> {
    let address = ["module", "type", "name"]
        .map(|part| resource[part].as_str())
        .into_iter()
        .flatten()
        .collect::<Vec<_>>()
        .join(".");
    items(&resource["instances"]).filter(|it| it["deposed"].is_null()).map(move |it| Instance {
        address: it.get("index_key").map_or(address.clone(), |key| format!("{address}[{key}]")),
        kind: string_or_empty(&resource["type"]),
        values: it["attributes"].clone(),
    })
}
