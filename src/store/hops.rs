//! The minor versions from which Kratchet has upgraded a cluster's control plane.

use sqlx::{PgExecutor, types::Json};

use crate::domain::{CheckCode, Minor};

/// The versions that the control plane was upgraded from, starting with the last upgrade that made
/// a hop with `check` waived. If none waived it, returns those of all upgrades.
pub async fn since_waiver(
    db: impl PgExecutor<'_>,
    vendor: &str,
    identity: &str,
    check: CheckCode,
) -> sqlx::Result<Vec<Minor>> {
    sqlx::query_scalar!(
        r#"with hops as (
               select i.step -> 'from' as version, u.created_at,
                      u.waivers @> jsonb_build_array(jsonb_build_object('check', $3::text)) as is_waived
               from upgrades u join clusters c on c.id = u.cluster_id join intents i on i.upgrade_id = u.id
               where c.vendor = $1 and u.cluster_identity = $2 and i.step ->> 'kind' = 'control_plane'
                 and coalesce(i.settlement, '') not in ('declined', 'not_applied'))
           select version as "version!: Json<Minor>" from hops
           where created_at >= all (select created_at from hops where is_waived)"#,
        vendor,
        identity,
        check.to_string(),
    )
    .fetch_all(db)
    .await
    .map(|hops| hops.into_iter().map(|it| it.0).collect())
}
