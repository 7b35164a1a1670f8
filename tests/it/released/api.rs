//! The OpenAPI document only grows.

use super::{json_in, releases};
use crate::rig::*;

/// Keys that hold documentation, which no program depends on.
const PROSE: [&str; 6] = ["description", "summary", "example", "examples", "info", "tags"];
/// Keywords that refuse something which was allowed without them.
const CONSTRAINTS: [&str; 8] =
    ["enum", "pattern", "minimum", "maximum", "minLength", "maxLength", "maxItems", "security"];

#[derive(Clone, Copy, PartialEq)]
enum Side {
    Request,
    Response,
}

struct Comparison<'a> {
    old: &'a Value,
    new: &'a Value,
    breaks: Vec<String>,
}

fn breaks(old: &Value, new: &Value) -> Vec<String> {
    let mut comparison = Comparison { old, new, breaks: Vec::new() };
    comparison.compare("", &old["paths"], &new["paths"], Side::Request);
    comparison.breaks
}

fn resolved<'a>(document: &'a Value, value: &'a Value) -> &'a Value {
    value["$ref"].as_str().map_or(value, |it| document.pointer(&it[1..]).unwrap())
}

fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

impl Comparison<'_> {
    fn compare(&mut self, at: &str, old: &Value, new: &Value, side: Side) {
        match (resolved(self.old, old), resolved(self.new, new)) {
            (old @ Value::Object(_), new @ Value::Object(_)) => {
                self.compare_objects(at, old, new, side)
            }
            (Value::Array(old), Value::Array(new)) if old.len() == new.len() => {
                old.iter().zip(new).for_each(|(old, new)| self.compare(at, old, new, side));
            }
            (old, new) if old != new => self.breaks.push(format!("{at} is gone or has changed")),
            _ => {}
        }
    }

    fn compare_objects(&mut self, at: &str, old: &Value, new: &Value, side: Side) {
        // Under `properties`, every key is a field's name.
        let has_keywords = !at.ends_with("/properties");
        let own = old.as_object().unwrap().keys().map(String::as_str);
        let mut keys: Vec<_> = own.filter(|key| !has_keywords || !PROSE.contains(key)).collect();
        if has_keywords {
            let added = CONSTRAINTS
                .into_iter()
                .filter(|_| side == Side::Request)
                .chain(["required", "parameters"]);
            keys.extend(added.filter(|key| old.get(key).is_none() && new.get(key).is_some()));
        }
        for key in keys {
            let (here, old, new) = (format!("{at}/{key}"), &old[key], &new[key]);
            let is_kept =
                |some: &Value, all: &Value| items(some).iter().all(|it| items(all).contains(it));
            let holds = match (if has_keywords { key } else { "" }, side) {
                ("required", Side::Request) if !new.is_array() => *new != true || *old == true,
                ("required", Side::Request) => is_kept(new, old),
                ("required", Side::Response) => is_kept(old, new),
                ("enum", Side::Request) => old.is_array() && is_kept(old, new),
                ("parameters", _) => {
                    self.compare_parameters(&here, items(old), items(new));
                    true
                }
                (key, _) => {
                    self.compare(
                        &here,
                        old,
                        new,
                        if key == "responses" { Side::Response } else { side },
                    );
                    true
                }
            };
            self.breaks.extend((!holds).then(|| format!("{here} has changed")));
        }
    }

    fn compare_parameters(&mut self, at: &str, old: &[Value], new: &[Value]) {
        let named = |list: &[Value], like: &Value| {
            list.iter().find(|it| it["name"] == like["name"]).cloned()
        };
        for parameter in old {
            let here = format!("{at}/{}", text(&parameter["name"]));
            self.compare(
                &here,
                parameter,
                &named(new, parameter).unwrap_or_default(),
                Side::Request,
            );
        }
        let demanded = new.iter().filter(|it| it["required"] == true && named(old, it).is_none());
        self.breaks
            .extend(demanded.map(|it| format!("{at}/{} is new and required", text(&it["name"]))));
    }
}

fn current() -> Value {
    serde_json::from_str(include_str!("../../../openapi/kratchet.json")).unwrap()
}

#[test]
fn the_document_has_only_grown_since_each_release() {
    for release in releases() {
        assert_eq!(
            breaks(&json_in(release.join("openapi.json")), &current()),
            [""; 0],
            "{release:?}"
        );
    }
}

#[test]
fn a_breaking_change_is_distinguished_from_an_addition() {
    let is_break = |pointer: &str, change: fn(&mut Value)| {
        let mut changed = current();
        change(changed.pointer_mut(pointer).expect(pointer));
        !breaks(&current(), &changed).is_empty()
    };
    let push = |it: &mut Value| it.as_array_mut().unwrap().push(json!("new"));
    let pop = |it: &mut Value| drop(it.as_array_mut().unwrap().pop());
    let add = |it: &mut Value| it["new"] = json!({"type": "string"});

    assert!(is_break("/paths/~1v1~1events", |it| *it = json!({})));
    assert!(is_break("/paths/~1v1~1events/get/parameters", pop));
    assert!(is_break("/paths/~1v1~1events/get/parameters/0", |it| it["required"] = json!(true)));
    assert!(
        is_break("/components/schemas/Upgrade/properties/done/type", |it| *it = json!("string"))
    );
    assert!(is_break("/components/schemas/Upgrade/required", pop));
    assert!(is_break("/components/schemas/RegisterCluster/required", push));
    assert!(is_break(
        "/components/schemas/RegisterCluster/properties/vendor_ref",
        |it| it["maxLength"] = json!(9)
    ));
    assert!(is_break("/components/schemas/State/enum", push));

    assert!(!is_break("/paths", add));
    assert!(!is_break("/components/schemas/Upgrade/properties", add));
    assert!(!is_break("/components/schemas/Upgrade/required", push));
    assert!(!is_break("/components/schemas/RegisterCluster/properties", add));
    assert!(!is_break("/components/schemas/RegisterCluster/required", pop));
    assert!(!is_break("/components/schemas/Upgrade", |it| it["description"] = json!("Other words")));
}
