//! Imports point one way, and the core knows no vendor by name.

use std::{fs, path::Path};

/// Each layer, and the others that it may import.
const LAYERS: [(&str, &[&str]); 14] = [
    ("domain", &[]),
    ("sim", &[]),
    ("planner", &["domain"]),
    ("store", &["domain"]),
    ("contract", &["domain"]),
    ("console", &[]),
    ("oidc", &["domain", "outbound"]),
    ("vendors", &["domain", "outbound", "telemetry"]),
    ("checks", &["domain", "vendors"]),
    ("terraform", &["contract", "domain", "vendors"]),
    ("webhooks", &["app", "contract", "domain", "outbound", "store"]),
    ("app", &["checks", "domain", "oidc", "planner", "store", "telemetry", "vendors"]),
    ("engine", &["app", "checks", "domain", "planner", "store", "telemetry", "vendors"]),
    ("api", &["app", "console", "contract", "domain", "oidc", "telemetry", "vendors"]),
];

/// The words of each file under `folder`, with the file's path.
fn files(folder: &Path) -> Vec<(String, String)> {
    let entries = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let read = |path: std::path::PathBuf| match path.is_dir() {
        true => files(&path),
        false => vec![(path.display().to_string(), fs::read_to_string(&path).unwrap())],
    };
    entries.flat_map(read).collect()
}

fn layer(name: &str) -> Vec<(String, String)> {
    files(&Path::new(env!("CARGO_MANIFEST_DIR")).join("src").join(name))
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|word| !word.is_empty())
}

/// The top-level modules that a `crate::a::b` or a `crate::{a::b, c}` names.
fn imports(source: &str) -> Vec<String> {
    let heads = |path: &str| -> Vec<String> {
        let Some(group) = path.strip_prefix('{') else {
            return words(path).take(1).map(str::to_owned).collect();
        };
        let mut depth = 0;
        let is_boundary = |c| {
            depth += i32::from(c == '{') - i32::from(c == '}');
            c == ',' && depth == 0
        };
        let items = group.split_once(';').unwrap().0.split(is_boundary);
        items.filter_map(|item| words(item).next().map(str::to_owned)).collect()
    };
    source.split("crate::").skip(1).flat_map(heads).collect()
}

#[test]
fn imports_point_one_way() {
    assert_eq!(imports("use crate::{a::{x, y}, b}; crate::c::z();"), ["a", "b", "c"]);
    for (name, allowed) in LAYERS {
        for (path, source) in layer(name) {
            for import in imports(&source) {
                assert!(import == name || allowed.contains(&&*import), "{path} imports {import}");
            }
        }
    }
}

#[test]
fn domain_and_planner_use_no_clock_database_network_or_async() {
    for (path, source) in [layer("domain"), layer("planner")].concat() {
        for banned in ["async", "tokio", "sqlx", "reqwest", "Instant", "SystemTime", "now_v7"] {
            assert!(words(&source).all(|word| word != banned), "{path} uses {banned}");
        }
        assert!(!source.contains("::now("), "{path} reads a clock");
    }
}

#[test]
fn the_core_knows_no_vendor_by_name() {
    for (path, source) in
        [layer("planner"), layer("engine"), layer("app"), layer("checks")].concat()
    {
        for vendor in ["vultr", "ovh", "gke", "aks", "volcengine", "eks"] {
            assert!(
                path.contains("/tests/")
                    || words(&source.to_lowercase()).all(|word| word != vendor),
                "{path} names {vendor}"
            );
        }
    }
}

#[test]
fn wire_types_stay_inside_their_adapter() {
    for (path, source) in layer("vendors") {
        assert!(
            source.lines().all(|line| !line.ends_with("mod wire;") || line == "mod wire;"),
            "{path}"
        );
    }
}
