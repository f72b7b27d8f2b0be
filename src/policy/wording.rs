//! The rules in words, for the policy page.

use std::fmt::Display;

use itertools::Itertools;

use super::conditions::{Conditions, Event, Per, Period, Range};
use super::{ApproverRole, IdleRule, Provisions, Rule};
use crate::values::GroupId;
use crate::values::text::{grouped, list};

fn bounds<T, D: Display>(range: &Option<Range<T>>, show: impl Fn(&T) -> D) -> Option<String> {
    let Range { above, below } = range.as_ref()?;
    let words = [("more than", above), ("less than", below)];
    Some(words.into_iter().filter_map(|(word, bound)| Some(format!("{word} {}", show(bound.as_ref()?)))).join(" and "))
}

impl Conditions {
    /// "Reservations with less than 60 hours of notice".
    pub fn in_words(&self) -> String {
        let kind = self.kind.map_or("request", |kind| kind.word());
        let what = self.action.map_or(kind.into(), |action| action.label().to_lowercase());
        let subject = match self.event {
            None => format!("Any {what}"),
            Some(Event::File) => format!("Filing any {what}"),
            Some(Event::Amend) => format!("Amending any {what}"),
            Some(Event::End) => format!("Ending or shrinking any {what}"),
        };
        let any =
            |lead: &str, names: Vec<String>| (!names.is_empty()).then(|| format!("{lead} {}", names.join(" or ")));
        let slots = |slots: &[_]| slots.iter().map(ToString::to_string).collect();
        let number = |range, phrase: &str| {
            let show = |bound: &f64| if bound.fract() == 0.0 { grouped(*bound as u64) } else { bound.to_string() };
            bounds(range, show).map(|bounds| phrase.replace('_', &bounds))
        };
        let length =
            |range, phrase: &str| bounds(range, |span: &super::Span| *span).map(|bounds| phrase.replace('_', &bounds));
        let count = self.count.as_ref().map(|count| {
            let per = match count.per {
                Per::Person => "person",
                Per::Share => "share",
                Per::Group => "group",
            };
            let within = count.within.map_or("at a time", |period| match period {
                Period::Month => "in a calendar month",
                Period::Quarter => "in a quarter",
                Period::Year => "in a calendar year",
            });
            format!("beyond {} per {per} {within}", count.above)
        });
        let phrases = [
            any("on", self.cluster.clone()),
            any("of", self.group.clone()),
            any("in the share", self.share.clone()),
            any("in the partition", self.partition.clone()),
            any("in a partition other than", self.partition_not.clone()),
            any("at the level", self.level.clone()),
            number(&self.nodes, "for _ nodes"),
            number(&self.occurrences, "with _ occurrences"),
            number(&self.cores, "for _ cores"),
            number(&self.gpus, "for _ GPUs"),
            number(&self.core_hours, "of _ core-hours"),
            number(&self.gpu_hours, "of _ GPU-hours"),
            number(&self.core_hours_left, "with _ core-hours left in the budget"),
            number(&self.gpu_hours_left, "with _ GPU-hours left in the budget"),
            number(&self.reserved_percent, "with which _% of the cluster is reserved"),
            number(&self.own_reserved_percent, "with which its owner holds _% of the cluster"),
            length(&self.length, "lasting _"),
            length(&self.notice, "starting _ ahead"),
            length(&self.extension, "extended by _"),
            length(&self.time_left, "extended with _ left"),
            any("not within", slots(&self.outside)),
            any("not starting within", slots(&self.starts_outside)),
            count,
        ];
        let answers = self.answers.iter().map(|(id, answer)| format!("answering “{answer}” to {id}"));
        format!("{subject} {}", phrases.into_iter().flatten().chain(answers).join(", ")).trim_end().to_owned()
    }
}

impl ApproverRole {
    /// "the supervisor, then an admin".
    pub fn chain_in_words(chain: &[Self]) -> String {
        chain.iter().map(|approver| approver.office(GroupId(0)).noun()).join(", then ")
    }
}

impl Provisions {
    pub fn in_words(&self) -> Vec<String> {
        let idle = |IdleRule { below_percent, after }| {
            format!("If under {below_percent}% of its nodes have a job for {after}, the idle ones are given back.")
        };
        let sentences = [
            self.charge.map(|factor| format!("It is charged to the budget at {factor} times its hours, used or not.")),
            self.release_idle.map(idle),
            self.remind
                .as_ref()
                .filter(|spans| !spans.is_empty())
                .map(|spans| format!("Reminders go out {} before the end.", list(spans))),
        ];
        sentences.into_iter().flatten().collect()
    }
}

impl Rule {
    pub fn outcomes_in_words(&self) -> Vec<String> {
        let chain = |chain: &Vec<ApproverRole>| match chain.is_empty() {
            true if self.when.occurrences.is_none()
                && self.when.kind.is_none_or(|kind| kind == crate::values::Kind::Reservation) =>
            {
                "Approved at once, unless it repeats.".to_owned()
            }
            true => "Approved at once.".to_owned(),
            false => format!("Decided by {}.", ApproverRole::chain_in_words(chain)),
        };
        let sentences = [
            self.refuse.as_ref().map(|message| format!("Refused: {message}")),
            self.advise.as_ref().map(|message| format!("Advice: {message}")),
            self.approvers.as_ref().map(chain),
            self.add_approver
                .as_ref()
                .map(|approver| format!("Also decided by {}.", approver.office(GroupId(0)).noun())),
        ];
        let provisions =
            Provisions { charge: self.charge, remind: self.remind.clone(), release_idle: self.release_idle };
        sentences.into_iter().flatten().chain(provisions.in_words()).collect()
    }
}
