//! The pages for site admins and auditors.

mod clusters;
mod drift;
mod maintenance;
mod moving_in;
mod records;
mod tasks;
mod users;

use askama::Template;
use askama::filters::HtmlSafe;
use axum::Router;

pub use tasks::TaskRows;

use crate::access::Actor;
use crate::app::App;

pub fn routes() -> Router<App> {
    clusters::routes()
        .merge(users::routes())
        .merge(records::routes())
        .merge(tasks::routes())
        .merge(drift::routes())
        .merge(maintenance::routes())
        .merge(moving_in::routes())
}

#[derive(Template)]
#[template(path = "admin/tabs.html")]
pub(super) struct Tabs {
    current: &'static str,
    links: Vec<(&'static str, &'static str)>,
}

impl HtmlSafe for Tabs {}

impl Tabs {
    pub(super) fn new(actor: &Actor, current: &'static str) -> Self {
        let mut links = vec![
            ("/admin", "Clusters"),
            ("/admin/tasks", "Tasks"),
            ("/admin/drift", "Drift"),
            ("/admin/maintenance", "Maintenance"),
            ("/admin/users", "Users"),
            ("/admin/conduct", "Conduct"),
            ("/admin/audit", "Audit trail"),
        ];
        links.extend(
            [("/admin/mail", "Mail"), ("/admin/adopt", "Adopt"), ("/admin/import", "Import")]
                .into_iter()
                .filter(|_| actor.is_admin()),
        );
        Self { current, links }
    }
}
