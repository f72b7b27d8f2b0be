//! One lane's pass: look, write what differs, look again, until nothing is left to write.

use std::collections::BTreeSet;

use chrono::TimeDelta;
use itertools::Itertools;
use tokio::sync::watch;

use super::batch::{Planned, Urgency, batch};
use super::field::Key;
use super::outcome::Outcome;
use super::record::{READ_BACK_GRACE, Record, Records, Status, backoff};
use super::store::{self, Ledger};
use super::survey::{Survey, Trouble, View};
use super::{Lane, live, members};
use crate::app::{App, Cluster};
use crate::audit::{Entry, EntryKind};
use crate::config::Apply;
use crate::error::Result;
use crate::scheduler::{Accounts, Facts, Refusal};
use crate::values::{Kind, Time};

/// How often a lane looks for hand edits.
const IDLE_INTERVAL: TimeDelta = TimeDelta::seconds(30);
/// How often it looks for commands that a person was to run.
const MANUAL_INTERVAL: TimeDelta = TimeDelta::seconds(10);
const READ_BACK_INTERVAL: TimeDelta = TimeDelta::milliseconds(300);

pub struct Worker<'a> {
    app: &'a App,
    cluster: &'a Cluster,
    lane: Lane,
    pub wake: watch::Receiver<()>,
    /// How many looks in a row have failed.
    outages: u32,
    stored_accounts: Accounts,
}

impl<'a> Worker<'a> {
    pub fn new(app: &'a App, cluster: &'a Cluster, lane: Lane, wake: watch::Receiver<()>) -> Self {
        Self { app, cluster, lane, wake, outages: 0, stored_accounts: Accounts::default() }
    }

    /// Gives the time at which the next pass is due.
    pub async fn pass(&mut self) -> Result<Time> {
        let (app, cluster) = (self.app, self.cluster);
        let mut ledger = Ledger::load(&app.db, cluster.name(), self.lane).await?;
        let mut written = BTreeSet::new();
        loop {
            self.wake.mark_unchanged();
            let mut tx = app.db.begin().await?;
            ledger.take_choices(&mut tx).await?;
            tx.commit().await?;
            let (facts, view) = match self.look(&ledger.records).await {
                Ok(looked) => looked,
                Err(Trouble::Database(error)) => return Err(error),
                Err(Trouble::Scheduler(refusal)) => return self.report_outage(&mut ledger, &refusal).await,
            };
            self.outages = 0;
            ledger.records = advance(std::mem::take(&mut ledger.records), &view, &written);
            let plan = plan(&ledger.records, &view);
            let writes =
                cluster.settings.apply == Apply::Automatic && !store::is_paused(&app.db, cluster.name()).await?;
            let waiting = plan
                .iter()
                .filter(|_| !writes)
                .map(|planned| cluster.scheduler.command(&planned.step, &facts))
                .collect_vec();

            let mut tx = app.db.begin().await?;
            ledger.save_all(&mut tx).await?;
            store::note_read(&mut tx, cluster.name(), self.lane, view.now, &waiting).await?;
            for (grant, outcome) in Outcome::of_all(&view.grants, &ledger.records, view.now, app.zone()) {
                outcome.store(&mut tx, grant, view.now, app.zone()).await?;
            }
            tx.commit().await?;
            if plan.is_empty() || !writes {
                return Ok(self.next_pass(&view, &ledger.records, !waiting.is_empty()));
            }
            written = self.write(plan, &mut ledger, &facts, view.next_boundary()).await?;
        }
    }

    async fn look(&mut self, records: &Records) -> Result<(Facts, View), Trouble> {
        let survey = Survey { app: self.app, cluster: self.cluster };
        let facts = survey.facts().await?;
        let view = match self.lane {
            Lane::Accounts => survey.accounts(&facts, records, &mut self.stored_accounts).await?,
            Lane::Reservations => survey.reservations(records).await?,
            Lane::Boosts => survey.boosts(&facts, records).await?,
            Lane::Survey => survey.nodes_and_queue().await?,
        };
        Ok((facts, view))
    }

    /// Runs the steps, and gives the fields whose commands all reported success.
    async fn write(
        &self,
        plan: Vec<Planned>,
        ledger: &mut Ledger<'_>,
        facts: &Facts,
        boundary: Option<Time>,
    ) -> Result<BTreeSet<Key>> {
        let (mut written, mut failed) = (BTreeSet::new(), BTreeSet::new());
        let mut remaining = plan.into_iter();
        while let Some(planned) = remaining.as_slice().first() {
            if store::is_paused(&self.app.db, self.cluster.name()).await? {
                break;
            }
            // A step builds on the earlier steps of its field. The others of its batch go in the next round.
            if planned.keys.iter().any(|key| failed.contains(key)) {
                planned.keys.iter().for_each(|key| _ = written.remove(key));
            } else if self.run_step(planned, ledger, facts).await? {
                written.extend(planned.keys.iter().cloned());
            } else {
                failed.extend(planned.keys.iter().cloned());
            }
            remaining.next();
            // A long push must not delay a take-back or a new grant, so plan again.
            let has_news = self.wake.has_changed().unwrap_or(false) || boundary.is_some_and(|at| at <= self.app.now());
            if has_news && remaining.as_slice().first().is_some_and(|next| next.urgency == Urgency::Routine) {
                break;
            }
        }
        failed.extend(remaining.flat_map(|planned| planned.keys));
        Ok(&written - &failed)
    }

