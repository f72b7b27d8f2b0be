//! The connection pool, its migrations, and the embedded PostgreSQL.

pub mod backup;
mod binaries;
mod embedded;
mod lease;
mod search;
mod signals;

use std::time::Duration;

use anyhow::Context;
pub use embedded::{Embedded, Lifetime};
pub use search::{newest, push_matches};
pub use signals::{Signals, signal};
use sqlx::PgPool;
use sqlx::migrate::{MigrateError, Migrator};
use sqlx::postgres::{PgConnectOptions, PgPoolOptions};

const MAX_CONNECTIONS: u32 = 10;
/// More than Berth has, so that no connection has to plan one twice.
const STATEMENTS: usize = 512;

const SESSION: [(&str, &str); 6] = [
    // A process that freezes in a transaction must not keep the others from its rows.
    ("idle_in_transaction_session_timeout", "60s"),
    // Most queries take longer to plan than to run, so each is written to need only one plan.
    ("plan_cache_mode", "force_generic_plan"),
    // That plan has to stay good when a table that was small grows.
    ("enable_seqscan", "off"),
    ("random_page_cost", "1.1"),
    ("max_parallel_workers_per_gather", "0"),
    ("jit", "off"),
];

static MIGRATOR: Migrator = sqlx::migrate!();

/// Connects and brings the schema up to date.
pub async fn open(options: PgConnectOptions) -> anyhow::Result<PgPool> {
    let pool = connect(options).await?;
    match MIGRATOR.run(&pool).await {
        Err(MigrateError::VersionMissing(_)) => {
            anyhow::bail!(
                "a newer Berth has used this database, and this one could damage it. Run that version, or restore a backup from before the upgrade"
            )
        }
        outcome => outcome.map(|()| pool).context("cannot migrate the database"),
    }
}

/// Like [`open`], but it sets up only a new database. An older Berth may still be serving any other.
pub async fn open_without_upgrading(options: PgConnectOptions) -> anyhow::Result<PgPool> {
    let pool = connect(options.clone()).await?;
    let applied = sqlx::query_scalar::<_, i64>("SELECT max(version) FROM _sqlx_migrations").fetch_one(&pool).await;
    pool.close().await;
    anyhow::ensure!(
        !applied.is_ok_and(|applied| MIGRATOR.iter().any(|migration| migration.version > applied)),
        "this database is an older Berth's. Make a backup, then upgrade it by starting `berth serve`"
    );
    open(options).await
}

/// Connects to a database that has Berth's data, and leaves its schema as it is.
pub async fn open_existing(options: PgConnectOptions) -> anyhow::Result<PgPool> {
    let pool = connect(options).await?;
    require_users(&pool).await?;
    Ok(pool)
}

/// An empty answer from the wrong database would pass for the truth.
pub async fn require_users(pool: &PgPool) -> anyhow::Result<()> {
    let used = sqlx::raw_sql("SELECT FROM users LIMIT 1").fetch_all(pool).await;
    anyhow::ensure!(
        used.is_ok_and(|users| !users.is_empty()),
        "this database has no users. Check BERTH_DATA and DATABASE_URL"
    );
    Ok(())
}

pub async fn connect(options: PgConnectOptions) -> anyhow::Result<PgPool> {
    PgPoolOptions::new()
        .max_connections(MAX_CONNECTIONS)
        .acquire_timeout(Duration::from_secs(10))
        .test_before_acquire(false)
        .before_acquire(|connection, about| {
            // A connection in steady use needs no round trip to prove that it is alive.
            Box::pin(async move {
                if about.idle_for > Duration::from_millis(500) {
                    sqlx::Connection::ping(connection).await?;
                }
                Ok(true)
            })
        })
        .connect_with(options.options(SESSION).statement_cache_capacity(STATEMENTS))
        .await
        .map_err(|error| {
            let words = error.as_database_error().map_or_else(|| error.to_string(), |own| own.message().into());
            anyhow::anyhow!("cannot connect to PostgreSQL: {words}")
        })
}

pub async fn answers(pool: &PgPool) -> bool {
    let ping = async { sqlx::Connection::ping(&mut *pool.acquire().await?).await };
    matches!(tokio::time::timeout(Duration::from_secs(2), ping).await, Ok(Ok(())))
}
