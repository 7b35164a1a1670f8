//! The two ways in which a pod on EKS gets a role without a stored key: a web identity token, and
//! EKS Pod Identity.

use axum::http::StatusCode;
use chrono::TimeDelta;
use serde_json::json;

use super::{
    ACCOUNT,
    iam::{Iam, OWN_ROLE},
};
use crate::sim::vendor::{Call, Reply, Site, WorkloadIdentity};

pub const AGENT_PATH: &str = "/eks-pod-identity/v1/credentials";
const POD_SESSION: TimeDelta = TimeDelta::hours(6);

pub fn identities(iam: &Iam, site: Site) -> Vec<WorkloadIdentity> {
    let agent = site.origin() + AGENT_PATH;
    vec![
        WorkloadIdentity {
            kind: "web_identity",
            environment: [("AWS_ROLE_ARN", OWN_ROLE.arn())].into(),
            files: [("AWS_WEB_IDENTITY_TOKEN_FILE", iam.web_identity_token.clone())].into(),
        },
        WorkloadIdentity {
            kind: "pod_identity",
            environment: [("AWS_CONTAINER_CREDENTIALS_FULL_URI", agent)].into(),
            files: [("AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE", iam.pod_identity_token.clone())]
                .into(),
        },
    ]
}

/// The Pod Identity agent expects the token alone in `Authorization`, without `Bearer`.
pub fn serve_agent(iam: &mut Iam, call: &Call) -> Reply {
    if call.header("authorization") != Some(&iam.pod_identity_token) {
        let message = "InvalidTokenException: The service account token is not valid.\n";
        return Reply::text(StatusCode::BAD_REQUEST, "text/plain", message.to_owned());
    }
    let session = iam.assume(&OWN_ROLE, "eks-pod", POD_SESSION);
    Reply::ok(json!({
        "AccessKeyId": session.key.id,
        "SecretAccessKey": session.key.secret,
        "Token": session.token,
        "AccountId": ACCOUNT,
        "Expiration": session.expiration(),
    }))
}
