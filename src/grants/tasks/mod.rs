//! What Berth may not do, a person does. A task holds the exact commands, and goes once the scheduler no longer needs them.

mod reported;
mod sync;

use chrono::TimeDelta;
use itertools::Itertools;
pub(super) use reported::scheduler_of;
use serde::Serialize;

use sqlx::PgConnection;
pub(super) use sync::sync;

use super::Lane;
use super::chain::{Chain, Whose};
use super::hands::Hands;
use super::preview::Steps;
use crate::access::Actor;
use crate::app::App;
use crate::audit::Entry;
use crate::error::{Error, Result};
use crate::notify::{self, Letter};
use crate::values::text::{self, count};
use crate::values::{Ask, Carrier, RequestId, Time, Window, time};

const REMINDER_INTERVAL: TimeDelta = TimeDelta::days(1);

#[derive(Serialize)]
pub struct Task {
    /// `None` until it is due.
    pub id: Option<i64>,
    pub cluster: String,
    pub title: String,
    pub request: Option<RequestId>,
    pub is_take_back: bool,
    pub due_at: Time,
    pub commands: Vec<String>,
    /// Names these very commands, so that nobody confirms others than they saw.
    pub fingerprint: String,
    /// Ready to send to whoever may run them.
    pub message: String,
}

fn fingerprint(commands: &[String]) -> String {
    text::fingerprint(&commands.join("\n"))
}

impl Task {
    fn completed(self, app: &App, actor: &Actor) -> Self {
        let when = if self.id.is_some() { "now".into() } else { format!("on {}", time::show(self.due_at, app.zone())) };
        let why = self
            .request
            .map_or("It follows a change to our shares.".into(), |id| format!("It was approved as our request #{id}."));
        let message = format!(
            "Hello,\n\nPlease run this on {} {when}. {why}\n\n{}\n\n{}\n\nThank you,\n{}, {}",
            self.cluster,
            self.title,
            self.commands.join("\n"),
            actor.name,
            app.config.site.name
        );
        Self { fingerprint: fingerprint(&self.commands), message, ..self }
    }
}

/// The tasks that are due, take-backs first, and then those to come by date. With `request`, only those of that one.
pub async fn list(db: &mut PgConnection, app: &App, actor: &Actor, request: Option<RequestId>) -> Result<Vec<Task>> {
    actor.require_reads_all()?;
    let due = sqlx::query_as!(
        Task,
        r#"SELECT t.id AS "id?", cluster, title, request_id AS request, is_take_back, due_at, commands, '' AS "fingerprint!", '' AS "message!"
           FROM tasks t WHERE $1::bigint IS NULL OR request_id = $1 OR request_id IN (SELECT request_id FROM grants WHERE linked_to = $1)
           OR (cluster, account) IN (SELECT s.cluster, s.account FROM grants g JOIN shares s ON s.id = g.share_id
                                     WHERE g.request_id = $1 AND g.kind = 'allocation' AND g.settled_at IS NULL)
           ORDER BY NOT is_take_back, due_at, id"#,
        request as _,
    );
    let due = due.fetch_all(&mut *db).await?;
    let coming = coming(db, app, request).await?;
    Ok(due.into_iter().chain(coming).map(|task| task.completed(app, actor)).collect())
}

pub async fn all(app: &App, actor: &Actor) -> Result<Vec<Task>> {
    list(&mut *app.db.acquire().await?, app, actor, None).await
}

