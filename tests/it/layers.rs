//! Imports point one way, and the core knows no vendor by name.

use std::{collections::BTreeMap, fs, path::Path};

/// Each layer, and the others that it may import.
const LAYERS: [(&str, &[&str]); 16] = [
    ("domain", &[]),
    ("sim", &[]),
    ("planner", &["domain"]),
    ("store", &["domain"]),
    ("contract", &["domain", "vendors"]),
    ("console", &[]),
    ("oidc", &["domain", "outbound"]),
    ("vendors", &["domain", "outbound", "telemetry"]),
    ("checks", &["domain", "vendors"]),
    ("terraform", &["contract", "domain", "vendors"]),
    ("doctor", &["contract", "domain", "outbound", "planner", "vendors"]),
    ("webhooks", &["app", "contract", "domain", "outbound", "store"]),
    ("app", &["checks", "domain", "oidc", "planner", "store", "telemetry", "vendors"]),
    ("engine", &["app", "checks", "domain", "planner", "store", "telemetry", "vendors"]),
    ("api", &["app", "console", "contract", "domain", "oidc", "telemetry", "vendors", "views"]),
    ("views", &["contract", "doctor", "domain"]),
];

/// The words of each file under `folder`, with the file's path.
fn files(folder: &Path) -> Vec<(String, String)> {
    let entries = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let read = |path: std::path::PathBuf| {
        if path.is_dir() {
            files(&path)
        } else {
            vec![(path.display().to_string(), fs::read_to_string(&path).unwrap())]
        }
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

/// For each file directly in `folder`, what it names in a `use super::`.
fn sibling_imports(folder: &str) -> BTreeMap<String, Vec<String>> {
    let imports_of = |(path, source): (String, String)| {
        let module = path.split_once(&format!("src/{folder}/"))?.1.strip_suffix(".rs")?;
        let uses = source.replace("crate::", "").replace("use super::", "crate::");
        (module != "mod" && !module.contains('/')).then(|| (module.to_owned(), imports(&uses)))
    };
    layer(folder).into_iter().filter_map(imports_of).collect()
}

#[test]
fn the_modules_of_the_core_have_no_import_cycles() {
    for folder in ["app", "app/rollouts", "engine", "planner"] {
        let mut left = sibling_imports(folder);
        assert!(left.values().flatten().any(|it| left.contains_key(it)), "{folder} was misread");
        // Take away the modules that import none of the others, until only a cycle could be left.
        while let Some((leaf, _)) =
            left.iter().find(|(_, uses)| uses.iter().all(|it| !left.contains_key(it)))
        {
            left.remove(&leaf.clone());
        }
        assert!(left.is_empty(), "there is a cycle among these modules of {folder}: {left:#?}");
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
        for vendor in crate::contract::ALL.map(|it| it.vendor()) {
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
