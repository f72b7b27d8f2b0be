//! The commands that wait for a person.

use askama::Template;
use askama::filters::HtmlSafe;
use axum::Router;
use axum::extract::Path;
use axum::routing::{get, post};

use super::Tabs;
use crate::access::Actor;
use crate::app::App;
use crate::grants::tasks::{self, Task};
use crate::web::form::Form;
use crate::web::frame::{Reply, go};
use crate::web::parts::{Lines, Times, encode};
use crate::web::session::Visit;

pub fn routes() -> Router<App> {
    Router::new().route("/admin/tasks", get(show)).route("/admin/tasks/{id}", post(confirm))
}

#[derive(Template)]
#[template(path = "admin/task_rows.html")]
pub struct TaskRows<'a> {
    visit: &'a Visit,
    times: Times,
    tasks: &'a [Task],
}

impl HtmlSafe for TaskRows<'_> {}

impl<'a> TaskRows<'a> {
    pub fn new(visit: &'a Visit, tasks: &'a [Task]) -> Self {
        Self { visit, times: visit.times(), tasks }
    }

    fn is_readable(&self, task: &Task) -> bool {
        self.visit.app.cluster(&task.cluster).is_some_and(|cluster| cluster.settings.is_readable())
    }

    /// Opens the message in the admin's own mail program.
    fn mail_link(&self, task: &Task) -> Option<String> {
        let desk = self.visit.app.cluster(&task.cluster)?.settings.service_desk.as_ref()?;
        Some(format!(
            "mailto:{desk}?subject={}&body={}",
            encode(&task.title),
            encode(&task.message.replace('\n', "\r\n"))
        ))
    }
}

#[derive(Template)]
#[template(path = "admin/tasks.html")]
struct Tasks<'a> {
    actor: &'a Actor,
    form: &'a Form,
    rows: TaskRows<'a>,
}

async fn show(visit: Visit, form: Form) -> Reply {
    let tasks = tasks::all(&visit.app, &visit.actor).await?;
    form.page("Tasks", Tasks { actor: &visit.actor, form: &form, rows: TaskRows::new(&visit, &tasks) })
}

async fn confirm(visit: Visit, Path(id): Path<i64>, form: Form) -> Reply {
    match tasks::confirm(&visit.app, &visit.actor, id, form.get("fingerprint"), form.get("note")).await {
        Ok(()) => go("/admin/tasks?done=checking"),
        Err(error) => show(visit, form.refused(error)?).await,
    }
}
