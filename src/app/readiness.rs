//! Runs a plan's readiness checks: those on the survey, the vendor's own, and the in-cluster
//! checks.

use secrecy::ExposeSecret;

use super::{App, Error, Result, support};
use crate::{
    checks::{self, ClusterClient, ReadError},
    domain::{Check, CheckCode, CheckStatus, Cluster, Goal, Plan, PlanImpact, Survey, Time},
    planner, store,
    vendors::{Kubeconfig, Vendor},
};

/// A client for the cluster's API server, or the reason why there is none. `None` if the
/// account has not enabled `in_cluster_checks`.
pub async fn cluster_client(
    app: &App,
    vendor: &dyn Vendor,
    cluster: &Cluster,
) -> sqlx::Result<Option<Result<ClusterClient, ReadError>>> {
    let Some(encrypted) = store::kubeconfigs::for_in_cluster_checks(&app.db, cluster.id).await?
    else {
        return Ok(None);
    };
    let decrypt = |encrypted| {
        let text = app.keyring.decrypt(&cluster.id.0.to_string(), &encrypted)?;
        let config = Kubeconfig::supplied(str::from_utf8(text.expose_secret()).ok()?).ok()?;
        app.connections.connector.ensure_allowed("", &config.server).ok().and(Some(config))
    };
    Ok(Some(match encrypted.map(decrypt) {
        Some(None) => Err(ReadError::Other(
            "The cluster's stored kubeconfig cannot be used: it is encrypted with a lost key, has a field that is not supported, or names a server that is no longer allowed. Upload it again to see which".into(),
        )),
        supplied => ClusterClient::connect(vendor, &cluster.vendor_ref, &cluster.observed, supplied.flatten()).await,
    }))
}

/// Runs every check for a plan. It fails if the database does, and with `Fault::Throttled` if a
/// check has to wait for the vendor, for Kratchet's rate limit or for the cluster's API server.
/// With `needs_verdict`, a check also waits for a finding that the vendor is still computing.
pub async fn run_checks(
    app: &App,
    vendor: &dyn Vendor,
    cluster: &Cluster,
    (goal, plan, survey): (&Goal, &Plan, &Survey),
    needs_verdict: bool,
    now: Time,
) -> Result<Vec<Check>> {
    let outlook = PlanImpact { needs_verdict, ..planner::checks::outlook(goal, plan, survey) };
    let dates = support::of_target(vendor, cluster, &outlook).await?;
    let mut all = planner::checks::of_survey(plan, survey, &outlook, dates.as_ref(), now);
    if outlook.is_idle() {
        return Ok(all);
    }
    let from_cluster = async {
        let not_enabled =
            || Err(ReadError::Other("The account does not have in_cluster_checks enabled".into()));
        let client = cluster_client(app, vendor, cluster).await?.unwrap_or_else(not_enabled);
        let checks = checks::run(client.as_ref(), &survey.observed, &outlook, now).await;
        checks.map_err(Error::Vendor)
    };
    let from_vendor = vendor.checks(&cluster.vendor_ref, &outlook);
    let (from_vendor, from_cluster) = tokio::join!(from_vendor, from_cluster);
    all.extend(from_vendor.map_err(Error::Vendor)?.into_iter().chain(from_cluster?));
    estimate_kubelet_skew(app, &mut all, cluster, survey, &outlook).await?;
    Ok(all)
}

/// If the kubelets' versions cannot be read, assumes that nodes outside the managed pools have
/// not been upgraded during Kratchet's hops since the last waiver. The skew check fails if that
/// would put them too far behind.
async fn estimate_kubelet_skew(
    app: &App,
    checks: &mut [Check],
    cluster: &Cluster,
    survey: &Survey,
    outlook: &PlanImpact,
) -> sqlx::Result<()> {
    let code = CheckCode::KubeletSkew;
    let unknown = checks.iter_mut().find(|it| (it.code, it.status) == (code, CheckStatus::Unknown));
    if let (Some(check), Some(nodes), Some(minors)) =
        (unknown, &survey.offers.outside_nodes, outlook.minors)
    {
        let identity = &survey.observed.identity;
        let hops = store::hops::since_waiver(&app.db, &cluster.vendor, identity, code).await?;
        if let Some(failure) = planner::outside_nodes::beyond_skew(check, nodes, &hops, minors) {
            *check = failure;
        }
    }
    Ok(())
}
