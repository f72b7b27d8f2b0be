//! What each grant's fields add up to, and telling people when that changes.

use std::collections::HashMap;

use chrono_tz::Tz;
use itertools::Itertools;
use sqlx::PgConnection;

use super::field::{Key, Value};
use super::live::{GrantState, LiveGrant, SyncState};
use super::record::{READ_BACK_GRACE, Record, Records, Status};
use crate::app::Cluster;
use crate::audit::{Entry, EntryKind};
use crate::capacity;
use crate::error::Result;
use crate::notify::{Audience, Notice};
use crate::values::text::{excerpt, list};
use crate::values::{Ask, Kind, Name, RequestId, Time};

/// Admins are not mailed about a failure that the first retry mends.
const ATTEMPTS_BEFORE_ALERT: u32 = 3;

const BY_WORD: &str = "This rests on an admin's word: Berth cannot read this cluster.";

pub struct Outcome {
    sync: SyncState,
    detail: String,
    retry_at: Option<Time>,
    needs_admin: bool,
    settled: bool,
}

impl Outcome {
    fn plain(sync: SyncState, detail: String) -> Self {
        Self { sync, detail, retry_at: None, needs_admin: false, settled: false }
    }

    fn failing(detail: String, retry_at: Option<Time>, attempts: u32) -> Self {
        Self { retry_at, needs_admin: attempts >= ATTEMPTS_BEFORE_ALERT, ..Self::plain(SyncState::Failing, detail) }
    }

    /// For a grant that needs the scheduler while it cannot be read. What was already read back stays as it is.
    pub fn of_outage(grant: &LiveGrant, error: &str, retry_at: Time, attempts: u32, now: Time) -> Option<Self> {
        let needs_scheduler = match grant.state(now) {
            GrantState::Ended => true,
            GrantState::Scheduled if grant.ask.kind() != Kind::Reservation => false,
            _ => matches!(grant.sync, SyncState::Pending | SyncState::Failing),
        };
        needs_scheduler.then(|| Self::failing(error.to_owned(), Some(retry_at), attempts))
    }

