//! The step before a request's form, where there are too many shares to list or the one named does not exist.

use askama::Template;

use crate::shares::{self, Selection, Share};
use crate::values::{Kind, text};
use crate::web::form::Form;
use crate::web::frame::Reply;
use crate::web::session::Visit;

#[derive(Template)]
#[template(path = "requests/choose_share.html")]
struct ChooseShare<'a> {
    kind: Kind,
    address: &'a str,
    form: &'a Form,
    matches: Vec<Share>,
}

/// It carries along all that has been typed.
pub async fn show(Visit { app, actor }: &Visit, kind: Kind, address: &str, mut form: Form) -> Reply {
    let mut matches = Vec::new();
    if let Some(search) = &form.given("share") {
        matches = shares::list(app, actor, Selection::All { search, cursor: "" }).await?.items;
        form.problems.0.retain(|problem| problem.field != "share");
        if matches.is_empty() {
            form.problems.add("share", format!("No share or group has “{}” in its name.", text::excerpt(search, 64)));
        }
    }
    form.set("action", "check");
    form.page(super::pitch(&kind).0, ChooseShare { kind, address, form: &form, matches })
}
