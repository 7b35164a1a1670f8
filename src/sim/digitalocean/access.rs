//! The two calls that give access to a cluster's API server. Both are GETs, but each creates a
//! token in the account.

use std::collections::HashMap;

use axum::http::StatusCode;
use chrono::{DateTime, TimeDelta, Utc};
use serde_json::{Value, json};

use super::{documents::timestamp, errors, new_token, setup::SignIn, view::View};
use crate::sim::{
    kubernetes::{self, User},
    model::Cluster,
    vendor::{Call, Reply},
};

const DEFAULT_LIFETIME: TimeDelta = TimeDelta::days(7);
const SIGN_IN_COMMAND: &str = "{apiVersion: client.authentication.k8s.io/v1beta1, command: doctl}";

struct Token {
    secret: String,
    lifetime: TimeDelta,
    expires_at: DateTime<Utc>,
}

impl Token {
    fn is_expired(&self) -> bool {
        self.expires_at <= Utc::now()
    }
}

/// Every token that was created, oldest first. They are keyed by cluster id, so a recreated cluster
/// accepts none of its predecessor's.
#[derive(Default)]
pub struct ClusterTokens(HashMap<String, Vec<Token>>);

impl ClusterTokens {
    pub fn kubeconfig(&mut self, call: &Call, view: View) -> Result<Reply, Reply> {
        let lifetime = requested_lifetime(call)?;
        let wants_token = call.query("type").is_some_and(|kind| kind == "token");
        let user = match view.setup.sign_in {
            SignIn::Certificate => User::Certificate,
            SignIn::SingleSignOn if !wants_token => User::Command(SIGN_IN_COMMAND),
            _ => User::Bearer(&self.create(view.cluster, lifetime).secret),
        };
        let text = kubernetes::kubeconfig(view.cluster, view.site, user);
        Ok(Reply::text(StatusCode::OK, "application/yaml", text))
    }

    pub fn credentials(&mut self, call: &Call, view: View) -> Result<Reply, Reply> {
        let (cluster, lifetime) = (view.cluster, requested_lifetime(call)?);
        let mut document = json!({
            "server": format!("https://{}", kubernetes::address(cluster, view.site)),
            "certificate_authority_data": kubernetes::certificate_authority(cluster),
            "client_certificate_data": null,
            "client_key_data": null,
        });
        if view.setup.sign_in == SignIn::Certificate {
            document["client_certificate_data"] = kubernetes::client_certificate(cluster).into();
            document["client_key_data"] = kubernetes::client_key(cluster).into();
            document["expires_at"] = timestamp(Utc::now() + DEFAULT_LIFETIME).into();
        } else {
            let token = self.create(cluster, lifetime);
            document["token"] = token.secret.as_str().into();
            document["expires_at"] = timestamp(token.expires_at).into();
        }
        Ok(Reply::ok(document))
    }

    pub fn accepts(&self, secret: &str, cluster: &Cluster) -> bool {
        self.of(cluster).any(|token| token.secret == secret && !token.is_expired())
    }

    pub fn expire_all(&mut self) {
        let now = Utc::now();
        self.0.values_mut().flatten().for_each(|token| token.expires_at = now);
    }

    /// The cluster's tokens for the control API, without their secrets.
    pub fn report(&self, cluster: &Cluster) -> Value {
        let describe = |token: &Token| {
            json!({
                "lifetime_seconds": token.lifetime.num_seconds(),
                "expired": token.is_expired(),
            })
        };
        self.of(cluster).map(describe).collect()
    }

    fn of(&self, cluster: &Cluster) -> impl Iterator<Item = &Token> {
        self.0.get(&cluster.id).into_iter().flatten()
    }

    fn create(&mut self, cluster: &Cluster, lifetime: TimeDelta) -> &Token {
        let tokens = self.0.entry(cluster.id.clone()).or_default();
        tokens.push(Token {
            secret: new_token("doo"),
            lifetime,
            expires_at: Utc::now() + lifetime,
        });
        &tokens[tokens.len() - 1]
    }
}

/// Zero means the default, as an absent value does.
fn requested_lifetime(call: &Call) -> Result<TimeDelta, Reply> {
    match call.query("expiry_seconds").map(|text| text.parse::<u32>()) {
        None | Some(Ok(0)) => Ok(DEFAULT_LIFETIME),
        Some(Ok(seconds)) => Ok(TimeDelta::seconds(seconds.into())),
        Some(Err(_)) => Err(errors::bad_parameter("expiry_seconds")),
    }
}
