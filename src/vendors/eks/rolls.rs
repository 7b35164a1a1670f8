//! How each node group's last roll ended, whoever began it.
//!
//! A group reads `ACTIVE` on the target after a failed roll, so only its updates tell. EKS lists
//! their ids in no order, and describes one in a call. So each is described once and remembered, and
//! the list is read again only when the group has changed.

use std::{
    collections::BTreeSet,
    time::{Duration, Instant},
};

use moka::future::Cache;

use super::{
    Eks,
    endpoints::{UPDATE, UPDATES},
    wire::{Group, Update},
};
use crate::{domain::VendorError, vendors::transport::Call};

/// How many updates from before Kratchet first saw a group are described in one look at a cluster.
pub const OLD_UPDATES_PER_LOOK: usize = 10;
/// In case a group has changed and shows no sign of it.
const LIST_LASTS: Duration = Duration::from_hours(1);

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub enum LastRoll {
    /// It ended well, or there was none.
    #[default]
    NotFailed,
    Failed,
    /// Some of the group's updates have not been read.
    Unknown,
}

/// By the group's ARN, which a group that is made again does not keep.
pub struct Rolls(Cache<String, Record>);

impl Default for Rolls {
    fn default() -> Self {
        Self(Cache::builder().time_to_idle(Duration::from_hours(48)).build())
    }
}

#[derive(Clone, Default)]
struct Record {
    /// What the group showed when its updates were last listed and had all ended, and when that was.
    listed: Option<(Signs, Instant)>,
    /// The updates that have ended and been described.
    read: BTreeSet<String>,
    /// Those of the first list that have not. `None` until there has been a list.
    backlog: Option<BTreeSet<String>>,
    last: Option<Roll>,
}

type Signs = (Option<f64>, String, Option<String>);

#[derive(Clone, Copy)]
struct Roll {
    began: f64,
    has_failed: bool,
    /// Whether it came after the first list, and so after all of the backlog.
    is_new: bool,
}

impl Record {
    fn take_in(&mut self, update: &Update) {
        let is_new = self.backlog.as_mut().is_some_and(|backlog| !backlog.remove(&update.id));
        if update.is_running() || !self.read.insert(update.id.clone()) {
            return;
        }
        let has_failed = update.status != "Successful";
        // One with no time cannot be placed, so it may be the last if it failed, and never clears one.
        let placed_after = self.last.map_or(0.0, |it| it.began);
        let began = update.created_at.unwrap_or(if has_failed { placed_after } else { -1.0 });
        if update.kind.as_deref() == Some("VersionUpdate") && began >= placed_after {
            self.last = Some(Roll { began, has_failed, is_new });
        }
    }

    fn last_roll(&self) -> LastRoll {
        let is_complete = self.backlog.as_ref().is_some_and(BTreeSet::is_empty);
        match self.last.filter(|it| it.is_new || is_complete) {
            Some(roll) if roll.has_failed => LastRoll::Failed,
            None if !is_complete => LastRoll::Unknown,
            _ => LastRoll::NotFailed,
        }
    }
}

impl Rolls {
    /// For an update that was read anyway, in following a step.
    pub async fn take_in(&self, arn: &str, update: &Update) {
        if let Some(mut record) = self.0.get(arn).await {
            record.take_in(update);
            self.0.insert(arn.to_owned(), record).await;
        }
    }
}

impl Eks {
    /// `allowance` is how many old updates this look may still describe. The only error is throttling.
    pub(super) async fn last_roll(
        &self,
        cluster: &str,
        group: &Group,
        allowance: &mut usize,
    ) -> Result<LastRoll, VendorError> {
        let Some(arn) = &group.nodegroup_arn else { return Ok(LastRoll::Unknown) };
        // With no node, it has no old one.
        if group.scaling_config["desiredSize"] == 0 {
            return Ok(LastRoll::NotFailed);
        }
        let mut record = self.rolls.0.get(arn).await.unwrap_or_default();
        let read = self.read_updates(cluster, group, &mut record, allowance).await;
        let known = record.last_roll();
        self.rolls.0.insert(arn.clone(), record).await;
        match read.map_err(|error| error.as_throttling()) {
            Err(Some(throttled)) => Err(throttled),
            Err(None) if known == LastRoll::NotFailed => Ok(LastRoll::Unknown),
            _ => Ok(known),
        }
    }

    async fn read_updates(
        &self,
        cluster: &str,
        group: &Group,
        record: &mut Record,
        allowance: &mut usize,
    ) -> Result<(), VendorError> {
        // The roll under way will tell.
        if group.status == "UPDATING" {
            return Ok(());
        }
        let name = group.nodegroup_name.as_str();
        let describe = |id: &str| {
            let id = id.to_owned();
            async move {
                let call = Call::new(&UPDATE, &[cluster, &id]).query("nodegroupName", name);
                self.describe::<Update>(call).await
            }
        };
        let signs = (group.modified_at, group.status.clone(), group.release_version.clone());
        let is_listed = (record.listed.as_ref())
            .is_some_and(|(then, at)| *then == signs && at.elapsed() < LIST_LASTS);
        if !is_listed || record.last_roll() == LastRoll::Failed {
            let list = || Call::new(&UPDATES, &[cluster]).query("nodegroupName", name);
            let ids: Vec<String> = self.all(list).await?;
            let backlog = record.backlog.get_or_insert_with(|| ids.iter().cloned().collect());
            backlog.retain(|it| ids.contains(it));
            let is_new = |id: &&String| !backlog.contains(*id) && !record.read.contains(*id);
            let new: Vec<_> = ids.iter().filter(is_new).collect();
            for id in &new {
                record.take_in(&describe(id.as_str()).await?);
            }
            let have_ended = new.iter().all(|id| record.read.contains(*id));
            record.listed = have_ended.then(|| (signs, Instant::now()));
        }
        while *allowance > 0
            && record.last_roll() == LastRoll::Unknown
            && let Some(id) = record.backlog.as_ref().and_then(BTreeSet::first).cloned()
        {
            *allowance -= 1;
            record.take_in(&describe(&id).await?);
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn update(id: &str, kind: &str, status: &str, created_at: u32) -> Update {
        let update = json!({"id": id, "type": kind, "status": status, "createdAt": created_at});
        serde_json::from_value(update).unwrap()
    }

    #[test]
    fn an_old_failure_counts_only_once_nothing_unread_could_have_mended_it() {
        let backlog = Some(["a", "b", "c"].map(str::to_owned).into());
        let mut record = Record { backlog, ..Record::default() };
        record.take_in(&update("a", "VersionUpdate", "Failed", 20));
        assert_eq!(record.last_roll(), LastRoll::Unknown);

        let mut with_a_new_one = record.clone();
        with_a_new_one.take_in(&update("d", "VersionUpdate", "Cancelled", 40));
        assert_eq!(with_a_new_one.last_roll(), LastRoll::Failed);

        record.take_in(&update("b", "VersionUpdate", "Successful", 10));
        record.take_in(&update("c", "ConfigUpdate", "Successful", 30));
        assert_eq!(record.last_roll(), LastRoll::Failed);
        record.take_in(&update("d", "VersionUpdate", "InProgress", 40));
        assert_eq!(record.last_roll(), LastRoll::Failed);
        record.take_in(&update("d", "VersionUpdate", "Successful", 40));
        assert_eq!(record.last_roll(), LastRoll::NotFailed);
    }
}
