//! Giving back reserved nodes that stand idle, where the site's rule says so. A node with a job is never taken.

use itertools::Itertools;
use sqlx::PgConnection;

use super::reshaping;
use crate::app::App;
use crate::capacity::{self, bookings};
use crate::error::Result;
use crate::notify::{Audience, Notice};
use crate::values::text::count;
use crate::values::time;

/// The nodes have just been read and stored, in this transaction.
pub async fn release(db: &mut PgConnection, app: &App, cluster: &str) -> Result<()> {
    let now = app.now();
    let watched = sqlx::query!(
        r#"SELECT b.request_id, b.name, b.nodes, b.lost, g.idle_rule AS "rule!", b.idle_since, b.idle_until
           FROM grants g JOIN bookings b USING (request_id)
           WHERE g.cluster = $1 AND g.kind = 'reservation' AND g.settled_at IS NULL AND g.sync = 'applied' AND g.idle_rule IS NOT NULL
               AND b.starts_at <= $2 AND b.ends_at > $2 AND b.ended_at IS NULL"#,
        cluster,
        now,
    );
    let occupancy = capacity::load(db, app, cluster).await?;
    for held in watched.fetch_all(&mut *db).await? {
        let busy = occupancy.with_jobs(&held.nodes);
        // Nobody is held to using a node that is lost.
        let usable = held.nodes.iter().filter(|node| !held.lost.contains(node) || busy.contains(node)).collect_vec();
        let is_idle = busy.len() * 100 < usable.len() * usize::from(held.rule.below_percent);
        let (mut since, mut until) =
            (is_idle.then(|| held.idle_since.unwrap_or(now)), held.idle_until.filter(|_| is_idle));
        if let Some(from) = since {
            let half = (held.rule.after.after(from, app.calendar()) - from) / 2;
            let usage = format!("{} of its {} had a job", busy.len(), count(usable.len() as u64, "node"));
            if until.is_some_and(|until| until <= now) {
                let why = format!("For {}, only {usage}.", held.rule.after);
                for booking in bookings::named(db, &[&held.name]).await? {
                    reshaping::give_back(db, app, cluster, (&booking, &busy), None, &why).await?;
                }
                (since, until) = (None, None);
            } else if until.is_none() && now >= from + half {
                // Holders always get the second half of the time, however late Berth looks.
                until = Some(now + half);
                let closing = format!(
                    "Unless more are used by {}, the idle ones are given back.",
                    time::show(now + half, app.zone())
                );
                let notice = Notice::new("Standing idle", format!("Your reservation stands idle: only {usage}."));
                notice.closing(closing).send(db, now, app.zone(), held.request_id, &[Audience::Requesters]).await?;
            }
        }
        if (since, until) != (held.idle_since, held.idle_until) {
            sqlx::query!(
                "UPDATE bookings SET idle_since = $2, idle_until = $3 WHERE name = $1",
                &*held.name,
                since,
                until
            )
            .execute(&mut *db)
            .await?;
        }
    }
    Ok(())
}
