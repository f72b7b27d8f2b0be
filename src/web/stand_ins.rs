//! Naming someone to decide while an approver is away.

use askama::Template;
use axum::Router;
use axum::extract::Path;
use axum::routing::{get, post};

use super::form::Form;
use super::frame::{Reply, go};
use super::parts::Times;
use super::session::Visit;
use crate::access::Actor;
use crate::app::App;
use crate::people::stand_ins::{self, StandIn, StandInInput};

pub fn routes() -> Router<App> {
    Router::new().route("/review/stand-ins", get(show).post(name)).route("/review/stand-ins/{id}/remove", post(remove))
}

#[derive(Template)]
#[template(path = "people/stand_ins.html")]
struct StandIns<'a> {
    actor: &'a Actor,
    form: &'a Form,
    times: Times,
    stand_ins: Vec<StandIn>,
}

async fn show(visit: Visit, form: Form) -> Reply {
    let stand_ins = stand_ins::list(&visit.app, &visit.actor).await?;
    form.page("Stand-ins", StandIns { actor: &visit.actor, form: &form, times: visit.times(), stand_ins })
}

async fn name(visit: Visit, form: Form) -> Reply {
    let moment = |name| form.moment(name, visit.actor.zone);
    let input = StandInInput {
        approver: form.given("approver"),
        stand_in: form.given("stand_in"),
        starts_at: moment("starts_at"),
        ends_at: moment("ends_at"),
    };
    match stand_ins::name(&visit.app, &visit.actor, input).await {
        Ok(_) => go("/review/stand-ins?done=saved"),
        Err(error) => show(visit, form.refused(error)?).await,
    }
}

async fn remove(Visit { app, actor }: Visit, Path(id): Path<i64>) -> Reply {
    stand_ins::remove(&app, &actor, id).await?;
    go("/review/stand-ins?done=removed")
}
