//! Users and groups.

use axum::extract::Path;
use axum::http::StatusCode;
use axum::routing::{delete, get, post, put};
use axum::{Json, Router};
use serde_json::{Value, json};

use super::body::{Body, Query};
use super::{Caller, Result, Search};
use crate::access::SiteRole;
use crate::app::App;
use crate::people::groups::{self, GroupSummary};

use crate::people::users::{self, User, UserInput};
use crate::values::Listing;

pub fn routes() -> Router<App> {
    Router::new()
        .route("/users", get(list_users).post(add_user))
        .route("/users/{login}", get(user).patch(change_user))
        .route("/users/{login}/invite", post(invite))
        .route("/users/{login}/identity", delete(unlink))
        .route("/groups", get(list_groups).post(add_group))
        .route("/groups/{group}", get(group).patch(rename_group).delete(remove_group))
        .route("/groups/{group}/members/{login}", put(set_role).delete(remove_member))
}

pub fn present(user: User) -> Value {
    let mut fields = json!(user.to_input());
    fields["linked"] = user.is_linked.into();
    fields["admin"] = (user.site_role == SiteRole::Admin).into();
    fields
}

/// `admin` is short for a `site_role`.
fn with_role(input: UserInput, admin: Option<bool>) -> UserInput {
    match admin {
        Some(true) => UserInput { site_role: SiteRole::Admin, ..input },
        Some(false) if input.site_role == SiteRole::Admin => UserInput { site_role: SiteRole::User, ..input },
        _ => input,
    }
}

async fn list_users(Caller { app, actor }: Caller, Query(search): Query<Search>) -> Result<Json<Listing<Value>>> {
    Ok(Json(users::list(&app, &actor, &search.q, &search.cursor).await?.map(present)))
}

async fn add_user(Caller { app, actor }: Caller, mut body: Body) -> Result<(StatusCode, Json<Value>)> {
    let admin = body.take("admin")?;
    let (user, _) = users::create(&app, &actor, with_role(body.parse()?, admin), None).await?;
    Ok((StatusCode::CREATED, Json(present(user))))
}

async fn user(Caller { app, actor }: Caller, Path(login): Path<String>) -> Result<Json<Value>> {
    Ok(Json(present(users::get(&app, &actor, &login).await?)))
}

async fn change_user(Caller { app, actor }: Caller, Path(login): Path<String>, mut body: Body) -> Result<Json<Value>> {
    let admin = body.take("admin")?;
    Ok(Json(present(users::update(&app, &actor, &login, |old| Ok(with_role(body.patch(old)?, admin))).await?)))
}

async fn invite(Caller { app, actor }: Caller, Path(login): Path<String>) -> Result<StatusCode> {
    crate::people::links::invite_again(&app, &actor, &login).await?;
    Ok(StatusCode::NO_CONTENT)
}

async fn unlink(Caller { app, actor }: Caller, Path(login): Path<String>) -> Result<StatusCode> {
    crate::people::directory::unlink(&app, &actor, &login).await?;
    Ok(StatusCode::NO_CONTENT)
}

async fn list_groups(
    Caller { app, actor }: Caller,
    Query(search): Query<Search>,
) -> Result<Json<Listing<GroupSummary>>> {
    Ok(Json(groups::list(&app, &actor, &search.q, &search.cursor).await?))
}

async fn add_group(caller: Caller, mut body: Body) -> Result<(StatusCode, Json<Value>)> {
    let name: String = body.require("name")?;
    body.finish()?;
    let name = groups::create(&caller.app, &caller.actor, &name).await?;
    Ok((StatusCode::CREATED, group(caller, Path(name)).await?))
}

async fn group(Caller { app, actor }: Caller, Path(name): Path<String>) -> Result<Json<Value>> {
    let (group, members) = groups::view(&app, &actor, &name).await?;
    Ok(Json(json!({"name": group.name, "members": members})))
}

async fn rename_group(caller: Caller, Path(old): Path<String>, mut body: Body) -> Result<Json<Value>> {
    let name: String = body.require("name")?;
    body.finish()?;
    let name = groups::rename(&caller.app, &caller.actor, &old, &name).await?;
    group(caller, Path(name)).await
}

async fn remove_group(Caller { app, actor }: Caller, Path(name): Path<String>) -> Result<StatusCode> {
    groups::remove(&app, &actor, &name).await?;
    Ok(StatusCode::NO_CONTENT)
}

async fn set_role(
    Caller { app, actor }: Caller,
    Path((group, login)): Path<(String, String)>,
    mut body: Body,
) -> Result<Json<Value>> {
    let role = body.take("role")?.unwrap_or_default();
    body.finish()?;
    groups::set_role(&app, &actor, &group, &login, Some(role)).await?;
    Ok(Json(json!({"login": login.to_lowercase(), "role": role})))
}

async fn remove_member(
    Caller { app, actor }: Caller,
    Path((group, login)): Path<(String, String)>,
) -> Result<StatusCode> {
    groups::set_role(&app, &actor, &group, &login, None).await?;
    Ok(StatusCode::NO_CONTENT)
}
