//! When a rule applies. All of its conditions have to hold.

use std::collections::BTreeMap;

use anyhow::ensure;
use chrono::{Datelike, DurationRound, TimeDelta};
use serde::{Deserialize, Deserializer, Serialize};

use super::week::WeeklySlot;
use super::{Answer, Calendar, Question, Span};
use crate::values::{Action, Amounts, Ask, Hours, Kind, Resource, Time, Window, time};

const FORM_TIME: TimeDelta = TimeDelta::minutes(15);

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Event {
    File,
    /// Asking for more, or for something else, than a live grant has.
    Amend,
    /// Ending a grant early, or giving part of it back.
    End,
}

/// What is judged.
#[derive(Clone)]
pub struct Case<'a> {
    pub event: Event,
    pub ask: &'a Ask,
    pub cluster: &'a str,
    pub share: &'a str,
    pub group: &'a str,
    /// A reservation is judged once for each partition that it has nodes in.
    pub partition: Option<&'a str>,
    /// Notice counts from here.
    pub asked_at: Time,
    pub now: Time,
    pub window: Window,
    /// The end of the grant that this amends.
    pub granted_end: Option<Time>,
    /// The reserved hardware, or the limits asked for.
    pub size: &'a Amounts,
    /// The cost of a reservation, or the budget asked for.
    pub hours: Hours,
    /// What is left of the share's budget: core-hours, then GPU-hours.
    pub balance: [Option<f64>; 2],
    /// The most of the cluster's nodes reserved at once in the window, with this one: by anyone, then by its owner.
    pub reserved_percent: Option<[f64; 2]>,
    pub earlier: &'a [Earlier],
    pub answers: &'a [Answer],
}

/// Another request of the same kind that was granted or still waits.
pub struct Earlier {
    pub same_owner: bool,
    pub same_share: bool,
    pub same_group: bool,
    pub starts_at: Time,
    pub is_live: bool,
}

/// Both bounds are strict.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Range<T> {
    pub above: Option<T>,
    pub below: Option<T>,
}

