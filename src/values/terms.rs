//! What a request asks for, in checked values.

use chrono::{NaiveDate, SubsecRound};
use chrono_tz::Tz;
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::text::{count, list};
use super::{Action, Allocation, Amounts, JobId, Name, NodeAsk, Occurrence, Series, Time, Window, time};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, sqlx::Type)]
#[serde(rename_all = "snake_case")]
#[sqlx(type_name = "request_kind", rename_all = "snake_case")]
pub enum Kind {
    Reservation,
    Boost,
    Exception,
    Allocation,
}

impl Kind {
    pub const ALL: [Self; 4] = [Self::Reservation, Self::Boost, Self::Exception, Self::Allocation];

    pub fn word(self) -> &'static str {
        match self {
            Self::Reservation => "reservation",
            Self::Boost => "boost",
            Self::Exception => "exception",
            Self::Allocation => "allocation",
        }
    }

    pub fn label(self) -> &'static str {
        match self {
            Self::Reservation => "Reservation",
            Self::Boost => "Boost",
            Self::Exception => "Exception",
            Self::Allocation => "Allocation",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, sqlx::Type)]
#[serde(rename_all = "snake_case")]
#[sqlx(type_name = "request_state", rename_all = "snake_case")]
pub enum RequestState {
    Draft,
    AwaitingSupervisor,
    AwaitingAdmin,
    ChangesRequested,
    Approved,
    Rejected,
    Withdrawn,
    Lapsed,
}

impl RequestState {
    pub const ALL: [Self; 8] = [
        Self::Draft,
        Self::AwaitingSupervisor,
        Self::AwaitingAdmin,
        Self::ChangesRequested,
        Self::Approved,
        Self::Rejected,
        Self::Withdrawn,
        Self::Lapsed,
    ];

    pub fn awaits_decision(self) -> bool {
        matches!(self, Self::AwaitingSupervisor | Self::AwaitingAdmin)
    }

    /// Filed and not yet closed.
    pub fn is_open(self) -> bool {
        self.awaits_decision() || self == Self::ChangesRequested
    }

    pub fn label(self) -> &'static str {
        match self {
            Self::Draft => "Draft",
            Self::AwaitingSupervisor => "Awaiting supervisor",
            Self::AwaitingAdmin => "Awaiting admin",
            Self::ChangesRequested => "Changes requested",
            Self::Approved => "Approved",
            Self::Rejected => "Rejected",
            Self::Withdrawn => "Withdrawn",
            Self::Lapsed => "Lapsed",
        }
    }
}

/// Which limit an exception raises.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Scope {
    /// The share's joint limit.
    Ceiling,
    /// The owner's own limit.
    PerMember,
}

impl Scope {
    pub fn field(self) -> &'static str {
        match self {
            Self::Ceiling => "ceiling",
            Self::PerMember => "per_member",
        }
    }

    pub fn noun(self) -> &'static str {
        match self {
            Self::Ceiling => "ceiling",
            Self::PerMember => "per-member limit",
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Ask {
    Reservation(NodeAsk),
    /// With no `jobs`, all of the owner's jobs in the share are covered, later ones too.
    Boost {
        jobs: Vec<JobId>,
        level: Name,
    },
    /// `amounts` are the new totals.
    Exception {
        scope: Scope,
        amounts: Amounts,
    },
    Allocation(Allocation),
}

impl Ask {
    pub fn kind(&self) -> Kind {
        match self {
            Self::Reservation(_) => Kind::Reservation,
            Self::Boost { .. } => Kind::Boost,
            Self::Exception { .. } => Kind::Exception,
            Self::Allocation(_) => Kind::Allocation,
        }
    }

    /// The people named in it besides its owner.
    pub fn users(&self) -> &[Name] {
        match self {
            Self::Reservation(NodeAsk { users, .. }) | Self::Allocation(Allocation { users, .. }) => users,
            _ => &[],
        }
    }

    pub fn title(&self) -> String {
        match self {
            Self::Reservation(ask) => ask.title(),
            Self::Boost { jobs, level } => match jobs.as_slice() {
                [] => format!("Boost all jobs ({level})"),
                [job] => format!("Boost job {job} ({level})"),
                many => format!("Boost {} ({level})", count(many.len() as u64, "job")),
            },
            Self::Exception { scope: Scope::Ceiling, amounts } => format!("Ceiling of {amounts}"),
            Self::Exception { scope: Scope::PerMember, amounts } => format!("Own limit of {amounts}"),
            Self::Allocation(allocation) => allocation.title(),
        }
    }

    pub fn nodes(&self) -> Option<&NodeAsk> {
        if let Self::Reservation(ask) = self { Some(ask) } else { None }
    }

    pub fn series(&self) -> Option<&Series> {
        self.nodes()?.series.as_ref()
    }

    pub fn action(&self) -> Option<Action> {
        if let Self::Allocation(allocation) = self { Some(allocation.action) } else { None }
    }
}

/// A further limit that has to be raised, for the same window, for a request to deliver.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Link {
    pub share: Name,
    pub scope: Scope,
    pub amounts: Amounts,
}

