//! One lane's pass: look, write what differs, look again, until nothing is left to write.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use chrono::TimeDelta;
use itertools::Itertools;
use tokio::sync::watch;

use super::batch::{Planned, Urgency, batch};
use super::field::{Key, Target, Value};
use super::hands::Hands;
use super::ledger::Ledger;
use super::look::{Look, Trouble, View};
use super::outcome::Outcome;
use super::record::{READ_BACK_GRACE, Record, Records, Status, backoff};
use super::store;
use super::{Lane, live, planning, tasks};
use crate::app::{App, Cluster};
use crate::audit::{Entry, EntryKind};
use crate::error::Result;
use crate::scheduler::{Accounts, Facts, Refusal};
use crate::values::Time;

/// How often a lane looks for hand edits.
const IDLE_INTERVAL: TimeDelta = TimeDelta::seconds(30);
/// How often it looks for commands that a person was to run.
const MANUAL_INTERVAL: TimeDelta = TimeDelta::seconds(10);
const WATCH_INTERVAL: TimeDelta = TimeDelta::seconds(10);
const READ_BACK_INTERVAL: TimeDelta = TimeDelta::milliseconds(300);

/// However often pages ask for a fresh snapshot, the scheduler is left alone for this long after a read.
pub fn rest_after(read: Duration) -> Duration {
    Duration::from_secs(2).max(read * 5)
}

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
            let began = Instant::now();
            let mut tx = app.db.begin().await?;
            ledger.take_choices(&mut tx, app.now()).await?;
            tx.commit().await?;
            let look = async {
                Look::new(app, cluster).await?.at(self.lane, &ledger.records, &mut self.stored_accounts).await
            };
            let (facts, view) = match look.await {
                Ok(looked) => looked,
                Err(Trouble::Database(error)) => return Err(error),
                Err(Trouble::Scheduler(refusal)) => return self.report_outage(&mut ledger, &refusal).await,
            };
            self.outages = 0;
            ledger.records = planning::advance(std::mem::take(&mut ledger.records), &view, &written);
            let hands = Hands::load(&app.db, cluster).await?;
            let is_berths = |target: &Target| target.steps.iter().all(|step| hands.are_berths(step));
            let plan = batch(planning::steps(&ledger.records, &view, |target, record| {
                record.is_due(view.now) && is_berths(target)
            }));
            let by_hand = planning::steps(&ledger.records, &view, |target, record| {
                planning::is_due_by_hand(target, record) && !is_berths(target)
            });
            let waiting = plan
                .iter()
                .filter(|_| hands.paused)
                .map(|planned| cluster.scheduler.command(&planned.step, &facts))
                .collect_vec();
            let a_person_acts = !by_hand.is_empty() || !waiting.is_empty();

            let mut tx = app.db.begin().await?;
            tasks::sync(&mut tx, app, (cluster, self.lane), by_hand, &ledger.records, &view, &facts).await?;
            ledger.save_all(&mut tx).await?;
            store::note_read(
                &mut tx,
                cluster.name(),
                self.lane,
                &view,
                view.now + rest_after(began.elapsed()),
                &waiting,
            )
            .await?;
            for (grant, outcome) in Outcome::of_all(&view.grants, &ledger.records, view.now, app.zone()) {
                outcome
                    .by_word_if(!cluster.settings.is_readable())
                    .store(&mut tx, cluster, grant, view.now, app.zone())
                    .await?;
            }
            tx.commit().await?;

            if plan.is_empty() || hands.paused {
                return Ok(self.next_pass(&view, &ledger.records, a_person_acts));
            }
            written = self.write(plan, &mut ledger, &facts, view.next_boundary()).await?;
        }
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
                failed.extend(planned.keys.iter().cloned());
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
        let (_finishes, mut grants) = (self.app.under_way.read().await, BTreeSet::new());
        update(&mut ledger.records, &planned.keys, |record| {
            record.send(&planned.step, self.app.now());
            grants.extend(record.grants.iter().copied());
        });
        // Stored first: after a crash, Berth must know that this write may have happened.
        let mut tx = self.app.db.begin().await?;
        ledger.save(&mut tx, planned.keys.iter()).await?;
        // A retry is not news, and would flood the trail.
        if !planned.alone {
            let allocations = sqlx::query_scalar!(
                "SELECT request_id FROM grants g JOIN shares s ON s.id = g.share_id
                 WHERE g.cluster = $1 AND g.kind = 'allocation' AND g.settled_at IS NULL AND g.starts_at <= $2 AND s.account = ANY($3)",
                self.cluster.name(),
                self.app.now(),
                &planned.keys.iter().filter_map(|key| Some(key.account()?.to_string())).collect::<Vec<_>>(),
            );
            if grants.is_empty() {
                grants.extend(allocations.fetch_all(&mut *tx).await?);
            }
            let entry = Entry::new(EntryKind::Command, format!("sent a command to {}", self.cluster.name()));
            entry.note(&command).write_on_each(&mut tx, self.app.now(), &grants).await?;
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
            Ok(()) => record.deliver(now),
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
        for grant in live::load(&mut tx, self.cluster.name(), self.lane).await? {
            if let Some(outcome) = Outcome::of_outage(&grant, &refusal.0, retry_at, self.outages, now) {
                outcome.store(&mut tx, self.cluster, &grant, now, self.app.zone()).await?;
            }
        }
        tx.commit().await?;
        Ok(retry_at)
    }

    fn next_pass(&self, view: &View, records: &Records, commands_wait: bool) -> Time {
        let interval = match self.lane {
            _ if commands_wait => MANUAL_INTERVAL,
            Lane::Survey => TimeDelta::seconds(self.cluster.settings.queue_poll_seconds.get().into()),
            Lane::Budgets | Lane::History => TimeDelta::seconds(self.cluster.settings.budget_poll_seconds.get().into()),
            Lane::Boosts if !view.grants.is_empty() || !records.is_empty() => {
                TimeDelta::seconds(self.cluster.settings.boost_poll_seconds.get().into())
            }
            _ => IDLE_INTERVAL,
        };
        let due = records.iter().filter_map(|(key, record)| match record.status {
            // The scheduler has yet to decide on it, or its last jobs to finish.
            _ if matches!(key, Key::Reservation { .. })
                && (record.observed.is_none() || record.wanted == Value::Blocked) =>
            {
                Some(self.app.now() + WATCH_INTERVAL)
            }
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
