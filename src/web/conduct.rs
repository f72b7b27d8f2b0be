//! A person's record, and restricting them.

use askama::Template;
use axum::Router;
use axum::extract::Path;
use axum::routing::get;

use super::form::Form;
use super::frame::{Reply, go, page};
use super::parts::{Confirm, Pager, Tabs, Times};
use super::session::{Visit, for_admins};
use crate::access::Actor;
use crate::app::App;
use crate::conduct::{self, Listed, Record, Restriction};
use crate::error::Result;
use crate::people::users;
use crate::values::Listing;
use crate::values::text::count;

pub fn routes() -> Router<App> {
    let forms = Router::new()
        .route("/conduct/{login}/violations/{id}", get(ask_to_strike).post(strike))
        .route("/conduct/{login}/restrict", get(ask_to_restrict).post(restrict))
        .route("/conduct/{login}/lift", get(ask_to_lift).post(lift));
    for_admins(forms).route("/admin/conduct", get(list)).route("/conduct/{login}", get(show).post(add_violation))
}

#[derive(Template)]
#[template(path = "conduct/list.html")]
struct List<'a> {
    actor: &'a Actor,
    form: &'a Form,
    times: Times,
    people: Listing<Listed>,
}

async fn list(visit: Visit, mut form: Form) -> Reply {
    let Visit { app, actor } = &visit;
    let people = conduct::list(app, actor, form.get("cursor")).await?;
    if let Some(login) = form.given("login") {
        match users::get(app, actor, &login).await {
            Err(crate::error::Error::NotFound) => form.problems.add("login", "No user has this login."),
            user => return go(format!("/conduct/{}", user?.login)),
        }
    }
    page("Conduct", List { actor, form: &form, times: visit.times(), people })
}

#[derive(Template)]
#[template(path = "conduct/record.html")]
struct Show<'a> {
    actor: &'a Actor,
    form: &'a Form,
    times: Times,
    record: Record,
}

impl Show<'_> {
    fn in_force(&self) -> Option<&Restriction> {
        self.record.restrictions.first().filter(|latest| latest.ends_at > self.times.now)
    }
}

async fn show(visit: Visit, Path(login): Path<String>, form: Form) -> Reply {
    let record = conduct::record(&visit.app, &visit.actor, &login).await?;
    form.page(
        format!("Record of {}", record.user.name),
        Show { actor: &visit.actor, form: &form, times: visit.times(), record },
    )
}

fn back(login: &str, done: Result<()>) -> Result<String> {
    done.map(|()| format!("/conduct/{}?done=saved", super::parts::encode(login)))
}

async fn add_violation(visit: Visit, Path(login): Path<String>, form: Form) -> Reply {
    match back(&login, conduct::add_violation(&visit.app, &visit.actor, &login, form.get("note")).await) {
        Ok(path) => go(path),
        Err(error) => show(visit, Path(login), form.refused(error)?).await,
    }
}

async fn ask_to_strike(Visit { app, actor }: Visit, Path((login, id)): Path<(String, i64)>, form: Form) -> Reply {
    let Record { user, violations, .. } = conduct::record(&app, &actor, &login).await?;
    let violation = violations.iter().find(|violation| violation.id == id).ok_or(crate::error::Error::NotFound)?;
    Confirm {
        question: &format!("Strike this from the record of {}?", user.name),
        consequence: &format!(
            "“{}” It no longer counts towards a restriction. The audit trail keeps it.",
            violation.note
        ),
        button: "Strike it out",
        back: &format!("/conduct/{}", user.login),
        ..Confirm::of(&form)
    }
    .page()
}

async fn strike(Visit { app, actor }: Visit, Path((login, id)): Path<(String, i64)>) -> Reply {
    go(back(&login, conduct::strike_violation(&app, &actor, &login, id).await)?)
}

#[derive(Template)]
#[template(path = "conduct/restrict.html")]
struct Restrict<'a> {
    form: &'a Form,
    times: Times,
    user: users::User,
}

async fn ask_to_restrict(visit: Visit, Path(login): Path<String>, form: Form) -> Reply {
    let user = users::get(&visit.app, &visit.actor, &login).await?;
    form.page(format!("Restrict {}", user.name), Restrict { form: &form, times: visit.times(), user })
}

async fn restrict(visit: Visit, Path(login): Path<String>, form: Form) -> Reply {
    let ends_at = form.moment("ends_at", visit.actor.zone).unwrap_or_default();
    match back(&login, conduct::restrict(&visit.app, &visit.actor, &login, &ends_at, form.get("reason")).await) {
        Ok(path) => go(path),
        Err(error) => ask_to_restrict(visit, Path(login), form.refused(error)?).await,
    }
}

async fn ask_to_lift(Visit { app, actor }: Visit, Path(login): Path<String>, form: Form) -> Reply {
    let user = users::get(&app, &actor, &login).await?;
    Confirm {
        question: &format!("Lift the restriction of {}?", user.name),
        consequence: "They can submit jobs again at once, and are told so.",
        button: "Lift it",
        back: &format!("/conduct/{}", user.login),
        ..Confirm::of(&form)
    }
    .page()
}

async fn lift(visit: Visit, Path(login): Path<String>, form: Form) -> Reply {
    match back(&login, conduct::lift(&visit.app, &visit.actor, &login).await) {
        Ok(path) => go(path),
        Err(error) => ask_to_lift(visit, Path(login), form.refused(error)?).await,
    }
}
