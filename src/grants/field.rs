//! One thing on a scheduler that Berth may own, and what it should be.

use std::collections::BTreeSet;
use std::fmt;

use chrono_tz::Tz;
use serde::{Deserialize, Serialize};

use crate::scheduler::Step;
use crate::values::{Amounts, JobId, Name, RequestId, Resource, Window, hostlist};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(tag = "field", rename_all = "snake_case")]
pub enum Key {
    Account {
        account: Name,
    },
    Parent {
        account: Name,
    },
    /// With no `login`, the account's own.
    Priority {
        account: Name,
        login: Option<Name>,
    },
    FairShare {
        account: Name,
    },
    /// With the account of the share that it carries, if it carries one.
    Qos {
        qos: Name,
        account: Option<Name>,
    },
    JobsPerPerson {
        qos: Option<Name>,
    },
    MemberQos {
        account: Name,
        login: Name,
    },
    Member {
        account: Name,
        login: Name,
    },
    /// With no `login`, the joint limit of the account or the QOS.
    Limit {
        account: Name,
        qos: Option<Name>,
        login: Option<Name>,
        partition: Option<Name>,
        resource: Resource,
    },
    Reservation {
        name: Name,
    },
    ReservationUser {
        name: Name,
        login: Name,
    },
    Boost {
        job: JobId,
    },
    /// How many jobs a restricted person's seat may submit.
    Block {
        account: Name,
        login: Name,
        partition: Option<Name>,
    },
    Order {
        order: crate::values::OrderId,
    },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Value {
    /// Not there; for a limit or a priority, no value of its own.
    Absent,
    Present,
    /// A member who may submit nothing, or a reservation that takes no new jobs.
    Blocked,
    Number(i64),
    Name(Name),
    Booking {
        window: Window,
        nodes: Vec<Name>,
    },
}

impl Value {
    pub fn of(amount: Option<u64>) -> Self {
        amount.map_or(Self::Absent, |amount| Self::Number(amount as i64))
    }

    pub fn present(present: bool) -> Self {
        if present { Self::Present } else { Self::Absent }
    }

    pub fn named(name: Option<&Name>) -> Self {
        name.cloned().map_or(Self::Absent, Self::Name)
    }

    pub fn name(&self) -> Option<Name> {
        if let Self::Name(name) = self { Some(name.clone()) } else { None }
    }

    pub fn number(&self) -> Option<i64> {
        if let Self::Number(number) = self { Some(*number) } else { None }
    }

    pub fn amount(&self) -> Option<u64> {
        self.number().and_then(|number| number.try_into().ok())
    }
}

/// What a field holds when no grant raises it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Standing {
    /// What the share says, if it sets this field.
    pub set: Option<Value>,
    /// The same, unless the value was adopted from the scheduler or accepted as a hand edit.
    pub value: Value,
    /// What it was before a share set it.
    pub found: Value,
}

impl Standing {
    /// Of a field that no share sets.
    pub fn unset(value: Value) -> Self {
        Self { set: None, found: value.clone(), value }
    }

    /// `unset` is what the field goes to when the share stops setting it.
    pub fn next(previous: Option<&Self>, set: Option<Value>, observed: &Value, unset: Value) -> Self {
        match previous {
            Some(previous) if previous.set == set => previous.clone(),
            Some(previous) => {
                let found = if previous.set.is_some() { &previous.found } else { &previous.value }.clone();
                Self { value: set.clone().unwrap_or(unset), set, found }
            }
            None => Self { value: set.clone().unwrap_or_else(|| observed.clone()), set, found: observed.clone() },
        }
    }
}

/// Why Berth does not write a field that is not as wanted.
#[derive(Clone, Debug, PartialEq)]
pub enum Obstacle {
    /// Something that it builds on is not there yet.
    Waiting(String),
    /// Berth must not, or cannot.
    Refused(String),
    /// It cannot for now, and the field stays Berth's own.
    Delayed(String),
}

impl Obstacle {
    pub fn not_there_yet() -> Self {
        Self::Waiting("The account, QOS or membership that this belongs to is not on the scheduler yet.".into())
    }
}

/// A job as it was when first boosted.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct BoostedJob {
    pub owner: Name,
    pub is_array: bool,
    pub size: Amounts,
    pub started: bool,
}

