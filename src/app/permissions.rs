//! Tells a caller what they may do, by the rules that the use cases apply.

use super::{App, Result, rollouts};
use crate::{
    domain::{Caller, Identity, Name, Permission, RolloutId},
    store,
};

/// A caller, and the cluster or rollout that they ask about.
pub struct Reach<'a> {
    pub app: &'a App,
    pub identity: Identity,
    pub cluster: Option<Name>,
    pub rollout: Option<RolloutId>,
}

impl Reach<'_> {
    /// What does not exist gets the same answer as what is hidden from the caller.
    pub async fn has<P: Permission>(&self) -> Result<bool> {
        let Some(caller) = Caller::<P>::admit(self.identity.clone()) else { return Ok(false) };
        let (db, Some(within)) = (&self.app.db, &caller.selector) else { return Ok(true) };
        if let Some(name) = &self.cluster
            && store::clusters::find(db, name, Some(within)).await?.is_none()
        {
            return Ok(false);
        }
        let Some(id) = self.rollout else { return Ok(true) };
        rollouts::await_members(self.app, id).await?;
        Ok(store::rollouts::find(db, id, Some(within)).await?.is_some()
            && store::members::are_all_within(db, id, within).await?)
    }
}
