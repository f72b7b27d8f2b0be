//! What Berth remembers of a field, and the rule that decides whether to write it. Pure.

use std::collections::{BTreeMap, BTreeSet};

use chrono::TimeDelta;
use serde::{Deserialize, Serialize};

use super::field::{BoostedJob, Key, Obstacle, Standing, Target, Value};
use crate::scheduler::Step;
use crate::values::{RequestId, Time};

pub type Records = BTreeMap<Key, Record>;

/// A scheduler may omit a job for some seconds after it was updated.
pub const READ_BACK_GRACE: TimeDelta = TimeDelta::seconds(5);

/// How long after it was sent a command can still take effect, if it failed, timed out or outlived its process.
const DOUBT: TimeDelta = TimeDelta::minutes(15);

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    InStep,
    /// To be written.
    Pending,
    Failing,
    /// Written, but the scheduler does not show the field.
    Unverified,
    Drifted,
    /// One of too many removals; it waits for an admin.
    Held,
    /// See [`Obstacle::Waiting`].
    Waiting,
    /// See [`Obstacle::Refused`].
    Refused,
}

/// An admin's word on a field.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize, sqlx::Type)]
#[serde(rename_all = "snake_case")]
#[sqlx(type_name = "field_choice", rename_all = "snake_case")]
pub enum Choice {
    Restore,
    Accept,
    Allow,
    Retry,
    /// A person has run its commands.
    Done,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Record {
    pub status: Status,
    /// When it got this status.
    pub since: Time,
    /// The scheduler's error, the obstacle, or a remark.
    pub detail: Option<String>,
    pub wanted: Value,
    pub observed: Option<Value>,
    pub standing: Option<Standing>,
    /// The last value known not to be a hand edit: Berth's own write, or what it first found.
    pub confirmed: Option<Value>,
    /// A write that may have happened. Stored before the command runs.
    pub sent: Option<Value>,
    /// When that command reported success.
    pub delivered_at: Option<Time>,
    /// What each write that reported no success would leave, and until when it may still arrive.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub doubts: Vec<(Value, Time)>,
    /// See [`Target::withdrawn`].
    pub withdrawn: Option<Value>,
    /// Write even over a hand edit.
    pub insist: bool,
    /// An admin allowed this removal.
    pub allowed: bool,
    pub attempts: u32,
    pub retry_at: Option<Time>,
    /// The live grants that depend on it, and the ended ones that it has yet to take back.
    pub grants: BTreeSet<RequestId>,
    pub job: Option<BoostedJob>,
}

/// 1 s, doubling to a minute.
pub fn backoff(attempts: u32) -> TimeDelta {
    TimeDelta::seconds((1_i64 << attempts.saturating_sub(1).min(6)).min(60))
}

impl Record {
    pub fn new(target: &Target, now: Time) -> Self {
        Self {
            status: Status::Pending,
            since: now,
            detail: None,
            wanted: target.wanted.clone(),
            observed: None,
            standing: None,
            confirmed: target.presumed.then(|| target.wanted.clone()),
            sent: None,
            delivered_at: None,
            doubts: Vec::new(),
            withdrawn: None,
            insist: false,
            allowed: false,
            attempts: 0,
            retry_at: None,
            grants: BTreeSet::new(),
            job: None,
        }
    }

    /// Whether Berth has ever had this field as its own.
    pub fn is_owned(&self) -> bool {
        self.confirmed.is_some() || self.sent.is_some() || !self.doubts.is_empty()
    }

    pub fn is_due(&self, now: Time) -> bool {
        matches!(self.status, Status::Pending | Status::Failing) && self.retry_at.is_none_or(|at| at <= now)
    }

    /// Nothing is left for Berth to write or to check.
    fn is_at_rest(&self) -> bool {
        matches!(self.status, Status::InStep | Status::Drifted | Status::Refused | Status::Waiting)
    }

    /// A write in doubt would have to be undone, unless someone has taken the field over by hand.
    pub fn can_be_forgotten(&self) -> bool {
        self.is_at_rest() && (self.doubts.is_empty() || self.status == Status::Drifted)
    }

    /// It is kept only in case a write in doubt arrives.
    pub fn is_only_watched(&self) -> bool {
        self.status == Status::InStep && self.grants.is_empty() && !self.doubts.is_empty()
    }

    pub fn is_late_write(&self, target: &Target) -> bool {
        self.doubts.iter().any(|(value, _)| Some(value) == target.observed.as_ref())
    }

    /// The scheduler ends a reservation at the time that it last got, though Berth may have been about to extend it.
    pub fn has_expired(&self, now: Time) -> bool {
        let mut written = self.confirmed.iter().chain(&self.sent).chain(self.doubts.iter().map(|(value, _)| value));
        self.status != Status::Drifted
            && written.any(|value| matches!(value, Value::Booking { window, .. } if window.ends_at <= now))
    }