#[derive(Clone, Debug)]
pub struct Target {
    pub key: Key,
    pub wanted: Value,
    /// `None` when the scheduler does not show this field.
    pub observed: Option<Value>,
    /// From `observed` to `wanted`.
    pub steps: Vec<Step>,
    pub standing: Option<Standing>,
    /// The live grants that depend on it.
    pub grants: BTreeSet<RequestId>,
    /// A grant has ended and left more than is wanted, so even a hand edit is overwritten.
    pub take_back: bool,
    /// Berth stops owning the field once it has nothing left to write.
    pub release: bool,
    /// On first sight it is taken to have been as wanted, so that a difference is a hand edit and is not written over.
    pub presumed: bool,
    /// It cannot be written now, but may come back as it was. Its record is kept.
    pub dormant: bool,
    /// `observed` is a state that Berth's own steps pass through, so during a write it is no hand edit.
    pub is_halfway: bool,
    /// A value that Berth has cleared, and that the scheduler may bring back by itself.
    pub withdrawn: Option<Value>,
    pub obstacle: Option<Obstacle>,
    pub job: Option<BoostedJob>,
    /// Something that the grant's holder should know.
    pub remark: Option<String>,
}

impl Target {
    pub fn new(key: Key, wanted: Value, observed: Value, steps: Vec<Step>) -> Self {
        Self {
            key,
            wanted,
            observed: Some(observed),
            steps,
            standing: None,
            grants: BTreeSet::new(),
            take_back: false,
            release: false,
            presumed: false,
            dormant: false,
            is_halfway: false,
            withdrawn: None,
            obstacle: None,
            job: None,
            remark: None,
        }
    }

    /// A field that only the share decides.
    pub fn standing(key: Key, standing: Standing, observed: Value, steps: Vec<Step>) -> Self {
        let target = Self::new(key, standing.value.clone(), observed, steps);
        Self { release: standing.set.is_none(), standing: Some(standing), ..target }
    }
}

impl Key {
    pub fn account(&self) -> Option<&Name> {
        match self {
            Self::Account { account } | Self::Parent { account } | Self::FairShare { account } => Some(account),
            Self::Priority { account, .. } | Self::Member { account, .. } => Some(account),
            Self::MemberQos { account, .. } | Self::Limit { account, .. } => Some(account),
            Self::Qos { account, .. } => account.as_ref(),
            Self::Block { account, .. } => Some(account),
            Self::JobsPerPerson { .. }
            | Self::Order { .. }
            | Self::Reservation { .. }
            | Self::ReservationUser { .. }
            | Self::Boost { .. } => None,
        }
    }

    pub fn show(&self, value: &Value, zone: Tz) -> String {
        match (self, value) {
            (
                Self::Limit { .. }
                | Self::Priority { .. }
                | Self::FairShare { .. }
                | Self::JobsPerPerson { .. }
                | Self::MemberQos { .. },
                Value::Absent,
            ) => "not set".into(),
            (Self::Limit { resource, .. }, Value::Number(amount)) => resource.number(*amount as u64),
            (_, Value::Absent) => "absent".into(),
            (_, Value::Present) => "present".into(),
            (_, Value::Blocked) => "blocked from new jobs".into(),
            (_, Value::Number(number)) => number.to_string(),
            (_, Value::Name(name)) => name.to_string(),
            (_, Value::Booking { window, nodes }) => format!("{}, {}", hostlist::compress(nodes), window.show(zone)),
        }
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Account { account } => write!(f, "Account {account}"),
            Self::Parent { account } => write!(f, "Parent of account {account}"),
            Self::Priority { account, login: None } => write!(f, "Priority of account {account}"),
            Self::Priority { account, login: Some(login) } => write!(f, "Priority of {login} in account {account}"),
            Self::FairShare { account } => write!(f, "Fair-share weight of account {account}"),
            Self::Qos { qos, .. } => write!(f, "QOS {qos}"),
            Self::JobsPerPerson { qos: Some(qos) } => write!(f, "Jobs per person in QOS {qos}"),
            Self::JobsPerPerson { qos: None } => write!(f, "Jobs per person"),
            Self::Limit { account, login: Some(login), resource, .. } if *account == Name::root() => {
                write!(f, "Limit on {} for {login}", resource.noun())
            }
            Self::MemberQos { account, login } => write!(f, "QOS of {login} in account {account}"),
            Self::Limit { qos: Some(qos), resource, .. } => write!(f, "Ceiling on {} of QOS {qos}", resource.noun()),
            Self::Member { account, login } => write!(f, "Member {login} of account {account}"),
            Self::Limit { account, login: None, resource, .. } => {
                write!(f, "Ceiling on {} of account {account}", resource.noun())
            }
            Self::Limit { account, login: Some(login), partition, resource, .. } => {
                write!(f, "Limit on {} for {login} in account {account}", resource.noun())?;
                partition.iter().try_for_each(|partition| write!(f, ", partition {partition}"))
            }
            Self::Reservation { name } => write!(f, "Reservation {name}"),
            Self::ReservationUser { name, login } => write!(f, "User {login} of reservation {name}"),
            Self::Boost { job } => write!(f, "Boost of job {job}"),
            Self::Block { account, login, .. } => write!(f, "Restriction of {login} in account {account}"),
            Self::Order { order } => write!(f, "Order {order} on a job"),
        }
    }
}
