//! Which nodes a reservation gets.

use itertools::Itertools;
use sqlx::PgConnection;

use super::live::LiveGrant;
use crate::app::App;
use crate::audit::{Entry, EntryKind};
use crate::capacity::{self, Allotted, Before, Booking, Clash, bookings};
use crate::error::{Error, Result};
use crate::scheduler::Reservation;
use crate::values::{NodeAsk, RequestId, Terms, hostlist};

/// Makes a grant's bookings those of `terms`. `granted` is what it had, if this amends it.
pub(super) async fn book(
    db: &mut PgConnection,
    app: &App,
    (cluster, request): (&str, RequestId),
    terms: &Terms,
    granted: Option<&NodeAsk>,
) -> Result<()> {
    let (Some(ask), now) = (terms.ask.nodes(), app.now()) else { return Ok(()) };
    let (occupancy, old) = (capacity::load(db, app, cluster).await?, bookings::of(db, &[request]).await?);
    let plan = occupancy.plan(ask, terms.window(now), Some(request));
    let before = granted.map(|ask| Before { ask, bookings: &old });
    let mut allotted = capacity::allot(&plan, ask, &terms.occurrences(now), before, now)
        .map_err(|clash| Error::conflict(clash.explain(ask, app.zone())))?;

    let is_dropped =
        |old: &&Booking| old.rest(now).is_some() && !allotted.iter().any(|new| new.occurrence.day == old.day);
    bookings::end(db, cluster, &old.iter().filter(is_dropped).collect_vec(), now).await?;
    allotted.retain(|new| !old.iter().any(|old| old.is(new, now)));
    bookings::hold(db, cluster, request, &allotted, now).await
}

/// Moves a booking that is not written yet off nodes that have been taken meanwhile, or says why it cannot be written.
/// `seen` is what the scheduler has of it. The caller holds the cluster's lock.
pub(super) async fn recheck(
    db: &mut PgConnection,
    app: &App,
    cluster: &str,
    (grant, booking): (&LiveGrant, &Booking),
    seen: Option<&Reservation>,
) -> Result<Option<String>> {
    let (now, name) = (app.now(), &*booking.name);
    let (Some(ask), Some(occurrence)) = (grant.ask.nodes(), booking.remaining(now)) else { return Ok(None) };
    let occupancy = capacity::load(db, app, cluster).await?;
    let (rest, plan) = (occurrence.window, occupancy.plan(ask, occurrence.window, Some(grant.id)));
    let has_already = |node| {
        seen.is_some_and(|seen| {
            seen.window.ends_at >= rest.ends_at
                && seen.window.starts_at.max(now) <= rest.starts_at.max(now)
                && seen.nodes.contains(node)
        })
    };
    let new = booking.nodes.iter().filter(|node| !has_already(node)).cloned().collect_vec();
    let drops_a_job = plan.nodes().any(|node| node.runs_jobs_of(name) && !booking.nodes.contains(&node.name));
    let is_blocked = plan.is_blocked(&new, rest, name);
    if !is_blocked && !drops_a_job && occupancy.lost(name, &new, rest, now).is_empty() {
        return Ok(None);
    }

    let nodes = match plan.pick(booking.nodes.len() as u64, rest, Some(name), &booking.nodes) {
        Some(nodes) if nodes != booking.nodes => nodes,
        None if is_blocked => {
            let free = plan.free(rest, Some(name)).iter().map(|node| node.name.clone()).collect();
            return Ok(Some(Clash(vec![(occurrence, free)]).explain(ask, app.zone())));
        }
        // With nodes that are merely lost, it is written as it is, and degraded.
        _ => return Ok(None),
    };
    // It may have been ended or amended since it was loaded.
    let unchanged =
        sqlx::query!("SELECT FROM grants WHERE request_id = $1 AND version = $2", grant.id.0, grant.version);
    if unchanged.fetch_optional(&mut *db).await?.is_some() {
        let summary = format!("moved {name} to {}, as some of its nodes had been taken", hostlist::compress(&nodes));
        bookings::hold(db, cluster, grant.id, &[Allotted::new(&occupancy, name, occurrence, nodes, now)], now).await?;
        Entry::new(EntryKind::Outcome, summary).on(grant.id).write(db, now).await?;
    }
    Ok(None)
}
