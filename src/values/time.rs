//! Instants and windows: read in a zone, kept in UTC, shown with their zone.

use std::sync::LazyLock;

use chrono::format::{Item, StrftimeItems};
use chrono::{
    DateTime, Datelike, LocalResult, NaiveDate, NaiveDateTime, NaiveTime, SubsecRound, TimeDelta, TimeZone, Timelike,
    Utc,
};
use chrono_tz::Tz;
use serde::{Deserialize, Serialize};

use super::text::count;

pub type Time = DateTime<Utc>;

/// The end of what is permanent.
pub const NEVER: Time = DateTime::from_timestamp(253_370_764_800, 0).expect("the year 9999");

pub const FURTHEST_END: TimeDelta = TimeDelta::days(5 * 366);
/// "Now", typed a few minutes ago, is not a mistake.
pub const START_SLACK: TimeDelta = TimeDelta::minutes(15);

/// Half-open, so that back to back is no overlap.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Window {
    pub starts_at: Time,
    pub ends_at: Time,
}

impl Window {
    pub fn length(&self) -> TimeDelta {
        self.ends_at - self.starts_at
    }

    pub fn contains(&self, time: Time) -> bool {
        self.starts_at <= time && time < self.ends_at
    }

    /// What is left of it at `now`, in whole seconds.
    pub fn rest(&self, now: Time) -> Option<Self> {
        (self.ends_at > now).then(|| Self { starts_at: self.starts_at.max(now.trunc_subsecs(0)), ..*self })
    }

    pub fn covers(&self, other: &Self) -> bool {
        self.starts_at <= other.starts_at && other.ends_at <= self.ends_at
    }

    pub fn starting(&self, starts_at: Time) -> Self {
        Self { starts_at, ends_at: starts_at + self.length() }
    }

    /// Up to `ended_at`, if it was ended early. Empty if that was before its start.
    pub fn until(&self, ended_at: Option<Time>) -> Self {
        Self { ends_at: ended_at.map_or(self.ends_at, |end| end.clamp(self.starts_at, self.ends_at)), ..*self }
    }

    pub fn is_empty(&self) -> bool {
        self.ends_at <= self.starts_at
    }

    pub fn hours(&self) -> f64 {
        self.length().as_seconds_f64() / 3600.0
    }

    /// What it has in common with `other`.
    pub fn within(&self, other: Self) -> Option<Self> {
        let common = Self { starts_at: self.starts_at.max(other.starts_at), ends_at: self.ends_at.min(other.ends_at) };
        (!common.is_empty()).then_some(common)
    }

    pub fn hours_within(&self, other: Self) -> f64 {
        self.within(other).map_or(0.0, |common| common.hours())
    }

    pub fn overlaps(&self, other: &Self) -> bool {
        self.starts_at < other.ends_at && other.starts_at < self.ends_at
    }

    pub fn show(&self, zone: Tz) -> String {
        let (start, end) = (show(self.starts_at, zone), show_end(self.ends_at, zone));
        // Within one day, the date is said once.
        let clock = end.split_once(", ").filter(|(date, _)| start.starts_with(date)).map(|(_, clock)| clock);
        format!("{start} to {}", clock.unwrap_or(&end))
    }
}

/// Which end of a window a time is. A bare date starts with that day, and ends with it.
#[derive(Clone, Copy, PartialEq)]
pub enum Edge {
    Start,
    End,
}

const LOCAL_FORMATS: [&str; 2] = ["%Y-%m-%dT%H:%M:%S%.f", "%Y-%m-%dT%H:%M"];

/// RFC 3339, or a date or local time in `zone`. Whole seconds, as the schedulers keep them.
pub fn parse(text: &str, zone: Tz, edge: Edge) -> Result<Time, String> {
    let text = text.trim().to_uppercase().replacen(' ', "T", 1);
    let with_offset = LOCAL_FORMATS.iter().find_map(|f| DateTime::parse_from_str(&text, &format!("{f}%#z")).ok());
    let time = if let Some(time) = with_offset {
        Some(time.to_utc())
    } else if let Some(local) = parse_local(&text) {
        Some(in_zone(local, zone)?)
    } else {
        let date = text.parse::<NaiveDate>().ok();
        date.and_then(|date| if edge == Edge::End { date.succ_opt() } else { Some(date) })
            .and_then(|date| start_of_day(date, zone))
    };
    let time = time.filter(|time| (1970..=9999).contains(&time.year())).map(|time| time.trunc_subsecs(0));
    time.ok_or_else(|| "Enter a real date as year-month-day, like 2027-06-30, and any time like 14:30.".to_owned())
}

fn parse_local(text: &str) -> Option<NaiveDateTime> {
    LOCAL_FORMATS.iter().find_map(|format| NaiveDateTime::parse_from_str(text, format).ok())
}

fn in_zone(local: NaiveDateTime, zone: Tz) -> Result<Time, String> {
    match zone.from_local_datetime(&local) {
        LocalResult::Single(time) => Ok(time.to_utc()),
        LocalResult::None => Err(format!(
            "That time does not exist: the clocks in {zone} go forward then. Choose an hour earlier or later."
        )),
        LocalResult::Ambiguous(first, second) => Err(format!(
            "That time happens twice: which? The clocks in {zone} go back then. The first is {}, the second {}.",
            first.format("%H:%M%:z"),
            second.format("%H:%M%:z"),
        )),
    }
}

