//! Calendar feeds: making and revoking them, and the feeds themselves.

use askama::Template;
use axum::Router;
use axum::extract::{Path, State};
use axum::http::header;
use axum::response::IntoResponse;
use axum::routing::{get, post};

use super::field::Choice;
use super::form::Form;
use super::frame::{Reply, go};
use super::parts::{Lines, Times};
use super::session::Visit;
use crate::app::App;
use crate::feeds::{self, Feed};

pub fn routes() -> Router<App> {
    Router::new()
        .route("/calendar/feeds", get(async |visit| show(visit, Form::default(), None).await).post(create))
        .route("/calendar/feeds/{id}/revoke", post(revoke))
        .route("/feeds/{secret}/berth.ics", get(read))
}

#[derive(Template)]
#[template(path = "feeds.html")]
struct Feeds<'a> {
    form: &'a Form,
    times: Times,
    feeds: Vec<Feed>,
    choices: Vec<Choice>,
    address: Option<String>,
}

async fn show(visit: Visit, mut form: Form, address: Option<String>) -> Reply {
    let own = Choice::new("", "My reservations").hint("Those that you own or are named in, and all maintenance");
    let clusters = visit.app.clusters.iter().map(|cluster| {
        Choice::new(cluster.name(), format!("All of {}", cluster.name()))
            .hint("Every reservation, as the calendar shows it to you")
    });
    form.set_default("cluster", Some(""));
    let (feeds, choices) = (feeds::list(&visit.app, &visit.actor).await?, [own].into_iter().chain(clusters).collect());
    form.page("Calendar feeds", Feeds { form: &form, times: visit.times(), feeds, choices, address })
}

async fn create(visit: Visit, form: Form) -> Reply {
    match feeds::create(&visit.app, &visit.actor, form.given("cluster").as_deref()).await {
        Ok((_, address)) => show(visit, Form::default(), Some(address)).await,
        Err(error) => show(visit, form.refused(error)?, None).await,
    }
}

async fn revoke(Visit { app, actor }: Visit, Path(id): Path<i64>) -> Reply {
    feeds::revoke(&app, &actor, id).await?;
    go("/calendar/feeds?done=removed")
}

async fn read(State(app): State<App>, Path(secret): Path<String>) -> Reply {
    Ok(([(header::CONTENT_TYPE, "text/calendar; charset=utf-8")], feeds::read(&app, &secret).await?).into_response())
}
