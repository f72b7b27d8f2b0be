//! The background work of a running portal.

use std::panic::AssertUnwindSafe;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use tokio::task::JoinSet;

use crate::app::App;
use crate::notify::{Sender, webhooks};
use crate::{conduct, grants, notify, people, requests, shares};

const HOUSEKEEPING_INTERVAL: Duration = Duration::from_secs(5);
const RESTART_PAUSE: Duration = Duration::from_secs(1);

/// The workers stop when the set is dropped.
pub async fn start(app: &App) -> anyhow::Result<JoinSet<()>> {
    let mut workers = JoinSet::new();
    webhooks::register(app).await?;
    for webhook in &app.config.webhooks {
        let own = (app.clone(), webhook.clone());
        workers
            .spawn(repeat("webhook".into(), RESTART_PAUSE, own, |(app, webhook)| webhooks::run(app, webhook).boxed()));
    }
    for cluster in app.clusters.iter() {
        let (name, own) = (cluster.name().into(), (app.clone(), cluster.clone()));
        workers.spawn(repeat(name, RESTART_PAUSE, own, |(app, cluster)| grants::run(app, cluster).boxed()));
    }
    if let Some(mail) = &app.config.mail {
        workers.spawn(repeat("mail".into(), RESTART_PAUSE, Sender::new(app, mail)?, |sender| sender.run().boxed()));
    }
    workers.spawn(repeat("housekeeping".into(), HOUSEKEEPING_INTERVAL, app.clone(), |app| housekeeping(app).boxed()));
    Ok(workers)
}

/// What the passing of time alone brings about. A chore that fails holds up no other.
pub async fn housekeeping(app: &App) -> anyhow::Result<()> {
    let outcomes = [
        requests::lapse_overdue(app).await,
        requests::nudge_approvers(app).await,
        requests::send_digests(app).await,
        requests::tell_of_all_losses(app).await,
        requests::attachments::purge_unused(app).await,
        shares::keep_up(app).await,
        conduct::close_ended(app).await,
        grants::remind(app).await,
        people::secrets::purge_expired(app).await,
        notify::purge_old(&app.db, app.now()).await,
    ];
    Ok(outcomes.into_iter().collect::<Result<(), _>>()?)
}

/// For ever, whether `work` ends, fails or panics.
async fn repeat<T>(worker: String, pause: Duration, own: T, work: fn(&T) -> BoxFuture<'_, anyhow::Result<()>>) {
    loop {
        match AssertUnwindSafe(work(&own)).catch_unwind().await {
            Ok(Ok(())) => {}
            Ok(Err(error)) => tracing::error!(worker, "{error:#}"),
            Err(_) => tracing::error!(worker, "panicked, and starts again"),
        }
        tokio::time::sleep(pause).await;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_worker_that_panics_starts_again() {
        let (starts, mut started) = tokio::sync::mpsc::unbounded_channel();
        tokio::spawn(repeat("test".into(), Duration::ZERO, starts, |starts| {
            async { panic!("after {:?}", starts.send(())) }.boxed()
        }));
        assert_eq!([started.recv().await, started.recv().await], [Some(()); 2]);
    }
}
