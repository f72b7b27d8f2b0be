//! Making a grant, amending it, ending it, and warning before it ends. Each runs in the caller's transaction.

use chrono::{SubsecRound, TimeDelta};
use itertools::Itertools;
use sqlx::PgConnection;
use sqlx::types::Json;

use super::{Lane, nodes};
use crate::access::Actor;
use crate::app::App;
use crate::audit::{Entry, EntryKind};
use crate::capacity::{self, bookings};
use crate::error::{Error, Result};
use crate::notify::{Audience, Notice};
use crate::policy::Provisions;
use crate::values::{Ask, Kind, Link, RequestId, ShareId, Terms, Time, UserId, Window, time};

/// Unless the site says otherwise, holders are warned this long before the end, or with a quarter of a short grant left.
const WARNING: TimeDelta = TimeDelta::hours(24);

pub struct NewGrant<'a> {
    pub request: RequestId,
    pub linked_to: Option<RequestId>,
    pub cluster: &'a str,
    pub share: ShareId,
    pub owner: UserId,
    /// An amended grant that has begun keeps its start.
    pub terms: &'a Terms,
    pub provisions: &'a Provisions,
}

impl NewGrant<'_> {
    /// `last` is the last window of the grant, which begins at `starts_at`.
    fn reminders(&self, app: &App, starts_at: Time, last: Window) -> Vec<Time> {
        let times = match &self.provisions.remind {
            _ if self.linked_to.is_some() || self.terms.ask.kind() == Kind::Allocation => Vec::new(),
            Some(spans) => spans.iter().map(|span| span.before(last.ends_at, app.calendar())).collect(),
            None => vec![last.ends_at - WARNING.min(last.length() / 4)],
        };
        times.into_iter().filter(|time| *time > starts_at).collect()
    }
}

/// What a reservation's grant asks for, once the cluster's lock is held. `None` for any other grant.
async fn lock_reservation(db: &mut PgConnection, id: RequestId) -> Result<Option<Ask>> {
    let cluster =
        sqlx::query_scalar!("SELECT cluster FROM grants WHERE request_id = $1 AND kind = 'reservation'", id.0);
    let Some(cluster) = cluster.fetch_optional(&mut *db).await? else { return Ok(None) };
    capacity::lock(db, &cluster).await?;
    Ok(Some(sqlx::query_scalar!("SELECT ask FROM grants WHERE request_id = $1", id.0).fetch_one(db).await?.0))
}

/// Makes the grant, or amends the live one that its request has.
pub async fn give(db: &mut PgConnection, app: &App, grant: NewGrant<'_>) -> Result<()> {
    let (NewGrant { request, cluster, terms, provisions, .. }, now) = (&grant, app.now());
    let (kind, windows) = (terms.ask.kind(), terms.occurrences(now));
    let (first, last) = windows.first().zip(windows.last()).ok_or_else(|| Error::conflict("Its window has passed."))?;
    let mut granted = None;
    if kind == Kind::Reservation {
        capacity::lock(db, cluster).await?;
        granted = lock_reservation(db, *request).await?;
    }
    let written = sqlx::query!(
        "INSERT INTO grants AS old (request_id, kind, cluster, share_id, owner_id, ask, starts_at, ends_at, remind_at, linked_to, charge, idle_rule, group_id)
         VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $12, $13, (SELECT group_id FROM requests WHERE id = $1))
         ON CONFLICT (request_id) DO UPDATE SET owner_id = $5, ask = $6, ends_at = $8, remind_at = $9, charge = $12, idle_rule = $13,
             starts_at = CASE WHEN old.starts_at <= $11 THEN old.starts_at ELSE $7 END,
             version = old.version + 1, sync = 'pending', detail = '', retry_at = NULL
         WHERE old.ended_at IS NULL AND old.settled_at IS NULL AND old.ends_at > $11",
        request.0,
        kind as _,
        cluster,
        grant.share.0,
        grant.owner.0,
        Json(&terms.ask) as _,
        first.window.starts_at,
        last.window.ends_at,
        &grant.reminders(app, first.window.starts_at, last.window),
        grant.linked_to as _,
        now,
        provisions.charge,
        provisions.release_idle.map(Json) as _,
    );
    if written.execute(&mut *db).await?.rows_affected() == 0 {
        return Err(Error::conflict("The grant has ended, so it cannot be amended. Ask again instead."));
    }
    Lane::of(kind).wake(&mut *db, cluster).await?;
    nodes::book(db, app, (cluster, *request), terms, granted.as_ref().and_then(Ask::nodes)).await
}

