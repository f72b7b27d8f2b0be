//! What a scheduler holds, as typed values.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{Factors, Limit};
use crate::values::{Amounts, Name, Resource, Window};

/// Settings that rarely change.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Facts {
    /// The scheduler's own name for the cluster.
    pub cluster_name: Name,
    /// The logins that Berth and the scheduler run as.
    pub service_logins: Vec<Name>,
    /// The most points that each part of a job's priority can give, without a boost.
    pub weights: Factors,
    /// Whether jobs have such parts at all, and whether a short one can pass those ahead of it.
    pub ranks_by_points: bool,
    pub backfills: bool,
    pub highest_task: Option<u64>,
    /// How priority works here.
    pub guide: Vec<Topic>,
    pub queues: Vec<Queue>,
    pub flaws: Vec<Flaw>,
    /// What jobs are accounted by, so that it can be limited: `cpu`, `gres/gpu`.
    pub tracked: Vec<Resource>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Topic {
    pub heading: String,
    pub text: String,
}

/// What a partition allows a job.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Queue {
    pub name: Name,
    pub is_default: bool,
    pub default_minutes: Option<u64>,
    pub most_minutes: Option<u64>,
    pub most_nodes: Option<u64>,
    /// The priority that it gives its jobs. On shared nodes a higher tier goes first, whatever the points.
    pub points: u64,
    pub tier: u64,
    /// Its limits hold for every job in the partition.
    pub qos: Option<Name>,
}

/// A setting of the scheduler that makes something that Berth writes an empty gesture.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Flaw {
    pub spoils: Lever,
    pub problem: String,
    pub fix: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Lever {
    Limits,
    Boosts,
    PriorityFactors,
    FairShares,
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
    pub is_maintenance: bool,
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

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Accounts {
    pub accounts: BTreeMap<Name, Account>,
    pub qos: BTreeMap<Name, AccountLimits>,
    pub people: BTreeMap<Name, Person>,
}

/// Every value is the account's own, never an inherited one.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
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
    pub fair_share: Option<u64>,
    /// What members who are confined to no QOS submit to.
    pub default_qos: Option<Name>,
    /// Those that Berth reads and never sets.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub other_limits: Vec<Limit>,
}

/// A member's place in an account. They may have a further one for each partition, counted apart.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Seat {
    pub partition: Option<Name>,
    pub limits: Amounts,
    /// May submit nothing.
    pub blocked: bool,
    pub priority: Option<u64>,
    /// The one QOS that they may use, if they are confined to one.
    pub qos: Option<Name>,
    /// They have a QOS list or a default of their own that is not such a confinement.
    pub has_qos_list: bool,
    /// Those that Berth reads and never sets.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub other_limits: Vec<Limit>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Person {
    pub default_account: Option<Name>,
    /// Has rights over the scheduler itself.
    pub privileged: bool,
    /// Has all of them.
    pub administrator: bool,
}

impl Accounts {
    /// `account` and its ancestors, nearest first.
    pub fn chain(&self, account: &str) -> impl Iterator<Item = (&Name, &Account)> {
        let first = self.accounts.get_key_value(account);
        let chain = std::iter::successors(first, |(_, account)| self.accounts.get_key_value(account.parent.as_ref()?));
        chain.take(self.accounts.len())
    }
}
