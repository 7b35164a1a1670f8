//! The parts of a request other than its body.

use std::{str::FromStr, time::Duration};

use axum::{
    extract::{FromRequestParts, Request},
    http::{StatusCode, header, request::Parts},
};
use serde::{
    Deserialize,
    de::{DeserializeOwned, value::MapDeserializer},
};

use super::ApiError;
use crate::{
    app::Error,
    domain::{Name, text},
};

/// The name or id in the path. One that could name nothing is simply not found.
pub struct Named<T>(pub T);

impl<S: Send + Sync, T: FromStr<Err: ToString>> FromRequestParts<S> for Named<T> {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self, ApiError> {
        Ok(Self(parsed(path::<String, S>(parts, state).await?)?))
    }
}

/// A name or id in the path, and that of something within it.
pub struct Within<T, Part = Name>(pub T, pub Part);

impl<S: Send + Sync, T: FromStr<Err: ToString>, Part: FromStr<Err: ToString>> FromRequestParts<S>
    for Within<T, Part>
{
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self, ApiError> {
        let (id, name) = path(parts, state).await?;
        Ok(Self(parsed(id)?, parsed(name)?))
    }
}

async fn path<T: DeserializeOwned + Send, S: Send + Sync>(
    parts: &mut Parts,
    state: &S,
) -> Result<T, ApiError> {
    let path = axum::extract::Path::from_request_parts(parts, state).await;
    Ok(path.map_err(|_| not_found("the name is not UTF-8"))?.0)
}

fn parsed<T: FromStr<Err: ToString>>(text: String) -> Result<T, ApiError> {
    text.parse().map_err(|why: T::Err| not_found(&why.to_string()))
}

fn not_found(why: &str) -> ApiError {
    ApiError::new(StatusCode::NOT_FOUND, "not_found", format!("In the path, {why}."))
}

pub const LONGEST_WAIT: Duration = Duration::from_mins(5);

#[derive(Deserialize, utoipa::IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct Patience {
    /// Hold the answer for up to this long (`5m` at most), until it is done or needs attention or approval. A plan is done once it is ready.
    #[param(example = "30s")]
    wait: Option<String>,
}

impl Patience {
    pub fn duration(&self) -> Result<Duration, ApiError> {
        let wait = self.wait.as_deref().map(text::duration).transpose();
        match wait.map_err(|why| ApiError::invalid("/wait", why))?.unwrap_or_default() {
            wait if wait <= LONGEST_WAIT => Ok(wait),
            _ => Err(ApiError::invalid("/wait", "the longest wait is 5m; ask again when it ends")),
        }
    }
}

/// Query parameters, all of them text. An empty `selector` or `cursor` counts as left out. Any
/// other is refused, since an unset shell variable in `?cluster=` must not list the whole fleet.
pub struct Query<T>(pub T);

impl<S: Sync, T: DeserializeOwned> FromRequestParts<S> for Query<T> {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, ApiError> {
        let pairs = url::form_urlencoded::parse(parts.uri.query().unwrap_or_default().as_bytes());
        let given = pairs.filter(|(name, value)| {
            !(value.trim().is_empty() && matches!(&**name, "selector" | "cursor"))
        });
        let fields = given.map(|(name, value)| (name.into_owned(), serde_json::Value::from(value)));
        serde_path_to_error::deserialize(MapDeserializer::<_, serde_json::Error>::new(fields))
            .map(Self)
            .map_err(|error| {
                let pointer = error.path().iter().map(|name| format!("/{name}"));
                ApiError::invalid(pointer.collect::<String>(), error.inner())
            })
    }
}

/// No write takes query parameters, and ignoring one such as `?dry_run=true` would upgrade for real.
pub async fn refuse_query_on_writes(request: Request) -> Result<Request, ApiError> {
    let query = request.uri().query().filter(|_| !request.method().is_safe());
    match url::form_urlencoded::parse(query.unwrap_or_default().as_bytes()).next() {
        Some((name, _)) => Err(ApiError::invalid(
            format!("/{name}"),
            "this route takes no query parameters; its options go in the body",
        )),
        None => Ok(request),
    }
}

/// The revision that an edit is conditional on.
pub struct IfMatch(pub Option<i64>);

impl<S: Sync> FromRequestParts<S> for IfMatch {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, ApiError> {
        match parts.headers.get(header::IF_MATCH).map(|tag| tag.to_str().unwrap_or_default().trim())
        {
            None | Some("*") => Ok(Self(None)),
            // A proxy that compresses answers makes their tags weak.
            Some(tag) => match tag.trim_start_matches("W/").trim_matches('"').parse() {
                Ok(revision) => Ok(Self(Some(revision))),
                Err(_) => Err(Error::Changed.into()),
            },
        }
    }
}
