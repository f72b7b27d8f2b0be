//! Reading the snapshot of a queue.

use sqlx::PgConnection;
use sqlx::types::Json;

use super::{Standing, Summary};
use crate::app::Cluster;
use crate::error::Result;
use crate::scheduler::{Facts, Job};
use crate::values::Time;

pub struct Overview {
    pub read_at: Time,
    /// Why the scheduler cannot be read now.
    pub error: Option<String>,
    pub facts: Facts,
    pub summary: Summary,
}

/// `None` until the queue has been read, and for a cluster that Berth cannot read.
pub async fn overview(db: &mut PgConnection, cluster: &Cluster) -> Result<Option<Overview>> {
    let row = sqlx::query!(
        r#"SELECT q.read_at, q.summary, c.facts AS "facts!", (SELECT error FROM lanes WHERE cluster = $1 AND lane = 'survey')
           FROM seen_queues q JOIN clusters c ON c.name = q.cluster WHERE q.cluster = $1 AND c.facts IS NOT NULL"#,
        cluster.name()
    );
    let row = row.fetch_optional(db).await?.filter(|_| cluster.settings.is_readable());
    Ok(row.map(|row| Overview { read_at: row.read_at, error: row.error, facts: row.facts.0, summary: row.summary.0 }))
}

/// A person's waiting jobs in an account, the highest priority first. The caller has checked who may see them.
pub async fn waiting(db: &mut PgConnection, cluster: &str, account: &str, login: &str) -> Result<Vec<(Job, Standing)>> {
    let rows = sqlx::query!(
        r#"SELECT job::json AS "job!: Json<Job>", standing::json AS "standing!: Json<Standing>" FROM seen_jobs
           WHERE cluster = $1 AND account = $2 AND login = $3 AND is_waiting ORDER BY place"#,
        cluster,
        account,
        login
    );
    Ok(rows
        .fetch_all(db)
        .await?
        .into_iter()
        .map(|row| (row.job, row.standing))
        .map(|(Json(job), Json(standing))| (job, standing))
        .collect())
}