    /// Before a command runs.
    pub fn send(&mut self, step: &Step, now: Time) {
        (self.sent, self.delivered_at) = (Some(self.wanted.clone()), None);
        // These can be a part of the way to what is wanted.
        let leaves = match step {
            Step::BlockMembers { blocked: true, .. } | Step::CloseReservation { closed: true, .. } => Value::Blocked,
            Step::AddMembers { .. } => Value::Present,
            Step::DeleteReservation { .. } => Value::Absent,
            _ => self.wanted.clone(),
        };
        self.doubts.push((leaves, now + DOUBT));
    }

    /// That command has reported success. Earlier ones stay in doubt.
    pub fn deliver(&mut self, now: Time) {
        self.delivered_at = Some(now);
        self.doubts.pop();
    }

    pub fn choose(&mut self, choice: Choice, now: Time) {
        match choice {
            Choice::Done => (self.sent, self.delivered_at) = (Some(self.wanted.clone()), Some(now)),
            Choice::Restore => self.insist = true,
            Choice::Allow => self.allowed = true,
            Choice::Retry => self.retry_at = None,
            Choice::Accept => {
                self.confirmed.clone_from(&self.observed);
                if let (Some(standing), Some(observed)) = (&mut self.standing, &self.observed) {
                    standing.value = observed.clone();
                }
            }
        }
    }

    pub fn fail(&mut self, error: String, now: Time) {
        self.attempts += 1;
        (self.detail, self.retry_at) = (Some(error), Some(now + backoff(self.attempts)));
        self.set_status(Status::Failing, now);
    }

    fn set_status(&mut self, status: Status, now: Time) {
        if status != self.status {
            (self.status, self.since) = (status, now);
        }
    }

    /// Takes in a fresh look at the field. `just_written`: a command for it succeeded since the last look.
    pub fn advance(&mut self, target: &Target, just_written: bool, now: Time) {
        if target.dormant {
            self.grants.clear();
            return self.set_status(Status::InStep, now);
        }
        let same_goal = self.wanted == target.wanted;
        if !same_goal {
            (self.attempts, self.retry_at, self.delivered_at) = (0, None, None);
        }
        // A change to the share is a decision taken after any hand edit.
        let share_changed =
            self.standing.as_ref().zip(target.standing.as_ref()).is_some_and(|(old, new)| old.value != new.value);
        self.insist |= share_changed || target.take_back;
        let is_own_work = just_written
            || self.is_late_write(target)
            || target.observed == self.sent
            || target.observed == Some(Value::Absent) && self.has_expired(now)
            || target.is_halfway && self.sent.is_some();
        self.doubts.retain(|(_, until)| *until > now);
        if target.observed.is_some() && (is_own_work || self.confirmed.is_none()) {
            self.confirmed.clone_from(&target.observed);
        }
        self.wanted = target.wanted.clone();
        self.observed.clone_from(&target.observed);
        self.standing.clone_from(&target.standing);
        self.withdrawn.clone_from(&target.withdrawn);
        self.job.clone_from(&target.job);

        match self.judge(target) {
            Status::Pending if just_written && same_goal => {
                self.fail("The scheduler accepted the command, but does not show the change.".into(), now);
            }
            Status::Pending if self.attempts > 0 => self.set_status(Status::Failing, now),
            Status::Pending if self.status == Status::Held && !self.allowed && same_goal => {}
            status => self.rest(status, target, now),
        }
        if self.is_at_rest() {
            self.grants.clear();
        }
        self.grants.extend(&target.grants);
    }

    fn judge(&self, target: &Target) -> Status {
        let wanted = Some(&target.wanted);
        let is_hand_edit = target.observed.is_some() && target.observed != self.confirmed && !self.insist;
        match (&target.observed, &target.obstacle) {
            (Some(observed), _) if *observed == target.wanted => Status::InStep,
            (_, Some(Obstacle::Waiting(_))) => Status::Waiting,
            (_, None | Some(Obstacle::Delayed(_))) if is_hand_edit => Status::Drifted,
            (_, Some(_)) => Status::Refused,
            (None, _) if self.sent.is_none() && self.confirmed.as_ref() == wanted => Status::InStep,
            (None, _) if self.sent.as_ref() == wanted && self.delivered_at.is_some() => Status::Unverified,
            _ => Status::Pending,
        }
    }

    fn rest(&mut self, status: Status, target: &Target, now: Time) {
        self.set_status(status, now);
        (self.attempts, self.retry_at) = (0, None);
        self.detail.clone_from(&target.remark);
        match (status, &target.obstacle) {
            (Status::InStep, _) => {
                self.confirmed = Some(target.wanted.clone());
                (self.sent, self.delivered_at, self.insist, self.allowed) = (None, None, false, false);
            }
            (_, Some(Obstacle::Delayed(why))) => self.detail = Some(why.clone()),
            (_, Some(Obstacle::Waiting(why) | Obstacle::Refused(why))) => {
                (self.detail, self.confirmed, self.sent) = (Some(why.clone()), None, None);
            }
            _ => {}
        }
    }

    /// Holds a removal back for an admin, or lets it go.
    pub fn hold(&mut self, held: bool, now: Time) {
        self.set_status(if held { Status::Held } else { Status::Pending }, now);
    }
}
