//! Seeded random runs of one upgrade.

use std::panic::AssertUnwindSafe;

use futures_util::FutureExt;

use super::{
    run::Run,
    schedule::Schedule,
    seeds::{self, Ending},
};
use crate::rig::text;

#[test]
fn the_guarantees_hold_and_all_work_ends_once_the_faults_stop() {
    seeds::play(0..48, async |rig, seed| {
        let schedule = Schedule::of(seed, &rig.sim.http.get("/_sim/switches").await.ok());
        if let Ok(ending) = AssertUnwindSafe(Run::play(rig, &schedule)).catch_unwind().await {
            return Ending::Passed(ending);
        }
        let Schedule { request, cluster, actions, rollback, .. } = &schedule;
        println!("seed {seed}: {request} on {cluster}\n{actions:?}\n{rollback:?}");
        rig.print_events(&format!("cluster={}", text(&cluster["name"]))).await;
        Ending::Failed("an assertion failed".into())
    });
}
