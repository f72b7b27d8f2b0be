//! A reservation's occurrences: how each stands and is used, and moving, skipping or giving back one.

use std::collections::HashSet;
use std::time::Duration;

use chrono::NaiveDate;
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use sqlx::PgConnection;

use super::filing::{self, Filing};
use super::offers::{self, Offer};
use super::request::{self, Request};
use super::series_input::WindowInput;
use super::{RequestInput, closing};
use crate::access::{Actor, require};
use crate::app::App;
use crate::capacity::{self, Booking, bookings};
use crate::error::{Error, Result};
use crate::grants;
use crate::values::{Name, RequestId, Time, Window};

const PATIENCE: Duration = Duration::from_secs(10);

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Standing {
    /// Its request is not granted.
    Asked,
    Scheduled,
    Active,
    Ended,
    Skipped,
}

pub struct OccurrenceView {
    pub day: Option<NaiveDate>,
    pub window: Window,
    pub standing: Standing,
    pub is_moved: bool,
    pub booking: Option<Booking>,
    /// While it runs, on a cluster that Berth can read: its nodes that have a job.
    pub busy: Option<Vec<Name>>,
    pub offer: Option<Offer>,
}

/// By start. Once it is granted they are the grant's, whatever an amendment asks.
pub(super) async fn of(db: &mut PgConnection, app: &App, request: &Request) -> Result<Vec<OccurrenceView>> {
    let ask = request.grant.as_ref().map(|grant| &grant.ask).or(request.terms().map(|terms| &terms.ask));
    let Some(ask) = ask.and_then(|ask| ask.nodes()) else { return Ok(Vec::new()) };
    let (now, series) = (app.now(), ask.series.as_ref());
    let booked = if request.grant.is_some() { bookings::of(db, &[request.id]).await? } else { Vec::new() };
    let cluster = app.cluster(&request.share.cluster);
    let offers = if cluster.is_some() { offers::offers(db, app, request, &booked).await? } else { Vec::new() };

    let mut all = Vec::new();
    for booking in booked.into_iter().filter(|booking| !booking.held().is_empty()) {
        let (standing, mut busy) = match booking.rest(now) {
            None => (Standing::Ended, None),
            Some(_) => (if booking.has_begun(now) { Standing::Active } else { Standing::Scheduled }, None),
        };
        if standing == Standing::Active && cluster.is_some_and(|cluster| cluster.settings.is_readable()) {
            busy = Some(capacity::load(db, app, &request.share.cluster).await?.with_jobs(&booking.nodes));
        }
        let (day, offer) = (booking.day, offers.iter().find(|offer| offer.day == booking.day).copied());
        let is_moved = series.zip(day).is_some_and(|(series, day)| series.moved.contains_key(&day));
        all.push(OccurrenceView {
            day,
            window: booking.held(),
            standing,
            is_moved,
            booking: Some(booking),
            busy,
            offer,
        });
    }
    for (series, (day, planned)) in
        series.into_iter().flat_map(|series| series.planned.iter().map(move |one| (series, one)))
    {
        let asked = series.window_of(*day).filter(|_| request.grant.is_none());
        if !all.iter().any(|known| known.day == Some(*day)) {
            let (window, standing) = asked.map_or((*planned, Standing::Skipped), |window| (window, Standing::Asked));
            all.push(OccurrenceView {
                day: Some(*day),
                window,
                standing,
                is_moved: window != *planned,
                booking: None,
                busy: None,
                offer: None,
            });
        }
    }
    Ok(all.into_iter().sorted_by_key(|one| one.window.starts_at).collect())
}

pub async fn list(app: &App, actor: &Actor, id: RequestId) -> Result<(Request, Vec<OccurrenceView>)> {
    let db = &mut *app.db.acquire().await?;
    let request = request::find(db, actor, id, app.now()).await?;
    let all = of(db, app, &request).await?;
    Ok((request, all))
}

pub enum Rescheduling {
    Move(WindowInput),
    Skip,
    /// Back to what the rule plans.
    Restore,
}

