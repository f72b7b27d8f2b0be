//! What a scheduler holds, as typed values.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::values::{Amounts, JobId, Name, Time, Window};

/// Settings that rarely change.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Facts {
    /// The scheduler's own name for the cluster.
    pub cluster_name: Name,
    /// The logins that Berth and the scheduler run as.
    pub service_logins: Vec<Name>,
    /// The most priority that waiting, size, fair share and the share's factor can give a job.
    pub ordinary_points: u64,
    /// The most that any job can have without a boost.
    pub all_points: u64,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Node {
    pub name: Name,
    pub partitions: Vec<Name>,
    pub hardware: Amounts,
    /// Not down, drained or unreachable.
    pub usable: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Reservation {
    /// Hand-made reservations can be called anything.
    pub name: String,
    /// Of the present or next occurrence, if it repeats.
    pub window: Window,
    pub nodes: Vec<Name>,
    pub users: Vec<Name>,
    pub repeat: Option<Repeat>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Repeat {
    Hourly,
    Daily,
    Weekdays,
    Weekends,
    Weekly,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Accounts {
    pub accounts: BTreeMap<Name, Account>,
    pub people: BTreeMap<Name, Person>,
}

/// Every value is the account's own, never an inherited one.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Account {
    pub parent: Option<Name>,
    pub limits: AccountLimits,
    pub members: BTreeMap<Name, Vec<Seat>>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct AccountLimits {
    pub ceiling: Amounts,
    /// Inherited by every member below who has no job limit of their own.
    pub jobs_per_member: Option<u64>,
    pub priority: Option<u64>,
}

/// A member's place in an account. They may have a further one for each partition, counted apart.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Seat {
    pub partition: Option<Name>,
    pub limits: Amounts,
    /// May submit nothing.
    pub blocked: bool,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Person {
    pub default_account: Option<Name>,
    /// Has rights over the scheduler itself.
    pub privileged: bool,
}

impl Accounts {
    /// `account` and its ancestors, nearest first.
    pub fn chain(&self, account: &str) -> impl Iterator<Item = (&Name, &Account)> {
        let first = self.accounts.get_key_value(account);
        let chain = std::iter::successors(first, |(_, account)| self.accounts.get_key_value(account.parent.as_ref()?));
        chain.take(self.accounts.len())
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Job {
    pub id: JobId,
    /// The id that reaches every task of its array; its own id if it is in none.
    pub array: JobId,
    pub owner: String,
    pub account: String,
    pub waiting: bool,
    /// The scheduler's code for why it waits.
    pub reason: String,
    pub size: Amounts,
    pub reservation: Option<String>,
    pub nodes: Vec<Name>,
    /// When a running job must end; `None` if it has no time limit.
    pub ends_at: Option<Time>,
}
