//! Berth's rules, stated apart from its code. Time is in whole hours.

use std::collections::BTreeSet;

pub type Login = &'static str;
pub const STUDENTS: [Login; 2] = ["carol", "dave"];
pub const CORES_EACH: u64 = 48;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Ceiling,
    PerMember,
    Boost,
    Reservation,
}

#[derive(Clone, Copy, Debug)]
pub struct Terms {
    /// GPUs, cores, points or nodes.
    pub amount: u64,
    pub starts: i64,
    pub ends: i64,
}

#[derive(Clone, Copy, Debug)]
pub struct Waiting {
    pub terms: Terms,
    pub needs_supervisor: bool,
}

#[derive(Clone, Debug)]
pub struct Request {
    pub id: i64,
    pub kind: Kind,
    pub filer: Login,
    pub owner: Login,
    pub users: Vec<Login>,
    pub revision: i64,
    pub waiting: Option<Waiting>,
    pub grant: Option<Terms>,
    pub is_ended_early: bool,
    pub is_deleted_by_hand: bool,
}

#[derive(Debug)]
pub struct Rules {
    pub hour: i64,
    pub members: BTreeSet<Login>,
    pub standing_gpus: u64,
    pub requests: Vec<Request>,
}

impl Request {
    pub fn grant_state(&self, hour: i64) -> Option<&'static str> {
        self.grant.map(|terms| match () {
            () if self.is_ended_early || terms.ends <= hour => "ended",
            () if hour < terms.starts => "scheduled",
            () => "active",
        })
    }

    pub fn live(&self, hour: i64) -> Option<Terms> {
        self.grant.filter(|_| self.grant_state(hour) != Some("ended"))
    }

    pub fn active(&self, hour: i64) -> Option<Terms> {
        self.grant.filter(|_| self.grant_state(hour) == Some("active"))
    }

    /// Asking for no more than the grant has takes effect at once. Anything else starts the approvals again.
    pub fn ask(&mut self, terms: Terms) {
        let is_less = self.grant.is_some_and(|grant| terms.amount <= grant.amount && terms.ends <= grant.ends);
        let needs_supervisor = matches!(self.kind, Kind::Ceiling | Kind::PerMember);
        self.waiting = (!is_less).then_some(Waiting { terms, needs_supervisor });
        self.grant = if is_less { Some(terms) } else { self.grant };
    }

    pub fn approve(&mut self, terms: Terms) {
        match self.waiting.take() {
            Some(Waiting { needs_supervisor: true, .. }) => {
                self.waiting = Some(Waiting { terms, needs_supervisor: false })
            }
            _ => self.grant = Some(terms),
        }
    }
}

impl Rules {
    /// Why an approval has to be refused.
    pub fn objection(&self, request: &Request, by: Login, revision: i64, granted: Terms) -> Option<&'static str> {
        let Some(Waiting { terms, needs_supervisor }) = request.waiting else { return Some("nothing waits") };
        let approvers: &[Login] = if needs_supervisor { &["alice"] } else { &["ada", "otto"] };
        let objections = [
            (!approvers.contains(&by), "it is not their step"),
            (by == request.filer, "they filed it"),
            (revision != request.revision, "it has been edited"),
            (granted.amount > terms.amount || granted.ends > terms.ends, "that is more than was asked"),
            (granted.ends <= self.hour, "its window has passed"),
            (request.grant_state(self.hour) == Some("ended"), "its grant has ended"),
            (!self.members.contains(request.owner), "its owner has left"),
        ];
        objections.into_iter().find_map(|(holds, why)| holds.then_some(why))
    }

    pub fn leave(&mut self, login: Login) {
        self.members.remove(login);
        let held = self.requests.iter_mut().filter(|request| request.owner == login && request.grant.is_some());
        held.for_each(|request| request.is_ended_early = true);
    }

    pub fn active(&self, kind: Kind) -> impl Iterator<Item = (&Request, Terms)> {
        let of_kind = self.requests.iter().filter(move |request| request.kind == kind);
        of_kind.filter_map(|request| Some((request, request.active(self.hour)?)))
    }

    /// The highest wins, and nothing lowers the standing value.
    pub fn wanted(&self, kind: Kind, login: Login) -> u64 {
        let standing = match kind {
            Kind::Ceiling => self.standing_gpus,
            Kind::PerMember => CORES_EACH,
            Kind::Boost | Kind::Reservation => 0,
        };
        let theirs = self.active(kind).filter(|(request, _)| kind == Kind::Ceiling || request.owner == login);
        theirs.map(|(_, terms)| terms.amount).fold(standing, u64::max)
    }
}
