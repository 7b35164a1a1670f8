//! The crash matrix: on every vendor and kind of step, a worker stops at each boundary of a write,
//! and others finish.

use kratchet::engine::Boundary::{self, *};
use strum::VariantArray;

use super::stepper::{Stepper, Stopped};
use crate::{contract::*, rig::*};

const MAX_PASSES: usize = 60;

struct Case {
    vendor: Subject,
    cluster: Value,
    request: Value,
    kinds: &'static [&'static str],
    /// JSON pointers into the simulator's truth, and what must be there afterwards.
    truth: Value,
    /// If set, the crashes hit the rollback of the request, and `kinds` are that rollback's.
    takes_back: Option<Reached>,
}

/// How far an upgrade gets before it is taken back.
#[derive(Clone, Copy, PartialEq)]
enum Reached {
    AsFarAsItCan,
    AnAbortedRoll,
}

impl Case {
    fn to_1_34(vendor: Subject, kinds: &'static [&'static str]) -> Self {
        let truth =
            json!({"/version": vendor.next_minor, "/node_pools/0/version": vendor.next_minor});
        Self {
            vendor,
            cluster: json!({}),
            request: json!({"version": "1.34"}),
            kinds,
            truth,
            takes_back: None,
        }
    }

    fn to_a_patch(vendor: Subject, kinds: &'static [&'static str]) -> Self {
        let truth = json!({"/version": vendor.patch, "/node_pools/0/version": vendor.patch});
        Self { request: json!({"version": "latest-patch"}), truth, ..Self::to_1_34(vendor, kinds) }
    }

    fn onto(vendor: Subject, image: &str, field: &str, result: &str) -> Self {
        let truth = json!({"/node_pools/0/version": vendor.start, format!("/node_pools/0/{field}"): result});
        Self { request: json!({"image": image}), truth, ..Self::to_1_34(vendor, &["node_image"]) }
    }

    fn at_pace(vendor: Subject, pace: Value, own: Value, kinds: &'static [&'static str]) -> Self {
        let cluster = json!({"upgrades_only": false, "node_pools": [{"name": "web", "pace": own}]});
        let truth = json!({"/node_pools/0/version": vendor.next_minor, "/node_pools/0/pace": own});
        Self {
            request: json!({"version": "1.34", "pace": pace}),
            truth,
            cluster,
            ..Self::to_1_34(vendor, kinds)
        }
    }

    fn taken_back(vendor: Subject, reached: Reached, kinds: &'static [&'static str]) -> Self {
        let control_plane =
            if kinds.contains(&"control_plane") { vendor.start } else { vendor.next_minor };
        let truth = json!({"/version": control_plane, "/node_pools/0/version": vendor.start});
        let cluster = json!({"upgrades_only": false});
        Self { truth, cluster, takes_back: Some(reached), ..Self::to_1_34(vendor, kinds) }
    }

    fn asking(self, more: Value) -> Self {
        Self { request: with(self.request.clone(), more), ..self }
    }

    /// Starts what the crashes are to hit.
    async fn start(&self, rig: &Stepper, name: &str) -> Upgrade {
        let upgrade = rig.start_on(name, self.request.clone()).await;
        let Some(reached) = self.takes_back else { return upgrade };
        if reached == Reached::AnAbortedRoll {
            rig.one_step().await;
            rig.sim.advance("half").await;
            upgrade.abort().await;
        }
        rig.run().await;
        rig.allow_rollback(&self.vendor.vendor(), true).await;
        upgrade.roll_back().await
    }

    fn on(self, cluster: Value) -> Self {
        Self { cluster: with(self.cluster.clone(), cluster), ..self }
    }

    async fn survives_every_crash(self) {
        let rig = Stepper::new().await;
        for boundary in Boundary::VARIANTS {
            let name = format!("{boundary:?}").to_lowercase();
            let cluster = with(
                (self.vendor.cluster)(),
                json!({"name": name, "node_pools": [{"name": "web"}]}),
            );
            rig.add(with(cluster, self.cluster.clone())).await;
            let upgrade = self.start(&rig, &name).await;
            let earlier_writes = rig.sim.writes(&name).await.len();
            let (stopped, resends) = finish_despite_crashes(&rig, &upgrade, *boundary).await;

            let ended = upgrade.now().await;
            assert_eq!(ended["state"], "succeeded", "{boundary:?}: {ended:#}");
            assert_eq!(column(&ended["steps"], "kind"), self.kinds);
            assert_eq!(
                stopped.len(),
                self.kinds.len(),
                "{boundary:?} was not reached in each step"
            );
            let is_unknowable = *boundary == AfterIntent && !self.vendor.proves_absence;
            assert_eq!(resends, if is_unknowable { self.kinds.len() } else { 0 }, "{boundary:?}");

            // The stopped workers resume, as if they had only been frozen. One that holds a permit
            // to write is killed instead, because permits expire by the real clock and not by the
            // test's.
            for worker in stopped {
                if *boundary == AfterIntent { worker.kill().await } else { worker.thaw().await }
            }
            assert_eq!(
                upgrade.now().await,
                ended,
                "{boundary:?}: a thawed worker changed the record"
            );
            assert_eq!(
                rig.sim.writes(&name).await.len() - earlier_writes,
                self.kinds.len(),
                "{boundary:?}"
            );
            let truth = rig.sim.truth(&name).await;
            for (pointer, expected) in self.truth.as_object().unwrap() {
                assert_eq!(truth.pointer(pointer), Some(expected), "{boundary:?}: {pointer}");
            }
        }
    }
}

