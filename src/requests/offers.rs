//! A booking that has lost nodes is offered a new slot, and its holders are told.

use chrono::NaiveDate;
use itertools::Itertools;
use sqlx::PgConnection;

use super::request::{self, Request};
use super::slots::Search;
use crate::app::App;
use crate::capacity::{self, Booking, bookings};
use crate::error::Result;
use crate::notify::{Audience, Notice};
use crate::values::text::count;
use crate::values::{NodeAsk, RequestId, Window, hostlist};

/// The rest of a series get theirs as these are dealt with.
const MOST_OFFERS: usize = 5;

#[derive(Clone, Copy, serde::Serialize)]
pub struct Offer {
    #[serde(skip)]
    pub day: Option<NaiveDate>,
    #[serde(flatten)]
    pub window: Window,
    /// Moving there needs no approval. A booking that has begun cannot move, so its slot has to be asked for.
    pub applies_at_once: bool,
}

/// `bookings` are all of the request's.
pub async fn offers(db: &mut PgConnection, app: &App, request: &Request, bookings: &[Booking]) -> Result<Vec<Offer>> {
    let now = app.now();
    let degraded =
        bookings.iter().filter(|booking| !booking.lost.is_empty() && booking.rest(now).is_some()).collect_vec();
    let granted = request.grant.as_ref().filter(|_| !degraded.is_empty());
    let Some((whole, ask)) = granted.and_then(|grant| Some((&grant.ask, grant.ask.nodes()?))) else {
        return Ok(Vec::new());
    };
    let subject = &request.subject();
    let (mut search, mut offers) = (Search::new(db, app, subject, ask, Some(request)).await?, Vec::<Offer>::new());
    search.answers = granted.map_or(&[], |grant| &grant.answers);
    for booking in degraded.into_iter().take(MOST_OFFERS) {
        let is_movable = !booking.has_begun(now);
        search.asked_at = if is_movable { request.created_at } else { now };
        search.approvers = is_movable.then(|| search.approvers_of(whole, &booking.nodes, booking.window()));
        let others = bookings
            .iter()
            .filter(|other| other.name != booking.name || !is_movable)
            .filter_map(|other| other.rest(now));
        let others = others.chain(offers.iter().map(|offer| offer.window)).collect_vec();
        let wanted = booking.window().starting(if is_movable { booking.starts_at } else { booking.ends_at });
        let found =
            search.earliest(&NodeAsk { nodes: booking.nodes.len() as u64, ..ask.clone() }, wanted, &others).ok();
        let found = found.filter(|window| *window != booking.window());
        offers.extend(found.map(|window| Offer { day: booking.day, window, applies_at_once: is_movable }));
    }
    Ok(offers)
}

/// Mails the holders of bookings that have newly lost nodes. Gives the offers that went out. The caller holds the cluster's lock.
pub async fn tell_of_losses(db: &mut PgConnection, app: &App, cluster: &str) -> Result<Vec<(RequestId, Offer)>> {
    let news = sqlx::query!(
        "UPDATE bookings SET loss_is_news = false WHERE loss_is_news AND cluster = $1 RETURNING request_id, name",
        cluster
    );
    let (news, now, zone) = (news.fetch_all(&mut *db).await?, app.now(), app.zone());
    let mut sent = Vec::new();
    for request in request::load(db, &news.iter().map(|row| row.request_id).sorted().dedup().collect_vec(), now).await?
    {
        let all = bookings::of(db, &[request.id]).await?;
        let offers = offers(db, app, &request, &all).await?;
        let hit =
            all.iter().filter(|booking| booking.rest(now).is_some() && news.iter().any(|row| row.name == booking.name));
        let lines = hit.map(|booking| {
            let (lost, nodes) = (booking.lost.len(), count(booking.nodes.len() as u64, "node"));
            let offer = offers.iter().find(|offer| offer.day == booking.day);
            let offer =
                offer.map(|offer| format!(" All of them can be had {}.", offer.window.show(zone))).unwrap_or_default();
            format!(
                "{}: {lost} of its {nodes} ({}).{offer}",
                booking.window().show(zone),
                hostlist::compress(&booking.lost)
            )
        });
        let lines = lines.collect_vec();
        if lines.is_empty() {
            continue;
        }
        let lead = "Nodes of your reservation are out of service or under maintenance, and no others are free then.";
        let way_on = if offers.iter().any(|offer| offer.applies_at_once) {
            " On its page, one click moves it, with no new approval. The slot is not held for you: if someone is quicker, the page offers the next."
        } else {
            ""
        };
        let notice = Notice::new("Short of nodes", lead).quoting(&crate::values::text::excerpt_lines(&lines, 20));
        let closing = format!("It stays booked, and gets its nodes again if any come back or become free.{way_on}");
        notice.closing(closing).inviting_if(true).send(db, now, zone, request.id, &[Audience::Requesters]).await?;
        sent.extend(offers.into_iter().map(|offer| (request.id, offer)));
    }
    Ok(sent)
}

pub async fn tell_of_all_losses(app: &App) -> Result<()> {
    let clusters = sqlx::query_scalar!("SELECT DISTINCT cluster FROM bookings WHERE loss_is_news");
    for cluster in clusters.fetch_all(&app.db).await? {
        let mut tx = app.db.begin().await?;
        capacity::lock(&mut tx, &cluster).await?;
        tell_of_losses(&mut tx, app, &cluster).await?;
        tx.commit().await?;
    }
    Ok(())
}
