//! The allowlist, which checks every call's method, path and body before it is sent, so that an
//! adapter cannot make a destructive call.

use serde_json::Value;
use url::Url;

use super::{
    Effect, Endpoint,
    call::{Body, Call, Location},
    document::AllowedEdits,
};
use crate::domain::Origin;

#[derive(Clone, Copy)]
pub struct Allowlist<'a> {
    pub endpoints: &'a [&'a Endpoint],
    /// Whether the account has opted in to the endpoints that go backwards.
    pub allows_rollback: bool,
    /// Whether the endpoints that change anything are left out.
    pub is_read_only: bool,
}

impl<'a> Allowlist<'a> {
    pub fn of(endpoints: &'a [&'a Endpoint]) -> Self {
        Self { endpoints, allows_rollback: false, is_read_only: false }
    }
}

/// Checks a call against the allowlist, and returns its URL if it passes.
pub(super) fn checked_url(
    call: &Call,
    origin: &Origin,
    allowlist: Allowlist,
) -> Result<Url, String> {
    let endpoint = call.endpoint;
    if !allowlist.endpoints.contains(&endpoint)
        || (allowlist.is_read_only && endpoint.changes_anything())
    {
        return Err(format!("{} is not on the allowlist", endpoint.path));
    }
    if (endpoint.effect == Effect::Write) != call.permit.is_some() {
        return Err("a write must have a permit, and a read must not".into());
    }
    if endpoint.is_rollback != call.permit.as_ref().is_some_and(|it| it.is_for_rollback) {
        return Err("a call goes backwards if, and only if, its intent is a rollback's".into());
    }
    if endpoint.is_rollback && !allowlist.allows_rollback {
        return Err("the account does not allow rollbacks".into());
    }
    check_body(call)?;
    let mut url = match &call.location {
        Location::Segments(segments) => url_from_segments(endpoint, segments, origin)?,
        Location::Link(link) => url_from_link(endpoint, link, origin)?,
    };
    if !call.query.is_empty() {
        url.query_pairs_mut().extend_pairs(&call.query);
    }
    Ok(url)
}

fn check_body(call: &Call) -> Result<(), String> {
    let Endpoint { fields, omissible, .. } = *call.endpoint;
    let values = match (&call.body, omissible) {
        // A vendor may fill in a missing version itself, with the next minor.
        (None, None) if call.effect() == Effect::Write && !fields.is_empty() => {
            return Err("the body is missing".into());
        }
        (None, None) => Vec::new(),
        (Some(Body::Json(Value::Object(body))), None) if body.is_empty() && fields.is_empty() => {
            Vec::new()
        }
        (Some(Body::Json(body)), None) => leaves(body),
        (Some(Body::Form(form)), None) => {
            form.iter().map(|(name, value)| (name.to_string(), Some(value.to_string()))).collect()
        }
        (Some(Body::Replacement { read, edited }), Some(omissible)) => {
            if !call.headers.iter().any(|(name, tag)| *name == "if-match" && !tag.trim().is_empty())
            {
                return Err("without If-Match, a PUT could create the resource".into());
            }
            let forbidden_change = AllowedEdits { changeable: fields, omissible }.forbidden_change(
                &[],
                Some(read),
                Some(edited),
            );
            return forbidden_change
                .map_or(Ok(()), |field| Err(format!("the body would change the field {field:?}")));
        }
        _ => {
            return Err(
                "the body must be a whole resource if, and only if, the endpoint replaces one"
                    .into(),
            );
        }
    };
    let pinned =
        |(name, value): &(String, Option<String>)| Some(format!("{name}={}", value.as_ref()?));
    let is_listed = |leaf: &&(String, Option<String>)| {
        pinned(leaf).is_some_and(|pinned| fields.iter().any(|it| *it == leaf.0 || *it == pinned))
    };
    if let Some((name, _)) = values.iter().find(|leaf| !is_listed(leaf)) {
        return Err(format!("the field {name:?} is not on the allowlist, or not with this value"));
    }
    let is_there = |field: &&&str| values.iter().filter_map(pinned).any(|it| it == **field);
    match fields.iter().filter(|field| field.contains('=')).find(|field| !is_there(field)) {
        Some(field) => Err(format!("the body lacks {field}")),
        None => Ok(()),
    }
}

