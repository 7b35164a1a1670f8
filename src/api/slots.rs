//! A limit on requests at once that no caller can use up for the others.
//!
//! Slots go first come, first served, so one busy portal can use them all. Beyond them is a reserve
//! for the callers that hold few.

use std::{
    collections::HashMap,
    hash::Hash,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use crate::domain::{Identity, Role};

/// A hash of the bearer token, which is all that is known of a caller before it is looked up.
pub type TokenKey = u64;

/// An actor's kind and name. One person can have many tokens from single sign-on.
type ActorKey = (String, String);

pub struct Slots {
    limit: usize,
    taken: Mutex<Taken>,
}

#[derive(Default)]
struct Taken {
    ordinary: usize,
    reserved: usize,
    by_token: HashMap<TokenKey, usize>,
    reserved_by_actor: HashMap<ActorKey, usize>,
}

/// Dropping it frees the slot.
pub struct Slot {
    slots: Arc<Slots>,
    token: TokenKey,
    reserved_for: Option<ActorKey>,
}

impl Slots {
    pub fn new(limit: usize) -> Arc<Self> {
        Arc::new(Self { limit, taken: Mutex::default() })
    }

    pub fn take(self: &Arc<Self>, token: TokenKey) -> Option<Slot> {
        let mut taken = self.taken();
        (taken.ordinary < self.limit).then(|| {
            taken.ordinary += 1;
            *taken.by_token.entry(token).or_default() += 1;
            Slot { slots: self.clone(), token, reserved_for: None }
        })
    }

    pub fn holds_few(&self, token: TokenKey) -> bool {
        self.is_few(self.taken().by_token.get(&token))
    }

    /// Half of the reserve is for admins alone, since it is they who freeze a fleet and revoke tokens.
    pub fn take_reserved(self: &Arc<Self>, token: TokenKey, caller: &Identity) -> Option<Slot> {
        let halves = if caller.roles.contains(&Role::Admin) { 2 } else { 1 };
        let actor = (caller.actor.kind.clone(), caller.actor.name.clone());
        let mut taken = self.taken();
        let may_take = taken.reserved < self.limit.div_ceil(8) * halves
            && self.is_few(taken.by_token.get(&token))
            && self.is_few(taken.reserved_by_actor.get(&actor));
        may_take.then(|| {
            taken.reserved += 1;
            *taken.by_token.entry(token).or_default() += 1;
            *taken.reserved_by_actor.entry(actor.clone()).or_default() += 1;
            Slot { slots: self.clone(), token, reserved_for: Some(actor) }
        })
    }

    fn is_few(&self, held: Option<&usize>) -> bool {
        held.is_none_or(|held| *held < self.limit.div_ceil(64))
    }

    fn taken(&self) -> MutexGuard<'_, Taken> {
        self.taken.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        let mut taken = self.slots.taken();
        count_down(&mut taken.by_token, &self.token);
        match &self.reserved_for {
            None => taken.ordinary -= 1,
            Some(actor) => {
                taken.reserved -= 1;
                count_down(&mut taken.reserved_by_actor, actor);
            }
        }
    }
}

fn count_down<K: Hash + Eq>(counts: &mut HashMap<K, usize>, key: &K) {
    match counts.get_mut(key) {
        Some(count) if *count > 1 => *count -= 1,
        _ => {
            counts.remove(key);
        }
    }
}
