//! Reads one stored upgrade.

use std::time::Duration;

use super::{App, Error, Result, waiting};
use crate::{
    domain::{Caller, Upgrade, UpgradeId, may},
    store,
};

pub async fn find<P>(app: &App, caller: &Caller<P>, id: UpgradeId) -> Result<Upgrade> {
    let upgrade = store::upgrades::find(&app.db, id, caller.selector.as_ref()).await?;
    upgrade.ok_or(Error::NotFound("upgrade"))
}

/// Returns as soon as the upgrade has ended or needs an operator, or else after `timeout`.
pub async fn wait_for(
    app: &App,
    caller: &Caller<may::Read>,
    id: UpgradeId,
    timeout: Duration,
) -> Result<Upgrade> {
    waiting::long_poll(
        app,
        id.0,
        timeout,
        || find(app, caller, id),
        Upgrade::is_done_or_needs_operator,
    )
    .await
}
