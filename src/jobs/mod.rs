//! The stored snapshot of a cluster's queue: which jobs wait, and how much each account uses.

use std::collections::BTreeMap;

use itertools::Itertools;
use serde_json::json;
use sqlx::PgConnection;
use sqlx::types::Json;

use crate::error::Result;
use crate::scheduler::Job;
use crate::values::{Amounts, JobId, Resource};

pub struct WaitingJob {
    pub id: JobId,
    pub size: Json<Amounts>,
    /// The scheduler's own code.
    pub reason: String,
}

/// Replaces the snapshot, writing only the rows that differ.
pub async fn store(db: &mut PgConnection, cluster: &str, jobs: &[Job]) -> Result<()> {
    let waiting = jobs.iter().filter(|job| job.waiting).unique_by(|job| job.array);
    let waiting = waiting.map(|job| {
        json!({"id": job.array, "login": job.owner, "account": job.account, "size": job.size, "reason": job.reason})
    });
    sqlx::query!(
        "WITH seen AS (SELECT * FROM jsonb_to_recordset($2) AS j(id bigint, login text, account text, size jsonb, reason text)),
              gone AS (DELETE FROM seen_waiting_jobs w WHERE cluster = $1 AND NOT EXISTS (SELECT FROM seen WHERE id = w.id))
         INSERT INTO seen_waiting_jobs (cluster, id, login, account, size, reason)
         SELECT $1, * FROM (SELECT * FROM seen
                            EXCEPT SELECT id, login, account, size, reason FROM seen_waiting_jobs WHERE cluster = $1) new
         ON CONFLICT (cluster, id) DO UPDATE
         SET login = excluded.login, account = excluded.account, size = excluded.size, reason = excluded.reason",
        cluster,
        serde_json::Value::from_iter(waiting),
    )
    .execute(&mut *db)
    .await?;

    let parents = sqlx::query!(
        r#"SELECT account, parent AS "parent!" FROM seen_accounts WHERE cluster = $1 AND parent IS NOT NULL"#,
        cluster
    );
    let parents = parents.fetch_all(&mut *db).await?.into_iter().map(|row| (row.account, row.parent)).collect();
    sqlx::query!(
        "WITH gone AS (DELETE FROM seen_usage WHERE cluster = $1 AND NOT $2::jsonb ? account)
         INSERT INTO seen_usage (cluster, account, used) SELECT $1, key, value FROM jsonb_each($2)
         ON CONFLICT (cluster, account) DO UPDATE SET used = excluded.used WHERE seen_usage.used <> excluded.used",
        cluster,
        json!(usage(jobs, &parents)),
    )
    .execute(db)
    .await?;
    Ok(())
}

/// What counts against each account's ceiling: its running jobs' resources, and its number of jobs.
fn usage<'a>(jobs: &'a [Job], parents: &'a BTreeMap<String, String>) -> BTreeMap<&'a str, Amounts> {
    let mut usage = BTreeMap::<&str, Amounts>::new();
    for job in jobs {
        let mut used = if job.waiting { Amounts::default() } else { job.size.clone() };
        used.0.insert(Resource::Jobs, 1);
        let chain = std::iter::successors(Some(&job.account), |account| parents.get(*account));
        chain.take(parents.len() + 1).for_each(|account| usage.entry(account).or_default().add(&used));
    }
    usage
}

/// A person's waiting jobs in an account, oldest first. An array is one job.
pub async fn waiting(db: &mut PgConnection, cluster: &str, account: &str, login: &str) -> Result<Vec<WaitingJob>> {
    Ok(sqlx::query_as!(
        WaitingJob,
        r#"SELECT id AS "id: JobId", size, reason FROM seen_waiting_jobs
           WHERE cluster = $1 AND account = $2 AND login = $3 ORDER BY id"#,
        cluster,
        account,
        login,
    )
    .fetch_all(db)
    .await?)
}
