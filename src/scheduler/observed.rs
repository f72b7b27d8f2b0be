//! What a scheduler holds, as typed values.

use std::collections::{BTreeMap, BTreeSet};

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
    /// The most points that an owner can take off a job. 0 where that would change nothing.
    pub most_lowering: u32,
    pub highest_task: Option<u64>,
    pub most_tasks: Option<u64>,
    /// Where the waiting jobs of a reservation go when it ends, tried in turn, if the scheduler has to be told.
    pub ways_out: Vec<Name>,
    /// How priority works here.
    pub guide: Vec<Topic>,
    pub queues: Vec<Queue>,
    pub flaws: Vec<Flaw>,
    pub caveats: Vec<Caveat>,
    /// What jobs are accounted by, so that it can be limited: `cpu`, `gres/gpu`.
    pub tracked: Vec<Resource>,
}

impl Facts {
    pub fn queue(&self, name: &str) -> Option<&Queue> {
        self.queues.iter().find(|queue| *queue.name == *name)
    }

    /// Those whose limits hold for a job: its partition's, then its own.
    pub fn qos_in_force<'a>(&'a self, partition: &str, qos: &'a str) -> impl Iterator<Item = &'a str> + use<'a> {
        self.queue(partition)
            .and_then(|queue| queue.qos.as_deref())
            .filter(|first| *first != qos)
            .into_iter()
            .chain([qos])
    }

    pub fn spoils(&self, lever: Lever) -> bool {
        self.flaws.iter().any(|flaw| flaw.spoils == lever)
    }
    /// Berth never manages these people's membership or limits: an Operator could delete them all.
    pub fn protects(&self, login: &Name, people: &BTreeMap<Name, Person>) -> bool {
        *login == Name::root()
            || self.service_logins.contains(login)
            || people.get(login).is_some_and(|person| person.privileged)
    }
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

/// A setting that is no fault, and that can keep a grant from doing all that it says.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Caveat {
    /// With none, only admins need to know.
    pub about: Option<Lever>,
    pub text: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Lever {
    Reservations,
    /// Budgets, and all other figures of use.
    Hours,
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
    pub reservable: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Reservation {
    /// Hand-made reservations can be called anything.
    pub name: String,
    /// What the scheduler calls it, if not by its name.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub id: Option<Name>,
    /// The scheduler has yet to confirm it, or a change to it.
    #[serde(skip)]
    pub is_undecided: bool,
    /// It takes no new jobs.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_closed: bool,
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
    /// The limits on these that were last cleared may be back after the scheduler restarts.
    #[serde(skip)]
    pub unsaved: BTreeSet<Resource>,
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
    /// Holds for each resource on which it has no ceiling of its own.
    #[serde(default, skip_serializing_if = "Amounts::is_empty")]
    pub default_ceiling: Amounts,
    /// Inherited by every member below who has no such limit of their own.
    pub per_member: Amounts,
    pub priority: Option<u64>,
    pub fair_share: Option<u64>,
    /// What members who are confined to no QOS submit to.
    pub default_qos: Option<Name>,
    /// Those that Berth reads and never sets.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub other_limits: Vec<Limit>,
}

impl AccountLimits {
    pub fn ceiling_in_force(&self) -> Amounts {
        self.default_ceiling.0.clone().into_iter().chain(self.ceiling.0.clone()).collect()
    }
}

/// A member's place in an account. They may have a further one for each partition, counted apart.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Seat {
    pub partition: Option<Name>,
    pub limits: Amounts,
    /// Its limits are the person's, and count their jobs in all accounts. They are set on the seat in the account `root`.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_person_wide: bool,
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
