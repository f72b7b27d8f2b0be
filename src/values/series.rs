//! A reservation that repeats. It keeps its local times when the clocks change.

use std::collections::{BTreeMap, BTreeSet};

use chrono::{NaiveDate, NaiveDateTime, TimeZone};
use chrono_tz::Tz;
use itertools::Itertools;
use rrule::{Frequency, NWeekday, RRule, Unvalidated};
use serde::{Deserialize, Serialize};

use super::text::{count, excerpt, list};
use super::time::{self, Edge};
use super::{Time, Window};

const MOST_OCCURRENCES: usize = 200;
const EXAMPLE: &str = "like FREQ=WEEKLY;COUNT=12";
/// The parts of an RRULE that choose days. The time of day is the first occurrence's.
const DAY_PARTS: [&str; 7] = ["FREQ", "INTERVAL", "BYDAY", "BYMONTHDAY", "BYMONTH", "BYSETPOS", "WKST"];

/// An occurrence is known by the day for which it was planned, wherever it is moved.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Series {
    /// An RRULE.
    pub rule: String,
    pub zone: Tz,
    /// What the rule gives. Never empty.
    pub planned: BTreeMap<NaiveDate, Window>,
    pub skipped: BTreeSet<NaiveDate>,
    pub moved: BTreeMap<NaiveDate, Window>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Occurrence {
    /// `None` for what does not repeat.
    pub day: Option<NaiveDate>,
    pub window: Window,
}

impl Series {
    pub fn expand(typed: &str, first: Window, zone: Tz) -> Result<Self, String> {
        let rule = typed.split_whitespace().collect::<String>().to_uppercase();
        let rule = rule.trim_start_matches("RRULE:").trim_matches(';');
        let (days, end) = read_rule(rule, zone)?;

        // The rule runs on local times that pose as UTC, so that no clock change can disturb it.
        let local = |time: Time| time.with_timezone(&zone).naive_local();
        let (start, length) = (local(first.starts_at), local(first.ends_at) - local(first.starts_at));
        let starts = days.build(rrule::Tz::UTC.from_utc_datetime(&start)).map_err(|error| format!("{error}."))?.limit();
        let mut starts = (&starts).into_iter().map(|start| start.naive_utc()).peekable();
        if starts.peek() != Some(&start) {
            let day = start.format("%A %-d %B");
            return Err(format!("The start, {day}, is not one of this rule's days. Start on the first occurrence."));
        }
        let window = |start: NaiveDateTime| {
            let starts_at = time::nearest(start, zone)?;
            let whole = Window { starts_at, ends_at: time::nearest(start + length, zone)? };
            Some((start.date(), if whole.is_empty() { first.starting(starts_at) } else { whole }))
        };
        let all = [(start.date(), first)].into_iter().chain(starts.skip(1).filter_map(window));
        let planned: BTreeMap<_, _> = match end {
            End::Count(times) => all.take(times.min(MOST_OCCURRENCES + 1)).collect(),
            End::Before(end) => {
                all.take_while(|(_, window)| window.starts_at < end).take(MOST_OCCURRENCES + 1).collect()
            }
        };
        match planned.len() {
            0 => Err("The repeats end before the first one starts.".into()),
            1..=MOST_OCCURRENCES => {
                Ok(Self { rule: rule.into(), zone, planned, skipped: BTreeSet::new(), moved: BTreeMap::new() })
            }
            _ => Err(format!("A reservation repeats at most {MOST_OCCURRENCES} times. End it sooner.")),
        }
    }

    pub fn first(&self) -> Window {
        *self.planned.values().next().expect("a series is never empty")
    }

    pub fn window_of(&self, day: NaiveDate) -> Option<Window> {
        self.moved.get(&day).or(self.planned.get(&day)).copied().filter(|_| !self.skipped.contains(&day))
    }

    /// Those that take place, by start.
    pub fn occurrences(&self) -> Vec<Occurrence> {
        let all =
            self.planned.keys().filter_map(|day| Some(Occurrence { day: Some(*day), window: self.window_of(*day)? }));
        all.sorted_by_key(|occurrence| occurrence.window.starts_at).collect()
    }

