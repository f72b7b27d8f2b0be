//! The nodes for each occurrence of a reservation. Pure.

use chrono_tz::Tz;
use itertools::Itertools;

use super::{Booking, NodePlan, Occupancy};
use crate::values::text::{count, list};
use crate::values::{Hours, Name, NodeAsk, Occurrence, Series, Time, Window};

const MOST_DAYS_NAMED: usize = 5;

/// What a booking is to hold from now on.
#[derive(Clone)]
pub struct Allotted {
    pub occurrence: Occurrence,
    pub nodes: Vec<Name>,
    /// Of each node.
    pub cores: Vec<u64>,
    /// Lost nodes cost nothing.
    pub hourly: Hours,
    pub lost: Vec<Name>,
}

/// The grant that is being amended.
#[derive(Clone, Copy)]
pub struct Before<'a> {
    pub ask: &'a NodeAsk,
    pub bookings: &'a [Booking],
}

/// The occurrences for which there are too few nodes, each with those that are free.
pub struct Clash(pub Vec<(Occurrence, Vec<Name>)>);

impl Allotted {
    pub fn new(occupancy: &Occupancy, booking: &str, occurrence: Occurrence, nodes: Vec<Name>, now: Time) -> Self {
        let lost = occupancy.lost(booking, &nodes, occurrence.window, now);
        let usable = nodes.iter().filter(|node| !lost.contains(node)).cloned().collect_vec();
        let cores_of =
            |node| occupancy.hardware(std::slice::from_ref(node)).get(&crate::values::Resource::Cores).unwrap_or(1);
        Self {
            occurrence,
            cores: nodes.iter().map(cores_of).collect(),
            hourly: Hours::of(&occupancy.hardware(&usable)),
            lost,
            nodes,
        }
    }
}

/// A booking that is asked for no more than it has keeps its nodes, even lost ones, so giving back always works.
pub fn allot(
    plan: &NodePlan,
    ask: &NodeAsk,
    occurrences: &[Occurrence],
    before: Option<Before>,
    now: Time,
) -> Result<Vec<Allotted>, Clash> {
    let (mut allotted, mut clashes) = (Vec::<Allotted>::new(), Vec::new());
    for &occurrence in occurrences {
        let window = occurrence.window;
        let old = before.and_then(|before| before.bookings.iter().find(|old| old.day == occurrence.day));
        if old.is_some_and(|old| old.has_begun(now) && old.rest(now).is_none()) {
            continue;
        }
        let old = old.filter(|old| old.ended_at.is_none());
        let name = old.map(|old| &*old.name);
        let is_within = before.is_some_and(|before| ask.is_within(before.ask));
        let kept = old
            .filter(|old| is_within && old.window().covers(&window))
            .and_then(|old| keep(plan, ask, old, window, now));
        // A series stays on the same nodes where it can.
        let held = old.map(|old| &old.nodes).or(allotted.last().map(|last| &last.nodes)).map_or(&[][..], Vec::as_slice);
        match kept.or_else(|| plan.pick(ask.nodes, window, name, held)) {
            Some(nodes) => {
                allotted.push(Allotted::new(plan.occupancy, name.unwrap_or_default(), occurrence, nodes, now))
            }
            None => clashes.push((occurrence, plan.free(window, name).iter().map(|node| node.name.clone()).collect())),
        }
    }
    if clashes.is_empty() { Ok(allotted) } else { Err(Clash(clashes)) }
}

/// Lost nodes go first, and those with its jobs last. `None` if too few of its nodes suit `ask`.
fn keep(plan: &NodePlan, ask: &NodeAsk, old: &Booking, window: Window, now: Time) -> Option<Vec<Name>> {
    let lost = plan.occupancy.lost(&old.name, &old.nodes, window, now);
    // A node whose partition is closed for the moment is listed in none.
    let suited = plan
        .occupancy
        .named(&old.nodes)
        .filter(|node| node.suits(ask) || node.partitions.is_empty() && node.is_among(&ask.among));
    let best = suited
        .sorted_by_cached_key(|node| (!node.runs_jobs_of(&old.name), !node.suits(ask), lost.contains(&node.name)));
    let count = old.nodes.len().min(ask.nodes as usize);
    Some(best.take(count).map(|node| node.name.clone()).sorted().collect_vec()).filter(|kept| kept.len() == count)
}

impl Clash {
    pub fn fewest_free(&self) -> u64 {
        self.0.iter().map(|(_, free)| free.len() as u64).min().unwrap_or(0)
    }

    /// The first few, each put in words with its day and its number of free nodes.
    pub fn days(&self, zone: Tz, words: impl Fn(String, usize) -> String) -> String {
        let day = |window: &Window| Series::show_day(window.starts_at.with_timezone(&zone).date_naive());
        let days = self.0.iter().take(MOST_DAYS_NAMED).map(|(one, free)| words(day(&one.window), free.len()));
        let more = self.0.len().checked_sub(MOST_DAYS_NAMED).filter(|more| *more > 0);
        list(days.chain(more.map(|more| format!("likewise {}", count(more as u64, "other day")))))
    }

    pub fn explain(&self, ask: &NodeAsk, zone: Tz) -> String {
        let (place, nodes) = (ask.place(), count(ask.nodes, "node"));
        match self.fewest_free() {
            free if free >= ask.nodes => "The nodes on which its jobs run are not free for all of that time.".into(),
            _ if ask.series.is_some() => {
                format!(
                    "It asks for {nodes} {place}, and only {} can be had.",
                    self.days(zone, |day, free| format!("{free} on {day}"))
                )
            }
            0 => format!("No node {place} that would do is free for all of that time."),
            free => format!("Only {free} of the {nodes} asked for {place} can be had for all of that time."),
        }
    }
}
