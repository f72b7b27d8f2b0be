//! The session cookie, and the person behind it.

use axum::Router;
use axum::extract::{FromRequestParts, Request};
use axum::http::HeaderMap;
use axum::http::request::Parts;
use axum::middleware::{Next, from_fn};
use axum_extra::extract::CookieJar;
use axum_extra::extract::cookie::{Cookie, SameSite};

use super::frame::Failure;
use super::parts::Times;
use crate::access::Actor;
use crate::app::App;
use crate::error::Error;
use crate::people::sign_in::SESSION_LIFETIME;

const SESSION: &str = "berth_session";

/// Under https, the prefix keeps a neighbouring host from planting a cookie.
fn full_name(app: &App, name: &str) -> String {
    format!("{}{name}", if app.config.site.is_https() { "__Host-" } else { "" })
}

pub fn get(app: &App, name: &str, headers: &HeaderMap) -> Option<String> {
    CookieJar::from_headers(headers).get(&full_name(app, name)).map(|cookie| cookie.value().to_owned())
}

/// Sets a cookie, or with `None` removes it.
pub fn set(app: &App, name: &str, value: Option<String>, lifetime: chrono::TimeDelta) -> CookieJar {
    let lifetime = lifetime.to_std().ok().filter(|_| value.is_some()).unwrap_or_default();
    let cookie = Cookie::build((full_name(app, name), value.unwrap_or_default()))
        .path("/")
        .http_only(true)
        .same_site(SameSite::Lax);
    CookieJar::new().add(cookie.secure(app.config.site.is_https()).max_age(lifetime.try_into().unwrap_or_default()))
}

pub fn secret(app: &App, headers: &HeaderMap) -> Option<String> {
    get(app, SESSION, headers)
}

pub fn cookie(app: &App, secret: Option<String>) -> CookieJar {
    set(app, SESSION, secret, SESSION_LIFETIME)
}

/// A request from someone who is signed in.
pub struct Visit {
    pub app: App,
    pub actor: Actor,
}

impl Visit {
    pub fn times(&self) -> Times {
        Times { zone: self.actor.zone, now: self.app.now() }
    }
}

/// Spares everyone else a form that its operation would refuse them.
pub fn for_admins(routes: Router<App>) -> Router<App> {
    routes.route_layer(from_fn(async |request: Request, next: Next| {
        request.extensions().get::<Actor>().ok_or(Error::Unauthenticated)?.require_admin()?;
        Ok::<_, Failure>(next.run(request).await)
    }))
}

impl FromRequestParts<App> for Visit {
    type Rejection = Failure;

    async fn from_request_parts(parts: &mut Parts, app: &App) -> Result<Self, Failure> {
        Ok(Self { actor: parts.extensions.get().cloned().ok_or(Error::Unauthenticated)?, app: app.clone() })
    }
}
