//! Where the schedulers differ from what Berth wants, and an admin's answer to a hand edit.

use askama::Template;
use axum::Router;
use axum::extract::Path;
use axum::routing::{get, post};

use super::Tabs;
use crate::access::Actor;
use crate::app::App;
use crate::error::Error;
use crate::grants::Status;
use crate::grants::control::{self, Difference};
use crate::shares;
use crate::values::Listing;
use crate::web::form::Form;
use crate::web::frame::{Reply, go};
use crate::web::parts::{Badge, Pager, Times};
use crate::web::session::Visit;

pub fn routes() -> Router<App> {
    Router::new().route("/admin/drift", get(show)).route("/admin/drift/{cluster}/{id}", post(resolve))
}

#[derive(Template)]
#[template(path = "admin/drift.html")]
struct Drift<'a> {
    actor: &'a Actor,
    form: &'a Form,
    times: Times,
    differences: Listing<Difference>,
}

async fn show(visit: Visit, form: Form) -> Reply {
    let differences = control::differences(&visit.app, &visit.actor, form.get("cursor").parse().ok()).await?;
    form.page("Drift", Drift { actor: &visit.actor, form: &form, times: visit.times(), differences })
}

async fn resolve(visit: Visit, Path((name, id)): Path<(String, i64)>, form: Form) -> Reply {
    let resolution = form.choice("resolution").ok_or(Error::NotFound)?;
    match shares::resolve(&visit.app, &visit.actor, &name, id, resolution, Some(form.get("observed"))).await {
        Ok(()) => go("/admin/drift?done=checking"),
        Err(error) => show(visit, form.refused(error)?).await,
    }
}
