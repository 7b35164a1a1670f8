//! Counts the fleet's clusters, add-ons and work, for the summary and the metrics.

use super::{App, Group, Result};
use crate::{
    domain::{Caller, LabelKey, Selector, may},
    store::{self, inventory::AddonGroup},
    telemetry::metrics::DatabaseGauges,
};

pub struct FleetCounts {
    pub groups: Vec<Group>,
    pub upgrading: i64,
}

pub async fn summary(
    app: &App,
    caller: &Caller<may::Read>,
    selector: Option<&Selector>,
    label: Option<&LabelKey>,
) -> Result<FleetCounts> {
    let (db, within) = (&mut *app.lists.acquire().await?, caller.selector.as_ref());
    Ok(FleetCounts {
        groups: store::inventory::groups(&mut *db, selector, within, label).await?,
        upgrading: store::inventory::upgrading(db, selector, within).await?,
    })
}

pub async fn addons(
    app: &App,
    caller: &Caller<may::Read>,
    selector: Option<&Selector>,
) -> Result<Vec<AddonGroup>> {
    Ok(store::inventory::addons(&app.lists, selector, caller.selector.as_ref()).await?)
}

pub async fn database_gauges(app: &App) -> Result<DatabaseGauges> {
    Ok(DatabaseGauges {
        upgrades: store::upgrades::count(&app.lists).await?,
        rollouts: store::rollouts::count(&app.lists).await?,
        longest_overdue: store::jobs::longest_overdue(&app.db).await?,
    })
}
