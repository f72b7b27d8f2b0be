//! What surrounds every page: who is signed in, the navigation, and the page for an error.

use askama::Template;
use axum::extract::{Request, State};
use axum::http::{Method, StatusCode};
use axum::middleware::Next;
use axum::response::{Html, IntoResponse, Redirect, Response};
use axum::{Extension, http};

use super::{Mode, assets, session};
use crate::access::Actor;
use crate::app::App;
use crate::error::Error;
use crate::people::secrets::{self, SecretKind};

pub type Reply = Result<Response, Failure>;

/// What a redirect can have the next page confirm, as `?done=`. Fixed texts, so that a link cannot put words in Berth's mouth.
const CONFIRMATIONS: [(&str, &str); 17] = [
    ("all-decided", "Your decisions are recorded."),
    ("amended", "Your amendment is filed."),
    ("planned", "The maintenance is planned, and everyone whom it hits is told."),
    ("ask-an-admin", "If that belongs to an account, a link is made for it. Ask an admin for it soon."),
    ("given-back", "Thank you. It is free for others again."),
    ("adopted", "The accounts are adopted. Next, give each group its supervisor: with a roster here, or under Groups."),
    ("imported", "The roster is imported."),
    ("saved", "Saved."),
    ("removed", "Removed."),
    ("filed", "Your request is filed."),
    ("decided", "Your decision is recorded."),
    ("invited", "The invitation is in the outbox."),
    ("checking", "Berth is on it. Reload in a moment to see the result."),
    ("password", "Your password is set, and you are signed out everywhere else."),
    ("signed-out", "You are signed out."),
    ("reset", "If that belongs to an account, a mail with a link is on its way."),
    ("discarded", "The draft is discarded."),
];

/// The inside of a page, on its way to the frame.
#[derive(Clone)]
struct Content {
    title: String,
    html: String,
}

pub fn page(title: impl ToString, content: impl Template) -> Reply {
    Ok(Extension(Content { title: title.to_string(), html: content.render().map_err(anyhow::Error::from)? })
        .into_response())
}

/// Part of a page, for htmx.
pub fn fragment(content: impl Template) -> Reply {
    Ok(Html(content.render().map_err(anyhow::Error::from)?).into_response())
}

pub fn go(path: impl AsRef<str>) -> Reply {
    Ok(Redirect::to(path.as_ref()).into_response())
}

pub struct Failure(Error);

impl<E: Into<Error>> From<E> for Failure {
    fn from(error: E) -> Self {
        Self(error.into())
    }
}

#[derive(Template)]
#[template(path = "error.html")]
struct ErrorPage<'a> {
    heading: &'a str,
    message: &'a str,
}

fn error_page(status: StatusCode, message: &str) -> Response {
    let heading = match status {
        StatusCode::NOT_FOUND => "Not found",
        StatusCode::FORBIDDEN => "Not allowed",
        _ if status.is_server_error() => "Something went wrong",
        _ => "That did not work",
    };
    (status, page(heading, ErrorPage { heading, message }).unwrap_or_default()).into_response()
}

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        let (status, message) = self.0.report();
        error_page(status, &message)
    }
}

#[derive(Template)]
#[template(path = "layout.html")]
struct Layout<'a> {
    site: &'a str,
    logo: String,
    is_demo: bool,
    actor: Option<&'a Actor>,
    path: &'a str,
    confirmation: Option<&'a str>,
    has_errors: bool,
    content: Content,
}

impl Layout<'_> {
    /// Each link's address and label, and whether this page is under it.
    fn navigation(&self, actor: &Actor) -> Vec<(&str, &str, bool)> {
        let links = [
            ("/", "Home", true),
            ("/requests", "Requests", true),
            ("/review", "Review", actor.is_approver() || actor.reads_all()),
            ("/queue", "Queue", true),
            ("/calendar", "Calendar", true),
            ("/shares", "Shares", true),
            ("/groups", "Groups", true),
            ("/reports", "Reports", true),
            ("/policy", "Policy", true),
            ("/admin", "Admin", actor.reads_all()),
        ];
        let section = self.path.split('/').nth(1);
        links
            .into_iter()
            .filter(|(.., shown)| *shown)
            .map(|(href, label, _)| (href, label, Some(&href[1..]) == section))
            .collect()
    }
}

pub async fn around(State((app, mode)): State<(App, Mode)>, mut request: Request, next: Next) -> Response {
    let (uri, method) = (request.uri().clone(), request.method().clone());
    let from_script = request.headers().contains_key("hx-request");
    let actor = match session::secret(&app, request.headers()) {
        Some(secret) => secrets::actor(&app, SecretKind::Session, &secret).await,
        None => Err(Error::Unauthenticated),
    };
    request.extensions_mut().insert(mode);
    let (actor, mut response) = match actor {
        Ok(actor) => {
            request.extensions_mut().insert(actor.clone());
            (Some(actor), next.run(request).await)
        }
        Err(Error::Unauthenticated) => (None, next.run(request).await),
        Err(error) => (None, Failure(error).into_response()),
    };
    let status = response.status();
    if status == StatusCode::UNAUTHORIZED && !from_script && method != Method::POST {
        return to_sign_in(&uri);
    }
    if status.is_client_error() && response.extensions().get::<Content>().is_none() {
        response = explain_rejection(status);
    }
    let Some(content) = response.extensions_mut().remove::<Content>() else { return response };
    let done = uri.query().and_then(|query| query.split('&').next()?.strip_prefix("done="));
    let layout = Layout {
        site: &app.config.site.name,
        logo: assets::logo_url(&app.config.site),
        is_demo: mode == Mode::Demo,
        actor: actor.as_ref(),
        path: uri.path(),
        confirmation: CONFIRMATIONS
            .into_iter()
            .find(|(key, _)| Some(*key) == done && method == Method::GET)
            .map(|(_, text)| text),
        has_errors: !status.is_success(),
        content,
    };
    // With `no-store`, going back to a refused form would show the browser's error page.
    let may_go_back =
        (status == StatusCode::UNPROCESSABLE_ENTITY).then_some([(http::header::CACHE_CONTROL, "private, no-cache")]);
    (response.status(), may_go_back, fragment(layout)).into_response()
}

fn to_sign_in(uri: &http::Uri) -> Response {
    let wanted = uri.path_and_query().map(|path| path.as_str()).filter(|path| *path != "/");
    let query = wanted.map(|path| format!("?next={}", super::parts::encode(path))).unwrap_or_default();
    Redirect::to(&format!("/sign-in{query}")).into_response()
}

/// The router's and the guards' own refusals come with no page.
fn explain_rejection(status: StatusCode) -> Response {
    match status {
        StatusCode::FORBIDDEN => error_page(status, "This form was sent from another site, so Berth has ignored it."),
        StatusCode::PAYLOAD_TOO_LARGE => error_page(
            status,
            "That is more than a form can hold: 1 MiB of text, and 10 files of 20 MiB each. Go back and shorten it.",
        ),
        _ => Failure(Error::NotFound).into_response(),
    }
}
