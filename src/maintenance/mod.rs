//! Maintenance windows. An admin sees who is hit before planning one. Holders get other nodes or are offered a new slot.

mod effect;
mod input;

pub use effect::{Effect, Hit};
pub use input::MaintenanceInput;
use serde::Serialize;
use sqlx::PgConnection;

use crate::access::Actor;
use crate::app::App;
use crate::audit::Entry;
use crate::capacity::{self, Maintenance, windows};
use crate::error::{Error, Result};
use crate::grants::{self, Key, Lane, Record, Status, SyncState, Value};
use crate::values::{MaintenanceId, hostlist};

#[derive(Serialize)]
pub struct Listed {
    #[serde(flatten)]
    pub window: Maintenance,
    pub sync: SyncState,
    /// The scheduler's words, if it has refused.
    pub detail: Option<String>,
}

async fn listed(db: &mut PgConnection, window: Maintenance) -> Result<Listed> {
    let key = Key::Reservation { name: window.id.scheduler_name() };
    let record = grants::control::record(db, &window.cluster, Lane::Reservations, &key).await?;
    let wanted = Value::Booking { window: window.window(), nodes: window.nodes.clone() };
    let sync = match record.as_ref().map(|record| record.status) {
        None if window.ended_at.is_some() => SyncState::Applied,
        Some(Status::InStep)
            if window.ended_at.is_none() && record.as_ref().is_some_and(|record| record.wanted == wanted) =>
        {
            SyncState::Applied
        }
        Some(Status::Failing | Status::Refused) => SyncState::Failing,
        Some(Status::Drifted) => SyncState::Drifted,
        _ => SyncState::Pending,
    };
    Ok(Listed { window, sync, detail: record.and_then(|record: Record| record.detail) })
}

/// Those that are not over, and those called off that the scheduler still has.
pub async fn list(app: &App, actor: &Actor) -> Result<Vec<Listed>> {
    actor.require_reads_all()?;
    let (db, mut all) = (&mut *app.db.acquire().await?, Vec::new());
    for cluster in app.clusters.iter() {
        for window in windows::coming(db, cluster.name(), app.now()).await? {
            all.push(listed(db, window).await?);
        }
    }
    all.retain(|one| one.window.ended_at.is_none() || one.sync != SyncState::Applied);
    Ok(all)
}

pub async fn get(app: &App, actor: &Actor, id: MaintenanceId) -> Result<Listed> {
    actor.require_reads_all()?;
    let db = &mut *app.db.acquire().await?;
    let window = windows::find(db, id).await?.ok_or(Error::NotFound)?;
    listed(db, window).await
}

/// Nobody else changes it, or anything that holds its cluster's nodes, until the transaction ends.
async fn lock(db: &mut PgConnection, app: &App, id: MaintenanceId) -> Result<Maintenance> {
    let cluster = windows::find(db, id).await?.ok_or(Error::NotFound)?.cluster;
    capacity::lock(db, &cluster).await?;
    let window = windows::find(db, id).await?.filter(|window| window.ended_at.is_none() && window.ends_at > app.now());
    window.ok_or_else(|| Error::conflict("This maintenance is over, or has been called off."))
}

#[derive(Clone, Copy, PartialEq)]
pub enum Saving {
    /// Works it all out, and keeps nothing.
    Preview,
    ForReal,
}

/// Plans a window, or with `id` changes one. `change` turns its present input into the new one.
pub async fn save(
    app: &App,
    actor: &Actor,
    id: Option<MaintenanceId>,
    saving: Saving,
    change: impl FnOnce(MaintenanceInput) -> Result<MaintenanceInput>,
) -> Result<(Maintenance, Effect)> {
    actor.require_admin()?;
    let mut tx = app.db.begin().await?;
    let old = match id {
        Some(id) => Some(lock(&mut tx, app, id).await?),
        None => None,
    };
    let input = change(old.as_ref().map(|old| MaintenanceInput::of(old, actor.zone)).unwrap_or_default())?;
    let mut window = input.read(&mut tx, app, actor, old.as_ref()).await?;
    capacity::lock(&mut tx, &window.cluster).await?;
    if old.is_none() {
        // A double click plans one.
        let is_same = |other: &&Maintenance| {
            let now = app.now();
            other.ended_at.is_none()
                && (&other.nodes, other.window().rest(now), &other.reason)
                    == (&window.nodes, window.window().rest(now), &window.reason)
        };
        window.id = match windows::coming(&mut tx, &window.cluster, app.now()).await?.iter().find(is_same) {
            Some(same) => return Ok((same.clone(), Effect::default())),
            None => windows::next_id(&mut tx, saving == Saving::ForReal).await?,
        };
    }
    let effect = effect::carry_out(&mut tx, app, &window).await?;
    if saving == Saving::Preview {
        tx.rollback().await?;
        return Ok((window, effect));
    }
    record(&mut tx, app, actor, if old.is_some() { "changed" } else { "planned" }, &window).await?;
    tx.commit().await?;
    Ok((window, effect))
}

/// Calls it off, or ends it now.
pub async fn end(app: &App, actor: &Actor, id: MaintenanceId) -> Result<()> {
    actor.require_admin()?;
    let mut tx = app.db.begin().await?;
    let window = Maintenance { ended_at: Some(app.now()), ..lock(&mut tx, app, id).await? };
    windows::store(&mut tx, &window).await?;
    grants::mend(&mut tx, app, &window.cluster).await?;
    record(&mut tx, app, actor, if window.starts_at > app.now() { "called off" } else { "ended" }, &window).await?;
    Ok(tx.commit().await?)
}

async fn record(db: &mut PgConnection, app: &App, actor: &Actor, verb: &str, window: &Maintenance) -> Result<()> {
    let note =
        format!("{}, {}: {}", hostlist::compress(&window.nodes), window.window().show(app.zone()), window.reason);
    Entry::change(actor, format!("{verb} maintenance {} on {}", window.id, window.cluster))
        .note(note)
        .write(db, app.now())
        .await?;
    Ok(Lane::Reservations.wake(db, &window.cluster).await?)
}
