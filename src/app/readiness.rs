//! Running a plan's checks.

use secrecy::ExposeSecret;

use super::{App, Error, Result, support};
use crate::{
    checks::{self, Inside, Unseen},
    domain::{Check, CheckCode, CheckStatus, Cluster, Goal, Outlook, Plan, Survey, Time},
    planner, store,
    vendors::{Kubeconfig, Vendor},
};

impl App {
    /// `None` without the account's consent.
    pub async fn look_inside(
        &self,
        vendor: &dyn Vendor,
        cluster: &Cluster,
    ) -> sqlx::Result<Option<Result<Inside, Unseen>>> {
        let Some(sealed) = store::kubeconfigs::if_consented(&self.db, cluster.id).await? else {
            return Ok(None);
        };
        let open = |sealed| {
            let text = self.keyring.open(&cluster.id.0.to_string(), &sealed)?;
            let config = Kubeconfig::supplied(str::from_utf8(text.expose_secret()).ok()?).ok()?;
            self.connections.connector.ensure_allowed("", &config.server).ok().and(Some(config))
        };
        Ok(Some(match sealed.map(open) {
            Some(None) => Err(Unseen::Because(
                "The cluster's kubeconfig is sealed with a lost key, has a field that is not supported, or names a server that is no longer allowed. Put it again to see which".into(),
            )),
            supplied => Inside::enter(vendor, &cluster.vendor_ref, &cluster.observed, supplied.flatten()).await,
        }))
    }

    /// It fails with the database, and with `Fault::Throttled` when any check has to wait: for the
    /// vendor, for our own quota or for the cluster's API server. With `needs_verdict`, a check also
    /// waits for a finding that the vendor is still working out.
    pub async fn run_checks(
        &self,
        vendor: &dyn Vendor,
        cluster: &Cluster,
        (goal, plan, survey): (&Goal, &Plan, &Survey),
        needs_verdict: bool,
        now: Time,
    ) -> Result<Vec<Check>> {
        let outlook = Outlook { needs_verdict, ..planner::checks::outlook(goal, plan, survey) };
        let dates = support::of_target(vendor, cluster, &outlook).await?;
        let mut all = planner::checks::of_survey(plan, survey, &outlook, dates.as_ref(), now);
        if outlook.is_idle() {
            return Ok(all);
        }
        let from_inside = async {
            let no_consent =
                || Err(Unseen::Because("The account does not have in_cluster_checks".into()));
            let inside = self.look_inside(vendor, cluster).await?.unwrap_or_else(no_consent);
            let checks = checks::run(inside.as_ref(), &survey.observed, &outlook, now).await;
            checks.map_err(Error::Vendor)
        };
        let from_vendor = vendor.checks(&cluster.vendor_ref, &outlook);
        let (from_vendor, from_inside) = tokio::join!(from_vendor, from_inside);
        all.extend(from_vendor.map_err(Error::Vendor)?.into_iter().chain(from_inside?));
        self.allow_for_unseen_nodes(&mut all, cluster, survey, &outlook).await?;
        Ok(all)
    }

    /// Kubelets that cannot be read are taken to be as far behind as Kratchet may have left them.
    async fn allow_for_unseen_nodes(
        &self,
        checks: &mut [Check],
        cluster: &Cluster,
        survey: &Survey,
        outlook: &Outlook,
    ) -> sqlx::Result<()> {
        let code = CheckCode::KubeletSkew;
        let unknown =
            checks.iter_mut().find(|it| (it.code, it.status) == (code, CheckStatus::Unknown));
        if let (Some(check), Some(nodes), Some(minors)) =
            (unknown, &survey.offers.outside_nodes, outlook.minors)
        {
            let identity = &survey.observed.identity;
            let hops = store::hops::since_waiver(&self.db, &cluster.vendor, identity, code).await?;
            if let Some(failure) = planner::outside_nodes::beyond_skew(check, nodes, &hops, minors)
            {
                *check = failure;
            }
        }
        Ok(())
    }
}
