//! A request as a form or the API gives it, and reading its terms.

use std::collections::BTreeMap;

use chrono_tz::Tz;
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::Request;
use super::node_input::Inventory;
use super::series_input::WindowInput;
use crate::values::text::{given, grouped, list};
use crate::values::time::{self, Edge, FURTHEST_END};
use crate::values::{
    Action, AmountsInput, Ask, BudgetInput, JobId, Kind, Name, NodeAsk, Problems, Scope, Terms, Time, Typed,
};

const MOST_NAMED: usize = 1000;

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
    pub gpus: Option<Typed>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cores: Option<Typed>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub node_type: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub node_names: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub whole_cluster: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub repeat: Option<String>,
    /// This and `moves` name an occurrence by the day for which it is planned.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub skip: Option<Vec<String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub moves: Option<BTreeMap<String, WindowInput>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub users: Option<Vec<String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub raise_limits: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub jobs: Option<Vec<Typed>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub level: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ceiling: Option<AmountsInput>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub per_member: Option<AmountsInput>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub action: Option<Action>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub group: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cluster: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub account: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub qos: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub parent: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub priority_factor: Option<Typed>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub entitlement: Option<AmountsInput>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub budget: Option<BudgetInput>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub members: Option<Vec<String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub add_members: Option<Vec<String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub remove_members: Option<Vec<String>>,
    /// To the site's questions, by their ids.
    pub answers: BTreeMap<String, Typed>,
    /// The ids of uploaded files. They are no part of what makes one filing a repeat of another.
    #[serde(skip_serializing)]
    pub attachments: Vec<i64>,
    /// An admin's reason to go against the site's rules.
    #[serde(rename = "override", skip_serializing_if = "Option::is_none")]
    pub overrule: Option<String>,
}

