//! Who may take an approval step.

use crate::access::{Actor, Mandate};
use crate::error::{Error, Result};
use crate::values::{Name, Office, UserId};

/// The people with a stake in a request.
pub struct Parties<'a> {
    pub filed_by: UserId,
    pub amended_by: Option<UserId>,
    pub owner: UserId,
    /// Who owns the grant, while an amendment would hand it over.
    pub holder: Option<UserId>,
    pub named: &'a [Name],
}

impl Parties<'_> {
    fn includes(&self, user: UserId) -> bool {
        [Some(self.filed_by), self.amended_by, Some(self.owner), self.holder].contains(&Some(user))
    }

    pub fn is_requester(&self, actor: &Actor) -> bool {
        self.includes(actor.id)
    }

    fn benefits(&self, actor: &Actor) -> bool {
        actor.id == self.owner || self.is_named(&actor.login)
    }

    fn is_named(&self, login: &str) -> bool {
        self.named.iter().any(|named| **named == *login)
    }

    /// Such a person takes no step but the supervisor's, and that only as the supervisor.
    fn has_stake(&self, user: UserId, login: &str) -> bool {
        self.includes(user) || self.is_named(login)
    }

    /// Whether this person may use `mandate` here. A stand-in is barred by their own stake, and by their approver's.
    pub fn admits(&self, user: UserId, login: &str, mandate: &Mandate) -> bool {
        let is_supervisor = mandate.office.is_supervisor();
        match &mandate.standing_in_for {
            None => is_supervisor || !self.has_stake(user, login),
            Some(away) => !self.has_stake(user, login) && (is_supervisor || !self.has_stake(away.id, &away.login)),
        }
    }

    /// The mandate by which `actor` decides on a request that waits for `office`.
    pub fn mandate<'a>(&self, actor: &'a Actor, office: &Office, escalated: bool) -> Result<&'a Mandate> {
        // Escalation never takes the supervisor's place: admins name a stand-in for that.
        let suits = |held: &Office| held == office || escalated && *held == Office::Admin && !office.is_supervisor();
        let mut held = actor.mandates.iter().filter(|mandate| suits(&mandate.office)).peekable();
        if held.peek().is_some() {
            let barred = || {
                Error::forbidden(
                    "You filed this, own it or are named in it, so another admin or approver has to decide.",
                )
            };
            return held.find(|mandate| self.admits(actor.id, &actor.login, mandate)).ok_or_else(barred);
        }
        Err(match actor.is_admin() {
            true => Error::conflict(format!(
                "First, {} has to approve this. Until then no admin can act on it.",
                office.noun()
            )),
            false => Error::forbidden(format!("This waits for {}.", office.noun())),
        })
    }

    /// Whether the filer may grant at once what would otherwise wait for `offices`.
    pub fn check_direct_grant(&self, actor: &Actor, offices: &[Office]) -> Result<()> {
        actor.require_admin()?;
        let refusal = match offices.iter().find(|office| **office != Office::Admin) {
            Some(office) => format!("First, {} has to approve this, so it cannot be granted directly.", office.noun()),
            None if self.benefits(actor) => {
                "You cannot grant directly what you own or are named in. File it for another admin.".into()
            }
            None => return Ok(()),
        };
        Err(Error::invalid("direct", refusal))
    }
}
