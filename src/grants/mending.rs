//! A node that is out of service or under maintenance is replaced. Where none is free, its booking is degraded.

use itertools::Itertools;
use sqlx::PgConnection;

use super::reshaping;
use crate::app::App;
use crate::audit::{Entry, EntryKind};
use crate::capacity::{self, Allotted, Booking, KnownNode, NodePlan, bookings};
use crate::error::Result;
use crate::jobs::Backlog;
use crate::notify::{Audience, Notice};
use crate::values::{Name, Window, hostlist};

/// What has happened to one booking.
pub struct Mended {
    /// As it is now.
    pub booking: Booking,
    /// Each lost node that has been replaced, and by which.
    swaps: Vec<(Name, Name)>,
    was_degraded: bool,
}

impl Mended {
    pub fn swaps_in_words(&self) -> Option<String> {
        let (old, new): (Vec<_>, Vec<_>) = self.swaps.iter().cloned().unzip();
        (!old.is_empty()).then(|| format!("{} replaced by {}", hostlist::compress(&old), hostlist::compress(&new)))
    }

    fn in_words(&self, app: &App) -> String {
        let Booking { lost, name, .. } = &self.booking;
        let state = match lost.is_empty() {
            true => self.was_degraded.then(|| "all of its nodes can be used again".into()),
            false => Some(format!("{} lost, and no other node is free", hostlist::compress(lost))),
        };
        format!(
            "{name}, {}: {}.",
            self.booking.window().show(app.zone()),
            self.swaps_in_words().into_iter().chain(state).join("; ")
        )
    }
}

/// The soonest booking gets a spare node first. The caller holds the cluster's lock.
pub async fn mend(db: &mut PgConnection, app: &App, cluster: &str) -> Result<Vec<Mended>> {
    let (occupancy, now) = (capacity::load(db, app, cluster).await?, app.now());
    let troubled = occupancy.troubled(now);
    if troubled.is_empty() {
        return Ok(Vec::new());
    }
    let troubled = bookings::named(db, &troubled).await?;
    let requests = troubled.iter().map(|booking| booking.request).collect_vec();
    let asks = sqlx::query!("SELECT request_id, ask FROM grants WHERE request_id = ANY($1)", &requests as _);
    let asks = asks.fetch_all(&mut *db).await?.into_iter().map(|row| (row.request_id, row.ask.0)).into_group_map();

    // Only where a booking is made anew for other nodes do the waiting jobs matter.
    let backlog = match app.cluster(cluster).filter(|own| !own.abilities().swaps_nodes) {
        Some(own) => Some(Backlog::load(db, own).await?),
        None => None,
    };
    let mut all = Vec::<Mended>::new();
    for mut booking in troubled {
        let (Some(ask), Some(occurrence)) = (asks[&booking.request][0].nodes(), booking.remaining(now)) else {
            continue;
        };
        let mut plan = occupancy.plan(ask, occurrence.window, Some(booking.request));
        all.iter()
            .filter(|done| !done.swaps.is_empty())
            .for_each(|done| plan.take(&done.booking.nodes, done.booking.window()));
        let lost = occupancy.lost(&booking.name, &booking.nodes, occurrence.window, now);
        // Nobody has agreed to a remaking, so it must not put the other nodes at risk, or send jobs elsewhere.
        let is_fixed = backlog.as_ref().is_some_and(|backlog| {
            booking.has_jobs(&occupancy)
                || backlog.waits_in(&booking.name)
                || backlog.can_hold_nodes_at(booking.starts_at, now)
        });
        let swaps = replacements(&plan, &booking, if is_fixed { &[] } else { &lost }, occurrence.window);
        let swapped = |node: &Name| swaps.iter().find(|(old, _)| old == node).map_or(node, |(_, new)| new).clone();
        let nodes = booking.nodes.iter().map(swapped).sorted().collect();
        let allotted = Allotted::new(&occupancy, &booking.name, occurrence, nodes, now);
        if swaps.is_empty() && allotted.lost == booking.lost {
            continue;
        }
        bookings::hold(db, cluster, booking.request, std::slice::from_ref(&allotted), now).await?;
        let was_degraded = !booking.lost.is_empty();
        (booking.nodes, booking.lost) = (allotted.nodes, allotted.lost);
        all.push(Mended { booking, swaps, was_degraded });
    }
    tell(db, app, cluster, &all).await?;
    Ok(all)
}

/// Of the same type if there is one. A node on which the booking's own job runs stays.
fn replacements(plan: &NodePlan, booking: &Booking, lost: &[Name], rest: Window) -> Vec<(Name, Name)> {
    let mut spare = plan.free(rest, Some(&booking.name));
    spare.retain(|node| booking.nodes.binary_search(&node.name).is_err());
    let mut swap = |old: &KnownNode| {
        let best = spare
            .iter()
            .position_min_by_key(|new| (new.type_name != old.type_name, old.hardware.exceeds(&new.hardware)))?;
        Some((old.name.clone(), spare.remove(best).name.clone()))
    };
    plan.occupancy.named(lost).filter(|old| !old.runs_jobs_of(&booking.name)).filter_map(&mut swap).collect()
}

/// A loss is told apart from this, together with the slot that is offered.
async fn tell(db: &mut PgConnection, app: &App, cluster: &str, all: &[Mended]) -> Result<()> {
    for (request, mended) in
        all.iter().into_group_map_by(|one| one.booking.request).into_iter().sorted_by_key(|(id, _)| *id)
    {
        let (is_moved, is_whole) =
            (mended.iter().any(|one| !one.swaps.is_empty()), mended.iter().all(|one| one.booking.lost.is_empty()));
        let (summary, headline) = match (is_whole, is_moved) {
            (false, _) => ("found it short of nodes", ""),
            (_, true) => ("replaced nodes that it had lost", "Nodes replaced"),
            (_, false) => ("found all of its nodes usable again", "Whole again"),
        };
        let note = mended.iter().map(|one| one.in_words(app)).join("\n");
        Entry::new(EntryKind::Outcome, summary).on(request).note(&note).write(db, app.now()).await?;
        if is_moved {
            reshaping::mark_changed(db, cluster, request).await?;
        }
        if is_whole {
            let notice = Notice::new(headline, format!("Berth {summary}. The times stay as they were.")).quoting(&note);
            notice.inviting_if(is_moved).send(db, app.now(), app.zone(), request, &[Audience::Requesters]).await?;
        }
    }
    Ok(())
}
