//! A request as a form or the API gives it, and reading its terms.

use chrono::TimeDelta;
use chrono_tz::Tz;
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::Request;
use crate::values::text::{given, grouped, list};
use crate::values::time::{self, Edge};
use crate::values::{AmountsInput, Ask, JobId, Kind, Name, Problems, Scope, Terms, Time, Typed};

const MOST_NAMED: usize = 1000;
pub(super) const FURTHEST_END: TimeDelta = TimeDelta::days(5 * 366);

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct RequestInput {
    pub kind: Option<Kind>,
    pub share: Option<String>,
    pub reason: Option<String>,
    pub owner: Option<String>,
    pub starts_at: Option<String>,
    pub ends_at: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub partition: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub nodes: Option<Typed>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub users: Option<Vec<String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub jobs: Option<Vec<Typed>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub level: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ceiling: Option<AmountsInput>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub per_member: Option<AmountsInput>,
}

/// What reading terms depends on.
pub(super) struct Reading<'a> {
    pub kind: Kind,
    pub owner: &'a Name,
    /// Lowest first.
    pub levels: &'a [Name],
    pub zone: Tz,
    pub now: Time,
}

impl Request {
    /// The input that would ask for `terms`; for a draft, what was typed.
    pub fn to_input(&self, terms: Option<&Terms>, zone: Tz) -> RequestInput {
        let mut input = self.draft.clone().unwrap_or_default();
        (input.kind, input.reason) = (Some(self.kind), Some(self.reason.clone()));
        (input.share, input.owner) = (Some(self.share.name.to_string()), Some(self.owner.login.to_string()));
        let Some(terms) = terms else { return input };
        input.starts_at = terms.starts_at.map(|start| time::to_input(start, zone, Edge::Start));
        input.ends_at = Some(time::to_input(terms.ends_at, zone, Edge::End));
        match &terms.ask {
            Ask::Reservation { partition, nodes, users } => {
                (input.partition, input.nodes) = (Some(partition.to_string()), Some(Typed::of(nodes)));
                input.users = Some(users.iter().map(Name::to_string).collect());
            }
            Ask::Boost { jobs, level } => {
                input.jobs = (!jobs.is_empty()).then(|| jobs.iter().map(Typed::of).collect());
                input.level = Some(level.to_string());
            }
            Ask::Exception { scope: Scope::Ceiling, amounts } => input.ceiling = Some(amounts.into()),
            Ask::Exception { scope: Scope::PerMember, amounts } => input.per_member = Some(amounts.into()),
        }
        input
    }
}

impl RequestInput {
    /// Tells a repeat of this input from another.
    pub fn digest(&self) -> Vec<u8> {
        Sha256::digest(serde_json::json!(self).to_string()).to_vec()
    }

    pub(super) fn terms(&self, reading: &Reading, problems: &mut Problems) -> Option<Terms> {
        self.refuse_fields_of_other_kinds(reading.kind, problems);
        let ask = match reading.kind {
            Kind::Reservation => self.reservation(reading.owner, problems),
            Kind::Boost => self.boost(reading.levels, problems),
            Kind::Exception => self.exception(problems),
        };
        let starts_at = given(&self.starts_at).map(|text| time::parse(text, reading.zone, Edge::Start)).transpose();
        let starts_at = problems.check("starts_at", starts_at);
        let ends_at = given(&self.ends_at).ok_or_else(|| "Enter the date on which it ends.".to_owned());
        let ends_at = ends_at.and_then(|text| match time::parse(text, reading.zone, Edge::End)? {
            end if starts_at.flatten().is_some_and(|start| end <= start) => {
                Err("The end must be after the start.".into())
            }
            end if end <= reading.now => {
                Err(format!("The end must be in the future. It is now {}.", time::show(reading.now, reading.zone)))
            }
            end if end > reading.now + FURTHEST_END => Err("The end must be within five years.".into()),
            end => Ok(end),
        });
        Some(Terms { ends_at: problems.check("ends_at", ends_at)?, starts_at: starts_at?, ask: ask? })
    }