fn url_from_segments(
    endpoint: &Endpoint,
    segments: &[&str],
    origin: &Origin,
) -> Result<Url, String> {
    let mut given = segments.iter().copied();
    let path = endpoint.path.split('/').map(|segment| match segment.strip_prefix("{}") {
        Some(verb) => {
            given.next().filter(|it| is_plain_segment(it)).map(|it| format!("{it}{verb}"))
        }
        None => Some(segment.to_owned()),
    });
    let (Some(path), None) = (path.collect::<Option<Vec<_>>>(), given.next()) else {
        return Err(format!("a name is missing or not valid for the path {}", endpoint.path));
    };
    let mut url = origin.url().clone();
    url.set_path(&path.join("/"));
    url.set_query(Some(endpoint.query).filter(|query| !query.is_empty()));
    Ok(url)
}

/// Checks a link that the vendor returned. Errors do not quote it, because it may hold a signature.
fn url_from_link(endpoint: &Endpoint, link: &str, origin: &Origin) -> Result<Url, String> {
    let url = Url::parse(link)
        .ok()
        .filter(|url| origin.serves(url) && url.authority() == origin.url().authority());
    let url =
        url.ok_or("the vendor gave a link to another origin, and credentials are not sent there")?;
    let (wanted, given) = (endpoint.path.split('/'), url.path().split('/'));
    let fits = wanted.clone().count() == given.clone().count()
        && wanted
            .zip(given)
            .all(|(wanted, given)| wanted == "{}" || wanted.eq_ignore_ascii_case(given));
    if fits && endpoint.effect == Effect::Read {
        Ok(url)
    } else {
        Err(format!("the vendor gave a link that does not match the path {}", endpoint.path))
    }
}

/// Whether a name is safe as one path segment, and cannot select another route. Google's routes end
/// in `:verb`, so a colon is allowed only after a domain, as in the project id `example.com:shop`.
pub fn is_plain_segment(name: &str) -> bool {
    let is_plain = |part: &str| {
        let is_safe = |c: char| c.is_alphanumeric() || matches!(c, '-' | '_' | '.' | '(' | ')');
        part.chars().all(is_safe) && part.chars().any(|c| c != '.')
    };
    match name.split_once(':') {
        Some((domain, rest)) => domain.contains('.') && is_plain(domain) && is_plain(rest),
        None => is_plain(name),
    }
}

