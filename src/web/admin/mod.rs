//! The pages for site admins and auditors.

mod clusters;
mod records;
mod users;

use askama::Template;
use askama::filters::HtmlSafe;
use axum::Router;

use crate::access::Actor;
use crate::app::App;

pub fn routes() -> Router<App> {
    clusters::routes().merge(users::routes()).merge(records::routes())
}

#[derive(Template)]
#[template(path = "admin/tabs.html")]
struct Tabs {
    current: &'static str,
    links: Vec<(&'static str, &'static str)>,
}

impl HtmlSafe for Tabs {}

impl Tabs {
    fn new(actor: &Actor, current: &'static str) -> Self {
        let mut links = vec![("/admin", "Clusters"), ("/admin/users", "Users"), ("/admin/audit", "Audit trail")];
        links.extend(actor.is_admin().then_some(("/admin/mail", "Mail")));
        Self { current, links }
    }
}