impl Link {
    /// Whether one of `allowed` raises the same limit at least as far.
    pub fn is_within(&self, allowed: &[Self]) -> bool {
        allowed.iter().any(|other| {
            (&other.share, other.scope) == (&self.share, self.scope) && !self.amounts.exceeds(&other.amounts)
        })
    }
}

impl std::fmt::Display for Link {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "the {} of {} to {}", self.scope.noun(), self.share, self.amounts)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Terms {
    /// `None` is "on approval". For a series, this and `ends_at` span all of it.
    pub starts_at: Option<Time>,
    /// For what is permanent, when the request lapses, which may be never.
    pub ends_at: Time,
    pub ask: Ask,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub links: Vec<Link>,
}

impl Terms {
    /// The window that an approval at `now` would grant.
    pub fn window(&self, now: Time) -> Window {
        let now = now.trunc_subsecs(0);
        let ends_at = if self.is_permanent() { time::NEVER } else { self.ends_at };
        Window { starts_at: self.starts_at.map_or(now, |start| start.max(now)), ends_at }
    }

    /// What is left of each window at `now`, in order. Only a series has more than one.
    pub fn occurrences(&self, now: Time) -> Vec<Occurrence> {
        let Some(series) = self.ask.series() else { return vec![Occurrence { day: None, window: self.window(now) }] };
        let left = |whole: Occurrence| Some(Occurrence { window: whole.window.rest(now)?, ..whole });
        series.occurrences().into_iter().filter_map(left).collect()
    }

    /// The start and end that were asked for on one `day` of a series, or with `None` for what does not repeat.
    pub fn times_of(&self, day: Option<NaiveDate>) -> Option<(Option<Time>, Time)> {
        match self.ask.series() {
            None => day.is_none().then_some((self.starts_at, self.ends_at)),
            Some(series) => series.window_of(day?).map(|window| (Some(window.starts_at), window.ends_at)),
        }
    }

    /// With the occurrence of `day`, or with `None` all of it, at another time.
    pub fn moved(&self, day: Option<NaiveDate>, to: Window) -> Self {
        let (mut terms, mut span) = (self.clone(), to);
        if let (Ask::Reservation(NodeAsk { series: Some(series), .. }), Some(day)) = (&mut terms.ask, day) {
            series.moved.insert(day, to);
            span = series.span().unwrap_or(to);
        }
        Self { starts_at: Some(span.starts_at), ends_at: span.ends_at, ..terms }
    }

    pub fn is_permanent(&self) -> bool {
        self.ask.action().is_some_and(Action::is_permanent)
    }

    /// Each term as a label and its value in words.
    pub fn rows(&self, zone: Tz) -> Vec<(String, String)> {
        let row = |label: &str, value: String| (label.to_owned(), value);
        let mut rows = match &self.ask {
            Ask::Allocation(allocation) => allocation.rows(),
            Ask::Reservation(ask) => ask.rows(zone),
            Ask::Boost { jobs, level } => {
                let jobs = if jobs.is_empty() { "All of the owner's jobs in the share".into() } else { list(jobs) };
                vec![row("Jobs", jobs), row("Level", level.to_string())]
            }
            Ask::Exception { scope, amounts } => {
                let scope = match scope {
                    Scope::Ceiling => "The share's joint ceiling",
                    Scope::PerMember => "The owner's own limit",
                };
                let amounts = amounts.iter().map(|(resource, amount)| match resource.label().as_str() {
                    "Jobs" => row("Job limit", resource.number(amount)),
                    label => row(label, resource.number(amount)),
                });
                [row("Scope", scope.into())].into_iter().chain(amounts).collect()
            }
        };
        rows.extend((!self.links.is_empty()).then(|| row("Also raises", list(&self.links))));
        if self.is_permanent() {
            rows.extend((self.ends_at != time::NEVER).then(|| row("Needed by", time::show_end(self.ends_at, zone))));
            return rows;
        }
        rows.push(row("Starts", self.starts_at.map_or("On approval".into(), |start| time::show(start, zone))));
        rows.push(row("Ends", time::show_end(self.ends_at, zone)));
        rows
    }

    /// How `new` differs from these terms, as "Nodes: 4 → 2".
    pub fn changes(&self, new: &Self, zone: Tz) -> Vec<String> {
        let (old, new) = (self.rows(zone), new.rows(zone));
        let value = |rows: &[(String, String)], label: &str| {
            rows.iter().find(|(own, _)| own == label).map_or("none".to_owned(), |(_, value)| value.clone())
        };
        let labels = old.iter().chain(&new).map(|(label, _)| label).unique();
        let pairs = labels.map(|label| (label, value(&old, label), value(&new, label)));
        pairs.filter(|(_, old, new)| old != new).map(|(label, old, new)| format!("{label}: {old} → {new}")).collect()
    }
}
