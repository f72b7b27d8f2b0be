//! Each lane's look at its scheduler: read, store the snapshot, and work out the targets.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use itertools::Itertools;

use super::field::{Key, Target};
use super::live::{self, GrantState, LiveGrant};
use super::record::Records;
use super::{
    Lane, Value, accounts, boosts, hours, idle, mending, mirror, naming, nodes, orders, reservations, restrictions,
    standing, store, tasks, unix_groups,
};
use crate::app::{App, Cluster};
use crate::capacity::{self, Booking, bookings, windows};
use crate::error::Error;
use crate::jobs;
use crate::scheduler::{Accounts, Facts, Refusal, Scheduler, Step};
use crate::values::{RequestId, ShareId, Time};

/// How long past its end a maintenance window is looked after, in case the scheduler has it for longer.
const LATE_REMOVAL: chrono::TimeDelta = chrono::TimeDelta::days(30);

#[derive(Debug, thiserror::Error)]
pub enum Trouble {
    #[error(transparent)]
    Scheduler(#[from] Refusal),
    #[error(transparent)]
    Database(#[from] Error),
}

impl From<sqlx::Error> for Trouble {
    fn from(error: sqlx::Error) -> Self {
        Self::Database(error.into())
    }
}

pub struct View {
    /// The moment that the targets are for.
    pub now: Time,
    pub grants: Vec<LiveGrant>,
    pub targets: Vec<Target>,
    /// When shares start and end, orders fall due, and bookings, maintenance and restrictions end.
    pub terms: Vec<Time>,
    /// The shares that this is the first look at since their adoption.
    pub adopted: Vec<ShareId>,
}

pub struct Look<'a> {
    app: &'a App,
    cluster: &'a Cluster,
    scheduler: Arc<dyn Scheduler>,
    all_have_ended: bool,
}

impl<'a> Look<'a> {
    pub async fn new(app: &'a App, cluster: &'a Cluster) -> Result<Self, Trouble> {
        Ok(Self { app, cluster, scheduler: tasks::scheduler_of(app, cluster).await?, all_have_ended: false })
    }

    /// As if every grant had ended. It changes no member, and mails nobody.
    pub fn with_all_ended(self) -> Self {
        Self { all_have_ended: true, ..self }
    }

    /// `stored` is what the snapshot of the accounts holds, and is kept up to date.
    pub async fn at(&self, lane: Lane, records: &Records, stored: &mut Accounts) -> Result<(Facts, View), Trouble> {
        // The other lanes use the stored facts, so that accounts can be managed while the controller is down.
        let facts = match store::facts(&self.app.db, self.cluster.name()).await? {
            Some(facts) if lane != Lane::Survey => facts,
            _ => self.read_facts().await?,
        };
        let view = match lane {
            Lane::Accounts => self.accounts(&facts, records, stored).await?,
            Lane::Reservations => self.reservations(records).await?,
            Lane::Boosts => self.boosts(&facts, records).await?,
            Lane::Survey => self.nodes_and_queue(&facts).await?,
            Lane::Orders => orders::look(self.app, self.cluster.name(), &*self.scheduler, records).await?,
            Lane::History if !self.cluster.settings.is_readable() => View::empty(self.app.now()),
            Lane::History => {
                for window in jobs::history::unread(self.app, self.cluster.name()).await? {
                    jobs::history::store(
                        self.app,
                        self.cluster.name(),
                        &self.scheduler.finished(window).await?,
                        window,
                    )
                    .await?;
                }
                View::empty(self.app.now())
            }
            Lane::Budgets => {
                hours::count(self.app, self.cluster.name(), &*self.scheduler).await?;
                View::empty(self.app.now())
            }
        };
        Ok((facts, view))
    }

    async fn read_facts(&self) -> Result<Facts, Trouble> {
        let facts = self.scheduler.facts().await?;
        store::store_facts(&self.app.db, self.cluster.name(), &facts).await?;
        Ok(facts)
    }

    async fn grants(&self, lane: Lane) -> Result<Vec<LiveGrant>, Trouble> {
        let mut grants = live::load(&mut *self.app.db.acquire().await?, self.cluster.name(), lane).await?;
        grants.iter_mut().filter(|_| self.all_have_ended).for_each(|grant| grant.ended_at = Some(self.app.now()));
        Ok(grants)
    }

