//! The approval steps of each kind, and who may take them.

use crate::access::{Actor, require};
use crate::error::{Error, Result};
use crate::values::{GroupId, Kind, Name, RequestState, UserId};

pub fn first_step(kind: Kind) -> RequestState {
    match kind {
        Kind::Exception => RequestState::AwaitingSupervisor,
        Kind::Reservation | Kind::Boost => RequestState::AwaitingAdmin,
    }
}

pub fn step_after(step: RequestState) -> RequestState {
    match step {
        RequestState::AwaitingSupervisor => RequestState::AwaitingAdmin,
        _ => RequestState::Approved,
    }
}

/// The people with a stake in a request.
pub struct Parties<'a> {
    pub group: GroupId,
    pub filed_by: UserId,
    pub owner: UserId,
    pub named: &'a [Name],
}

impl Parties<'_> {
    pub fn is_requester(&self, actor: &Actor) -> bool {
        actor.id == self.filed_by || actor.id == self.owner
    }

    fn benefits(&self, user: UserId, login: &str) -> bool {
        user == self.owner || self.named.iter().any(|named| **named == *login)
    }

    /// Such a person decides nothing after the supervisor's step.
    pub fn has_stake(&self, user: UserId, login: &str) -> bool {
        user == self.filed_by || self.benefits(user, login)
    }

    /// Whether `actor` may approve, reject or return a request that is at `step`.
    pub fn check_decider(&self, actor: &Actor, step: RequestState) -> Result<()> {
        let supervises = actor.supervises(self.group);
        require(supervises || actor.is_admin(), "Only the group's supervisors and site admins decide on requests.")?;
        match step {
            RequestState::AwaitingSupervisor if supervises => Ok(()),
            RequestState::AwaitingSupervisor => {
                Err(Error::conflict("The group's supervisor has to approve this before an admin can act on it."))
            }
            RequestState::AwaitingAdmin if actor.is_admin() => require(
                !self.has_stake(actor.id, &actor.login),
                "You filed this, own it or are named in it, so another admin has to decide.",
            ),
            _ => Err(Error::forbidden("This is not yours to decide now.")),
        }
    }

    /// Whether the filer may grant at once what would otherwise wait at `step`.
    pub fn check_direct_grant(&self, actor: &Actor, step: RequestState) -> Result<()> {
        actor.require_admin()?;
        if step != RequestState::AwaitingAdmin {
            return Err(Error::invalid(
                "direct",
                "The group's supervisor has to approve this first, so it cannot be granted directly.",
            ));
        }
        if self.benefits(actor.id, &actor.login) {
            return Err(Error::invalid(
                "direct",
                "You cannot grant directly what you own or are named in. File it for another admin.",
            ));
        }
        Ok(())
    }
}
