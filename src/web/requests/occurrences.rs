//! A reservation's occurrences on its page: their use, lost nodes, and moving, skipping or giving back.

use askama::Template;
use askama::filters::HtmlSafe;
use axum::Router;
use axum::extract::Path;
use axum::routing::{get, post};
use chrono::NaiveDate;

use super::show;
use crate::app::App;
use crate::error::Error;
use crate::requests::occurrences::{self, OccurrenceView, Rescheduling, Standing};
use crate::requests::{Request, RequestView, WindowInput};
use crate::values::text::{grouped, list};
use crate::values::{RequestId, Series, hostlist, time};
use crate::web::form::Form;
use crate::web::frame::{Reply, go};
use crate::web::parts::{Badge, Times};
use crate::web::session::Visit;

pub fn routes() -> Router<App> {
    Router::new()
        .route(
            "/requests/{id}/occurrences/{day}",
            get(async |visit, Path((id, day))| edit(visit, id, day, Form::default()).await).post(change),
        )
        .route("/requests/{id}/take-offer", post(take_offer))
        .route("/requests/{id}/give-back", post(give_back))
}

#[derive(Template)]
#[template(path = "requests/occurrences.html")]
pub struct Occurrences<'a> {
    view: &'a RequestView,
    request: &'a Request,
    times: Times,
    /// What matters now, rather than the list of all.
    is_summary: bool,
}

impl HtmlSafe for Occurrences<'_> {}

impl<'a> Occurrences<'a> {
    pub fn new(view: &'a RequestView, times: &Times) -> Self {
        Self { view, request: &view.request, times: *times, is_summary: false }
    }

    pub fn summary(self) -> Self {
        Self { is_summary: true, ..self }
    }

    fn repeats(&self) -> bool {
        self.view.occurrences.iter().any(|one| one.day.is_some())
    }

    /// The one that is running, or the only one once it is over.
    fn in_use(&self) -> Option<&OccurrenceView> {
        let is_shown = |one: &&OccurrenceView| one.busy.is_some() || one.day.is_none() && Self::used(one).is_some();
        self.view.occurrences.iter().find(is_shown)
    }

    /// "312 of 512 core-hours", and their percentage.
    fn used(one: &OccurrenceView) -> Option<(String, u64)> {
        let booking = one.booking.as_ref()?;
        let reserved = booking.reserved_until(booking.counted_until?).rounded();
        let parts = reserved
            .against(*booking.used)
            .map(|(unit, used, all)| format!("{} of {} {unit}", grouped((used.ceil() as u64).min(all)), grouped(all)));
        Some((list(parts), booking.used_percent()?.round() as u64))
    }

    fn idle(one: &OccurrenceView) -> u64 {
        one.booking
            .as_ref()
            .zip(one.busy.as_ref())
            .map_or(0, |(booking, busy)| (booking.nodes.len() - busy.len()) as u64)
    }

    fn ask_link(&self, one: &OccurrenceView) -> String {
        let fields = one.offer.map(|offer| serde_json::json!(offer.window)).unwrap_or_default();
        format!("/requests/{}/again?{}", self.request.id, Form::default().query_with("take", &fields.to_string()))
    }

    fn badge(&self, one: &OccurrenceView) -> Option<Badge> {
        let (label, tone) = match one.standing {
            _ if !one.lost(self.times.now).is_empty() => ("Degraded", "warn"),
            Standing::Active => ("Now", "good"),
            Standing::Ended => ("Ended", "quiet"),
            Standing::Skipped => ("Skipped", "quiet"),
            _ if one.is_moved => ("Moved", "info"),
            Standing::Asked | Standing::Scheduled => return None,
        };
        Some(Badge { label, tone })
    }
}

#[derive(Template)]
#[template(path = "requests/occurrence_form.html")]
struct OccurrenceForm<'a> {
    form: &'a Form,
    times: Times,
    request: &'a Request,
    one: &'a OccurrenceView,
    day: NaiveDate,
    is_admin: bool,
}

async fn edit(visit: Visit, id: RequestId, day: NaiveDate, form: Form) -> Reply {
    let (request, all) = occurrences::list(&visit.app, &visit.actor, id).await?;
    let one = all.iter().find(|one| one.day == Some(day)).ok_or(Error::NotFound)?;
    let mut present = Form::of(one.window);
    present.split_times(visit.actor.zone);
    let mut form = if form.has("ends_at") { form } else { form.or(present) };
    form.set("revision", request.revision);
    let content = OccurrenceForm {
        form: &form,
        times: visit.times(),
        request: &request,
        one,
        day,
        is_admin: visit.actor.is_admin(),
    };
    form.page(Series::show_day(day), content)
}

fn window(visit: &Visit, form: &Form) -> WindowInput {
    let [starts_at, ends_at] =
        ["starts_at", "ends_at"].map(|name| form.moment(name, visit.actor.zone).unwrap_or_default());
    WindowInput { starts_at, ends_at }
}

fn revision(form: &Form) -> i32 {
    form.get("revision").parse().unwrap_or(0)
}

async fn change(visit: Visit, Path((id, day)): Path<(RequestId, NaiveDate)>, form: Form) -> Reply {
    let how = match form.get("action") {
        "skip" => Rescheduling::Skip,
        "restore" => Rescheduling::Restore,
        _ => Rescheduling::Move(window(&visit, &form)),
    };
    match occurrences::reschedule(
        &visit.app,
        &visit.actor,
        (id, revision(&form)),
        Some(day),
        how,
        form.given("override"),
    )
    .await
    {
        Ok(request) => super::filing::filed(&request),
        Err(error) => {
            let mut form = form.refused(error)?;
            [("moves", "starts_at"), ("outlook", "starts_at"), ("repeat", "")]
                .into_iter()
                .for_each(|(from, to)| form.problems.move_field(from, to));
            edit(visit, id, day, form).await
        }
    }
}

async fn take_offer(visit: Visit, Path(id): Path<RequestId>, form: Form) -> Reply {
    let (day, how) = (form.get("day").parse().ok(), Rescheduling::Move(window(&visit, &form)));
    match occurrences::reschedule(&visit.app, &visit.actor, (id, revision(&form)), day, how, None).await {
        Ok(request) => super::filing::filed(&request),
        Err(error) => show::again(&visit, id, Form::default().refused(error)?).await,
    }
}

async fn give_back(visit: Visit, Path(id): Path<RequestId>, form: Form) -> Reply {
    match occurrences::give_back(&visit.app, &visit.actor, id, form.choice("unused").ok_or(Error::NotFound)?).await {
        Ok(_) => go(format!("/requests/{id}?done=given-back")),
        Err(error) => show::again(&visit, id, form.refused(error)?).await,
    }
}