    async fn nodes_and_queue(&self, facts: &Facts) -> Result<View, Trouble> {
        let (scheduler, name) = (&self.scheduler, self.cluster.name());
        let (nodes, (jobs, factors)) = tokio::try_join!(scheduler.nodes(), scheduler.queue(facts))?;
        let at = self.app.now();
        let mut tx = self.app.db.begin().await?;
        jobs::store(&mut tx, self.cluster, jobs::Seen { at, facts, nodes: &nodes, jobs: &jobs, factors: &factors })
            .await?;
        capacity::store_nodes(&mut tx, name, self.app.now(), &nodes, &jobs).await?;
        if self.cluster.settings.is_readable() {
            idle::release(&mut tx, self.app, name).await?;
        }
        mending::mend(&mut tx, self.app, name).await?;
        tx.commit().await?;
        Ok(View::empty(self.app.now()))
    }

    async fn accounts(&self, facts: &Facts, records: &Records, stored: &mut Accounts) -> Result<View, Trouble> {
        let (name, settings) = (self.cluster.name(), &self.cluster.settings);
        let sought = unix_groups::sought(&self.app.db, self.cluster).await?;
        let seen = self.scheduler.accounts(facts, &sought).await?;
        super::seen::store(&self.app.db, self.cluster, &seen, stored).await?;
        *stored = seen;
        if !self.all_have_ended {
            mirror::follow_scheduler(self.app, name).await?;
        }

        // Loaded after the slow read, so that a grant approved during it needs no second one. Grants come first:
        // an allocation must not be judged by the shares as they were before it.
        let (grants, now) = (self.grants(Lane::Accounts).await?, self.app.now());
        let shares = standing::load(&mut *self.app.db.acquire().await?, name, None, now).await?;
        let restricted = &restrictions::load(&self.app.db, now).await?;
        // A share or member that came during the read was not asked for, and would be taken for missing.
        if !sought.includes(&unix_groups::sought(&self.app.db, self.cluster).await?) {
            return Box::pin(self.accounts(facts, records, stored)).await;
        }
        let scene = |jobs: &[_]| {
            accounts::Scene {
                abilities: self.cluster.abilities(),
                now,
                restricted,
                settings,
                shares: &shares,
                grants: &grants,
                seen: stored,
                jobs,
                facts,
                records,
            }
            .targets()
        };
        let mut targets = scene(&[]);
        let mut changing = targets.iter().filter(|target| target.observed.as_ref() != Some(&target.wanted));
        if changing.any(|target| matches!(target.key, Key::MemberQos { .. })) {
            targets = scene(&self.scheduler.jobs(None).await?);
        }
        let terms = shares
            .iter()
            .flat_map(|share| [share.starts_at, share.ends_at])
            .flatten()
            .chain(restricted.values().copied())
            .collect();
        let adopted = shares.iter().filter(|share| share.adopting).map(|share| share.id).collect();
        Ok(View { now, grants, targets, terms, adopted })
    }

    async fn boosts(&self, facts: &Facts, records: &Records) -> Result<View, Trouble> {
        let (grants, now) = (self.grants(Lane::Boosts).await?, self.app.now());
        let owners = boosts::owners(&grants, records, now);
        if owners.is_empty() {
            return Ok(View { grants, ..View::empty(now) });
        }
        // Points are read second, so that a job submitted in between is never taken for a held one.
        let jobs = self.scheduler.jobs(Some(&owners)).await?;
        let points = self.scheduler.boost_points(&owners).await?;
        let (levels, boost_with) =
            (&crate::scheduler::levels(&self.cluster.settings, Some(facts)), self.cluster.settings.boost_with);
        let restricted = &restrictions::load(&self.app.db, now).await?;
        let targets = boosts::Scene {
            now,
            restricted,
            grants: &grants,
            jobs: &jobs,
            points: &points,
            records,
            levels,
            boost_with,
        }
        .targets();
        Ok(View { grants, targets, ..View::empty(now) })
    }

