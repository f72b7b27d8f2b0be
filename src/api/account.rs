//! The caller's own account: preferences, password, sign-ins and tokens.

use axum::extract::Path;
use axum::http::StatusCode;
use axum::routing::{delete, get, post};
use axum::{Json, Router};
use serde_json::{Value, json};

use super::body::Body;
use super::{Caller, Result};
use crate::app::App;
use crate::people::{preferences, sign_in, tokens, users};
use crate::values::Listing;

pub fn routes() -> Router<App> {
    Router::new()
        .route("/me", get(me).patch(change))
        .route("/me/password", post(change_password))
        .route("/me/sign-out", post(sign_out))
        .route("/tokens", get(list_tokens).post(create_token))
        .route("/tokens/{id}", delete(revoke_token))
}

async fn me(Caller { app, actor }: Caller) -> Result<Json<Value>> {
    let mut fields = super::people::present(users::get(&app, &actor, &actor.login).await?);
    let own = preferences::get(&app, &actor).await?;
    (fields["time_zone"], fields["zone_in_use"]) = (json!(own.time_zone), json!(actor.zone));
    (fields["mail_progress"], fields["mail_digest"], fields["token"]) =
        (json!(own.mail_progress), json!(own.mail_digest), json!(actor.token));
    Ok(Json(fields))
}

async fn change(Caller { app, actor }: Caller, body: Body) -> Result<StatusCode> {
    preferences::set(&app, &actor, |old| body.patch(old)).await?;
    Ok(StatusCode::NO_CONTENT)
}

async fn change_password(Caller { app, actor }: Caller, mut body: Body) -> Result<StatusCode> {
    let (current, new): (String, String) = (body.require("current_password")?, body.require("password")?);
    body.finish()?;
    // The new sign-in is for a browser, and this caller has a token.
    sign_in::sign_out(&app, &sign_in::change_password(&app, &actor, &current, &new).await?).await?;
    Ok(StatusCode::NO_CONTENT)
}

async fn sign_out(Caller { app, actor }: Caller) -> Result<StatusCode> {
    sign_in::sign_out_everywhere(&app, &actor).await?;
    Ok(StatusCode::NO_CONTENT)
}

async fn list_tokens(Caller { app, actor }: Caller) -> Result<Json<Listing<tokens::Token>>> {
    Ok(Json(Listing::whole(tokens::list(&app, &actor).await?)))
}

async fn create_token(Caller { app, actor }: Caller, body: Body) -> Result<(StatusCode, Json<Value>)> {
    Ok((StatusCode::CREATED, Json(json!({"token": tokens::create(&app, &actor, &actor.login, &body.parse()?).await?}))))
}

async fn revoke_token(Caller { app, actor }: Caller, Path(id): Path<i64>) -> Result<StatusCode> {
    tokens::revoke(&app, &actor, id).await?;
    Ok(StatusCode::NO_CONTENT)
}
