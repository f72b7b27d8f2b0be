//! Stand-ins, and asking to join a group.

use axum::extract::Path;
use axum::http::StatusCode;
use axum::routing::{delete, get, post};
use axum::{Json, Router};
use serde_json::{Value, json};

use super::body::{Body, Query};
use super::{Caller, Result};
use crate::app::App;
use crate::people::joining::{self, Decision, JoinRequest};
use crate::people::stand_ins::{self, StandIn};
use crate::values::Listing;

pub fn routes() -> Router<App> {
    Router::new()
        .route("/stand-ins", get(list_stand_ins).post(name_stand_in))
        .route("/stand-ins/{id}", delete(remove_stand_in))
        .route("/joining", get(list_joining).post(ask_to_join))
        .route("/joining/groups", get(find_groups))
        .route(
            "/joining/{group}/{login}/approve",
            post(async |caller, path, body| decide(caller, path, body, true).await),
        )
        .route(
            "/joining/{group}/{login}/decline",
            post(async |caller, path, body| decide(caller, path, body, false).await),
        )
}

async fn list_stand_ins(Caller { app, actor }: Caller) -> Result<Json<Listing<StandIn>>> {
    Ok(Json(Listing::whole(stand_ins::list(&app, &actor).await?)))
}

async fn name_stand_in(Caller { app, actor }: Caller, body: Body) -> Result<(StatusCode, Json<Value>)> {
    Ok((StatusCode::CREATED, Json(json!({"id": stand_ins::name(&app, &actor, body.parse()?).await?}))))
}

async fn remove_stand_in(Caller { app, actor }: Caller, Path(id): Path<i64>) -> Result<StatusCode> {
    stand_ins::remove(&app, &actor, id).await?;
    Ok(StatusCode::NO_CONTENT)
}

async fn list_joining(Caller { app, actor }: Caller) -> Result<Json<Listing<JoinRequest>>> {
    Ok(Json(Listing::whole(joining::list(&app, &actor).await?)))
}

#[derive(Default, serde::Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Words {
    q: String,
}

async fn find_groups(Caller { app, actor }: Caller, Query(words): Query<Words>) -> Result<Json<Listing<String>>> {
    Ok(Json(Listing::whole(joining::find_groups(&app, &actor, &words.q).await?)))
}

async fn ask_to_join(Caller { app, actor }: Caller, mut body: Body) -> Result<StatusCode> {
    let (group, reason): (String, String) = (body.require("group")?, body.require("reason")?);
    body.finish()?;
    joining::ask(&app, &actor, &group, &reason).await?;
    Ok(StatusCode::CREATED)
}

async fn decide(
    Caller { app, actor }: Caller,
    Path((group, login)): Path<(String, String)>,
    mut body: Body,
    admit: bool,
) -> Result<StatusCode> {
    let (share, note): (Option<String>, Option<String>) = (body.take("share")?, body.take("note")?);
    body.finish()?;
    let decision = if admit { Decision::Admit(share.as_deref()) } else { Decision::Decline };
    joining::decide(&app, &actor, &group, &login, decision, &note.unwrap_or_default()).await?;
    Ok(StatusCode::NO_CONTENT)
}
