//! Reports, as JSON and as CSV.

use axum::extract::Path;
use axum::response::Response;
use axum::routing::get;
use axum::{Json, Router};
use serde_json::Value;

use super::body::Query;
use super::{Caller, Result};
use crate::app::App;
use crate::download;
use crate::reports::{self, ReportFilter, Topic};

pub fn routes() -> Router<App> {
    Router::new().route("/reports/{topic}", get(show)).route("/reports/{topic}/export", get(export))
}

async fn show(
    Caller { app, actor }: Caller,
    Path(topic): Path<Topic>,
    Query(filter): Query<ReportFilter>,
) -> Result<Json<Value>> {
    Ok(Json(reports::make(&app, &actor, topic, &filter, None).await?.json()))
}

async fn export(
    Caller { app, actor }: Caller,
    Path(topic): Path<Topic>,
    Query(filter): Query<ReportFilter>,
) -> Result<Response> {
    Ok(download::report(&reports::make(&app, &actor, topic, &filter, None).await?)?)
}
