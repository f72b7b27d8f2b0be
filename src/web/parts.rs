//! Small pieces that many pages show.

use askama::Template;
use askama::filters::HtmlSafe;
use chrono_tz::Tz;

use super::form::Form;
use crate::grants::control::Difference;
use crate::grants::{Grant, GrantState, Status, SyncState};
use crate::requests::Summary;
pub use crate::values::text::{encode, word};
use crate::values::{Kind, Listing, RequestState, Time, text, time};

/// Times as one person reads them.
#[derive(Clone, Copy)]
pub struct Times {
    pub zone: Tz,
    pub now: Time,
}

impl Times {
    pub fn at(&self, time: &Time) -> String {
        time::show(*time, self.zone)
    }

    pub fn end(&self, time: &Time) -> String {
        time::show_end(*time, self.zone)
    }

    /// "in 2 days", "5 minutes ago".
    pub fn distance(&self, time: &Time) -> String {
        let length = time::show_length((*time - self.now).abs());
        if *time > self.now { format!("in {length}") } else { format!("{length} ago") }
    }
}

/// A status, by word as well as colour.
#[derive(Template)]
#[template(source = r#"<span class="badge {{ tone }}">{{ label }}</span>"#, ext = "html")]
pub struct Badge {
    pub label: &'static str,
    pub tone: &'static str,
}

impl HtmlSafe for Badge {}

impl Badge {
    /// Never "In force" for something that the scheduler does not show.
    pub fn of(request: &Summary) -> Self {
        Self::showing(request, true)
    }

    pub fn of_grant(request: &Summary) -> Self {
        Self::showing(request, false)
    }

    fn showing(request: &Summary, as_amendment: bool) -> Self {
        let (label, tone) = match (request.grant.map(|grant| (grant.state, grant.sync)), request.state) {
            (Some((GrantState::Active | GrantState::Scheduled, SyncState::Applied)), state)
                if state.is_open() && as_amendment =>
            {
                ("Amendment waits", "warn")
            }
            (Some((GrantState::Active, SyncState::Applied)), _) if request.kind == Kind::Allocation => {
                ("Applied", "good")
            }
            (Some((GrantState::Ended, SyncState::Failing)), _) => ("Take-back failing", "bad"),
            (Some((_, SyncState::Failing)), _) => ("Failing", "bad"),
            (Some((_, SyncState::Drifted)), _) => ("Changed by hand", "bad"),
            (Some(_), _) if request.is_degraded => ("Degraded", "warn"),
            (Some((GrantState::Scheduled, _)), _) => ("Scheduled", "info"),
            (Some((GrantState::Active, SyncState::Applied)), _) => ("In force", "good"),
            (Some((GrantState::Active, SyncState::Pending)), _) => ("Being applied", "info"),
            (Some((GrantState::Ended, SyncState::Pending)), _) => ("Being taken back", "info"),
            (Some((GrantState::Ended, SyncState::Applied)), _) => ("Ended", "quiet"),
            (None, state) if state.is_open() => (request.standing(), "warn"),
            (None, state @ RequestState::Rejected) => (state.label(), "bad"),
            (None, state) => (state.label(), "quiet"),
        };
        Self { label, tone }
    }

    pub fn of_difference(difference: &Difference) -> Self {
        let (label, tone) = match difference.status {
            _ if difference.answered => ("Being applied", "info"),
            Status::InStep => ("In step", "good"),
            Status::Pending => ("To be written", "info"),
            Status::Unverified => ("Sent, not yet verified", "info"),
            Status::Waiting => ("Waiting", "info"),
            Status::Held => ("Waits for an admin", "warn"),
            Status::Refused => ("Left alone", "warn"),
            Status::Failing => ("Failing", "bad"),
            Status::Drifted => ("Changed by hand", "bad"),
        };
        Self { label, tone }
    }
}

#[derive(Template)]
#[template(path = "parts/request_rows.html")]
pub struct RequestRows<'a> {
    requests: &'a [Summary],
    times: Times,
    with_reason: bool,
    with_boxes: bool,
}

impl HtmlSafe for RequestRows<'_> {}

impl<'a> RequestRows<'a> {
    pub fn new(requests: &'a [Summary], times: &Times) -> Self {
        Self { requests, times: *times, with_reason: false, with_boxes: false }
    }

    pub fn with_reasons(self) -> Self {
        Self { with_reason: true, ..self }
    }

    pub fn with_boxes(self, with_boxes: bool) -> Self {
        Self { with_boxes, ..self }
    }

    fn reason(request: &Summary) -> String {
        text::excerpt(request.reason.as_deref().unwrap_or_default(), 220)
    }

    /// The one time that matters most for it now.
    fn when(&self, request: &Summary) -> String {
        let times = &self.times;
        match request.grant {
            Some(Grant { state, window, .. }) => match state {
                GrantState::Scheduled => format!("from {}", times.at(&window.starts_at)),
                GrantState::Active if window.ends_at == time::NEVER => {
                    format!("since {}", times.at(&window.starts_at))
                }
                GrantState::Active => format!("until {}", times.end(&window.ends_at)),
                GrantState::Ended => {
                    let used = request.used_percent.map(|percent| format!(" · {percent:.0}% used")).unwrap_or_default();
                    format!("ended {}{used}", times.end(&window.ends_at))
                }
            },
            None if request.state.is_open() => match &request.starts_at {
                Some(start) => format!("wanted from {}", times.at(start)),
                None => format!("wanted now, filed {}", times.distance(&request.created_at)),
            },
            None if request.state == RequestState::Draft => format!("begun {}", times.at(&request.created_at)),
            None => format!("filed {}", times.at(&request.created_at)),
        }
    }
}

/// The pages of one section.
#[derive(Template)]
#[template(path = "parts/tabs.html")]
pub struct Tabs {
    pub name: &'static str,
    pub current: &'static str,
    pub links: Vec<(String, &'static str)>,
}

impl HtmlSafe for Tabs {}

/// The link to a list's next page.
#[derive(Template)]
#[template(
    source = r#"{% if let Some(query) = query %}<p class="pager"><a class="button" rel="next" href="?{{ query }}">Next page</a></p>{% endif %}"#,
    ext = "html"
)]
pub struct Pager {
    query: Option<String>,
}

impl HtmlSafe for Pager {}

impl Pager {
    pub fn new<T>(listing: &Listing<T>, filters: &Form) -> Self {
        Self { query: listing.next.as_ref().map(|cursor| filters.query_with("cursor", cursor)) }
    }
}

/// A line to paste into a shell.
#[derive(Template)]
#[template(path = "parts/commands.html")]
pub struct Lines(String);

impl HtmlSafe for Lines {}

impl Lines {
    pub fn one(line: &str) -> Self {
        Self(line.to_owned())
    }

    pub fn many(lines: &[String]) -> Self {
        Self(lines.join("\n"))
    }
}

/// Asks before something that cannot be undone.
#[derive(Template)]
#[template(path = "confirm.html")]
pub struct Confirm<'a> {
    pub question: &'a str,
    pub consequence: &'a str,
    pub button: &'a str,
    pub back: &'a str,
    pub form: &'a Form,
    pub with_note: bool,
    pub may_override: bool,
}

impl<'a> Confirm<'a> {
    /// With no words yet, and no fields.
    pub fn of(form: &'a Form) -> Self {
        Self { question: "", consequence: "", button: "", back: "", form, with_note: false, may_override: false }
    }

    pub fn page(self) -> super::frame::Reply {
        self.form.page(self.question, &self)
    }
}