/// Flattens a body into dotted names and values. Null, `{}` and `[]` get the value `None`, which
/// the allowlist always refuses, because some vendors read them as "everything" or "remove it".
fn leaves(value: &Value) -> Vec<(String, Option<String>)> {
    let within = |name: &str, (leaf, value): (String, _)| {
        if leaf.is_empty() { (name.to_owned(), value) } else { (format!("{name}.{leaf}"), value) }
    };
    match value {
        Value::Object(fields) if !fields.is_empty() => (fields.iter())
            .flat_map(|(name, value)| leaves(value).into_iter().map(|leaf| within(name, leaf)))
            .collect(),
        Value::Array(items) if !items.is_empty() => items.iter().flat_map(leaves).collect(),
        Value::Object(_) | Value::Array(_) | Value::Null => vec![(String::new(), None)],
        Value::String(text) => vec![(String::new(), Some(text.clone()))],
        Value::Bool(_) | Value::Number(_) => vec![(String::new(), Some(value.to_string()))],
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use serde_json::json;

    use super::*;
    use crate::vendors::transport::{Permit, Verb};

    const READ: Endpoint = Endpoint::get("/clusters/{}");
    const UPDATE: Endpoint = Endpoint::write(Verb::Put, "/clusters/{}", &["update.version"]);
    const STOP: Endpoint = Endpoint::write(Verb::Post, "/clusters/{}", &[]);
    const PROXY: Endpoint =
        Endpoint::read_only_post("/", &["Id", "Method=GET"]).query("Action=Forward");
    const REPLACE: Endpoint = Endpoint::replace("/clusters/{}", &["version"], &[]);

    fn checked(call: Call) -> Result<String, String> {
        let origin = "https://vendor.test".parse().unwrap();
        let url = checked_url(&call, &origin, Allowlist::of(&[call.endpoint]))?;
        Ok(url[url::Position::BeforePath..].to_owned())
    }

    fn write(endpoint: &'static Endpoint) -> Call<'static> {
        Call::new(endpoint, &["shop"]).permitted(Permit::valid_for(Duration::ZERO))
    }

    #[test]
    fn a_listed_call_passes() {
        let call = write(&UPDATE).json(json!({"update": {"version": "1.34"}}));
        assert_eq!(checked(call).unwrap(), "/clusters/shop");
    }

    #[test]
    fn the_same_path_with_another_method_is_stopped() {
        let origin = "https://vendor.test".parse().unwrap();
        let allowlist = Allowlist::of(&[&UPDATE]);
        assert!(checked_url(&Call::new(&READ, &["shop"]), &origin, allowlist).is_err());
    }

    #[test]
    fn going_back_takes_the_accounts_consent_and_a_rollbacks_permit() {
        const BACK: Endpoint = STOP.for_rollback();
        let passes = |endpoint, is_for_rollback, allows_rollback| {
            let permit = Permit::valid_for(Duration::ZERO);
            let permit = if is_for_rollback { permit.for_rollback() } else { permit };
            let allowlist = Allowlist { allows_rollback, ..Allowlist::of(&[&STOP, &BACK]) };
            let call = Call::new(endpoint, &["shop"]).permitted(permit);
            checked_url(&call, &"https://vendor.test".parse().unwrap(), allowlist).is_ok()
        };
        assert!(passes(&BACK, true, true));
        assert!(!passes(&BACK, true, false));
        assert!(!passes(&BACK, false, true));
        assert!(!passes(&STOP, true, true));
    }

    #[test]
    fn a_read_only_allowlist_stops_writes_and_reads_that_start_work() {
        const REFRESH: Endpoint = Endpoint::read_only_post("/clusters/{}", &[]).starting_work();
        let all = Allowlist::of(&[&READ, &STOP, &REFRESH]);
        let passing = |allowlist| {
            let origin = "https://vendor.test".parse().unwrap();
            [Call::new(&READ, &["shop"]), write(&STOP), Call::new(&REFRESH, &["shop"])]
                .map(|call| checked_url(&call, &origin, allowlist).is_ok())
        };
        assert_eq!(passing(all), [true; 3]);
        assert_eq!(passing(Allowlist { is_read_only: true, ..all }), [true, false, false]);
    }

    #[test]
    fn a_write_without_a_permit_is_stopped() {
        assert!(checked(Call::new(&STOP, &["shop"])).is_err());
    }

    #[test]
    fn unlisted_and_empty_fields_are_stopped_at_any_depth() {
        for body in [
            json!({"update": {"version": "1.34"}, "nodeCount": 0}),
            json!({"update": {"version": "1.34", "locations": []}}),
            json!({"update": {"version": {"force": true}}}),
            json!({"update": {"version": []}}),
            json!({"update": {"version": null}}),
            json!({"update": [{"size": 0}]}),
            json!({"update": {}}),
            json!({}),
        ] {
            assert!(checked(write(&UPDATE).json(body.clone())).is_err(), "{body}");
        }
        assert!(checked(write(&UPDATE)).is_err());
    }

    #[test]
    fn a_pinned_field_is_there_and_has_its_value() {
        let ask = |body| checked(Call::new(&PROXY, &[]).json(body));
        assert_eq!(ask(json!({"Id": "c", "Method": "GET"})).unwrap(), "/?Action=Forward");
        assert!(ask(json!({"Id": "c", "Method": "DELETE"})).is_err());
        assert!(ask(json!({"Id": "c"})).is_err());
    }

    #[test]
    fn a_replacement_needs_the_original_and_an_etag() {
        let (read, edited) =
            (json!({"version": "1", "size": 3}), json!({"version": "2", "size": 3}));
        assert!(checked(write(&REPLACE).replacing(&read, edited.clone(), "tag")).is_ok());
        assert!(checked(write(&REPLACE).replacing(&read, edited, "")).is_err());
        assert!(checked(write(&REPLACE).replacing(&read, json!({"version": "2"}), "tag")).is_err());
        assert!(checked(write(&REPLACE).json(json!({"version": "2"}))).is_err());
    }

    #[test]
    fn a_link_is_followed_only_to_its_endpoint_on_the_vendors_origin() {
        let follow = |link| checked(Call::following(&READ, link));
        assert_eq!(
            follow("https://VENDOR.test:443/Clusters/a?s=x%2By").unwrap(),
            "/Clusters/a?s=x%2By"
        );
        for link in [
            "https://other.test/clusters/a",
            "http://vendor.test/clusters/a",
            "https://vendor.test:8443/clusters/a",
            "https://vendor.test@other.test/clusters/a",
            "https://user:word@vendor.test/clusters/a",
            "https://vendor.test/clusters/a/keys",
            "https://vendor.test/clusters/../keys/a",
            "/clusters/a",
        ] {
            assert!(follow(link).is_err(), "{link}");
        }
    }

    #[test]
    fn a_name_cannot_leave_its_segment() {
        let path = |name| checked(Call::new(&READ, &[name]));
        for name in
            ["", ".", "..", "../x", "a/b", "a?b", "a#b", "%2e%2e", "a b", "a\\b", "web:setSize"]
        {
            assert!(path(name).is_err(), "{name:?}");
        }
        assert_eq!(path("example.com:shop").unwrap(), "/clusters/example.com:shop");
        assert_eq!(path("prüf(1)").unwrap(), "/clusters/pr%C3%BCf(1)");
    }
}
