//! The JSON API. `openapi.yaml` describes it, and the tests hold every call that they make to that.

mod account;
mod approvers;
mod body;
mod calendar;
mod clusters;
mod conduct;
mod files;
mod jobs;
mod occurrences;
mod people;
mod problem;
mod reports;
mod requests;
mod shares;
mod site;

use axum::extract::{FromRequestParts, MatchedPath, State};
use axum::http::Method;
use axum::http::header::{AUTHORIZATION, CONTENT_TYPE};
use axum::http::request::Parts;
use axum::response::{IntoResponse, Response};
use axum::{Extension, Router};
pub use problem::Problem;
use serde::Deserialize;

use crate::access::Actor;
use crate::app::App;
use crate::error::Error;
use crate::metrics::{self, Durations};
use crate::people::secrets::{self, SecretKind};

type Result<T> = std::result::Result<T, Problem>;

const POSTS_THAT_ONLY_READ: [&str; 6] = [
    "/requests/preview",
    "/requests/{id}/preview",
    "/share-preview",
    "/maintenance/preview",
    "/maintenance/{id}/preview",
    "/clusters/{name}/job-check",
];

pub fn routes() -> Router<App> {
    let routes = [
        account::routes(),
        site::routes(),
        people::routes(),
        shares::routes(),
        requests::routes(),
        clusters::routes(),
        calendar::routes(),
        occurrences::routes(),
        approvers::routes(),
        files::routes(),
        conduct::routes(),
        jobs::routes(),
        reports::routes(),
    ];
    let routes = routes.into_iter().fold(Router::new(), Router::merge);
    routes.fallback(async || Problem(Error::NotFound)).layer(axum::middleware::map_response(problem::from_rejection))
}

/// The holder of the bearer token. Cookies do not count here, so no other site can borrow one.
struct Caller {
    app: App,
    actor: Actor,
}

impl FromRequestParts<App> for Caller {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, app: &App) -> Result<Self> {
        let credentials = parts.headers.get(AUTHORIZATION).and_then(|value| value.to_str().ok()?.split_once(' '));
        let (_, token) =
            credentials.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer")).ok_or(Error::Unauthenticated)?;
        let actor = secrets::actor(app, SecretKind::ApiToken, token.trim()).await?;
        let route =
            parts.extensions.get::<MatchedPath>().map_or("", |path| path.as_str().trim_start_matches("/api/v1"));
        let only_reads = parts.method.is_safe() || POSTS_THAT_ONLY_READ.contains(&route);
        let revokes_itself = actor
            .token
            .is_some_and(|own| parts.method == Method::DELETE && parts.uri.path() == format!("/tokens/{}", own.id));
        Ok(Self { actor: actor.for_call(only_reads || revokes_itself)?, app: app.clone() })
    }
}

pub async fn metrics(State(app): State<App>, Extension(durations): Extension<Durations>, mut parts: Parts) -> Response {
    let text = async {
        let actor =
            Caller::from_request_parts(&mut parts, &app).await.map(|caller| caller.actor).map_err(|problem| problem.0);
        Ok::<_, Problem>(([(CONTENT_TYPE, metrics::MEDIA_TYPE)], metrics::render(&app, actor, &durations).await?))
    };
    text.await.into_response()
}

/// The query of a list that is ordered by name.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Search {
    q: String,
    cursor: String,
}
