//! Asking to join a group, and deciding on that.

use askama::Template;
use axum::Router;
use axum::routing::{get, post};

use super::field::Choice;
use super::form::Form;
use super::frame::{Reply, go};
use super::parts::Times;
use super::session::Visit;
use crate::access::Actor;
use crate::app::App;
use crate::people::joining::{self, Decision, JoinRequest};

pub fn routes() -> Router<App> {
    Router::new().route("/joining", get(show).post(ask)).route("/joining/decide", post(decide))
}

#[derive(Template)]
#[template(path = "people/joining.html")]
struct Joining<'a> {
    actor: &'a Actor,
    form: &'a Form,
    times: Times,
    waiting: Vec<JoinRequest>,
    groups: Vec<Choice>,
}

async fn show(visit: Visit, form: Form) -> Reply {
    let Visit { app, actor } = &visit;
    let groups = joining::find_groups(app, actor, form.get("q")).await?.iter().map(Choice::plain).collect();
    form.page(
        "Joining a group",
        Joining { actor, form: &form, times: visit.times(), waiting: joining::list(app, actor).await?, groups },
    )
}

async fn ask(visit: Visit, form: Form) -> Reply {
    match joining::ask(&visit.app, &visit.actor, form.get("group"), form.get("reason")).await {
        Ok(()) => go("/joining?done=filed"),
        Err(error) => show(visit, form.refused(error)?).await,
    }
}

async fn decide(visit: Visit, form: Form) -> Reply {
    let share = form.given("share");
    let decision = if form.get("action") == "admit" { Decision::Admit(share.as_deref()) } else { Decision::Decline };
    match joining::decide(&visit.app, &visit.actor, form.get("of"), form.get("login"), decision, form.get("note")).await
    {
        Ok(()) => go("/joining?done=decided"),
        Err(error) => show(visit, form.refused(error)?).await,
    }
}
