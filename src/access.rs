//! Who is acting, and the roles that operations check.

use chrono_tz::Tz;
use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};
use crate::values::{GroupId, Office, Time, UserId};

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, sqlx::Type)]
#[serde(rename_all = "snake_case")]
#[sqlx(type_name = "site_role", rename_all = "snake_case")]
pub enum SiteRole {
    #[default]
    User,
    Admin,
    /// Reads everything and changes nothing.
    Auditor,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, sqlx::Type)]
#[serde(rename_all = "snake_case")]
#[sqlx(type_name = "group_role", rename_all = "snake_case")]
pub enum GroupRole {
    #[default]
    Member,
    Supervisor,
    ItAdmin,
}

impl SiteRole {
    pub fn label(self) -> &'static str {
        match self {
            Self::User => "User",
            Self::Admin => "Admin",
            Self::Auditor => "Auditor",
        }
    }
}

impl GroupRole {
    pub fn label(self) -> &'static str {
        match self {
            Self::Member => "Member",
            Self::Supervisor => "Supervisor",
            Self::ItAdmin => "IT admin",
        }
    }
}

/// A person, with what makes them an approver.
#[derive(Clone, Debug, Deserialize)]
pub struct Approver {
    pub id: UserId,
    pub login: String,
    pub name: String,
    pub site_role: SiteRole,
    pub groups: Vec<(GroupId, GroupRole)>,
}

/// The right to take the approval steps of an office.
#[derive(Clone, Debug)]
pub struct Mandate {
    pub office: Office,
    pub standing_in_for: Option<Approver>,
}

#[derive(Clone, Debug)]
pub struct Actor {
    pub id: UserId,
    pub login: String,
    pub name: String,
    pub site_role: SiteRole,
    pub groups: Vec<(GroupId, GroupRole)>,
    /// Their own first.
    pub mandates: Vec<Mandate>,
    /// The zone in which this person types and reads times.
    pub zone: Tz,
    /// The API token that they act through, if any.
    pub token: Option<Credential>,
}

#[derive(Clone, Copy, Debug, Serialize)]
pub struct Credential {
    pub id: i64,
    pub expires_at: Time,
    pub read_only: bool,
}

/// No user has this id.
const CONSOLE: UserId = UserId(0);

impl Actor {
    /// Whoever runs `berth` on the server. They hold the database, so they count as an admin.
    pub fn console(zone: Tz) -> Self {
        let name = "Berth".to_owned();
        Self {
            id: CONSOLE,
            login: String::new(),
            name,
            site_role: SiteRole::Admin,
            groups: Vec::new(),
            mandates: Vec::new(),
            zone,
            token: None,
        }
    }

    pub fn user_id(&self) -> Option<UserId> {
        (self.id != CONSOLE).then_some(self.id)
    }

    pub fn is_admin(&self) -> bool {
        self.site_role == SiteRole::Admin
    }

    pub fn reads_all(&self) -> bool {
        self.site_role != SiteRole::User
    }

    pub fn may_write(&self) -> bool {
        self.site_role != SiteRole::Auditor
    }

    pub fn role_in(&self, group: GroupId) -> Option<GroupRole> {
        self.groups.iter().find(|(id, _)| *id == group).map(|(_, role)| *role)
    }

    pub fn sees(&self, group: GroupId) -> bool {
        self.reads_all() || self.role_in(group).is_some()
    }

    pub fn supervises(&self, group: GroupId) -> bool {
        self.may_write() && self.role_in(group) == Some(GroupRole::Supervisor)
    }

    /// A site admin, or the group's supervisor or IT admin.
    pub fn manages(&self, group: GroupId) -> bool {
        self.is_admin() || self.may_write() && self.role_in(group).is_some_and(|role| role != GroupRole::Member)
    }

    /// Whether any request could ever wait for this person.
    pub fn is_approver(&self) -> bool {
        !self.mandates.is_empty()
    }

    pub fn holds(&self, office: &Office) -> bool {
        self.mandates.iter().any(|mandate| mandate.office == *office)
    }

    pub fn group_ids(&self) -> Vec<i64> {
        self.groups.iter().map(|(id, _)| id.0).collect()
    }

    /// A read-only token acts only in a call that is harmless.
    pub fn for_call(self, is_harmless: bool) -> Result<Self> {
        require(is_harmless || self.token.is_some_and(|token| !token.read_only), "This token may only read.")?;
        Ok(self)
    }

    pub fn require_admin(&self) -> Result<()> {
        require(self.is_admin(), "Only a site admin can do this.")
    }

    pub fn require_reads_all(&self) -> Result<()> {
        require(self.reads_all(), "Only site admins and auditors can see this.")
    }

    pub fn require_write(&self) -> Result<()> {
        require(self.may_write(), "Auditors read everything and change nothing.")
    }

    pub fn require_manages(&self, group: GroupId) -> Result<()> {
        require(self.manages(group), "Only the group's supervisors and IT admins, and site admins, can do this.")
    }
}

pub fn require(allowed: bool, otherwise: &str) -> Result<()> {
    if allowed { Ok(()) } else { Err(Error::forbidden(otherwise)) }
}
