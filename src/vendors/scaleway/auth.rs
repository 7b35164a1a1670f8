//! Scaleway's authentication: the secret key in a header, with no signature.

use secrecy::{ExposeSecret, SecretString};

use crate::vendors::{
    BadAccount,
    connector::Setup,
    transport::{Sign, set_header},
};

pub struct AuthToken(pub SecretString);

impl Sign for AuthToken {
    fn sign(&self, request: &mut reqwest::Request) -> anyhow::Result<()> {
        set_header(request, "x-auth-token", self.0.expose_secret())
    }

    fn secrets(&self) -> Vec<&SecretString> {
        vec![&self.0]
    }
}

/// Scaleway's console shows the access key first, so people often paste that one.
pub fn secret_key(setup: &Setup) -> Result<SecretString, BadAccount> {
    let key = setup.secret("secret_key")?;
    if key.expose_secret().starts_with("SCW") {
        let detail =
            "this is an access key; give the secret key of the same API key, which is a UUID";
        return Err(BadAccount::at("/credentials/secret_key", detail));
    }
    Ok(key)
}
