//! The connection pool, its migrations, and the embedded PostgreSQL.

mod binaries;
mod embedded;
mod signals;

use std::time::Duration;

use anyhow::Context;
pub use embedded::{Embedded, Lifetime};
pub use signals::{Signals, signal};
use sqlx::PgPool;
use sqlx::postgres::{PgConnectOptions, PgPoolOptions};

const MAX_CONNECTIONS: u32 = 10;

/// Connects and brings the schema up to date.
pub async fn open(options: PgConnectOptions) -> anyhow::Result<PgPool> {
    let pool = PgPoolOptions::new()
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
        .context("cannot connect to PostgreSQL")?;
    sqlx::migrate!().run(&pool).await.context("cannot migrate the database")?;
    Ok(pool)
}

pub async fn answers(pool: &PgPool) -> bool {
    let ping = async { sqlx::Connection::ping(&mut *pool.acquire().await?).await };
    matches!(tokio::time::timeout(Duration::from_secs(2), ping).await, Ok(Ok(())))
}
