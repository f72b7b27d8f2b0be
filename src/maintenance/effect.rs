//! Who a maintenance window hits, and what becomes of them.

use itertools::Itertools;
use serde::Serialize;
use sqlx::PgConnection;

use crate::app::App;
use crate::capacity::{self, Maintenance, Occupancy, bookings, windows};
use crate::error::Result;
use crate::grants::preview::{Commands, Steps};
use crate::grants::{self, Hands};
use crate::notify::{Audience, Notice};
use crate::requests;
use crate::values::{Name, RequestId, Terms, Time, Window};

#[derive(Default, Serialize)]
pub struct Effect {
    pub reservations: Vec<Hit>,
    /// The requests that wait for a decision and would no longer fit.
    pub waiting: Vec<RequestId>,
    /// Those on its nodes whose time limit reaches past its start. None is stopped.
    pub running_jobs: usize,
    pub commands: Option<Commands>,
}

#[derive(Serialize)]
pub struct Hit {
    pub request: RequestId,
    pub title: String,
    pub owner: String,
    #[serde(flatten)]
    pub window: Window,
    /// Which of its nodes are replaced, and by which.
    pub replaced: Option<String>,
    pub lost: Vec<Name>,
    pub offer: Option<Window>,
}

fn fits(occupancy: &Occupancy, (id, terms): &(RequestId, Terms), now: Time) -> bool {
    terms.ask.nodes().is_some_and(|ask| {
        capacity::allot(&occupancy.plan(ask, terms.window(now), Some(*id)), ask, &terms.occurrences(now), None, now)
            .is_ok()
    })
}

/// Stores `window`, moves what can be moved out of its way, and tells everyone concerned.
pub(super) async fn carry_out(db: &mut PgConnection, app: &App, window: &Maintenance) -> Result<Effect> {
    let (cluster, during, now) = (&*window.cluster, window.window(), app.now());
    let before = capacity::load(db, app, cluster).await?;
    let is_closed = |node: &Name| window.nodes.binary_search(node).is_ok();
    let hit = before.booked().filter_map(|(id, _, own, mut nodes)| {
        (own.overlaps(&during) && nodes.any(|node| is_closed(&node.name))).then_some(id)
    });
    let hit = hit.sorted().dedup().collect_vec();
    let mut hit_bookings = bookings::of(db, &hit).await?;
    hit_bookings.retain(|booking| {
        booking.rest(now).is_some_and(|rest| rest.overlaps(&during)) && booking.nodes.iter().any(is_closed)
    });

    windows::store(db, window).await?;
    let mended = grants::mend(db, app, cluster).await?;
    let offers = requests::tell_of_losses(db, app, cluster).await?;
    let names = sqlx::query!(
        "SELECT r.id, r.title, u.name FROM requests r JOIN users u ON u.id = r.owner_id WHERE r.id = ANY($1)",
        &hit as _
    );
    let names = names.fetch_all(&mut *db).await?;
    let reservations = hit_bookings.into_iter().filter_map(|booking| {
        let (mended, named) = (
            mended.iter().find(|one| one.booking.name == booking.name),
            names.iter().find(|row| row.id == booking.request)?,
        );
        Some(Hit {
            request: booking.request,
            title: named.title.clone(),
            owner: named.name.clone(),
            window: booking.window(),
            replaced: mended.and_then(|one| one.swaps_in_words()),
            offer: offers
                .iter()
                .find(|(id, offer)| (*id, offer.day) == (booking.request, booking.day))
                .map(|(_, offer)| offer.window),
            lost: mended.map_or(booking.lost, |one| one.booking.lost.clone()),
        })
    });
    let reservations = reservations.collect();

    let after = capacity::load(db, app, cluster).await?;
    let mut waiting = requests::waiting_reservations(db, cluster, during, now).await?;
    waiting.retain(|request| fits(&before, request, now) && !fits(&after, request, now));
    for (id, _) in &waiting {
        let lead = format!(
            "Maintenance is planned for {}, so too few nodes are left for your request.",
            during.show(app.zone())
        );
        let notice = Notice::new("Clashes with maintenance", lead)
            .quoting(&window.reason)
            .closing("Its page has the nearest alternatives.");
        notice.send(db, now, app.zone(), *id, &[Audience::Requesters]).await?;
    }

    let (mut steps, settings) = (Steps::default(), app.require_cluster(cluster)?);
    let listed = capacity::seen_reservations(db, cluster).await?;
    let seen = listed.iter().find(|one| one.name == *window.id.scheduler_name());
    steps.maintenance(window, seen, settings.abilities(), now);
    let hands = Hands::load(&mut *db, settings).await?;
    let running = after.named(&window.nodes).filter(|node| node.busy_until > Some(during.starts_at));
    Ok(Effect {
        reservations,
        waiting: waiting.into_iter().map(|(id, _)| id).collect(),
        running_jobs: running.flat_map(|node| &node.jobs).unique().count(),
        commands: grants::facts(db, cluster).await?.map(|facts| steps.commands(settings, &facts, hands)),
    })
}
