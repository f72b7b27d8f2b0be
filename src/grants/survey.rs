//! Each lane's look at its scheduler: read, store the snapshot, and work out the targets.

use std::collections::BTreeMap;

use super::field::Target;
use super::live::{self, GrantState, LiveGrant};
use super::record::Records;
use super::{accounts, boosts, lifecycle, reservations, store};
use crate::app::{App, Cluster};
use crate::error::Error;
use crate::scheduler::{Accounts, Facts, Refusal};
use crate::values::{Kind, Time};
use crate::{capacity, jobs};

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
}

pub struct Survey<'a> {
    pub app: &'a App,
    pub cluster: &'a Cluster,
}

impl Survey<'_> {
    /// The stored facts, so that accounts can be managed while the controller is down.
    pub async fn facts(&self) -> Result<Facts, Trouble> {
        match store::facts(&self.app.db, self.cluster.name()).await? {
            Some(facts) => Ok(facts),
            None => self.read_facts().await,
        }
    }

    async fn read_facts(&self) -> Result<Facts, Trouble> {
        let facts = self.cluster.scheduler.facts().await?;
        store::store_facts(&self.app.db, self.cluster.name(), &facts).await?;
        Ok(facts)
    }

    async fn grants(&self, kind: Kind) -> Result<Vec<LiveGrant>, Trouble> {
        Ok(live::load(&mut *self.app.db.acquire().await?, self.cluster.name(), kind).await?)
    }

    pub async fn nodes_and_queue(&self) -> Result<View, Trouble> {
        let (scheduler, name) = (&self.cluster.scheduler, self.cluster.name());
        self.read_facts().await?;
        let (nodes, jobs, seen) = tokio::try_join!(scheduler.nodes(), scheduler.jobs(None), scheduler.reservations())?;
        let mut tx = self.app.db.begin().await?;
        jobs::store(&mut tx, name, &jobs).await?;
        capacity::store_nodes(&mut tx, name, self.app.now(), &nodes, &jobs, &seen).await?;
        tx.commit().await?;
        Ok(View { now: self.app.now(), grants: Vec::new(), targets: Vec::new() })
    }

    /// `stored` is what the snapshot holds, and is kept up to date.
    pub async fn accounts(&self, facts: &Facts, records: &Records, stored: &mut Accounts) -> Result<View, Trouble> {
        let seen = self.cluster.scheduler.accounts(facts).await?;
        store::store_accounts(&self.app.db, self.cluster.name(), &seen, stored).await?;
        *stored = seen;
        // Loaded after the slow read, so that a grant approved during it needs no second one.
        let shares = accounts::load_shares(&mut *self.app.db.acquire().await?, self.cluster.name()).await?;
        let (grants, now) = (self.grants(Kind::Exception).await?, self.app.now());
        let priority_top = self.cluster.settings.priority_top.get();
        let targets =
            accounts::Scene { now, shares: &shares, grants: &grants, seen: stored, facts, records, priority_top }
                .targets();
        Ok(View { now, grants, targets })
    }

    pub async fn boosts(&self, facts: &Facts, records: &Records) -> Result<View, Trouble> {
        let Cluster { scheduler, settings } = self.cluster;
        let (grants, now) = (self.grants(Kind::Boost).await?, self.app.now());
        let owners = boosts::owners(&grants, records, now);
        if owners.is_empty() {
            return Ok(View { now, grants, targets: Vec::new() });
        }
        // Points are read second, so that a job submitted in between is never taken for a held one.
        let jobs = scheduler.jobs(Some(&owners)).await?;
        let points = scheduler.boost_points(&owners).await?;
        let (levels, boost_with) = (&boosts::levels(settings, Some(facts)), settings.boost_with);
        let targets =
            boosts::Scene { now, grants: &grants, jobs: &jobs, points: &points, records, levels, boost_with }.targets();
        Ok(View { now, grants, targets })
    }

    pub async fn reservations(&self, records: &Records) -> Result<View, Trouble> {
        let (scheduler, name) = (&self.cluster.scheduler, self.cluster.name());
        let seen = scheduler.reservations().await?;
        capacity::store_reservations(&mut *self.app.db.acquire().await?, name, &seen).await?;
        let (mut grants, now) = (self.grants(Kind::Reservation).await?, self.app.now());
        let mut crowded_out = BTreeMap::new();
        let mut jobs = Vec::new();

        // Approval chose from the snapshot. The scheduler's own checks miss some clashes, so check against the truth.
        let unmade = reservations::unmade(&grants, &seen, records, now);
        if !unmade.is_empty() {
            let nodes;
            (nodes, jobs) = tokio::try_join!(scheduler.nodes(), scheduler.jobs(None))?;
            let mut tx = self.app.db.begin().await?;
            capacity::store_nodes(&mut tx, name, now, &nodes, &jobs, &seen).await?;
            for grant in unmade {
                crowded_out
                    .extend(lifecycle::recheck_nodes(&mut tx, self.app, name, grant).await?.map(|why| (grant.id, why)));
            }
            tx.commit().await?;
            grants = self.grants(Kind::Reservation).await?;
        }
        let scene = |jobs: &[_]| {
            reservations::Scene { now, grants: &grants, seen: &seen, jobs, records, crowded_out: &crowded_out }
                .targets()
        };
        let mut targets = scene(&jobs);
        // Only a take-back needs to know which jobs are inside, and a large queue is slow to read.
        if targets.iter().any(|target| target.take_back && target.observed.as_ref() != Some(&target.wanted)) {
            jobs = scheduler.jobs(None).await?;
            targets = scene(&jobs);
        }
        Ok(View { now, grants, targets })
    }
}

impl View {
    /// The next moment at which a grant starts or ends.
    pub fn next_boundary(&self) -> Option<Time> {
        let boundary = |grant: &LiveGrant| match grant.state(self.now) {
            GrantState::Scheduled => Some(grant.starts_at),
            GrantState::Active => Some(grant.ends_at),
            GrantState::Ended => None,
        };
        self.grants.iter().filter_map(boundary).min()
    }
}