    /// From the first start to the last end. `None` if all are skipped.
    pub fn span(&self) -> Option<Window> {
        let all = self.occurrences();
        Some(Window { starts_at: all.first()?.window.starts_at, ends_at: all.last()?.window.ends_at })
    }

    /// The days of two occurrences that overlap.
    pub fn overlap(&self) -> Option<(NaiveDate, NaiveDate)> {
        let (one, other) =
            self.occurrences().into_iter().tuple_windows().find(|(a, b)| a.window.overlaps(&b.window))?;
        one.day.zip(other.day)
    }

    /// The rule without its end.
    pub fn pattern(&self) -> String {
        self.rule.split(';').filter(|part| !part.starts_with("UNTIL=") && !part.starts_with("COUNT=")).join(";")
    }

    /// "Mon 22 Mar 2027".
    pub fn show_day(day: NaiveDate) -> String {
        day.format("%a %-d %b %Y").to_string()
    }

    /// "Every 2 weeks on Tue and Thu". A rule that is harder to say stands as it is.
    fn pattern_in_words(&self) -> Option<String> {
        let pattern = self.pattern();
        let rule = pattern.parse::<RRule<Unvalidated>>().ok()?;
        let unit = match rule.get_freq() {
            _ if pattern.contains("BYMONTH") || pattern.contains("BYSETPOS") => return None,
            Frequency::Daily => "day",
            Frequency::Weekly => "week",
            Frequency::Monthly => "month",
            _ => return None,
        };
        let every = if rule.get_interval() == 1 { unit.into() } else { count(rule.get_interval().into(), unit) };
        let plain = |day: &NWeekday| if let NWeekday::Every(day) = day { Some(*day) } else { None };
        let days: Vec<_> = rule.get_by_weekday().iter().map(plain).collect::<Option<_>>()?;
        Some(format!("Every {every}{}{}", if days.is_empty() { "" } else { " on " }, list(days)))
    }

    pub fn rows(&self, zone: Tz) -> Vec<(&'static str, String)> {
        let (pattern, times) =
            (self.pattern_in_words().unwrap_or(self.pattern()), count(self.occurrences().len() as u64, "time"));
        let moves = self.moved.iter().map(|(day, to)| format!("{}: {}", Self::show_day(*day), to.show(zone)));
        let rows = [
            ("Repeats", format!("{pattern}, {times}, in {} time", self.zone)),
            ("First", self.first().show(zone)),
            ("Skipped", list(self.skipped.iter().copied().map(Self::show_day))),
            ("Moved", moves.format("; ").to_string()),
        ];
        rows.into_iter().filter(|(_, value)| !value.is_empty()).collect()
    }
}

enum End {
    Count(usize),
    Before(Time),
}

fn read_rule(rule: &str, zone: Tz) -> Result<(RRule<Unvalidated>, End), String> {
    let (mut days, mut ends) = (Vec::new(), Vec::new());
    for part in rule.split(';') {
        match part.split_once('=').unwrap_or_default() {
            ("COUNT", times) => {
                let times = times.parse().ok().filter(|times| *times > 0);
                ends.push(End::Count(times.ok_or("COUNT must be a whole number above 0.")?));
            }
            ("UNTIL", until) => ends
                .push(End::Before(read_until(until, zone).ok_or("Give the last day as a real date, like 20270630.")?)),
            (name, _) if DAY_PARTS.contains(&name) && part.is_ascii() => days.push(part),
            _ => {
                let parts = list(DAY_PARTS.into_iter().chain(["COUNT", "UNTIL"]));
                return Err(format!("Berth cannot use “{}”. Give an RRULE of {parts}, {EXAMPLE}.", excerpt(part, 40)));
            }
        }
    }
    let days: RRule<Unvalidated> = days.join(";").parse().map_err(|_| format!("Give a valid RRULE, {EXAMPLE}."))?;
    if matches!(days.get_freq(), Frequency::Hourly | Frequency::Minutely | Frequency::Secondly)
        || days.get_interval() == 0
    {
        return Err("A reservation repeats at most once a day.".into());
    }
    match ends.into_iter().at_most_one() {
        Ok(Some(end)) => Ok((days, end)),
        Ok(None) => Err("Say when the repeats end: give their last day (UNTIL) or their number (COUNT).".into()),
        Err(_) => Err("Give either the last day (UNTIL) or the number of repeats (COUNT), not both.".into()),
    }
}

