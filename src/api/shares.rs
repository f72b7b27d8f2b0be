//! Shares.

use axum::extract::Path;
use axum::http::StatusCode;
use axum::routing::{get, post};
use axum::{Json, Router};
use serde_json::{Value, json};

use super::body::{Body, Query};
use super::{Caller, Result, Search};
use crate::app::App;
use crate::shares::{self, Member, Selection, Share};
use crate::values::{AmountsInput, Listing};

pub fn routes() -> Router<App> {
    Router::new()
        .route("/shares", get(list).post(create))
        .route("/share-preview", post(preview))
        .route("/shares/{name}/entitlement-check", post(confirm_entitlement))
        .route("/shares/{name}", get(show).patch(change).delete(remove))
}

/// A list leaves out the members.
fn present(share: &Share, members: Option<&[Member]>) -> Value {
    let mut fields = json!(share.to_input(members.unwrap_or_default()));
    if members.is_none() {
        json_patch::merge(&mut fields, &json!({"members": null}));
    }
    fields["spent"] = json!(share.spent);
    fields["member_count"] = share.member_count.into();
    fields["ceiling_in_force"] = json!(share.seen.as_ref().map(|seen| AmountsInput::from(&seen.ceiling_in_force())));
    fields["in_use"] = json!(share.used.as_deref().map(AmountsInput::from).unwrap_or_default());
    fields
}

async fn list(Caller { app, actor }: Caller, Query(search): Query<Search>) -> Result<Json<Listing<Value>>> {
    let found = shares::list(&app, &actor, Selection::All { search: &search.q, cursor: &search.cursor }).await?;
    Ok(Json(found.map(|share| present(&share, None))))
}

async fn show(Caller { app, actor }: Caller, Path(name): Path<String>) -> Result<Json<Value>> {
    let view = shares::view(&app, &actor, &name).await?;
    let mut fields = present(&view.share, Some(&view.members));
    fields["differences"] = json!(view.differences);
    Ok(Json(fields))
}

async fn create(caller: Caller, body: Body) -> Result<(StatusCode, Json<Value>)> {
    let name = shares::create(&caller.app, &caller.actor, body.parse()?).await?;
    Ok((StatusCode::CREATED, show(caller, Path(name.to_string())).await?))
}

async fn change(caller: Caller, Path(name): Path<String>, body: Body) -> Result<Json<Value>> {
    let name = shares::update(&caller.app, &caller.actor, &name, |old| body.patch(old)).await?;
    show(caller, Path(name.to_string())).await
}

async fn remove(Caller { app, actor }: Caller, Path(name): Path<String>) -> Result<StatusCode> {
    shares::remove(&app, &actor, &name).await?;
    Ok(StatusCode::NO_CONTENT)
}

async fn preview(Caller { app, actor }: Caller, body: Body) -> Result<Json<shares::Effect>> {
    Ok(Json(shares::preview(&app, &actor, None, body.parse()?).await?))
}

async fn confirm_entitlement(caller: Caller, Path(name): Path<String>) -> Result<Json<Value>> {
    shares::confirm_entitlement(&caller.app, &caller.actor, &name).await?;
    show(caller, Path(name)).await
}
