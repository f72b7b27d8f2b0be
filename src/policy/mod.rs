//! The site's rules: who may ask for what, who must approve, and what they are asked. Pure.

mod approval;
mod conditions;
mod narrowing;
mod questions;
mod rules;
mod span;
mod week;
mod wording;

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, ensure};
pub use approval::Parties;
use chrono::NaiveDate;
use chrono_tz::Tz;
pub use conditions::{Case, Earlier, Event};
use itertools::Itertools;
pub use narrowing::check_narrower;
pub use questions::{Answer, AnswerType, Question, read_answers, require_answers};
pub use rules::{ApproverRole, IdleRule, Provisions, Rule, Ruling};
use serde::Deserialize;
pub use span::{Calendar, Span};

use crate::values::{Kind, Name};

#[derive(Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Policy {
    /// The site's own words, in Markdown.
    pub text: String,
    #[serde(deserialize_with = "span::dates")]
    pub holidays: BTreeSet<NaiveDate>,
    /// Each committee's members, by portal login. Any one of them decides for it.
    pub committees: BTreeMap<String, Vec<Name>>,
    /// How long a request waits between reminders to its approvers, and until admins are told.
    pub remind_after: Span,
    pub escalate_after: Span,
    pub recheck_entitlement_after: Span,
    /// How many violations in a year prompt admins to restrict someone.
    pub restrict_after: std::num::NonZeroU32,
    #[serde(rename = "rule")]
    pub rules: Vec<Rule>,
    #[serde(rename = "question")]
    pub questions: Vec<Question>,
}

impl Default for Policy {
    fn default() -> Self {
        Self {
            text: String::new(),
            holidays: BTreeSet::new(),
            committees: BTreeMap::new(),
            remind_after: Span::business_days(2),
            escalate_after: Span::business_days(5),
            recheck_entitlement_after: Span::months(12),
            restrict_after: const { std::num::NonZeroU32::new(3).expect("above 0") },
            rules: Vec::new(),
            questions: Vec::new(),
        }
    }
}

impl Policy {
    pub fn calendar(&self, zone: Tz) -> Calendar<'_> {
        Calendar { zone, holidays: &self.holidays }
    }

    pub fn questions_for(&self, kind: Kind) -> Vec<Question> {
        self.questions.iter().filter(|question| question.kind.is_none_or(|own| own == kind)).cloned().collect()
    }

    pub fn committees_of<'a>(&'a self, login: &'a str) -> impl Iterator<Item = &'a String> {
        let sits_on = move |members: &[Name]| members.iter().any(|member| member.eq_ignore_ascii_case(login));
        self.committees.iter().filter(move |(_, members)| sits_on(members)).map(|(name, _)| name)
    }

    fn conditions(&self) -> impl Iterator<Item = &conditions::Conditions> {
        let of_questions = self.questions.iter().filter_map(|question| question.required_when.as_ref());
        self.rules.iter().map(|rule| &rule.when).chain(of_questions)
    }

    pub fn keeps_default_approvers(&self) -> bool {
        self.rules.iter().all(|rule| rule.approvers.is_none())
    }

    /// Whether any condition depends on other requests or on a budget.
    pub fn looks_beyond_the_request(&self) -> bool {
        self.conditions().any(conditions::Conditions::looks_beyond_the_request)
    }

    /// The shares, groups and partitions that conditions name, each with what it is.
    pub fn names(&self) -> Vec<(&'static str, &str)> {
        self.conditions().flat_map(conditions::Conditions::names).unique().collect()
    }

    /// What the shape of the settings alone cannot rule out.
    pub fn check(&self, clusters: &[&str]) -> anyhow::Result<()> {
        for (name, members) in &self.committees {
            ensure!(
                matches!(ApproverRole::from(name.clone()), ApproverRole::Committee(_)),
                "a committee cannot be called {name}"
            );
            ensure!(!members.is_empty(), "the committee {name} has no members");
        }
        for (number, rule) in (1..).zip(&self.rules) {
            rule.check(self).with_context(|| format!("in [[policy.rule]] number {number}"))?;
        }
        for question in &self.questions {
            question.check().with_context(|| format!("in the question {}", question.id))?;
        }
        let repeated = Kind::ALL
            .into_iter()
            .find_map(|kind| self.questions_for(kind).into_iter().map(|question| question.id).duplicates().next());
        ensure!(repeated.is_none(), "two questions have the id {}", repeated.iter().join(""));
        self.conditions().try_for_each(|conditions| conditions.check(clusters, &self.questions))?;
        ensure!(
            ![self.remind_after, self.escalate_after].iter().any(Span::is_zero),
            "remind_after and escalate_after must be above 0"
        );
        Ok(())
    }
}
