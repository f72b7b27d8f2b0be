//! The job check.

use askama::Template;
use axum::Router;
use axum::routing::get;

use super::parts::remedy_link;
use crate::access::Actor;
use crate::app::App;
use crate::error::Error;
use crate::queue;
use crate::queue::check::{self, Verdict};
use crate::scheduler::script::Script;
use crate::web::field::Choice;
use crate::web::form::Form;
use crate::web::frame::Reply;
use crate::web::parts::{Lines, Tabs};
use crate::web::session::Visit;

pub fn routes() -> Router<App> {
    Router::new().route("/queue/check", get(open).post(run))
}

#[derive(Template)]
#[template(path = "queue/check.html")]
struct Page<'a> {
    actor: &'a Actor,
    form: &'a Form,
    clusters: Vec<Choice>,
    verdict: Option<Verdict>,
}

fn show(Visit { app, actor }: &Visit, form: &Form, verdict: Option<Verdict>) -> Reply {
    form.page("Check a job", Page { actor, form, clusters: Choice::clusters(app), verdict })
}

/// A link can name a job in the queue, whose directives are then checked.
async fn open(visit: Visit, mut form: Form) -> Reply {
    let Some((cluster, id)) = super::cluster(&visit.app, &form)?.zip(form.given("job")) else {
        return show(&visit, &form, None);
    };
    let (_, queued) = queue::find(&visit.app, &visit.actor, cluster, &id).await?;
    form.set("script", Script::of(&queued.job, cluster.scheduler.dialect()).directives().join("\n"));
    run(visit, form).await
}

async fn run(visit: Visit, mut form: Form) -> Reply {
    let Visit { app, actor } = &visit;
    let cluster = super::cluster(app, &form)?.ok_or_else(|| Error::conflict("No cluster is set up."))?;
    let owner = form.given("owner").unwrap_or(actor.login.clone());
    form.set("cluster", cluster.name());
    match check::check(app, actor, cluster, &owner, form.get("script")).await {
        Ok(verdict) => show(&visit, &form, Some(verdict)),
        Err(Error::NotFound) => {
            show(&visit, &form.refused(Error::invalid("owner", "You can see no user with this login."))?, None)
        }
        Err(error) => show(&visit, &form.refused(error)?, None),
    }
}
