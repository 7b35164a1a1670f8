//! Lets passes that run at the same moment share their SQL statements. A poll's two statements are
//! small, so most of their cost is the round trip.

use std::{
    mem,
    sync::{Mutex, PoisonError},
    time::Duration,
};

use sqlx::PgPool;
use tokio::sync::oneshot;

use crate::{
    domain::{Time, UpgradeId},
    store::{self, jobs::Lease, passes::Start},
};

/// A batch on a dead connection can hang for many seconds, and must not hold up the other passes.
const LONGEST_WAIT: Duration = Duration::from_millis(500);

/// When a shared statement fails or leaves a pass out, that pass runs a statement of its own. So one
/// upgrade's unreadable or locked row affects no other, and each pass gets its own error.
#[derive(Default)]
pub struct Batches {
    loads: Batcher<UpgradeId, Start>,
    releases: Batcher<(Lease, Time), ()>,
}

impl Batches {
    /// `None` unless the upgrade is live.
    pub async fn load(&self, db: &PgPool, id: UpgradeId) -> sqlx::Result<Option<Start>> {
        let load = |ids: Vec<UpgradeId>| async move {
            let mut found = or_nothing(store::passes::start(db, &ids).await);
            let mut take = |id| {
                let at = found.iter().position(|it| it.upgrade.id == id)?;
                Some(found.swap_remove(at))
            };
            ids.into_iter().map(&mut take).collect()
        };
        match self.loads.run(id, load).await {
            Some(start) => Ok(Some(start)),
            None => Ok(store::passes::start(db, &[id]).await?.pop()),
        }
    }

    /// Releases the lease of a pass that stored nothing.
    pub async fn release(&self, db: &PgPool, lease: Lease, due: Time) -> sqlx::Result<()> {
        let release = |all: Vec<(Lease, Time)>| async move {
            let released = or_nothing(store::jobs::release_polls(db, &all).await);
            all.iter().map(|(lease, _)| released.contains(lease).then_some(())).collect()
        };
        match self.releases.run((lease, due), release).await {
            Some(()) => Ok(()),
            None => store::jobs::release(db, lease, Some(due)).await,
        }
    }
}

fn or_nothing<T>(rows: sqlx::Result<Vec<T>>) -> Vec<T> {
    if let Some(error) = rows.as_ref().err().filter(|it| !store::is_outage(it)) {
        tracing::warn!(%error, "a shared statement failed; each reconcile now runs its own");
    }
    rows.unwrap_or_default()
}

/// Runs one batch at a time. Those who arrive meanwhile form the next, so a lone caller never waits,
/// and a batch always begins after its callers have arrived.
struct Batcher<Input, Output> {
    waiting: Mutex<Vec<(Input, oneshot::Sender<Option<Output>>)>>,
    turn: tokio::sync::Mutex<()>,
}

impl<Input, Output> Default for Batcher<Input, Output> {
    fn default() -> Self {
        Self { waiting: Mutex::default(), turn: tokio::sync::Mutex::default() }
    }
}

impl<Input, Output> Batcher<Input, Output> {
    /// `batch` returns an output for each input, in order. The result is also `None` if the caller
    /// that was running the batch has been dropped, or after `LONGEST_WAIT`.
    async fn run<F>(&self, input: Input, batch: impl FnOnce(Vec<Input>) -> F) -> Option<Output>
    where
        F: Future<Output = Vec<Option<Output>>>,
    {
        let waiting = || self.waiting.lock().unwrap_or_else(PoisonError::into_inner);
        let (sender, mut output) = oneshot::channel();
        waiting().push((input, sender));
        tokio::select! {
            biased;
            output = &mut output => return output.ok().flatten(),
            _turn = self.turn.lock() => {
                let all = mem::take(&mut *waiting()).into_iter();
                let (inputs, senders): (_, Vec<_>) = all.filter(|it| !it.1.is_closed()).unzip();
                for (sender, output) in senders.into_iter().zip(batch(inputs).await) {
                    let _ = sender.send(output);
                }
            }
            () = tokio::time::sleep(LONGEST_WAIT) => return None,
        }
        output.await.ok().flatten()
    }
}

#[cfg(test)]
mod tests {
    use futures_util::{FutureExt, future::join_all};

    use super::*;

    #[tokio::test]
    async fn callers_that_arrive_during_a_batch_share_the_next_and_get_their_own_outputs() {
        let (batcher, sizes) = (Batcher::default(), Mutex::new(Vec::new()));
        let halve = async |numbers: Vec<u32>| {
            sizes.lock().unwrap().push(numbers.len());
            tokio::task::yield_now().await;
            numbers.into_iter().map(|it| (it % 2 == 0).then_some(it / 2)).collect()
        };
        let outputs = join_all([2, 4, 5, 8].map(|it| batcher.run(it, halve))).await;
        assert_eq!(outputs, [Some(1), Some(2), None, Some(4)]);
        assert_eq!(*sizes.lock().unwrap(), [1, 3]);
    }

    #[tokio::test]
    async fn a_batch_that_hangs_holds_up_only_the_caller_that_runs_it() {
        let batcher = Batcher::<u32, u32>::default();
        let call = |input| batcher.run(input, |_| std::future::pending());
        tokio::select! {
            biased;
            _ = call(1) => panic!("the batch has ended"),
            output = call(2) => assert_eq!(output, None),
        }
    }

    #[tokio::test]
    async fn nobody_waits_for_a_caller_that_was_dropped_during_its_batch() {
        let batcher = Batcher::<u32, u32>::default();
        let mut calls = [1, 2, 3].map(|it| batcher.run(it, |_| std::future::pending()).boxed());
        assert!(calls.iter_mut().all(|it| it.now_or_never().is_none()));
        let [first, mut second, third] = calls;
        drop(first);
        assert!((&mut second).now_or_never().is_none());
        drop(second);
        assert_eq!(third.await, None);
    }
}
