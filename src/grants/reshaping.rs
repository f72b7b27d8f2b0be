//! Changing one booking with no new revision of its request: giving part of it back, or taking a hand edit as it is.
//! The caller holds the cluster's lock.

use itertools::Itertools;
use sqlx::PgConnection;
use sqlx::types::Json;

use super::{Lane, lifecycle};
use crate::access::Actor;
use crate::app::App;
use crate::audit::{Entry, EntryKind};
use crate::capacity::{self, Allotted, Booking, bookings};
use crate::error::{Error, Result};
use crate::notify::{Audience, Notice};
use crate::values::{Among, Ask, Kind, Name, NodeAsk, Occurrence, RequestId, Series, Window, hostlist};

/// Has the loop write a grant's bookings again.
pub(super) async fn mark_changed(db: &mut PgConnection, cluster: &str, id: RequestId) -> Result<()> {
    sqlx::query!("UPDATE grants SET sync = 'pending', version = version + 1 WHERE request_id = $1", id.0)
        .execute(&mut *db)
        .await?;
    Ok(Lane::Reservations.wake(db, cluster).await?)
}

async fn ask_of(db: &mut PgConnection, id: RequestId) -> Result<NodeAsk> {
    let ask = sqlx::query_scalar!("SELECT ask FROM grants WHERE request_id = $1", id.0).fetch_one(db).await?;
    ask.nodes().cloned().ok_or(Error::NotFound)
}

/// Stores what the grant now is. `window` is for one that does not repeat.
async fn restate(
    db: &mut PgConnection,
    app: &App,
    (cluster, id): (&str, RequestId),
    ask: NodeAsk,
    window: Window,
) -> Result<()> {
    let window = ask.series.as_ref().and_then(Series::span).unwrap_or(window);
    sqlx::query!(
        "WITH titled AS (UPDATE requests SET title = $6 WHERE id = (SELECT id FROM requests WHERE id = $1 AND state = 'approved' FOR NO KEY UPDATE SKIP LOCKED))
         UPDATE grants SET ask = $2, starts_at = CASE WHEN starts_at <= $5 THEN starts_at ELSE $3 END, ends_at = $4,
             remind_at = ARRAY(SELECT at + ($4 - ends_at) FROM unnest(remind_at) at) WHERE request_id = $1",
        id.0,
        Json(Ask::Reservation(ask.clone())) as _,
        window.starts_at,
        window.ends_at,
        app.now(),
        ask.title(),
    )
    .execute(&mut *db)
    .await?;
    mark_changed(db, cluster, id).await
}

/// Gives `booking` these nodes and this window.
pub async fn reshape(
    db: &mut PgConnection,
    app: &App,
    cluster: &str,
    booking: &Booking,
    (nodes, window): (&[Name], Window),
) -> Result<()> {
    let (now, mut ask) = (app.now(), ask_of(db, booking.request).await?);
    let rest = window.rest(now).ok_or_else(|| Error::conflict("That reservation is over."))?;
    let nodes = nodes.iter().cloned().sorted().collect_vec();
    match (&mut ask.series, booking.day) {
        (Some(series), Some(day)) if window != booking.window() => _ = series.moved.insert(day, window),
        (Some(_), _) => {}
        (None, _) => {
            ask.nodes = nodes.len() as u64;
            if matches!(ask.among, Among::Named(_) | Among::WholeCluster) && nodes != booking.nodes {
                ask.among = Among::Named(nodes.clone());
            }
        }
    }
    let occupancy = capacity::load(db, app, cluster).await?;
    let allotted = Allotted::new(&occupancy, &booking.name, Occurrence { day: booking.day, window: rest }, nodes, now);
    bookings::hold(db, cluster, booking.request, &[allotted], now).await?;
    restate(db, app, (cluster, booking.request), ask, window).await
}

/// Keeps only the nodes `keep`. With none, the booking ends, and with its last booking the grant. No job is stopped.
pub async fn give_back(
    db: &mut PgConnection,
    app: &App,
    cluster: &str,
    (booking, keep): (&Booking, &[Name]),
    actor: Option<&Actor>,
    why: &str,
) -> Result<()> {
    let (id, now) = (booking.request, app.now());
    let (headline, summary, closing) = if keep.is_empty() {
        let others = bookings::of(db, &[id]).await?;
        let goes_on = others.iter().any(|other| other.name != booking.name && other.rest(now).is_some());
        let Some(day) = booking.day.filter(|_| goes_on) else {
            return lifecycle::end(db, app, id, actor, why).await.map(drop);
        };
        let mut ask = ask_of(db, id).await?;
        ask.series.iter_mut().for_each(|series| _ = series.skipped.insert(day));
        bookings::end(db, cluster, &[booking], now).await?;
        restate(db, app, (cluster, id), ask, booking.window()).await?;
        let its_own = |linked: &lifecycle::Linked| booking.window().covers(&linked.window);
        lifecycle::end_linked(db, app, id, its_own, "The occurrence that it belongs to was ended.").await?;
        (
            "Occurrence ended",
            format!("ended the occurrence of {}", Series::show_day(day)),
            app.abilities(cluster).on_early_end(Kind::Reservation),
        )
    } else {
        reshape(db, app, cluster, booking, (keep, booking.window())).await?;
        ("Idle nodes given back", format!("gave back its idle nodes, and kept {}", hostlist::compress(keep)), "")
    };
    Entry::new(EntryKind::Decision, &summary).by(actor).on(id).note(why).write(db, now).await?;
    let notice = Notice::new(headline, format!("{} {summary}.", actor.map_or("Berth", |actor| &actor.name)));
    notice.quoting(why).closing(closing).inviting_if(true).send(db, now, app.zone(), id, &[Audience::Requesters]).await
}
