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
use crate::grants::{GrantState, SyncState};
use crate::requests::attachments;
use crate::requests::{self, Request, RequestView, Review, Summary};
use crate::values::{Action, Among, Ask, Kind, Office, RequestId, RequestState, text};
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
pub struct Show<'a> {
    pub actor: &'a Actor,
    form: &'a Form,
    pub times: Times,
    pub view: &'a RequestView,
    pub request: &'a Request,
    badge: Badge,
    /// After a decision, what else waits for this person.
    next: Option<Review<Summary>>,
    /// The files that came with a comment that was refused.
    uploads: Vec<attachments::Attachment>,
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
    let mut next = None;
    if query.get("done") == "decided" {
        next = Some(requests::review(&visit.app, &visit.actor, &Default::default(), 1).await?);
    }
    render(&visit, view, Form::default(), next).await
}

/// The page with what was typed into `form`.
pub async fn again(visit: &Visit, id: RequestId, form: Form) -> Reply {
    render(visit, requests::view(&visit.app, &visit.actor, id).await?, form, None).await
}

async fn render(visit: &Visit, mut view: RequestView, mut form: Form, next: Option<Review<Summary>>) -> Reply {
    let (request, zone) = (&view.request, visit.actor.zone);
    let mut assessed = view.assessment.take();
    if view.can.decide {
        let is_current =
            form.get("revision") == request.revision.to_string() && form.get("step") == request.step.to_string();
        if is_current && form.has("ends_at") {
            assessed = Some(decide::assess(visit, request.id, &form).await);
        } else {
            // Terms typed for an earlier revision are dropped. Words are kept.
            form = form
                .only(&["note", "text", "uploaded"])
                .or(fields::fill(&request.to_input(request.terms(), zone), zone));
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
        next,
        uploads: attachments::unused(&visit.app, &visit.actor, &form.attachments()).await?,
        outlook,
        tasks: TaskRows::new(visit, &view.tasks),
        fingerprint: fingerprint(&view),
    };
    form.page(format!("{} (#{})", request.title, request.id), content)
}

async fn comment(visit: Visit, Path(id): Path<RequestId>, form: Form) -> Reply {
    if !form.problems.is_empty() {
        return again(&visit, id, form).await;
    }
    match requests::comment(&visit.app, &visit.actor, id, form.get("text"), &form.attachments()).await {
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
            Some((GrantState::Active, SyncState::Applied)) if self.request.kind == Kind::Allocation => None,
            Some((GrantState::Ended, SyncState::Applied)) => None,
            Some((GrantState::Active | GrantState::Ended, SyncState::Pending)) if !self.view.writes_held => Some(1),
            Some(_) => Some(5),
        }
    }

    /// The supervisor that an admin could name a stand-in for.
    fn absent(&self) -> Option<&str> {
        let is_stuck = self.actor.is_admin()
            && !self.view.can.decide
            && self.request.waits_on().is_some_and(Office::is_supervisor);
        self.view.deciders.first().filter(|_| is_stuck).map(|(login, _)| login.as_str())
    }

    fn plain_choices(values: &[impl std::fmt::Display]) -> Vec<Choice> {
        values.iter().map(Choice::plain).collect()
    }

    fn is_lessening(&self) -> bool {
        self.form.faults("nodes node_names repeat users jobs level ceiling per_member entitlement budget priority_factor add_members starts_at ends_at")
            || self.form.get("action") == "check"
    }
}
