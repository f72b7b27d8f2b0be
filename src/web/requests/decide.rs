//! Deciding on one request.

use axum::Router;
use axum::extract::Path;
use axum::routing::post;

use super::outlook::{Chooser, Outlook};
use super::{fields, show};
use crate::app::App;
use crate::error::Result;
use crate::requests::{self, Assessment, Basis, RequestInput, Verdict};
use crate::values::RequestId;
use crate::web::form::Form;
use crate::web::frame::{Reply, fragment, go};
use crate::web::session::Visit;

pub fn routes() -> Router<App> {
    Router::new().route("/requests/{id}/decide", post(decide)).route("/requests/{id}/outlook", post(outlook))
}

fn lessen(visit: &Visit, form: &Form, asked: RequestInput) -> Result<RequestInput> {
    Ok(if form.has("ends_at") { fields::read_terms(form, visit.actor.zone, asked) } else { asked })
}

pub async fn assess(visit: &Visit, id: RequestId, form: &Form) -> Result<Assessment> {
    requests::preview_approval(&visit.app, &visit.actor, id, |asked| lessen(visit, form, asked)).await
}

async fn outlook(visit: Visit, Path(id): Path<RequestId>, form: Form) -> Reply {
    fragment(Outlook::new(assess(&visit, id, &form).await, visit.times(), None)?.chosen_by(Chooser::Approver))
}

async fn decide(visit: Visit, Path(id): Path<RequestId>, mut form: Form) -> Reply {
    if fields::take_alternative(&mut form, visit.actor.zone) {
        form.set("action", "check");
    }
    let (Visit { app, actor }, note) = (&visit, form.get("note"));
    let basis = Basis { revision: form.get("revision").parse().unwrap_or(0), step: form.get("step").parse().ok() };
    let decided = match form.get("action") {
        "approve" => requests::approve(app, actor, id, basis, note, |asked| lessen(&visit, &form, asked)).await,
        "return" => requests::decline(app, actor, id, basis, Verdict::Return, note).await,
        "reject" => requests::decline(app, actor, id, basis, Verdict::Reject, note).await,
        _ => return show::again(&visit, id, form).await,
    };
    match decided {
        Ok(_) => go(format!("/requests/{id}?done=decided")),
        Err(error) => show::again(&visit, id, form.refused(error)?).await,
    }
}
