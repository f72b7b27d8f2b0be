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
use crate::shares::{self, Selection, Share, ShareView};
use crate::values::Listing;

pub fn routes() -> Router<App> {
    Router::new()
        .route("/shares", get(list))
        .route("/shares/{name}", get(show))
        .route("/shares/{name}/entitlement-check", post(confirm_entitlement))
        .route("/shares/{name}/members", post(add_members))
        .route("/shares/{name}/members/{login}/remove", get(confirm_leaving).post(remove_member))
}

#[derive(Template)]
#[template(path = "shares/cards.html")]
pub struct ShareCards<'a> {
    shares: &'a [Share],
    times: Times,
}

/// Why a share takes no new jobs, or will soon take none.
fn warning(share: &Share, times: &Times) -> Option<String> {
    match (share.starts_at, share.ends_at, share.percent_spent()) {
        (Some(start), ..) if start > times.now => Some(format!("It starts on {}.", times.at(&start))),
        (_, Some(end), _) if end <= times.now => {
            Some(format!("It ended on {}, and takes no new jobs.", times.end(&end)))
        }
        (.., 100) => Some("Its budget is spent, and it takes no new jobs.".into()),
        (.., percent @ 80..) => Some(format!("{percent}% of its budget is spent.")),
        (_, Some(end), _) if end - times.now < chrono::TimeDelta::days(30) => {
            Some(format!("It ends {}.", times.distance(&end)))
        }
        _ => None,
    }
}

impl HtmlSafe for ShareCards<'_> {}

impl<'a> ShareCards<'a> {
    pub fn new(shares: &'a [Share], times: &Times) -> Self {
        Self { shares, times: *times }
    }
}

#[derive(Template)]
#[template(path = "shares/list.html")]
struct List<'a> {
    actor: &'a Actor,
    form: &'a Form,
    times: Times,
    shares: Listing<Share>,
}

async fn list(Visit { app, actor }: Visit, form: Form) -> Reply {
    let shares =
        shares::list(&app, &actor, Selection::All { search: form.get("q"), cursor: form.get("cursor") }).await?;
    form.page("Shares", List { actor: &actor, form: &form, times: Times { zone: actor.zone, now: app.now() }, shares })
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
    entitlement_is_old: bool,
}

async fn show(visit: Visit, Path(name): Path<String>, form: Form) -> Reply {
    let (view, actor) = (&shares::view(&visit.app, &visit.actor, &name).await?, &visit.actor);
    let share = &view.share;
    let entitlement_is_old =
        share.entitlement_checked_on.is_some_and(|day| day < shares::oldest_fresh_check(&visit.app));
    form.page(
        &share.name,
        Show {
            actor,
            form: &form,
            times: visit.times(),
            view,
            share,
            manages: actor.manages(share.group_id),
            entitlement_is_old,
        },
    )
}

async fn confirm_entitlement(Visit { app, actor }: Visit, Path(name): Path<String>) -> Reply {
    shares::confirm_entitlement(&app, &actor, &name).await?;
    go(format!("/shares/{}?done=saved", encode(&name)))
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
    let (share, member) = shares::member_to_change(&app, &actor, &name, &login).await?;
    let consequence = "The grants that they own in it end. Once the scheduler has the change, they can submit no more jobs to it. Their running jobs carry on.";
    let (question, back) =
        (&format!("Take {} out of {}?", member.name, share.name), &format!("/shares/{}", share.name));
    Confirm { question, consequence, button: "Take them out", back, ..Confirm::of(&form) }.page()
}

async fn remove_member(visit: Visit, path: Path<(String, String)>, form: Form) -> Reply {
    let (name, login) = &*path;
    match shares::remove_member(&visit.app, &visit.actor, name, login).await {
        Ok(()) => go(format!("/shares/{}?done=removed", encode(name))),
        Err(error) => confirm_leaving(visit, path, form.refused(error)?).await,
    }
}