/// Ends a grant early, with its linked exceptions, and says whether it was still live. With no `actor`, Berth itself does.
pub async fn end(db: &mut PgConnection, app: &App, id: RequestId, actor: Option<&Actor>, note: &str) -> Result<bool> {
    let Some((kind, cluster)) = stop(db, app, id, actor, note).await? else { return Ok(false) };
    end_linked(db, app, id, |_| true, &format!("Request #{id}, which it belongs to, was ended.")).await?;
    let name = actor.map_or("Berth", |actor| &actor.name);
    let notice = Notice::new("Ended early", format!("{name} ended this {} early.", kind.word())).quoting(note);
    notice
        .closing(app.abilities(&cluster).on_early_end(kind))
        .inviting_if(true)
        .send(db, app.now(), app.zone(), id, &[Audience::Requesters])
        .await?;
    Ok(true)
}

/// A live exception that was granted with another request.
pub struct Linked {
    id: RequestId,
    pub link: Link,
    pub owner: UserId,
    pub window: Window,
}

pub async fn linked(db: &mut PgConnection, id: RequestId, now: Time) -> Result<Vec<Linked>> {
    let rows = sqlx::query!(
        "SELECT g.request_id, s.name, g.ask, g.owner_id, g.starts_at, g.ends_at FROM grants g JOIN shares s ON s.id = g.share_id
         WHERE g.linked_to = $1 AND g.ended_at IS NULL AND g.ends_at > $2 ORDER BY g.request_id",
        id.0,
        now,
    );
    let linked = rows.fetch_all(db).await?.into_iter().filter_map(|row| {
        let Ask::Exception { scope, amounts } = row.ask.0 else { return None };
        let window = Window { starts_at: row.starts_at, ends_at: row.ends_at };
        Some(Linked { id: row.request_id, link: Link { share: row.name, scope, amounts }, owner: row.owner_id, window })
    });
    Ok(linked.collect())
}

pub async fn end_linked(
    db: &mut PgConnection,
    app: &App,
    id: RequestId,
    which: impl Fn(&Linked) -> bool,
    why: &str,
) -> Result<()> {
    for linked in linked(db, id, app.now()).await? {
        if which(&linked) {
            stop(db, app, linked.id, None, why).await?;
        }
    }
    Ok(())
}

async fn stop(
    db: &mut PgConnection,
    app: &App,
    id: RequestId,
    actor: Option<&Actor>,
    note: &str,
) -> Result<Option<(Kind, String)>> {
    lock_reservation(db, id).await?;
    let now = app.now().trunc_subsecs(0);
    let ended = sqlx::query!(
        "UPDATE grants SET ended_at = $2, remind_at = '{}', sync = 'pending', detail = '', retry_at = NULL, alerted = false, version = version + 1
         WHERE request_id = $1 AND kind <> 'allocation' AND ended_at IS NULL AND settled_at IS NULL AND ends_at > $2 RETURNING kind, cluster",
        id.0,
        now,
    );
    let Some(grant) = ended.fetch_optional(&mut *db).await? else { return Ok(None) };
    if grant.kind == Kind::Reservation {
        let all = bookings::of(db, &[id]).await?;
        bookings::end(db, &grant.cluster, &all.iter().filter(|one| one.rest(now).is_some()).collect_vec(), now).await?;
    }
    Lane::of(grant.kind).wake(&mut *db, &grant.cluster).await?;
    Entry::new(EntryKind::Decision, "ended it early").by(actor).on(id).note(note).write(db, app.now()).await?;
    Ok(Some((grant.kind, grant.cluster.to_string())))
}

/// Warns the holders of grants that are about to end, and the admins of tasks that wait.
pub async fn remind(app: &App) -> Result<()> {
    let now = app.now();
    let mut tx = app.db.begin().await?;
    let due = sqlx::query!(
        "UPDATE grants SET remind_at = ARRAY(SELECT at FROM unnest(remind_at) at WHERE at > $1)
         WHERE request_id IN (SELECT request_id FROM grants WHERE settled_at IS NULL AND $1 >= ANY(remind_at) FOR NO KEY UPDATE SKIP LOCKED)
         RETURNING request_id, kind, cluster, ends_at",
        now
    );
    for grant in due.fetch_all(&mut *tx).await?.into_iter().filter(|grant| grant.ends_at > now) {
        let lead = format!("Your {} ends in {}.", grant.kind.word(), time::show_length(grant.ends_at - now));
        let notice = Notice::new("Ends soon", lead).closing(app.abilities(&grant.cluster).at_the_end(grant.kind));
        notice.send(&mut tx, now, app.zone(), grant.request_id, &[Audience::Requesters]).await?;
    }
    super::tasks::remind(&mut tx, app).await?;
    Ok(tx.commit().await?)
}
