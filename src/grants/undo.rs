//! Taking back every live grant at once: the way out if Berth is switched off.

use std::collections::BTreeSet;

use itertools::Itertools;

use super::batch::{Planned, batch};
use super::field::Target;
use super::hands::Hands;
use super::ledger::Ledger;
use super::look::{Look, Trouble};
use super::record::Record;
use super::{Lane, lifecycle, planning};
use crate::access::Actor;
use crate::app::{App, Cluster};
use crate::audit::{Entry, EntryKind};
use crate::error::{Error, Result};
use crate::scheduler::Facts;
use crate::values::Kind;

/// The steps, and the fields among them that the scheduler shows.
async fn plan(app: &App, cluster: &Cluster, lane: Lane) -> Result<(Facts, Vec<Planned>, bool), Trouble> {
    let look = Look::new(app, cluster).await?.with_all_ended();
    let records = Ledger::load(&app.db, cluster.name(), lane).await?.records;
    let (facts, view) = look.at(lane, &records, &mut Default::default()).await?;
    let records = planning::advance(records, &view, &BTreeSet::new());
    let is_left = |target: &Target, record: &Record| {
        let is_late = !record.doubts.is_empty() && (target.take_back || record.is_late_write(target));
        (!record.grants.is_empty() || is_late || lane == Lane::Boosts)
            && planning::is_due_by_hand(target, record)
            && record.is_owned()
    };
    let is_seen = view.targets.iter().any(|target| {
        target.observed.is_some() && records.get(&target.key).is_some_and(|record| is_left(target, record))
    });
    Ok((facts, batch(planning::steps(&records, &view, is_left)), is_seen))
}

fn explain(trouble: Trouble) -> Error {
    match trouble {
        Trouble::Database(error) => error,
        Trouble::Scheduler(refusal) => Error::conflict(format!("cannot read the scheduler: {refusal}")),
    }
}

/// The commands that would take back every live grant on the cluster. Shares stay as they are.
pub async fn commands(app: &App, actor: &Actor, cluster: &Cluster) -> Result<Vec<String>> {
    actor.require_reads_all()?;
    let mut commands = Vec::new();
    for lane in Kind::ALL.map(Lane::of).into_iter().unique() {
        let (facts, steps, _) = plan(app, cluster, lane).await.map_err(explain)?;
        commands.extend(steps.iter().map(|planned| cluster.scheduler.command(&planned.step, &facts)));
    }
    Ok(commands)
}

/// Ends the grants, so that no running portal puts them back, then runs the commands and reads again.
pub async fn apply(
    app: &App,
    actor: &Actor,
    cluster: &Cluster,
    mut report: impl FnMut(&str, Option<&str>),
) -> Result<()> {
    actor.require_admin()?;
    if !cluster.settings.is_readable() {
        return Err(Error::conflict("it has no bin_dir, so run the commands of `berth undo` yourself"));
    }
    if Hands::load(&app.db, cluster).await?.paused {
        return Err(Error::conflict(
            "its writes are paused. Resume them, or run the commands of `berth undo` yourself",
        ));
    }
    let mut tx = app.db.begin().await?;
    let live = sqlx::query_scalar!(
        "SELECT request_id FROM grants WHERE cluster = $1 AND settled_at IS NULL AND ended_at IS NULL ORDER BY request_id",
        cluster.name()
    );
    for id in live.fetch_all(&mut *tx).await? {
        lifecycle::end(&mut tx, app, id, Some(actor), "An admin has taken back every grant on the cluster.").await?;
    }
    tx.commit().await?;

    let mut outcome = Ok(());
    for lane in Kind::ALL.map(Lane::of).into_iter().unique() {
        // One part that is down must not keep the others' grants in force.
        outcome = outcome.and(apply_lane(app, cluster, lane, &mut report).await.map_err(explain));
    }
    outcome
}

async fn apply_lane(
    app: &App,
    cluster: &Cluster,
    lane: Lane,
    report: &mut impl FnMut(&str, Option<&str>),
) -> Result<(), Trouble> {
    let (facts, steps, _) = plan(app, cluster, lane).await?;
    let mut answers = Vec::new();
    for Planned { step, keys, .. } in &steps {
        let command = cluster.scheduler.command(step, &facts);
        let entry = Entry::new(EntryKind::Command, format!("sent a command to {}", cluster.name())).note(&command);
        entry.write(&mut *app.db.acquire().await?, app.now()).await?;
        answers.push((command, keys, cluster.scheduler.run(step, &facts).await.err()));
    }
    // A running portal may have been quicker, and then a refusal is no failure.
    let after = plan(app, cluster, lane).await;
    let is_left =
        |key| after.as_ref().ok().is_none_or(|(_, left, _)| left.iter().any(|planned| planned.keys.contains(key)));
    for (command, keys, refusal) in &answers {
        report(command, refusal.as_ref().filter(|_| keys.iter().any(is_left)).map(|refusal| &*refusal.0));
    }
    match after? {
        (.., true) => {
            Err(Error::conflict("the scheduler still shows some of it; `berth undo` lists what is left").into())
        }
        _ => Ok(()),
    }
}
