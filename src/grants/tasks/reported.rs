//! A cluster that Berth cannot read. In its place stands a model, to which each task is applied when an admin confirms it.

use std::sync::Arc;

use sqlx::PgConnection;
use sqlx::types::Json;

use crate::app::{App, Cluster};
use crate::error::{Error, Result};
use crate::grants::{Lane, live};
use crate::scheduler::simulated::{Simulated, State};
use crate::scheduler::{Job, Node, Scheduler, Step};
use crate::values::{Amounts, Ask};

async fn load(db: &mut PgConnection, cluster: &Cluster) -> Result<State> {
    let stored = sqlx::query_scalar!("SELECT reported FROM clusters WHERE name = $1 FOR NO KEY UPDATE", cluster.name());
    let mut state = stored.fetch_one(&mut *db).await?.map_or_else(|| State::with_nodes(0, 0), |state| state.0);
    (state.is_model, state.abilities) = (true, cluster.abilities());
    let node = |(name, partition, hardware)| Node {
        name,
        partitions: vec![partition],
        hardware,
        usable: true,
        reservable: true,
    };
    state.nodes = cluster.settings.declared_nodes()?.into_iter().map(node).collect();
    // The only jobs that Berth knows of are those named in boosts.
    for grant in live::load(db, cluster.name(), Lane::Boosts).await? {
        let Ask::Boost { jobs, .. } = &*grant.ask else { continue };
        state.jobs.extend(jobs.iter().map(|id| Job::waiting(*id, &grant.owner, &grant.account, Amounts::default())));
    }
    Ok(state)
}

/// What to read a cluster's state from.
pub async fn scheduler_of(app: &App, cluster: &Cluster) -> Result<Arc<dyn Scheduler>> {
    if cluster.settings.is_readable() {
        return Ok(cluster.scheduler.clone());
    }
    let state = load(&mut *app.db.acquire().await?, cluster).await?;
    Ok(Arc::new(Simulated::new(&cluster.settings, app.clock.clone(), state)))
}

pub async fn apply(db: &mut PgConnection, app: &App, cluster: &Cluster, steps: Vec<Step>) -> Result<()> {
    let mut state = load(db, cluster).await?;
    state.advance(app.now());
    let applied = steps.into_iter().try_for_each(|step| state.apply(step, app.now()));
    applied.map_err(|_| Error::conflict("This builds on another task of the cluster. Confirm that one first."))?;
    sqlx::query!("UPDATE clusters SET reported = $2 WHERE name = $1", cluster.name(), Json(state) as _)
        .execute(db)
        .await?;
    Ok(())
}
