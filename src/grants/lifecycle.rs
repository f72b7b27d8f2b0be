//! Making a grant, ending it, and warning before it ends. Each runs in the caller's transaction.

use chrono::{SubsecRound, TimeDelta};
use chrono_tz::Tz;
use sqlx::types::Json;
use sqlx::{PgConnection, PgTransaction};

use super::live::LiveGrant;
use super::{Lane, reservations};
use crate::access::Actor;
use crate::app::App;
use crate::audit::{Entry, EntryKind};
use crate::capacity::{self, NodePlan};
use crate::error::{Error, Result};
use crate::notify::{Audience, Notice};
use crate::values::text::count;
use crate::values::{Ask, Name, RequestId, ShareId, UserId, Window, hostlist, time};

/// Holders are warned this long before the end, or for a short grant, with a quarter of it left.
const WARNING: TimeDelta = TimeDelta::hours(24);

pub struct NewGrant<'a> {
    pub request: RequestId,
    pub cluster: &'a str,
    pub share: ShareId,
    pub owner: UserId,
    pub ask: &'a Ask,
    pub window: Window,
}

/// The nodes for a reservation, or why there are too few and when there would be enough.
pub fn pick_nodes(plan: &NodePlan, partition: &str, nodes: u64, window: Window, zone: Tz) -> Result<Vec<Name>> {
    plan.pick(nodes, window).ok_or_else(|| {
        let next_slot = plan.earliest(nodes, window);
        let free = match plan.free(window).count() as u64 {
            0 => format!("No node in {partition} is free for all of that time."),
            free => format!(
                "Only {free} of the {} asked for in {partition} can be had for all of that time.",
                count(nodes, "node")
            ),
        };
        let next = next_slot.map_or("Too few are in service or free in the coming year.".into(), |slot| {
            format!("The next free slot is {}.", slot.show(zone))
        });
        Error::NodesTaken { message: format!("{free} {next}"), next_slot }
    })
}

/// Gives a reservation's name on the scheduler.
pub async fn create(db: &mut PgConnection, app: &App, grant: NewGrant<'_>) -> Result<Option<Name>> {
    let NewGrant { request, cluster, ask, window, .. } = grant;
    sqlx::query!(
        "INSERT INTO grants (request_id, kind, cluster, share_id, owner_id, ask, starts_at, ends_at, remind_at)
         VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9)",
        request.0,
        ask.kind() as _,
        cluster,
        grant.share.0,
        grant.owner.0,
        Json(ask) as _,
        window.starts_at,
        window.ends_at,
        window.ends_at - WARNING.min(window.length() / 4),
    )
    .execute(&mut *db)
    .await?;
    Lane::of(ask.kind()).wake(&mut *db, cluster).await?;
    let Ask::Reservation { partition, nodes, .. } = ask else { return Ok(None) };

    capacity::lock(db, cluster).await?;
    let plan = capacity::load(db, app.zone(), cluster, partition, window, Some(request)).await?;
    let nodes = pick_nodes(&plan, partition, *nodes, window, app.zone())?;
    let name = reservations::scheduler_name(request);
    sqlx::query!(
        "INSERT INTO reservations (request_id, scheduler_name, nodes) VALUES ($1, $2, '{}')",
        request.0,
        &*name
    )
    .execute(&mut *db)
    .await?;
    capacity::hold(db, cluster, request, &nodes, window).await?;
    Ok(Some(name))
}

/// Moves a reservation that is not made yet off nodes that have been taken meanwhile, or says why it cannot.
pub(super) async fn recheck_nodes(
    db: &mut PgConnection,
    app: &App,
    cluster: &str,
    grant: &LiveGrant,
) -> Result<Option<String>> {
    let (Ask::Reservation { partition, .. }, Some(held)) = (&*grant.ask, &grant.nodes) else { return Ok(None) };
    // Locked before its holds, as `end` does. It may have been ended since it was loaded.
    let live =
        sqlx::query!("SELECT FROM grants WHERE request_id = $1 AND ended_at IS NULL FOR NO KEY UPDATE", grant.id.0);
    let rest = Window { starts_at: grant.starts_at.max(app.now().trunc_subsecs(0)), ends_at: grant.ends_at };
    let plan = capacity::load(db, app.zone(), cluster, partition, rest, Some(grant.id)).await?;
    let still_free = plan.free(rest).filter(|node| held.binary_search(&node.name).is_ok()).count() == held.len();
    if still_free || live.fetch_optional(&mut *db).await?.is_none() {
        return Ok(None);
    }
    match pick_nodes(&plan, partition, held.len() as u64, rest, app.zone()) {
        Err(taken) => Ok(Some(taken.to_string())),
        Ok(nodes) => {
            capacity::hold(db, cluster, grant.id, &nodes, rest).await?;
            let summary = format!("moved it to {}, as some of its nodes had been taken", hostlist::compress(&nodes));
            Entry::new(EntryKind::Outcome, summary).on(grant.id).write(db, app.now()).await?;
            Ok(None)
        }
    }
}

