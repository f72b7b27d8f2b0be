//! The queue, orders on jobs, the job check and finished jobs.

use axum::extract::Path;
use axum::http::StatusCode;
use axum::routing::{delete, get, post};
use axum::{Json, Router};
use serde::Deserialize;
use serde_json::{Value, json};

use super::body::{Body, Query};
use super::{Caller, Result, Search};
use crate::app::{App, Cluster};
use crate::error::Error;
use crate::jobs::Overview;
use crate::queue::evidence::{self, Efficiency};
use crate::queue::{self, Queued, Whose, check, orders};
use crate::values::{AmountsInput, OrderId};

pub fn routes() -> Router<App> {
    Router::new()
        .route("/clusters/{name}/jobs", get(list))
        .route("/clusters/{name}/jobs/{job}", get(show))
        .route("/clusters/{name}/jobs/{job}/orders", get(list_orders).post(order))
        .route("/clusters/{name}/orders/{id}", delete(call_off))
        .route("/clusters/{name}/job-check", post(check_script))
        .route("/users/{login}/jobs", get(finished))
}

fn cluster<'a>(app: &'a App, name: &str) -> Result<&'a Cluster> {
    Ok(app.find_cluster(name)?)
}

fn shown(overview: &Overview, Queued { job, standing, explanation, is_lingering, .. }: &Queued) -> Value {
    json!({
        "id": job.part().to_string(), "name": job.name, "owner": job.owner, "account": job.account, "qos": job.qos, "partition": job.partition,
        "state": if job.waiting { "pending" } else { "running" }, "reason": job.waiting.then_some(&job.reason),
        "size": AmountsInput::from(&job.size), "nodes": job.node_count, "minutes": job.minutes, "starts_at": job.starts_at,
        "priority": job.priority, "factors": standing.factors, "rank": standing.rank.as_ref().map(|rank| rank.place),
        "explanation": explanation.why, "advice": explanation.advice, "action": explanation.remedy, "backfill": explanation.backfill,
        "is_lingering": is_lingering, "read_at": overview.read_at,
    })
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Filter {
    whose: Option<Whose>,
    login: Option<String>,
    cursor: Option<i32>,
}

async fn list(
    Caller { app, actor }: Caller,
    Path(name): Path<String>,
    Query(filter): Query<Filter>,
) -> Result<Json<Value>> {
    let whose = (filter.whose.unwrap_or(Whose::All), filter.login.as_deref());
    let found = queue::list(&app, &actor, cluster(&app, &name)?, whose, filter.cursor).await?;
    let (overview, jobs) = found.ok_or_else(|| Error::conflict("Berth has not read this cluster's queue."))?;
    let jobs = jobs.map(|queued| shown(&overview, &queued));
    Ok(Json(
        json!({"items": jobs.items, "next": jobs.next, "read_at": overview.read_at, "partitions": overview.summary.partitions}),
    ))
}

async fn show(Caller { app, actor }: Caller, Path((name, id)): Path<(String, String)>) -> Result<Json<Value>> {
    let (overview, queued) = queue::find(&app, &actor, cluster(&app, &name)?, &id).await?;
    Ok(Json(shown(&overview, &queued)))
}

async fn list_orders(Caller { app, actor }: Caller, Path((name, id)): Path<(String, String)>) -> Result<Json<Value>> {
    Ok(Json(json!({"items": orders::on(&app, &actor, cluster(&app, &name)?, &id).await?, "next": null})))
}

async fn order(
    Caller { app, actor }: Caller,
    Path((name, id)): Path<(String, String)>,
    body: Body,
) -> Result<StatusCode> {
    orders::give(&app, &actor, cluster(&app, &name)?, &id, &body.parse()?).await?;
    Ok(StatusCode::ACCEPTED)
}

async fn call_off(Caller { app, actor }: Caller, Path((name, id)): Path<(String, OrderId)>) -> Result<StatusCode> {
    orders::call_off(&app, &actor, cluster(&app, &name)?, id).await?;
    Ok(StatusCode::NO_CONTENT)
}

async fn check_script(Caller { app, actor }: Caller, Path(name): Path<String>, mut body: Body) -> Result<Json<Value>> {
    let (script, owner): (String, Option<String>) = (body.require("script")?, body.take("owner")?);
    body.finish()?;
    let verdict =
        check::check(&app, &actor, cluster(&app, &name)?, owner.as_ref().unwrap_or(&actor.login), &script).await?;
    Ok(Json(json!({"fits": verdict.fits(), "findings": verdict.findings, "directives": verdict.directives})))
}

async fn finished(
    Caller { app, actor }: Caller,
    Path(login): Path<String>,
    Query(page): Query<Search>,
) -> Result<Json<Value>> {
    let (summary, jobs) = evidence::of_user(&app, &actor, &login, &page.cursor).await?;
    let jobs = jobs.map(|job| {
        let mut shown = json!({"percent_used": Efficiency::of(&job), "hint": evidence::hint(&job), "job": job});
        shown["job"]["id"] = job.id.to_string().into();
        shown
    });
    Ok(Json(json!({"items": jobs.items, "next": jobs.next, "summary": summary})))
}
