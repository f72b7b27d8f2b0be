//! The review list, and several decisions at once.

use askama::Template;
use axum::Router;
use axum::routing::{get, post};
use itertools::Itertools;

use super::outlook::Outlook;
use crate::access::Actor;
use crate::app::App;
use crate::error::{Error, Result};
use crate::requests::{self, Basis, Request, Review, ReviewFilter, Verdict};
use crate::values::{PAGE_SIZE, RequestId};
use crate::web::form::Form;
use crate::web::frame::{Reply, go};
use crate::web::parts::{Pager, RequestRows, Times};
use crate::web::session::Visit;

pub fn routes() -> Router<App> {
    Router::new().route("/review", get(list).post(confirm)).route("/review/decide", post(decide))
}

#[derive(Template)]
#[template(path = "requests/review.html")]
struct List<'a> {
    actor: &'a Actor,
    form: &'a Form,
    times: Times,
    review: Review<requests::Summary>,
}

async fn list(visit: Visit, form: Form) -> Reply {
    let filter =
        ReviewFilter { kind: form.choice("kind"), group: form.given("group"), cursor: form.get("cursor").parse().ok() };
    let review = requests::review(&visit.app, &visit.actor, &filter, PAGE_SIZE).await?;
    form.page("Review", List { actor: &visit.actor, form: &form, times: visit.times(), review })
}

/// Those of the list, to go back to it.
fn filters(form: &Form) -> String {
    serde_urlencoded::to_string(["kind", "group"].map(|name| (name, form.given(name)))).unwrap_or_default()
}

/// Each ticked box holds a request's id, revision and step, as the list showed them.
fn chosen(form: &Form) -> Result<Vec<(RequestId, Basis)>> {
    let parse = |text: &str| {
        let (id, revision, step) = text.split(':').collect_tuple()?;
        Some((RequestId(id.parse().ok()?), Basis { revision: revision.parse().ok()?, step: step.parse().ok() }))
    };
    match form.all("chosen").filter_map(parse).unique_by(|(id, _)| *id).collect_vec() {
        chosen if (1..=PAGE_SIZE as usize).contains(&chosen.len()) => Ok(chosen),
        _ => Err(Error::invalid("", format!("Tick 1 to {PAGE_SIZE} requests first."))),
    }
}

#[derive(Template)]
#[template(path = "requests/decide_many.html")]
struct DecideMany<'a> {
    form: &'a Form,
    times: Times,
    requests: Vec<(Request, Basis, Outlook)>,
}

async fn confirm(visit: Visit, form: Form) -> Reply {
    let chosen = match chosen(&form) {
        Ok(chosen) => chosen,
        Err(error) => return list(visit, form.refused(error)?).await,
    };
    let previews = requests::preview_approvals(&visit.app, &visit.actor, &chosen).await?;
    let row = |((request, assessed), (_, basis))| {
        Ok::<_, Error>((request, basis, Outlook::new(assessed, visit.times(), None)?))
    };
    let requests = previews.into_iter().zip(chosen).map(row).try_collect()?;
    form.page("Decide together", DecideMany { form: &form, times: visit.times(), requests })
}

async fn decide(visit: Visit, form: Form) -> Reply {
    let (Visit { app, actor }, note) = (&visit, form.get("note"));
    let Ok(chosen) = chosen(&form) else { return confirm(visit, form).await };
    let (total, mut refusals) = (chosen.len(), Vec::new());
    for (id, basis) in chosen {
        let decided = match form.get("action") {
            "approve" => requests::approve(app, actor, id, basis, note, Ok).await,
            "return" => requests::decline(app, actor, id, basis, Verdict::Return, note).await,
            "reject" => requests::decline(app, actor, id, basis, Verdict::Reject, note).await,
            _ => return confirm(visit, form).await,
        };
        match decided {
            Ok(_) => {}
            Err(Error::Invalid(problems)) if problems.0.iter().any(|problem| problem.field == "note") => {
                return confirm(visit, form.refused(problems.into())?).await;
            }
            Err(error) => refusals.push(format!("#{id}: {}", error.report().1)),
        }
    }
    if refusals.is_empty() {
        return go(format!("/review?done=all-decided&{}", filters(&form)));
    }
    let lead = format!("{} of {total} decisions are recorded. These are not:", total - refusals.len());
    let mut form = form.only(&["kind", "group"]).refused(Error::conflict(lead))?;
    refusals.into_iter().for_each(|refusal| form.problems.add("", refusal));
    list(visit, form).await
}
