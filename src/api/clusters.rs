//! Clusters, and what admins do about them.

use axum::extract::Path;
use axum::http::StatusCode;
use axum::routing::{get, post};
use axum::{Json, Router};
use serde::Deserialize;
use serde_json::{Value, json};

use super::body::{Body, Query};
use super::{Caller, Result};
use crate::app::App;
use crate::audit::{self, Event};
use crate::grants::control::{self, ClusterStatus, Difference};
use crate::grants::tasks::{self, Task};
use crate::shares;
use crate::shares::adoption::{self, Adopted, Offer};
use crate::values::Listing;

pub fn routes() -> Router<App> {
    Router::new()
        .route("/audit", get(trail))
        .route("/tasks", get(list_tasks))
        .route("/tasks/{id}/done", post(confirm_task))
        .route("/differences", get(differences))
        .route("/clusters/{name}/adoption", get(offers).post(adopt))
        .route("/clusters", get(list))
        .route("/clusters/{name}", get(status).patch(pause))
        .route("/clusters/{name}/check", post(check))
        .route("/clusters/{name}/weights", get(weights))
        .route("/clusters/{name}/removals", post(allow_removals))
        .route("/clusters/{name}/differences/{id}", post(resolve))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Before {
    pub cursor: Option<i64>,
}

async fn trail(Caller { app, actor }: Caller, Query(search): Query<TrailSearch>) -> Result<Json<Listing<Event>>> {
    Ok(Json(audit::list(&app.db, &actor, &search.q, search.cursor).await?))
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct TrailSearch {
    q: String,
    cursor: Option<i64>,
}

async fn list(Caller { app, .. }: Caller) -> Json<Listing<Value>> {
    Json(Listing::whole(app.clusters.iter().map(|cluster| json!({"name": cluster.name()})).collect()))
}

async fn status(Caller { app, actor }: Caller, Path(name): Path<String>) -> Result<Json<ClusterStatus>> {
    Ok(Json(control::status(&app, &actor, &name).await?))
}

async fn pause(caller: Caller, Path(name): Path<String>, mut body: Body) -> Result<Json<ClusterStatus>> {
    let paused = body.require("paused")?;
    body.finish()?;
    control::set_paused(&caller.app, &caller.actor, &name, paused).await?;
    status(caller, Path(name)).await
}

async fn weights(Caller { app, actor }: Caller, Path(name): Path<String>) -> Result<axum::response::Response> {
    Ok(crate::download::file(shares::weights_file(&app, &actor, &name).await?))
}

async fn check(Caller { app, actor }: Caller, Path(name): Path<String>) -> Result<StatusCode> {
    control::check_now(&app, &actor, &name).await?;
    Ok(StatusCode::ACCEPTED)
}

async fn allow_removals(Caller { app, actor }: Caller, Path(name): Path<String>, mut body: Body) -> Result<StatusCode> {
    let count = body.require("count")?;
    body.finish()?;
    control::allow_removals(&app, &actor, &name, count).await?;
    Ok(StatusCode::ACCEPTED)
}

async fn resolve(
    Caller { app, actor }: Caller,
    Path((name, id)): Path<(String, i64)>,
    mut body: Body,
) -> Result<StatusCode> {
    let (resolution, seen) = (body.require("resolution")?, body.take::<String>("observed")?);
    body.finish()?;
    shares::resolve(&app, &actor, &name, id, resolution, seen.as_deref()).await?;
    Ok(StatusCode::ACCEPTED)
}

async fn differences(Caller { app, actor }: Caller, Query(page): Query<Before>) -> Result<Json<Listing<Difference>>> {
    Ok(Json(control::differences(&app, &actor, page.cursor.and_then(|skip| skip.try_into().ok())).await?))
}

async fn list_tasks(Caller { app, actor }: Caller) -> Result<Json<Value>> {
    let (due, coming): (Vec<Task>, Vec<Task>) =
        tasks::all(&app, &actor).await?.into_iter().partition(|task| task.id.is_some());
    Ok(Json(json!({"items": due, "next": null, "coming": coming})))
}

async fn confirm_task(Caller { app, actor }: Caller, Path(id): Path<i64>, mut body: Body) -> Result<StatusCode> {
    let (fingerprint, note): (String, Option<String>) = (body.require("fingerprint")?, body.take("note")?);
    body.finish()?;
    tasks::confirm(&app, &actor, id, &fingerprint, &note.unwrap_or_default()).await?;
    Ok(StatusCode::ACCEPTED)
}

async fn offers(Caller { app, actor }: Caller, Path(name): Path<String>) -> Result<Json<Listing<Offer>>> {
    Ok(Json(Listing::whole(adoption::offers(&app, &actor, &name).await?)))
}

async fn adopt(Caller { app, actor }: Caller, Path(name): Path<String>, body: Body) -> Result<Json<Adopted>> {
    Ok(Json(adoption::adopt(&app, &actor, &name, &body.parse()?).await?))
}
