//! Looking at shares, and changing who is in them.

use askama::Template;
use askama::filters::HtmlSafe;
use axum::Router;
use axum::extract::Path;
use axum::routing::{get, post};

use super::charts::{LimitChart, Usage};
use super::form::Form;
use super::frame::{Reply, go};
use super::parts::{Badge, Confirm, Lines, Pager, Times, encode};
use super::session::Visit;
use crate::access::Actor;
use crate::app::App;
use crate::error::Error;
use crate::shares::{self, Among, Share, ShareView};
use crate::values::Listing;

pub fn routes() -> Router<App> {
    Router::new()
        .route("/shares", get(list))
        .route("/shares/{name}", get(show))
        .route("/shares/{name}/members", post(add_members))
        .route("/shares/{name}/members/{login}/remove", get(confirm_leaving).post(remove_member))
}

#[derive(Template)]
#[template(path = "shares/cards.html")]
pub struct ShareCards<'a> {
    shares: &'a [Share],
}

impl HtmlSafe for ShareCards<'_> {}

impl<'a> ShareCards<'a> {
    pub fn new(shares: &'a [Share]) -> Self {
        Self { shares }
    }
}

#[derive(Template)]
#[template(path = "shares/list.html")]
struct List<'a> {
    actor: &'a Actor,
    form: &'a Form,
    shares: Listing<Share>,
}

async fn list(Visit { app, actor }: Visit, form: Form) -> Reply {
    let shares = shares::list(&app, &actor, Among::All { search: form.get("q"), cursor: form.get("cursor") }).await?;
    form.page("Shares", List { actor: &actor, form: &form, shares })
}

#[derive(Template)]
#[template(path = "shares/show.html")]
struct Show<'a> {
    actor: &'a Actor,
    form: &'a Form,
    times: Times,
    view: &'a ShareView,
    share: &'a Share,
    manages: bool,
}

async fn show(visit: Visit, Path(name): Path<String>, form: Form) -> Reply {
    let (view, actor) = (&shares::view(&visit.app, &visit.actor, &name).await?, &visit.actor);
    let share = &view.share;
    form.page(
        &share.name,
        Show { actor, form: &form, times: visit.times(), view, share, manages: actor.manages(share.group_id) },
    )
}

async fn add_members(visit: Visit, name: Path<String>, form: Form) -> Reply {
    match shares::add_members(&visit.app, &visit.actor, &name, form.list("members")).await {
        Ok(()) => go(format!("/shares/{}?done=saved", encode(&name))),
        Err(error) => show(visit, name, form.refused(error)?).await,
    }
}

async fn confirm_leaving(
    Visit { app, actor }: Visit,
    Path((name, login)): Path<(String, String)>,
    form: Form,
) -> Reply {
    let ShareView { share, members, .. } = shares::view(&app, &actor, &name).await?;
    let member = members.iter().find(|member| *member.login == login).ok_or(Error::NotFound)?;
    let consequence =
        "They can submit no more jobs to it, and the grants that they own in it end. Their running jobs carry on.";
    let (question, back) =
        (&format!("Take {} out of {}?", member.name, share.name), &format!("/shares/{}", share.name));
    Confirm { question, consequence, button: "Take them out", back, form: &form, with_note: false }.page()
}

async fn remove_member(visit: Visit, path: Path<(String, String)>, form: Form) -> Reply {
    let (name, login) = &*path;
    match shares::remove_member(&visit.app, &visit.actor, name, login).await {
        Ok(()) => go(format!("/shares/{}?done=removed", encode(name))),
        Err(error) => confirm_leaving(visit, path, form.refused(error)?).await,
    }
}
