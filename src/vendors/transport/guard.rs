//! The allow-list that keeps a destructive call from being expressed.

use serde_json::Value;

use super::{Body, Call};

/// There is no DELETE and no PATCH to choose.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Verb {
    Get,
    Post,
    Put,
}

impl From<Verb> for reqwest::Method {
    fn from(verb: Verb) -> Self {
        match verb {
            Verb::Get => Self::GET,
            Verb::Post => Self::POST,
            Verb::Put => Self::PUT,
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Effect {
    /// Changes nothing about a cluster, whatever its method.
    Read,
    /// Needs a `Permit`.
    Write,
}

#[derive(Debug, PartialEq, Eq)]
pub struct Endpoint {
    pub verb: Verb,
    /// The whole path; each `{}` is one segment.
    pub path: &'static str,
    pub effect: Effect,
    /// The values that a body may hold, with nested ones written `outer.inner`.
    pub fields: &'static [&'static str],
}

impl Endpoint {
    pub const fn get(path: &'static str) -> Self {
        Self { verb: Verb::Get, path, effect: Effect::Read, fields: &[] }
    }
}

/// The path of a call that passes every check.
pub(super) fn path_of(call: &Call, allowed: &[&Endpoint]) -> Result<String, String> {
    let endpoint = call.endpoint;
    if !allowed.contains(&endpoint) {
        return Err(format!("{} is not on the allow-list", endpoint.path));
    }
    if (endpoint.effect == Effect::Write) != call.permit.is_some() {
        return Err("a write, and only a write, comes with a permit".into());
    }
    let fields = match &call.body {
        None => Vec::new(),
        Some(Body::Json(body)) => leaves(body),
        Some(Body::Form(fields)) => fields.iter().map(|(name, _)| name.to_string()).collect(),
    };
    if let Some(field) = fields.iter().find(|it| !endpoint.fields.contains(&it.as_str())) {
        return Err(format!("the field {field:?} is not on the allow-list"));
    }

    let mut parameters = call.parameters.iter().copied();
    let segments = endpoint.path.split('/').map(|segment| match segment {
        "{}" => parameters.next().filter(|it| is_plain_segment(it)),
        literal => Some(literal),
    });
    match (segments.collect::<Option<Vec<_>>>(), parameters.next()) {
        (Some(segments), None) => Ok(segments.join("/")),
        _ => Err(format!("a name does not fit into the path {}", endpoint.path)),
    }
}

/// Whether a name stays one segment, and selects no other route. Google's routes end in `:verb`,
/// so a colon may only follow a domain, as it does in a project such as `example.com:shop`.
pub fn is_plain_segment(name: &str) -> bool {
    let is_plain = |part: &str| {
        let is_safe = |c: char| c.is_ascii_alphanumeric() || matches!(c, '-' | '_' | '.');
        part.chars().all(is_safe) && part.chars().any(|c| c != '.')
    };
    match name.split_once(':') {
        Some((domain, rest)) => domain.contains('.') && is_plain(domain) && is_plain(rest),
        None => is_plain(name),
    }
}

/// The dotted names of a body's values. An empty object or list counts as a value.
fn leaves(value: &Value) -> Vec<String> {
    let join = |name: &str, leaf: String| match leaf.is_empty() {
        true => name.to_owned(),
        false => format!("{name}.{leaf}"),
    };
    match value {
        Value::Object(fields) if !fields.is_empty() => (fields.iter())
            .flat_map(|(name, value)| leaves(value).into_iter().map(|leaf| join(name, leaf)))
            .collect(),
        Value::Array(items) if !items.is_empty() => items.iter().flat_map(leaves).collect(),
        _ => vec![String::new()],
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use serde_json::json;

    use super::*;
    use crate::vendors::Permit;

    const READ: Endpoint = Endpoint::get("/clusters/{}");
    const UPDATE: Endpoint = Endpoint {
        verb: Verb::Put,
        path: "/clusters/{}",
        effect: Effect::Write,
        fields: &["update.version"],
    };

    fn update(body: Value) -> Result<String, String> {
        let call = Call::new(&UPDATE, &["shop"]).write(body, Permit::lasting(Duration::ZERO));
        path_of(&call, &[&UPDATE])
    }

    #[test]
    fn a_listed_call_passes() {
        assert_eq!(update(json!({"update": {"version": "1.34"}})).unwrap(), "/clusters/shop");
    }

    #[test]
    fn the_same_path_with_another_method_is_stopped() {
        assert!(path_of(&Call::new(&READ, &["shop"]), &[&UPDATE]).is_err());
    }

    #[test]
    fn a_write_without_a_permit_is_stopped() {
        assert!(path_of(&Call::new(&UPDATE, &["shop"]), &[&UPDATE]).is_err());
    }

    #[test]
    fn unlisted_fields_are_stopped_at_any_depth() {
        for body in [
            json!({"update": {"version": "1.34"}, "nodeCount": 0}),
            json!({"update": {"version": "1.34", "locations": []}}),
            json!({"update": {"version": {"force": true}}}),
            json!({"update": [{"size": 0}]}),
            json!({"update": {}}),
            json!({}),
        ] {
            assert!(update(body.clone()).is_err(), "{body}");
        }
    }

    #[test]
    fn a_name_cannot_leave_its_segment() {
        let path = |name| path_of(&Call::new(&READ, &[name]), &[&READ]);
        for name in
            ["", ".", "..", "../x", "a/b", "a?b", "a#b", "%2e%2e", "a b", "a\\b", "web:setSize"]
        {
            assert!(path(name).is_err(), "{name:?}");
        }
        assert_eq!(path("example.com:shop").unwrap(), "/clusters/example.com:shop");
    }
}