/// The starts and take-backs that a person will have to see to, with their commands as things stand.
async fn coming(db: &mut PgConnection, app: &App, request: Option<RequestId>) -> Result<Vec<Task>> {
    let (mut tasks, now) = (Vec::new(), app.now());
    for cluster in app.clusters.iter() {
        let (hands, name) = (Hands::load(&mut *db, cluster).await?, cluster.name());
        let grants = sqlx::query!(
            r#"SELECT g.request_id, g.ask, g.starts_at, g.ends_at, s.name AS share, s.account, s.qos, o.cluster_login,
                      ARRAY(SELECT jsonb_build_object('array', key -> 'job', 'is_array', coalesce(record #> '{job,is_array}', 'false'), 'tasks', '[]'::jsonb) FROM owned_fields WHERE cluster = $1 AND lane = 'boosts'
                            AND record -> 'grants' @> to_jsonb(g.request_id)) AS "jobs!: Vec<sqlx::types::Json<crate::scheduler::JobPart>>"
               FROM grants g JOIN shares s ON s.id = g.share_id JOIN users o ON o.id = g.owner_id
               WHERE g.cluster = $1 AND g.kind IN ('exception', 'boost') AND g.settled_at IS NULL AND g.ended_at IS NULL AND g.ends_at > $2
               AND ($3 OR NOT $4 AND s.qos IS NOT NULL) AND ($5::bigint IS NULL OR $5 IN (g.request_id, g.linked_to))"#,
            name,
            now,
            hands.manual,
            hands.full_rights,
            request as _,
        );
        for grant in grants.fetch_all(&mut *db).await? {
            let Some(facts) = super::store::facts(&mut *db, name).await? else { break };
            let (id, mut steps) = (grant.request_id, Steps::default());
            if let Ask::Exception { scope, amounts } = &*grant.ask {
                let carrier = &Carrier { account: grant.account, qos: grant.qos };
                let mut chain =
                    Chain::load(db, Whose { cluster: name, carrier, login: &grant.cluster_login, except: None }, now)
                        .await?;
                [&mut chain.member, &mut chain.ceilings[0]]
                    .into_iter()
                    .for_each(|limits| limits.raises.retain(|raise| raise.request != Some(id)));
                steps.raise(
                    &chain,
                    chain.limits(*scope),
                    *scope,
                    amounts,
                    Window { starts_at: grant.starts_at, ends_at: grant.ends_at },
                );
            }
            steps.boost(&grant.jobs.into_iter().map(|job| job.0).collect_vec(), 0);
            let planned = steps.commands(cluster, &facts, hands);
            for (is_take_back, due_at, commands) in
                [(false, grant.starts_at, planned.apply), (true, grant.ends_at, planned.take_back)]
            {
                if planned.by_hand && due_at > now && !commands.is_empty() {
                    let title = sync::title(is_take_back, id, &grant.ask, &grant.share);
                    let (fingerprint, message) = Default::default();
                    tasks.push(Task {
                        id: None,
                        cluster: name.into(),
                        title,
                        request: Some(id),
                        is_take_back,
                        due_at,
                        commands,
                        fingerprint,
                        message,
                    });
                }
            }
        }
    }
    Ok(tasks.into_iter().sorted_by_key(|task| task.due_at).collect())
}

pub async fn count_due(app: &App, actor: &Actor) -> Result<i64> {
    actor.require_reads_all()?;
    Ok(sqlx::query_scalar!(r#"SELECT count(*) AS "count!" FROM tasks"#).fetch_one(&app.db).await?)
}

/// Records an admin's word that the commands were run. It counts only for what Berth cannot read.
pub async fn confirm(app: &App, actor: &Actor, id: i64, seen: &str, note: &str) -> Result<()> {
    actor.require_admin()?;
    let note = text::paragraphs(note).map_err(|message| Error::invalid("note", message))?;
    let mut tx = app.db.begin().await?;
    let task = sqlx::query!(
        "SELECT cluster, lane, title, request_id, commands, steps, keys FROM tasks WHERE id = $1 FOR UPDATE",
        id
    );
    let task = task.fetch_optional(&mut *tx).await?.filter(|task| fingerprint(&task.commands) == seen);
    let task = task.ok_or_else(|| Error::conflict("This task has changed or is done. Look at the list again."))?;
    let cluster = app.find_cluster(&task.cluster)?;
    if !cluster.settings.is_readable() {
        reported::apply(&mut tx, app, cluster, task.steps.0).await?;
        sqlx::query!("DELETE FROM tasks WHERE id = $1", id).execute(&mut *tx).await?;
    }
    sqlx::query!(
        "UPDATE owned_fields SET choice = 'done' WHERE cluster = $1 AND lane = 'boosts' AND key IN (SELECT jsonb_array_elements($2))",
        task.cluster,
        task.keys,
    )
    .execute(&mut *tx)
    .await?;
    let entry = Entry::change(actor, format!("said that a task is done: {}", task.title));
    entry.on(task.request_id).note(note).write(&mut tx, app.now()).await?;
    Lane::wake(task.lane, &mut *tx, &task.cluster).await?;
    Ok(tx.commit().await?)
}

/// Mails the admins about new tasks, and again each day until they are done. One mail covers them all.
pub async fn remind(db: &mut PgConnection, app: &App) -> Result<()> {
    let now = app.now();
    let due = sqlx::query!(
        "UPDATE tasks SET remind_at = $2 WHERE id IN (SELECT id FROM tasks WHERE remind_at <= $1 FOR UPDATE SKIP LOCKED)
         RETURNING cluster, title, request_id, commands, due_at",
        now,
        now + REMINDER_INTERVAL,
    );
    let due = due.fetch_all(&mut *db).await?;
    let Some(oldest) = due.iter().min_by_key(|task| task.due_at) else { return Ok(()) };
    let headline = if now - oldest.due_at >= REMINDER_INTERVAL { "Overdue" } else { "To do" };
    let listed = due
        .iter()
        .take(20)
        .map(|task| format!("{}, on {}:\n{}", task.title, task.cluster, text::excerpt_lines(&task.commands, 20)));
    let letter = Letter {
        subject: format!(
            "{headline}: {}",
            if due.len() == 1 { oldest.title.clone() } else { count(due.len() as u64, "task") }
        ),
        lead: format!(
            "Berth may not run these commands itself. They have been due since {}.",
            time::show(oldest.due_at, app.zone())
        ),
        quote: { listed }.join("\n\n"),
        link_label: "Open the tasks".into(),
        link_path: "/admin/tasks".into(),
        thread: oldest.request_id.filter(|_| due.len() == 1),
        ..Letter::default()
    };
    let admins = notify::admins(db).await?;
    notify::enqueue(db, now, &admins, &letter).await
}
