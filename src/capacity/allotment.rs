//! The nodes for each occurrence of a reservation. Pure.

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
        Self { occurrence, hourly: Hours::of(&occupancy.hardware(&nodes)), lost, nodes }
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

/// Lost nodes go first, and those with its jobs last.
fn keep(plan: &NodePlan, ask: &NodeAsk, old: &Booking, window: Window, now: Time) -> Option<Vec<Name>> {
    let lost = plan.occupancy.lost(&old.name, &old.nodes, window, now);
    let suited = plan.occupancy.named(&old.nodes).filter(|node| node.suits(ask) || node.partitions.is_empty());
    let best = suited.sorted_by_cached_key(|node| (!node.runs_jobs_of(&old.name), lost.contains(&node.name)));
    Some(best.take(ask.nodes as usize).map(|node| node.name.clone()).sorted().collect_vec())
        .filter(|kept| !kept.is_empty())
}

impl Clash {
    pub fn fewest_free(&self) -> u64 {
        self.0.iter().map(|(_, free)| free.len() as u64).min().unwrap_or(0)
    }

    /// "on Tue 2 Mar 2027 and 3 other days", or `None` for what does not repeat.
    pub fn days(&self) -> Option<String> {
        let days =
            self.0.iter().map(|(occurrence, _)| occurrence.day.map(Series::show_day)).collect::<Option<Vec<_>>>()?;
        let more = days.len().checked_sub(MOST_DAYS_NAMED).filter(|more| *more > 0);
        Some(list(days.into_iter().take(MOST_DAYS_NAMED).chain(more.map(|more| count(more as u64, "other day")))))
    }

    pub fn explain(&self, ask: &NodeAsk) -> String {
        let (place, when) =
            (ask.place(), self.days().map_or("for all of that time".into(), |days| format!("on {days}")));
        match self.fewest_free() {
            0 => format!("No node {place} that would do is free {when}."),
            free if free >= ask.nodes => format!("The nodes on which its jobs run are not free {when}."),
            free => format!("Only {free} of the {} asked for {place} can be had {when}.", count(ask.nodes, "node")),
        }
    }
}
