//! A rule is conditions and outcomes. Every rule whose conditions hold has its say; on one point, the last one wins.

use anyhow::ensure;
use chrono_tz::Tz;
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::conditions::{Case, Conditions, Event};
use super::{Policy, Span};
use crate::values::{GroupId, Kind, Office, Time};

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Rule {
    #[serde(default)]
    pub when: Conditions,
    pub advise: Option<String>,
    pub refuse: Option<String>,
    /// Replaces the approval steps. With none, the request is approved at once.
    pub approvers: Option<Vec<ApproverRole>>,
    pub add_approver: Option<ApproverRole>,
    pub charge: Option<f64>,
    pub remind: Option<Vec<Span>>,
    pub release_idle: Option<IdleRule>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Deserialize)]
#[serde(from = "String")]
pub enum ApproverRole {
    Supervisor,
    ItAdmin,
    Admin,
    Committee(String),
}

impl From<String> for ApproverRole {
    fn from(word: String) -> Self {
        match word.as_str() {
            "supervisor" => Self::Supervisor,
            "it_admin" => Self::ItAdmin,
            "admin" => Self::Admin,
            _ => Self::Committee(word),
        }
    }
}

impl ApproverRole {
    pub fn defaults(kind: Kind) -> Vec<Self> {
        match kind {
            Kind::Reservation | Kind::Boost => vec![Self::Admin],
            Kind::Exception | Kind::Allocation => vec![Self::Supervisor, Self::Admin],
        }
    }

    pub fn office(&self, group: GroupId) -> Office {
        match self {
            Self::Supervisor => Office::Supervisor(group),
            Self::ItAdmin => Office::ItAdmin(group),
            Self::Admin => Office::Admin,
            Self::Committee(name) => Office::Committee(name.clone()),
        }
    }
}

/// Idle nodes go back once fewer than this share of a reservation's nodes have had a job for this long.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct IdleRule {
    pub below_percent: u8,
    pub after: Span,
}

/// What the rules attach to a grant.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Provisions {
    /// A reservation costs its share's budget this many times its hours, used or not.
    pub charge: Option<f64>,
    /// How long before the end its holders are reminded.
    pub remind: Option<Vec<Span>>,
    pub release_idle: Option<IdleRule>,
}

#[derive(Default)]
pub struct Ruling {
    /// Each with the field at which to show it.
    pub refusals: Vec<(&'static str, String)>,
    pub advice: Vec<String>,
    pub approvers: Vec<ApproverRole>,
    pub provisions: Provisions,
}

impl Ruling {
    /// The stricter of two rulings on parts of one request.
    pub fn and(self, other: Self) -> Self {
        let (ours, theirs) = (self.provisions, other.provisions);
        Self {
            refusals: self.refusals.into_iter().chain(other.refusals).unique().collect(),
            advice: self.advice.into_iter().chain(other.advice).unique().collect(),
            approvers: self.approvers.into_iter().chain(other.approvers).unique().collect(),
            provisions: Provisions {
                charge: ours.charge.into_iter().chain(theirs.charge).reduce(f64::max),
                remind: ours.remind.or(theirs.remind),
                release_idle: ours.release_idle.or(theirs.release_idle),
            },
        }
    }
}

/// `case` once for each of its partitions.
fn by_partition<'a>(case: &Case<'a>) -> impl Iterator<Item = Case<'a>> {
    let further = case.ask.nodes().into_iter().flat_map(|ask| ask.partitions.iter().skip(1));
    [case.clone()].into_iter().chain(further.map(|name| Case { partition: Some(name), ..case.clone() }))
}

impl Policy {
    pub fn judge(&self, case: &Case, zone: Tz) -> Ruling {
        by_partition(case).map(|case| self.judge_part(&case, zone)).fold(Ruling::default(), Ruling::and)
    }

    /// The first later start that the rules which refuse `case` might allow. `release` is the next end of any reservation.
    pub fn next_chance(&self, case: &Case, release: Option<Time>, zone: Tz) -> Option<Time> {
        let (calendar, mut chance) = (self.calendar(zone), case.window.starts_at);
        for case in by_partition(case) {
            for rule in self.rules.iter().filter(|rule| rule.refuse.is_some() && rule.when.hold(&case, calendar)) {
                chance = chance.max(rule.when.next_change(&case, release, calendar)?);
            }
        }
        Some(chance)
    }

    fn judge_part(&self, case: &Case, zone: Tz) -> Ruling {
        let mut ruling = Ruling { approvers: ApproverRole::defaults(case.ask.kind()), ..Ruling::default() };
        let mut added = Vec::new();
        for rule in self.rules.iter().filter(|rule| rule.when.hold(case, self.calendar(zone))) {
            ruling.refusals.extend(rule.refuse.clone().map(|message| (rule.when.field(), message)));
            ruling.advice.extend(rule.advise.clone());
            // A rule for one short reservation must not wave through two hundred of them, so it can only add steps.
            let only_adds = case.ask.series().is_some() && rule.when.occurrences.is_none();
            if let Some(steps) = &rule.approvers {
                let kept = ruling.approvers.into_iter().filter(|_| only_adds);
                ruling.approvers = steps.iter().cloned().chain(kept).collect();
            }
            added.extend(rule.add_approver.clone());
            let Provisions { charge, remind, release_idle } = ruling.provisions;
            ruling.provisions = Provisions {
                charge: rule.charge.or(charge),
                remind: rule.remind.clone().or(remind),
                release_idle: rule.release_idle.or(release_idle),
            };
        }
        ruling.approvers = ruling.approvers.into_iter().chain(added).unique().collect();
        ruling
    }
}

impl Rule {
    pub(super) fn check(&self, policy: &Policy) -> anyhow::Result<()> {
        let steps = self.approvers.iter().flatten();
        for approver in steps.clone().chain(&self.add_approver) {
            if let ApproverRole::Committee(name) = approver {
                ensure!(
                    policy.committees.contains_key(name),
                    "{name} is not supervisor, it_admin, admin or one of policy.committees"
                );
            }
        }
        ensure!(
            steps.skip(1).all(|approver| *approver != ApproverRole::Supervisor),
            "the supervisor has to be the first approver"
        );
        let is_for_reservations = self.charge.is_some() || self.release_idle.is_some();
        let shapes_the_grant =
            is_for_reservations || self.approvers.is_some() || self.add_approver.is_some() || self.remind.is_some();
        ensure!(
            shapes_the_grant || self.advise.is_some() || self.refuse.is_some(),
            "it has no outcome, such as refuse, advise or approvers"
        );
        ensure!(
            !shapes_the_grant || self.when.event != Some(Event::End),
            "with event = \"end\" a rule can only refuse or advise"
        );
        ensure!(
            !is_for_reservations || self.when.kind == Some(Kind::Reservation),
            "charge and release_idle need kind = \"reservation\""
        );
        ensure!(self.charge.is_none_or(|charge| (0.0..=100.0).contains(&charge)), "charge must be from 0 to 100");
        ensure!(
            self.release_idle.is_none_or(|idle| (1..=100).contains(&idle.below_percent)),
            "below_percent must be from 1 to 100"
        );
        Ok(())
    }
}