    async fn bookings<'g>(&self, grants: &'g [LiveGrant]) -> Result<Vec<(&'g LiveGrant, Booking)>, Trouble> {
        let by_id: HashMap<RequestId, &LiveGrant> = grants.iter().map(|grant| (grant.id, grant)).collect();
        let all = bookings::of(&mut *self.app.db.acquire().await?, &by_id.keys().copied().collect_vec()).await?;
        Ok(all.into_iter().map(|booking| (by_id[&booking.request], booking)).collect())
    }

    async fn reservations(&self, records: &Records) -> Result<View, Trouble> {
        let (scheduler, name) = (&self.scheduler, self.cluster.name());
        let listed = scheduler.reservations().await?;
        let mut tx = self.app.db.begin().await?;
        capacity::store_reservations(&mut tx, name, &listed).await?;
        tx.commit().await?;
        // Grants come first: their outcome is dropped if they change, so their bookings must be no older.
        let (grants, now) = (self.grants(Lane::Reservations).await?, self.app.now());
        let (mut bookings, seen) = (self.bookings(&grants).await?, &reservations::unexpired(&listed, now));
        if !self.all_have_ended {
            naming::note_ids(self.app, self.cluster, &bookings, seen).await?;
        }
        let (mut crowded_out, mut jobs, abilities) = (BTreeMap::new(), Vec::new(), self.cluster.abilities());

        // Approval chose from the snapshot. The scheduler's own checks miss some clashes, so check against the truth.
        let unwritten =
            bookings.iter().filter(|(grant, booking)| reservations::is_unwritten(grant, booking, seen, records, now));
        let unwritten = unwritten.collect_vec();
        if !unwritten.is_empty() {
            let all_nodes;
            (all_nodes, jobs) = tokio::try_join!(scheduler.nodes(), scheduler.jobs(None))?;
            let mut tx = self.app.db.begin().await?;
            capacity::store_nodes(&mut tx, name, now, &all_nodes, &jobs).await?;
            for (grant, booking) in &unwritten {
                let why = nodes::recheck(&mut tx, self.app, name, (grant, booking), seen.get(&*booking.name).copied())
                    .await?;
                crowded_out.extend(why.map(|why| (booking.name.clone(), why)));
            }
            tx.commit().await?;
            let names = unwritten.iter().map(|(_, booking)| &booking.name).collect_vec();
            for rechecked in bookings::named(&mut *self.app.db.acquire().await?, &names).await? {
                if let Some((_, booking)) = bookings.iter_mut().find(|(_, booking)| booking.name == rechecked.name) {
                    *booking = rechecked;
                }
            }
        }

        let maintenance = windows::coming(&mut *self.app.db.acquire().await?, name, now - LATE_REMOVAL).await?;
        let (bookings, maintenance, crowded_out) = (&bookings, &maintenance, &crowded_out);
        let scene = |jobs: &[_]| {
            reservations::Scene { now, abilities, bookings, maintenance, seen, jobs, records, crowded_out }.targets()
        };
        let mut targets = scene(&jobs);
        // Only a removal needs to know which jobs are inside, and a large queue is slow to read.
        let deletes = |step: &Step| matches!(step, Step::DeleteReservation { .. });
        let mut differing = targets.iter().filter(|target| target.observed.as_ref() != Some(&target.wanted));
        if differing.any(|target| target.wanted == Value::Absent || target.steps.iter().any(deletes)) {
            targets = scene(&scheduler.jobs(None).await?);
        }
        let terms = bookings
            .iter()
            .map(|(_, booking)| booking.ends_at)
            .chain(maintenance.iter().map(|window| window.ends_at))
            .collect();
        Ok(View { grants, targets, terms, ..View::empty(now) })
    }
}

impl View {
    pub fn empty(now: Time) -> Self {
        Self { now, grants: Vec::new(), targets: Vec::new(), terms: Vec::new(), adopted: Vec::new() }
    }

    /// The next moment at which a grant or a share starts or ends.
    pub fn next_boundary(&self) -> Option<Time> {
        let boundary = |grant: &LiveGrant| match grant.state(self.now) {
            GrantState::Scheduled => Some(grant.starts_at),
            GrantState::Active => Some(grant.ends_at),
            GrantState::Ended => None,
        };
        let terms = self.terms.iter().copied().filter(|time| *time > self.now);
        Iterator::min(self.grants.iter().filter_map(boundary).chain(terms))
    }
}