    async fn run_step(&self, planned: &Planned, ledger: &mut Ledger<'_>, facts: &Facts) -> Result<bool> {
        let command = self.cluster.scheduler.command(&planned.step, facts);
        let mut grants = BTreeSet::new();
        update(&mut ledger.records, &planned.keys, |record| {
            (record.sent, record.delivered_at) = (Some(record.wanted.clone()), None);
            grants.extend(record.grants.iter().copied());
        });
        // Stored first: after a crash, Berth must know that this write may have happened.
        let mut tx = self.app.db.begin().await?;
        ledger.save(&mut tx, planned.keys.iter()).await?;
        // A retry is not news, and would flood the trail.
        if !planned.alone {
            let entry =
                || Entry::new(EntryKind::Command, format!("sent a command to {}", self.cluster.name())).note(&command);
            let entries =
                if grants.is_empty() { vec![entry()] } else { grants.iter().map(|grant| entry().on(*grant)).collect() };
            for entry in entries {
                entry.write(&mut tx, self.app.now()).await?;
            }
        }
        tx.commit().await?;

        let answer = self.cluster.scheduler.run(&planned.step, facts).await;
        tracing::info!(
            cluster = self.cluster.name(),
            command,
            error = answer.as_ref().err().map(tracing::field::display)
        );
        let now = self.app.now();
        update(&mut ledger.records, &planned.keys, |record| match &answer {
            Ok(()) => record.delivered_at = Some(now),
            Err(refusal) => record.fail(refusal.to_string(), now),
        });
        Ok(answer.is_ok())
    }

    /// Nothing is concluded from a failed read: the records stay as they are.
    async fn report_outage(&mut self, ledger: &mut Ledger<'_>, refusal: &Refusal) -> Result<Time> {
        tracing::warn!(cluster = self.cluster.name(), lane = self.lane.label(), "cannot read the scheduler: {refusal}");
        self.outages += 1;
        let now = self.app.now();
        let retry_at = now + backoff(self.outages).min(MANUAL_INTERVAL);
        let mut tx = self.app.db.begin().await?;
        ledger.save_all(&mut tx).await?;
        store::note_outage(&mut tx, self.cluster.name(), self.lane, &refusal.0).await?;
        for kind in Kind::ALL.into_iter().filter(|kind| Lane::of(*kind) == self.lane) {
            for grant in live::load(&mut tx, self.cluster.name(), kind).await? {
                if let Some(outcome) = Outcome::of_outage(&grant, &refusal.0, retry_at, self.outages, now) {
                    outcome.store(&mut tx, &grant, now, self.app.zone()).await?;
                }
            }
        }
        tx.commit().await?;
        Ok(retry_at)
    }

    fn next_pass(&self, view: &View, records: &Records, commands_wait: bool) -> Time {
        let interval = match self.lane {
            _ if commands_wait => MANUAL_INTERVAL,
            Lane::Boosts if !view.grants.is_empty() => {
                TimeDelta::seconds(self.cluster.settings.boost_poll_seconds.get().into())
            }
            _ => IDLE_INTERVAL,
        };
        let due = records.values().filter_map(|record| match record.status {
            Status::Failing => record.retry_at.filter(|at| *at > view.now),
            Status::Unverified if view.now < record.since + READ_BACK_GRACE => Some(view.now + READ_BACK_INTERVAL),
            _ => None,
        });
        due.chain(view.next_boundary()).fold(self.app.now() + interval, Time::min)
    }
}

fn update(records: &mut Records, keys: &[Key], mut change: impl FnMut(&mut Record)) {
    for key in keys {
        records.get_mut(key).map(&mut change);
    }
}

/// The records after a look. A field with no target, or one released and at rest, is no longer Berth's.
fn advance(mut before: Records, view: &View, written: &BTreeSet<Key>) -> Records {
    let mut records = Records::new();
    for target in &view.targets {
        let mut record = before.remove(&target.key).unwrap_or_else(|| Record::new(target, view.now));
        record.advance(target, written.contains(&target.key), view.now);
        if !(target.release && record.is_at_rest()) {
            records.insert(target.key.clone(), record);
        }
    }
    members::hold_mass_removal(&mut records, view.now);
    records
}

fn plan(records: &Records, view: &View) -> Vec<Planned> {
    let mut planned = Vec::new();
    for target in &view.targets {
        let Some(record) = records.get(&target.key).filter(|record| record.is_due(view.now)) else { continue };
        let urgency = match () {
            () if target.take_back || !record.grants.is_subset(&target.grants) => Urgency::TakeBack,
            () if record.grants.is_empty() => Urgency::Routine,
            () => Urgency::Grant,
        };
        let (keys, alone) = (vec![target.key.clone()], record.attempts > 0);
        planned.extend(target.steps.iter().map(|step| Planned {
            step: step.clone(),
            keys: keys.clone(),
            urgency,
            alone,
        }));
    }
    batch(planned)
}
