//! The allowlist of calls to Azure Resource Manager, with the rate limit that each counts against.

use crate::vendors::transport::{Endpoint, Quota, Verb};

/// Do not raise this casually. From 2026-04-01 on, a pool's `nodeImageVersion` is writable, and
/// setting it starts a rollback.
const API_VERSION: &str = "api-version=2025-10-01";

const LISTS: Quota = Quota::per_minute("lists", 55, 400);
const POLLS: Quota = Quota::per_minute("polls", 110, 180).in_each_region();
/// The tightest limit: AKS allows one of these calls a second, with a burst of 60.
const OTHER: Quota = Quota::per_minute("other", 58, 45).in_each_region();
const WRITES: Quota = Quota::per_second("writes", 9, 150);

macro_rules! cluster {
    ($rest:literal) => {
        concat!("/subscriptions/{}/resourceGroups/{}/providers/Microsoft.ContainerService/managedClusters/{}", $rest)
    };
}

macro_rules! provider {
    ($rest:literal) => {
        concat!("/subscriptions/{}/providers/Microsoft.ContainerService", $rest)
    };
}

const fn get(path: &'static str, quota: &'static Quota) -> Endpoint {
    Endpoint::get(path).query(API_VERSION).counted_in(quota)
}

pub const CLUSTERS: Endpoint = get(provider!("/managedClusters"), &LISTS);
pub const VERSIONS: Endpoint = get(provider!("/locations/{}/kubernetesVersions"), &OTHER);
pub const OPERATION: Endpoint = get(provider!("/locations/{}/operations/{}"), &POLLS);
pub const CLUSTER: Endpoint = Endpoint::get(cluster!("")).query(API_VERSION);
pub const CLUSTER_UPGRADES: Endpoint = get(cluster!("/upgradeProfiles/default"), &OTHER);
pub const POOL: Endpoint = get(cluster!("/agentPools/{}"), &OTHER);
pub const POOL_UPGRADES: Endpoint = get(cluster!("/agentPools/{}/upgradeProfiles/default"), &OTHER);
pub const USER_CREDENTIAL: Endpoint =
    Endpoint::read_only_post(cluster!("/listClusterUserCredential"), &[])
        .query(API_VERSION)
        .counted_in(&OTHER);

pub const PUT_CLUSTER: Endpoint = Endpoint::replace(
    CLUSTER.path,
    &["properties.kubernetesVersion", "properties.agentPoolProfiles.orchestratorVersion"],
    NOT_SENT_WITH_CLUSTER,
)
.query(API_VERSION)
.counted_in(&WRITES);
pub const PUT_POOL: Endpoint = Endpoint::replace(
    POOL.path,
    &["properties.orchestratorVersion", "properties.osSKU"],
    NOT_SENT_WITH_POOL,
)
.query(API_VERSION)
.counted_in(&WRITES);
pub const NEWEST_IMAGE: Endpoint =
    Endpoint::write(Verb::Post, cluster!("/agentPools/{}/upgradeNodeImageVersion"), &[])
        .query(API_VERSION)
        .counted_in(&OTHER);

pub const ALLOWED: &[&Endpoint] = &[
    &CLUSTERS,
    &VERSIONS,
    &OPERATION,
    &CLUSTER,
    &CLUSTER_UPGRADES,
    &POOL,
    &POOL_UPGRADES,
    &USER_CREDENTIAL,
    &PUT_CLUSTER,
    &PUT_POOL,
    &NEWEST_IMAGE,
];

/// The paths of a pool's snapshot reference. A snapshot pins a version and an image, so it is left
/// out of any PUT that rolls the pool.
pub const SNAPSHOTS: [&str; 2] =
    ["properties.agentPoolProfiles.creationData", "properties.creationData"];

/// Left out of a cluster PUT: the read-only fields, the snapshots, and `servicePrincipalProfile`,
/// which AKS rejects if it is sent back.
const NOT_SENT_WITH_CLUSTER: &[&str] = &[
    "id",
    "name",
    "type",
    "systemData",
    "eTag",
    "identity.principalId",
    "identity.tenantId",
    "identity.userAssignedIdentities.*.clientId",
    "identity.userAssignedIdentities.*.principalId",
    "properties.provisioningState",
    "properties.powerState",
    "properties.maxAgentPools",
    "properties.currentKubernetesVersion",
    "properties.fqdn",
    "properties.privateFQDN",
    "properties.azurePortalFQDN",
    "properties.resourceUID",
    "properties.status.provisioningError",
    "properties.oidcIssuerProfile.issuerURL",
    "properties.networkProfile.loadBalancerProfile.effectiveOutboundIPs",
    "properties.networkProfile.natGatewayProfile.effectiveOutboundIPs",
    "properties.ingressProfile.webAppRouting.identity",
    "properties.addonProfiles.*.identity",
    "properties.podIdentityProfile.userAssignedIdentities.provisioningState",
    "properties.podIdentityProfile.userAssignedIdentities.provisioningInfo",
    "properties.privateLinkResources.privateLinkServiceID",
    "properties.agentPoolProfiles.eTag",
    "properties.agentPoolProfiles.provisioningState",
    "properties.agentPoolProfiles.currentOrchestratorVersion",
    "properties.agentPoolProfiles.nodeImageVersion",
    "properties.agentPoolProfiles.status.provisioningError",
    "properties.agentPoolProfiles.localDNSProfile.state",
    "properties.servicePrincipalProfile",
    SNAPSHOTS[0],
];

const NOT_SENT_WITH_POOL: &[&str] = &[
    "id",
    "name",
    "type",
    "properties.eTag",
    "properties.provisioningState",
    "properties.currentOrchestratorVersion",
    "properties.nodeImageVersion",
    "properties.status.provisioningError",
    "properties.localDNSProfile.state",
    SNAPSHOTS[1],
];
