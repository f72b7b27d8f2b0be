//! A reservation as an iCalendar invitation. It keeps one UID, so that each later one updates or cancels it.

use std::fmt::Write;

use chrono::{NaiveDate, NaiveDateTime, Offset, TimeDelta};
use chrono_tz::Tz;
use icalendar::{Calendar, Component, Event, EventLike, EventStatus, Property};
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use sqlx::PgConnection;

use crate::config::Site;
use crate::error::Result;
use crate::values::{RequestId, Series, Time, UserId, Window, hostlist};

const LOCAL: &str = "%Y%m%dT%H%M%S";

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Invitation {
    request: RequestId,
    sequence: i32,
    issued_at: Time,
    pub is_cancelled: bool,
    summary: String,
    location: String,
    window: Window,
    series: Option<Series>,
    /// The occurrences that take place, or did.
    held: Vec<(Option<NaiveDate>, Window)>,
}

pub struct Issued {
    pub invitation: Invitation,
    pub invited: Vec<UserId>,
    /// They had an earlier one, and are no longer named.
    pub dropped: Vec<UserId>,
}

/// The invitation for a grant as it is now, if it is a reservation.
pub async fn issue(db: &mut PgConnection, id: RequestId, now: Time) -> Result<Option<Issued>> {
    let grant = sqlx::query!(
        r#"UPDATE grants g SET invited = ARRAY(SELECT u.id FROM share_members m JOIN users u ON u.id = m.user_id
               WHERE m.share_id = g.share_id AND (u.id = g.owner_id OR g.ask -> 'users' ? u.login))
           FROM grants old WHERE g.request_id = $1 AND old.request_id = $1 AND g.kind = 'reservation'
           RETURNING g.cluster, g.ask, g.version, g.starts_at, g.ends_at, g.invited, old.invited AS before"#,
        id.0,
    );
    let Some(grant) = grant.fetch_optional(&mut *db).await? else { return Ok(None) };
    let bookings =
        sqlx::query!("SELECT day, nodes, starts_at, ends_at, ended_at FROM bookings WHERE request_id = $1", id.0);
    let bookings =
        bookings.fetch_all(db).await?.into_iter().map(|row| {
            (row.day, Window { starts_at: row.starts_at, ends_at: row.ends_at }.until(row.ended_at), row.nodes)
        });
    let held = bookings.filter(|(_, window, _)| !window.is_empty()).collect_vec();
    let nodes =
        held.iter().map(|(.., nodes)| nodes).all_equal_value().map(|nodes| format!(": {}", hostlist::compress(nodes)));
    let invitation = Invitation {
        request: id,
        sequence: grant.version,
        issued_at: now,
        is_cancelled: held.is_empty(),
        summary: format!("Reserved: {} (#{id})", grant.ask.title()),
        location: format!("{}{}", grant.cluster, nodes.unwrap_or_default()),
        window: held
            .iter()
            .exactly_one()
            .map_or(Window { starts_at: grant.starts_at, ends_at: grant.ends_at }, |only| only.1),
        series: grant.ask.series().cloned(),
        held: held.iter().map(|(day, window, _)| (*day, *window)).collect(),
    };
    let dropped = grant.before.into_iter().filter(|user| !grant.invited.contains(user)).collect();
    Ok(Some(Issued { invitation, invited: grant.invited, dropped }))
}

/// A UID that no other site's Berth has.
pub fn uid(site: &Site, own: &str) -> String {
    format!("berth-{own}@{}", site.url.as_ref().and_then(|url| url.host_str()).unwrap_or("localhost"))
}

pub fn empty_calendar(method: &str) -> Calendar {
    let mut calendar = Calendar::empty();
    for (key, value) in [("VERSION", "2.0"), ("PRODID", "-//Berth//Berth//EN"), ("METHOD", method)] {
        calendar.append_property(Property::new(key, value));
    }
    calendar
}

