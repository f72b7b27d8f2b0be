//! How each cluster's loop is doing, and what waits for an admin there.

use askama::Template;
use axum::Router;
use axum::extract::Path;
use axum::routing::{get, post};

use super::Tabs;
use crate::access::Actor;
use crate::app::App;

use crate::grants::control::{self, ClusterStatus};
use crate::notify::{self, MailHealth};

use crate::web::form::Form;
use crate::web::frame::{Reply, go};
use crate::web::parts::{Lines, Times};
use crate::web::session::Visit;
use crate::{download, shares};

pub fn routes() -> Router<App> {
    Router::new()
        .route("/admin", get(show))
        .route("/admin/clusters/{name}", post(act))
        .route("/admin/clusters/{name}/weights", get(weights))
}

async fn weights(Visit { app, actor }: Visit, Path(name): Path<String>) -> Reply {
    Ok(download::file(shares::weights_file(&app, &actor, &name).await?))
}

#[derive(Template)]
#[template(path = "admin/clusters.html")]
struct Clusters<'a> {
    actor: &'a Actor,
    form: &'a Form,
    times: Times,
    clusters: Vec<ClusterStatus>,
    mail: MailHealth,
}

async fn show(visit: Visit, form: Form) -> Reply {
    let Visit { app, actor } = &visit;
    let mail = notify::health(&app.db, actor).await?;
    let mut clusters = Vec::new();
    for cluster in app.clusters.iter() {
        clusters.push(control::status(app, actor, cluster.name()).await?);
    }
    form.page("Clusters", Clusters { actor, form: &form, times: visit.times(), clusters, mail })
}

async fn act(visit: Visit, Path(name): Path<String>, form: Form) -> Reply {
    let Visit { app, actor } = &visit;
    let done = match form.get("action") {
        "pause" => control::set_paused(app, actor, &name, true).await.map(|()| "saved"),
        "resume" => control::set_paused(app, actor, &name, false).await.map(|()| "checking"),
        "allow" => control::allow_removals(app, actor, &name, form.get("count").parse().unwrap_or(0))
            .await
            .map(|()| "checking"),
        _ => control::check_now(app, actor, &name).await.map(|()| "checking"),
    };
    match done {
        Ok(done) => go(format!("/admin?done={done}")),
        Err(error) => show(visit, form.refused(error)?).await,
    }
}
