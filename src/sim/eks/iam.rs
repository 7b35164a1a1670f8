//! The account's IAM user and roles, their access keys, and the authentication of signed calls.

use std::collections::HashMap;

use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD, Engine};
use chrono::{DateTime, SecondsFormat, TimeDelta, Utc};
use uuid::Uuid;

use super::{
    ACCOUNT,
    errors::Error,
    sigv4::{self, SESSION_HEADER, Signature},
};
use crate::sim::vendor::Call;

pub const EXPIRED: &str = "ExpiredTokenException";
pub const OWN_ROLE: Role = Role { name: "kratchet", external_id: None };
pub const ROLES: [Role; 2] =
    [OWN_ROLE, Role { name: "partner", external_id: Some("sim-external-id") }];

pub struct Role {
    pub name: &'static str,
    pub external_id: Option<&'static str>,
}

impl Role {
    pub fn arn(&self) -> String {
        format!("arn:aws:iam::{ACCOUNT}:role/{}", self.name)
    }
}

pub struct Iam {
    pub user: AccessKey,
    /// The service account tokens that a pod would find in files.
    pub web_identity_token: String,
    pub pod_identity_token: String,
    sessions: HashMap<String, Session>,
}

pub struct AccessKey {
    pub id: String,
    pub secret: String,
    pub owner: Principal,
}

pub struct Principal {
    pub arn: String,
    pub id: String,
}

pub struct Session {
    pub key: AccessKey,
    pub token: String,
    expires: DateTime<Utc>,
}

impl Session {
    pub fn expiration(&self) -> String {
        self.expires.to_rfc3339_opts(SecondsFormat::Secs, true)
    }
}

pub struct Caller<'a> {
    pub principal: &'a Principal,
    pub region: String,
}

impl Iam {
    pub fn new() -> Iam {
        let arn = format!("arn:aws:iam::{ACCOUNT}:user/upgrader");
        Iam {
            user: AccessKey::new("AKIA", Principal { arn, id: "AIDASIMULATEDUSER".to_owned() }),
            web_identity_token: format!("sim-web-identity-{}", Uuid::new_v4()),
            pod_identity_token: format!("sim-pod-identity-{}", Uuid::new_v4()),
            sessions: HashMap::new(),
        }
    }

    pub fn assume(&mut self, role: &Role, session_name: &str, lifetime: TimeDelta) -> &Session {
        let owner = Principal {
            arn: format!("arn:aws:sts::{ACCOUNT}:assumed-role/{}/{session_name}", role.name),
            id: format!("AROASIMULATEDROLE:{session_name}"),
        };
        let key = AccessKey::new("ASIA", owner);
        let entry = self.sessions.entry(key.id.clone());
        entry.or_insert(Session { key, token: random_text(100), expires: Utc::now() + lifetime })
    }

    /// Expires the sessions but keeps them, because an expired key and an unknown key get different
    /// errors.
    pub fn expire_sessions(&mut self) {
        self.sessions.values_mut().for_each(|session| session.expires = DateTime::UNIX_EPOCH);
    }

    /// Whether `token` is a valid bearer token for the cluster's API server. Such a token is a
    /// presigned STS `GetCallerIdentity` URL whose signature covers the cluster's name.
    pub fn is_valid_cluster_token(&self, token: &str, cluster: &str) -> bool {
        let url =
            token.strip_prefix("k8s-aws-v1.").and_then(|it| BASE64_URL_SAFE_NO_PAD.decode(it).ok());
        let call = url.and_then(|url| sigv4::presigned_call(&url, ("x-k8s-aws-id", cluster)));
        call.is_some_and(|call| {
            call.query("Action").as_deref() == Some("GetCallerIdentity")
                && self.authenticate(&call, "sts").is_ok()
        })
    }

    pub fn authenticate(&self, call: &Call, service: &str) -> Result<Caller<'_>, Error> {
        let (signature, now) = (Signature::of(call)?, Utc::now());
        let session = self.sessions.get(signature.key_id);
        let key = session.map_or(&self.user, |session| &session.key);
        let token = session.map(|session| session.token.as_str());
        if key.id != signature.key_id || call.header(SESSION_HEADER) != token {
            let message = "The security token included in the request is invalid.";
            return Err(Error::forbidden("UnrecognizedClientException", message));
        }
        signature.verify(call, service, &key.secret, now)?;
        if session.is_some_and(|session| session.expires <= now) {
            let message = "The security token included in the request is expired";
            return Err(Error::forbidden(EXPIRED, message));
        }
        Ok(Caller { principal: &key.owner, region: signature.region.to_owned() })
    }
}

impl AccessKey {
    fn new(prefix: &str, owner: Principal) -> AccessKey {
        let id = format!("{prefix}{:016X}", fastrand::u64(..));
        AccessKey { id, secret: random_text(30), owner }
    }
}

fn random_text(bytes: usize) -> String {
    let random = std::iter::repeat_with(Uuid::new_v4).flat_map(Uuid::into_bytes);
    BASE64_STANDARD.encode(random.take(bytes).collect::<Vec<_>>())
}
