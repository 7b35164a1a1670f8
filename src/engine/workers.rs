//! A replica's worker pool: the loop that claims due jobs and runs a limited number of passes at
//! once.

use std::{
    collections::HashMap,
    time::{Duration, Instant},
};

use tokio::task::{self, JoinError, JoinSet};

use super::Engine;
use crate::store;

/// The longest sleep between claims. It bounds the delay after a lost `NOTIFY`, and after a lease
/// expires, which sends no notification.
const MAX_SLEEP: Duration = Duration::from_millis(500);
/// The shortest back-off, so that a due job which another replica has locked does not spin the
/// loop.
const MIN_BACKOFF: Duration = Duration::from_millis(5);
/// After a claim that emptied the queue, the loop backs off for this many times as long as the
/// claim took. Claiming then uses little of the database's time, and each claim takes several jobs.
const BACKOFF_FACTOR: u32 = 20;
const MAX_BACKOFF: Duration = Duration::from_millis(100);
/// While nearly every worker is busy, claims are this far apart, so that each takes several jobs.
const BUSY_CLAIM_INTERVAL: Duration = Duration::from_millis(20);

struct WorkerPool {
    size: usize,
    passes: JoinSet<()>,
    /// The account that each running pass belongs to.
    accounts: HashMap<task::Id, String>,
    backoff: ClaimBackoff,
    claimed_at: Instant,
}

/// A pause in claiming, after a claim that emptied the queue.
struct ClaimBackoff {
    until: Instant,
    /// The accounts that the claim left out because they had their full share of workers. They may
    /// have due jobs, so the pause ends as soon as one of them has room.
    skipped_accounts: Vec<String>,
}

impl ClaimBackoff {
    fn left(&self, full_accounts: &[String]) -> Option<Duration> {
        let still_applies =
            self.skipped_accounts.iter().all(|account| full_accounts.contains(account));
        self.until.checked_duration_since(Instant::now()).filter(|_| still_applies)
    }
}

impl WorkerPool {
    /// How many jobs may be claimed, and which accounts to leave out. An account gets another
    /// worker only while it has fewer than are free. So one slow account can use at most half of
    /// the workers, and two can use a third each.
    fn room(&self) -> (usize, Vec<String>) {
        let free = self.size - self.passes.len();
        let mut in_use: HashMap<&String, usize> = HashMap::new();
        self.accounts.values().for_each(|account| *in_use.entry(account).or_default() += 1);
        let busiest_open = in_use.values().copied().filter(|it| *it < free).max().unwrap_or(0);
        let full = in_use.into_iter().filter(|(_, count)| *count >= free);
        ((free - busiest_open).div_ceil(2), full.map(|(account, _)| account.clone()).collect())
    }

    fn on_pass_ended(&mut self, ended: Result<(task::Id, ()), JoinError>) {
        let id = ended.map_or_else(
            |error| {
                tracing::error!(%error, "a worker panicked; its job will be claimed again");
                error.id()
            },
            |(id, ())| id,
        );
        self.accounts.remove(&id);
    }
}

impl Engine {
    /// Runs jobs until the process begins to stop, then waits for the running passes to end.
    pub async fn run(self, workers: usize) {
        let backoff = ClaimBackoff { until: Instant::now(), skipped_accounts: Vec::new() };
        let mut pool = WorkerPool {
            size: workers,
            passes: JoinSet::new(),
            accounts: HashMap::new(),
            backoff,
            claimed_at: Instant::now(),
        };
        while !self.app.stopping.is_cancelled() {
            let sleep = tokio::select! {
                biased;
                // Nothing is claimed while this replica cannot write to the database.
                () = self.app.db_health.until_down() => MAX_SLEEP,
                claimed = self.claim_and_start(&mut pool) => claimed.unwrap_or_else(|error| {
                    tracing::warn!(%error, "cannot claim jobs");
                    MAX_SLEEP
                }),
            };
            tokio::select! {
                Some(ended) = pool.passes.join_next_with_id() => pool.on_pass_ended(ended),
                () = self.app.signals.job_is_due.notified() => {}
                () = tokio::time::sleep(sleep) => {}
                () = self.app.stopping.cancelled() => {}
            }
            while let Some(ended) = pool.passes.try_join_next_with_id() {
                pool.on_pass_ended(ended);
            }
        }
        while let Some(ended) = pool.passes.join_next_with_id().await {
            pool.on_pass_ended(ended);
        }
    }

    /// Claims jobs for the free workers and starts their passes. Returns how long to sleep before
    /// the next claim.
    async fn claim_and_start(&self, pool: &mut WorkerPool) -> sqlx::Result<Duration> {
        let (db, (room, full_accounts)) = (&self.app.db, pool.room());
        if room == 0 {
            return Ok(MAX_SLEEP);
        }
        if let Some(left) = pool.backoff.left(&full_accounts) {
            return Ok(left);
        }
        if room < pool.size / 8
            && let Some(left) = BUSY_CLAIM_INTERVAL.checked_sub(pool.claimed_at.elapsed())
        {
            return Ok(left);
        }
        pool.claimed_at = Instant::now();
        let jobs = store::jobs::claim(db, room, &full_accounts, self.timing.lease).await?;
        let may_be_more = jobs.len() == room;
        for job in jobs {
            let (engine, account) = (self.clone(), job.lane.clone());
            let pass = pool.passes.spawn(async move { engine.work(job).await });
            pool.accounts.insert(pass.id(), account);
        }
        if may_be_more {
            return Ok(Duration::ZERO);
        }
        let due_in = store::jobs::next_due_in(db, &full_accounts).await?;
        let backoff = (pool.claimed_at.elapsed() * BACKOFF_FACTOR).clamp(MIN_BACKOFF, MAX_BACKOFF);
        pool.backoff =
            ClaimBackoff { until: Instant::now() + backoff, skipped_accounts: full_accounts };
        Ok(due_in.unwrap_or(MAX_SLEEP).clamp(backoff, MAX_SLEEP))
    }
}
