//! The pages for site admins and auditors.

mod clusters;
mod drift;
mod maintenance;
mod moving_in;
mod records;
mod tasks;
mod users;

use axum::Router;

pub use tasks::TaskRows;

use crate::access::Actor;
use crate::app::App;
use crate::web::parts::Tabs;

pub fn routes() -> Router<App> {
    clusters::routes()
        .merge(users::routes())
        .merge(records::routes())
        .merge(tasks::routes())
        .merge(drift::routes())
        .merge(maintenance::routes())
        .merge(super::session::for_admins(moving_in::routes()))
}

impl Tabs {
    pub fn of_admin(actor: &Actor, current: &'static str) -> Self {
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
        Self { name: "Admin", current, links: links.into_iter().map(|(href, label)| (href.into(), label)).collect() }
    }
}
