//! What is free, maintenance, and calendar feeds.

use axum::extract::Path;
use axum::http::StatusCode;
use axum::routing::{delete, get, post};
use axum::{Json, Router};
use serde::Deserialize;
use serde_json::{Value, json};

use super::body::{Body, Query};
use super::{Caller, Result};
use crate::app::App;
use crate::capacity::{self, Timeline};
use crate::error::Error;
use crate::feeds::{self, Feed};
use crate::maintenance::{self, Listed, Saving};
use crate::requests::{self, RequestInput, Slot, WindowInput};
use crate::values::text::given;
use crate::values::{Listing, MaintenanceId, Typed};

pub fn routes() -> Router<App> {
    let plan = async |caller, body| {
        Ok::<_, super::Problem>((StatusCode::CREATED, save(caller, None, Saving::ForReal, body).await?))
    };
    let change = async |caller, Path(id), body| save(caller, Some(id), Saving::ForReal, body).await;
    Router::new()
        .route("/clusters/{name}/earliest", get(earliest))
        .route("/clusters/{name}/calendar", get(calendar))
        .route("/maintenance", get(list_maintenance).post(plan))
        .route("/maintenance/preview", post(async |caller, body| save(caller, None, Saving::Preview, body).await))
        .route("/maintenance/{id}", get(show_maintenance).patch(change).delete(end_maintenance))
        .route(
            "/maintenance/{id}/preview",
            post(async |caller, Path(id), body| save(caller, Some(id), Saving::Preview, body).await),
        )
        .route("/feeds", get(list_feeds).post(create_feed))
        .route("/feeds/{id}", delete(revoke_feed))
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Wanted {
    share: Option<String>,
    partition: Option<String>,
    nodes: Option<Typed>,
    gpus: Option<Typed>,
    cores: Option<Typed>,
    node_type: Option<String>,
    node_names: Option<String>,
    whole_cluster: Option<bool>,
    hours: Typed,
    after: Option<String>,
}

async fn earliest(
    Caller { app, actor }: Caller,
    Path(name): Path<String>,
    Query(wanted): Query<Wanted>,
) -> Result<Json<Slot>> {
    let Wanted { share, partition, nodes, gpus, cores, node_type, node_names, whole_cluster, hours, after } = wanted;
    app.find_cluster(&name)?;
    let input = RequestInput {
        cluster: Some(name),
        share,
        partition,
        nodes,
        gpus,
        cores,
        node_type,
        node_names,
        whole_cluster,
        ..Default::default()
    };
    Ok(Json(requests::earliest(&app, &actor, &input, (&hours, given(&after)), None).await?))
}

async fn calendar(
    Caller { app, actor }: Caller,
    Path(name): Path<String>,
    Query(period): Query<WindowInput>,
) -> Result<Json<Timeline>> {
    let window = period.read(actor.zone).map_err(|(field, why)| Error::invalid(field, why))?;
    Ok(Json(capacity::timeline(&app, &actor, &name, window).await?))
}

async fn list_maintenance(Caller { app, actor }: Caller) -> Result<Json<Listing<Listed>>> {
    Ok(Json(Listing::whole(maintenance::list(&app, &actor).await?)))
}

async fn show_maintenance(Caller { app, actor }: Caller, Path(id): Path<MaintenanceId>) -> Result<Json<Listed>> {
    Ok(Json(maintenance::get(&app, &actor, id).await?))
}

async fn save(
    Caller { app, actor }: Caller,
    id: Option<MaintenanceId>,
    saving: Saving,
    body: Body,
) -> Result<Json<Value>> {
    let (window, effect) = maintenance::save(&app, &actor, id, saving, |old| body.patch(old)).await?;
    let mut answer = json!(window);
    answer["effect"] = json!(effect);
    Ok(Json(answer))
}

async fn end_maintenance(Caller { app, actor }: Caller, Path(id): Path<MaintenanceId>) -> Result<StatusCode> {
    maintenance::end(&app, &actor, id).await?;
    Ok(StatusCode::NO_CONTENT)
}

async fn list_feeds(Caller { app, actor }: Caller) -> Result<Json<Listing<Feed>>> {
    Ok(Json(Listing::whole(feeds::list(&app, &actor).await?)))
}

async fn create_feed(Caller { app, actor }: Caller, mut body: Body) -> Result<(StatusCode, Json<Value>)> {
    let cluster: Option<String> = body.take("cluster")?;
    body.finish()?;
    let (id, url) = feeds::create(&app, &actor, given(&cluster)).await?;
    Ok((StatusCode::CREATED, Json(json!({"id": id, "url": url}))))
}

async fn revoke_feed(Caller { app, actor }: Caller, Path(id): Path<i64>) -> Result<StatusCode> {
    feeds::revoke(&app, &actor, id).await?;
    Ok(StatusCode::NO_CONTENT)
}
