//! Running a cluster's lanes, in exactly one process at a time.

use std::time::Duration;

use futures_util::future::try_join_all;
use tokio::sync::watch;

use super::worker::{Worker, rest_after};
use super::{EVERYTHING, Lane};
use crate::app::{App, Cluster};
use crate::db::Signals;
use crate::error::Result;

const LOCK_RETRY: Duration = Duration::from_secs(1);

/// Waits to become the cluster's one writer, then keeps it in line. Returns only when the database is lost.
pub async fn run(app: &App, cluster: &Cluster) -> anyhow::Result<()> {
    let mut signals = Signals::listen(&app.db).await?;
    let lease = loop {
        if let Some(lease) = signals.try_lock(&format!("berth cluster {}", cluster.name())).await? {
            break lease;
        }
        let drain = async { while signals.next().await.is_ok() {} };
        anyhow::ensure!(tokio::time::timeout(LOCK_RETRY, drain).await.is_err(), "lost the database");
    };
    tracing::info!(cluster = cluster.name(), "this process is now the cluster's writer");

    let lanes = Lane::ALL.map(|lane| (lane, watch::Sender::new(())));
    let listen = async {
        loop {
            let topic = signals.next_holding(&lease).await?;
            let woken = lanes.iter().filter(|(lane, _)| topic == EVERYTHING || topic == lane.topic(cluster.name()));
            woken.for_each(|(_, wake)| wake.send_replace(()));
        }
    };
    let work = try_join_all(lanes.iter().map(|(lane, wake)| keep_in_line(app, cluster, *lane, wake.subscribe())));
    // Losing the connection loses the lock. That drops the lanes, and with them any command still running.
    tokio::select! {
        lost = listen => lost,
        lost = lease.guard(work) => lost.map(drop),
    }
}

async fn keep_in_line(app: &App, cluster: &Cluster, lane: Lane, wake: watch::Receiver<()>) -> anyhow::Result<()> {
    let mut worker = Worker::new(app, cluster, lane, wake);
    loop {
        let began = std::time::Instant::now();
        let pause = match worker.pass().await {
            Ok(due) => app.clock.until(due),
            Err(error) => {
                tracing::error!(cluster = cluster.name(), lane = lane.label(), "pass failed: {error:#}");
                Duration::from_secs(1)
            }
        };
        let only_reads = matches!(lane, Lane::Survey | Lane::Budgets | Lane::History);
        let spacing = if only_reads { rest_after(began.elapsed()).min(pause) } else { Duration::ZERO };
        tokio::time::sleep(spacing).await;
        if let Ok(woken) = tokio::time::timeout(pause - spacing, worker.wake.changed()).await {
            woken?;
        }
    }
}

/// One pass of every lane, for the demo and tests, which run no loop while they move the clock.
pub async fn settle(app: &App) -> Result<()> {
    let never = watch::Sender::new(());
    for cluster in app.clusters.iter() {
        for lane in Lane::ALL {
            Worker::new(app, cluster, lane, never.subscribe()).pass().await?;
        }
    }
    Ok(())
}
