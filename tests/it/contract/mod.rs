//! What every vendor must do. A new vendor is one more `Subject` here.

mod faults;
mod outsiders;
mod switches;
mod targets;

use crate::rig::*;

/// A vendor, and its cluster from the rig.
pub struct Subject {
    pub cluster: fn() -> Value,
    /// The cluster's version at the start, after a patch, after one hop and after two.
    pub start: &'static str,
    pub patch: &'static str,
    pub next_minor: &'static str,
    pub latest: &'static str,
    /// Whether the vendor names a patch version before the cluster is upgraded to it.
    pub names_patches: bool,
    /// How many writes roll the two pools after one hop.
    pub pool_writes: usize,
    /// Whether pools are rolled for each hop, rather than once at the end.
    pub rolls_for_each_hop: bool,
    /// Whether the vendor can show that a write never arrived.
    pub proves_absence: bool,
    /// Whether the vendor reports that an operation has failed.
    pub reports_failure: bool,
    /// Whether the vendor has a call that finishes work which stopped half way.
    pub resumes: bool,
    /// Whether a new minor needs the newest patch. The rig's cluster is then offered no patch.
    pub patch_comes_first: bool,
    /// A count in `pace` that the vendor accepts, if it has a pace and a rollback.
    pub pace: Option<&'static str>,
    /// Simulator switches and values that change how an upgrade goes. The suite skips them, and
    /// each has a test of its own.
    pub tested_separately: &'static [(&'static str, &'static str)],
    /// Switches and values under which a roll that someone else started does not show at times.
    pub hides_outside_work: &'static [(&'static str, &'static str)],
}

pub const AKS: Subject = Subject {
    cluster: aks,
    start: "1.33.4",
    patch: "1.33.6",
    next_minor: "1.34.2",
    latest: "1.35.1",
    rolls_for_each_hop: true,
    ..GKE
};

pub const DIGITALOCEAN: Subject = Subject {
    // A cluster that stays `upgrading` is only waited for, which the switches' own tests cover.
    cluster: || with(digitalocean(), json!({"switches": {"status_after_failure": "running"}})),
    start: "1.33.4-do.1",
    patch: "1.33.6-do.0",
    next_minor: "1.34.2-do.0",
    latest: "1.35.1-do.2",
    resumes: false,
    patch_comes_first: true,
    tested_separately: &[],
    hides_outside_work: &[
        ("status_while_upgrading", "appears_late"),
        ("status_while_upgrading", "ends_early"),
    ],
    ..VULTR
};

pub const EKS: Subject = Subject {
    cluster: eks,
    start: "1.33",
    patch: "1.33",
    next_minor: "1.34",
    latest: "1.35",
    names_patches: false,
    pace: Some("max_unavailable"),
    ..AKS
};

pub const GKE: Subject = Subject {
    cluster: gke,
    start: "1.33.4-gke.900",
    patch: "1.33.6-gke.400",
    next_minor: "1.34.2-gke.700",
    latest: "1.35.1-gke.200",
    names_patches: true,
    pool_writes: 2,
    rolls_for_each_hop: false,
    proves_absence: true,
    reports_failure: true,
    resumes: true,
    patch_comes_first: false,
    pace: Some("max_surge"),
    tested_separately: &[],
    hides_outside_work: &[],
};

pub const OVH: Subject = Subject {
    // An error status makes the upgrade need attention at once, which OVH's own tests cover.
    cluster: || with(ovh(), json!({"switches": {"status_after_failure": "READY"}})),
    start: "1.33.4-1",
    patch: "1.33.6-2",
    next_minor: "1.34.2-1",
    latest: "1.35.1-1",
    names_patches: false,
    tested_separately: &[],
    ..VULTR
};

pub const SCALEWAY: Subject = Subject {
    cluster: scaleway,
    reports_failure: false,
    resumes: false,
    pace: None,
    tested_separately: &[("node_ids", "kept"), ("offers", "patch_before_minor")],
    hides_outside_work: &[("pool_ready", "between_nodes")],
    ..AKS
};

pub const VOLCENGINE: Subject = Subject {
    cluster: volcengine,
    start: "v1.32.4-vke.1",
    patch: "v1.32.9-vke.4",
    next_minor: "v1.34.6-vke.12",
    latest: "v1.36.1-vke.2",
    pace: None,
    tested_separately: &[("kubelet_version", "bare")],
    ..EKS
};

