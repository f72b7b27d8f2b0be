//! The connection pool, its migrations, and the embedded PostgreSQL.

pub mod backup;
mod binaries;
mod embedded;
mod lease;
mod signals;

use std::time::Duration;

use anyhow::Context;
pub use embedded::{Embedded, Lifetime};
pub use signals::{Signals, signal};
use sqlx::PgPool;
use sqlx::migrate::{MigrateError, Migrator};
use sqlx::postgres::{PgConnectOptions, PgPoolOptions};

const MAX_CONNECTIONS: u32 = 10;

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

/// Connects to a database that has Berth's data, and leaves its schema as it is.
pub async fn open_existing(options: PgConnectOptions) -> anyhow::Result<PgPool> {
    let pool = connect(options).await?;
    let used = sqlx::raw_sql("SELECT FROM users LIMIT 1").fetch_all(&pool).await;
    anyhow::ensure!(
        used.is_ok_and(|users| !users.is_empty()),
        "this database has no users. Check BERTH_DATA and DATABASE_URL"
    );
    Ok(pool)
}

pub async fn connect(options: PgConnectOptions) -> anyhow::Result<PgPool> {
    // A process that freezes in a transaction must not keep the others from its rows.
    let options = options.options([("idle_in_transaction_session_timeout", "60s")]);
    // Planning most of Berth's queries takes ten times as long as running them, so each is written to need only one plan.
    let options = options.options([("plan_cache_mode", "force_generic_plan"), ("jit", "off")]);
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
        .connect_with(options)
        .await
        .context("cannot connect to PostgreSQL")
}

pub async fn answers(pool: &PgPool) -> bool {
    let ping = async { sqlx::Connection::ping(&mut *pool.acquire().await?).await };
    matches!(tokio::time::timeout(Duration::from_secs(2), ping).await, Ok(Ok(())))
}
