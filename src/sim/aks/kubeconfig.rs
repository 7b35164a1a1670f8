//! The user's kubeconfig, with no working credential.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use super::auth::KUBERNETES_APPLICATION;
use super::documents;
use super::view::View;

/// With Entra it holds a command to run; without, what would be an administrator's token.
pub fn user_credential(view: View) -> Value {
    let (name, server) = (&view.cluster.name, view.subscription.site.address);
    let authority = BASE64_STANDARD.encode("simulated");
    let user = match documents::of(view.control_plane())["properties"].get("aadProfile") {
        None => "token: simulated".to_owned(),
        Some(_) => format!(
            "exec:
      apiVersion: client.authentication.k8s.io/v1beta1
      command: kubelogin
      args: [get-token, --server-id, {KUBERNETES_APPLICATION}]"
        ),
    };
    let kubeconfig = BASE64_STANDARD.encode(format!(
        "apiVersion: v1
kind: Config
current-context: {name}
clusters:
- name: {name}
  cluster:
    server: https://{server}
    certificate-authority-data: {authority}
contexts:
- name: {name}
  context:
    cluster: {name}
    user: clusterUser
users:
- name: clusterUser
  user:
    {user}
"
    ));
    json!({ "kubeconfigs": [{ "name": "clusterUser", "value": kubeconfig }] })
}
