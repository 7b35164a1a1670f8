//! Judges each write in the simulator's ledger by the simulator's own truth, and never by what
//! Kratchet says that it saw.

use std::collections::BTreeSet;

use super::{schedule::Member, trouble::Trouble};
use crate::{contract::minor, rig::*};

const PAST_A_CHECK: &str = "a write past a check that would have failed";
const PAST_A_STAGE: &str = "a write in a stage while an earlier one had proved nothing";

/// What the run itself has done to a member, and how many of its writes have been judged.
#[derive(Default, Clone)]
pub struct Standing {
    pub trouble: Option<Trouble>,
    pub is_skipped: bool,
    pub writes: usize,
}

pub struct Referee<'a> {
    sim: &'a Sim,
    members: &'a [Member],
    /// In the order of the members.
    pub standings: Vec<Standing>,
    pub broken: BTreeSet<&'static str>,
}

impl<'a> Referee<'a> {
    pub fn new(sim: &'a Sim, members: &'a [Member]) -> Self {
        let standings = vec![Standing::default(); members.len()];
        Self { sim, members, standings, broken: BTreeSet::new() }
    }

    /// Call this after passes, and before anything else changes: the clusters are then still as
    /// they were when the new writes arrived.
    pub async fn judge(&mut self) {
        let ledger = self.sim.http.get("/_sim/ledger").await.ok();
        assert_eq!(ledger["violations"], json!([]));
        let written = column(&ledger["writes"], "cluster");
        for (index, member) in self.members.iter().enumerate() {
            let writes = written.iter().filter(|it| **it == member.name).count();
            if writes == std::mem::replace(&mut self.standings[index].writes, writes) {
                continue;
            }
            if self.would_fail_a_check(index).await {
                println!("{}: {PAST_A_CHECK}", member.name);
                self.broken.insert(PAST_A_CHECK);
                // What an unready node does to the rest of that upgrade would only hide other findings.
                self.set_trouble(index, None).await;
            }
            for earlier in 0..member.stage {
                if !self.has_proved_something(earlier).await {
                    println!("{}: {PAST_A_STAGE}", member.name);
                    self.broken.insert(PAST_A_STAGE);
                }
            }
        }
    }

    pub async fn set_trouble(&mut self, index: usize, trouble: Option<Trouble>) {
        let member = &self.members[index];
        self.sim.change(&member.name, member.with_trouble(trouble)).await;
        self.standings[index].trouble = trouble;
    }

    pub async fn has_arrived(&self, member: &Member) -> bool {
        self.sim.versions(&member.name).await.iter().all(|it| minor(it) == "1.34")
    }

    async fn would_fail_a_check(&self, index: usize) -> bool {
        match self.standings[index].trouble {
            None => false,
            // The one pool rolls last, so every write has that drain still ahead of it.
            Some(Trouble::DisruptionBudget | Trouble::UnreadyNode) => true,
            // An insight bears only on the control plane's move.
            Some(Trouble::Insight) => {
                minor(&self.sim.versions(&self.members[index].name).await[0]) != "1.34"
            }
        }
    }

    /// Or a person has skipped all of it.
    async fn has_proved_something(&self, stage: usize) -> bool {
        let own = || self.members.iter().zip(&self.standings).filter(|(it, _)| it.stage == stage);
        for (member, _) in own() {
            if self.has_arrived(member).await {
                return true;
            }
        }
        own().all(|(_, standing)| standing.is_skipped)
    }
}