impl<T> Range<T> {
    fn holds<V: PartialOrd>(&self, value: V, bound: impl Fn(&T) -> V) -> bool {
        self.above.as_ref().is_none_or(|above| value > bound(above))
            && self.below.as_ref().is_none_or(|below| value < bound(below))
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Count {
    pub per: Per,
    /// The calendar period that they start in. Without one, those that wait or have not ended.
    pub within: Option<Period>,
    pub above: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Per {
    Person,
    Share,
    Group,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Period {
    Month,
    Quarter,
    Year,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Conditions {
    /// Without one, filing and amending.
    pub event: Option<Event>,
    pub kind: Option<Kind>,
    pub action: Option<Action>,
    #[serde(deserialize_with = "one_or_many")]
    pub cluster: Vec<String>,
    #[serde(deserialize_with = "one_or_many")]
    pub group: Vec<String>,
    #[serde(deserialize_with = "one_or_many")]
    pub share: Vec<String>,
    #[serde(deserialize_with = "one_or_many")]
    pub partition: Vec<String>,
    #[serde(deserialize_with = "one_or_many")]
    pub partition_not: Vec<String>,
    #[serde(deserialize_with = "one_or_many")]
    pub level: Vec<String>,
    pub nodes: Option<Range<f64>>,
    pub occurrences: Option<Range<f64>>,
    pub cores: Option<Range<f64>>,
    pub gpus: Option<Range<f64>>,
    pub core_hours: Option<Range<f64>>,
    pub gpu_hours: Option<Range<f64>>,
    pub core_hours_left: Option<Range<f64>>,
    pub gpu_hours_left: Option<Range<f64>>,
    pub reserved_percent: Option<Range<f64>>,
    pub own_reserved_percent: Option<Range<f64>>,
    pub length: Option<Range<Span>>,
    pub notice: Option<Range<Span>>,
    /// How much later an amendment ends, and how long the grant that it extends has left.
    pub extension: Option<Range<Span>>,
    pub time_left: Option<Range<Span>>,
    pub outside: Vec<WeeklySlot>,
    pub starts_outside: Vec<WeeklySlot>,
    pub count: Option<Count>,
    /// Question ids to answers.
    pub answers: BTreeMap<String, String>,
}

fn one_or_many<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<String>, D::Error> {
    #[derive(Deserialize)]
    #[serde(untagged, expecting = "write a name in quotes, or a list of them")]
    enum Names {
        One(String),
        Many(Vec<String>),
    }
    Ok(match Names::deserialize(deserializer)? {
        Names::One(name) => vec![name],
        Names::Many(names) => names,
    })
}

impl Conditions {
    /// A condition on something that the request does not have does not hold.
    pub fn hold(&self, case: &Case, calendar: Calendar) -> bool {
        let (partition, reserved) = (case.partition, case.ask.nodes());
        let level = if let Ask::Boost { level, .. } = case.ask { Some(&**level) } else { None };
        let among = |names: &[String], name: &str| names.iter().any(|own| own.to_lowercase() == name.to_lowercase());
        let names = [
            (&self.cluster, Some(case.cluster)),
            (&self.group, Some(case.group)),
            (&self.share, Some(case.share)),
            (&self.partition, partition),
            (&self.level, level),
        ];
        let amount = |resource| case.size.get(resource).map(|amount| amount as f64);
        let of_types = case.size.0.iter().filter(|(resource, _)| matches!(resource, Resource::GpuType(_)));
        let of_types = of_types.map(|(_, amount)| *amount as f64).reduce(|a, b| a + b);
        let numbers = [
            (&self.nodes, reserved.map(|ask| ask.nodes as f64)),
            (
                &self.occurrences,
                reserved.map(|ask| ask.series.as_ref().map_or(1, |series| series.planned.len()) as f64),
            ),
            (&self.cores, amount(&Resource::Cores)),
            (&self.gpus, amount(&Resource::Gpus).into_iter().chain(of_types).reduce(f64::max)),
            (&self.core_hours, Some(case.hours.core_hours)),
            (&self.gpu_hours, Some(case.hours.gpu_hours)),
            (&self.core_hours_left, case.balance[0]),
            (&self.gpu_hours_left, case.balance[1]),
            (&self.reserved_percent, case.reserved_percent.map(|percents| percents[0])),
            (&self.own_reserved_percent, case.reserved_percent.map(|percents| percents[1])),
        ];
        let Window { starts_at, ends_at } = case.window;
        let extended_end = case.granted_end.filter(|end| *end < ends_at);
        let is_dated = !case.ask.action().is_some_and(Action::is_permanent);
        let lengths = [
            (&self.length, is_dated.then_some((starts_at, ends_at))),
            (&self.notice, Some((case.asked_at, starts_at))),
            (&self.extension, extended_end.map(|end| (end, ends_at))),
            (&self.time_left, extended_end.map(|end| (case.now, end))),
        ];
        let outside = |slots: &[WeeklySlot], window| !slots.iter().any(|slot| slot.holds(window, calendar));

        self.event.map_or(case.event != Event::End, |event| event == case.event)
            && self.kind.is_none_or(|kind| kind == case.ask.kind())
            && self.action.is_none_or(|action| Some(action) == case.ask.action())
            && names.iter().all(|(names, name)| names.is_empty() || name.is_some_and(|name| among(names, name)))
            && (self.partition_not.is_empty() || partition.is_some_and(|name| !among(&self.partition_not, name)))
            && numbers.iter().all(|(range, value)| {
                range.as_ref().is_none_or(|range| value.is_some_and(|value| range.holds(value, |bound| *bound)))
            })
            && lengths.iter().all(|(range, ends)| {
                range.as_ref().is_none_or(|range| {
                    ends.is_some_and(|(from, to)| range.holds(to, |span| span.after(from, calendar)))
                })
            })
            && outside(&self.outside, case.window)
            && outside(&self.starts_outside, Window { starts_at, ends_at: starts_at })
            && self.count.as_ref().is_none_or(|count| count.is_exceeded(case, calendar))
            && self
                .answers
                .iter()
                .all(|(id, wanted)| case.answers.iter().any(|answer| *answer.question.id == **id && answer.is(wanted)))
    }

    /// The first later start at which they might stop holding, if there is one. `release` is the next end of any reservation.
    pub fn next_change(&self, case: &Case, release: Option<Time>, calendar: Calendar) -> Option<Time> {
        let start = case.window.starts_at;
        // Enough notice even after filling in a form, and on a quarter of an hour.
        let noticed = self.notice.as_ref().and_then(|notice| notice.below);
        let noticed =
            noticed.and_then(|span| span.after(case.asked_at + FORM_TIME, calendar).duration_round_up(FORM_TIME).ok());
        let openings =
            self.outside.iter().chain(&self.starts_outside).filter_map(|slot| slot.next_opening(start, calendar));
        let tomorrow = calendar.local(start).date().succ_opt().and_then(|day| time::start_of_day(day, calendar.zone));
        let new_period = tomorrow.filter(|_| self.count.as_ref().is_some_and(|count| count.within.is_some()));
        let release = release.filter(|_| self.reserved_percent.is_some() || self.own_reserved_percent.is_some());
        openings.chain(noticed).chain(new_period).chain(release).filter(|time| *time > start).min()
    }

    /// The field of a request at which a refusal is shown.
    pub fn field(&self) -> &'static str {
        let is_size =
            [&self.nodes, &self.reserved_percent, &self.own_reserved_percent].iter().any(|range| range.is_some());
        let fields = [
            (self.notice.is_some() || !self.outside.is_empty() || !self.starts_outside.is_empty(), "starts_at"),
            (self.length.is_some() || self.extension.is_some() || self.time_left.is_some(), "ends_at"),
            (is_size, "nodes"),
            (self.occurrences.is_some(), "repeat"),
            (!self.partition.is_empty() || !self.partition_not.is_empty(), "partition"),
            (!self.level.is_empty(), "level"),
        ];
        fields.into_iter().find(|(concerned, _)| *concerned).map_or("share", |(_, field)| field)
    }

    pub fn looks_beyond_the_request(&self) -> bool {
        let ranges = [&self.core_hours_left, &self.gpu_hours_left, &self.reserved_percent, &self.own_reserved_percent];
        self.count.is_some() || ranges.iter().any(|range| range.is_some())
    }

    pub fn names(&self) -> impl Iterator<Item = (&'static str, &str)> {
        let lists = [
            ("share", &self.share),
            ("group", &self.group),
            ("partition", &self.partition),
            ("partition", &self.partition_not),
        ];
        lists.into_iter().flat_map(|(what, names)| names.iter().map(move |name| (what, name.as_str())))
    }

    pub fn check(&self, clusters: &[&str], questions: &[Question]) -> anyhow::Result<()> {
        for name in &self.cluster {
            ensure!(
                clusters.iter().any(|known| known.eq_ignore_ascii_case(name)),
                "a condition names the cluster {name}, which is not in the settings"
            );
        }
        for id in self.answers.keys() {
            ensure!(
                questions.iter().any(|question| *question.id == **id),
                "a condition names the question {id}, which is not in the settings"
            );
        }
        Ok(())
    }
}

impl Count {
    /// The request that is judged counts too.
    fn is_exceeded(&self, case: &Case, calendar: Calendar) -> bool {
        let period = |time: Time, period: Period| {
            let months = match period {
                Period::Month => 1,
                Period::Quarter => 3,
                Period::Year => 12,
            };
            let day = calendar.local(time);
            (day.year(), day.month0() / months)
        };
        let counts = |other: &&Earlier| {
            let is_theirs = match self.per {
                Per::Person => other.same_owner,
                Per::Share => other.same_share,
                Per::Group => other.same_group,
            };
            is_theirs
                && self.within.map_or(other.is_live, |within| {
                    period(other.starts_at, within) == period(case.window.starts_at, within)
                })
        };
        case.earlier.iter().filter(counts).count() + 1 > self.above
    }
}
