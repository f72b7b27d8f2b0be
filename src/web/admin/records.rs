//! The audit trail and the outbox.

use askama::Template;
use axum::Router;
use axum::routing::get;

use super::Tabs;
use crate::access::Actor;
use crate::app::App;
use crate::audit::{self, Event};
use crate::config::Site;
use crate::notify::{self, Stored};
use crate::values::Listing;
use crate::web::form::Form;
use crate::web::frame::{Reply, go, page};
use crate::web::parts::{Pager, Times};
use crate::web::session::Visit;

pub fn routes() -> Router<App> {
    Router::new().route("/admin/audit", get(trail)).route("/admin/mail", get(outbox).post(retry))
}

#[derive(Template)]
#[template(path = "admin/audit.html")]
struct Trail<'a> {
    actor: &'a Actor,
    form: &'a Form,
    times: Times,
    events: Listing<Event>,
}

async fn trail(visit: Visit, form: Form) -> Reply {
    let events = audit::list(&visit.app.db, &visit.actor, form.get("q"), form.get("cursor").parse().ok()).await?;
    page("Audit trail", Trail { actor: &visit.actor, form: &form, times: visit.times(), events })
}

#[derive(Template)]
#[template(path = "admin/mail.html")]
struct Outbox<'a> {
    actor: &'a Actor,
    form: &'a Form,
    times: Times,
    site: &'a Site,
    sends_mail: bool,
    delayed: i64,
    webhooks: Vec<notify::webhooks::WebhookHealth>,
    mail: Listing<Stored>,
}

async fn outbox(visit: Visit, form: Form) -> Reply {
    let Visit { app, actor } = &visit;
    let mail = notify::list(&app.db, actor, form.get("cursor").parse().ok()).await?;
    let (delayed, sends_mail) = (notify::health(&app.db, actor).await?.delayed, app.config.mail.is_some());
    let webhooks = notify::webhooks::health(&app.db, actor).await?;
    page(
        "Mail",
        Outbox {
            actor,
            webhooks,
            form: &form,
            times: visit.times(),
            site: &app.config.site,
            sends_mail,
            delayed,
            mail,
        },
    )
}

async fn retry(Visit { app, actor }: Visit) -> Reply {
    notify::retry_now(&app.db, &actor, app.now()).await?;
    go("/admin/mail?done=checking")
}
