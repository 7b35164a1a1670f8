//! Nodes outside the vendor's pools: how they count, and how an upgrade waits for them.

use super::*;

/// An EKS cluster whose only nodes are those of `groups`.
async fn with_groups(version: &str, groups: Value) -> Rig {
    let offered = ["1.31", "1.32", "1.33", "1.34", "1.35"].into_iter().filter(|it| *it > version);
    let changes = json!({"version": version, "offered": Vec::from_iter(offered), "node_pools": []});
    open(with(eks(), changes), json!({"outside_groups": groups})).await
}

fn karpenter(changes: Value) -> Value {
    with(json!({"kind": "karpenter", "name": "default", "nodes": 4}), changes)
}

fn waiting(version: &str, wait: &str) -> Value {
    json!({"version": version, "outside_nodes": {"wait": wait}})
}

async fn refreshed(rig: &Rig) -> Value {
    rig.api.post("/v1/clusters/shop/refresh", json!({})).await.is(200)
}

#[tokio::test]
async fn nodes_that_stay_behind_count_on_the_upgrade_in_drift_and_in_the_report() {
    let rig = with_groups("1.33", json!([karpenter(json!({"budget": "0"}))])).await;
    assert_eq!(rig.shop().await["nodes_behind"], 0);
    rig.api.patch("/v1/clusters/shop", json!({"desired_version": "1.34"})).await.is(200);
    let rollout = rig.roll_out(json!({"name": "q1", "selector": "*", "upgrade": to_1_34()})).await;
    rollout.ends("succeeded").await;

    let member = rollout.read("report").await["members"][0].take();
    assert_eq!([&member["before"]["nodes_behind"], &member["after"]["nodes_behind"]], [0, 4]);
    let upgrade = rig.api.get("/v1/upgrades?cluster=shop").await.is(200)["items"][0].take();
    assert_eq!(upgrade["nodes_behind"], 4);
    let shop = rig.shop().await;
    assert_eq!([&shop["drift"], &shop["nodes_behind"]], [&json!("behind"), &json!(4)]);
    assert_eq!(rig.warnings(to_1_34()).await, ["nodes_behind"]);

    rig.fill(json!({"outside_groups": [karpenter(json!({"version": "1.34"}))]})).await;
    let shop = refreshed(&rig).await;
    assert_eq!([&shop["drift"], &shop["nodes_behind"]], [&json!("in_sync"), &json!(0)]);
}

#[tokio::test]
async fn nodes_that_cannot_be_read_are_neither_counted_nor_taken_as_in_sync() {
    let rig = with_groups("1.33", json!([karpenter(json!({}))])).await;
    rig.fill(json!({"forbidden": ["nodes"]})).await;
    assert_eq!(rig.drift_from("1.33").await, "unknown");
    let shop = rig.shop().await;
    assert_eq!(shop["nodes_behind"], json!(null));
    mentions(&shop["outside_nodes"]["error"], "list nodes");
    mentions(&rig.blocked(waiting("1.34", "6h"), "unsupported").await, "cannot wait for them");

    let rig = Rig::with_cluster(eks()).await;
    let shop = rig.shop().await;
    assert_eq!([&shop["nodes_behind"], &shop["outside_nodes"]], [&json!(null); 2]);
    mentions(&rig.blocked(waiting("1.34", "6h"), "unsupported").await, "in_cluster_checks");
    let pools_only = with(waiting("1.33", "6h"), json!({"scope": "node_pools"}));
    rig.ask(pools_only).await.invalid("/outside_nodes", "follow the control plane");
}

#[tokio::test]
async fn on_aks_unread_nodes_put_drift_in_doubt_only_if_some_may_be_outside_the_pools() {
    for (settings, drift) in [
        (json!({}), "in_sync"),
        (json!({"node_auto_provisioning": true}), "unknown"),
        (json!({"machines_pools": ["jobs"]}), "unknown"),
    ] {
        let rig = open(with(aks(), settings.clone()), json!({})).await;
        assert_eq!(rig.drift_from("1.33").await, "in_sync", "{settings}");
        rig.fill(json!({"forbidden": ["nodes"]})).await;
        assert_eq!(rig.drift_from("1.33").await, drift, "{settings}");
    }
}

