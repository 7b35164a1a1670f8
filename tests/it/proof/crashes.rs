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
}

impl Case {
    fn to_1_34(vendor: Subject, kinds: &'static [&'static str]) -> Self {
        let truth =
            json!({"/version": vendor.next_minor, "/node_pools/0/version": vendor.next_minor});
        Self { vendor, cluster: json!({}), request: json!({"version": "1.34"}), kinds, truth }
    }

    fn to_a_patch(vendor: Subject, kinds: &'static [&'static str]) -> Self {
        let truth = json!({"/version": vendor.patch, "/node_pools/0/version": vendor.patch});
        Self { request: json!({"version": "latest-patch"}), truth, ..Self::to_1_34(vendor, kinds) }
    }

    fn onto(vendor: Subject, image: &str, field: &str, result: &str) -> Self {
        let truth = json!({"/node_pools/0/version": vendor.start, format!("/node_pools/0/{field}"): result});
        Self { request: json!({"image": image}), truth, ..Self::to_1_34(vendor, &["node_image"]) }
    }

    fn on(self, cluster: Value) -> Self {
        Self { cluster, ..self }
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
            let upgrade = rig.start_on(&name, self.request.clone()).await;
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
            assert_eq!(rig.sim.writes(&name).await.len(), self.kinds.len(), "{boundary:?}");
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
        let has_landed = rig.sim.writes(now["cluster"].as_str().unwrap()).await.len() > steps_done;
        let reaches_the_next = boundary != BeforeClosing && has_landed;
        let stop_at = (stopped.len() == steps_done || reaches_the_next).then_some(boundary);
        stopped.extend(rig.pass(stop_at, std::future::pending()).await);
        rig.sim.advance("next").await;
        rig.wait(61).await;
    }
    (stopped, resends)
}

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
    eks_newest_image: Case::onto(EKS, "latest", "image_release", "1.33.7-20260301").on(json!({"newest_releases": {"1.33": "1.33.7-20260301"}})),
}
