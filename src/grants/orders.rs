//! The orders lane: each order is a field until the scheduler shows it carried out, or it cannot be.

use std::collections::BTreeMap;

use itertools::Itertools;

use super::Lane;
use super::field::{Key, Target, Value};
use super::look::{Trouble, View};
use super::record::Records;
use crate::app::App;
use crate::audit::{Entry, EntryKind};
use crate::scheduler::{Job, JobChange, Scheduler, Step, Wait};
use crate::values::JobId;

/// An order is about a job as it was, so it is not tried for ever.
const MOST_ATTEMPTS: u32 = 4;

/// Whether `jobs` show the change, or why they never will.
fn is_done(change: JobChange, jobs: &[&Job], extra_points: &BTreeMap<JobId, i64>) -> Result<bool, String> {
    let waiting = jobs.iter().filter(|job| job.waiting).collect_vec();
    let shows = |job: &Job| match change {
        JobChange::Lower(points) => job.nice == i64::from(points),
        JobChange::Priority(priority) => job.priority == i64::from(priority),
        JobChange::Raise(points) => extra_points.get(&job.id) == Some(&points.into()),
        JobChange::Hold => job.wait == Wait::HeldByAdmin,
        JobChange::Release => !job.is_held,
        JobChange::End => job.finished || job.stopping,
    };
    match change {
        JobChange::End => Ok(jobs.iter().all(|job| shows(job))),
        _ if waiting.is_empty() => Err("The job no longer waits.".into()),
        JobChange::Lower(_) if waiting.iter().any(|job| job.nice < 0) => Err("The job has a boost.".into()),
        _ => Ok(waiting.iter().all(|job| shows(job))),
    }
}

pub async fn look(app: &App, cluster: &str, scheduler: &dyn Scheduler, records: &Records) -> Result<View, Trouble> {
    let open = sqlx::query!(
        "SELECT id, job, login, change, due_at FROM job_orders WHERE cluster = $1 AND closed_at IS NULL ORDER BY id",
        cluster
    );
    let mut view = View::empty(app.now());
    let (due, coming): (Vec<_>, Vec<_>) =
        open.fetch_all(&app.db).await?.into_iter().partition(|order| order.due_at <= view.now);
    view.terms = coming.iter().map(|order| order.due_at).collect();
    if due.is_empty() {
        return Ok(view);
    }
    let owners = due.iter().map(|order| order.login.clone()).collect_vec();
    let (jobs, mut extra_points) = (scheduler.tasks(&owners).await?, BTreeMap::new());
    if due.iter().any(|order| matches!(*order.change, JobChange::Raise(_))) {
        extra_points = scheduler.boost_points(&owners).await?;
    }
    for order in due {
        let (key, part, change) = (Key::Order { order: order.id }, order.job.0, order.change.0);
        let theirs = jobs.iter().filter(|job| job.owner == *order.login && part.includes(job)).collect_vec();
        let record = records.get(&key);
        let runs_since =
            record.is_some_and(|record| record.delivered_at.is_some()) && theirs.iter().any(|job| !job.finished);
        let failure =
            match (is_done(change, &theirs, &extra_points), record.filter(|record| record.attempts >= MOST_ATTEMPTS)) {
                (Ok(true), _) => None,
                // A job that is released or raised can start before it is read back.
                (Err(_), _)
                    if runs_since
                        && matches!(change, JobChange::Release | JobChange::Priority(_) | JobChange::Raise(_)) =>
                {
                    None
                }
                (Err(why), _) => Some(why),
                (_, Some(record)) => Some(record.detail.clone().unwrap_or_default()),
                _ => {
                    view.targets.push(Target::new(
                        key,
                        Value::Present,
                        Value::Absent,
                        vec![Step::ChangeJob { job: part, change }],
                    ));
                    continue;
                }
            };
        let mut tx = app.db.begin().await?;
        sqlx::query!(
            "UPDATE job_orders SET closed_at = $2, failure = $3 WHERE id = $1 AND closed_at IS NULL",
            order.id.0,
            view.now,
            failure
        )
        .execute(&mut *tx)
        .await?;
        let outcome = if failure.is_some() { "could not carry out" } else { "read back from the scheduler" };
        let summary = format!("{outcome} the order to {} on {cluster}", change.in_words(&part));
        Entry::new(EntryKind::Outcome, summary).note(failure.unwrap_or_default()).write(&mut tx, view.now).await?;
        Lane::Survey.wake(&mut *tx, cluster).await?;
        tx.commit().await?;
    }
    Ok(view)
}
