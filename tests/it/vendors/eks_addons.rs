//! Add-ons that EKS moves one minor at a time, and those that it says too little about.

use crate::rig::*;

/// `versions` are the add-on's, oldest first and each with its minors. It starts on the first.
async fn rig(addon: &str, versions: &[(&str, &[&str])]) -> Rig {
    let offer = |(index, (version, minors)): (usize, &(&str, &[&str]))| {
        let default_for: &[&str] = if index + 1 == versions.len() { &["1.34"] } else { &[] };
        json!({"version": version, "minors": minors, "default_for": default_for})
    };
    let offers: Vec<_> = versions.iter().enumerate().map(offer).collect();
    let own = json!({"node_pools": [], "addons": {addon: versions[0].0}, "addon_versions": {addon: offers}});
    Rig::with_cluster(with(eks(), own)).await
}

const OLD: &str = "v1.17.1-eksbuild.1";
const BETWEEN: &str = "v1.18.6-eksbuild.1";
const NEW: &str = "v1.19.2-eksbuild.1";

#[tokio::test]
async fn the_cni_and_the_pod_identity_agent_move_one_minor_at_a_time() {
    for addon in ["vpc-cni", "eks-pod-identity-agent"] {
        let rig =
            rig(addon, &[(OLD, &["1.33"]), (BETWEEN, &["1.33", "1.34"]), (NEW, &["1.34"])]).await;
        let ended = rig.start_to("1.34").await.ends("succeeded").await;
        assert_eq!(outline(&ended)[1..], [BETWEEN, NEW].map(|it| format!("{addon} {it}")));
        assert_eq!(rig.sim.sent("shop", "/addonVersion").await, ["-", BETWEEN, NEW]);
    }
}

#[tokio::test]
async fn a_version_that_only_the_old_minor_has_is_taken_before_the_hop() {
    let rig = rig("vpc-cni", &[(OLD, &["1.33"]), (BETWEEN, &["1.33"]), (NEW, &["1.34"])]).await;
    rig.start_to("1.34").await.ends("succeeded").await;
    assert_eq!(rig.sim.sent("shop", "/addonVersion").await, [BETWEEN, "-", NEW]);
}

#[tokio::test]
async fn a_cni_with_no_way_to_its_new_version_blocks_before_the_control_plane_moves() {
    let versions: [(&str, &[&str]); 2] = [(OLD, &["1.33"]), (NEW, &["1.34"])];
    let blocker = rig("vpc-cni", &versions)
        .await
        .blocked(json!({"version": "1.34"}), "version_not_offered")
        .await;
    mentions(&blocker, "no 1.18");
    assert_eq!(rig("coredns", &versions).await.outline(json!({"version": "1.34"})).await.len(), 2);
}

#[tokio::test]
async fn an_add_on_that_cannot_be_judged_is_a_warning() {
    for (version, code) in [("nightly", "addon_version_unknown"), (OLD, "addon_not_offered")] {
        let rig = Rig::with_cluster(with(eks(), json!({"addons": {"agent": version}}))).await;
        assert!(rig.warnings(json!({"version": "1.34"})).await.contains(&code.into()), "{code}");
    }
}