#[tokio::test]
async fn each_group_gets_a_verdict_with_its_reason() {
    let old = |name: &str, kind: &str, changes| {
        with(json!({"kind": kind, "name": name, "nodes": 1, "version": "1.32"}), changes)
    };
    let groups = json!([
        old("a-current", "karpenter", json!({"version": "1.33"})),
        old("b-free", "karpenter", json!({})),
        old("c-budget", "karpenter", json!({"budget": "0"})),
        old("d-annotated", "karpenter", json!({"do_not_disrupt": true})),
        old("e-pdb", "karpenter", json!({})),
        old("f-fixed", "karpenter", json!({"ami": "ami-0abc"})),
        old("g-al2", "karpenter", json!({"ami": "al2@latest"})),
        old("general-purpose", "auto_mode", json!({})),
        old("batch", "fargate", json!({})),
        old("pets", "self_managed", json!({})),
    ]);
    let rig = Rig::new().await;
    rig.sim.hold_work().await;
    rig.add_with_cluster_access(eks(), with(pinned("e-pdb"), json!({"outside_groups": groups})))
        .await;
    let want = [
        ("karpenter", "caught_up", "on the control plane's minor"),
        ("karpenter", "moving", "Karpenter is replacing them"),
        ("karpenter", "held", "disruption budget"),
        ("karpenter", "held", "karpenter.sh/do-not-disrupt"),
        ("karpenter", "held", "default/postgres"),
        ("karpenter", "never", "amiSelectorTerms"),
        ("karpenter", "never", "UnsupportedAlias"),
        ("auto_mode", "moving", "The last is due by"),
        ("fargate", "never", "until its pod is recreated"),
        ("self_managed", "never", "Replace them yourself"),
    ];
    let shop = rig.shop().await;
    let groups = shop["outside_nodes"]["groups"].as_array().unwrap();
    assert_eq!((groups.len(), &shop["nodes_behind"]), (want.len(), &json!(9)));
    for (group, (kind, verdict, reason)) in groups.iter().zip(want) {
        assert_eq!([&group["kind"], &group["verdict"]], [kind, verdict], "{group}");
        mentions(&group["detail"], reason);
    }
}

#[tokio::test]
async fn an_old_cluster_role_leaves_the_count_and_gives_no_verdict() {
    let rig = with_groups("1.33", json!([])).await;
    let groups = [karpenter(json!({"version": "1.32", "budget": "0"}))];
    rig.fill(json!({"outside_groups": groups, "forbidden": ["nodepools"]})).await;
    let shop = refreshed(&rig).await;
    let group = &shop["outside_nodes"]["groups"][0];
    assert_eq!([&shop["nodes_behind"], &group["verdict"]], [&json!(4), &json!("unknown")]);
    mentions(&group["detail"], "list nodepools");
    is(&rig.check("node_compatibility").await, "unknown", "list nodepools");
}

#[tokio::test]
async fn an_upgrade_waits_after_each_hop_and_shows_how_many_nodes_are_left() {
    let rig = with_groups("1.33", json!([karpenter(json!({}))])).await;
    rig.sim.hold_work().await;
    let upgrade = rig.start(waiting("1.35", "6h")).await;
    for hop in 1..=2 {
        rig.sim.until_writes("shop", hop).await;
        rig.sim.advance("end").await;
        for left in [4, 3] {
            let says = |it: &Value| it["wait"]["message"].as_str().unwrap_or_default().to_owned();
            let seen = upgrade.until(|it| says(it).contains(&format!("yet, {left} in all"))).await;
            assert_eq!(
                [&seen["wait"]["code"], &seen["nodes_behind"]],
                [&json!("awaiting_nodes"), &json!(left)]
            );
            assert_eq!(seen["outside_nodes"]["groups"][0]["verdict"], "moving");
            assert_eq!(rig.sim.writes("shop").await.len(), hop);
            rig.sim.advance(if left == 4 { "next" } else { "end" }).await;
        }
    }
    assert_eq!(upgrade.ends("succeeded").await["nodes_behind"], 0);
    assert_eq!(rig.sim.truth("shop").await["outside_groups"][0]["version"], "1.35");
}

#[tokio::test]
async fn a_wait_that_runs_out_needs_attention_and_ends_when_the_nodes_follow() {
    let rig = with_groups("1.33", json!([karpenter(json!({"do_not_disrupt": true}))])).await;
    let upgrade = rig.start(waiting("1.35", "1s")).await;
    upgrade.needs_attention("nodes_behind").await;
    let held = upgrade.until(|it| it["outside_nodes"]["groups"][0]["verdict"] == "held").await;
    mentions(&held["error"]["message"], "1 of 4 Karpenter nodes of NodePool default (held)");
    upgrade.resolve("keep_watching").await.is(200);
    upgrade.waits_for("watching").await;
    rig.sim.until_polled().await;
    assert_eq!(rig.sim.writes("shop").await.len(), 1);

    rig.fill(json!({"outside_groups": [karpenter(json!({}))]})).await;
    assert_eq!(upgrade.ends("succeeded").await["nodes_behind"], 0);
}

