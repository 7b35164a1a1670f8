//! The paginated lists of every resource.

use super::{
    App, ClusterFilter, Error, EventFilter, Result, RolloutFilter, UpgradeFilter, connections,
    rollouts::{self, all_with_counts},
    rules::{Matched, hide_foreign_run},
    webhooks,
};
use crate::{
    domain::{
        Account, Caller, Candidate, CheckCode, CheckStatus, Cluster, ClusterCursor, ClusterOrder,
        Delivery, DeliveryState, Event, EventId, Member, MemberState, Name, PlanId, RolloutId,
        RolloutWithCounts, Rule, Token, Upgrade, UpgradeId, Webhook, may,
    },
    store::{self, events::Visibility},
};

/// A page starts after the item that its cursor names.
pub struct Paging<Cursor> {
    pub cursor: Option<Cursor>,
    pub limit: u16,
}

pub struct PlanMemberFilter {
    pub stage: Option<Name>,
    pub blocked: Option<bool>,
    pub check: Option<CheckCode>,
    pub check_status: Option<CheckStatus>,
}

pub struct Page<T> {
    pub items: Vec<T>,
    pub next_cursor: Option<String>,
}

impl<Cursor: ToString> Paging<Cursor> {
    /// How many rows to fetch: one more than the page holds, to tell whether another page follows.
    fn rows(&self) -> i64 {
        i64::from(self.limit) + 1
    }

    fn page<T>(&self, mut items: Vec<T>, cursor_of: impl Fn(&T) -> &Cursor) -> Page<T> {
        let has_more = items.len() > self.limit.into();
        items.truncate(self.limit.into());
        let next_cursor = items.last().filter(|_| has_more).map(|last| cursor_of(last).to_string());
        Page { items, next_cursor }
    }
}

pub async fn tokens(
    app: &App,
    _: &Caller<may::Administer>,
    paging: Paging<Name>,
) -> Result<Page<Token>> {
    let tokens = store::tokens::page(&app.db, paging.cursor.as_ref(), paging.rows()).await?;
    Ok(paging.page(tokens, |token| &token.name))
}

pub async fn accounts(
    app: &App,
    _: &Caller<may::Administer>,
    paging: Paging<Name>,
) -> Result<Page<Account>> {
    let stored = store::accounts::page(&app.db, paging.cursor.as_ref(), paging.rows()).await?;
    let accounts = stored.into_iter().map(|it| it.account).collect();
    Ok(paging.page(accounts, |account| &account.name))
}

pub async fn clusters(
    app: &App,
    caller: &Caller<may::Read>,
    filter: &ClusterFilter,
    order: ClusterOrder,
    paging: Paging<ClusterCursor>,
) -> Result<Page<Cluster>> {
    let (within, after) = (caller.selector.as_ref(), paging.cursor.as_ref());
    if after.is_some_and(|it| it.order != order) {
        return Err(Error::invalid("/cursor", "the cursor is from a list with another sort"));
    }
    let rows =
        store::cluster_list::page(&app.lists, filter, within, order, after, paging.rows()).await?;
    let with_cursor = |(cluster, value): (Cluster, _)| {
        (ClusterCursor { order, value, name: cluster.name.clone() }, cluster)
    };
    let Page { items, next_cursor } =
        paging.page(rows.into_iter().map(with_cursor).collect(), |(cursor, _)| cursor);
    let mut page = Page { items: items.into_iter().map(|it| it.1).collect(), next_cursor };
    if let Some(given) = &filter.vendor_ref {
        for cluster in std::mem::take(&mut page.items) {
            let vendor = connections::vendor_of(app, &cluster.account).await?;
            let is_meant = vendor.locate(given).is_ok_and(|it| it == cluster.vendor_ref)
                && vendor.may_refer_to(given, &cluster.observed.identity);
            page.items.extend(is_meant.then_some(cluster));
        }
    }
    Ok(page)
}

pub async fn upgrades(
    app: &App,
    caller: &Caller<may::Read>,
    filter: &UpgradeFilter,
    paging: Paging<UpgradeId>,
) -> Result<Page<Upgrade>> {
    let within = caller.selector.as_ref();
    let upgrades =
        store::upgrades::page(&app.lists, filter, within, paging.cursor, paging.rows()).await?;
    Ok(paging.page(upgrades, |upgrade| &upgrade.id))
}

