//! A length of time as a site writes it: "60 hours", "5 business days", "3 months".

use std::collections::BTreeSet;
use std::fmt;

use chrono::{Datelike, Months, NaiveDate, NaiveDateTime, TimeDelta, TimeZone, Weekday};
use chrono_tz::Tz;
use serde::{Deserialize, Deserializer, Serialize, de};

use crate::values::Time;
use crate::values::text::count;

const MOST: u32 = 10_000;

#[derive(Clone, Copy)]
pub struct Calendar<'a> {
    pub zone: Tz,
    pub holidays: &'a BTreeSet<NaiveDate>,
}

impl Calendar<'_> {
    fn is_business_day(&self, day: NaiveDate) -> bool {
        !matches!(day.weekday(), Weekday::Sat | Weekday::Sun) && !self.holidays.contains(&day)
    }

    pub fn local(&self, time: Time) -> NaiveDateTime {
        time.with_timezone(&self.zone).naive_local()
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Unit {
    Minute,
    Hour,
    Day,
    BusinessDay,
    Week,
    Month,
}

const UNITS: [(Unit, &str); 6] = [
    (Unit::Minute, "minute"),
    (Unit::Hour, "hour"),
    (Unit::Day, "day"),
    (Unit::BusinessDay, "business day"),
    (Unit::Week, "week"),
    (Unit::Month, "month"),
];

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Span {
    count: u32,
    unit: Unit,
}

impl Span {
    pub const fn days(count: u32) -> Self {
        Self { count, unit: Unit::Day }
    }

    pub const fn business_days(count: u32) -> Self {
        Self { count, unit: Unit::BusinessDay }
    }

    pub const fn months(count: u32) -> Self {
        Self { count, unit: Unit::Month }
    }

    pub fn is_zero(&self) -> bool {
        self.count == 0
    }

    pub fn after(&self, time: Time, calendar: Calendar) -> Time {
        self.shift(time, 1, calendar)
    }

    pub fn before(&self, time: Time, calendar: Calendar) -> Time {
        self.shift(time, -1, calendar)
    }

    /// Days and longer units keep the local time of day, also across a clock change.
    fn shift(&self, time: Time, direction: i64, calendar: Calendar) -> Time {
        let (local, signed) = (calendar.local(time), i64::from(self.count) * direction);
        let shifted = match self.unit {
            Unit::Minute => return time + TimeDelta::minutes(signed),
            Unit::Hour => return time + TimeDelta::hours(signed),
            Unit::Day => local + TimeDelta::days(signed),
            Unit::Week => local + TimeDelta::weeks(signed),
            Unit::Month if direction > 0 => local + Months::new(self.count),
            Unit::Month => local - Months::new(self.count),
            Unit::BusinessDay => {
                let days = (1..).map(|days| local + TimeDelta::days(days * direction));
                days.filter(|day| calendar.is_business_day(day.date()))
                    .take(self.count as usize)
                    .last()
                    .unwrap_or(local)
            }
        };
        calendar.zone.from_local_datetime(&shifted).earliest().map_or(time + (shifted - local), |time| time.to_utc())
    }
}

impl TryFrom<String> for Span {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let lower = text.to_lowercase();
        let (number, word) = lower.split_at(lower.find(char::is_alphabetic).unwrap_or(lower.len()));
        let number = crate::values::Typed::of(number).whole().and_then(|number| number.try_into().ok());
        let unit = UNITS.into_iter().find(|(_, name)| *name == word.trim().trim_end_matches('s'));
        let span = number.filter(|count| *count <= MOST).zip(unit).map(|(count, (unit, _))| Self { count, unit });
        span.ok_or_else(|| format!("write a whole number up to {MOST} of minutes, hours, days, business days, weeks or months, like \"60 hours\""))
    }
}

impl From<Span> for String {
    fn from(span: Span) -> Self {
        span.to_string()
    }
}

impl fmt::Display for Span {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = UNITS.into_iter().find(|(unit, _)| *unit == self.unit).map_or("", |(_, name)| name);
        f.write_str(&count(self.count.into(), name))
    }
}

/// TOML dates, with or without quotes.
pub fn dates<'de, D: Deserializer<'de>>(deserializer: D) -> Result<BTreeSet<NaiveDate>, D::Error> {
    let date = |value: toml::Value| {
        let text = value
            .as_str()
            .map_or_else(|| value.as_datetime().map(ToString::to_string).unwrap_or_default(), str::to_owned);
        text.parse().map_err(|_| de::Error::custom(format!("{value} is not a date like 2027-12-25")))
    };
    Vec::<toml::Value>::deserialize(deserializer)?.into_iter().map(date).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn business_days_skip_weekends_and_holidays_and_keep_the_time_of_day() {
        let holidays = ["2027-03-26", "2027-03-29"].map(|day| day.parse().unwrap()).into();
        let calendar = Calendar { zone: Tz::Europe__Berlin, holidays: &holidays };
        let (thursday, wednesday) = ("2027-03-25T09:00:00Z".parse().unwrap(), "2027-03-31T08:00:00Z".parse().unwrap());
        let span = Span::try_from("2 Business days".to_owned()).unwrap();
        assert_eq!((span.after(thursday, calendar), span.before(wednesday, calendar)), (wednesday, thursday));
    }

    #[test]
    fn a_length_needs_a_whole_number_and_a_unit() {
        for text in ["60", "hours", "1.5 days", "1,5 days", "0,500 hours", "-1 day", "3 m", "99999 months"] {
            assert!(Span::try_from(text.to_owned()).is_err(), "{text}");
        }
    }
}
