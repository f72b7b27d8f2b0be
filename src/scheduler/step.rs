//! One write to a scheduler. It holds only checked names and typed numbers, never anyone's text.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::JobPart;
use crate::values::{JobId, Name, Resource, Time};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(tag = "action", content = "points", rename_all = "snake_case")]
pub enum JobChange {
    /// By this many points below its normal priority.
    Lower(u32),
    /// Fixes its priority, until it is held and released.
    Priority(u32),
    Hold,
    Release,
    End,
}

/// Whose limits a step sets.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Holder {
    Account,
    Qos(Name),
    Members { logins: Vec<Name>, partition: Option<Name> },
}

/// A `starts_at` of `None` is "now" when creating and "as it is" when updating. A limit of `None` clears it.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Step {
    CreateAccount {
        account: Name,
        parent: Name,
    },
    MoveAccount {
        account: Name,
        parent: Name,
    },
    CreateQos {
        qos: Name,
    },
    /// With no `logins`, the account's own.
    SetPriority {
        account: Name,
        logins: Vec<Name>,
        priority: Option<u64>,
    },
    SetFairShare {
        account: Name,
        weight: u64,
    },
    /// How many jobs each person may have in a QOS, whatever their account.
    SetJobsPerPerson {
        qos: Name,
        jobs: Option<u64>,
    },
    /// Confines members to a QOS, or with `None` lets them inherit the account's.
    SetMemberQos {
        account: Name,
        logins: Vec<Name>,
        qos: Option<Name>,
    },
    MoveJobs {
        jobs: Vec<JobId>,
        qos: Name,
    },
    SetLimits {
        account: Name,
        holder: Holder,
        limits: BTreeMap<Resource, Option<u64>>,
    },
    AddMembers {
        account: Name,
        logins: Vec<Name>,
        qos: Option<Name>,
    },
    BlockMembers {
        account: Name,
        logins: Vec<Name>,
        blocked: bool,
    },
    /// The setting behind one seat's block: 0 blocks it.
    CapSubmissions {
        account: Name,
        login: Name,
        partition: Option<Name>,
        jobs: Option<u64>,
    },
    SetDefaultAccount {
        account: Name,
        logins: Vec<Name>,
    },
    RemoveMember {
        account: Name,
        login: Name,
    },
    CreateMaintenance {
        name: Name,
        starts_at: Option<Time>,
        ends_at: Time,
        nodes: Vec<Name>,
    },
    /// With no `partition`, its nodes are in several.
    CreateReservation {
        name: Name,
        partition: Option<Name>,
        starts_at: Option<Time>,
        ends_at: Time,
        nodes: Vec<Name>,
        users: Vec<Name>,
    },
    UpdateReservation {
        name: Name,
        partition: Option<Name>,
        starts_at: Option<Time>,
        ends_at: Time,
        nodes: Vec<Name>,
    },
    AdmitUser {
        reservation: Name,
        login: Name,
    },
    /// Turns jobs in a reservation into ordinary ones. Running jobs survive it.
    DetachJobs {
        jobs: Vec<JobId>,
    },
    /// The same for part of an array.
    DetachTasks {
        tasks: JobPart,
    },
    ChangeJob {
        job: JobPart,
        change: JobChange,
    },
    DismissUser {
        reservation: Name,
        login: Name,
    },
    DeleteReservation {
        name: Name,
    },
    SetBoost {
        jobs: Vec<JobId>,
        points: i64,
    },
}

impl Step {
    /// Whether an operator's rights are too little for it.
    pub fn needs_full_rights(&self) -> bool {
        matches!(
            self,
            Self::CreateQos { .. } | Self::SetJobsPerPerson { .. } | Self::SetLimits { holder: Holder::Qos(_), .. }
        )
    }

    /// Steps run in this order, so that each finds what it builds on.
    pub fn phase(&self) -> u8 {
        match self {
            Self::CreateAccount { .. } | Self::CreateQos { .. } => 0,
            Self::SetLimits { holder: Holder::Members { .. }, .. } | Self::SetPriority { .. } => 3,
            Self::MoveAccount { .. } | Self::SetLimits { .. } | Self::SetBoost { .. } => 1,
            Self::SetFairShare { .. } | Self::SetJobsPerPerson { .. } | Self::ChangeJob { .. } => 1,
            Self::AddMembers { .. } | Self::AdmitUser { .. } => 2,
            Self::BlockMembers { .. }
            | Self::CapSubmissions { .. }
            | Self::DetachJobs { .. }
            | Self::DetachTasks { .. }
            | Self::SetMemberQos { .. } => 3,
            Self::SetDefaultAccount { .. } | Self::MoveJobs { .. } => 4,
            Self::RemoveMember { .. } | Self::DismissUser { .. } | Self::DeleteReservation { .. } => 5,
            Self::UpdateReservation { .. } | Self::CreateReservation { .. } => 6,
            Self::CreateMaintenance { .. } => 7,
        }
    }
}
