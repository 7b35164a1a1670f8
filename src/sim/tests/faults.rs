use serde_json::{Value, json};

use super::vultr::{NEXT, Vultr};

#[tokio::test]
async fn a_status_fault_fires_as_often_as_asked() {
    let Vultr { rig, path } = Vultr::with(json!({})).await;
    let effect = json!({ "kind": "status", "status": 429, "retry_after": 7 });
    let fault = json!({ "on": "read", "times": 2, "effect": effect });
    rig.ok("POST /_sim/faults", fault).await;
    let read = format!("GET {path}");
    let first = rig.request(&read, Value::Null).send().await.unwrap();
    assert_eq!(first.headers()["retry-after"], "7");
    rig.send(&read, Value::Null).await.assert(429, "rate limit");
    rig.send(&read, Value::Null).await.assert(200, "demo");
    assert_eq!(rig.ledger().await["reads"], 3);
}

#[tokio::test]
async fn html_and_truncated_answers_are_not_json() {
    let Vultr { rig, path } = Vultr::with(json!({})).await;
    for (effect, status) in
        [(json!({ "kind": "html", "status": 502 }), 502), (json!({ "kind": "truncate" }), 200)]
    {
        rig.fault("read", effect).await;
        let answer = rig.send(&format!("GET {path}"), Value::Null).await;
        assert_eq!((answer.status, answer.body.is_string()), (status, true));
    }
}

#[tokio::test]
async fn a_dropped_write_gets_no_status_and_is_resent_safely_only_if_not_applied() {
    for (applied, violations) in [(false, ""), (true, "repeated_write")] {
        let vultr = Vultr::with(json!({})).await;
        let effect = json!({ "kind": "drop", "applied": applied });
        vultr.rig.fault("write", effect).await;
        assert!(vultr.upgrade_request(NEXT).send().await.is_err());

        let write = vultr.rig.ledger().await["writes"][0].take();
        assert_eq!(write["status"], Value::Null);
        assert_eq!(write["applied"], applied);
        assert_eq!(vultr.rig.actual_state().await["busy"], applied);
        vultr.upgrade(NEXT).await;
        assert_eq!(vultr.rig.violations().await, violations);
    }
}

#[tokio::test]
async fn a_held_write_is_in_the_ledger_before_it_is_released() {
    for (applied, status) in [(true, Some(202)), (false, None)] {
        let vultr = Vultr::with(json!({})).await;
        let rig = &vultr.rig;
        let effect = json!({ "kind": "hold", "applied": applied });
        rig.fault("write", effect).await;
        let held = tokio::spawn(vultr.upgrade_request(NEXT).send());
        let has_arrived = |ledger: &Value| ledger["writes"][0].is_object();
        rig.wait_for("/_sim/ledger", has_arrived).await;
        assert!(!held.is_finished());

        rig.ok("DELETE /_sim/faults", Value::Null).await;
        let answer = held.await.unwrap().ok();
        assert_eq!(answer.map(|answer| answer.status().as_u16()), status);
        assert_eq!(rig.ledger().await["writes"][0]["status"], json!(status));
    }
}

#[tokio::test]
async fn stalled_work_goes_on_once_faults_are_cleared() {
    let vultr = Vultr::with(json!({})).await;
    let rig = &vultr.rig;
    rig.fault("operation", json!({ "kind": "stall" })).await;
    vultr.upgrade(NEXT).await;
    rig.advance("end").await;
    assert_eq!(rig.actual_state().await["busy"], true);

    rig.ok("DELETE /_sim/faults", Value::Null).await;
    let timer = json!({ "operation_time": "20ms" });
    rig.ok("PUT /_sim/pace", timer).await;
    let is_upgraded = |actual_state: &Value| actual_state["node_pools"][0]["version"] == NEXT;
    rig.wait_for("/_sim/clusters/demo", is_upgraded).await;
}
