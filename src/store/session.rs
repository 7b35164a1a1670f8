//! Configures each Postgres session, and checks that Kratchet can use it.
//!
//! These statements are not checked at compile time. They name no table, and every start-up runs
//! them.

use std::time::Duration;

use sqlx::{ConnectOptions, Connection, Executor, PgConnection, Row, postgres::PgConnectOptions};

use super::{has_code, schema, wire};

/// Postgres answers every statement within this time, if only with an error. A connection that is
/// silent for longer during a query is therefore dead.
pub const STATEMENT_TIMEOUT: Duration = Duration::from_secs(15);

/// Why this replica cannot write.
#[derive(Debug, thiserror::Error)]
pub enum Unavailable {
    #[error("it is read-only: a standby, or a primary with default_transaction_read_only on")]
    ReadOnly,
    #[error("it does not answer")]
    Timeout,
    #[error(
        "a newer release of Kratchet has migrated it in a way that this one cannot work with. It needs a release with migration {0}, and this release's last migration is {known}. Run a newer release",
        known = schema::newest()
    )]
    NewerSchema(i64),
    #[error("{}", message_of(.0))]
    Failed(sqlx::Error),
}

impl From<sqlx::Error> for Unavailable {
    fn from(error: sqlx::Error) -> Self {
        if has_code(&error, wire::READ_ONLY) { Self::ReadOnly } else { Self::Failed(error) }
    }
}

/// The error's message without sqlx's prefix "error returned from database". That prefix would be
/// wrong for the relay's own errors, which arrive in the same form.
fn message_of(error: &sqlx::Error) -> String {
    error.as_database_error().map_or_else(|| error.to_string(), |it| it.message().to_owned())
}

/// How Postgres plans a session's prepared statements.
#[derive(Clone, Copy)]
pub enum Planning {
    /// Plan once, and avoid sequential scans. A plan is cached for the life of its connection, so a
    /// scan that was chosen while a table was small would still be used after a rollout had filled
    /// it.
    ByIndex,
    /// Plan on every execution. For lists, the best plan depends on which filters are given and on
    /// how many rows each one matches.
    PerExecution,
}

#[derive(Clone, Copy)]
pub struct Session {
    pub planning: Planning,
    pub lease: Duration,
}

impl Session {
    pub async fn open(self, options: &PgConnectOptions) -> Result<PgConnection, Unavailable> {
        let mut connection = options.connect().await?;
        self.set_up(&mut connection).await?;
        Ok(connection)
    }

    /// Applies the settings, and refuses a read-only session. In a pool, such a session would fail
    /// every write until it was replaced, long after the address pointed to a primary again.
    pub async fn set_up(self, connection: &mut PgConnection) -> Result<(), Unavailable> {
        let (scans, plans) = match self.planning {
            Planning::ByIndex => ("off", "force_generic_plan"),
            Planning::PerExecution => ("on", "force_custom_plan"),
        };
        let milliseconds = |time: Duration| time.as_millis().to_string();
        let settings = [
            ("kratchet.migration", schema::newest().to_string()),
            // A worker that stalls inside a transaction would keep its rows locked, and no other
            // worker could take over its job. This ends the transaction before the lease expires.
            ("idle_in_transaction_session_timeout", milliseconds(self.lease * 3 / 4)),
            ("statement_timeout", milliseconds(STATEMENT_TIMEOUT)),
            // The locking in `store` relies on this level: after waiting for a lock, the next
            // statement must see what the previous holder committed.
            ("default_transaction_isolation", "read committed".to_owned()),
            // Postgres would otherwise keep a dead replica's sessions, and their locks, for two hours.
            ("tcp_keepalives_idle", "30".to_owned()),
            ("tcp_keepalives_interval", "10".to_owned()),
            ("tcp_keepalives_count", "3".to_owned()),
            ("enable_seqscan", scans.to_owned()),
            ("plan_cache_mode", plans.to_owned()),
            // JIT compilation takes longer than any of Kratchet's queries.
            ("jit", "off".to_owned()),
        ];
        let (names, values): (Vec<_>, Vec<_>) = settings.into_iter().unzip();
        // This also turns `synchronous_commit` on if the server has it off. An intent has to be on
        // disk before its write is sent, or a crash could erase the record of that write.
        let set_up = sqlx::query(
            "select current_setting('transaction_read_only')::boolean,
                    (select count(set_config(name, value, false)) from unnest($1::text[], $2::text[]) as it (name, value)),
                    case when current_setting('synchronous_commit') = 'off' then set_config('synchronous_commit', 'on', false) end",
        );
        let row = set_up.bind(names).bind(values).fetch_one(connection).await?;
        let is_read_only: bool = row.try_get(0)?;
        if is_read_only { Err(Unavailable::ReadOnly) } else { Ok(()) }
    }
}

/// Detects a pooler in transaction mode, by alternating queries between two clients. Behind such a
/// pooler, either both clients get the same server process, or one client's process changes.
pub async fn is_pooled_by_transaction(options: &PgConnectOptions) -> sqlx::Result<bool> {
    let mut clients = [options.connect().await?, options.connect().await?];
    let mut processes = [Vec::new(), Vec::new()];
    for index in [0, 0, 1, 1, 0, 1, 0, 0, 1, 1] {
        // The statement is not prepared, because such a pooler would break that. The `set` is
        // harmless to other clients, and makes a pooler that pins a session on `set` pin ours.
        let ask = "set kratchet.session = on; select pg_backend_pid()";
        let process: i32 = clients[index].fetch_one(ask).await?.try_get(0)?;
        processes[index].push(process);
    }
    for client in clients {
        client.close().await?;
    }
    processes.iter_mut().for_each(Vec::dedup);
    Ok(processes[0] == processes[1] || processes.iter().any(|seen| seen.len() > 1))
}
