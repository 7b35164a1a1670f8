//! Handles every call to a simulated vendor: checks it for violations, applies any matching fault,
//! lets the vendor serve it, and records it in the ledger.

use axum::{
    body::Bytes,
    extract::{ConnectInfo, State},
    http::{HeaderMap, HeaderValue, Method, StatusCode, Uri, header, header::Entry},
    response::{Html, IntoResponse, Response},
};
use serde_json::Value;
use tokio_util::sync::CancellationToken;

use super::{
    connection::Peer,
    faults::RequestEffect,
    ledger::WriteId,
    vendor::{Call, CallKind, Reply, Vendor},
    world::{SharedWorld, World},
};

struct Outcome {
    /// `None` closes the connection without a response.
    response: Option<Response>,
    held_until: Option<CancellationToken>,
    write: Option<WriteId>,
}

pub async fn handle(
    State(world): State<SharedWorld>,
    ConnectInfo(peer): ConnectInfo<Peer>,
    method: Method,
    uri: Uri,
    headers: HeaderMap,
    body: Bytes,
) -> Response {
    let call = Call { source: peer.ip(), method, uri, headers, body };
    let Some(outcome) = receive(&mut world.lock(), &call) else {
        let hint = "No simulated vendor serves this path. The control API is under /_sim.\n";
        return (StatusCode::NOT_FOUND, hint).into_response();
    };
    if let Some(release) = outcome.held_until {
        release.cancelled().await;
    }
    let Some(response) = outcome.response else {
        peer.cut();
        return StatusCode::BAD_GATEWAY.into_response();
    };
    if let Some(write) = outcome.write {
        world.lock().ledger.record_answer(write, response.status());
    }
    response
}

fn receive(world: &mut World, call: &Call) -> Option<Outcome> {
    let vendor = world.vendors.iter_mut().find(|each| each.handles(call))?;
    let inspection = vendor.inspect(call, &world.fleet);
    let target = call.uri.path_and_query().map_or("", |target| target.as_str());
    let effect = world.request_faults.effect_on(&inspection, target);

    let reaches_vendor = effect.as_ref().is_none_or(RequestEffect::reaches_vendor);
    let reply = reaches_vendor.then(|| vendor.serve(call, &mut world.fleet));
    let applied = reply.as_ref().is_some_and(|reply| reply.applied);
    let name = vendor.profile().name;

    let is_held = matches!(effect, Some(RequestEffect::Hold { .. }));
    world.ledger.held += u64::from(is_held);
    let response = respond(vendor.as_ref(), call, inspection.kind, effect, reply);
    let status = response.as_ref().map(Response::status);
    world.ledger.throttled += u64::from(status == Some(StatusCode::TOO_MANY_REQUESTS));
    Some(Outcome {
        write: world.ledger.record(name, call, &inspection, applied),
        held_until: is_held.then(|| world.release.clone()),
        response,
    })
}

fn respond(
    vendor: &dyn Vendor,
    call: &Call,
    kind: CallKind,
    effect: Option<RequestEffect>,
    reply: Option<Reply>,
) -> Option<Response> {
    match effect {
        None | Some(RequestEffect::Hold { .. }) => reply.map(|reply| render(reply, |json| json)),
        Some(RequestEffect::Truncate {}) => reply.map(|reply| render(reply, first_half)),
        Some(RequestEffect::Huge {}) => reply.map(|reply| render(reply, padded)),
        Some(RequestEffect::Stale { seen, .. }) => {
            // OVH names the page in a header, and each page has an old answer of its own.
            let page = call.header("x-pagination-cursor").unwrap_or_default();
            let request = format!("{} {page} {}", call.uri, String::from_utf8_lossy(&call.body));
            let first = seen.lock().ok()?.entry(request).or_insert(reply?).clone();
            Some(render(first, |json| json))
        }
        Some(RequestEffect::Drop { .. }) => None,
        Some(RequestEffect::Html { status, .. }) => {
            let page = format!("<html><body><h1>{status}</h1></body></html>\n");
            Some((status, Html(page)).into_response())
        }
        Some(RequestEffect::Status { status, body, retry_after, .. }) => {
            let reply = match body {
                None => vendor.usual_error(kind, status),
                Some(Value::String(text)) => Reply::text(status, "text/plain", text),
                Some(json) => Reply::json(status, json),
            };
            Some(render(reply.retry_after(retry_after), |json| json))
        }
    }
}

fn render(mut reply: Reply, mangle: fn(Vec<u8>) -> Vec<u8>) -> Response {
    let content_type = reply.headers.entry(header::CONTENT_TYPE);
    let text = match (reply.body, content_type) {
        (None, _) => return (reply.status, reply.headers).into_response(),
        (Some(Value::String(text)), Entry::Occupied(_)) => text,
        (Some(json), content_type) => {
            content_type.or_insert(HeaderValue::from_static("application/json"));
            json.to_string()
        }
    };
    (reply.status, reply.headers, mangle(text.into_bytes())).into_response()
}

fn first_half(mut bytes: Vec<u8>) -> Vec<u8> {
    bytes.truncate(bytes.len() / 2);
    bytes
}

fn padded(bytes: Vec<u8>) -> Vec<u8> {
    [vec![b' '; 20 << 20], bytes].concat()
}
