//! The pages for requests. All kinds share one form frame and one page frame.

mod allocation_form;
mod choose_share;
mod closing;
mod decide;
mod fields;
mod filing;
mod list;
pub mod node_fields;
mod occurrences;
mod outlook;
mod request_form;
mod review;
mod show;
mod standing;

use askama::Template;
use askama::filters::HtmlSafe;
use axum::Router;

pub use list::export;

use crate::app::App;
use crate::values::Kind;

pub fn routes() -> Router<App> {
    let parts = [
        list::routes(),
        filing::routes(),
        show::routes(),
        decide::routes(),
        closing::routes(),
        review::routes(),
        occurrences::routes(),
    ];
    parts.into_iter().fold(Router::new(), Router::merge)
}

/// The problem that a kind solves, and what it does and does not give.
fn pitch(kind: &Kind) -> (&'static str, &'static str) {
    match kind {
        Kind::Reservation => {
            ("I need nodes at a set time", "Whole nodes, kept free for you. It lifts none of your limits.")
        }
        Kind::Boost => {
            ("My jobs must run sooner", "A higher place in the queue until a deadline. It is not an immediate start.")
        }
        Kind::Allocation => (
            "We need a share",
            "A new one, a lasting change, a renewal or a top-up. It is an average, not owned nodes.",
        ),
        Kind::Exception => ("We hit a limit", "A higher limit until an end date. It does not reserve any capacity."),
    }
}

#[derive(Template)]
#[template(path = "requests/kinds.html")]
pub struct KindCards;

impl HtmlSafe for KindCards {}
