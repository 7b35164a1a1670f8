//! Seeded random runs. `KRATCHET_SEEDS=0..10000` makes more of them, and `KRATCHET_SEEDS=17` replays one.

use std::{collections::BTreeMap, ops::Range, panic::AssertUnwindSafe, sync::Mutex};

use futures_util::FutureExt;

use super::{run::Run, schedule::Schedule, stepper::Stepper};

const QUICK: Range<u64> = 0..36;
/// The simulator never forgets, so it gets slower.
const RUNS_PER_RIG: usize = 60;
const AT_ONCE: usize = 3;

fn seeds() -> Range<u64> {
    let Ok(chosen) = std::env::var("KRATCHET_SEEDS") else { return QUICK };
    let number =
        |text: &str| text.trim().parse::<u64>().expect("KRATCHET_SEEDS is like 17 or 0..10000");
    match chosen.split_once("..") {
        Some((first, end)) => number(first)..number(end),
        None => number(&chosen)..number(&chosen) + 1,
    }
}

/// Plays seeds until one fails, since that leaves the rig in any state.
async fn play_some(seeds: &Mutex<Range<u64>>, endings: &Mutex<BTreeMap<String, Vec<u64>>>) {
    let rig = Stepper::new().await;
    let switches = rig.sim.http.get("/_sim/switches").await.ok();
    for seed in std::iter::from_fn(|| seeds.lock().unwrap().next()).take(RUNS_PER_RIG) {
        let schedule = Schedule::of(seed, &switches);
        let ending = AssertUnwindSafe(Run::play(&rig, &schedule)).catch_unwind().await;
        endings
            .lock()
            .unwrap()
            .entry(ending.as_deref().unwrap_or("FAILED").to_owned())
            .or_default()
            .push(seed);
        if ending.is_err() {
            println!(
                "seed {seed}: {} on {}\n{:?}",
                schedule.request, schedule.cluster, schedule.actions
            );
            return rig.tell_the_story(&schedule.cluster["name"]).await;
        }
    }
}

impl Stepper {
    async fn tell_the_story(&self, cluster: &serde_json::Value) {
        let events = self
            .api
            .get(&format!("/v1/events?cluster={}&limit=1000", crate::rig::text(cluster)))
            .await
            .ok();
        for event in events["items"].as_array().unwrap() {
            println!("  {} {} {}", event["at"], event["type"], event["message"]);
        }
    }
}

#[test]
fn the_promises_hold_and_all_work_ends_once_the_faults_stop() {
    let (left, endings) = (Mutex::new(seeds()), Mutex::default());
    std::thread::scope(|scope| {
        for _ in 0..AT_ONCE.min(seeds().count()) {
            scope.spawn(|| {
                while !left.lock().unwrap().is_empty() {
                    let runtime =
                        tokio::runtime::Builder::new_current_thread().enable_all().build();
                    runtime.unwrap().block_on(play_some(&left, &endings));
                }
            });
        }
    });
    let endings = endings.into_inner().unwrap();
    endings.iter().for_each(|(ending, seeds)| println!("{:>6} {ending}", seeds.len()));
    assert_eq!(endings.get("FAILED"), None);
    assert_eq!(endings.values().flatten().count(), seeds().count());
}
