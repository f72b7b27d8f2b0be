//! A time of the week: "Fri 16:00 to Mon 08:00", or "Mon-Fri 09:00 to 17:00" for each of those days but holidays.

use std::fmt;

use chrono::{Datelike, NaiveTime, TimeDelta, Weekday};
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::Calendar;
use crate::values::{Time, Window, time};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct WeeklySlot {
    text: String,
    days: Vec<Weekday>,
    opens: NaiveTime,
    length: TimeDelta,
}

impl WeeklySlot {
    /// Whether one occurrence holds all of `window`.
    pub fn holds(&self, window: Window, calendar: Calendar) -> bool {
        let (start, end) = (calendar.local(window.starts_at), calendar.local(window.ends_at));
        let days = (0..=7).map(|back| start.date() - TimeDelta::days(back));
        let open_days = days.filter(|day| {
            self.days.contains(&day.weekday()) && (self.days.len() == 1 || !calendar.holidays.contains(day))
        });
        open_days
            .map(|day| day.and_time(self.opens))
            .any(|opens| opens <= start && start < opens + self.length && end <= opens + self.length)
    }

    /// The first time after `time` at which it opens, holidays or not.
    pub fn next_opening(&self, time: Time, calendar: Calendar) -> Option<Time> {
        let days = calendar.local(time).date().iter_days().take(9).filter(|day| self.days.contains(&day.weekday()));
        days.filter_map(|day| time::nearest(day.and_time(self.opens), calendar.zone)).find(|opens| *opens > time)
    }

    fn parse(text: &str) -> Option<Self> {
        let clock = |text: &str| NaiveTime::parse_from_str(&text.replace("24:00", "00:00"), "%H:%M").ok();
        let (days, opens, length) = match text.split_whitespace().collect_vec()[..] {
            [day, opens, "to", last_day, closes] => {
                let (day, last_day, opens) =
                    (day.parse::<Weekday>().ok()?, last_day.parse::<Weekday>().ok()?, clock(opens)?);
                let length = TimeDelta::days(i64::from(last_day.days_since(day)) + i64::from(closes == "24:00"))
                    + (clock(closes)? - opens);
                (vec![day], opens, if length > TimeDelta::zero() { length } else { length + TimeDelta::weeks(1) })
            }
            [days, opens, "to", closes] => {
                let (first, last) = days.split_once('-').unwrap_or((days, days));
                let (first, last, opens) =
                    (first.parse::<Weekday>().ok()?, last.parse::<Weekday>().ok()?, clock(opens)?);
                let days = std::iter::successors(Some(first), |day| (*day != last).then(|| day.succ())).collect();
                let length = clock(closes)? - opens;
                (days, opens, if length > TimeDelta::zero() { length } else { length + TimeDelta::days(1) })
            }
            _ => return None,
        };
        Some(Self { text: text.into(), days, opens, length })
    }
}

impl TryFrom<String> for WeeklySlot {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, &'static str> {
        Self::parse(&text)
            .ok_or("write a time of the week like \"Fri 16:00 to Mon 08:00\" or \"Mon-Fri 09:00 to 17:00\"")
    }
}

impl From<WeeklySlot> for String {
    fn from(slot: WeeklySlot) -> Self {
        slot.text
    }
}

impl fmt::Display for WeeklySlot {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}
