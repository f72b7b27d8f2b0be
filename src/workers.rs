//! The background work of a running portal.

use std::time::Duration;

use tokio::task::JoinSet;

use crate::app::App;
use crate::notify::{Sender, webhooks};
use crate::{grants, people, requests};

const HOUSEKEEPING_INTERVAL: Duration = Duration::from_secs(5);
const RESTART_PAUSE: Duration = Duration::from_secs(1);

/// The workers stop when the set is dropped.
pub async fn start(app: &App) -> anyhow::Result<JoinSet<()>> {
    let mut workers = JoinSet::new();
    webhooks::register(app).await?;
    for webhook in &app.config.webhooks {
        let (app, webhook) = (app.clone(), webhook.clone());
        workers.spawn(async move {
            loop {
                pause_after("webhook", webhooks::run(&app, &webhook).await, RESTART_PAUSE).await;
            }
        });
    }
    for cluster in app.clusters.iter() {
        let (app, cluster) = (app.clone(), cluster.clone());
        workers.spawn(async move {
            loop {
                pause_after(cluster.name(), grants::run(&app, &cluster).await, RESTART_PAUSE).await;
            }
        });
    }
    if let Some(mail) = &app.config.mail {
        let sender = Sender::new(app, mail)?;
        workers.spawn(async move {
            loop {
                pause_after("mail", sender.run().await, RESTART_PAUSE).await;
            }
        });
    }
    let app = app.clone();
    workers.spawn(async move {
        loop {
            pause_after("housekeeping", housekeeping(&app).await, HOUSEKEEPING_INTERVAL).await;
        }
    });
    Ok(workers)
}

/// What the passing of time alone brings about.
pub async fn housekeeping(app: &App) -> anyhow::Result<()> {
    requests::lapse_overdue(app).await?;
    requests::nudge_approvers(app).await?;
    requests::send_digests(app).await?;
    requests::tell_of_lost_nodes(app).await?;
    requests::attachments::purge_unused(app).await?;
    crate::shares::keep_up(app).await?;
    crate::conduct::close_ended(app).await?;
    grants::remind(app).await?;
    Ok(people::secrets::purge_expired(app).await?)
}

async fn pause_after(worker: &str, outcome: anyhow::Result<()>, pause: Duration) {
    if let Err(error) = outcome {
        tracing::error!(worker, "{error:#}");
    }
    tokio::time::sleep(pause).await;
}