    pub fn of_all<'a>(grants: &'a [LiveGrant], records: &Records, now: Time, zone: Tz) -> Vec<(&'a LiveGrant, Self)> {
        let fields = records.iter().flat_map(|field| field.1.grants.iter().map(move |grant| (*grant, field)));
        let mut fields: HashMap<RequestId, Vec<_>> = fields.into_group_map();
        // An allocation has changed its share, so it depends on all of that.
        for grant in grants.iter().filter(|grant| grant.ask.kind() == Kind::Allocation) {
            let is_of_share = |(key, record): &(&Key, &Record)| match key.account() {
                // A person's limits can be set for all their shares at once.
                Some(account) if *account == Name::root() => matches!(record.status, Status::Pending | Status::Failing),
                account => account == Some(&grant.account) && record.status != Status::Refused,
            };
            let of_share = records.iter().filter(is_of_share);
            fields.insert(grant.id, of_share.collect());
        }
        grants
            .iter()
            .map(|grant| (grant, Self::of(grant, fields.get(&grant.id).map_or(&[], Vec::as_slice), now, zone)))
            .collect()
    }

    fn of(grant: &LiveGrant, fields: &[(&Key, &Record)], now: Time, zone: Tz) -> Self {
        let with = |status: Status| fields.iter().filter(move |(_, record)| record.status == status);
        let detail = |record: &Record| record.detail.clone().unwrap_or_default();
        let is_newcomer = |(key, record): &&(&Key, &Record)| {
            matches!(key, Key::ReservationUser { .. }) && record.wanted == Value::Present
        };
        if let Some((key, record)) = with(Status::Failing).find(|field| !is_newcomer(field)) {
            return Self::failing(format!("{key}: {}", detail(record)), record.retry_at, record.attempts);
        }
        if let Some((_, record)) = with(Status::Refused).next() {
            return Self::failing(detail(record), None, ATTEMPTS_BEFORE_ALERT);
        }
        if let Some((key, Record { observed: Some(observed), wanted, .. })) = with(Status::Drifted).next() {
            let change = format!("{key} is {} and should be {}.", key.show(observed, zone), key.show(wanted, zone));
            return Self { needs_admin: true, ..Self::plain(SyncState::Drifted, change) };
        }
        if let Some((Key::ReservationUser { login, .. }, record)) = with(Status::Failing).next() {
            let waiting = format!(
                "The others named in it can use it. It waits for the scheduler to know {login}. {}",
                detail(record)
            );
            return Self { sync: SyncState::Pending, ..Self::failing(waiting, record.retry_at, record.attempts) };
        }
        if let Some((_, record)) = with(Status::Pending).chain(with(Status::Waiting)).chain(with(Status::Held)).next() {
            return Self::plain(SyncState::Pending, detail(record));
        }

        let is_emptying = |(key, record): &&(&Key, &Record)| {
            matches!(key, Key::Reservation { .. }) && record.wanted == Value::Blocked
        };
        if let Some((_, record)) = fields.iter().find(is_emptying).filter(|_| grant.state(now) == GrantState::Ended) {
            return Self::plain(SyncState::Pending, detail(record));
        }
        let unverified = with(Status::Unverified)
            .filter(|(_, record)| record.job.as_ref().is_some_and(|job| !job.started))
            .collect_vec();
        let remarks = remarks(grant, fields, &unverified, now);
        let (applied, settled) = match grant.state(now) {
            state if grant.ask.kind() == Kind::Allocation => {
                (state != GrantState::Scheduled, state != GrantState::Scheduled)
            }
            GrantState::Scheduled => (grant.ask.kind() == Kind::Reservation, false),
            GrantState::Active => (unverified.is_empty() || with(Status::InStep).next().is_some(), false),
            GrantState::Ended => {
                let done = unverified.iter().all(|(_, record)| record.since + READ_BACK_GRACE <= now);
                (done, done)
            }
        };
        Self { settled, ..Self::plain(if applied { SyncState::Applied } else { SyncState::Pending }, remarks) }
    }

    /// On a cluster that Berth cannot read, nothing is read back.
    pub fn by_word_if(self, is_unread: bool) -> Self {
        let is_claim = is_unread && self.sync == SyncState::Applied;
        Self { detail: if is_claim { BY_WORD.into() } else { self.detail }, ..self }
    }

    /// Stores it if it is news, with its audit entry and mail.
    pub async fn store(
        self,
        db: &mut PgConnection,
        cluster: &Cluster,
        grant: &LiveGrant,
        now: Time,
        zone: Tz,
    ) -> Result<()> {
        let alerted = self.needs_admin || grant.alerted && self.sync != SyncState::Applied;
        let same = (self.sync, &self.detail, alerted) == (grant.sync, &grant.detail, grant.alerted)
            && self.retry_at.map(|at| at.timestamp()) == grant.retry_at.map(|at| at.timestamp());
        if same && !self.settled {
            return Ok(());
        }
        // If it was ended or amended meanwhile, this outcome is out of date and another pass follows.
        let updated = sqlx::query!(
            "UPDATE grants SET sync = $3, detail = $4, retry_at = $5, alerted = $6, settled_at = $7
             WHERE request_id = $1 AND version = $2 AND settled_at IS NULL",
            grant.id.0,
            grant.version,
            self.sync as _,
            self.detail,
            self.retry_at,
            alerted,
            self.settled.then_some(now),
        );
        if updated.execute(&mut *db).await?.rows_affected() == 0 {
            return Ok(());
        }
        let is_taken_back = self.settled && grant.ask.kind() != Kind::Allocation;
        let summary = match self.sync {
            _ if is_taken_back && self.detail.is_empty() => Some("found nothing of it left on the scheduler"),
            _ if is_taken_back => Some("closed it, though it could not read all of the take-back"),
            sync if sync == grant.sync => None,
            SyncState::Applied if self.detail == BY_WORD => Some("noted it as applied"),
            SyncState::Applied => Some("confirmed that the scheduler has it"),
            SyncState::Failing => Some("could not bring the scheduler in line, and keeps trying"),
            SyncState::Drifted => Some("found it changed by hand on the scheduler"),
            SyncState::Pending => None,
        };
        if let Some(summary) = summary {
            Entry::new(EntryKind::Outcome, summary).on(grant.id).note(&self.detail).write(db, now).await?;
        }
        if self.settled {
            capacity::bookings::forget_holds(db, grant.id).await?;
        }
        let kind = grant.ask.kind();
        if is_taken_back && grant.ended_at.is_none() && !grant.is_linked {
            let notice = Notice::new("Ended", format!("Your {} has ended.", kind.word()))
                .closing(cluster.abilities().at_the_end(kind));
            notice.send(db, now, zone, grant.id, &[Audience::Requesters]).await?;
        }
        if self.needs_admin && !grant.alerted {
            let notice =
                Notice::new("Needs an admin", format!("The scheduler is not in line with this {}.", kind.word()));
            notice
                .quoting(&self.detail)
                .send(db, now, zone, grant.id, &[Audience::Admins, Audience::Requesters])
                .await?;
        }
        Ok(())
    }
}

fn remarks(grant: &LiveGrant, fields: &[(&Key, &Record)], unverified: &[&(&Key, &Record)], now: Time) -> String {
    let mut remarks = fields.iter().filter_map(|(_, record)| record.detail.clone()).unique().collect_vec();
    let jobs = unverified
        .iter()
        .filter_map(|(key, _)| if let Key::Boost { job } = key { Some(job) } else { None })
        .collect_vec();
    if !jobs.is_empty() {
        remarks.push(format!(
            "Sent, not yet verified, as the scheduler shows no priority for a job that is held, deferred, dependent or throttled: {}.",
            list(jobs)
        ));
    }
    if matches!(*grant.ask, Ask::Boost { .. }) && fields.is_empty() && grant.state(now) == GrantState::Active {
        remarks.push("No job that it covers is waiting at the moment.".into());
    }
    excerpt(&remarks.join(" "), 600)
}
