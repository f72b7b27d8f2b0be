//! One request's page.

use askama::Template;
use axum::Router;
use axum::extract::Path;
use axum::http::StatusCode;
use axum::response::IntoResponse;
use axum::routing::{get, post};
use itertools::Itertools;

use super::node_fields::RepeatFields;
use super::occurrences::Occurrences;
use super::outlook::{Chooser, Outlook};
use super::{decide, fields};
use crate::access::Actor;
use crate::app::App;
use crate::audit::EntryKind;
use crate::grants::{GrantState, Sync};
use crate::requests::attachments;
use crate::requests::{self, Request, RequestView};
use crate::values::{Action, Among, Ask, Kind, Office, RequestId, RequestState, Terms, hostlist, text};
use crate::web::admin::TaskRows;
use crate::web::charts::LimitChart;
use crate::web::field::Choice;
use crate::web::form::Form;
use crate::web::frame::{Reply, go};
use crate::web::parts::{Badge, Lines, RequestRows, Times};
use crate::web::session::Visit;

pub fn routes() -> Router<App> {
    Router::new()
        .route("/requests/{id}", get(open))
        .route("/requests/{id}/comments", post(comment))
        .route("/requests/{id}/attachments/{file}", get(download).post(remove_file))
}

#[derive(Template)]
#[template(path = "requests/show.html")]
struct Show<'a> {
    actor: &'a Actor,
    form: &'a Form,
    times: Times,
    view: &'a RequestView,
    request: &'a Request,
    badge: Badge,
    outlook: Option<Outlook>,
    tasks: TaskRows<'a>,
    fingerprint: String,
}

/// Changes whenever the page would.
fn fingerprint(view: &RequestView) -> String {
    let grant =
        view.request.grant.as_ref().map(|grant| (grant.status.state, grant.status.sync, &grant.detail, grant.retry_at));
    let in_force = view.limits.as_ref().map(|limits| &limits.in_force);
    let linked = view.linked.iter().map(|linked| Badge::of(linked).label);
    let occurrences = view.occurrences.iter().map(|one| {
        (
            one.standing as u8,
            &one.busy,
            one.offer.map(|offer| offer.window),
            one.booking.as_ref().map(|booking| booking.counted_until),
        )
    });
    let shown = format!(
        "{:?}",
        (
            view.request.state,
            grant,
            occurrences.collect_vec(),
            view.timeline.len(),
            view.writes_held,
            in_force,
            linked.collect_vec()
        )
    );
    text::fingerprint(&shown)
}

async fn open(visit: Visit, Path(id): Path<RequestId>, query: Form) -> Reply {
    let view = requests::view(&visit.app, &visit.actor, id).await?;
    if query.given("seen").is_some_and(|seen| seen == fingerprint(&view)) {
        return Ok(StatusCode::NO_CONTENT.into_response());
    }
    render(&visit, view, Form::default()).await
}

/// The page with what was typed into `form`.
pub async fn again(visit: &Visit, id: RequestId, form: Form) -> Reply {
    render(visit, requests::view(&visit.app, &visit.actor, id).await?, form).await
}

async fn render(visit: &Visit, mut view: RequestView, mut form: Form) -> Reply {
    let (request, zone) = (&view.request, visit.actor.zone);
    let mut assessed = view.assessment.take();
    if view.can.decide {
        let is_current =
            form.get("revision") == request.revision.to_string() && form.get("step") == request.step.to_string();
        if is_current && form.has("ends_at") {
            assessed = Some(decide::assess(visit, request.id, &form).await);
        } else {
            // Terms typed for an earlier revision are dropped. Words are kept.
            form = form.only(&["note", "text"]).or(fields::fill(&request.to_input(request.terms(), zone), zone));
        }
        form.set("revision", request.revision);
        form.set("step", request.step);
    }
    let chooser = match (view.can.decide, view.can.edit) {
        (true, _) => Chooser::Approver,
        (_, true) => Chooser::Editor(request.id),
        _ => Chooser::Nobody,
    };
    let outlook = assessed
        .map(|assessed| Outlook::new(assessed, visit.times(), None))
        .transpose()?
        .map(|outlook| outlook.chosen_by(chooser));
    let content = Show {
        actor: &visit.actor,
        form: &form,
        times: visit.times(),
        view: &view,
        request,
        badge: Badge::of_grant(&request.summary()),
        outlook,
        tasks: TaskRows::new(visit, &view.tasks),
        fingerprint: fingerprint(&view),
    };
    form.page(format!("{} (#{})", request.title, request.id), content)
}

