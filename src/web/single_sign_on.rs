//! To the OpenID provider and back.

use axum::extract::State;
use axum::http::HeaderMap;
use axum::response::IntoResponse;
use axum::routing::get;
use axum::{Extension, Router};
use base64::prelude::*;
use chrono::TimeDelta;

use super::form::Form;
use super::frame::{Reply, go};
use super::sign_in::{enter, own_page, sign_in_form};
use super::{Mode, session};
use crate::app::App;
use crate::people::directory::oidc::{self, Attempt};
use crate::people::sign_in;

const COOKIE: &str = "berth_sign_on";
const PATIENCE: TimeDelta = TimeDelta::minutes(15);

pub fn routes() -> Router<App> {
    Router::new().route("/sign-in/oidc", get(begin)).route(oidc::RETURN_PATH, get(finish))
}

async fn begin(app: State<App>, mode: Extension<Mode>, form: Form) -> Reply {
    match oidc::begin(&app, own_page(form.get("next"))).await {
        Ok((url, attempt)) => {
            let kept = BASE64_URL_SAFE_NO_PAD.encode(serde_json::to_vec(&attempt).map_err(anyhow::Error::from)?);
            Ok((session::set(&app, COOKIE, Some(kept), PATIENCE), go(url)?).into_response())
        }
        Err(error) => sign_in_form(app, mode, form.refused(error)?).await,
    }
}

async fn finish(app: State<App>, mode: Extension<Mode>, headers: HeaderMap, form: Form) -> Reply {
    let kept = session::get(&app, COOKIE, &headers).and_then(|kept| BASE64_URL_SAFE_NO_PAD.decode(kept).ok());
    let attempt: Option<Attempt> = kept.and_then(|kept| serde_json::from_slice(&kept).ok());
    let session = async {
        sign_in::by_directory(&app, &oidc::finish(&app, attempt.as_ref(), form.get("state"), form.get("code")).await?)
            .await
    };
    let forget = session::set(&app, COOKIE, None, PATIENCE);
    let answer = match session.await {
        Ok(session) => enter(&app, session, own_page(attempt.as_ref().map_or("", |attempt| &attempt.next))),
        Err(error) => sign_in_form(app, mode, Form::default().refused(error)?).await,
    };
    Ok((forget, answer?).into_response())
}
