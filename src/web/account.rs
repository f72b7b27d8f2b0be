//! One's own account: preferences, password, sign-ins and API tokens.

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
use crate::people::preferences::{self, Preferences};
use crate::people::sign_in;
use crate::people::tokens::{self, Token, TokenInput};
use crate::people::users::{self, User};
use crate::values::Typed;

pub fn routes() -> Router<App> {
    Router::new()
        .route("/account", get(async |visit| show(visit, Form::default(), None).await))
        .route("/account/preferences", post(set_preferences))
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
    is_approver: bool,
    has_password: bool,
    zones: Vec<Choice>,
    tokens: Vec<Token>,
    new_token: Option<String>,
}

async fn show(visit: Visit, mut form: Form, new_token: Option<String>) -> Reply {
    let Visit { app, actor } = &visit;
    let user = users::get(app, actor, &actor.login).await?;
    if !form.has("time_zone") {
        form = form.or(Form::of(preferences::get(app, actor).await?));
    }
    form.set_default("days", Some(tokens::USUAL_DAYS));
    let (is_approver, has_password) = (actor.is_approver(), app.config.sign_in.local_passwords && !user.is_linked);
    let zones = chrono_tz::TZ_VARIANTS.iter().map(Choice::plain);
    let zones = [Choice::new("", format!("The site's: {}", app.zone()))].into_iter().chain(zones).collect();
    form.page(
        "Your account",
        Account {
            form: &form,
            times: visit.times(),
            user,
            is_approver,
            has_password,
            zones,
            tokens: tokens::list(app, actor).await?,
            new_token,
        },
    )
}

async fn set_preferences(visit: Visit, form: Form) -> Reply {
    let new = Preferences {
        time_zone: form.given("time_zone"),
        mail_progress: form.has("mail_progress"),
        mail_digest: form.has("mail_digest"),
    };
    match preferences::set(&visit.app, &visit.actor, |_| Ok(new)).await {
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
    let input = TokenInput {
        label: form.get("label").into(),
        days: form.given("days").map(Typed),
        read_only: form.has("read_only"),
    };
    match tokens::create(&visit.app, &visit.actor, &visit.actor.login, &input).await {
        Ok(token) => show(visit, Form::default(), Some(token)).await,
        Err(error) => show(visit, form.refused(error)?, None).await,
    }
}

async fn revoke_token(Visit { app, actor }: Visit, Path(id): Path<i64>) -> Reply {
    tokens::revoke(&app, &actor, id).await?;
    go("/account?done=removed")
}
