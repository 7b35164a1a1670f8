//! Runs a plan's readiness checks: those on the survey, the vendor's own, and the in-cluster
//! checks.

use secrecy::ExposeSecret;

use super::{App, Error, Result, support};
use crate::{
    checks::{self, ClusterClient, ReadError},
    domain::{
        Check, CheckCode, CheckStatus, Cluster, Goal, NodeCensus, Observation, Plan, PlanImpact,
        Survey, Time,
    },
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
        let is_allowed = |url| app.connections.connector.ensure_allowed("", url).is_ok();
        [&config.server].into_iter().chain(&config.proxy).all(is_allowed).then(|| config.clone())
    };
    Ok(Some(match encrypted.map(decrypt) {
        Some(None) => Err(ReadError::Other(
            "The cluster's stored kubeconfig cannot be used: it is encrypted with a lost key, has a field that is not supported, or names a server that is no longer allowed. Upload it again to see which".into(),
        )),
        supplied => ClusterClient::connect(vendor, &cluster.vendor_ref, &cluster.observed, supplied.flatten()).await,
    }))
}

/// Counts the nodes outside the vendor's pools. `None` if the account has not enabled
/// `in_cluster_checks`. It fails if the database does, or if the read is throttled.
pub async fn take_census(
    app: &App,
    vendor: &dyn Vendor,
    cluster: &Cluster,
    observed: &Observation,
    now: Time,
) -> Result<Option<NodeCensus>> {
    let client = cluster_client(app, vendor, cluster).await?;
    census_through(client.as_ref(), cluster, observed, now).await
}

pub(super) async fn census_through(
    client: Option<&Result<ClusterClient, ReadError>>,
    cluster: &Cluster,
    observed: &Observation,
    now: Time,
) -> Result<Option<NodeCensus>> {
    let Some(client) = client else { return Ok(None) };
    let census =
        checks::take_census(client.as_ref(), observed, cluster.outside_nodes.as_ref(), now);
    Box::pin(census).await.map_err(Error::Vendor)
}

pub struct Readiness {
    pub checks: Vec<Check>,
    pub outside_nodes: Option<NodeCensus>,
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
) -> Result<Readiness> {
    let impact = PlanImpact { needs_verdict, ..planner::checks::impact(goal, plan, survey) };
    let dates = support::of_target(vendor, cluster, &impact).await?;
    let mut all = planner::checks::of_survey(plan, survey, &impact, dates.as_ref(), now);
    let observed = &survey.observed;
    if impact.is_idle() {
        let outside_nodes = take_census(app, vendor, cluster, observed, now).await?;
        return Ok(Readiness { checks: all, outside_nodes });
    }
    let from_cluster = async {
        let client = cluster_client(app, vendor, cluster).await?;
        let not_enabled =
            ReadError::Other("The account does not have in_cluster_checks enabled".into());
        let usable = client.as_ref().map_or(Err(&not_enabled), Result::as_ref);
        let checks = Box::pin(checks::run(usable, observed, &impact, &app.addon_ranges, now));
        let (checks, census) =
            tokio::join!(checks, census_through(client.as_ref(), cluster, observed, now));
        Ok::<_, Error>((checks.map_err(Error::Vendor)?, census?))
    };
    let from_vendor = vendor.checks(&cluster.vendor_ref, &impact);
    let (from_vendor, from_cluster) = tokio::join!(from_vendor, from_cluster);
    all.extend(from_vendor.map_err(Error::Vendor)?);
    let (from_cluster, outside_nodes) = from_cluster?;
    all.extend(from_cluster);
    if !impact.waits_for_outside_nodes {
        estimate_kubelet_skew(app, &mut all, cluster, survey, &impact).await?;
    }
    Ok(Readiness { checks: all, outside_nodes })
}

/// If the kubelets' versions cannot be read, assumes that nodes outside the managed pools have
/// not been upgraded during Kratchet's hops since the last waiver. The skew check fails if that
/// would put them too far behind.
async fn estimate_kubelet_skew(
    app: &App,
    checks: &mut [Check],
    cluster: &Cluster,
    survey: &Survey,
    impact: &PlanImpact,
) -> sqlx::Result<()> {
    let code = CheckCode::KubeletSkew;
    let unknown = checks.iter_mut().find(|it| (it.code, it.status) == (code, CheckStatus::Unknown));
    if let (Some(check), Some(nodes), Some(minors)) =
        (unknown, &survey.offers.outside_nodes, impact.minors)
    {
        let identity = &survey.observed.identity;
        let hops = store::hops::since_waiver(&app.db, &cluster.vendor, identity, code).await?;
        if let Some(failure) = planner::outside_nodes::beyond_skew(check, nodes, &hops, minors) {
            *check = failure;
        }
    }
    Ok(())
}
