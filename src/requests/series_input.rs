//! The fields that make a reservation repeat, and skip or move its occurrences.

use chrono::NaiveDate;
use chrono_tz::Tz;
use serde::{Deserialize, Serialize};

use super::RequestInput;
use super::input::Reading;
use crate::values::text::{excerpt, given};
use crate::values::time::{self, Edge, FURTHEST_END};
use crate::values::{Problems, Series, Time, Window};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct WindowInput {
    pub starts_at: String,
    pub ends_at: String,
}

impl From<Window> for WindowInput {
    fn from(window: Window) -> Self {
        Self { starts_at: time::exact(window.starts_at), ends_at: time::exact(window.ends_at) }
    }
}

impl WindowInput {
    pub fn read(&self, zone: Tz) -> Result<Window, (&'static str, String)> {
        let read = |field, text, edge| time::parse(text, zone, edge).map_err(|why| (field, why));
        let starts_at = read("starts_at", &self.starts_at, Edge::Start)?;
        let window = Window { starts_at, ends_at: read("ends_at", &self.ends_at, Edge::End)? };
        if window.is_empty() { Err(("ends_at", "The end must be after the start.".into())) } else { Ok(window) }
    }
}

impl RequestInput {
    pub(super) fn fill_series(&mut self, series: &Series, zone: Tz) {
        let first = series.first();
        self.starts_at = Some(time::to_input(first.starts_at, zone, Edge::Start));
        self.ends_at = Some(time::to_input(first.ends_at, zone, Edge::End));
        self.repeat = Some(series.rule.clone());
        self.skip = Some(series.skipped.iter().map(NaiveDate::to_string).collect());
        self.moves = Some(series.moved.iter().map(|(day, window)| (day.to_string(), (*window).into())).collect());
    }

    /// `starts_at` and `ends_at` are the first occurrence's.
    pub(super) fn series(
        &self,
        reading: &Reading,
        starts_at: Option<Time>,
        ends_at: Time,
        problems: &mut Problems,
    ) -> Option<Series> {
        let starts_at =
            problems.check("starts_at", starts_at.ok_or_else(|| "Enter when the first occurrence starts.".into()))?;
        let before = reading.previous.and_then(|terms| terms.ask.series());
        // It stays in the zone that it was asked in, whoever edits it.
        let zone = before.map_or(reading.zone, |series| series.zone);
        let series = Series::expand(given(&self.repeat)?, Window { starts_at, ends_at }, zone);
        let (mut series, found) = (problems.check("repeat", series)?, problems.0.len());

        // A past day that a changed rule has dropped is dropped here too.
        let today = reading.now.with_timezone(&zone).date_naive();
        let day = |typed: &str| match typed.trim().parse::<NaiveDate>() {
            Ok(day) if series.planned.contains_key(&day) => Ok(Some(day)),
            Ok(day) if before.is_some_and(|before| before.planned.contains_key(&day)) => match day < today {
                true => Ok(None),
                false => Err(format!(
                    "{} is no longer one of its days, so it cannot stay skipped or moved. Take that off.",
                    Series::show_day(day)
                )),
            },
            _ => Err(format!("No occurrence is planned for “{}”. Give its day like 2027-06-30.", excerpt(typed, 40))),
        };
        let skipped = self.skip.iter().flatten().filter_map(|typed| problems.check("skip", day(typed))?).collect();
        let moved = self.moves.iter().flatten().filter_map(|(typed, to)| {
            let day = problems.check("moves", day(typed))??;
            let to = to.read(reading.zone).map_err(|(_, why)| why).and_then(|to| {
                let is_new = before.and_then(|before| before.moved.get(&day)) != Some(&to);
                let has_begun =
                    before.and_then(|before| before.window_of(day)).is_some_and(|old| old.starts_at == to.starts_at);
                match is_new && (to.ends_at <= reading.now || to.starts_at < reading.now && !has_begun) {
                    true => Err("An occurrence cannot be moved into the past.".into()),
                    false => Ok(to),
                }
            });
            Some((day, problems.check("moves", to)?)).filter(|(day, to)| series.planned[day] != *to)
        });
        (series.moved, series.skipped) = (moved.collect(), skipped);

        let reach = Window { starts_at: reading.now - FURTHEST_END, ends_at: reading.now + FURTHEST_END };
        let is_in_reach = series.planned.values().chain(series.moved.values()).all(|window| reach.covers(window));
        let refusal = match (series.span(), series.overlap()) {
            (_, Some((one, other))) => {
                format!(
                    "The occurrences of {} and {} would overlap. The start and end are those of the first one alone.",
                    Series::show_day(one),
                    Series::show_day(other)
                )
            }
            _ if !is_in_reach => "Every occurrence must be within five years.".into(),
            (Some(span), _) if span.ends_at > reading.now => return (problems.0.len() == found).then_some(series),
            _ => "No occurrence would be left. To be rid of all, end or withdraw the reservation.".into(),
        };
        problems.add("repeat", refusal);
        None
    }
}