/// The first worker to reach `boundary` in each step stops there. Returns those workers, and how
/// many times an operator had to resend a write.
async fn finish_despite_crashes(
    rig: &Stepper,
    upgrade: &Upgrade,
    boundary: Boundary,
) -> (Vec<Stopped>, usize) {
    let (mut stopped, mut resends) = (Vec::new(), 0);
    let cluster = upgrade.now().await["cluster"].take();
    let earlier_writes = rig.sim.writes(text(&cluster)).await.len();
    for _ in 0..MAX_PASSES {
        let now = upgrade.now().await;
        if now["done"] == true {
            break;
        }
        if now["state"] == "needs_attention" {
            assert_eq!(now["error"]["code"], "write_unconfirmed", "{boundary:?}: {now:#}");
            upgrade.resolve("resend").await.is(200);
            resends += 1;
        }
        let steps_done =
            column(&now["steps"], "state").iter().filter(|it| *it == "succeeded").count();
        // Once a step's write has landed, the worker that closes it goes straight on to the next write.
        let has_landed = rig.sim.writes(text(&cluster)).await.len() - earlier_writes > steps_done;
        let reaches_the_next = boundary != BeforeClosing && has_landed;
        let stop_at = (stopped.len() == steps_done || reaches_the_next).then_some(boundary);
        stopped.extend(rig.pass(stop_at, std::future::pending()).await);
        rig.sim.advance("next").await;
        rig.wait(61).await;
    }
    (stopped, resends)
}

#[tokio::test]
async fn an_abort_is_sent_once_whichever_worker_dies() {
    for vendor in [AKS, GKE] {
        for boundary in [BeforeIntent, AfterIntent, AfterSending, AfterAnswer] {
            let rig = Stepper::new().await;
            rig.add(steerable((vendor.cluster)())).await;
            let upgrade = rig.start_to("1.34").await;
            rig.one_step().await;
            rig.sim.advance("half").await;
            upgrade.abort().await;
            rig.pass(Some(boundary), std::future::pending()).await.unwrap().kill().await;
            rig.wait(61).await;
            rig.run().await;
            assert_eq!(
                upgrade.ends("cancelled").await["abort"]["state"],
                "accepted",
                "{boundary:?}"
            );
            assert_eq!(rig.sim.purposes("shop").await, "upgrade upgrade abort", "{boundary:?}");
        }
    }
}

