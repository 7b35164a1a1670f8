//! Simulates STS: `GetCallerIdentity`, and the two actions that issue a role's temporary keys.

use axum::http::StatusCode;
use chrono::TimeDelta;
use uuid::Uuid;

use super::{
    ACCOUNT,
    errors::Error,
    iam::{Iam, Principal, ROLES},
};
use crate::sim::vendor::{Call, Reply};

const API_VERSION: &str = "2011-06-15";
const SHORTEST_SESSION: i64 = 900;
const LONGEST_SESSION: i64 = 3600;

#[derive(Clone, Copy, strum::Display, strum::EnumString)]
pub enum Action {
    GetCallerIdentity,
    AssumeRole,
    AssumeRoleWithWebIdentity,
}

pub fn serve(iam: &mut Iam, call: &Call, action: Action) -> Result<Reply, Error> {
    if call.form("Version").as_deref() != Some(API_VERSION) {
        let message = format!("Could not find operation {action} for that version");
        return Err(Error::bad_request("InvalidAction", message));
    }
    let result = match action {
        Action::GetCallerIdentity => {
            let Principal { arn, id } = iam.authenticate(call, "sts")?.principal;
            elements(&[("Arn", arn), ("UserId", id), ("Account", ACCOUNT)])
        }
        Action::AssumeRole => {
            iam.authenticate(call, "sts")?;
            assume(iam, call, action, call.form("ExternalId"))?
        }
        Action::AssumeRoleWithWebIdentity => {
            if call.form("WebIdentityToken").as_ref() != Some(&iam.web_identity_token) {
                let message = "The web identity token could not be validated.";
                return Err(Error::bad_request("InvalidIdentityToken", message));
            }
            // This action has no parameter for an external id.
            assume(iam, call, action, None)?
        }
    };
    let metadata = elements(&[("RequestId", &Uuid::new_v4().to_string())]);
    let content =
        elements(&[(&format!("{action}Result"), &result), ("ResponseMetadata", &metadata)]);
    Ok(xml(StatusCode::OK, &format!("{action}Response"), &content))
}

fn assume(
    iam: &mut Iam,
    call: &Call,
    action: Action,
    external_id: Option<String>,
) -> Result<String, Error> {
    let arn = call.form("RoleArn").ok_or_else(|| invalid("roleArn"))?;
    let name = call.form("RoleSessionName").filter(|name| is_session_name(name));
    let name = name.ok_or_else(|| invalid("roleSessionName"))?;
    let seconds = call
        .form("DurationSeconds")
        .map_or(Some(LONGEST_SESSION), |seconds| seconds.parse().ok())
        .filter(|seconds| (SHORTEST_SESSION..=LONGEST_SESSION).contains(seconds))
        .ok_or_else(|| invalid("durationSeconds"))?;
    let role = ROLES
        .iter()
        .find(|role| role.arn() == arn)
        .filter(|role| role.external_id.is_none() || role.external_id == external_id.as_deref())
        .ok_or_else(|| {
            let message = format!("Not authorized to perform: sts:{action} on resource: {arn}");
            Error::forbidden("AccessDenied", message)
        })?;

    let session = iam.assume(role, &name, TimeDelta::seconds(seconds));
    let key = &session.key;
    let user = elements(&[("AssumedRoleId", &key.owner.id), ("Arn", &key.owner.arn)]);
    let credentials = elements(&[
        ("AccessKeyId", &key.id),
        ("SecretAccessKey", &key.secret),
        ("SessionToken", &session.token),
        ("Expiration", &session.expiration()),
    ]);
    Ok(elements(&[("AssumedRoleUser", &user), ("Credentials", &credentials)]))
}

fn is_session_name(name: &str) -> bool {
    (2..=64).contains(&name.len())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || "_+=,.@-".contains(c))
}

fn invalid(parameter: &str) -> Error {
    let message = format!("Value at '{parameter}' failed to satisfy constraint");
    Error::bad_request("ValidationError", message)
}

fn elements(children: &[(&str, &str)]) -> String {
    children.iter().map(|(tag, content)| format!("\n<{tag}>{content}</{tag}>")).collect()
}

pub fn xml(status: StatusCode, root: &str, content: &str) -> Reply {
    let namespace = format!("https://sts.amazonaws.com/doc/{API_VERSION}/");
    Reply::text(status, "text/xml", format!("<{root} xmlns=\"{namespace}\">{content}\n</{root}>\n"))
}