#[tokio::test]
async fn a_wait_outlasts_a_failed_read_and_can_be_cancelled_and_taken_up_again() {
    let fargate = json!({"outside_groups": [{"kind": "fargate", "name": "batch"}]});
    let rig = with_groups("1.33", fargate["outside_groups"].clone()).await;
    let upgrade = rig.start(waiting("1.34", "6h")).await;
    upgrade.waits_for("awaiting_nodes").await;
    rig.fill(with(fargate.clone(), json!({"forbidden": ["nodes"]}))).await;
    let blind = upgrade.until(|it| it["outside_nodes"]["error"].is_string()).await;
    assert_eq!([&blind["done"], &blind["nodes_behind"]], [&json!(false), &json!(null)]);
    upgrade.act("cancel").await.is(200);
    upgrade.ends("cancelled").await;

    rig.fill(fargate).await;
    let again = rig.start(waiting("1.34", "6h")).await;
    assert_eq!(again.waits_for("awaiting_nodes").await["steps"], json!([]));
    rig.fill(json!({})).await;
    again.ends("succeeded").await;
}

#[tokio::test]
async fn several_hops_wait_for_the_nodes_instead_of_being_refused_for_their_skew() {
    let rig = with_groups("1.30", json!([karpenter(json!({"nodes": 1}))])).await;
    mentions(&rig.blocked(to_1_34(), "check_failed").await, "kubelet_skew");
    let done = rig.start(waiting("1.34", "6h")).await.ends("succeeded").await;
    assert_eq!((outline(&done).len(), &done["nodes_behind"]), (4, &json!(0)));
}

#[tokio::test]
async fn a_first_hop_waits_only_while_it_would_break_the_skew() {
    let pets = |version| json!([{"kind": "self_managed", "name": "pets", "version": version}]);
    let rig = with_groups("1.33", pets("1.30")).await;
    let upgrade = rig.start(waiting("1.34", "6h")).await;
    mentions(&upgrade.waits_for("awaiting_nodes").await["wait"]["message"], "self-managed");
    assert_eq!(rig.sim.writes("shop").await.len(), 0);
    rig.fill(json!({"outside_groups": pets("1.31")})).await;
    rig.sim.until_writes("shop", 1).await;
}

#[tokio::test]
async fn autopilots_nodes_are_waited_for_between_hops() {
    let cluster = json!({
        "autopilot": true, "version": "1.32.4-gke.100", "node_pools": [{"name": "web"}],
        "offered": ["1.33.6-gke.400", "1.34.2-gke.700", "1.35.1-gke.200"],
    });
    let rig = open(with(gke(), cluster), json!({})).await;
    mentions(&rig.blocked(json!({"version": "1.35"}), "skew").await, "Set outside_nodes");
    let upgrade = rig.start(waiting("1.35", "6h")).await;
    for (hop, version) in ["1.33.6-gke.400", "1.34.2-gke.700", "1.35.1-gke.200"].iter().enumerate()
    {
        let awaited = format!("not on {} yet", &version[..4]);
        let says =
            |it: &Value| it["wait"]["message"].as_str().is_some_and(|it| it.contains(&awaited));
        assert_eq!(upgrade.until(says).await["outside_nodes"]["groups"][0]["kind"], "autopilot");
        assert_eq!(rig.sim.writes("shop").await.len(), hop + 1);
        rig.sim.set_pool("shop", "web", json!({"version": version})).await;
    }
    upgrade.ends("succeeded").await;
}

#[tokio::test]
async fn a_plan_warns_only_of_the_kinds_of_node_that_the_cluster_has() {
    let about_nodes = async |rig: &Rig| {
        let mut codes = rig.warnings(to_1_34()).await;
        codes.retain(|it| it.contains("nodes") || it.contains("fargate"));
        codes
    };
    let rig = open(with(eks(), json!({"fargate_profiles": ["idle"]})), json!({})).await;
    assert_eq!(about_nodes(&rig).await, [""; 0]);
    for (kind, code) in [
        ("karpenter", "karpenter_replaces_nodes"),
        ("auto_mode", "vendor_moves_nodes"),
        ("fargate", "fargate_not_covered"),
        ("self_managed", "nodes_not_covered"),
    ] {
        rig.fill(json!({"outside_groups": [{"kind": kind, "name": "other"}]})).await;
        assert_eq!(about_nodes(&rig).await, [code]);
    }
    assert_eq!(about_nodes(&Rig::with_cluster(eks()).await).await, ["nodes_not_covered"]);
}

#[tokio::test]
async fn budgets_on_karpenters_nodes_are_checked_before_the_control_plane_moves() {
    let rig = with_groups("1.33", json!([])).await;
    let on =
        |kind| with(pinned("other"), json!({"outside_groups": [{"kind": kind, "name": "other"}]}));
    rig.fill(on("karpenter")).await;
    let control_plane = json!({"version": "1.34", "scope": "control_plane"});
    mentions(&rig.blocked(control_plane.clone(), "check_failed").await, "default/postgres");
    rig.fill(on("self_managed")).await;
    assert_eq!(rig.outline(control_plane).await, ["control_plane 1.34"]);
}

