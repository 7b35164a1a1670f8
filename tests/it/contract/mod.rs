//! What every vendor must do. A new vendor is one more `Subject` here.

mod faults;
mod outsiders;
mod switches;
mod targets;

use crate::rig::*;

/// A vendor, and a cluster of its own that is on 1.33 and is offered a patch, 1.34 and 1.35.
pub struct Subject {
    pub cluster: fn() -> Value,
    pub start: &'static str,
    pub patch: &'static str,
    pub next_minor: &'static str,
    pub latest: &'static str,
    /// The writes that follow the last hop, to bring the two pools along.
    pub pool_writes: usize,
    /// Whether the vendor can show that a write never arrived.
    pub proves_absence: bool,
    /// Whether it tells when work has failed.
    pub reports_failure: bool,
    /// Readings of the vendor under which no upgrade can be confirmed. Each has a test of its own.
    pub unconfirmable: &'static [(&'static str, &'static str)],
}

const VULTR: Subject = Subject {
    cluster: vultr,
    start: "v1.33.0+1",
    patch: "v1.33.0+3",
    next_minor: "v1.34.8+1",
    latest: "v1.35.5+1",
    pool_writes: 0,
    proves_absence: false,
    reports_failure: false,
    unconfirmable: &[("node_ids", "kept"), ("version_field", "empty")],
};

const GKE: Subject = Subject {
    cluster: gke,
    start: "1.33.4-gke.900",
    patch: "1.33.6-gke.400",
    next_minor: "1.34.2-gke.700",
    latest: "1.35.1-gke.200",
    pool_writes: 2,
    proves_absence: true,
    reports_failure: true,
    unconfirmable: &[],
};

impl Subject {
    pub fn vendor(&self) -> String {
        text(&(self.cluster)()["vendor"]).to_owned()
    }

    pub async fn rig(&self) -> Rig {
        Rig::with_cluster((self.cluster)()).await
    }

    /// The upgrade succeeds, everything really runs `version`, and the vendor took one write for
    /// each hop and pool.
    pub async fn arrives(&self, rig: &Rig, upgrade: &Upgrade, version: &str, hops: usize) {
        let ended = upgrade.ends("succeeded").await;
        let cluster = text(&ended["cluster"]);
        assert_eq!(rig.sim.versions(cluster).await, [version; 3], "{ended:#}");
        let writes = rig.sim.writes(cluster).await;
        let applied = writes.iter().filter(|write| write["applied"] == true);
        assert_eq!(applied.count(), hops + self.pool_writes, "{writes:#?}");
    }
}

macro_rules! suite {
    ($($module:ident::$test:ident,)*) => {
        suite!(@for vultr, VULTR: $($module::$test)*);
        suite!(@for gke, GKE: $($module::$test)*);
    };
    (@for $vendor:ident, $subject:ident: $($module:ident::$test:ident)*) => {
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
    targets::a_minor_is_reached_in_place_with_evidence,
    targets::several_minors_are_single_hops,
    targets::latest_patch_stays_in_the_minor,
    targets::latest_a_second_time_has_nothing_to_do,
    targets::a_stale_request_is_refused_without_a_call,
    targets::a_patch_matches_on_whole_components_only,
    targets::success_waits_for_the_last_node,
    faults::a_lost_answer_is_adopted_and_not_resent,
    faults::a_lost_write_is_resent_only_on_evidence_or_by_a_person,
    faults::throttling_is_a_wait,
    faults::an_outage_is_a_wait,
    faults::a_proxys_not_found_is_not_a_deleted_cluster,
    faults::rejected_credentials_wait_for_their_rotation,
    faults::a_refusal_is_final_after_one_call,
    faults::failed_work_is_never_a_success_and_a_retry_finishes_it,
    faults::work_that_changes_nothing_is_never_a_success,
    faults::overdue_work_is_watched_to_its_end,
    faults::work_that_ends_well_after_a_person_gave_up_is_not_done_again,
    outsiders::the_vendors_own_work_is_waited_out,
    outsiders::a_cluster_that_others_upgraded_needs_no_write,
    outsiders::a_withdrawn_offer_needs_attention_until_it_returns,
    outsiders::a_deleted_cluster_fails_its_upgrade,
    outsiders::a_recreated_cluster_fails_its_upgrade_and_is_not_written_to,
    switches::an_upgrade_arrives_under_every_reading_of_the_vendor,
    switches::a_failure_is_no_success_under_any_reading_of_the_vendor,
}

#[tokio::test]
async fn every_vendor_is_in_the_suite() {
    let vendors = Rig::new().await.api.get("/v1/vendors").await.is(200);
    assert_eq!(column(&vendors["items"], "name"), [GKE, VULTR].map(|it| it.vendor()));
}
