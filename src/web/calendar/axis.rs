//! The calendar's time axis, in the reader's zone.

use chrono::{Days, NaiveDate, TimeDelta};
use chrono_tz::Tz;
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use crate::values::{Time, Window, time};

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Range {
    Day,
    #[default]
    Week,
    Month,
    Quarter,
}

impl Range {
    pub const ALL: [(Self, &str); 4] =
        [(Self::Day, "Day"), (Self::Week, "Week"), (Self::Month, "Month"), (Self::Quarter, "Quarter")];

    pub fn days(self) -> Days {
        Days::new(match self {
            Self::Day => 1,
            Self::Week => 7,
            Self::Month => 28,
            Self::Quarter => 91,
        })
    }
}

pub struct Period {
    pub window: Window,
    pub label: String,
}

pub struct Axis {
    pub window: Window,
    /// The labelled columns.
    pub periods: Vec<Period>,
    /// The finest steps that are drawn, and that a drag snaps to. Every period starts at one.
    pub stops: Vec<Time>,
}

impl Axis {
    pub fn new(first: NaiveDate, range: Range, zone: Tz) -> Option<Self> {
        let last = first.checked_add_days(range.days())?;
        let days = first.iter_days().take_while(|day| *day <= last);
        let midnights = days.filter_map(|day| time::start_of_day(day, zone)).collect_vec();
        let window = Window { starts_at: *midnights.first()?, ends_at: *midnights.last()? };
        // Counted from each midnight, so that a clock change moves no later stop.
        let every = |minutes: i64| {
            let within = |(from, to): (&Time, &Time)| {
                let (from, to) = (*from, *to);
                (0..).map(move |n| from + TimeDelta::minutes(n * minutes)).take_while(move |time| *time < to)
            };
            midnights.iter().tuple_windows().flat_map(within).chain([window.ends_at]).collect_vec()
        };
        let (stops, edges, label) = match range {
            Range::Day => (every(15), every(60), "%H"),
            Range::Week => (every(60), midnights.clone(), "%a %-d %b"),
            Range::Month => (midnights.clone(), midnights.clone(), "%-d"),
            Range::Quarter => (midnights.clone(), midnights.iter().copied().step_by(7).collect(), "%-d %b"),
        };
        let period = |(starts_at, ends_at): (Time, Time)| Period {
            window: Window { starts_at, ends_at },
            label: starts_at.with_timezone(&zone).format(label).to_string(),
        };
        Some(Self { window, periods: edges.into_iter().tuple_windows().map(period).collect(), stops })
    }

    /// Percent of the width.
    pub fn x(&self, time: &Time) -> f64 {
        let part = (*time - self.window.starts_at).as_seconds_f64() / self.window.length().as_seconds_f64();
        (part.clamp(0.0, 1.0) * 100_000.0).round() / 1000.0
    }

    pub fn width(&self, window: &Window) -> f64 {
        ((self.x(&window.ends_at) - self.x(&window.starts_at)) * 1000.0).round() / 1000.0
    }

    /// The steps between stops that `window` touches.
    pub fn steps(&self, window: Window) -> std::ops::Range<usize> {
        let end = self.stops.partition_point(|stop| *stop < window.ends_at).min(self.stops.len() - 1);
        self.stops.partition_point(|stop| *stop <= window.starts_at).saturating_sub(1).min(end)..end
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_day_with_a_clock_change_has_its_own_hours() {
        let labels = |day: &str| {
            let axis = Axis::new(day.parse().unwrap(), Range::Day, Tz::Europe__Berlin).unwrap();
            (axis.periods.len(), axis.periods.iter().take(5).map(|period| &period.label).join(" "))
        };
        assert_eq!(labels("2027-03-28"), (23, "00 01 03 04 05".into()));
        assert_eq!(labels("2027-10-31"), (25, "00 01 02 02 03".into()));
    }
}