impl Invitation {
    pub fn method(&self) -> &'static str {
        if self.is_cancelled { "CANCEL" } else { "REQUEST" }
    }

    /// `organizer` and `attendee` are mail addresses.
    pub fn render(&self, site: &Site, organizer: &str, attendee: &str) -> String {
        let event = || {
            let link = site.link(&format!("/requests/{}", self.request));
            let mut event = Event::with_uid(&uid(site, &self.request.to_string()));
            event
                .sequence(self.sequence as u32)
                .timestamp(self.issued_at)
                .summary(&self.summary)
                .location(&self.location);
            event.description(&link).url(&link).add_property("TRANSP", "TRANSPARENT");
            event.add_property("ORGANIZER", format!("mailto:{organizer}"));
            let mut attendee = Property::new("ATTENDEE", format!("mailto:{attendee}"));
            event.append_property(attendee.add_parameter("PARTSTAT", "ACCEPTED").add_parameter("RSVP", "FALSE").done());
            event.status(if self.is_cancelled { EventStatus::Cancelled } else { EventStatus::Confirmed }).done()
        };
        let during = |window: Window| event().starts(window.starts_at).ends(window.ends_at).done();
        let mut calendar = empty_calendar(self.method());
        let Some(series) = self.series.as_ref().filter(|_| !self.is_cancelled) else {
            return calendar.push(during(self.window)).to_string();
        };

        let (zone, first) = (series.zone, series.first());
        let local = |time: Time| time.with_timezone(&zone).naive_local();
        let in_zone = |key, time: NaiveDateTime| {
            Property::new(key, time.format(LOCAL).to_string()).add_parameter("TZID", zone.name()).done()
        };
        let (mut whole, mut changed) = (event(), Vec::new());
        whole
            .append_property(in_zone("DTSTART", local(first.starts_at)))
            .append_property(in_zone("DTEND", local(first.ends_at)));
        whole.add_property("RRULE", format!("{};COUNT={}", series.pattern(), series.planned.len()));
        for (day, planned) in &series.planned {
            let start = day.and_time(local(first.starts_at).time());
            match self.held.iter().find(|(own, _)| *own == Some(*day)) {
                None => _ = whole.append_multi_property(in_zone("EXDATE", start)),
                Some((_, held)) if *held == first.starting(planned.starts_at) && local(held.starts_at) == start => {}
                Some((_, held)) => changed.push(during(*held).append_property(in_zone("RECURRENCE-ID", start)).done()),
            }
        }
        calendar.push(whole).extend(changed);
        let last = series.planned.values().last().unwrap_or(&first);
        let zone = time_zone(zone, Window { starts_at: first.starts_at, ends_at: last.ends_at });
        calendar.to_string().replacen("BEGIN:VEVENT", &format!("{zone}BEGIN:VEVENT"), 1)
    }
}

/// The zone's offsets during `span`. The library has no such component.
fn time_zone(zone: Tz, span: Window) -> String {
    let offset = |time: Time| time.with_timezone(&zone).offset().fix();
    let from = chrono::DurationRound::duration_trunc(span.starts_at, TimeDelta::days(1)).unwrap_or(span.starts_at);
    let steps = (0..).map(|n| from + TimeDelta::minutes(30 * n)).take_while(|time| *time <= span.ends_at);
    let changes = steps.tuple_windows().filter(|(before, at)| offset(*before) != offset(*at));
    let mut text = format!("BEGIN:VTIMEZONE\r\nTZID:{zone}\r\n");
    for (before, at) in [(from, from)].into_iter().chain(changes) {
        let is_summer = !chrono_tz::OffsetComponents::dst_offset(at.with_timezone(&zone).offset()).is_zero();
        let (kind, old, new) = (
            if is_summer { "DAYLIGHT" } else { "STANDARD" },
            at.with_timezone(&offset(before)),
            at.with_timezone(&zone),
        );
        let (start, old, new) = (old.format(LOCAL), old.format("%z"), new.format("%z"));
        _ = write!(text, "BEGIN:{kind}\r\nDTSTART:{start}\r\nTZOFFSETFROM:{old}\r\nTZOFFSETTO:{new}\r\nEND:{kind}\r\n");
    }
    text + "END:VTIMEZONE\r\n"
}