/// An edit like any other, of one `day` of a series or with `None` of a reservation that does not repeat.
pub async fn reschedule(
    app: &App,
    actor: &Actor,
    (id, revision): (RequestId, i32),
    day: Option<NaiveDate>,
    how: Rescheduling,
    overrule: Option<String>,
) -> Result<Request> {
    let request = request::get(app, actor, id).await?;
    if matches!(how, Rescheduling::Skip) && request.is_amending() {
        return Err(Error::conflict(
            "An amendment waits, and a skip would wait with it. Withdraw it first, or skip once it is decided.",
        ));
    }
    let planned = request.editable_terms().and_then(|terms| {
        terms
            .ask
            .nodes()
            .map(|ask| ask.series.as_ref().map(|series| day.is_some_and(|day| series.planned.contains_key(&day))))
    });
    if planned != Some(day.map(|_| true)) {
        return Err(Error::NotFound);
    }
    let change = |input| {
        let mut input = RequestInput { overrule, ..input };
        let Some(day) = day.map(|day| day.to_string()) else {
            let Rescheduling::Move(to) = how else { return Err(Error::NotFound) };
            return Ok(RequestInput { starts_at: Some(to.starts_at), ends_at: Some(to.ends_at), ..input });
        };
        let (skip, moves) = (input.skip.get_or_insert_default(), input.moves.get_or_insert_default());
        skip.retain(|skipped| *skipped != day);
        moves.remove(&day);
        match how {
            Rescheduling::Move(to) => {
                to.read(actor.zone).map_err(|(field, why)| Error::invalid(field, why))?;
                moves.insert(day, to);
            }
            Rescheduling::Skip => skip.push(day),
            Rescheduling::Restore => {}
        }
        Ok(input)
    };
    filing::edit(app, actor, id, revision, Filing::File, change).await
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Unused {
    /// Those on which no job runs.
    Nodes,
    /// The rest of the occurrence that is running.
    Time,
}

/// Asks the scheduler itself, as people give back what is left just after starting their jobs.
async fn nodes_in_use(app: &App, request: &Request) -> Result<Option<HashSet<Name>>> {
    let Some(cluster) = app.cluster(&request.share.cluster).filter(|cluster| cluster.settings.is_readable()) else {
        return Ok(None);
    };
    let jobs = tokio::time::timeout(PATIENCE, cluster.scheduler.jobs(None)).await.ok().and_then(Result::ok);
    let jobs =
        jobs.ok_or_else(|| Error::conflict("The scheduler does not say which nodes are idle. Try again shortly."))?;
    Ok(Some(jobs.into_iter().filter(|job| !job.waiting).flat_map(|job| job.nodes).collect()))
}

/// Stops no job, and needs no approval.
pub async fn give_back(app: &App, actor: &Actor, id: RequestId, unused: Unused) -> Result<Request> {
    let is_theirs = |request: &Request| {
        require(
            request.is_run_by(actor),
            "Only its owner, whoever filed it, and those who run the group or the site can give it back.",
        )
    };
    let request = request::get(app, actor, id).await?;
    is_theirs(&request)?;
    let in_use = if unused == Unused::Nodes && request.is_live() { nodes_in_use(app, &request).await? } else { None };
    let (mut tx, now) = (app.db.begin().await?, app.now());
    let request = request::lock(&mut tx, actor, id, now).await?;
    is_theirs(&request)?;
    let running = of(&mut tx, app, &request).await?.into_iter().find(|one| one.standing == Standing::Active);
    let Some(OccurrenceView { booking: Some(booking), .. }) = running else {
        return Err(Error::conflict("This is not a reservation that is running now. Amend it, or end it early."));
    };
    let busy = in_use.map(|in_use| booking.nodes.iter().filter(|node| in_use.contains(*node)).cloned().collect_vec());
    let keep = match (unused, busy) {
        (Unused::Time, _) => Vec::new(),
        (_, Some(busy)) if (1..booking.nodes.len()).contains(&busy.len()) => busy,
        (_, Some(busy)) if busy.is_empty() => {
            return Err(Error::conflict(
                "No job runs on any of its nodes. Give back its time, or amend it to fewer nodes.",
            ));
        }
        (_, Some(_)) => return Err(Error::conflict("A job runs on each of its nodes, so none is idle.")),
        (_, None) => return Err(Error::conflict("Berth cannot see this cluster's jobs. Amend it to fewer nodes.")),
    };
    closing::require_may_end(&mut tx, app, actor, &request, &None).await?;
    grants::give_back(&mut tx, app, &request.share.cluster, (&booking, &keep), Some(actor), "").await?;
    let request = request::reload(&mut tx, id, now).await?;
    tx.commit().await?;
    Ok(request)
}

impl OccurrenceView {
    pub fn lost(&self, now: Time) -> &[Name] {
        self.booking.as_ref().filter(|booking| booking.rest(now).is_some()).map_or(&[], |booking| &booking.lost)
    }
}
