//! Maintenance windows in the database.

use sqlx::PgConnection;

use super::store::changed;
use crate::error::Result;
use crate::values::{MaintenanceId, Name, Time, Window};

#[derive(Clone, serde::Serialize)]
pub struct Maintenance {
    pub id: MaintenanceId,
    pub cluster: Name,
    pub nodes: Vec<Name>,
    pub starts_at: Time,
    pub ends_at: Time,
    /// When it was called off, or ended early.
    pub ended_at: Option<Time>,
    pub reason: String,
}

impl Maintenance {
    pub fn window(&self) -> Window {
        Window { starts_at: self.starts_at, ends_at: self.ends_at }
    }
}

/// Those whose planned end is after `time`, called off or not, by start.
pub async fn coming(db: &mut PgConnection, cluster: &str, time: Time) -> Result<Vec<Maintenance>> {
    let found = sqlx::query_as!(
        Maintenance,
        "SELECT * FROM maintenance WHERE cluster = $1 AND ends_at > $2 ORDER BY starts_at, id",
        cluster,
        time
    );
    Ok(found.fetch_all(db).await?)
}

pub async fn find(db: &mut PgConnection, id: MaintenanceId) -> Result<Option<Maintenance>> {
    Ok(sqlx::query_as!(Maintenance, "SELECT * FROM maintenance WHERE id = $1", id.0).fetch_optional(db).await?)
}

/// The id that the next window gets. Unless it is `for_real`, it is not used up.
pub async fn next_id(db: &mut PgConnection, for_real: bool) -> Result<MaintenanceId> {
    let id = sqlx::query_scalar!(
        r#"SELECT CASE WHEN $1 THEN nextval('maintenance_id_seq') ELSE last_value + is_called::integer END AS "id!" FROM maintenance_id_seq"#,
        for_real
    );
    Ok(MaintenanceId(id.fetch_one(db).await?))
}

/// The caller holds the cluster's lock.
pub async fn store(db: &mut PgConnection, window: &Maintenance) -> Result<()> {
    sqlx::query!(
        "INSERT INTO maintenance OVERRIDING SYSTEM VALUE VALUES ($1, $2, $3, $4, $5, $6, $7)
         ON CONFLICT (id) DO UPDATE SET nodes = $3, starts_at = $4, ends_at = $5, ended_at = $6, reason = $7",
        window.id.0,
        &*window.cluster,
        &window.nodes as _,
        window.starts_at,
        window.ends_at,
        window.ended_at,
        window.reason,
    )
    .execute(&mut *db)
    .await?;
    changed(db, &window.cluster).await
}
