//! Giving back reserved nodes that stand idle, where the site's rule says so. A node with a job is never taken.

use itertools::Itertools;
use sqlx::PgConnection;

use super::{Lane, lifecycle};
use crate::app::App;
use crate::audit::{Entry, EntryKind};
use crate::capacity;
use crate::error::Result;
use crate::notify::{Audience, Notice};
use crate::scheduler::Job;
use crate::values::text::count;
use crate::values::{RequestId, Window, hostlist, time};

/// `jobs` have just been read.
pub async fn release(db: &mut PgConnection, app: &App, cluster: &str, jobs: &[Job]) -> Result<()> {
    let now = app.now();
    let watched = sqlx::query!(
        r#"SELECT r.request_id, r.scheduler_name, r.nodes, r.idle_rule AS "rule!", r.idle_since, r.idle_warned, g.ends_at
           FROM grants g JOIN reservations r USING (request_id)
           WHERE g.cluster = $1 AND g.kind = 'reservation' AND g.settled_at IS NULL AND g.ended_at IS NULL AND g.sync = 'applied'
           AND g.starts_at <= $2 AND g.ends_at > $2 AND r.idle_rule IS NOT NULL FOR NO KEY UPDATE OF g SKIP LOCKED"#,
        cluster,
        now,
    );
    for held in watched.fetch_all(&mut *db).await? {
        let running = jobs
            .iter()
            .filter(|job| !job.waiting && job.is_in(&held.scheduler_name))
            .flat_map(|job| &job.nodes)
            .collect_vec();
        let busy = held.nodes.iter().filter(|node| running.contains(node)).cloned().collect_vec();
        let is_idle = busy.len() * 100 < held.nodes.len() * usize::from(held.rule.below_percent);
        let (mut since, mut warned) = (is_idle.then(|| held.idle_since.unwrap_or(now)), is_idle && held.idle_warned);

        if let Some(from) = since {
            let due = held.rule.after.after(from, app.calendar());
            let usage = format!("{} of its {} had a job", busy.len(), count(held.nodes.len() as u64, "node"));
            if warned && now >= due {
                let why = format!("For {}, only {usage}.", held.rule.after);
                give_back(
                    db,
                    app,
                    cluster,
                    held.request_id,
                    &busy,
                    Window { starts_at: now, ends_at: held.ends_at },
                    &why,
                )
                .await?;
                (since, warned) = (None, false);
            } else if !warned && now >= from + (due - from) / 2 {
                // Holders always get the second half of the time, however late Berth looks.
                (since, warned) = (Some(now - (due - from) / 2), true);
                let closing = format!(
                    "Unless more are used by {}, the idle ones are given back.",
                    time::show(now + (due - from) / 2, app.zone())
                );
                let notice = Notice::new("Standing idle", format!("Your reservation stands idle: only {usage}."));
                notice.closing(closing).send(db, now, app.zone(), held.request_id, &[Audience::Requesters]).await?;
            }
        }
        if (since, warned) != (held.idle_since, held.idle_warned) {
            let note = sqlx::query!(
                "UPDATE reservations SET idle_since = $2, idle_warned = $3 WHERE request_id = $1",
                held.request_id.0,
                since,
                warned
            );
            note.execute(&mut *db).await?;
        }
    }
    Ok(())
}

async fn give_back(
    db: &mut PgConnection,
    app: &App,
    cluster: &str,
    id: RequestId,
    keep: &[crate::values::Name],
    rest: Window,
    why: &str,
) -> Result<()> {
    if keep.is_empty() {
        return lifecycle::end(db, app, id, None, why).await.map(drop);
    }
    sqlx::query!(
        "WITH charge AS (UPDATE reservations SET hourly_charge = (SELECT jsonb_object_agg(key, value::float8 * $2 / cardinality(nodes))
                                                                  FROM jsonb_each(hourly_charge)) WHERE request_id = $1)
         UPDATE grants SET ask = jsonb_set(ask, '{nodes}', to_jsonb($2::integer)), sync = 'pending', version = version + 1 WHERE request_id = $1",
        id.0,
        keep.len() as i32,
    )
    .execute(&mut *db)
    .await?;
    capacity::hold(db, cluster, id, keep, rest).await?;
    Lane::Reservations.wake(&mut *db, cluster).await?;
    let summary = format!("gave back its idle nodes, and kept {}", hostlist::compress(keep));
    Entry::new(EntryKind::Decision, &summary).on(id).note(why).write(db, app.now()).await?;
    Notice::new("Idle nodes given back", format!("Berth {summary}."))
        .quoting(why)
        .send(db, app.now(), app.zone(), id, &[Audience::Requesters])
        .await
}
