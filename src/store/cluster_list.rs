//! The list of clusters, with its filters and its orders.

use chrono::NaiveDate;
use futures_util::TryStreamExt;
use sqlx::{PgExecutor, PgPool, types::Json};

use super::{
    as_text,
    clusters::{Row, cluster},
    parse,
    selector::predicate,
};
use crate::domain::{
    AllLabels, Cluster, ClusterCursor, ClusterId, ClusterOrder, ConditionCode, Drift, Name,
    Selector, Status, SupportStatus,
};

#[derive(Default)]
pub struct Filter {
    pub selector: Option<Selector>,
    pub drift: Option<Drift>,
    pub status: Option<Status>,
    pub condition: Option<ConditionCode>,
    pub support: Option<SupportStatus>,
    pub support_ends_before: Option<NaiveDate>,
    pub auto_upgrades: Option<bool>,
    /// An image type or release that some of the cluster's nodes run.
    pub image: Option<String>,
    /// A reference in any form. The query returns every cluster that it might mean, and the caller
    /// asks the vendor adapters which one it does.
    pub vendor_ref: Option<String>,
    /// A part of the name, in lower case.
    pub name_part: Option<String>,
    pub not_understood: Option<bool>,
    /// Whether some nodes are on an older minor than the control plane.
    pub nodes_lag: Option<bool>,
    /// A managed add-on that the cluster has, as JSON with its `name` and perhaps its `version`.
    pub addon: Option<serde_json::Value>,
}

/// The order by name has its own statement, so that it can walk its index.
macro_rules! select {
    ($rest:literal, $filter:ident, $within:ident, $order:ident, $limit:ident, $($after:expr),+) => {
        sqlx::query!(
            r#"select to_json(it) as "cluster!: Json<Row>", it.sorted_by as "sorted_by!"
               from (select c.*, (select id from upgrades where cluster_id = c.id and outcome is null) as live_upgrade,
                            case $14::text
                                when 'days_left' then to_char(support_lasts_until(support_ends, standard_support_ends, extended_support_ends, today), 'YYYY-MM-DD')
                                when 'version' then sortable_version(observed #>> '{control_plane,version}')
                                when 'status' then shown_status(status, conditions)
                                when 'vendor' then vendor
                                when 'account' then account
                                else '' end collate "C" as sorted_by
                     from clusters c, cast(now() at time zone 'UTC' as date) as today
                     where forgotten_at is null
                       and ($1::text is null or all_labels @@ $1::jsonpath)
                       and ($2::text is null or drift = $2)
                       and ($3::text is null or shown_status(status, conditions) = $3)
                       and ($4::text is null or conditions @> jsonb_build_array(jsonb_build_object('code', $4)))
                       and ($5::text is null or support_status(support_ends, standard_support_ends, extended_support_ends, today) = $5)
                       and ($6::date is null or support_ends < $6)
                       and ($7::bool is null or (observed @> '{"auto_upgrades": true}') = $7)
                       and ($8::text is null or runs_image(observed, conditions, outside_nodes, $8))
                       and ($9::text is null or strpos(lower($9), lower(split_part(vendor_ref, '/', -1))) > 0)
                       and ($10::text is null or strpos(name, $10) > 0)
                       and ($11::bool is null or (observed ? 'not_understood') = $11)
                       and ($12::bool is null or nodes_lag(observed, outside_nodes) = $12)
                       and ($13::jsonb is null or observed -> 'addons' @> jsonb_build_array($13))) it "# + $rest,
            predicate([$within, $filter.selector.as_ref()]),
            as_text($filter.drift.as_ref()),
            as_text($filter.status.as_ref()),
            as_text($filter.condition.as_ref()),
            as_text($filter.support.as_ref()),
            $filter.support_ends_before,
            $filter.auto_upgrades,
            $filter.image,
            $filter.vendor_ref,
            $filter.name_part,
            $filter.not_understood,
            $filter.nodes_lag,
            $filter.addon,
            $order.key.to_string(),
            $limit,
            $($after),+
        )
        .try_map(|row| Ok((cluster(row.cluster.0)?, row.sorted_by)))
    };
}

/// One page of clusters, each with the value by which it is sorted.
pub async fn page(
    db: impl PgExecutor<'_>,
    filter: &Filter,
    within: Option<&Selector>,
    order: ClusterOrder,
    after: Option<&ClusterCursor>,
    limit: i64,
) -> sqlx::Result<Vec<(Cluster, String)>> {
    let (name, value) =
        (after.map_or("", |it| it.name.as_str()), after.map(|it| it.value.as_str()));
    if order == ClusterOrder::default() {
        return select!(
            "where name > $16 order by name limit $15",
            filter,
            within,
            order,
            limit,
            name
        )
        .fetch_all(db)
        .await;
    }
    select!(
        "where $17::text is null or case when $18 then (sorted_by, name) < ($17, $16) else (sorted_by, name) > ($17, $16) end
         order by case when $18 then sorted_by end desc, case when $18 then name end desc, sorted_by, name limit $15",
        filter, within, order, limit, name, value, order.is_reversed
    )
    .fetch_all(db)
    .await
}

/// What it takes to choose a cluster for a rollout.
pub struct Labelled {
    pub id: ClusterId,
    pub name: Name,
    pub account: Name,
    pub labels: AllLabels,
}

/// Calls `visit` with each cluster that matches, in order of name, and keeps none of them in memory.
/// Unless `names` is empty, only clusters with those names match.
pub async fn for_each_labelled(
    db: &PgPool,
    selectors: [Option<&Selector>; 2],
    names: &[Name],
    mut visit: impl FnMut(Labelled),
) -> sqlx::Result<()> {
    let names: Vec<_> = names.iter().map(Name::to_string).collect();
    let mut rows = sqlx::query!(
        r#"select id, name, account, all_labels as "labels: Json<AllLabels>" from clusters
           where forgotten_at is null and ($1::text is null or all_labels @@ $1::jsonpath)
             and (cardinality($2::text[]) = 0 or name = any ($2))
           order by name"#,
        predicate(selectors),
        &names,
    )
    .fetch(db);
    while let Some(row) = rows.try_next().await? {
        let (name, account) = (parse(row.name)?, parse(row.account)?);
        visit(Labelled { id: ClusterId(row.id), name, account, labels: row.labels.0 });
    }
    Ok(())
}