pub const VULTR: Subject = Subject {
    cluster: vultr,
    start: "v1.33.0+1",
    patch: "v1.33.0+3",
    next_minor: "v1.34.8+1",
    latest: "v1.35.5+1",
    names_patches: true,
    pool_writes: 0,
    rolls_for_each_hop: false,
    proves_absence: false,
    reports_failure: false,
    pace: None,
    tested_separately: &[("node_ids", "kept"), ("version_field", "empty")],
    ..GKE
};

/// The tests' only list of vendors. `every_vendor_is_in_the_suite` compares it with the service's.
pub const ALL: [Subject; 8] = [AKS, DIGITALOCEAN, EKS, GKE, OVH, SCALEWAY, VOLCENGINE, VULTR];

pub fn one_cluster_per_vendor() -> Vec<Value> {
    ALL.iter().map(|it| (it.cluster)()).collect()
}

/// For a table in which each vendor needs a row of its own. `names` are the vendors of its rows.
#[track_caller]
pub fn assert_covers_every_vendor<S: AsRef<str>>(names: impl IntoIterator<Item = S>) {
    let names: Vec<String> = names.into_iter().map(|it| it.as_ref().to_owned()).collect();
    let missing: Vec<String> =
        ALL.iter().map(Subject::vendor).filter(|it| !names.contains(it)).collect();
    assert!(missing.is_empty(), "this table has no row for {}", missing.join(", "));
}

/// `1.34`, from any spelling of it.
pub fn minor(version: &str) -> &str {
    &version.trim_start_matches('v')[..4]
}

impl Subject {
    pub fn vendor(&self) -> String {
        text(&(self.cluster)()["vendor"]).to_owned()
    }

    pub async fn rig(&self) -> Rig {
        Rig::with_cluster((self.cluster)()).await
    }

    /// The cluster, with `patch` on offer.
    pub fn unpatched(&self) -> Value {
        let mut cluster = (self.cluster)();
        if self.patch_comes_first {
            cluster["offered"] = json!([self.patch, self.next_minor, self.latest]);
        }
        cluster
    }

    /// Finishes shop's failed step to 1.34 as the vendor's support would, if no call can resume it.
    pub async fn repair_unless_resumable(&self, rig: &Rig, pool: &Value) {
        if !self.resumes {
            let work = json!({"kind": "upgrade", "version": self.next_minor, "node_pool": pool});
            rig.sim.act("/clusters/shop/operations", work).await;
            rig.sim.advance("end").await;
        }
    }

    /// Asserts that the upgrade succeeds, that everything really runs `version`, and that the
    /// vendor applied one write for each hop and for each roll of a pool.
    pub async fn arrives(&self, rig: &Rig, upgrade: &Upgrade, version: &str, hops: usize) {
        let ended = upgrade.ends("succeeded").await;
        let cluster = text(&ended["cluster"]);
        assert_eq!(rig.sim.versions(cluster).await, [version; 3], "{ended:#}");
        let writes = rig.sim.writes(cluster).await;
        let applied = writes.iter().filter(|write| write["applied"] == true);
        let rounds = if self.rolls_for_each_hop { hops } else { 1 };
        assert_eq!(applied.count(), hops + rounds * self.pool_writes, "{writes:#?}");
    }
}

macro_rules! suite {
    ([$($vendor:ident: $subject:ident),*] $tests:tt) => {
        const IN_SUITE: &[Subject] = &[$($subject),*];
        $(suite!(@for $vendor, $subject: $tests);)*
    };
    (@for $vendor:ident, $subject:ident: [$($module:ident::$test:ident,)*]) => {
        mod $vendor {
            $(
                #[tokio::test]
                async fn $test() {
                    super::$module::$test(&super::$subject).await;
                }
            )*
        }
    };
}

