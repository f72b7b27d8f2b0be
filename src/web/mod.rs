//! The pages. A handler parses, calls one operation, and fills in a template.

mod account;
mod admin;
mod assets;
mod calendar;
mod charts;
mod conduct;
mod feeds;
mod field;
mod form;
mod frame;
mod groups;
mod home;
mod joining;
mod parts;
mod policy;
mod queue;
mod reports;
mod requests;
mod resend;
mod session;
mod share_form;
mod shares;
mod sign_in;
mod single_sign_on;
mod stand_ins;
mod upload;

use axum::Router;
use axum::routing::get;
use tower_http::csrf::CsrfLayer;

use crate::app::App;
use crate::error::Error;

#[derive(Clone, Copy, PartialEq)]
pub enum Mode {
    Real,
    /// Anyone may sign in as a sample person, and every page says so.
    Demo,
}

pub fn routes(app: &App, mode: Mode) -> anyhow::Result<Router<App>> {
    let parts = [
        account::routes(),
        feeds::routes(),
        conduct::routes(),
        queue::routes(),
        reports::routes(),
        joining::routes(),
        stand_ins::routes(),
        requests::routes(),
        shares::routes(),
        session::for_admins(share_form::routes()),
        groups::routes(),
        admin::routes(),
    ];
    let pages = parts.into_iter().fold(Router::new().route("/", get(home::show)), Router::merge);
    let pages = pages
        .route("/calendar", get(calendar::show))
        .route("/policy", get(policy::show))
        .route("/export/{list}", get(requests::export))
        .route_layer(axum::middleware::from_fn_with_state(app.clone(), resend::keep_form))
        .merge(sign_in::routes(mode))
        .merge(single_sign_on::routes())
        .fallback(async || frame::Failure::from(Error::NotFound))
        .layer(CsrfLayer::new().add_trusted_origin(app.config.site.link(""))?)
        .layer(axum::middleware::from_fn_with_state((app.clone(), mode), frame::around));
    Ok(pages.route("/static/{*path}", get(assets::serve)).route("/logo", get(assets::logo)))
}