/// What reading terms depends on.
pub(super) struct Reading<'a> {
    pub kind: Kind,
    pub owner: &'a Name,
    pub members: &'a [Name],
    /// Lowest first.
    pub levels: &'a [Name],
    /// For a reservation.
    pub inventory: Option<&'a Inventory<'a>>,
    /// The terms that this edits.
    pub previous: Option<&'a Terms>,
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
        input.ends_at = (terms.ends_at != time::NEVER).then(|| time::to_input(terms.ends_at, zone, Edge::End));
        let answered = self.answers.iter().filter(|answer| !answer.text.is_empty());
        input.answers = answered.map(|answer| (answer.question.id.to_string(), Typed::of(&answer.text))).collect();
        match &terms.ask {
            Ask::Allocation(allocation) => {
                input.fill_allocation(allocation);
                if allocation.action == Action::New {
                    (input.group, input.cluster) =
                        (Some(self.share.group.clone()), Some(self.share.cluster.to_string()));
                }
            }
            Ask::Reservation(ask) => {
                input.fill_nodes(ask);
                ask.series.iter().for_each(|series| input.fill_series(series, zone));
                input.raise_limits = ask.raise_limits.then_some(true);
                input.users = Some(ask.users.iter().map(Name::to_string).collect());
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
            Kind::Reservation => self.reservation(reading, problems),
            Kind::Boost => self.boost(reading.levels, problems),
            Kind::Exception => self.exception(problems),
            Kind::Allocation => self.allocation(reading.members, problems),
        };
        if self.action.is_some_and(|action| action != Action::New) && given(&self.starts_at).is_some() {
            problems.add("starts_at", "This takes effect on approval. Only a new share has a start of its own.");
        }
        if self.action.is_some_and(Action::is_permanent) && given(&self.ends_at).is_none() {
            return Some(Terms { starts_at: None, ends_at: time::NEVER, ask: ask?, links: Vec::new() });
        }
        let starts_at = given(&self.starts_at).map(|text| time::parse(text, reading.zone, Edge::Start)).transpose();
        let starts_at = problems.check("starts_at", starts_at);
        let repeats = reading.kind == Kind::Reservation && given(&self.repeat).is_some();
        let ends_at = given(&self.ends_at).ok_or_else(|| "Enter the date on which it ends.".to_owned());
        let ends_at = ends_at.and_then(|text| match time::parse(text, reading.zone, Edge::End)? {
            end if starts_at.flatten().is_some_and(|start| end <= start) => {
                Err("The end must be after the start.".into())
            }
            end if end <= reading.now && !repeats => {
                Err(format!("The end must be in the future. It is now {}.", time::show(reading.now, reading.zone)))
            }
            end if end > reading.now + FURTHEST_END => Err("The end must be within five years.".into()),
            end => Ok(end),
        });
        let (ends_at, starts_at) = (problems.check("ends_at", ends_at)?, starts_at?);
        if !repeats {
            let is_left_over = reading.previous.is_some_and(|terms| terms.ask.series().is_some());
            if !is_left_over && (self.skip.iter().flatten().count() + self.moves.iter().flatten().count()) > 0 {
                problems.add("repeat", "Only a reservation that repeats has occurrences to skip or move.");
            }
            return Some(Terms { ends_at, starts_at, ask: ask?, links: Vec::new() });
        }
        let series = self.series(reading, starts_at, ends_at, problems)?;
        let (span, ask) = (series.span()?, NodeAsk { series: Some(series), ..ask?.nodes()?.clone() });
        Some(Terms {
            starts_at: Some(span.starts_at),
            ends_at: span.ends_at,
            ask: Ask::Reservation(ask),
            links: Vec::new(),
        })
    }

    fn refuse_fields_of_other_kinds(&self, kind: Kind, problems: &mut Problems) {
        let own = match kind {
            Kind::Reservation => {
                "partition nodes gpus cores node_type node_names whole_cluster users raise_limits repeat skip moves"
            }
            Kind::Boost => "jobs level",
            Kind::Exception => "ceiling per_member",
            Kind::Allocation => {
                "action name account qos parent priority_factor entitlement ceiling per_member budget members add_members remove_members"
            }
        };
        let known = "kind share group cluster reason owner starts_at ends_at answers override"
            .split(' ')
            .chain(own.split(' '))
            .collect_vec();
        for field in serde_json::json!(self)
            .as_object()
            .into_iter()
            .flat_map(|fields| fields.keys())
            .filter(|field| !known.contains(&field.as_str()))
        {
            problems.add(field, format!("The kind {} does not have this field.", kind.word()));
        }
    }

    fn reservation(&self, reading: &Reading, problems: &mut Problems) -> Option<Ask> {
        let ask = self.node_ask(reading.inventory?, problems);
        let users = match &self.users {
            None => Ok(vec![reading.owner.clone()]),
            Some(users) => {
                named(users, "Choose at least one person who may use the nodes.", |login| Name::identifier(login))
            }
        };
        let users = problems.check("users", users)?;
        Some(Ask::Reservation(NodeAsk { users, raise_limits: self.raise_limits == Some(true), ..ask? }))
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
        let changes = amounts.changes(scope.field(), problems);
        for (resource, _) in changes.iter().filter(|(_, amount)| amount.is_none()) {
            problems.add(
                &format!("{}.{}", scope.field(), resource.field()),
                "An exception raises a limit to a number. Enter one, or leave this out.",
            );
        }
        let amounts = changes.into_iter().filter_map(|(resource, amount)| Some((resource, amount?))).collect();
        (problems.0.len() == before).then_some(Ask::Exception { scope: *scope, amounts })
    }
}

/// A list of people or jobs, sorted and without repeats.
pub(super) fn named<T, U: Ord>(
    typed: &[T],
    if_empty: &str,
    parse: impl Fn(&T) -> Result<U, String>,
) -> Result<Vec<U>, String> {
    match typed.len() {
        0 => Err(if_empty.into()),
        1..=MOST_NAMED => typed.iter().map(parse).process_results(|items| items.sorted().dedup().collect()),
        _ => Err(format!("Name at most {}.", grouped(MOST_NAMED as u64))),
    }
}
