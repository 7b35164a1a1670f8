//! Playing many seeds. `KRATCHET_SEEDS=0..10000` makes more of them, and `KRATCHET_SEEDS=17` replays one.

use std::{collections::BTreeMap, ops::Range, sync::Mutex};

use super::stepper::Stepper;

/// The simulator keeps every call in its ledger and so slows down, which a new rig undoes.
const RUNS_PER_RIG: usize = 60;
const AT_ONCE: usize = 3;

/// How a run ended, in words that other runs may share.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub enum Ending {
    Passed(String),
    Failed(String),
}

/// Plays the chosen seeds, or else `quick`, and fails if any run breaks a promise.
pub fn play(quick: Range<u64>, run: impl AsyncFn(&Stepper, u64) -> Ending + Sync) {
    let seeds = chosen().unwrap_or(quick);
    let left = Mutex::new(seeds.clone());
    let endings = Mutex::new(BTreeMap::<Ending, Vec<u64>>::new());
    let play_on_one_rig = async || {
        let rig = Stepper::new().await;
        for seed in std::iter::from_fn(|| left.lock().unwrap().next()).take(RUNS_PER_RIG) {
            let ending = run(&rig, seed).await;
            let rig_is_suspect = matches!(ending, Ending::Failed(_));
            endings.lock().unwrap().entry(ending).or_default().push(seed);
            if rig_is_suspect {
                return;
            }
        }
    };
    std::thread::scope(|scope| {
        for _ in 0..AT_ONCE.min(seeds.clone().count()) {
            scope.spawn(|| {
                while !left.lock().unwrap().is_empty() {
                    let runtime =
                        tokio::runtime::Builder::new_current_thread().enable_all().build();
                    runtime.unwrap().block_on(play_on_one_rig());
                }
            });
        }
    });

    let endings = endings.into_inner().unwrap();
    for (ending, seeds) in &endings {
        match ending {
            Ending::Passed(how) => println!("{:>6} {how}", seeds.len()),
            Ending::Failed(how) => println!("{:>6} FAILED: {how}, in seeds {seeds:?}", seeds.len()),
        }
    }
    assert!(endings.keys().all(|it| matches!(it, Ending::Passed(_))), "some runs broke a promise");
    assert_eq!(endings.values().flatten().count(), seeds.count());
}

fn chosen() -> Option<Range<u64>> {
    let chosen = std::env::var("KRATCHET_SEEDS").ok()?;
    let number =
        |text: &str| text.trim().parse::<u64>().expect("KRATCHET_SEEDS is like 17 or 0..10000");
    Some(match chosen.split_once("..") {
        Some((first, end)) => number(first)..number(end),
        None => number(&chosen)..number(&chosen) + 1,
    })
}

impl Stepper {
    /// Prints the events that `query` picks.
    pub(super) async fn print_events(&self, query: &str) {
        let events = self.api.get(&format!("/v1/events?{query}&limit=1000")).await.ok();
        for event in events["items"].as_array().unwrap() {
            println!(
                "  {} {} {} {}",
                event["at"], event["cluster"], event["type"], event["message"]
            );
        }
    }
}
