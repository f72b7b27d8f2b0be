//! Attachments, the roster and exports. A file is the whole body of its call.

use axum::body::Bytes;
use axum::extract::{DefaultBodyLimit, FromRequest, Path, Request};
use axum::http::StatusCode;
use axum::response::Response;
use axum::routing::{get, post};
use axum::{Json, Router};
use serde::Deserialize;
use serde_json::{Value, json};

use super::body::Query;
use super::{Caller, Result};
use crate::app::App;
use crate::error::Error;
use crate::export::List;
use crate::requests::{Filter, attachments};
use crate::values::{Listing, RequestId};
use crate::{download, roster};

pub fn routes() -> Router<App> {
    Router::new()
        .route("/requests/{id}/attachments", get(list).post(attach))
        .route("/requests/{id}/attachments/{file}", get(read).delete(remove))
        .route("/roster", post(import))
        .route("/export/{list}", get(export))
        .layer(DefaultBodyLimit::max(attachments::MOST_BYTES))
}

struct File {
    content: Bytes,
    _room: Option<tokio::sync::SemaphorePermit<'static>>,
}

impl FromRequest<App> for File {
    type Rejection = super::Problem;

    async fn from_request(request: Request, app: &App) -> Result<Self> {
        let _room = crate::uploading::room(request.headers(), true).await;
        Ok(Self {
            content: Bytes::from_request(request, app).await.map_err(|_| Error::invalid("", attachments::TOO_LARGE))?,
            _room,
        })
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Named {
    name: String,
}

async fn attach(
    Caller { app, actor }: Caller,
    Path(id): Path<RequestId>,
    Query(named): Query<Named>,
    file: File,
) -> Result<(StatusCode, Json<Value>)> {
    let upload = attachments::add(&app, &actor, id, &named.name, &file.content).await?;
    Ok((StatusCode::CREATED, Json(json!({"id": upload}))))
}

async fn list(
    Caller { app, actor }: Caller,
    Path(id): Path<RequestId>,
) -> Result<Json<Listing<attachments::Attachment>>> {
    Ok(Json(Listing::whole(attachments::of(&app, &actor, id).await?)))
}

async fn read(Caller { app, actor }: Caller, Path((id, file)): Path<(RequestId, i64)>) -> Result<Response> {
    Ok(download::file(attachments::read(&app, &actor, Some(id), file).await?))
}

async fn remove(Caller { app, actor }: Caller, Path((id, file)): Path<(RequestId, i64)>) -> Result<StatusCode> {
    attachments::remove(&app, &actor, id, file).await?;
    Ok(StatusCode::NO_CONTENT)
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Trial {
    dry_run: bool,
}

async fn import(
    Caller { app, actor }: Caller,
    Query(trial): Query<Trial>,
    file: File,
) -> Result<Json<roster::Outcome>> {
    Ok(Json(roster::import(&app, &actor, file.content.into(), trial.dry_run).await?))
}

async fn export(
    Caller { app, actor }: Caller,
    Path(list): Path<List>,
    Query(filter): Query<Filter>,
) -> Result<Response> {
    Ok(download::list(app, actor, list, filter).await?)
}