suite! {
    [
        aks: AKS, digitalocean: DIGITALOCEAN, eks: EKS, gke: GKE, ovh: OVH, scaleway: SCALEWAY,
        volcengine: VOLCENGINE, vultr: VULTR
    ]
    [
        targets::a_minor_is_reached_in_place_with_evidence,
        targets::several_minors_are_single_hops,
        targets::latest_patch_stays_in_the_minor,
        targets::latest_a_second_time_has_nothing_to_do,
        targets::a_stale_request_is_refused_without_a_call,
        targets::a_patch_matches_on_whole_components_only,
        targets::every_cluster_is_discovered_through_all_pages,
        targets::success_waits_for_the_last_node,
        faults::a_lost_answer_is_adopted_and_not_resent,
        faults::a_lost_write_is_resent_only_on_evidence_or_by_an_operator,
        faults::throttling_is_a_wait,
        faults::an_outage_is_a_wait,
        faults::a_proxys_not_found_is_not_a_deleted_cluster,
        faults::rejected_credentials_wait_for_their_rotation,
        faults::expired_tokens_are_renewed_and_the_same_work_is_followed,
        faults::a_refusal_is_final_after_one_call,
        faults::failed_work_is_never_a_success_and_a_retry_finishes_it,
        faults::work_that_changes_nothing_is_never_a_success,
        faults::overdue_work_is_watched_to_its_end,
        faults::work_that_ends_well_after_an_operator_gave_up_is_not_done_again,
        outsiders::the_vendors_own_work_is_waited_out,
        outsiders::a_cluster_that_others_upgraded_needs_no_write,
        outsiders::a_withdrawn_offer_needs_attention_until_it_returns,
        outsiders::a_deleted_cluster_fails_its_upgrade,
        outsiders::a_recreated_cluster_fails_its_upgrade_and_is_not_written_to,
        switches::an_upgrade_succeeds_under_every_simulator_switch,
        switches::a_failure_is_no_success_under_any_simulator_switch,
    ]
}

#[tokio::test]
async fn every_vendor_is_in_the_suite() {
    let vendors = Rig::new().await.api.get("/v1/vendors").await.is(200);
    let served = column(&vendors["items"], "name");
    assert_eq!(served, ALL.map(|it| it.vendor()), "contract::ALL differs from GET /v1/vendors");
    assert_covers_every_vendor(IN_SUITE.iter().map(Subject::vendor));
}

#[tokio::test]
async fn one_request_takes_every_vendor_two_hops_and_a_second_writes_nothing() {
    let rig = Rig::new().await;
    let behind = [
        (AKS, "1.32.7", "1.33.6"),
        (DIGITALOCEAN, "1.32.9-do.4", "1.33.6-do.0"),
        (EKS, "1.32", "1.33"),
        (GKE, "1.32.9-gke.100", "1.33.6-gke.400"),
        (OVH, "1.32.3-1", "1.33.6-2"),
        (SCALEWAY, "1.32.7", "1.33.6"),
        (VOLCENGINE, "v1.30.4-vke.7", "v1.32.9-vke.4"),
        (VULTR, "v1.32.4+1", "v1.33.0+3"),
    ];
    assert_covers_every_vendor(behind.iter().map(|it| it.0.vendor()));
    for (vendor, version, between) in behind {
        let (name, offered) = (vendor.vendor(), [between, vendor.next_minor, vendor.latest]);
        rig.add(with(
            (vendor.cluster)(),
            json!({"name": name, "version": version, "offered": offered}),
        ))
        .await;
        let path = format!("/v1/clusters/{name}/upgrades");
        let ask = async || {
            Upgrade::accepted(&rig.api, rig.api.post(&path, json!({"version": "1.34"})).await)
        };
        let first = ask().await;
        vendor.arrives(&rig, &first, vendor.next_minor, 2).await;

        assert_eq!(ask().await.ends("succeeded").await["steps"], json!([]), "{name}");
        vendor.arrives(&rig, &first, vendor.next_minor, 2).await;
    }
}

#[tokio::test]
async fn the_readme_tells_what_each_vendor_can_do_as_the_api_does() {
    let vendors = Rig::new().await.api.get("/v1/vendors").await.is(200);
    let columns = [
        "exact_patches",
        "node_pools_alone",
        "image_types",
        "image_releases",
        "addons",
        "workload_identity",
    ];
    for vendor in vendors["items"].as_array().unwrap() {
        let page = format!("(docs/vendors/{}.md) |", text(&vendor["name"]));
        let row = include_str!("../../../README.md").lines().find(|it| it.contains(&page)).unwrap();
        let told: Vec<_> =
            row.split('|').skip(2).take(6).map(|cell| json!(cell.contains("Yes"))).collect();
        assert_eq!(told, columns.map(|it| vendor["capabilities"][it].clone()), "{row}");
    }
}
