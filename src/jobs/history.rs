//! Taking in finished jobs, and adding them to each group's use by month.

use chrono::TimeDelta;
use itertools::Itertools;
use serde::Serialize;
use sqlx::types::Json;

use super::lineage::Lineage;
use crate::app::App;
use crate::error::Result;
use crate::scheduler::FinishedJob;
use crate::values::{GroupId, Window};

/// How far back the first read goes, how late a record may arrive, and how much is read at once.
const FIRST_READ: TimeDelta = TimeDelta::days(31);
pub const SETTLING_TIME: TimeDelta = TimeDelta::hours(1);
const LONGEST_READ: TimeDelta = TimeDelta::days(1);
const KEPT_FOR: TimeDelta = TimeDelta::days(400);
const ROWS_PER_STATEMENT: usize = 5000;

/// The windows that have yet to be read, in order.
pub async fn unread(app: &App, cluster: &str) -> Result<Vec<Window>> {
    let until =
        sqlx::query_scalar!("SELECT history_until FROM clusters WHERE name = $1", cluster).fetch_one(&app.db).await?;
    let now = app.now();
    let starts = std::iter::successors(Some(until.map_or(now - FIRST_READ, |until| until - SETTLING_TIME)), |start| {
        Some(*start + LONGEST_READ)
    });
    Ok(starts
        .take_while(|start| *start < now)
        .map(|starts_at| Window { starts_at, ends_at: now.min(starts_at + LONGEST_READ) })
        .collect())
}

#[derive(Serialize)]
struct Row<'a> {
    #[serde(flatten)]
    job: &'a FinishedJob,
    cluster: &'a str,
    group_id: Option<GroupId>,
}

/// A job that is known already is not counted again. One from before its account was a share counts once it is.
pub async fn store(app: &App, cluster: &str, jobs: &[FinishedJob], read: Window) -> Result<()> {
    let mut tx = app.db.begin().await?;
    let lineage = Lineage::load(&mut tx, cluster).await?;
    let unclaimed =
        sqlx::query!("SELECT DISTINCT account, qos FROM job_history WHERE cluster = $1 AND group_id IS NULL", cluster);
    let claims = unclaimed.fetch_all(&mut *tx).await?.into_iter().filter_map(|row| {
        Some(serde_json::json!({"group_id": lineage.group(&row.account, &row.qos)?, "cluster": cluster, "account": row.account, "qos": row.qos}))
    });
    let claims = claims.collect_vec();
    let parts = jobs.chunks(ROWS_PER_STATEMENT).map(|part| (part, &[][..]));
    for (part, claims) in parts.chain((!claims.is_empty()).then_some((&[][..], &claims[..]))) {
        let rows =
            part.iter().map(|job| Row { job, cluster, group_id: lineage.group(&job.account, &job.qos) }).collect_vec();
        sqlx::query!(
            "WITH added AS (INSERT INTO job_history SELECT * FROM jsonb_populate_recordset(NULL::job_history, $1) ON CONFLICT DO NOTHING RETURNING *),
                  claimed AS (UPDATE job_history j SET group_id = c.group_id FROM jsonb_populate_recordset(NULL::job_history, $3) c
                              WHERE $3 <> '[]' AND j.group_id IS NULL AND (j.cluster, j.account, j.qos) = (c.cluster, c.account, c.qos) RETURNING j.*),
                  new AS (TABLE added UNION ALL TABLE claimed)
             INSERT INTO monthly_use AS old SELECT month::date, group_id, sum(cores * hours), sum(gpus * hours)
             FROM new, generate_series(date_trunc('month', starts_at AT TIME ZONE $2), ends_at AT TIME ZONE $2, '1 month') month,
                  date_part('epoch', least(ends_at, (month + '1 month') AT TIME ZONE $2) - greatest(starts_at, month AT TIME ZONE $2)) seconds,
                  LATERAL (SELECT seconds / 3600 AS hours) part
             WHERE group_id IS NOT NULL GROUP BY 1, 2 ORDER BY 1, 2
             ON CONFLICT (month, group_id) DO UPDATE SET core_hours = old.core_hours + excluded.core_hours, gpu_hours = old.gpu_hours + excluded.gpu_hours",
            Json(rows) as _,
            app.zone().name(),
            Json(claims) as _,
        )
        .execute(&mut *tx)
        .await?;
    }
    sqlx::query!("DELETE FROM job_history WHERE cluster = $1 AND ends_at < $2", cluster, read.starts_at - KEPT_FOR)
        .execute(&mut *tx)
        .await?;
    sqlx::query!(
        "UPDATE clusters SET history_from = least(history_from, $3), history_until = $2 WHERE name = $1",
        cluster,
        read.ends_at,
        read.starts_at
    )
    .execute(&mut *tx)
    .await?;
    Ok(tx.commit().await?)
}