/// Ends a grant early, and says whether it was still live. With no `actor`, Berth itself does.
pub async fn end(db: &mut PgConnection, app: &App, id: RequestId, actor: Option<&Actor>, note: &str) -> Result<bool> {
    let now = app.now();
    let ended = sqlx::query!(
        "UPDATE grants SET ended_at = $2, remind_at = NULL, sync = 'pending', detail = '', retry_at = NULL, alerted = false
         WHERE request_id = $1 AND ended_at IS NULL AND settled_at IS NULL AND ends_at > $2 RETURNING kind, cluster",
        id.0,
        now.trunc_subsecs(0),
    );
    let Some(grant) = ended.fetch_optional(&mut *db).await? else { return Ok(false) };
    capacity::release(db, id).await?;
    Lane::of(grant.kind).wake(&mut *db, &grant.cluster).await?;

    let berth = Actor::console(app.zone());
    let actor = actor.unwrap_or(&berth);
    Entry::new(EntryKind::Decision, "ended it early").by(actor).on(id).note(note).write(db, now).await?;
    let notice = Notice::new("Ended early", format!("{} ended this {} early.", actor.name, grant.kind.word()));
    notice
        .quoting(note)
        .closing(grant.kind.on_early_end())
        .send(db, now, app.zone(), id, &[Audience::Requesters])
        .await?;
    Ok(true)
}

/// Commits a change of members: ends each grant that has lost its holder, and has the schedulers follow.
pub async fn commit_members(mut tx: PgTransaction<'_>, app: &App) -> Result<()> {
    let db = &mut *tx;
    let orphaned = sqlx::query_scalar!(
        "SELECT request_id FROM grants g WHERE settled_at IS NULL AND ended_at IS NULL
           AND (NOT may_own(owner_id, share_id, ask) OR kind = 'reservation' AND NOT EXISTS (
                    SELECT FROM jsonb_array_elements_text(ask -> 'users') named
                    JOIN users u ON u.login = named AND u.active
                    JOIN share_members m ON m.user_id = u.id AND m.share_id = g.share_id))"
    );
    for id in orphaned.fetch_all(&mut *db).await? {
        end(db, app, id, None, "Its holder is no longer in the share.").await?;
    }
    super::wake_all(db).await?;
    Ok(tx.commit().await?)
}

/// Warns the holders of grants that are about to end.
pub async fn remind(app: &App) -> Result<()> {
    let now = app.now();
    let mut tx = app.db.begin().await?;
    let due = sqlx::query!(
        "UPDATE grants SET remind_at = NULL WHERE remind_at <= $1 RETURNING request_id, kind, ends_at",
        now
    );
    for grant in due.fetch_all(&mut *tx).await?.into_iter().filter(|grant| grant.ends_at > now) {
        let lead = format!("Your {} ends in {}.", grant.kind.word(), time::show_length(grant.ends_at - now));
        let notice = Notice::new("Ends soon", lead).closing(grant.kind.at_the_end());
        notice.send(&mut tx, now, app.zone(), grant.request_id, &[Audience::Requesters]).await?;
    }
    Ok(tx.commit().await?)
}

/// Keeps members and shares as they are until the transaction ends, so that no grant is made for someone who is leaving.
pub async fn hold_members(db: &mut PgConnection) -> Result<()> {
    sqlx::query!("SELECT FROM pg_advisory_xact_lock_shared(hashtextextended('berth members', 0))").execute(db).await?;
    Ok(())
}

/// A transaction that may change users, groups and shares. They run one at a time; end it with [`commit_members`].
pub async fn change_members(app: &App) -> Result<PgTransaction<'static>> {
    let mut tx = app.db.begin().await?;
    sqlx::query!("SELECT FROM pg_advisory_xact_lock(hashtextextended('berth members', 0))").execute(&mut *tx).await?;
    Ok(tx)
}
