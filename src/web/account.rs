//! One's own account: time zone, password, sign-ins and API tokens.

use askama::Template;
use axum::Router;
use axum::extract::Path;
use axum::response::IntoResponse;
use axum::routing::{get, post};

use super::field::Choice;
use super::form::Form;
use super::frame::{Reply, go};
use super::parts::{Lines, Times};
use super::session::{self, Visit};
use crate::app::App;
use crate::people::sign_in;
use crate::people::tokens::{self, Token};
use crate::people::users::{self, User};

pub fn routes() -> Router<App> {
    Router::new()
        .route("/account", get(async |visit| show(visit, Form::default(), None).await))
        .route("/account/time-zone", post(set_time_zone))
        .route("/account/password", post(change_password))
        .route("/account/sign-out", post(sign_out_everywhere))
        .route("/account/tokens", post(create_token))
        .route("/account/tokens/{id}/revoke", post(revoke_token))
}

#[derive(Template)]
#[template(path = "people/account.html")]
struct Account<'a> {
    form: &'a Form,
    times: Times,
    user: User,
    zones: Vec<Choice>,
    tokens: Vec<Token>,
    new_token: Option<String>,
}

async fn show(visit: Visit, mut form: Form, new_token: Option<String>) -> Reply {
    let Visit { app, actor } = &visit;
    let user = users::get(app, actor, &actor.login).await?;
    form.set_default("time_zone", user.time_zone.as_ref());
    let zones = chrono_tz::TZ_VARIANTS.iter().map(Choice::plain);
    let zones = [Choice::new("", format!("The site's: {}", app.zone()))].into_iter().chain(zones).collect();
    form.page(
        "Your account",
        Account { form: &form, times: visit.times(), user, zones, tokens: tokens::list(app, actor).await?, new_token },
    )
}

async fn set_time_zone(visit: Visit, form: Form) -> Reply {
    match users::set_time_zone(&visit.app, &visit.actor, form.given("time_zone").as_deref()).await {
        Ok(()) => go("/account?done=saved"),
        Err(error) => show(visit, form.refused(error)?, None).await,
    }
}

async fn change_password(visit: Visit, form: Form) -> Reply {
    match sign_in::change_password(&visit.app, &visit.actor, form.get("current_password"), form.get("password")).await {
        Ok(session) => super::sign_in::enter(&visit.app, session, "/account?done=password"),
        Err(error) => show(visit, form.refused(error)?, None).await,
    }
}

async fn sign_out_everywhere(Visit { app, actor }: Visit) -> Reply {
    sign_in::sign_out_everywhere(&app, &actor).await?;
    Ok((session::cookie(&app, None), go("/sign-in?done=signed-out")?).into_response())
}

async fn create_token(visit: Visit, form: Form) -> Reply {
    match tokens::create(&visit.app, &visit.actor, &visit.actor.login, form.get("label")).await {
        Ok(token) => show(visit, Form::default(), Some(token)).await,
        Err(error) => show(visit, form.refused(error)?, None).await,
    }
}

async fn revoke_token(Visit { app, actor }: Visit, Path(id): Path<i64>) -> Reply {
    tokens::revoke(&app, &actor, id).await?;
    go("/account?done=removed")
}
