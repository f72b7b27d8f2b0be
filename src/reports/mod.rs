//! Reports over a span of months. Admins and auditors get every group's figures, and others those of their own groups.

mod decisions;
mod hours;

use chrono::{Datelike, Months, NaiveDate};
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::access::Actor;
use crate::app::App;
use crate::error::{Error, Result};
use crate::values::text::{self, grouped};
use crate::values::{Problems, Time, Window, time};

const USUAL_MONTHS: u32 = 6;
const MOST_MONTHS: u32 = 120;

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Topic {
    Use,
    Reserved,
    Charges,
    Grants,
    Decisions,
    Exceptions,
}

impl Topic {
    pub const ALL: [Self; 6] =
        [Self::Use, Self::Reserved, Self::Charges, Self::Grants, Self::Decisions, Self::Exceptions];

    pub fn title(self) -> &'static str {
        match self {
            Self::Use => "Use against entitlement",
            Self::Reserved => "Reserved against used",
            Self::Charges => "Charges",
            Self::Grants => "Boosts and exceptions",
            Self::Decisions => "Time to decision",
            Self::Exceptions => "Register of exceptions",
        }
    }
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ReportFilter {
    /// The first and the last month, like `2027-03`.
    pub from: Option<String>,
    pub to: Option<String>,
    pub group: Option<String>,
}

#[derive(Clone, Serialize)]
#[serde(untagged)]
pub enum Cell {
    Text(String),
    /// `None` where there is nothing to count.
    Number(Option<f64>),
    Request(crate::values::RequestId),
    Start(Time),
    End(Time),
}

impl Cell {
    fn number(value: impl Into<Option<f64>>) -> Self {
        Self::Number(value.into().map(|value| (value * 10.0).round() / 10.0))
    }

    fn month(day: NaiveDate) -> Self {
        Self::Text(day.format("%Y-%m").to_string())
    }

    pub fn value(&self) -> Option<f64> {
        if let Self::Number(value) = self { *value } else { None }
    }

    pub fn show(&self, zone: chrono_tz::Tz) -> String {
        match self {
            Self::Text(text) => text.clone(),
            Self::Number(None) => "–".into(),
            Self::Number(Some(value)) if *value < 100.0 => value.to_string(),
            Self::Number(Some(value)) => grouped(value.round() as u64),
            Self::Request(id) => format!("#{id}"),
            Self::Start(at) => time::show(*at, zone),
            Self::End(at) => time::show_end(*at, zone),
        }
    }
}

/// What a topic's query gives.
pub struct Table {
    /// How the figures come about.
    pub method: &'static str,
    /// Each column's name in exports, and its heading.
    pub columns: &'static [(&'static str, &'static str)],
    /// The columns that are drawn, each with the one that it is measured against.
    pub charts: &'static [(usize, Option<usize>)],
    pub rows: Vec<Vec<Cell>>,
}

pub struct Report {
    pub topic: Topic,
    pub from: String,
    pub to: String,
    pub table: Table,
    zone: chrono_tz::Tz,
}

/// Which rows a report is about.
struct Scope {
    first: NaiveDate,
    last: NaiveDate,
    window: Window,
    /// `None` is all.
    groups: Option<Vec<i64>>,
    /// The rows after this many are not worked out.
    enough: Option<i64>,
}

async fn scope(app: &App, actor: &Actor, filter: &ReportFilter, enough: Option<i64>) -> Result<Scope> {
    let mut problems = Problems::default();
    let mut month = |field, typed: &Option<String>, usual: Option<NaiveDate>| {
        let Some(typed) = text::given(typed) else { return usual };
        let month = NaiveDate::parse_from_str(&format!("{}-1", typed.replace('/', "-")), "%Y-%m-%d")
            .ok()
            .filter(|day| (2000..3000).contains(&day.year()));
        problems.check(field, month.ok_or("Enter a year and a month, like 2027-03.".into()))
    };
    let last = month("to", &filter.to, app.today().with_day(1));
    let first = month("from", &filter.from, last.map(|last| last - Months::new(USUAL_MONTHS - 1)));
    let (first, last) = problems.finish(first.zip(last))?;
    let edges = [first, last + Months::new(1)].map(|day| time::start_of_day(day, app.zone()));
    let ([Some(starts_at), Some(ends_at)], true) = (edges, first <= last && last < first + Months::new(MOST_MONTHS))
    else {
        return Err(Error::invalid("from", "The first month must not be after the last, or ten years before it."));
    };
    let mut groups = (!actor.reads_all()).then(|| actor.group_ids());
    if let Some(name) = text::given(&filter.group) {
        let group = sqlx::query_scalar!("SELECT id FROM groups WHERE folded = $1", name.to_lowercase())
            .fetch_optional(&app.db)
            .await?;
        groups = Some(vec![
            group
                .filter(|group| actor.sees(*group))
                .ok_or_else(|| Error::invalid("group", "You can see no group of this name."))?
                .0,
        ]);
    }
    Ok(Scope { first, last, window: Window { starts_at, ends_at }, groups, enough })
}

/// It may stop after `enough` rows.
pub async fn make(
    app: &App,
    actor: &Actor,
    topic: Topic,
    filter: &ReportFilter,
    enough: Option<i64>,
) -> Result<Report> {
    let scope = &scope(app, actor, filter, enough).await?;
    let table = match topic {
        Topic::Use => hours::used(app, scope).await?,
        Topic::Reserved => hours::reserved(app, scope).await?,
        Topic::Charges => hours::charged(app, scope).await?,
        Topic::Grants => decisions::by_group(app, scope).await?,
        Topic::Decisions => decisions::times(app, scope).await?,
        Topic::Exceptions => decisions::register(app, scope).await?,
    };
    let [from, to] = [scope.first, scope.last].map(|month| Cell::month(month).show(actor.zone));
    Ok(Report { topic, from, to, table, zone: actor.zone })
}

impl Report {
    pub fn csv(&self) -> Result<Vec<u8>> {
        let plain = |cell: &Cell| match cell {
            Cell::Text(text) => text.clone(),
            Cell::Number(value) => value.map(|value| value.to_string()).unwrap_or_default(),
            Cell::Request(id) => id.to_string(),
            Cell::Start(at) | Cell::End(at) => crate::export::moment(Some(*at), self.zone),
        };
        let rows = self.table.rows.iter().map(|row| row.iter().map(plain).collect()).collect_vec();
        crate::export::whole(self.table.columns.iter().map(|(name, _)| *name).collect(), &rows)
    }

    pub fn json(&self) -> Value {
        let row = |cells: &Vec<Cell>| {
            self.table
                .columns
                .iter()
                .zip(cells)
                .map(|((name, _), cell)| (name.to_string(), json!(cell)))
                .collect::<Map<_, _>>()
        };
        json!({"from": self.from, "to": self.to, "items": self.table.rows.iter().map(row).collect_vec()})
    }
}
