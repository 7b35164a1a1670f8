//! JSON request bodies, whatever their `Content-Type`.

use std::time::Duration;

use aws_lc_rs::digest;
use axum::{
    body::{Bytes, HttpBody},
    extract::{FromRequest, Request},
    http::StatusCode,
};
use http_body_util::{BodyExt, LengthLimitError, Limited};
use serde::de::DeserializeOwned;
use serde_json::Value;
use serde_path_to_error::Segment;

use super::ApiError;
use crate::app::IdempotencyKey;

const LARGEST: usize = 1_000_000;
const LONGEST_DISCARD: Duration = Duration::from_millis(500);
const LONGEST_KEY: usize = 255;
/// Serde quotes the input at fault, which may be as long as the body.
const LONGEST_DETAIL: usize = 600;

/// An empty body reads as `{}`.
pub struct Body<T>(pub T);

/// The body of a request that creates something, with its `Idempotency-Key` if it has one.
pub struct Creating<T>(pub T, pub Option<IdempotencyKey>);

impl<S: Sync, T: DeserializeOwned> FromRequest<S> for Body<T> {
    type Rejection = ApiError;

    async fn from_request(request: Request, _: &S) -> Result<Self, ApiError> {
        Ok(Self(read(request).await?.0))
    }
}

impl<S: Sync, T: DeserializeOwned> FromRequest<S> for Creating<T> {
    type Rejection = ApiError;

    async fn from_request(request: Request, _: &S) -> Result<Self, ApiError> {
        let key = request.headers().get("idempotency-key").map(|key| {
            let key =
                key.to_str().ok().map(str::trim).filter(|it| (1..=LONGEST_KEY).contains(&it.len()));
            let detail = format!("an Idempotency-Key has 1 to {LONGEST_KEY} ASCII characters");
            key.map(str::to_owned).ok_or_else(|| ApiError::invalid("/Idempotency-Key", detail))
        });
        let (key, path) = (key.transpose()?, request.uri().path().to_ascii_lowercase());
        let (body, mut json) = read(request).await?;
        json.sort_all_objects();
        let key = key.map(|key| IdempotencyKey {
            path,
            key,
            request_hash: digest::digest(&digest::SHA256, json.to_string().as_bytes())
                .as_ref()
                .to_vec(),
        });
        Ok(Self(body, key))
    }
}

async fn bytes(mut body: axum::body::Body) -> Result<Bytes, ApiError> {
    if body.size_hint().lower() <= LARGEST as u64 {
        match Limited::new(&mut body, LARGEST).collect().await {
            Ok(collected) => return Ok(collected.to_bytes()),
            Err(error) if error.is::<LengthLimitError>() => {}
            Err(_) => return Err(ApiError::bare(StatusCode::BAD_REQUEST)),
        }
    }
    // Closing on a client that is still sending would reset the connection, and lose the answer.
    let discard = async { while let Some(Ok(_)) = body.frame().await {} };
    let _ = tokio::time::timeout(LONGEST_DISCARD, discard).await;
    let detail = format!("The body is over the limit of 1 MB ({LARGEST} bytes).");
    Err(ApiError::new(StatusCode::PAYLOAD_TOO_LARGE, "body_too_large", detail))
}

async fn read<T: DeserializeOwned>(request: Request) -> Result<(T, Value), ApiError> {
    let bytes = bytes(request.into_body()).await?;
    let text = match bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes) {
        blank if blank.trim_ascii().is_empty() => b"{}",
        text => text,
    };

    let json: Value = serde_json::from_slice(text).map_err(|error| {
        ApiError::new(
            StatusCode::BAD_REQUEST,
            "invalid_json",
            format!("The body is not JSON in UTF-8: {error}."),
        )
    })?;
    if !json.is_object() {
        return Err(ApiError::invalid("", "The body must be a JSON object."));
    }
    if let Some(pointer) = find_nul(&json) {
        return Err(ApiError::invalid(pointer, "text cannot hold a NUL character"));
    }
    // Read from the text again, since a `Value` keeps only the last of two fields with one name.
    let body = serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_slice(text));
    Ok((body.map_err(|error| at_fault(&error))?, json))
}

fn escaped(name: &str) -> String {
    let name: String = name.chars().take(LONGEST_KEY).collect();
    format!("/{}", name.replace('~', "~0").replace('/', "~1"))
}

fn find_nul(json: &Value) -> Option<String> {
    match json {
        Value::String(text) => text.contains('\0').then(String::new),
        Value::Array(items) => (items.iter().enumerate())
            .find_map(|(index, item)| Some(format!("/{index}{}", find_nul(item)?))),
        Value::Object(fields) => {
            fields.iter().find_map(|(name, value)| match name.contains('\0') {
                true => Some(String::new()),
                false => find_nul(value).map(|rest| escaped(name) + &rest),
            })
        }
        _ => None,
    }
}

fn at_fault(error: &serde_path_to_error::Error<serde_json::Error>) -> ApiError {
    let segments = error.path().iter().map(|segment| match segment {
        Segment::Seq { index } => format!("/{index}"),
        Segment::Map { key } | Segment::Enum { variant: key } => escaped(key),
        Segment::Unknown => String::new(),
    });
    let mut pointer: String = segments.collect();
    let message = error.inner().to_string();
    let detail = message.rsplit_once(" at line ").map_or(&*message, |(detail, _)| detail);
    let named =
        ["missing field `", "duplicate field `"].iter().find_map(|it| detail.strip_prefix(it));
    pointer.extend(named.map(|name| escaped(name.trim_end_matches('`'))));
    ApiError::invalid(pointer, detail.chars().take(LONGEST_DETAIL).collect::<String>())
}
