//! A form sent after its sign-in has expired is handed back, to be sent again.

use askama::Template;
use axum::extract::{FromRequest, Request, State};
use axum::http::{Method, StatusCode};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};

use super::form::Form;
use super::frame::page;
use crate::access::Actor;
use crate::app::App;

#[derive(Template)]
#[template(path = "people/resend.html")]
struct Resend<'a> {
    fields: Vec<&'a (String, String)>,
}

/// Goes on the routes that need a sign-in, inside the check that the form is this site's own.
pub async fn keep_form(State(app): State<App>, request: Request, next: Next) -> Response {
    if request.method() != Method::POST
        || request.extensions().get::<Actor>().is_some()
        || request.headers().contains_key("hx-request")
    {
        return next.run(request).await;
    }
    let form = Form::from_request(request, &app).await.unwrap_or_default();
    let fields = form.pairs().filter(|(name, _)| !name.contains("password")).collect();
    (StatusCode::UNAUTHORIZED, page("Sign in again", Resend { fields })).into_response()
}
