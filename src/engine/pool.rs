//! The loop that claims due jobs and runs their passes, so many at once.

use std::{
    collections::HashMap,
    time::{Duration, Instant},
};

use tokio::task::{self, JoinError, JoinSet};

use super::Engine;
use crate::store;

/// The longest sleep, which bounds the cost of a lost notification or of a lease that ran out.
const LOOK_AGAIN: Duration = Duration::from_millis(500);
/// The shortest, so that a due job which another worker has locked does not spin the loop.
const BREATH: Duration = Duration::from_millis(5);
/// A look that found the queue drained is followed by a rest of this many times its length, so that
/// looking takes little of the database's time and jobs are claimed several at once.
const REST_FACTOR: u32 = 20;
const LONGEST_REST: Duration = Duration::from_millis(100);
/// While nearly every worker is busy, claims come this far apart, and so take several jobs each.
const GATHER: Duration = Duration::from_millis(20);

struct Pool {
    size: usize,
    passes: JoinSet<()>,
    lanes: HashMap<task::Id, String>,
    rest: Rest,
    claimed_at: Instant,
}

/// A time for which the queue is taken to be drained, but for some lanes that were not looked at.
struct Rest {
    until: Instant,
    unseen_lanes: Vec<String>,
}

impl Rest {
    fn left(&self, full_lanes: &[String]) -> Option<Duration> {
        let holds = self.unseen_lanes.iter().all(|lane| full_lanes.contains(lane));
        self.until.checked_duration_since(Instant::now()).filter(|_| holds)
    }
}

impl Pool {
    /// How many jobs may be claimed, and from which lanes not. A lane gets a worker only while it
    /// has fewer than are free, so a slow one takes half of them at most, and two a third each.
    fn room(&self) -> (usize, Vec<String>) {
        let free = self.size - self.passes.len();
        let mut held: HashMap<&String, usize> = HashMap::new();
        self.lanes.values().for_each(|lane| *held.entry(lane).or_default() += 1);
        let busiest_open = held.values().copied().filter(|it| *it < free).max().unwrap_or(0);
        let full = held.into_iter().filter(|(_, count)| *count >= free);
        ((free - busiest_open).div_ceil(2), full.map(|(lane, _)| lane.clone()).collect())
    }

    fn note(&mut self, ended: Result<(task::Id, ()), JoinError>) {
        let id = ended.map_or_else(
            |error| {
                tracing::error!(%error, "a worker panicked; its job will be claimed again");
                error.id()
            },
            |(id, ())| id,
        );
        self.lanes.remove(&id);
    }
}

impl Engine {
    /// Works until the process begins to stop, then lets the writes under way finish.
    pub async fn run(self, workers: usize) {
        let rest = Rest { until: Instant::now(), unseen_lanes: Vec::new() };
        let mut pool = Pool {
            size: workers,
            passes: JoinSet::new(),
            lanes: HashMap::new(),
            rest,
            claimed_at: Instant::now(),
        };
        while !self.app.stopping.is_cancelled() {
            let sleep = tokio::select! {
                biased;
                // Nothing is claimed while this replica cannot write.
                () = self.app.pulse.stopped() => LOOK_AGAIN,
                filled = self.fill(&mut pool) => filled.unwrap_or_else(|error| {
                    tracing::warn!(%error, "cannot claim jobs");
                    LOOK_AGAIN
                }),
            };
            tokio::select! {
                Some(ended) = pool.passes.join_next_with_id() => pool.note(ended),
                () = self.app.signals.job_is_due.notified() => {}
                () = tokio::time::sleep(sleep) => {}
                () = self.app.stopping.cancelled() => {}
            }
            while let Some(ended) = pool.passes.try_join_next_with_id() {
                pool.note(ended);
            }
        }
        while let Some(ended) = pool.passes.join_next_with_id().await {
            pool.note(ended);
        }
    }

    /// Starts what passes there is room for, and says how long it is until there may be more.
    async fn fill(&self, pool: &mut Pool) -> sqlx::Result<Duration> {
        let (db, (room, full_lanes)) = (&self.app.db, pool.room());
        if room == 0 {
            return Ok(LOOK_AGAIN);
        }
        if let Some(left) = pool.rest.left(&full_lanes) {
            return Ok(left);
        }
        if room < pool.size / 8
            && let Some(left) = GATHER.checked_sub(pool.claimed_at.elapsed())
        {
            return Ok(left);
        }
        pool.claimed_at = Instant::now();
        let jobs = store::jobs::claim(db, room, &full_lanes, self.timing.lease).await?;
        let may_be_more = jobs.len() == room;
        for job in jobs {
            let (engine, lane) = (self.clone(), job.lane.clone());
            let pass = pool.passes.spawn(async move { engine.work(job).await });
            pool.lanes.insert(pass.id(), lane);
        }
        if may_be_more {
            return Ok(Duration::ZERO);
        }
        let due_in = store::jobs::next_due_in(db, &full_lanes).await?;
        let rest = (pool.claimed_at.elapsed() * REST_FACTOR).clamp(BREATH, LONGEST_REST);
        pool.rest = Rest { until: Instant::now() + rest, unseen_lanes: full_lanes };
        Ok(due_in.unwrap_or(LOOK_AGAIN).clamp(rest, LOOK_AGAIN))
    }
}
