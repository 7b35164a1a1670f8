//! `kratchet plan` and `kratchet upgrade`.

use serde_json::json;

use crate::{
    cli::{
        consent::Consent,
        exit::Exit,
        follow::Following,
        service::{Answer, Service},
        views::Described,
    },
    contract::{Override, Plan, Timestamp, Upgrade, UpgradeRequest},
    domain::{Addons, CheckCode, ImageRequest, Name, Reason, Scope, Target, Version},
};

pub const EXIT_CODES: &str = "Exits with 0 if it succeeds, 1 on an error, 2 on wrong usage, 3 if it \
    is blocked, 4 if it fails or is cancelled, 5 if it needs attention, and 130 after Ctrl-C, which \
    leaves it going. `kratchet upgrades` lists and steers upgrades.";

#[derive(clap::Args)]
pub struct Wanted {
    /// The cluster's name
    cluster: Name,
    /// 1.34, 1.34.2, the vendor's spelling, latest-patch, next-minor or latest
    #[arg(long, value_name = "VERSION", required_unless_present = "image")]
    to: Option<Target>,
    /// latest, or the vendor's name for a node image
    #[arg(long)]
    image: Option<ImageRequest>,
    /// cluster, control-plane or node-pools [default: cluster]
    #[arg(long)]
    scope: Option<Scope>,
    /// Touch only this pool; may be repeated
    #[arg(long, alias = "pool", value_name = "NAME", value_delimiter = ',')]
    node_pool: Vec<String>,
    /// required or none [default: required]
    #[arg(long)]
    addons: Option<Addons>,
    /// Count versions in preview as offered
    #[arg(long)]
    allow_preview: bool,
    /// Take a hop of several minors, if the cluster is offered no smaller one
    #[arg(long)]
    allow_jump: bool,
    /// Refuse unless the control plane is within this version
    #[arg(long, value_name = "VERSION")]
    expect_version: Option<Version>,
    /// Refuse unless the plan is still the one with this hash
    #[arg(long, value_name = "HASH")]
    plan_hash: Option<String>,
    /// Start no step before this, such as 2030-01-31T22:00:00Z
    #[arg(long, value_name = "TIME")]
    not_before: Option<Timestamp>,
    /// For the audit trail
    #[arg(long, value_name = "TEXT")]
    reason: Option<Reason>,
    /// Accept that this check fails; may be repeated
    #[arg(long, value_name = "CHECK", value_delimiter = ',', requires = "reason")]
    waive: Vec<CheckCode>,
    /// Treat a check that is unknown like one that fails
    #[arg(long)]
    require_checks: bool,
    /// Pass this freeze, once a second person approves; may be repeated
    #[arg(long, value_name = "NAME", requires = "reason")]
    override_freeze: Vec<Name>,
    /// Start steps outside the windows, once a second person approves
    #[arg(long, requires = "reason")]
    override_windows: bool,
}

#[derive(clap::Args)]
pub struct Options {
    #[command(flatten)]
    wanted: Wanted,
    #[command(flatten)]
    consent: Consent,
    #[command(flatten)]
    following: Following,
}

impl Wanted {
    fn into_request(self) -> (Name, UpgradeRequest) {
        let passes = Override { freezes: self.override_freeze, windows: self.override_windows };
        let request = UpgradeRequest {
            version: self.to,
            image: self.image,
            scope: self.scope,
            node_pools: Some(self.node_pool).filter(|pools| !pools.is_empty()),
            addons: self.addons,
            allow_preview: self.allow_preview,
            allow_jump: self.allow_jump,
            expect_version: self.expect_version,
            plan_hash: self.plan_hash,
            not_before: self.not_before,
            reason: self.reason,
            waive: self.waive,
            require_checks: self.require_checks,
            r#override: Some(passes).filter(|it| it.windows || !it.freezes.is_empty()),
        };
        (self.cluster, request)
    }
}

async fn propose(
    service: &Service,
    cluster: &Name,
    request: &UpgradeRequest,
) -> anyhow::Result<Answer<Plan>> {
    service.client.post(&format!("/v1/clusters/{cluster}/plan"), &json!(request)).await
}

pub async fn plan(service: &Service, wanted: Wanted) -> anyhow::Result<Exit> {
    let (cluster, request) = wanted.into_request();
    let plan = propose(service, &cluster, &request).await?;
    service.show(&plan)?;
    Ok(if plan.blockers.is_empty() { Exit::Done } else { Exit::Blocked })
}

pub async fn run(service: &Service, options: Options) -> anyhow::Result<Exit> {
    let Options { wanted, consent, following } = options;
    let (cluster, mut request) = wanted.into_request();
    consent.ensure_repeatable(&request, request.plan_hash.is_some())?;
    let plan = propose(service, &cluster, &request).await?;
    if !plan.blockers.is_empty() {
        service.show(&plan)?;
        return Ok(Exit::Blocked);
    }
    let mut page = plan.page();
    page.gap();
    match plan.steps.is_empty() {
        true => service.narrate(&page)?,
        false => {
            consent.obtain(service, &page, &format!("Upgrade {cluster}? This cannot be undone."))?
        }
    }
    request.plan_hash = Some(plan.hash.clone());
    let path = format!("/v1/clusters/{cluster}/upgrades");
    following.start::<Upgrade>(service, &path, &json!(request)).await
}
