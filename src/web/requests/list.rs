//! Finding requests.

use askama::Template;
use axum::Router;
use axum::routing::get;

use super::KindCards;
use crate::access::Actor;
use crate::app::App;
use crate::requests::{self, Filter, Summary};
use crate::values::{Kind, Listing, RequestId, RequestState};
use crate::web::field::Choice;
use crate::web::form::Form;
use crate::web::frame::{Reply, page};
use crate::web::parts::{Pager, RequestRows, Times};
use crate::web::session::Visit;

const ROWS: i64 = 25;

pub fn routes() -> Router<App> {
    Router::new()
        .route("/requests", get(list))
        .route("/requests/new", get(async |_: Visit| page("New request", ChooseKind)))
}

#[derive(Template)]
#[template(source = "<h1>What do you need?</h1>{{ KindCards }}", ext = "html")]
struct ChooseKind;

#[derive(Template)]
#[template(path = "requests/list.html")]
struct List<'a> {
    actor: &'a Actor,
    form: &'a Form,
    times: Times,
    found: Listing<Summary>,
    numbered: Option<requests::Request>,
    is_filtered: bool,
}

pub fn kinds() -> Vec<Choice> {
    [Choice::new("", "Any")].into_iter().chain(Kind::ALL.map(|kind| Choice::of(kind, kind.label()))).collect()
}

fn states() -> Vec<Choice> {
    [Choice::new("", "Any")]
        .into_iter()
        .chain(RequestState::ALL.map(|state| Choice::of(state, state.label())))
        .collect()
}

fn filter(form: &Form) -> Filter {
    Filter {
        group: form.given("group"),
        q: form.given("q"),
        kind: form.choice("kind"),
        state: form.choice("state"),
        share: form.given("share"),
        mine: form.has("mine"),
        cursor: form.get("cursor").parse().ok(),
    }
}

/// Any list, with the filters of its page.
pub async fn export(
    Visit { app, actor }: Visit,
    axum::extract::Path(list): axum::extract::Path<crate::export::List>,
    form: Form,
) -> Reply {
    Ok(crate::download::list(app, actor, list, filter(&form)).await?)
}

async fn list(visit: Visit, form: Form) -> Reply {
    let (found, form): (Listing<requests::Summary>, _) =
        match requests::list(&visit.app, &visit.actor, &filter(&form), ROWS).await {
            Ok(found) => (found, form),
            Err(error) => (Listing::whole(Vec::new()), form.refused(error)?),
        };
    // Newer requests that only have it among their words would bury it.
    let numbered = match form.get("q").trim().parse::<i64>().map(RequestId) {
        Ok(id) if found.items.iter().all(|shown| shown.id != id) => {
            requests::get(&visit.app, &visit.actor, id).await.ok()
        }
        _ => None,
    };
    let is_filtered = ["q", "kind", "state", "share", "mine"].iter().any(|name| form.given(name).is_some());
    form.page("Requests", List { actor: &visit.actor, form: &form, times: visit.times(), found, numbered, is_filtered })
}
