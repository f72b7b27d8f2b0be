//! Bringing a site into Berth: adopting a cluster's accounts, and importing a roster.

use askama::Template;
use axum::Router;
use axum::routing::get;

use super::Tabs;
use crate::access::Actor;
use crate::app::App;
use crate::error::Error;
use crate::requests::attachments;
use crate::roster::{self, Outcome};
use crate::shares::adoption::{self, Adoption, Offer};
use crate::values::text::{excerpt, list};
use crate::web::form::Form;
use crate::web::frame::{Reply, go};
use crate::web::session::Visit;

const MOST_CHANGES_SHOWN: usize = 500;

pub fn routes() -> Router<App> {
    Router::new()
        .route("/admin/adopt", get(offer).post(adopt))
        .route("/admin/import", get(async |visit, form| preview(visit, form, None)).post(import))
}

#[derive(Template)]
#[template(path = "admin/adopt.html")]
struct Offers<'a> {
    actor: &'a Actor,
    form: &'a Form,
    clusters: Vec<&'a str>,
    offers: Vec<Offer>,
}

impl Offers<'_> {
    fn members(offer: &Offer) -> String {
        excerpt(&list(&offer.members), 120)
    }

    fn is_ticked(&self, offer: &Offer) -> bool {
        self.form.all("accounts").any(|account| *account == *offer.account)
    }
}

async fn offer(Visit { app, actor }: Visit, mut form: Form) -> Reply {
    let clusters: Vec<&str> =
        app.clusters.iter().filter(|cluster| cluster.settings.is_readable()).map(|cluster| cluster.name()).collect();
    form.set_default("cluster", clusters.first());
    form.set_default("email_domain", app.config.mail.as_ref().map(|mail| mail.from.email.domain()));
    let (offers, form) = match adoption::offers(&app, &actor, form.get("cluster")).await {
        Ok(offers) => (offers, form),
        Err(_) if clusters.is_empty() => (Vec::new(), form),
        Err(error) => (Vec::new(), form.refused(error)?),
    };
    form.page("Adopt accounts", Offers { actor: &actor, form: &form, clusters, offers })
}

async fn adopt(visit: Visit, form: Form) -> Reply {
    let adoption = Adoption {
        accounts: form.list("accounts"),
        email_domain: form.get("email_domain").into(),
        members_from_scheduler: form.has("members_from_scheduler"),
    };
    match adoption::adopt(&visit.app, &visit.actor, form.get("cluster"), &adoption).await {
        Ok(_) => go("/admin/import?done=adopted"),
        Err(error) => offer(visit, form.refused(error)?).await,
    }
}

#[derive(Template)]
#[template(path = "admin/import.html")]
struct Import<'a> {
    actor: &'a Actor,
    form: &'a Form,
    outcome: Option<Outcome>,
}

fn preview(Visit { actor, .. }: Visit, form: Form, outcome: Option<Outcome>) -> Reply {
    form.page("Import a roster", Import { actor: &actor, form: &form, outcome })
}

async fn import(visit: Visit, form: Form) -> Reply {
    let (Visit { app, actor }, is_confirmed) = (&visit, form.get("action") == "import");
    if !form.problems.is_empty() {
        return preview(visit, form, None);
    }
    let imported = match attachments::read(app, actor, None, form.get("uploaded").parse().unwrap_or(0)).await {
        Ok((_, file)) => roster::import(app, actor, file, !is_confirmed).await,
        Err(Error::NotFound) => Err(Error::invalid("file", "Choose a CSV or xlsx file.")),
        Err(error) => Err(error),
    };
    match imported {
        Ok(_) if is_confirmed => go("/admin/users?done=imported"),
        Ok(outcome) => preview(visit, form, Some(outcome)),
        Err(error) => preview(visit, form.refused(error.moving_field("file", "attachments"))?, None),
    }
}
