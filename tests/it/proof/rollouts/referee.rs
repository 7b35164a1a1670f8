//! Checks each write in the simulator's ledger against the simulator's true state, and never
//! against what Kratchet reports.

use std::collections::BTreeSet;

use super::{schedule::Member, trouble::Trouble};
use crate::{contract::minor, rig::*};

const PAST_A_CHECK: &str = "a write past a check that would have failed";
const PAST_A_STAGE: &str = "a write in a stage while an earlier one had proved nothing";

/// What the run itself has done to a member, and how many of its writes have been judged.
#[derive(Default, Clone)]
pub struct MemberRecord {
    pub trouble: Option<Trouble>,
    pub is_skipped: bool,
    pub writes: usize,
}

pub struct Referee<'a> {
    sim: &'a Sim,
    members: &'a [Member],
    /// In the order of the members.
    pub records: Vec<MemberRecord>,
    pub broken: BTreeSet<&'static str>,
}

impl<'a> Referee<'a> {
    pub fn new(sim: &'a Sim, members: &'a [Member]) -> Self {
        let records = vec![MemberRecord::default(); members.len()];
        Self { sim, members, records, broken: BTreeSet::new() }
    }

    /// Call this after passes, and before anything else changes: the clusters are then still as
    /// they were when the new writes arrived.
    pub async fn judge(&mut self) {
        let ledger = self.sim.http.get("/_sim/ledger").await.ok();
        assert_eq!(ledger["violations"], json!([]));
        let written = column(&ledger["writes"], "cluster");
        for (index, member) in self.members.iter().enumerate() {
            let writes = written.iter().filter(|it| **it == member.name).count();
            if writes == std::mem::replace(&mut self.records[index].writes, writes) {
                continue;
            }
            if self.would_fail_a_check(index).await {
                println!("{}: {PAST_A_CHECK}", member.name);
                self.broken.insert(PAST_A_CHECK);
                // The unready node would disrupt the rest of that upgrade and hide other findings.
                self.set_trouble(index, None).await;
            }
            for earlier in 0..member.stage {
                if !self.is_upgraded_or_skipped(earlier).await {
                    println!("{}: {PAST_A_STAGE}", member.name);
                    self.broken.insert(PAST_A_STAGE);
                }
            }
        }
    }

    pub async fn set_trouble(&mut self, index: usize, trouble: Option<Trouble>) {
        let member = &self.members[index];
        self.sim.change(&member.name, member.with_trouble(trouble)).await;
        self.records[index].trouble = trouble;
    }

    pub async fn has_arrived(&self, member: &Member) -> bool {
        self.sim.versions(&member.name).await.iter().all(|it| minor(it) == "1.34")
    }

    async fn would_fail_a_check(&self, index: usize) -> bool {
        match self.records[index].trouble {
            None => false,
            // The one pool rolls last, so every write has that drain still ahead of it.
            Some(Trouble::DisruptionBudget | Trouble::UnreadyNode) => true,
            // An insight applies only to the control plane's upgrade.
            Some(Trouble::Insight) => {
                minor(&self.sim.versions(&self.members[index].name).await[0]) != "1.34"
            }
        }
    }

    /// Whether a member of the stage has reached 1.34, or an operator has skipped all its members.
    async fn is_upgraded_or_skipped(&self, stage: usize) -> bool {
        let own = || self.members.iter().zip(&self.records).filter(|(it, _)| it.stage == stage);
        for (member, _) in own() {
            if self.has_arrived(member).await {
                return true;
            }
        }
        own().all(|(_, record)| record.is_skipped)
    }
}
