//! Violations and restrictions.

use axum::extract::Path;
use axum::http::StatusCode;
use axum::routing::{delete, get, post};
use axum::{Json, Router};

use super::body::{Body, Query};
use super::{Caller, Result, Search};
use crate::app::App;
use crate::conduct::{self, Listed, Record};
use crate::values::Listing;

pub fn routes() -> Router<App> {
    Router::new()
        .route("/conduct", get(list))
        .route("/users/{login}/conduct", get(record))
        .route("/users/{login}/violations", post(add_violation))
        .route("/users/{login}/violations/{id}", delete(strike))
        .route("/users/{login}/restriction", post(restrict).delete(lift))
}

async fn list(Caller { app, actor }: Caller, Query(page): Query<Search>) -> Result<Json<Listing<Listed>>> {
    Ok(Json(conduct::list(&app, &actor, &page.cursor).await?))
}

async fn record(Caller { app, actor }: Caller, Path(login): Path<String>) -> Result<Json<Record>> {
    Ok(Json(conduct::record(&app, &actor, &login).await?))
}

async fn add_violation(caller: Caller, Path(login): Path<String>, mut body: Body) -> Result<Json<Record>> {
    let note: String = body.require("note")?;
    body.finish()?;
    conduct::add_violation(&caller.app, &caller.actor, &login, &note).await?;
    record(caller, Path(login)).await
}

async fn strike(Caller { app, actor }: Caller, Path((login, id)): Path<(String, i64)>) -> Result<StatusCode> {
    conduct::strike_violation(&app, &actor, &login, id).await?;
    Ok(StatusCode::NO_CONTENT)
}

async fn restrict(caller: Caller, Path(login): Path<String>, mut body: Body) -> Result<Json<Record>> {
    let (ends_at, reason): (String, String) = (body.require("ends_at")?, body.require("reason")?);
    body.finish()?;
    conduct::restrict(&caller.app, &caller.actor, &login, &ends_at, &reason).await?;
    record(caller, Path(login)).await
}

async fn lift(Caller { app, actor }: Caller, Path(login): Path<String>) -> Result<StatusCode> {
    conduct::lift(&app, &actor, &login).await?;
    Ok(StatusCode::NO_CONTENT)
}
