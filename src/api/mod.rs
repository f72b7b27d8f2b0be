//! The JSON API. `docs/api.md` is its reference.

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

use axum::Router;
use axum::extract::FromRequestParts;
use axum::http::header::AUTHORIZATION;
use axum::http::request::Parts;
use problem::Problem;
use serde::Deserialize;

use crate::access::Actor;
use crate::app::App;
use crate::error::Error;
use crate::people::secrets::{self, SecretKind};

type Result<T> = std::result::Result<T, Problem>;

pub fn routes() -> Router<App> {
    let routes = [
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
        Ok(Self { actor: secrets::actor(app, SecretKind::ApiToken, token.trim()).await?, app: app.clone() })
    }
}

/// The query of a list that is ordered by name.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Search {
    q: String,
    cursor: String,
}
