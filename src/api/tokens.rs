//! Routes that manage API tokens.

use axum::{Json, extract::State, http::StatusCode};
use secrecy::ExposeSecret;
use utoipa_axum::routes;

use super::{
    ApiResult, AppState, Routes, WithLocation,
    body::BodyWithKey,
    extract::{PathId, Query},
    paging::{ByName, list, paging},
    with_location,
};
use crate::{
    app::{self, IssuedToken, NewToken},
    contract::{CreateToken, List, RotateToken, Token},
    domain::{Caller, Name, may},
};

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(create_token, list_tokens))
        .routes(routes!(get_token, revoke_token))
        .routes(routes!(rotate_token))
}

fn with_secret(issued: IssuedToken) -> Json<Token> {
    Json(Token {
        token: issued.secret.map(|secret| secret.expose_secret().to_owned()),
        ..issued.token.into()
    })
}

/// Create a token
///
/// The secret is returned only in this response. Kratchet stores only its hash.
#[utoipa::path(post, path = "/v1/tokens", tag = "Tokens", request_body = CreateToken,
    params(("Idempotency-Key" = Option<String>, Header)),
    responses((status = 201, description = "The token, with its secret.", body = Token), (status = 409, description = "`name_taken`")))]
async fn create_token(
    State(app): AppState,
    caller: Caller<may::Administer>,
    BodyWithKey(body, key): BodyWithKey<CreateToken>,
) -> ApiResult<WithLocation<Json<Token>>> {
    let CreateToken { name, roles, selector, expires_at } = body;
    let expires_at = expires_at.map(|time| time.0);
    let path = format!("/v1/tokens/{name}");
    let issued = app::tokens::create(
        &app,
        &caller,
        NewToken { name, roles, selector, expires_at },
        key.as_ref(),
    )
    .await?;
    Ok(with_location(StatusCode::CREATED, path, with_secret(issued)))
}

/// List tokens
#[utoipa::path(get, path = "/v1/tokens", tag = "Tokens", params(ByName),
    responses((status = 200, description = "The tokens, sorted by name, without their secrets.", body = List<Token>)))]
async fn list_tokens(
    State(app): AppState,
    caller: Caller<may::Administer>,
    Query(query): Query<ByName>,
) -> ApiResult<Json<List<Token>>> {
    Ok(list(app::lists::tokens(&app, &caller, paging(query.limit, query.cursor)).await?))
}

/// Read a token
#[utoipa::path(get, path = "/v1/tokens/{name}", tag = "Tokens", params(("name" = String, Path)),
    responses((status = 200, description = "The token, without its secret.", body = Token)))]
async fn get_token(
    State(app): AppState,
    caller: Caller<may::Administer>,
    PathId(name): PathId<Name>,
) -> ApiResult<Json<Token>> {
    Ok(Json(app::tokens::find(&app, &caller, &name).await?.into()))
}

/// Rotate a token
///
/// This issues a new secret, and the old one stops working at once. The token keeps its name, roles
/// and selector.
#[utoipa::path(post, path = "/v1/tokens/{name}/rotate", tag = "Tokens", request_body = Option<RotateToken>,
    params(("name" = String, Path), ("Idempotency-Key" = Option<String>, Header)),
    responses((status = 200, description = "The token, with its new secret.", body = Token)))]
async fn rotate_token(
    State(app): AppState,
    caller: Caller<may::Administer>,
    PathId(name): PathId<Name>,
    BodyWithKey(body, key): BodyWithKey<RotateToken>,
) -> ApiResult<Json<Token>> {
    Ok(with_secret(
        app::tokens::rotate(&app, &caller, &name, body.expires_at.map(|time| time.0), key.as_ref())
            .await?,
    ))
}

/// Revoke a token
///
/// Upgrades that were started with the token continue.
#[utoipa::path(delete, path = "/v1/tokens/{name}", tag = "Tokens", params(("name" = String, Path)),
    responses((status = 204, description = "Revoked.")))]
async fn revoke_token(
    State(app): AppState,
    caller: Caller<may::Administer>,
    PathId(name): PathId<Name>,
) -> ApiResult<StatusCode> {
    app::tokens::revoke(&app, &caller, &name).await?;
    Ok(StatusCode::NO_CONTENT)
}
