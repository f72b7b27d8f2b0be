//! The session cookie, and the person behind it.

use axum::extract::FromRequestParts;
use axum::http::HeaderMap;
use axum::http::request::Parts;
use axum_extra::extract::CookieJar;
use axum_extra::extract::cookie::{Cookie, SameSite};

use super::frame::Failure;
use super::parts::Times;
use crate::access::Actor;
use crate::app::App;
use crate::error::Error;
use crate::people::sign_in::SESSION_LIFETIME;

/// Under https, the prefix keeps a neighbouring host from planting a cookie.
fn name(app: &App) -> &'static str {
    if app.config.site.is_https() { "__Host-berth_session" } else { "berth_session" }
}

pub fn secret(app: &App, headers: &HeaderMap) -> Option<String> {
    CookieJar::from_headers(headers).get(name(app)).map(|cookie| cookie.value().to_owned())
}

/// Sets the cookie, or with `None` removes it.
pub fn cookie(app: &App, secret: Option<String>) -> CookieJar {
    let lifetime = SESSION_LIFETIME.to_std().ok().filter(|_| secret.is_some()).unwrap_or_default();
    let cookie =
        Cookie::build((name(app), secret.unwrap_or_default())).path("/").http_only(true).same_site(SameSite::Lax);
    CookieJar::new().add(cookie.secure(app.config.site.is_https()).max_age(lifetime.try_into().unwrap_or_default()))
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

impl FromRequestParts<App> for Visit {
    type Rejection = Failure;

    async fn from_request_parts(parts: &mut Parts, app: &App) -> Result<Self, Failure> {
        Ok(Self { actor: parts.extensions.get().cloned().ok_or(Error::Unauthenticated)?, app: app.clone() })
    }
}