/// The first moment at which none starts any more. A date counts in full, and a time with no `Z` is local.
fn read_until(text: &str, zone: Tz) -> Option<Time> {
    let text = text.replace(['-', ':'], "");
    if let Ok(day) = NaiveDate::parse_from_str(&text, "%Y%m%d") {
        return time::parse(&day.to_string(), zone, Edge::End).ok();
    }
    let last = NaiveDateTime::parse_from_str(text.trim_end_matches('Z'), "%Y%m%dT%H%M%S").ok()?;
    Some(time::nearest(last, if text.ends_with('Z') { Tz::UTC } else { zone })? + chrono::TimeDelta::seconds(1))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn expand(rule: &str, from: &str, to: &str, zone: Tz) -> Result<Vec<String>, String> {
        let [starts_at, ends_at] = [from, to].map(|text| time::parse(text, zone, Edge::Start).unwrap());
        let series = Series::expand(rule, Window { starts_at, ends_at }, zone)?;
        let show =
            |window: &Window| format!("{} {}", window.starts_at.format("%d %H:%M"), window.length().num_minutes());
        Ok(series.planned.values().map(show).collect())
    }

    #[test]
    fn local_times_are_kept_across_clock_changes() {
        let berlin = |rule, from, to| expand(rule, from, to, Tz::Europe__Berlin).unwrap();
        assert_eq!(
            berlin("FREQ=WEEKLY;COUNT=2", "2027-03-22T09:00", "2027-03-22T10:00"),
            ["22 08:00 60", "29 07:00 60"]
        );
        assert_eq!(
            berlin("FREQ=DAILY;COUNT=2", "2027-03-26T22:00", "2027-03-27T06:00"),
            ["26 21:00 480", "27 21:00 420"]
        );
        assert_eq!(
            berlin("FREQ=DAILY;COUNT=2", "2027-03-27T02:30", "2027-03-27T03:00"),
            ["27 01:30 30", "28 01:30 30"]
        );
        assert_eq!(
            berlin("FREQ=DAILY;COUNT=2", "2027-10-30T02:30", "2027-10-30T04:00"),
            ["30 00:30 90", "31 00:30 150"]
        );
    }

    #[test]
    fn the_last_day_counts_however_it_is_spelt() {
        for until in ["20270310", "2027-03-10", "20270310T200000", "20270311T040000Z"] {
            let rule = format!(" rrule:freq=daily; until={until};");
            let all = expand(&rule, "2027-03-08T20:00", "2027-03-08T21:00", Tz::America__Los_Angeles);
            assert_eq!(all.unwrap(), ["09 04:00 60", "10 04:00 60", "11 04:00 60"], "{until}");
        }
    }

    #[test]
    fn a_rule_that_is_endless_or_unclear_is_refused_with_the_cause() {
        for (rule, cause) in [
            ("FREQ=WEEKLY", "when the repeats end"),
            ("FREQ=WEEKLY;COUNT=2;UNTIL=20270401", "not both"),
            ("FREQ=DAILY;COUNT=999999999999", "at most 200"),
            ("FREQ=DAILY;UNTIL=20300101", "at most 200"),
            ("FREQ=DAILY;UNTIL=20270231", "real date"),
            ("FREQ=DAILY;UNTIL=20270301", "before the first"),
            ("FREQ=HOURLY;COUNT=2", "once a day"),
            ("FREQ=DAILY;INTERVAL=0;COUNT=2", "once a day"),
            ("FREQ=DAILY;BYHOUR=1,2;COUNT=2", "BYHOUR"),
            ("FREQ=WEEKLY;BYDAY=TU;COUNT=2", "Monday 22 March"),
            ("every monday", "RRULE"),
            ("FREQ=WEEKLY;BYDAY=éa;COUNT=2", "cannot use"),
        ] {
            let refusal = expand(rule, "2027-03-22T09:00", "2027-03-22T10:00", Tz::UTC).unwrap_err();
            assert!(refusal.contains(cause), "{rule}: {refusal}");
        }
    }
}
