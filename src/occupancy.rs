//! A cluster's nodes and all that holds them, in memory. Pure.

use std::collections::HashMap;

use chrono::{Datelike, TimeDelta, Weekday};
use chrono_tz::Tz;

use crate::scheduler::Repeat;
use crate::values::{Among, Amounts, Name, NodeAsk, RequestId, Resource, Time, UserId, Window, hostlist, text, time};
use itertools::Itertools;

/// A node that is out of service now is taken to be back for what starts later than this.
const REPAIR_TIME: TimeDelta = TimeDelta::days(7);

pub struct KnownNode {
    pub name: Name,
    pub partitions: Vec<Name>,
    pub hardware: Amounts,
    pub type_name: String,
    pub usable: bool,
    pub reservable: bool,
    /// When the last job running here must end, and the reservation that all of those jobs run in.
    pub busy_until: Option<Time>,
    pub busy_in: Option<String>,
    pub jobs: Vec<i64>,
}

impl KnownNode {
    /// `name` is a GPU type, or the full name of a node type.
    pub fn is_of(&self, name: &str) -> bool {
        let is_card =
            |resource: &Resource| matches!(resource, Resource::GpuType(card) if card.eq_ignore_ascii_case(name));
        self.type_name.eq_ignore_ascii_case(name) || self.hardware.0.keys().any(is_card)
    }

    pub fn is_among(&self, among: &Among) -> bool {
        match among {
            Among::Any | Among::WholeCluster => true,
            Among::Type(name) => self.is_of(name),
            Among::Named(names) => names.binary_search(&self.name).is_ok(),
        }
    }

    pub fn suits(&self, ask: &NodeAsk) -> bool {
        self.reservable
            && self.is_among(&ask.among)
            && self.partitions.iter().any(|partition| ask.partitions.contains(partition))
    }

