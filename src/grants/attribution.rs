//! Which part of a job ran inside which booking. Pure.
//!
//! It goes by nodes and times, as nothing else runs on reserved nodes. The scheduler's own record will not do: Slurm
//! forgets a job's reservation when the job is detached, and 22.05 omits it for one submitted in its first second.

use std::collections::HashMap;

use itertools::Itertools;

use crate::capacity::Booking;
use crate::scheduler::Run;
use crate::values::{Hours, Name, Window};

pub struct Part<'a> {
    pub booking: &'a Name,
    pub run: &'a Run,
    pub hourly: Hours,
    pub window: Window,
}

/// One for each node of each run. A job is taken to be spread evenly over its nodes.
pub fn parts<'a>(bookings: &'a [Booking], runs: &'a [Run]) -> Vec<Part<'a>> {
    let periods =
        bookings.iter().flat_map(|booking| booking.periods().map(move |(size, window)| (booking, size, window)));
    let held =
        periods.flat_map(|(booking, size, window)| size.nodes.iter().map(move |node| (node, (&booking.name, window))));
    let held: HashMap<&Name, Vec<(&Name, Window)>> = held.into_group_map();
    let mut parts = Vec::new();
    for run in runs {
        let hourly = Hours::of(&run.size) * (1.0 / run.nodes.len() as f64);
        let inside = run.nodes.iter().filter_map(|node| held.get(node)).flatten();
        parts.extend(
            inside.filter_map(|(booking, window)| {
                Some(Part { booking, run, hourly, window: window.within(run.window)? })
            }),
        );
    }
    parts
}