#[tokio::test]
async fn an_al2_alias_blocks_1_33_and_nothing_before_it() {
    let rig = with_groups("1.31", json!([karpenter(json!({"ami": "al2@latest"}))])).await;
    assert_eq!(rig.outline(json!({"version": "1.32"})).await, ["control_plane 1.32"]);
    mentions(&rig.blocked(json!({"version": "1.33"}), "check_failed").await, "alias al2@latest");
}

#[tokio::test]
async fn node_changes_warn_only_of_nodes_that_keep_their_image() {
    let old = json!({"osImage": "Ubuntu 20.04.6 LTS", "kernelVersion": "5.4.0-200-generic"});
    let rig = with_groups("1.33", json!([karpenter(json!({"node_info": old}))])).await;
    let check = async |version| {
        check_in(&rig.plan(json!({"version": version})).await, "node_compatibility")
    };
    is(&check("1.35").await, "pass", "No node shows anything");
    let pets = json!({"kind": "self_managed", "name": "pets", "node_info": old});
    rig.fill(json!({"outside_groups": [pets]})).await;
    is(&check("1.34").await, "pass", "No node shows anything");
    is(&check("1.35").await, "warn", "cgroup v1");
}

#[tokio::test]
async fn a_node_that_karpenter_has_just_launched_does_not_hold_up_a_step() {
    let rig = open(eks(), json!({})).await;
    for (age, status, fragment) in [(2, "warn", "is starting"), (20, "fail", "is not ready")] {
        let created = chrono::Utc::now() - chrono::TimeDelta::minutes(age);
        let node = json!({
            "metadata": {"name": "new", "creationTimestamp": created, "labels": {"karpenter.sh/nodepool": "spot"}},
            "status": {"conditions": [{"type": "Ready", "status": "False"}], "nodeInfo": {"kubeletVersion": "v1.33.6"}},
        });
        rig.fill(json!({"objects": {"nodes": [node]}})).await;
        is(&rig.check("nodes_ready").await, status, fragment);
    }
}

#[tokio::test]
async fn each_node_change_is_reported_from_its_own_minor() {
    let offered = ["1.32", "1.33", "1.34", "1.35", "1.36", "1.37", "1.38"];
    let cluster = json!({"version": "1.31", "offered": offered, "node_pools": []});
    let rig = open(with(eks(), cluster), json!({})).await;
    let cases = [
        (json!({"osImage": "Amazon Linux 2"}), "1.32", "1.33", "Amazon Linux 2 has no images"),
        (
            json!({"containerRuntimeVersion": "containerd://1.7.27"}),
            "1.35",
            "1.36",
            "containerd 1.x",
        ),
        (json!({"osImage": "Bottlerocket OS 1.47.0"}), "1.36", "1.37", "SELinuxMount"),
        (json!({}), "1.37", "1.38", "goes only up to 1.37"),
    ];
    let check = async |version| {
        check_in(&rig.plan(json!({"version": version})).await, "node_compatibility")
    };
    for (node_info, before, from, finding) in cases {
        let pets = json!({"kind": "self_managed", "name": "pets", "node_info": node_info});
        rig.fill(json!({"outside_groups": [pets]})).await;
        is(&check(before).await, "pass", "No node shows anything");
        is(&check(from).await, "warn", finding);
    }
}

#[tokio::test]
async fn gkes_move_to_containerd_2_is_reported_only_for_the_hop_that_makes_it() {
    let node_info = json!({"containerRuntimeVersion": "containerd://1.7.27"});
    let contents = json!({"outside_groups": [{"kind": "self_managed", "name": "old", "node_info": node_info}]});
    let on_1_32 = with(gke(), json!({"version": "1.32.4-gke.100"}));
    is(
        &open(on_1_32, contents.clone()).await.check("node_compatibility").await,
        "warn",
        "containerd 2",
    );
    is(&open(gke(), contents).await.check("node_compatibility").await, "pass", "No node shows");
}

#[tokio::test]
async fn auto_modes_nodes_are_waited_for() {
    let group =
        |budget| json!([{"kind": "auto_mode", "name": "general-purpose", "budget": budget}]);
    let rig = with_groups("1.33", group("0")).await;
    let upgrade = rig.start(waiting("1.34", "6h")).await;
    let wait = upgrade.waits_for("awaiting_nodes").await["wait"].take();
    mentions(&wait["message"], "2 of 2 Auto Mode nodes of NodePool general-purpose (held)");
    rig.fill(json!({"outside_groups": group("10%")})).await;
    assert_eq!(upgrade.ends("succeeded").await["nodes_behind"], 0);
}
