//! The user's kubeconfig.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use super::{auth::KUBERNETES_APPLICATION, documents, view::View};
use crate::sim::kubernetes;

/// The response to `listClusterUserCredential`. With Entra integration, the kubeconfig runs
/// `kubelogin`. Without it, the kubeconfig holds an administrator's token.
pub fn user_credential(view: View) -> Value {
    let command = format!(
        "{{apiVersion: client.authentication.k8s.io/v1beta1, command: kubelogin, args: [get-token, --server-id, {KUBERNETES_APPLICATION}]}}"
    );
    let user = match documents::of(view.control_plane())["properties"].get("aadProfile") {
        None => kubernetes::User::Token,
        Some(_) => kubernetes::User::Command(&command),
    };
    let kubeconfig =
        BASE64_STANDARD.encode(kubernetes::kubeconfig(view.cluster, view.subscription.site, user));
    json!({ "kubeconfigs": [{ "name": "clusterUser", "value": kubeconfig }] })
}
