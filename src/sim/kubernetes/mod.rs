//! A simulated cluster's Kubernetes API server. It serves only what the in-cluster checks read.

mod contents;
mod karpenter;
mod objects;
mod outside;
mod server;

use std::{net::SocketAddr, sync::Arc};

use base64::prelude::{BASE64_STANDARD, Engine};
pub use contents::Contents;
pub use objects::{Registration, answer};
pub use server::Server;

use super::{model::Cluster, vendor::Site};

#[derive(Debug, Clone)]
pub struct Kubernetes {
    pub server: Arc<Server>,
    pub contents: Contents,
}

/// How the user in a kubeconfig authenticates.
pub enum User<'a> {
    Certificate,
    /// The cluster's standing administrator token.
    Token,
    /// A token of the vendor's own making.
    Bearer(&'a str),
    /// The text of an `exec` section.
    Command(&'a str),
}

/// The address of the cluster's API server. A cluster without one gets the simulator's own address,
/// where a TLS handshake fails.
pub fn address(cluster: &Cluster, site: Site) -> SocketAddr {
    cluster.kubernetes.as_ref().map_or(site.address, |it| it.server.address)
}

pub fn certificate_authority(cluster: &Cluster) -> String {
    secret(cluster, |server| &server.certificate_authority)
}

pub fn client_certificate(cluster: &Cluster) -> String {
    secret(cluster, |server| &server.client_certificate)
}

pub fn client_key(cluster: &Cluster) -> String {
    secret(cluster, |server| &server.client_key)
}

fn secret(cluster: &Cluster, part: fn(&Server) -> &String) -> String {
    BASE64_STANDARD.encode(cluster.kubernetes.as_ref().map_or("simulated", |it| part(&it.server)))
}

pub fn kubeconfig(cluster: &Cluster, site: Site, user: User) -> String {
    let (name, server, certificate_authority) =
        (&cluster.name, address(cluster, site), certificate_authority(cluster));
    let user = match user {
        User::Certificate => format!(
            "client-certificate-data: {}\n    client-key-data: {}",
            client_certificate(cluster),
            client_key(cluster)
        ),
        User::Token => format!(
            "token: {}",
            cluster.kubernetes.as_ref().map_or("simulated", |it| &it.server.token)
        ),
        User::Bearer(token) => format!("token: {token}"),
        User::Command(exec) => format!("exec: {exec}"),
    };
    format!(
        "apiVersion: v1
kind: Config
current-context: admin@{name}
clusters:
- name: cluster-{name}
  cluster:
    server: https://{server}
    certificate-authority-data: {certificate_authority}
contexts:
- name: admin@{name}
  context:
    cluster: cluster-{name}
    user: admin
users:
- name: admin
  user:
    {user}
"
    )
}
