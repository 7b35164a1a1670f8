//! Authentication without a key: the GCE metadata server, and workload identity federation with an
//! external identity provider.

use std::collections::{BTreeMap, HashMap};

use axum::http::StatusCode;
use chrono::Utc;
use serde_json::{Value, json};
use uuid::Uuid;

use super::{
    PROJECT_NUMBER,
    auth::{EMAIL, ServiceAccount},
    errors,
};
use crate::sim::vendor::{Call, Reply, Site, WorkloadIdentity};

const SUBJECT_TOKEN_PATH: &str = "/identity-provider/gke/token";
const STS_PATH: &str = "/v1/token";
const DEFAULT_SCOPE: &str = "https://www.googleapis.com/auth/cloud-platform";
const GRANT_TYPE: &str = "urn:ietf:params:oauth:grant-type:token-exchange";
const SUBJECT_TOKEN_TYPE: &str = "urn:ietf:params:oauth:token-type:jwt";
const ACCESS_TOKEN_TYPE: &str = "urn:ietf:params:oauth:token-type:access_token";
const SUBJECT_TOKEN_SECONDS: i64 = 300;

#[derive(Debug, Clone, Copy)]
pub enum Endpoint<'a> {
    /// Holds the path under `/computeMetadata/v1/`.
    Metadata(&'a str),
    SubjectToken,
    Sts,
}

impl<'a> Endpoint<'a> {
    pub fn of(call: &'a Call) -> Option<Endpoint<'a>> {
        match (call.method.as_str(), call.uri.path()) {
            ("POST", STS_PATH) => Some(Endpoint::Sts),
            ("GET", SUBJECT_TOKEN_PATH) => Some(Endpoint::SubjectToken),
            ("GET", path) => path.strip_prefix("/computeMetadata/v1/").map(Endpoint::Metadata),
            _ => None,
        }
    }
}

/// The platform that a workload runs on, which acts as its identity provider.
pub struct Platform {
    site: Site,
    /// The bearer token that the identity provider requires before it issues a subject token.
    request_token: String,
    /// When each subject token expires, as a Unix time.
    subject_tokens: HashMap<String, i64>,
}

impl Platform {
    pub fn new(site: Site) -> Platform {
        let request_token = Uuid::new_v4().simple().to_string();
        Platform { site, request_token, subject_tokens: HashMap::new() }
    }

    pub fn expire_tokens(&mut self) {
        self.subject_tokens.clear();
    }

    pub fn identities(&self) -> Vec<WorkloadIdentity> {
        let metadata = WorkloadIdentity {
            kind: "metadata",
            environment: [("GCE_METADATA_HOST", self.site.address.to_string())].into(),
            files: BTreeMap::new(),
        };
        let external_account = WorkloadIdentity {
            kind: "external_account",
            environment: BTreeMap::new(),
            files: [("GOOGLE_APPLICATION_CREDENTIALS", self.external_account().to_string())].into(),
        };
        vec![metadata, external_account]
    }

    fn external_account(&self) -> Value {
        json!({
            "type": "external_account",
            "audience": audience(),
            "subject_token_type": SUBJECT_TOKEN_TYPE,
            "token_url": self.site.origin() + STS_PATH,
            "credential_source": {
                "url": self.site.origin() + SUBJECT_TOKEN_PATH,
                "headers": { "Authorization": format!("Bearer {}", self.request_token) },
                "format": { "type": "json", "subject_token_field_name": "value" },
            },
        })
    }

    pub fn serve(
        &mut self,
        endpoint: Endpoint,
        call: &Call,
        account: &mut ServiceAccount,
    ) -> Result<Reply, Reply> {
        match endpoint {
            Endpoint::Metadata(path) => {
                Ok(metadata(path, call, account).header("metadata-flavor", "Google"))
            }
            Endpoint::SubjectToken => self.issue_subject_token(call),
            Endpoint::Sts => self.exchange(call, account),
        }
    }

    fn issue_subject_token(&mut self, call: &Call) -> Result<Reply, Reply> {
        if call.bearer() != Some(&self.request_token) {
            return Err(plain(StatusCode::UNAUTHORIZED, "The request token is missing or wrong."));
        }
        let now = Utc::now().timestamp();
        let token = format!("sim-subject-{}", Uuid::new_v4().simple());
        self.subject_tokens.retain(|_, expires| *expires > now);
        self.subject_tokens.insert(token.clone(), now + SUBJECT_TOKEN_SECONDS);
        Ok(Reply::ok(json!({ "value": token })))
    }

    fn exchange(&self, call: &Call, account: &mut ServiceAccount) -> Result<Reply, Reply> {
        let refuse = |error, why: &str| errors::oauth(StatusCode::BAD_REQUEST, error, why);
        for (field, expected, error) in [
            ("grant_type", GRANT_TYPE, "unsupported_grant_type"),
            ("audience", &audience(), "invalid_target"),
            ("subject_token_type", SUBJECT_TOKEN_TYPE, "invalid_request"),
            ("requested_token_type", ACCESS_TOKEN_TYPE, "invalid_request"),
        ] {
            if call.form(field).as_deref() != Some(expected) {
                return Err(refuse(error, &format!("Invalid value for \"{field}\".")));
            }
        }
        let expires = call.form("subject_token").and_then(|token| self.subject_tokens.get(&token));
        if expires.is_none_or(|expires| *expires <= Utc::now().timestamp()) {
            return Err(refuse("invalid_grant", "The subject token is unknown or has expired."));
        }
        let scope = call.form("scope").filter(|scope| !scope.is_empty());
        let scope = scope.ok_or_else(|| refuse("invalid_request", "Scope(s) must be provided."))?;
        let mut answer = account.issue(scope);
        answer["issued_token_type"] = ACCESS_TOKEN_TYPE.into();
        Ok(Reply::ok(answer))
    }
}

fn metadata(path: &str, call: &Call, account: &mut ServiceAccount) -> Reply {
    if call.header("metadata-flavor") != Some("Google") {
        return plain(
            StatusCode::FORBIDDEN,
            "Missing required header \"Metadata-Flavor\": \"Google\"",
        );
    }
    match path.strip_prefix("instance/service-accounts/").and_then(|rest| rest.split_once('/')) {
        Some(("default" | EMAIL, "token")) => {
            let scopes = call.query("scopes").unwrap_or(DEFAULT_SCOPE.to_owned());
            Reply::ok(account.issue(scopes.replace(',', " ")))
        }
        // Google's libraries read the service account's details before they request a token.
        Some(("default" | EMAIL, "")) => {
            Reply::ok(json!({ "aliases": ["default"], "email": EMAIL, "scopes": [DEFAULT_SCOPE] }))
        }
        _ => plain(StatusCode::NOT_FOUND, "Not Found"),
    }
}

fn audience() -> String {
    format!(
        "//iam.googleapis.com/projects/{PROJECT_NUMBER}/locations/global\
         /workloadIdentityPools/sim-pool/providers/sim-provider"
    )
}

fn plain(status: StatusCode, text: &str) -> Reply {
    Reply::text(status, "text/plain", format!("{text}\n"))
}
