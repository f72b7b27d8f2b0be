//! One job: why it waits, what its priority is made of, and the orders on it.

use askama::Template;
use axum::Router;
use axum::extract::Path;
use axum::routing::{get, post};

use super::parts::remedy_link;
use crate::access::Actor;
use crate::app::App;
use crate::error::Error;
use crate::jobs::Overview;
use crate::queue::orders::{self, Action, Order, OrderInput};
use crate::queue::{self, Queued};
use crate::scheduler::{Abilities, Factors, Measure};
use crate::values::text::{count, grouped, word};
use crate::values::{OrderId, Typed};
use crate::web::form::Form;
use crate::web::frame::{Reply, go, page};
use crate::web::parts::{Badge, Times};
use crate::web::session::Visit;

pub fn routes() -> Router<App> {
    Router::new()
        .route("/queue/jobs/{cluster}/{id}", get(show))
        .route("/queue/jobs/{cluster}/{id}/{action}", get(confirm).post(order))
        .route("/queue/jobs/{cluster}/{id}/orders/{order}", post(call_off))
}

#[derive(Template)]
#[template(path = "queue/job.html")]
struct Show<'a> {
    actor: &'a Actor,
    times: Times,
    cluster: &'a str,
    abilities: Abilities,
    id: &'a str,
    found: Option<(Overview, Queued)>,
    orders: Vec<Order>,
}

async fn show(visit: Visit, Path((cluster, id)): Path<(String, String)>) -> Reply {
    let Visit { app, actor } = &visit;
    let known = app.find_cluster(&cluster)?;
    let (found, orders) = (queue::find(app, actor, known, &id).await, orders::on(app, actor, known, &id).await?);
    let found = match found {
        Err(Error::NotFound) if !orders.is_empty() => None,
        found => Some(found?),
    };
    page(
        format!("Job {id}"),
        Show { actor, times: visit.times(), cluster: &cluster, abilities: known.abilities(), id: &id, found, orders },
    )
}

fn signed(points: i64) -> String {
    format!("{}{}", if points < 0 { "−" } else { "" }, grouped(points.unsigned_abs()))
}

impl Action {
    fn label(self) -> &'static str {
        match self {
            Self::Lower => "Lower its priority",
            Self::Priority => "Set its priority",
            Self::Raise => "Give it extra points",
            Self::Hold => "Hold it",
            Self::Release => "Release it",
            Self::End => "End it",
        }
    }
}

impl Show<'_> {
    /// Each part's name, its points, and its percent of the width.
    fn parts(factors: &Factors) -> Vec<(&'static str, String, u64)> {
        let most = factors.parts().iter().map(|(_, points)| points.unsigned_abs()).max().unwrap_or(0).max(1);
        let shown = factors.parts().into_iter().filter(|(name, points)| *points != 0 || *name != "Lowered");
        shown.map(|(name, points)| (name, signed(points), points.unsigned_abs() * 100 / most)).collect()
    }

    /// An order is being carried out, or the snapshot does not show it yet.
    fn is_changing(&self) -> bool {
        let read_at = self.found.as_ref().map(|(overview, _)| overview.read_at);
        self.orders.iter().any(|order| {
            order.closed_at.map_or(order.due_at <= self.times.now, |closed| read_at.is_some_and(|read| read < closed))
        })
    }

    fn badge(&self, order: &Order) -> Badge {
        let (label, tone) = match (order.closed_at, &order.failure) {
            (Some(_), None) => ("Done", "good"),
            (Some(_), Some(_)) => ("Not done", "warn"),
            (None, Some(_)) => ("Failing", "bad"),
            (None, None) if order.due_at > self.times.now => ("Scheduled", "info"),
            (None, None) => ("Being applied", "info"),
        };
        Badge { label, tone }
    }
}

#[derive(Template)]
#[template(path = "queue/order.html")]
struct Confirm<'a> {
    form: &'a Form,
    action: Action,
    queued: Queued,
    id: &'a str,
    back: String,
}

async fn confirm(
    Visit { app, actor }: Visit,
    Path((cluster, id, action)): Path<(String, String, Action)>,
    form: Form,
) -> Reply {
    let (_, queued) = orders::job_for(&app, &actor, app.find_cluster(&cluster)?, &id, action).await?;
    form.page(
        format!("Job {id}: {}", action.label()),
        Confirm { form: &form, action, queued, id: &id, back: format!("/queue/jobs/{cluster}/{id}") },
    )
}

async fn order(visit: Visit, Path((cluster, id, action)): Path<(String, String, Action)>, form: Form) -> Reply {
    let input = OrderInput {
        action,
        points: form.given("points").map(Typed),
        reason: form.get("reason").into(),
        without_notice: form.has("without_notice"),
        delay_minutes: form.given("delay_minutes").map(Typed),
        is_violation: form.has("is_violation"),
    };
    match orders::give(&visit.app, &visit.actor, visit.app.find_cluster(&cluster)?, &id, &input).await {
        Ok(()) => go(format!("/queue/jobs/{cluster}/{id}")),
        Err(error) => confirm(visit, Path((cluster, id, action)), form.refused(error)?).await,
    }
}

async fn call_off(Visit { app, actor }: Visit, Path((cluster, id, order)): Path<(String, String, OrderId)>) -> Reply {
    orders::call_off(&app, &actor, app.find_cluster(&cluster)?, order).await?;
    go(format!("/queue/jobs/{cluster}/{}", crate::web::parts::encode(&id)))
}
