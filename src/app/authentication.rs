//! From a bearer token, of any kind, to whom it stands for.

use aws_lc_rs::constant_time;
use secrecy::SecretString;

use super::{
    App, Error, Result,
    tokens::{ADMIN, hash},
};
use crate::{
    domain::{Actor, Identity, Role},
    oidc, store,
};

impl App {
    pub async fn authenticate(&self, secret: &SecretString) -> Result<Identity> {
        let hash = hash(secret);
        if constant_time::verify_slices_are_equal(&hash, &self.admin_token_hash).is_ok() {
            let (actor, roles) = (Actor::token(ADMIN), vec![Role::Admin]);
            return Ok(Identity { actor, roles, selector: None });
        }
        if oidc::is_jwt(secret) {
            return Ok(self.issuers.identify(secret).await?);
        }
        let token = store::tokens::find_unexpired(&self.db, &hash).await?;
        let token = token.ok_or(Error::UnknownToken)?;
        let actor = Actor::token(token.name.as_str());
        Ok(Identity { actor, roles: token.roles, selector: token.selector })
    }
}