/// The two offsets, such as `+02:00`, of a local time that happens twice.
pub fn both_offsets(text: &str, zone: Tz) -> Option<[String; 2]> {
    match zone.from_local_datetime(&parse_local(text)?) {
        LocalResult::Ambiguous(first, second) => Some([first, second].map(|time| time.format("%:z").to_string())),
        _ => None,
    }
}

/// For a time that nobody typed: one that the clocks skip is an hour later, and one that happens twice is the first.
pub fn nearest(local: NaiveDateTime, zone: Tz) -> Option<Time> {
    let found =
        [0, 1].into_iter().find_map(|hours| zone.from_local_datetime(&(local + TimeDelta::hours(hours))).earliest());
    found.map(|time| time.to_utc())
}

pub fn start_of_day(date: NaiveDate, zone: Tz) -> Option<Time> {
    // Some zones skip midnight when their clocks go forward.
    let first = (0..3).find_map(|hour| zone.from_local_datetime(&date.and_hms_opt(hour, 0, 0)?).earliest());
    first.map(|time| time.to_utc())
}

/// The shortest text that `parse` reads as `time`.
pub fn to_input(time: Time, zone: Tz, edge: Edge) -> String {
    let local = time.with_timezone(&zone);
    let day = if edge == Edge::End { local - TimeDelta::seconds(1) } else { local };
    let clock = if local.second() == 0 { "%Y-%m-%dT%H:%M" } else { "%Y-%m-%dT%H:%M:%S" };
    [day.format("%Y-%m-%d").to_string(), local.format(clock).to_string()]
        .into_iter()
        .find(|text| parse(text, zone, edge) == Ok(time))
        .unwrap_or_else(|| local.format(&format!("{clock}%:z")).to_string())
}

/// RFC 3339, which means the same in any zone.
pub fn exact(time: Time) -> String {
    time.to_rfc3339_opts(chrono::SecondsFormat::Secs, true)
}

/// "Tue 5 Jan 2027, 14:00 CET".
pub fn show(time: Time, zone: Tz) -> String {
    // A list shows one in each row.
    static FORMAT: LazyLock<Vec<Item>> = LazyLock::new(|| StrftimeItems::new("%a %-d %b %Y, %H:%M %Z").collect());
    time.with_timezone(&zone).format_with_items(FORMAT.iter()).to_string()
}

/// Like `show`, but midnight belongs to the day that it ends: "Tue 5 Jan 2027, 24:00 CET".
pub fn show_end(time: Time, zone: Tz) -> String {
    if time == NEVER {
        return "no end".into();
    }
    let local = time.with_timezone(&zone);
    if local.time() != NaiveTime::MIN {
        return show(time, zone);
    }
    (local - TimeDelta::seconds(1)).format("%a %-d %b %Y, 24:00 %Z").to_string()
}

/// "7 hours", "2 days 3 hours", "40 minutes".
pub fn show_length(length: TimeDelta) -> String {
    let minutes = (length.num_seconds().max(0) as u64 + 30) / 60;
    let parts = [(minutes / 1440, "day"), (minutes / 60 % 24, "hour"), (minutes % 60, "minute")];
    let largest_two = parts.into_iter().skip_while(|(n, _)| *n == 0).take(2).filter(|(n, _)| *n > 0);
    let words: Vec<String> = largest_two.map(|(n, unit)| count(n, unit)).collect();
    if words.is_empty() { "under a minute".into() } else { words.join(" ") }
}

#[cfg(test)]
mod tests {
    use super::*;

    const BERLIN: Tz = Tz::Europe__Berlin;

    fn start(text: &str) -> Result<Time, String> {
        parse(text, BERLIN, Edge::Start)
    }

    #[test]
    fn the_night_the_clocks_go_forward_is_seven_hours() {
        let length = start("2027-03-28 06:00").unwrap() - start("2027-03-27T22:00").unwrap();
        assert_eq!(show_length(length), "7 hours");
    }

    #[test]
    fn skipped_and_repeated_times_are_named() {
        assert!(start("2027-03-28T02:30").unwrap_err().starts_with("That time does not exist"));
        assert!(start("2027-10-31T02:30").unwrap_err().starts_with("That time happens twice: which?"));
        assert_eq!(start("2027-10-31T02:30+01:00"), start("2027-10-31T01:30:00Z"));
    }

    #[test]
    fn an_end_date_means_through_that_day() {
        let end = parse("2027-06-30", BERLIN, Edge::End).unwrap();
        assert_eq!(Ok(end), start("2027-06-30T22:00:00Z"));
        assert_eq!(show_end(end, BERLIN), "Wed 30 Jun 2027, 24:00 CEST");
        let skipped_midnight = parse("2027-09-04", Tz::America__Santiago, Edge::End);
        assert_eq!(skipped_midnight, start("2027-09-05T04:00:00Z"));
    }

    #[test]
    fn impossible_and_ambiguous_dates_are_refused() {
        for text in ["2027-02-31", "01/02/2027", "27-06-30", "tomorrow", "+262000-01-01", "T14:00"] {
            assert!(start(text).is_err(), "{text}");
        }
    }

    #[test]
    fn every_time_around_a_clock_change_survives_a_form() {
        let first = start("2027-10-30T21:00:00Z").unwrap();
        for time in (0..40).map(|step| first + TimeDelta::seconds(step * 450)) {
            for edge in [Edge::Start, Edge::End] {
                assert_eq!(parse(&to_input(time, BERLIN, edge), BERLIN, edge), Ok(time));
            }
        }
    }
}
