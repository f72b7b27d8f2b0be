//! One request's page.

use askama::Template;
use axum::Router;
use axum::extract::Path;
use axum::http::StatusCode;
use axum::response::IntoResponse;
use axum::routing::{get, post};
use sha2::{Digest, Sha256};

use super::outlook::Outlook;
use super::{decide, fields};
use crate::access::Actor;
use crate::app::App;
use crate::audit::EntryKind;
use crate::grants::{GrantState, Sync};
use crate::requests::{self, Request, RequestView};
use crate::values::{Ask, RequestId, RequestState, hostlist, text};
use crate::web::charts::LimitChart;
use crate::web::field::Choice;
use crate::web::form::Form;
use crate::web::frame::{Reply, go};
use crate::web::parts::{Badge, Lines, RequestRows, Times, word};
use crate::web::session::Visit;

pub fn routes() -> Router<App> {
    Router::new().route("/requests/{id}", get(open)).route("/requests/{id}/comments", post(comment))
}

#[derive(Template)]
#[template(path = "requests/show.html")]
struct Show<'a> {
    actor: &'a Actor,
    form: &'a Form,
    times: Times,
    view: &'a RequestView,
    request: &'a Request,
    outlook: Option<Outlook>,
    fingerprint: String,
}

/// Changes whenever the page would.
fn fingerprint(view: &RequestView) -> String {
    let grant =
        view.request.grant.as_ref().map(|grant| (grant.status.state, grant.status.sync, &grant.detail, grant.retry_at));
    let in_force = view.limits.as_ref().map(|limits| &limits.in_force);
    let shown = format!("{:?}", (view.request.state, grant, view.timeline.len(), view.writes_held, in_force));
    hex::encode(&Sha256::digest(shown)[..6])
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
            form.get("revision") == request.revision.to_string() && form.get("state") == word(request.state);
        if is_current && form.has("ends_at") {
            assessed = Some(decide::assess(visit, request.id, &form).await);
        } else {
            // Terms typed for an earlier revision are dropped. Words are kept.
            form = form.only(&["note", "text"]).or(fields::fill(&request.to_input(request.terms(), zone), zone));
        }
        form.set("revision", request.revision);
        form.set("state", word(request.state));
    }
    let outlook = assessed.map(|assessed| Outlook::new(assessed, visit.times(), None)).transpose()?;
    let content = Show {
        actor: &visit.actor,
        form: &form,
        times: visit.times(),
        view: &view,
        request,
        outlook,
        fingerprint: fingerprint(&view),
    };
    form.page(format!("{} (#{})", request.title, request.id), content)
}

async fn comment(visit: Visit, Path(id): Path<RequestId>, form: Form) -> Reply {
    match requests::comment(&visit.app, &visit.actor, id, form.get("text")).await {
        Ok(()) => go(format!("/requests/{id}#latest")),
        Err(error) => again(&visit, id, form.refused(error)?).await,
    }
}

impl Show<'_> {
    /// How often the page looks for news. Never under a decider, who must decide on what they have read.
    fn poll_seconds(&self) -> Option<u32> {
        let status = self.request.grant.as_ref().map(|grant| (grant.status.state, grant.status.sync));
        match status {
            None => (self.request.state.is_open() && !self.view.can.decide).then_some(10),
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
                format!("It is approved, and starts {}.{booked}", times.distance(start))
            }
            (GrantState::Active, Sync::Pending) => "It is approved. The scheduler does not show it yet.".into(),
            (GrantState::Active, Sync::Applied) => format!("It is in force, and ends {}.", times.distance(end)),
        };
        if self.view.writes_held { sentence + " Berth's writes to this cluster wait for an admin." } else { sentence }
    }

    fn standing_ungranted(&self) -> String {
        let deciders = &self.view.deciders;
        match self.request.state {
            RequestState::Draft => "Only you can see this draft. Nobody acts on it until you file it.".into(),
            _ if self.view.can.decide => "It waits for your decision.".into(),
            RequestState::AwaitingSupervisor if deciders.is_empty() => {
                "It waits for a supervisor, and the group has none. Ask a site admin.".into()
            }
            RequestState::AwaitingSupervisor => {
                format!("It waits for the supervisor, {}. An admin decides after that.", text::any_of(deciders))
            }
            RequestState::AwaitingAdmin if deciders.is_empty() => {
                "It waits for an admin who has no stake in it, and there is none yet.".into()
            }
            RequestState::AwaitingAdmin => format!("It waits for an admin: {}.", text::any_of(deciders)),
            RequestState::ChangesRequested => {
                format!("It waits for {} to change it and file it again.", self.request.owner.name)
            }
            RequestState::Rejected => "It was rejected.".into(),
            RequestState::Withdrawn => "It was withdrawn.".into(),
            RequestState::Lapsed | RequestState::Approved => "Its window passed before it was decided.".into(),
        }
    }

    /// The scheduler's words, or why it was rejected or returned.
    fn remark(&self) -> Option<&str> {
        let remark = match (&self.request.grant, self.request.state) {
            (Some(grant), _) => &grant.detail,
            (None, RequestState::Rejected | RequestState::ChangesRequested) => {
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
        if let Some(grant) = &request.grant {
            asked.starts_at = asked.starts_at.or(Some(grant.status.window.starts_at));
            (now.starts_at, now.ends_at) = (Some(grant.status.window.starts_at), grant.status.window.ends_at);
        }
        let now = now.rows(zone);
        let row = |(label, asked): (String, String)| {
            let value =
                now.iter().find(|(own, _)| *own == label).map_or("Not raised".to_owned(), |(_, value)| value.clone());
            let asked = (asked != value).then_some(asked);
            (label, value, asked)
        };
        let mut rows: Vec<_> = asked.rows(zone).into_iter().map(row).collect();
        let grant = request.grant.as_ref();
        rows.extend(
            grant
                .and_then(|grant| grant.nodes.as_ref())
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
        self.form.faults("nodes users jobs level ceiling per_member starts_at ends_at")
            || self.form.get("action") == "check"
    }
}
