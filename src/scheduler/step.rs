//! One write to a scheduler. It holds only checked names and typed numbers, never anyone's text.

use std::collections::BTreeMap;

use crate::values::{JobId, Name, Resource, Time};

/// Whose limits a step sets.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Holder {
    Account,
    Members { logins: Vec<Name>, partition: Option<Name> },
}

/// A `starts_at` of `None` is "now" when creating and "as it is" when updating. A limit of `None` clears it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Step {
    CreateAccount {
        account: Name,
        parent: Name,
    },
    MoveAccount {
        account: Name,
        parent: Name,
    },
    SetPriority {
        account: Name,
        priority: Option<u64>,
    },
    SetLimits {
        account: Name,
        holder: Holder,
        limits: BTreeMap<Resource, Option<u64>>,
    },
    AddMembers {
        account: Name,
        logins: Vec<Name>,
    },
    BlockMembers {
        account: Name,
        logins: Vec<Name>,
        blocked: bool,
    },
    SetDefaultAccount {
        account: Name,
        logins: Vec<Name>,
    },
    RemoveMember {
        account: Name,
        login: Name,
    },
    CreateReservation {
        name: Name,
        partition: Name,
        starts_at: Option<Time>,
        ends_at: Time,
        nodes: Vec<Name>,
        users: Vec<Name>,
    },
    UpdateReservation {
        name: Name,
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
    /// Steps run in this order, so that each finds what it builds on.
    pub fn phase(&self) -> u8 {
        match self {
            Self::CreateAccount { .. } => 0,
            Self::MoveAccount { .. } | Self::SetPriority { .. } | Self::SetLimits { .. } | Self::SetBoost { .. } => 1,
            Self::AddMembers { .. } | Self::AdmitUser { .. } => 2,
            Self::BlockMembers { .. } | Self::DetachJobs { .. } => 3,
            Self::SetDefaultAccount { .. } => 4,
            Self::RemoveMember { .. } | Self::DismissUser { .. } | Self::DeleteReservation { .. } => 5,
            Self::UpdateReservation { .. } | Self::CreateReservation { .. } => 6,
        }
    }
}
