//! What Kratchet needs of a session, and sets in it.
//!
//! These statements are not checked at build time: they name no table, and every start runs them.

use std::time::Duration;

use sqlx::{ConnectOptions, Connection, Executor, PgConnection, Row, postgres::PgConnectOptions};

use super::{has_code, schema, wire};

/// Postgres answers every statement within this time, if only with an error, so a connection that
/// is silent for longer is dead.
pub const STATEMENT_TIMEOUT: Duration = Duration::from_secs(15);

/// Why this replica cannot write.
#[derive(Debug, thiserror::Error)]
pub enum Unavailable {
    #[error("it is read-only: a standby, or a primary with default_transaction_read_only on")]
    ReadOnly,
    #[error("it does not answer")]
    Timeout,
    #[error(
        "a newer release of Kratchet has migrated it in a way that this one cannot work with. It needs a release with migration {0}, and this one ends at {known}",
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

/// Without sqlx's "error returned from database", since the relay's own errors come the same way.
fn message_of(error: &sqlx::Error) -> String {
    error.as_database_error().map_or_else(|| error.to_string(), |it| it.message().to_owned())
}

#[derive(Clone, Copy)]
pub enum Planning {
    /// A plan is kept for as long as its connection, so one that was made while a table was small
    /// must not scan it once a rollout has filled it.
    ByIndex,
    /// The best plan depends on which filters are given, and on how many rows each lets through.
    Afresh,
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

    /// Refuses a read-only session. In a pool it would fail every write until it was replaced, long
    /// after the address led to a primary again.
    pub async fn set_up(self, connection: &mut PgConnection) -> Result<(), Unavailable> {
        let (scans, plans) = match self.planning {
            Planning::ByIndex => ("off", "force_generic_plan"),
            Planning::Afresh => ("on", "force_custom_plan"),
        };
        let milliseconds = |time: Duration| time.as_millis().to_string();
        let settings = [
            ("kratchet.migration", schema::newest().to_string()),
            // A worker frozen inside a transaction would keep its rows locked, and no one could take over.
            ("idle_in_transaction_session_timeout", milliseconds(self.lease * 3 / 4)),
            ("statement_timeout", milliseconds(STATEMENT_TIMEOUT)),
            // A transaction takes a lock, and then has to see what the lock's last holder committed.
            ("default_transaction_isolation", "read committed".to_owned()),
            // Postgres would otherwise keep a dead replica's sessions, and their locks, for two hours.
            ("tcp_keepalives_idle", "30".to_owned()),
            ("tcp_keepalives_interval", "10".to_owned()),
            ("tcp_keepalives_count", "3".to_owned()),
            ("enable_seqscan", scans.to_owned()),
            ("plan_cache_mode", plans.to_owned()),
            // Compiling a query takes longer than any of ours runs.
            ("jit", "off".to_owned()),
        ];
        let (names, values): (Vec<_>, Vec<_>) = settings.into_iter().unzip();
        // An intent has to be on disk before its write is sent, whatever the server's default is.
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

/// Whether a pooler lends its server connections for a transaction at a time. If so, two clients
/// that take turns either share a server process, or one of them changes its own.
pub async fn is_pooled_by_transaction(options: &PgConnectOptions) -> sqlx::Result<bool> {
    let mut clients = [options.connect().await?, options.connect().await?];
    let mut processes = [Vec::new(), Vec::new()];
    for turn in [0, 0, 1, 1, 0, 1, 0, 0, 1, 1] {
        // Not prepared, which such a pooler would break. The setting changes nothing for its other
        // clients, and a pooler that gives a session to whoever sets something gives us one.
        let ask = "set kratchet.session = on; select pg_backend_pid()";
        let process: i32 = clients[turn].fetch_one(ask).await?.try_get(0)?;
        processes[turn].push(process);
    }
    for client in clients {
        client.close().await?;
    }
    processes.iter_mut().for_each(Vec::dedup);
    Ok(processes[0] == processes[1] || processes.iter().any(|seen| seen.len() > 1))
}