    pub fn runs_jobs_of(&self, booking: &str) -> bool {
        self.busy_in.as_deref() == Some(booking)
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Cause {
    Booking {
        request: RequestId,
        owner: UserId,
    },
    /// What the scheduler holds beyond Berth's bookings. It is a request's if it is still to be changed or taken back.
    Reservation(Option<RequestId>),
    Maintenance,
    Jobs,
}

pub struct Taken {
    pub cause: Cause,
    pub window: Window,
    pub repeat: Option<Repeat>,
    /// Places in `Occupancy::nodes`.
    pub nodes: Vec<usize>,
    /// Of a booking: its name, and whether it is marked as short of nodes.
    pub booking: Option<(Name, bool)>,
}

pub struct Occupancy {
    /// By name.
    pub nodes: Vec<KnownNode>,
    /// By start.
    pub(crate) taken: Vec<Taken>,
    /// The zone in which other people's reservations repeat.
    pub(crate) zone: Tz,
    places: HashMap<Name, usize>,
    /// Places in `taken`.
    maintenance: Vec<usize>,
}

impl Occupancy {
    pub(crate) fn new(mut nodes: Vec<KnownNode>, zone: Tz) -> Self {
        nodes.sort_by(|a, b| a.name.cmp(&b.name));
        let places = nodes.iter().zip(0..).map(|(node, place)| (node.name.clone(), place)).collect();
        let running = nodes.iter().zip(0..).filter_map(|(node, place)| {
            let window = Window { starts_at: Time::UNIX_EPOCH, ends_at: node.busy_until? };
            Some(Taken { cause: Cause::Jobs, window, repeat: None, nodes: vec![place], booking: None })
        });
        Self { taken: running.collect(), nodes, zone, places, maintenance: Vec::new() }
    }

    pub(crate) fn with(mut self, taken: Vec<Taken>) -> Self {
        self.taken.extend(taken);
        self.taken.sort_by_key(|taken| taken.window.starts_at);
        self.maintenance = (0..self.taken.len()).filter(|at| self.taken[*at].cause == Cause::Maintenance).collect();
        self
    }

    /// Nodes that Berth has never seen are left out.
    pub(crate) fn places(&self, names: &[Name]) -> Vec<usize> {
        names.iter().filter_map(|name| self.places.get(name).copied()).collect()
    }

    fn node(&self, name: &str) -> Option<&KnownNode> {
        self.places.get(name).map(|place| &self.nodes[*place])
    }

    /// The nodes of a list as a person types it, by name: `cpu[01-04], gpu01 GPU02`.
    pub fn find(&self, typed: &str) -> Result<Vec<&KnownNode>, String> {
        let list =
            typed.split(|c: char| c.is_whitespace() || ",;".contains(c)).filter(|part| !part.is_empty()).join(",");
        let names = hostlist::expand(&list).ok().filter(|names| !names.is_empty());
        let names = names.ok_or("Name up to 200,000 nodes as the scheduler does, like cpu[01-04],gpu02.")?;
        let found = |name: &Name| self.node(name).or_else(|| self.node(&name.to_lowercase()));
        let unknown = names.iter().filter(|name| found(name).is_none()).cloned().collect_vec();
        if !unknown.is_empty() {
            return Err(format!("The cluster has no {}.", text::excerpt(&hostlist::compress(&unknown), 200)));
        }
        Ok(names.iter().filter_map(found).sorted_by_key(|node| &node.name).dedup_by(|a, b| a.name == b.name).collect())
    }

    pub fn named<'a>(&'a self, names: &'a [Name]) -> impl Iterator<Item = &'a KnownNode> {
        names.iter().filter_map(|name| self.node(name))
    }

    /// Those of `names` on which anyone's job runs.
    pub fn with_jobs(&self, names: &[Name]) -> Vec<Name> {
        self.named(names).filter(|node| !node.jobs.is_empty()).map(|node| node.name.clone()).collect()
    }

    /// What these nodes hold together. GPU types are left out: a limit on one stops no untyped job.
    pub fn hardware(&self, names: &[Name]) -> Amounts {
        let mut total = Amounts::default();
        self.named(names).for_each(|node| total.add(&node.hardware));
        total.0.retain(|resource, _| !matches!(resource, Resource::GpuType(_)));
        total
    }

    /// Each live booking's request, owner, window and nodes.
    pub fn booked(
        &self,
    ) -> impl Iterator<Item = (RequestId, UserId, Window, impl ExactSizeIterator<Item = &KnownNode>)> {
        self.taken.iter().filter_map(|taken| {
            let Cause::Booking { request, owner } = taken.cause else { return None };
            Some((request, owner, taken.window, taken.nodes.iter().map(|place| &self.nodes[*place])))
        })
    }

    /// Those of a booking's nodes that it cannot count on for `rest`. One that drains under its own job is not lost yet.
    pub fn lost(&self, booking: &str, nodes: &[Name], rest: Window, now: Time) -> Vec<Name> {
        self.lost_among(booking, &self.places(nodes), rest, now).map(|node| node.name.clone()).collect()
    }

    fn lost_among(&self, booking: &str, places: &[usize], rest: Window, now: Time) -> impl Iterator<Item = &KnownNode> {
        let maintenance = self.maintenance.iter().map(|at| &self.taken[*at]);
        let closed: Vec<&Taken> =
            maintenance.filter(|taken| taken.windows(self.zone, rest.ends_at).any(|own| own.overlaps(&rest))).collect();
        let is_lost = move |place: &&usize| {
            let node = &self.nodes[**place];
            !node.usable && rest.starts_at < now + REPAIR_TIME && !node.runs_jobs_of(booking)
                || closed.iter().any(|taken| taken.nodes.contains(place))
        };
        places.iter().filter(is_lost).map(|place| &self.nodes[*place])
    }

    /// The bookings that have lost nodes, or are marked so.
    pub fn troubled(&self, now: Time) -> Vec<&Name> {
        let troubled = self.taken.iter().filter_map(|taken| {
            let ((name, is_marked), rest) = (taken.booking.as_ref()?, taken.window.rest(now)?);
            (*is_marked || self.lost_among(name, &taken.nodes, rest, now).next().is_some()).then_some(name)
        });
        troubled.collect()
    }
}

impl Taken {
    pub(crate) fn windows(&self, zone: Tz, horizon: Time) -> impl Iterator<Item = Window> + use<> {
        occurrences(self.window, self.repeat, zone, horizon)
    }
}

/// Every occurrence of a scheduler's own repeating reservation up to `horizon`. Days keep their local time.
pub fn occurrences(first: Window, repeat: Option<Repeat>, zone: Tz, horizon: Time) -> impl Iterator<Item = Window> {
    let later = repeat.into_iter().flat_map(move |repeat| {
        let local = first.starts_at.with_timezone(&zone).naive_local();
        let start = move |n: i64| {
            let day = local + TimeDelta::days(n);
            let weekend = matches!(day.weekday(), Weekday::Sat | Weekday::Sun);
            let occurs = match repeat {
                Repeat::Hourly => return Some(first.starts_at + TimeDelta::hours(n)),
                Repeat::Weekly => n % 7 == 0,
                Repeat::Weekdays => !weekend,
                Repeat::Weekends => weekend,
                Repeat::Daily => true,
            };
            occurs.then(|| time::nearest(day, zone))?
        };
        (1..).filter_map(start).take_while(move |start| *start < horizon)
    });
    [first].into_iter().chain(later.map(move |start| first.starting(start)))
}

#[cfg(test)]
mod tests {

    use super::*;

    #[test]
    fn a_weekly_reservation_keeps_its_local_time() {
        let starts_at: Time = "2027-03-22T08:00:00Z".parse().unwrap();
        let first = Window { starts_at, ends_at: starts_at + TimeDelta::hours(1) };
        let all = occurrences(first, Some(Repeat::Weekly), Tz::Europe__Berlin, starts_at + TimeDelta::days(8));
        assert_eq!(
            all.map(|window| time::exact(window.starts_at)).join(" "),
            "2027-03-22T08:00:00Z 2027-03-29T07:00:00Z"
        );
    }
}