pub async fn rollouts(
    app: &App,
    caller: &Caller<may::Read>,
    filter: &RolloutFilter,
    paging: Paging<RolloutId>,
) -> Result<Page<RolloutWithCounts>> {
    let within = caller.selector.as_ref();
    let db = &mut *app.lists.acquire().await?;
    let rollouts =
        store::rollouts::page(&mut *db, filter, within, paging.cursor, paging.rows()).await?;
    Ok(paging.page(all_with_counts(db, rollouts, within).await?, |counted| &counted.rollout.id))
}

/// Lists a rollout's members, each with the name of its stage.
pub async fn members(
    app: &App,
    caller: &Caller<may::Read>,
    id: RolloutId,
    stage: Option<Name>,
    state: Option<MemberState>,
    paging: Paging<Name>,
) -> Result<Page<(Member, Name)>> {
    let rollout = rollouts::find(app, caller, id).await?;
    let unknown = || Error::invalid("/stage", "the rollout has no stage of this name");
    let stage = stage.map(|name| rollout.stage_named(&name).ok_or_else(unknown)).transpose()?;
    let filter = store::members::Filter { stage, states: state.map(|it| vec![it]) };
    let (within, after) = (caller.selector.as_ref(), paging.cursor.as_ref());
    let members =
        store::members::page(&app.lists, id, &filter, within, after, Some(paging.rows())).await?;
    let named = members.into_iter().map(|it| {
        let stage = rollout.stages[it.stage].stage.name.clone();
        (it, stage)
    });
    Ok(paging.page(named.collect(), |(member, _)| &member.cluster))
}

/// Lists a stored plan's members, each with the name of its stage.
pub async fn plan_members(
    app: &App,
    caller: &Caller<may::Read>,
    id: PlanId,
    PlanMemberFilter { stage, blocked, check, check_status }: PlanMemberFilter,
    paging: Paging<Name>,
) -> Result<Page<(Candidate, Name)>> {
    let stages = rollouts::stored_plan(app, caller, id).await?.order.stages;
    let index = |name: Name| {
        let index = stages.iter().position(|stage| stage.name == name);
        index.ok_or_else(|| Error::invalid("/stage", "the plan has no stage of this name"))
    };
    let stage = stage.map(index).transpose()?;
    let filter = store::plan_members::Filter { stage, blocked, check, check_status };
    let (within, after) = (caller.selector.as_ref(), paging.cursor.as_ref());
    let members =
        store::plan_members::page(&app.lists, id, &filter, within, after, paging.rows()).await?;
    let named = members.into_iter().map(|it| {
        let stage = stages[it.stage].name.clone();
        (it, stage)
    });
    Ok(paging.page(named.collect(), |(member, _)| &member.cluster.name))
}

pub async fn rules<R: Rule>(
    app: &App,
    caller: &Caller<may::Read>,
    paging: Paging<Name>,
) -> Result<Page<Matched<R>>> {
    let db = &mut *app.lists.acquire().await?;
    let mut rules =
        store::rules::page::<R>(&mut *db, paging.cursor.as_ref(), paging.rows()).await?;
    for saved in &mut rules {
        hide_foreign_run(db, caller, &mut saved.rule).await?;
    }
    let selectors: Vec<_> = rules.iter().map(|saved| saved.rule.selector()).collect();
    let counts = store::inventory::matching(db, &selectors, caller.selector.as_ref()).await?;
    Ok(paging.page(rules.into_iter().zip(counts).collect(), |(saved, _)| &saved.name))
}

pub async fn webhooks(
    app: &App,
    _: &Caller<may::Administer>,
    paging: Paging<Name>,
) -> Result<Page<Webhook>> {
    let stored = store::webhooks::page(&app.db, paging.cursor.as_ref(), paging.rows()).await?;
    let webhooks = stored.into_iter().map(|it| it.webhook).collect();
    Ok(paging.page(webhooks, |webhook| &webhook.name))
}

pub async fn deliveries(
    app: &App,
    _: &Caller<may::Administer>,
    name: &Name,
    state: Option<DeliveryState>,
    paging: Paging<EventId>,
) -> Result<Page<Delivery>> {
    let webhook = webhooks::stored(app, name).await?.id;
    let deliveries =
        store::deliveries::page(&app.lists, webhook, state, paging.cursor, paging.rows()).await?;
    Ok(paging.page(deliveries, |delivery| &delivery.event))
}

pub async fn events(
    app: &App,
    caller: &Caller<may::Read>,
    filter: &EventFilter,
    paging: Paging<EventId>,
) -> Result<Page<Event>> {
    let visibility =
        Visibility { within: caller.selector.as_ref(), beyond_clusters: caller.is_admin };
    let events =
        store::events::page(&app.lists, filter, visibility, paging.cursor, paging.rows()).await?;
    Ok(paging.page(events, |event| &event.id))
}
