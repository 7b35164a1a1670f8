//! Who is asking.

use std::sync::Arc;

use axum::{
    Json,
    extract::{FromRequestParts, State},
    http::{HeaderMap, StatusCode, header, request::Parts},
};
use secrecy::SecretString;
use utoipa_axum::routes;

use super::{Answer, ApiError, AppState, Routes};
use crate::{
    app::App,
    contract::Identity,
    domain::{Caller, Permission, text::listed},
};

pub fn routes() -> Routes {
    Routes::new().routes(routes!(get_identity))
}

/// A token that is yet to be checked.
pub struct Bearer(SecretString);

impl<S: Sync> FromRequestParts<S> for Bearer {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Answer<Self> {
        Self::of(&parts.headers)
    }
}

impl Bearer {
    pub fn of(headers: &HeaderMap) -> Answer<Self> {
        let header = headers.get(header::AUTHORIZATION).and_then(|it| it.to_str().ok());
        match header.and_then(|it| it.split_once(' ')) {
            Some((scheme, secret)) if scheme.eq_ignore_ascii_case("bearer") => {
                Ok(Self(secret.trim().into()))
            }
            _ => Err(ApiError::new(
                StatusCode::UNAUTHORIZED,
                "unauthorized",
                "Send a token, as: Authorization: Bearer <token>",
            )),
        }
    }

    pub fn secret(&self) -> &SecretString {
        &self.0
    }

    pub async fn caller<P: Permission>(&self, app: &App) -> Answer<Caller<P>> {
        Caller::admit(app.authenticate(&self.0).await?).ok_or_else(|| {
            let detail = format!("This needs one of the roles: {}.", listed(P::ROLES));
            ApiError::new(StatusCode::FORBIDDEN, "forbidden", detail)
        })
    }
}

impl<P: Permission> FromRequestParts<Arc<App>> for Caller<P> {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, app: &Arc<App>) -> Answer<Self> {
        Bearer::from_request_parts(parts, app).await?.caller(app).await
    }
}

/// See whom a token stands for
#[utoipa::path(get, path = "/v1/whoami", tag = "Tokens",
    responses((status = 200, description = "As the audit trail names the caller, and what it may do.", body = Identity)))]
async fn get_identity(State(app): AppState, bearer: Bearer) -> Answer<Json<Identity>> {
    Ok(Json(app.authenticate(&bearer.0).await?.into()))
}
