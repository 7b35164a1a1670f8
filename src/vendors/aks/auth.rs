//! Access tokens from Microsoft Entra, for a client secret or a federated token file.

use std::sync::Arc;

use async_trait::async_trait;
use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;
use serde_json::Value;

use crate::{
    domain::{Origin, text::keyword},
    vendors::{
        BadAccount,
        ambient::Ambient,
        connector::Setup,
        tokens::{self, AccessTokens, Issued, Issuer},
        transport::{Call, Endpoint, Transport},
    },
};

const PUBLIC_LOGIN: &str = "https://login.microsoftonline.com";
/// The scope of the Entra application that every AKS cluster's API server accepts tokens for.
pub const KUBERNETES_SCOPE: &str = "6dae42f8-4368-4678-94ff-3960e28e3630/.default";

const TOKEN: Endpoint = Endpoint::read_only_post(
    "/{}/oauth2/v2.0/token",
    &[
        "grant_type",
        "scope",
        "client_id",
        "client_secret",
        "client_assertion",
        "client_assertion_type",
    ],
);

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Cloud {
    pub management: Origin,
    login: Origin,
    pub scope: String,
}

impl Cloud {
    pub fn of(setup: &Setup) -> Result<Self, BadAccount> {
        let bad = || {
            BadAccount::at(
                "/settings/cloud",
                r#"cloud must be public, us_government, china, or {"management": origin, "login": origin, "scope": text}"#,
            )
        };
        if let Some(own @ Value::Object(_)) = setup.settings.get("cloud") {
            let Self { management, login, scope } = Self::deserialize(own).map_err(|_| bad())?;
            setup.ensure_allowed("/settings/cloud/management", management.url())?;
            setup.ensure_allowed("/settings/cloud/login", login.url())?;
            if let Some(ambient) = setup.ambient()? {
                ambient.ensure_trusted("/settings/cloud/management", &management)?;
            }
            return Ok(Self::with_origins(
                setup,
                &management.to_string(),
                &login.to_string(),
                scope.trim(),
            ));
        }
        // The cloud names of the Azure CLI and of Terraform are accepted too.
        let name = keyword(setup.optional_setting("cloud")?.unwrap_or("public")).replace('_', "");
        let [management, login, scope] =
            match name.trim_start_matches("azure").trim_end_matches("cloud") {
                "public" | "" => [
                    "https://management.azure.com",
                    PUBLIC_LOGIN,
                    "https://management.azure.com/.default",
                ],
                "usgovernment" => [
                    "https://management.usgovcloudapi.net",
                    "https://login.microsoftonline.us",
                    "https://management.core.usgovcloudapi.net/.default",
                ],
                "china" => [
                    "https://management.chinacloudapi.cn",
                    "https://login.chinacloudapi.cn",
                    "https://management.chinacloudapi.cn/.default",
                ],
                _ => return Err(bad()),
            };
        Ok(Self::with_origins(setup, management, login, scope))
    }

    fn with_origins(setup: &Setup, management: &str, login: &str, scope: &str) -> Self {
        Self {
            management: setup.origin(management),
            login: setup.origin(login),
            scope: scope.to_owned(),
        }
    }
}

struct Application {
    login: Transport,
    tenant: String,
    scope: String,
    id: SecretString,
    credential: Credential,
}

enum Credential {
    Secret(SecretString),
    TokenFile(Ambient, String),
}

pub fn tokens(setup: &Setup, cloud: &Cloud, scope: &str) -> Result<Arc<AccessTokens>, BadAccount> {
    let (id, credential) = match setup.ambient()? {
        None => (setup.secret("client_id")?, Credential::Secret(setup.secret("client_secret")?)),
        Some(ambient) => {
            let [id, path] =
                ["AZURE_CLIENT_ID", "AZURE_FEDERATED_TOKEN_FILE"].map(|it| ambient.variable(it));
            let (id, path) = id.zip(path).ok_or_else(|| {
                BadAccount::at(
                    "/credentials/ambient",
                    "workload identity needs AZURE_CLIENT_ID and AZURE_FEDERATED_TOKEN_FILE in Kratchet's environment",
                )
            })?;
            // The federated token is meant for one login host. Any other host must be trusted
            // explicitly.
            let authority = ambient.variable("AZURE_AUTHORITY_HOST").unwrap_or(PUBLIC_LOGIN.into());
            if !authority.parse::<Origin>().is_ok_and(|it| it.serves(cloud.login.url())) {
                ambient.ensure_trusted("/settings/cloud", &cloud.login)?;
            }
            (id.into(), Credential::TokenFile(ambient, path))
        }
    };
    Ok(AccessTokens::from(Application {
        tenant: setup.id_setting("tenant_id", "the directory's id, a GUID")?,
        login: setup.transport(cloud.login.clone(), &[&TOKEN]),
        scope: scope.to_owned(),
        id,
        credential,
    }))
}

#[async_trait]
impl Issuer for Application {
    async fn issue(&self) -> Issued<SecretString> {
        let mut form = vec![
            ("grant_type", "client_credentials"),
            ("scope", &self.scope),
            ("client_id", self.id.expose_secret()),
        ];
        let (field, credential) = match &self.credential {
            Credential::Secret(secret) => ("client_secret", secret.clone()),
            Credential::TokenFile(ambient, path) => {
                form.push((
                    "client_assertion_type",
                    "urn:ietf:params:oauth:client-assertion-type:jwt-bearer",
                ));
                ("client_assertion", ambient.file(path).await?.into())
            }
        };
        let call = Call::new(&TOKEN, &[&self.tenant]).secret_form(&form, (field, &credential));
        tokens::exchange(&self.login, call).await
    }
}
