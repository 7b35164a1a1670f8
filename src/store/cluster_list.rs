//! The list of clusters, with its filters and its two orders.

use chrono::NaiveDate;
use sqlx::{PgExecutor, types::Json};

use super::{
    as_text,
    clusters::{Row, cluster},
    selector::predicate,
};
use crate::domain::{Cluster, ConditionCode, Drift, Name, Selector, Status, SupportStatus};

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
}

/// Where a page starts.
pub enum After<'a> {
    Name(Option<&'a Name>),
    /// In the order of the last day of support, and then of the name.
    EndOfSupport(Option<(NaiveDate, &'a Name)>),
}

/// Each order has its own statement, so that the order by name can walk its index.
macro_rules! select {
    ($order:literal, $filter:ident, $within:ident, $limit:ident, $($after:expr),+) => {
        sqlx::query!(
            r#"select to_json(it) as "cluster!: Json<Row>", it.lasts_until as "lasts_until!"
               from (select c.*, (select id from upgrades where cluster_id = c.id and outcome is null) as live_upgrade,
                            support_lasts_until(support_ends, standard_support_ends, extended_support_ends, today) as lasts_until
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
                       and ($9::text is null or strpos(lower($9), lower(split_part(vendor_ref, '/', -1))) > 0)) it "# + $order,
            predicate([$within, $filter.selector.as_ref()]),
            as_text($filter.drift.as_ref()),
            as_text($filter.status.as_ref()),
            as_text($filter.condition.as_ref()),
            as_text($filter.support.as_ref()),
            $filter.support_ends_before,
            $filter.auto_upgrades,
            $filter.image,
            $filter.vendor_ref,
            $limit,
            $($after),+
        )
        .try_map(|row| Ok((cluster(row.cluster.0)?, row.lasts_until)))
    };
}

/// One page of clusters, each with the day by which `After::EndOfSupport` orders it.
pub async fn page(
    db: impl PgExecutor<'_>,
    filter: &Filter,
    within: Option<&Selector>,
    after: After<'_>,
    limit: i64,
) -> sqlx::Result<Vec<(Cluster, NaiveDate)>> {
    match after {
        After::Name(name) => {
            let name = name.map_or("", Name::as_str);
            select!("where name > $11 order by name limit $10", filter, within, limit, name)
                .fetch_all(db)
                .await
        }
        After::EndOfSupport(after) => {
            let (day, name) = (after.map(|it| it.0), after.map_or("", |it| it.1.as_str()));
            select!(
                "where (lasts_until, name) > (coalesce($12::date, '-infinity'), $11) order by lasts_until, name limit $10",
                filter, within, limit, name, day
            )
            .fetch_all(db)
            .await
        }
    }
}
