//! One write to a scheduler. It holds only checked names and typed numbers, never anyone's text.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::JobPart;
use crate::values::text::grouped;
use crate::values::{JobId, Name, Resource, Time};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(tag = "action", content = "points", rename_all = "snake_case")]
pub enum JobChange {
    /// By this many points below its normal priority.
    Lower(u32),
    /// Fixes its priority, until it is held and released.
    Priority(u32),
    /// Gives it this many extra points, where a priority cannot be fixed.
    Raise(u32),
    Hold,
    Release,
    End,
}

/// Which reservation a step is for.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Handle {
    pub name: Name,
    /// The scheduler's own, once it is known.
    pub id: Option<Name>,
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
    /// How many jobs each person may have in a QOS, or with none in all, whatever their account.
    SetJobsPerPerson {
        qos: Option<Name>,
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
    /// What it `replaces` goes only once it is there, so that no job starts on the nodes in between.
    CreateMaintenance {
        name: Name,
        replaces: Option<Handle>,
        starts_at: Option<Time>,
        ends_at: Time,
        nodes: Vec<Name>,
    },
    /// With no `partition`, its nodes are in several. `cores` are those of each node.
    CreateReservation {
        name: Name,
        partition: Option<Name>,
        starts_at: Option<Time>,
        ends_at: Time,
        nodes: Vec<Name>,
        cores: Vec<u64>,
        users: Vec<Name>,
    },
    /// Keeps only these of its nodes, where they cannot be swapped.
    NarrowReservation {
        reservation: Handle,
        nodes: Vec<Name>,
        cores: Vec<u64>,
    },
    /// Where running jobs cannot leave it.
    CloseReservation {
        reservation: Handle,
        closed: bool,
    },
    UpdateReservation {
        reservation: Handle,
        partition: Option<Name>,
        starts_at: Option<Time>,
        ends_at: Time,
        nodes: Vec<Name>,
    },
    /// `everyone` is who it should have once this and the other such steps have run.
    AdmitUser {
        reservation: Handle,
        login: Name,
        everyone: Vec<Name>,
    },
    /// Turns whole jobs in a reservation into ordinary ones. It never stops one.
    DetachJobs {
        jobs: Vec<JobPart>,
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
        reservation: Handle,
        login: Name,
        everyone: Vec<Name>,
    },
    /// Refused while any job is inside.
    DeleteReservation {
        reservation: Handle,
    },
    SetBoost {
        jobs: Vec<JobPart>,
        points: i64,
    },
}

impl Step {
    /// Whether an operator's rights are too little for it.
    pub fn needs_full_rights(&self) -> bool {
        matches!(
            self,
            Self::CreateQos { .. }
                | Self::SetJobsPerPerson { qos: Some(_), .. }
                | Self::SetLimits { holder: Holder::Qos(_), .. }
        )
    }

    /// Whether it changes who is in an account, or that there is one.
    pub fn changes_membership(&self) -> bool {
        matches!(self, Self::CreateAccount { .. } | Self::AddMembers { .. } | Self::RemoveMember { .. })
    }

    /// Steps run in this order, so that each finds what it builds on.
    pub fn phase(&self) -> u8 {
        match self {
            Self::CreateAccount { .. } | Self::CreateQos { .. } => 0,
            Self::SetLimits { holder: Holder::Members { .. }, .. } | Self::SetPriority { .. } => 3,
            Self::MoveAccount { .. } | Self::SetLimits { .. } | Self::SetBoost { .. } => 1,
            Self::SetFairShare { .. } | Self::SetJobsPerPerson { .. } | Self::ChangeJob { .. } => 1,
            Self::AddMembers { .. } | Self::AdmitUser { .. } | Self::CloseReservation { .. } => 2,
            Self::BlockMembers { .. }
            | Self::CapSubmissions { .. }
            | Self::DetachJobs { .. }
            | Self::DetachTasks { .. }
            | Self::SetMemberQos { .. } => 3,
            Self::SetDefaultAccount { .. } | Self::MoveJobs { .. } | Self::NarrowReservation { .. } => 4,
            Self::RemoveMember { .. } | Self::DismissUser { .. } | Self::DeleteReservation { .. } => 5,
            Self::UpdateReservation { .. } | Self::CreateReservation { .. } => 6,
            Self::CreateMaintenance { .. } => 7,
        }
    }
}

impl JobChange {
    /// "hold job 4711".
    pub fn in_words(&self, job: &JobPart) -> String {
        match self {
            Self::Lower(0) => format!("put job {job} back to its normal priority"),
            Self::Lower(points) => format!("lower job {job} by {} points", grouped((*points).into())),
            Self::Priority(priority) => format!("fix the priority of job {job} at {}", grouped((*priority).into())),
            Self::Raise(points) => format!("give {} extra points to job {job}", grouped((*points).into())),
            Self::Hold => format!("hold job {job}"),
            Self::Release => format!("release job {job}"),
            Self::End => format!("end job {job}"),
        }
    }
}
