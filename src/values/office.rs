//! Who takes one step of a request's approval.

use std::fmt;

use super::{GroupId, RequestState};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Office {
    Supervisor(GroupId),
    ItAdmin(GroupId),
    Committee(String),
    Admin,
}

impl Office {
    /// The reverse of `to_string`, which is how offices are stored.
    pub fn parse(stored: &str) -> Self {
        let group = |id: &str| GroupId(id.parse().unwrap_or_default());
        match stored.split_once(':') {
            Some(("supervisor", id)) => Self::Supervisor(group(id)),
            Some(("it_admin", id)) => Self::ItAdmin(group(id)),
            Some((_, name)) => Self::Committee(name.into()),
            None => Self::Admin,
        }
    }

    /// As the settings and the API spell it.
    pub fn word(&self) -> &str {
        match self {
            Self::Supervisor(_) => "supervisor",
            Self::ItAdmin(_) => "it_admin",
            Self::Committee(name) => name,
            Self::Admin => "admin",
        }
    }

    /// "the supervisor", "an admin".
    pub fn noun(&self) -> String {
        match self {
            Self::Supervisor(_) => "the supervisor".into(),
            Self::ItAdmin(_) => "the group's IT admin".into(),
            Self::Committee(name) => format!("the committee “{name}”"),
            Self::Admin => "an admin".into(),
        }
    }

    pub fn is_supervisor(&self) -> bool {
        matches!(self, Self::Supervisor(_))
    }

    /// The state of a request that waits for it.
    pub fn awaited(&self) -> RequestState {
        if self.is_supervisor() { RequestState::AwaitingSupervisor } else { RequestState::AwaitingAdmin }
    }
}

impl fmt::Display for Office {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Supervisor(group) | Self::ItAdmin(group) => write!(f, "{}:{group}", self.word()),
            Self::Committee(name) => write!(f, "committee:{name}"),
            Self::Admin => f.write_str("admin"),
        }
    }
}
