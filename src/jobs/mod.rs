//! The stored snapshot of a cluster's queue: which jobs wait, and how much each account uses.

use std::collections::BTreeMap;

use itertools::Itertools;
use serde_json::json;
use sqlx::PgConnection;
use sqlx::types::Json;

use crate::error::Result;
use crate::scheduler::Job;
use crate::values::{Amounts, Carrier, JobId, Resource};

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

    let parents = parents(db, cluster).await?;
    sqlx::query!(
        "WITH gone AS (DELETE FROM seen_usage WHERE cluster = $1 AND NOT $2::jsonb ? carrier)
         INSERT INTO seen_usage (cluster, carrier, used) SELECT $1, key, value FROM jsonb_each($2)
         ON CONFLICT (cluster, carrier) DO UPDATE SET used = excluded.used WHERE seen_usage.used <> excluded.used",
        cluster,
        json!(usage(jobs, &parents)),
    )
    .execute(db)
    .await?;
    Ok(())
}

/// Each account's parent.
pub async fn parents(db: &mut PgConnection, cluster: &str) -> Result<BTreeMap<String, String>> {
    let rows = sqlx::query!(
        r#"SELECT carrier, parent AS "parent!" FROM seen_carriers WHERE cluster = $1 AND parent IS NOT NULL"#,
        cluster
    );
    Ok(rows.fetch_all(db).await?.into_iter().map(|row| (row.carrier, row.parent)).collect())
}

/// `account` and its ancestors.
pub fn accounts_above<'a>(account: &'a str, parents: &'a BTreeMap<String, String>) -> impl Iterator<Item = &'a str> {
    std::iter::successors(Some(account), |account| parents.get(*account).map(String::as_str)).take(parents.len() + 1)
}

/// What counts against each carrier's ceiling: its running jobs' resources, and its number of jobs.
fn usage(jobs: &[Job], parents: &BTreeMap<String, String>) -> BTreeMap<String, Amounts> {
    let mut usage = BTreeMap::<String, Amounts>::new();
    for ((account, qos), jobs) in jobs.iter().into_group_map_by(|job| (&job.account, &job.qos)) {
        let mut used = Amounts::from_iter([(Resource::Jobs, jobs.len() as u64)]);
        jobs.iter().filter(|job| !job.waiting).for_each(|job| used.add(&job.size));
        let carriers = accounts_above(account, parents).map(str::to_owned).chain([Carrier::qos_key(qos)]);
        carriers.for_each(|carrier| usage.entry(carrier).or_default().add(&used));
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