async fn comment(visit: Visit, Path(id): Path<RequestId>, form: Form) -> Reply {
    let (Visit { app, actor }, files) = (&visit, form.attachments());
    if !form.problems.is_empty() {
        return again(&visit, id, form).await;
    }
    let added = async {
        attachments::add(app, actor, id, &files).await?;
        if files.is_empty() || form.given("text").is_some() {
            requests::comment(app, actor, id, form.get("text")).await
        } else {
            Ok(())
        }
    };
    match added.await {
        Ok(()) => go(format!("/requests/{id}#latest")),
        Err(error) => again(&visit, id, form.refused(error)?).await,
    }
}

async fn download(Visit { app, actor }: Visit, Path((id, file)): Path<(RequestId, i64)>) -> Reply {
    Ok(crate::download::file(attachments::read(&app, &actor, Some(id), file).await?))
}

async fn remove_file(Visit { app, actor }: Visit, Path((id, file)): Path<(RequestId, i64)>) -> Reply {
    attachments::remove(&app, &actor, id, file).await?;
    go(format!("/requests/{id}?done=removed"))
}

impl Show<'_> {
    /// Whether an approver can move its start.
    fn has_own_start(&self) -> bool {
        let action = self.request.terms().and_then(|terms| terms.ask.action());
        action.is_none_or(|action| action == Action::New)
            && self
                .request
                .grant
                .as_ref()
                .is_none_or(|grant| grant.status.state == GrantState::Scheduled || grant.ask.series().is_some())
    }

    /// How often the page looks for news. Never under a decider, who must decide on what they have read.
    fn poll_seconds(&self) -> Option<u32> {
        let status = self.request.grant.as_ref().map(|grant| (grant.status.state, grant.status.sync));
        match status {
            _ if self.view.can.decide || self.view.tasks.iter().any(|task| task.id.is_some()) => None,
            None => self.request.state.is_open().then_some(10),
            Some((GrantState::Active, Sync::Applied)) if self.request.kind == Kind::Allocation => None,
            Some((GrantState::Ended, Sync::Applied)) => None,
            Some((GrantState::Active | GrantState::Ended, Sync::Pending)) if !self.view.writes_held => Some(1),
            Some(_) => Some(5),
        }
    }

    /// Where it stands, in a sentence.
    fn standing(&self) -> String {
        let (request, times) = (self.request, &self.times);
        let Some(grant) = &request.grant else { return self.standing_ungranted() };
        let (start, end) = (&grant.status.window.starts_at, &grant.status.window.ends_at);
        let sentence = match (grant.status.state, grant.status.sync) {
            (GrantState::Active | GrantState::Ended, Sync::Applied) if request.kind == Kind::Allocation => {
                format!("It is carried out on the share {}, and read back from the scheduler.", request.share.name)
            }
            (GrantState::Ended, Sync::Applied) if !grant.detail.is_empty() => {
                format!("It ended on {}.", times.end(end))
            }
            (GrantState::Ended, Sync::Applied) if grant.status.ended_early => {
                format!("It was ended early, on {}.", times.end(end))
            }
            (GrantState::Ended, Sync::Applied) => {
                format!("It ended on {}, and nothing of it is left on the scheduler.", times.end(end))
            }
            (GrantState::Ended, Sync::Failing) => "It has ended, but Berth could not take it back yet.".into(),
            (GrantState::Ended, _) => "It has ended, and is being taken back.".into(),
            (_, Sync::Failing) => "It is approved, but the scheduler does not have all of it yet.".into(),
            (_, Sync::Drifted) => {
                "Someone changed it by hand on the scheduler. An admin has to restore it or accept that.".into()
            }
            (GrantState::Scheduled, sync) => {
                let booked = if sync == Sync::Applied { " The scheduler has it booked." } else { "" };
                let next = if grant.ask.series().is_some() { "its next occurrence " } else { "" };
                format!("It is approved, and {next}starts {}.{booked}", times.distance(start))
            }
            (GrantState::Active, Sync::Applied) if grant.ask.series().is_some() => {
                format!("It is in force, and this occurrence ends {}.", times.distance(end))
            }
            (GrantState::Active, Sync::Pending) => "It is approved. The scheduler does not show all of it yet.".into(),
            (GrantState::Active, Sync::Applied) => format!("It is in force, and ends {}.", times.distance(end)),
        };
        if self.view.writes_held { sentence + " That waits for an admin." } else { sentence }
    }

    /// Where the request, or its amendment, stands with its approvers.
    fn standing_ungranted(&self) -> String {
        let (request, it) = (self.request, if self.request.is_amending() { "An amendment" } else { "It" });
        let names = self.view.deciders.iter().map(|(_, name)| name.clone()).collect_vec();
        let later = request.offices.iter().skip(request.step + 1).map(Office::noun).join(", then ");
        let later = if later.is_empty() { later } else { format!(" After that, {later} decides.") };
        match (request.state, request.waits_on()) {
            _ if self.view.can.decide => format!("{it} waits for your decision."),
            (_, Some(office)) if names.is_empty() => {
                format!("{it} waits for {}, and nobody can take that step. Ask a site admin.", office.noun())
            }
            (_, Some(office)) => format!("{it} waits for {}: {}.{later}", office.noun(), text::any_of(&names)),
            (RequestState::Draft, _) => "Only you can see this draft. Nobody acts on it until you file it.".into(),
            (RequestState::ChangesRequested, _) => {
                format!("{it} waits for {} to change it and file it again.", request.owner.name)
            }
            (RequestState::Rejected, _) => "It was rejected.".into(),
            (RequestState::Withdrawn, _) => "It was withdrawn.".into(),
            _ => "Its window passed before it was decided.".into(),
        }
    }

    /// What an amendment would change in the grant.
    fn amendments(&self) -> Vec<String> {
        let (request, zone) = (self.request, self.times.zone);
        let both = request.granted_terms().zip(request.terms()).filter(|_| request.is_amending());
        let changes = both.into_iter().flat_map(|(granted, asked)| granted.changes(asked, zone));
        let is_handed_over =
            request.is_amending() && request.grant.as_ref().is_some_and(|grant| grant.holder != request.owner.id);
        changes.chain(is_handed_over.then(|| format!("New owner: {}", request.owner.name))).collect()
    }

    /// The supervisor that an admin could name a stand-in for.
    fn absent(&self) -> Option<&str> {
        let is_stuck = self.actor.is_admin()
            && !self.view.can.decide
            && self.request.waits_on().is_some_and(Office::is_supervisor);
        self.view.deciders.first().filter(|_| is_stuck).map(|(login, _)| login.as_str())
    }

    /// The scheduler's words, or why it was rejected or returned.
    fn remark(&self) -> Option<&str> {
        let remark = match (&self.request.grant, self.request.state) {
            (Some(grant), state) if state != RequestState::ChangesRequested => &grant.detail,
            (_, RequestState::Rejected | RequestState::ChangesRequested) => {
                &self.view.timeline.iter().rfind(|event| event.kind == EntryKind::Decision)?.note
            }
            _ => return None,
        };
        Some(remark.as_str()).filter(|remark| !remark.is_empty())
    }

    /// Each term's label, its value, and what was asked if that was more.
    fn terms(&self) -> Vec<(String, String, Option<String>)> {
        let (request, zone) = (self.request, self.times.zone);
        let (Some(asked), Some(mut now)) = (&request.asked, request.terms().cloned()) else { return Vec::new() };
        let mut asked = asked.clone();
        if let Some(granted) = request.granted_terms().filter(|granted| !granted.is_permanent()) {
            asked = if request.is_amending() {
                granted.clone()
            } else {
                Terms { starts_at: asked.starts_at.or(granted.starts_at), ..asked }
            };
            now = granted;
        }
        let now = now.rows(zone);
        let row = |(label, asked): (String, String)| {
            let none = if request.kind == Kind::Reservation { "None" } else { "Not raised" };
            let value = now.iter().find(|(own, _)| *own == label).map_or(none.to_owned(), |(_, value)| value.clone());
            let asked = (asked != value).then_some(asked);
            (label, value, asked)
        };
        let mut rows: Vec<_> = asked.rows(zone).into_iter().map(row).collect();
        let grant = request.grant.as_ref();
        rows.extend(
            grant
                .and_then(|grant| grant.nodes.as_ref().filter(|_| grant.ask.series().is_none()))
                .map(|nodes| ("On nodes".into(), hostlist::compress(nodes), None)),
        );
        rows.extend(
            self.view.limits.as_ref().map(|limits| ("The scheduler shows".into(), limits.in_force.to_string(), None)),
        );
        rows
    }

    fn plain_choices(values: &[impl std::fmt::Display]) -> Vec<Choice> {
        values.iter().map(Choice::plain).collect()
    }

    fn is_lessening(&self) -> bool {
        self.form.faults("nodes node_names repeat users jobs level ceiling per_member entitlement budget priority_factor add_members starts_at ends_at")
            || self.form.get("action") == "check"
    }
}
