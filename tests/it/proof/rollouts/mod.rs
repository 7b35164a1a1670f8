//! Seeded random runs of a rollout, with tight quotas, checks that fail and canaries that are blocked.

mod limiter;
mod referee;
mod run;
mod schedule;
mod trouble;

use std::panic::AssertUnwindSafe;

use futures_util::FutureExt;

use self::{run::Run, schedule::Schedule};
use super::seeds::{self, Ending};

#[test]
fn no_write_passes_a_failing_check_or_an_unproven_stage() {
    seeds::play(0..8, async |rig, seed| {
        let schedule = Schedule::of(seed);
        let played = AssertUnwindSafe(Run::play(rig, &schedule)).catch_unwind().await;
        let ending = played.unwrap_or(Ending::Failed("an assertion failed".into()));
        if let Ending::Failed(how) = &ending {
            println!("seed {seed}: {how}\n{schedule:?}");
            for member in &schedule.members {
                rig.print_events(&format!("cluster={}", member.name)).await;
            }
        }
        ending
    });
}