const PACED_STEPS: &[&str] = &["control_plane", "pace", "node_pool", "restore_pace"];
const SEPARATE_STEPS: &[&str] = &["control_plane", "node_pool"];

macro_rules! matrix {
    ($($name:ident: $case:expr,)*) => {
        $(
            #[tokio::test]
            async fn $name() {
                $case.survives_every_crash().await;
            }
        )*

        #[test]
        fn every_vendor_has_a_case() {
            assert_covers_every_vendor([$($case.vendor.vendor()),*]);
        }
    };
}

matrix! {
    vultr_cluster: Case::to_1_34(VULTR, &["cluster"]),
    digitalocean_minor: Case::to_1_34(DIGITALOCEAN, &["cluster"]),
    digitalocean_patch_and_minor: Case::to_1_34(DIGITALOCEAN, &["cluster", "cluster"]).on(json!({"offered": DIGITALOCEAN.unpatched()["offered"]})),
    scaleway_minor: Case::to_1_34(SCALEWAY, SEPARATE_STEPS),
    scaleway_patch: Case::to_a_patch(SCALEWAY, SEPARATE_STEPS),
    ovh_minor: Case::to_1_34(OVH, &["cluster"]),
    ovh_patch: Case::to_a_patch(OVH, &["cluster"]),
    gke_versions: Case::to_1_34(GKE, SEPARATE_STEPS),
    gke_image: Case::onto(GKE, "Ubuntu", "image_type", "UBUNTU_CONTAINERD"),
    aks_versions: Case::to_1_34(AKS, SEPARATE_STEPS),
    aks_cluster: Case::to_1_34(AKS, &["cluster"]).on(json!({"upgrade_channel": "patch"})),
    aks_os: Case::onto(AKS, "AzureLinux", "image_type", "AzureLinux"),
    aks_newest_image: Case::onto(AKS, "latest", "image_release", "202612.01.0").on(json!({"latest_image_release": "202612.01.0"})),
    volcengine_minor: Case::to_1_34(VOLCENGINE, SEPARATE_STEPS),
    volcengine_patch: Case::to_a_patch(VOLCENGINE, SEPARATE_STEPS),
    eks_versions_and_add_on: Case::to_1_34(EKS, &["control_plane", "addon", "node_pool"]).on(eks_add_ons()),
    aks_pace: Case::at_pace(AKS, json!({"max_surge": 2}), json!({"maxSurge": "10%"}), &["control_plane", "node_pool", "restore_pace"]),
    eks_pace: Case::at_pace(EKS, json!({"max_unavailable": 2}), json!({"maxUnavailable": 1}), PACED_STEPS),
    gke_pace: Case::at_pace(GKE, json!({"max_surge": 2}), json!({"strategy": "SURGE", "maxSurge": 1}), PACED_STEPS),
    aks_rollback: Case::taken_back(AKS, Reached::AsFarAsItCan, &["node_pool"]),
    aks_rollback_of_an_abort: Case::taken_back(AKS, Reached::AnAbortedRoll, &["node_pool"]),
    eks_rollback: Case::taken_back(EKS, Reached::AsFarAsItCan, &["node_pool", "addon", "control_plane"]).on(eks_add_ons()),
    gke_rollback: Case::taken_back(GKE, Reached::AsFarAsItCan, &["node_pool"]),
    gke_rollback_of_an_abort: Case::taken_back(GKE, Reached::AnAbortedRoll, &["node_pool"]),
    gke_rollback_in_its_window: Case::taken_back(GKE, Reached::AsFarAsItCan, &["control_plane"]).asking(json!({"rollback_window": "24h"})),
    eks_newest_image: Case::onto(EKS, "latest", "image_release", "1.33.7-20260301").on(json!({"newest_releases": {"1.33": "1.33.7-20260301"}})),
}
