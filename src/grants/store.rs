//! What the loop notes of a cluster: its facts, and how each lane last went.

use sqlx::types::Json;
use sqlx::{PgConnection, PgExecutor};

use super::Lane;
use super::look::View;
use crate::error::Result;
use crate::scheduler::Facts;
use crate::values::Time;

pub async fn note_read(
    db: &mut PgConnection,
    cluster: &str,
    lane: Lane,
    view: &View,
    fresh_until: Time,
    waiting: &[String],
) -> Result<()> {
    if !view.adopted.is_empty() {
        sqlx::query!("UPDATE shares SET adopting = false WHERE id = ANY($1)", &view.adopted as _)
            .execute(&mut *db)
            .await?;
    }
    sqlx::query!(
        "INSERT INTO lanes (cluster, lane, read_at, waiting_commands, fresh_until) VALUES ($1, $2, $3, $4, $5)
         ON CONFLICT (cluster, lane) DO UPDATE SET read_at = $3, error = NULL, waiting_commands = $4, fresh_until = $5",
        cluster,
        lane as _,
        view.now,
        waiting,
        fresh_until,
    )
    .execute(db)
    .await?;
    Ok(())
}

pub async fn note_outage(db: &mut PgConnection, cluster: &str, lane: Lane, error: &str) -> Result<()> {
    sqlx::query!(
        "INSERT INTO lanes (cluster, lane, error) VALUES ($1, $2, $3) ON CONFLICT (cluster, lane) DO UPDATE SET error = $3",
        cluster,
        lane as _,
        error,
    )
    .execute(db)
    .await?;
    Ok(())
}

pub async fn is_paused(db: impl PgExecutor<'_>, cluster: &str) -> Result<bool> {
    Ok(sqlx::query_scalar!("SELECT paused FROM clusters WHERE name = $1", cluster).fetch_one(db).await?)
}

/// `None` until the scheduler has answered once.
pub async fn facts(db: impl PgExecutor<'_>, cluster: &str) -> Result<Option<Facts>> {
    let facts = sqlx::query_scalar!("SELECT facts FROM clusters WHERE name = $1", cluster).fetch_one(db).await?;
    Ok(facts.map(|facts| facts.0))
}

pub async fn store_facts(db: impl PgExecutor<'_>, cluster: &str, facts: &Facts) -> Result<()> {
    sqlx::query!(
        "UPDATE clusters SET facts = $2 WHERE name = $1 AND facts IS DISTINCT FROM $2",
        cluster,
        Json(facts) as _
    )
    .execute(db)
    .await?;
    Ok(())
}