    fn refuse_fields_of_other_kinds(&self, kind: Kind, problems: &mut Problems) {
        let fields = [
            ("partition", self.partition.is_some(), Kind::Reservation),
            ("nodes", self.nodes.is_some(), Kind::Reservation),
            ("users", self.users.is_some(), Kind::Reservation),
            ("jobs", self.jobs.is_some(), Kind::Boost),
            ("level", self.level.is_some(), Kind::Boost),
            ("ceiling", self.ceiling.is_some(), Kind::Exception),
            ("per_member", self.per_member.is_some(), Kind::Exception),
        ];
        for (field, _, belongs_to) in fields.into_iter().filter(|(_, given, belongs_to)| *given && *belongs_to != kind)
        {
            problems.add(field, format!("Only the kind {} has this field.", belongs_to.word()));
        }
    }

    fn reservation(&self, owner: &Name, problems: &mut Problems) -> Option<Ask> {
        let partition = given(&self.partition).map_or(Err("Choose a partition.".into()), Name::parse);
        let partition = problems.check("partition", partition);
        let nodes = self.nodes.as_ref().and_then(|nodes| nodes.count().ok()).filter(|nodes| *nodes > 0);
        let nodes =
            problems.check("nodes", nodes.ok_or_else(|| "Enter how many nodes, as a whole number like 2.".into()));
        let users = match &self.users {
            None => Ok(vec![owner.clone()]),
            Some(users) => {
                named(users, "Choose at least one person who may use the nodes.", |login| Name::identifier(login))
            }
        };
        Some(Ask::Reservation { users: problems.check("users", users)?, partition: partition?, nodes: nodes? })
    }

    fn boost(&self, levels: &[Name], problems: &mut Problems) -> Option<Ask> {
        let jobs = match &self.jobs {
            None => Ok(Vec::new()),
            Some(jobs) => named(jobs, "Name at least one job, or boost all of them.", |job| JobId::parse(&job.0)),
        };
        let jobs = problems.check("jobs", jobs);
        let level =
            levels.iter().find(|level| given(&self.level).is_none_or(|asked| level.eq_ignore_ascii_case(asked)));
        let level = problems.check("level", level.cloned().ok_or_else(|| format!("The levels are {}.", list(levels))));
        Some(Ask::Boost { jobs: jobs?, level: level? })
    }

    fn exception(&self, problems: &mut Problems) -> Option<Ask> {
        let both = [(Scope::Ceiling, &self.ceiling), (Scope::PerMember, &self.per_member)];
        let present = both.iter().filter_map(|(scope, amounts)| Some((*scope, amounts.as_ref()?))).collect_vec();
        let filled = present.iter().filter(|(_, amounts)| **amounts != AmountsInput::default()).at_most_one();
        let Ok(filled) = filled else {
            problems.add("per_member", "Raise either the ceiling or your own limit. For both, file two requests.");
            return None;
        };
        let Some((scope, amounts)) = filled else {
            let scope = present.first().map_or(Scope::Ceiling, |(scope, _)| *scope);
            problems.add(scope.field(), "Enter the new total for at least one limit.");
            return None;
        };
        let before = problems.0.len();
        let amounts = amounts.check(scope.field(), problems);
        (problems.0.len() == before).then_some(Ask::Exception { scope: *scope, amounts })
    }
}

/// A list of people or jobs, sorted and without repeats.
fn named<T, U: Ord>(typed: &[T], if_empty: &str, parse: impl Fn(&T) -> Result<U, String>) -> Result<Vec<U>, String> {
    match typed.len() {
        0 => Err(if_empty.into()),
        1..=MOST_NAMED => typed.iter().map(parse).process_results(|items| items.sorted().dedup().collect()),
        _ => Err(format!("Name at most {}.", grouped(MOST_NAMED as u64))),
    }
}
