//! The ways in: signing in, the first admin, invitations and password resets.

use std::collections::HashMap;

use askama::Template;
use axum::extract::{Path, Query, State};
use axum::http::HeaderMap;
use axum::response::IntoResponse;
use axum::routing::{get, post};
use axum::{Extension, Router};

use super::form::Form;
use super::frame::{Reply, go};
use super::{Mode, session};
use crate::app::App;
use crate::demo;
use crate::people::users::UserInput;
use crate::people::{links, sign_in};

pub fn routes(mode: Mode) -> Router<App> {
    let routes = Router::new()
        .route("/sign-in", get(sign_in_form).post(sign_in))
        .route("/sign-out", post(sign_out))
        .route("/password", get(reset_form).post(request_reset))
        .route(
            "/password/{secret}",
            get(async |app, secret| password_form(app, secret, Form::default()).await).post(choose_password),
        )
        .route(
            "/setup/{secret}",
            get(async |app, secret| setup_form(app, secret, Form::default()).await).post(finish_setup),
        );
    if mode == Mode::Demo { routes.route("/demo/sign-in/{role}", post(demo_sign_in)) } else { routes }
}

pub fn enter(app: &App, session: String, path: &str) -> Reply {
    Ok((session::cookie(app, Some(session)), go(path)?).into_response())
}

/// Only a page of this site. Browsers read `//host` and `/\host` as another one.
pub fn own_page(next: &str) -> &str {
    let is_own = next.starts_with('/')
        && !next.starts_with("//")
        && next.bytes().all(|byte| byte.is_ascii_graphic() && byte != b'\\');
    if is_own { next } else { "/" }
}

#[derive(Template)]
#[template(path = "people/sign_in.html")]
struct SignIn<'a> {
    form: &'a Form,
    is_demo: bool,
    ways: &'a crate::config::SignIn,
}

pub async fn sign_in_form(State(app): State<App>, Extension(mode): Extension<Mode>, form: Form) -> Reply {
    form.page("Sign in", SignIn { form: &form, is_demo: mode == Mode::Demo, ways: &app.config.sign_in })
}

async fn sign_in(app: State<App>, mode: Extension<Mode>, form: Form) -> Reply {
    match sign_in::sign_in(&app, form.get("login"), form.get("password")).await {
        Ok(session) => enter(&app, session, own_page(form.get("next"))),
        Err(error) => sign_in_form(app, mode, form.refused(error)?).await,
    }
}

async fn demo_sign_in(
    State(app): State<App>,
    Path(role): Path<String>,
    Query(query): Query<HashMap<String, String>>,
) -> Reply {
    enter(&app, demo::sign_in(&app, &role).await?, query.get("next").map_or("/", |next| own_page(next)))
}

async fn sign_out(State(app): State<App>, headers: HeaderMap) -> Reply {
    sign_in::sign_out(&app, &session::secret(&app, &headers).unwrap_or_default()).await?;
    Ok((session::cookie(&app, None), go("/sign-in?done=signed-out")?).into_response())
}

#[derive(Template)]
#[template(path = "people/reset.html")]
struct Reset<'a> {
    form: &'a Form,
    sends_mail: bool,
}

async fn reset_form(State(app): State<App>, form: Form) -> Reply {
    form.page("Get a password link", Reset { form: &form, sends_mail: app.config.mail.is_some() })
}

async fn request_reset(app: State<App>, form: Form) -> Reply {
    match links::request_reset(&app, form.get("login")).await {
        Ok(()) => go(if app.config.mail.is_some() { "/password?done=reset" } else { "/sign-in?done=ask-an-admin" }),
        Err(error) => reset_form(app, form.refused(error)?).await,
    }
}

#[derive(Template)]
#[template(path = "people/choose_password.html")]
struct ChoosePassword<'a> {
    form: &'a Form,
    login: String,
}

async fn password_form(State(app): State<App>, Path(secret): Path<String>, form: Form) -> Reply {
    form.page(
        "Choose a password",
        ChoosePassword { form: &form, login: links::password_link_holder(&app, &secret).await? },
    )
}

async fn choose_password(app: State<App>, secret: Path<String>, form: Form) -> Reply {
    match links::choose_password(&app, &secret, form.get("password")).await {
        Ok(session) => enter(&app, session, "/?done=password"),
        Err(error) => password_form(app, secret, form.refused(error)?).await,
    }
}

#[derive(Template)]
#[template(path = "people/setup.html")]
struct Setup<'a> {
    form: &'a Form,
}

async fn setup_form(State(app): State<App>, Path(secret): Path<String>, form: Form) -> Reply {
    links::check_setup_link(&app, &secret).await?;
    form.page("Set up Berth", Setup { form: &form })
}

async fn finish_setup(app: State<App>, secret: Path<String>, form: Form) -> Reply {
    let input = UserInput {
        login: form.given("login"),
        name: form.given("name"),
        email: form.given("email"),
        ..UserInput::default()
    };
    match links::finish_setup(&app, &secret, input, form.get("password")).await {
        Ok(session) => enter(&app, session, "/"),
        Err(error) => setup_form(app, secret, form.refused(error)?).await,
    }
}
