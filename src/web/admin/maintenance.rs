//! Planning maintenance. Nothing is saved before the admin has seen who is hit.

use askama::Template;
use axum::Router;
use axum::extract::Path;
use axum::routing::get;

use super::Tabs;
use crate::access::Actor;
use crate::app::App;
use crate::capacity::Maintenance;
use crate::grants::SyncState;
use crate::maintenance::{self, Effect, Listed, MaintenanceInput, Saving};
use crate::values::text::{self, count};
use crate::values::{MaintenanceId, hostlist};
use crate::web::field::Choice;
use crate::web::form::Form;
use crate::web::frame::{Reply, go};
use crate::web::parts::{Badge, Confirm, Lines, Times};
use crate::web::session::Visit;

pub fn routes() -> Router<App> {
    let new = get(async |visit, form| show(visit, None, form, None).await)
        .post(async |visit, form| save(visit, None, form).await);
    Router::new()
        .route("/admin/maintenance", new)
        .route(
            "/admin/maintenance/{id}",
            get(edit).post(async |visit, Path(id), form| save(visit, Some(id), form).await),
        )
        .route(
            "/admin/maintenance/{id}/end",
            get(async |visit, Path(id), form| ask_to_end(visit, id, form).await).post(end),
        )
}

#[derive(Template)]
#[template(path = "admin/maintenance.html")]
struct Page<'a> {
    actor: &'a Actor,
    form: &'a Form,
    times: Times,
    editing: Option<MaintenanceId>,
    windows: Vec<Listed>,
    clusters: Vec<Choice>,
    preview: Option<(Maintenance, Effect)>,
}

async fn show(
    visit: Visit,
    editing: Option<MaintenanceId>,
    form: Form,
    preview: Option<(Maintenance, Effect)>,
) -> Reply {
    let Visit { app, actor } = &visit;
    let (windows, clusters) = (maintenance::list(app, actor).await?, Choice::clusters(app));
    form.page("Maintenance", Page { actor, form: &form, times: visit.times(), editing, windows, clusters, preview })
}

async fn edit(visit: Visit, Path(id): Path<MaintenanceId>) -> Reply {
    let (window, zone) = (maintenance::get(&visit.app, &visit.actor, id).await?.window, visit.actor.zone);
    let mut form = Form::of(MaintenanceInput::of(&window, zone));
    form.split_times(zone);
    show(visit, Some(id), form, None).await
}

async fn save(visit: Visit, id: Option<MaintenanceId>, mut form: Form) -> Reply {
    let Visit { app, actor } = &visit;
    let input = MaintenanceInput {
        cluster: form.given("cluster"),
        partition: form.given("partition"),
        node_names: form.given("node_names"),
        starts_at: form.moment("starts_at", actor.zone),
        ends_at: form.moment("ends_at", actor.zone),
        reason: form.given("reason"),
    };
    let typed = text::fingerprint(&serde_json::json!(input).to_string());
    let saving = if form.get("confirm") == typed { Saving::ForReal } else { Saving::Preview };
    form.set("confirm", typed);
    match maintenance::save(app, actor, id, saving, |_| Ok(input)).await {
        Ok(_) if saving == Saving::ForReal => go("/admin/maintenance?done=planned"),
        Ok(preview) => show(visit, id, form, Some(preview)).await,
        Err(error) => show(visit, id, form.refused(error)?, None).await,
    }
}

async fn ask_to_end(visit: Visit, id: MaintenanceId, form: Form) -> Reply {
    let window = maintenance::get(&visit.app, &visit.actor, id).await?.window;
    let verb = if window.starts_at > visit.app.now() { "Call off" } else { "End" };
    Confirm {
        question: &format!("{verb} “{}”?", window.reason),
        consequence: "Its nodes are free again at once, and reservations that were short of them are whole again. What has been moved stays where it is.",
        button: &format!("{verb} the maintenance"),
        back: "/admin/maintenance",
        ..Confirm::of(&form)
    }
    .page()
}

async fn end(visit: Visit, Path(id): Path<MaintenanceId>, form: Form) -> Reply {
    match maintenance::end(&visit.app, &visit.actor, id).await {
        Ok(()) => go("/admin/maintenance?done=removed"),
        Err(error) => ask_to_end(visit, id, form.refused(error)?).await,
    }
}

impl Page<'_> {
    fn badge(&self, listed: &Listed) -> Badge {
        let (label, tone) = match listed.sync {
            SyncState::Failing => ("Failing", "bad"),
            SyncState::Drifted => ("Changed by hand", "bad"),
            _ if listed.window.ended_at.is_some() => ("Being taken back", "info"),
            SyncState::Pending => ("Being applied", "info"),
            SyncState::Applied if listed.window.starts_at > self.times.now => ("Scheduled", "info"),
            SyncState::Applied => ("In force", "good"),
        };
        Badge { label, tone }
    }

    fn place(&self, window: &Maintenance) -> String {
        let nodes = (count(window.nodes.len() as u64, "node"), text::excerpt(&hostlist::compress(&window.nodes), 200));
        format!("{} · {} of {}: {}", window.window().show(self.times.zone), nodes.0, window.cluster, nodes.1)
    }
}
