//! Each waiting job's place in its line, now and with a boost. Pure.
//!
//! A line is a partition's waiting jobs, or a reservation's, by priority and then by id. An array is one job.

use std::cmp::Reverse;
use std::collections::HashMap;

use serde::{Deserialize, Serialize};

use crate::scheduler::Level;
use crate::scheduler::{Factors, Job};
use crate::values::JobId;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Standing {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub factors: Option<Factors>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rank: Option<Rank>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Rank {
    pub line: String,
    pub place: u64,
    pub of: u64,
    /// None of those ahead of it waits for nodes.
    pub is_next: bool,
    /// Its place if it alone had each of the site's boost levels.
    pub boosted: Vec<u64>,
}

/// Lower goes first.
pub type Order = (Reverse<i64>, JobId);

pub fn order(job: &Job) -> Order {
    (Reverse(job.priority), job.id)
}

/// A priority that was set by hand is made of no parts, and no points change it.
pub fn is_fixed(job: &Job, factors: Option<&Factors>) -> bool {
    job.priority > 1 && factors.is_some_and(|factors| *factors == Factors::default())
}

/// Of two boosts, the higher holds.
pub fn boosted(job: &Job, factors: Option<&Factors>, points: u64) -> Order {
    let gain =
        if is_fixed(job, factors) { 0 } else { (points as i64 - factors.map_or(0, |factors| factors.boost)).max(0) };
    // The scheduler shows no priority below 1, however far a job was lowered.
    let now = factors.map(Factors::sum).filter(|sum| *sum < 0 && job.priority == 1).unwrap_or(job.priority);
    (Reverse((now + gain).max(job.priority)), job.id)
}

fn lines_of(job: &Job) -> impl Iterator<Item = &str> {
    job.reservation
        .as_deref()
        .unwrap_or(&job.partition)
        .split(',')
        .filter(|_| job.waiting && job.wait.is_ranked() && !job.is_held)
}

#[derive(Default)]
struct Line {
    jobs: Vec<Order>,
    first_for_nodes: Option<Order>,
}

pub struct Lines<'a>(HashMap<(bool, &'a str), Line>);

impl<'a> Lines<'a> {
    /// `jobs` are in order.
    pub fn of(jobs: &[&'a Job]) -> Self {
        let mut lines = HashMap::<_, Line>::new();
        for job in jobs {
            for name in lines_of(job) {
                let line = lines.entry((job.reservation.is_some(), name)).or_default();
                line.jobs.push(order(job));
                line.first_for_nodes = line.first_for_nodes.or(job.wait.is_for_nodes().then_some(order(job)));
            }
        }
        Self(lines)
    }

    /// In the line where it stands best.
    pub fn rank(&self, job: &'a Job, factors: Option<&Factors>, levels: &[Level]) -> Option<Rank> {
        let place = |line: &Line, order: Order| line.jobs.partition_point(|other| *other < order) as u64 + 1;
        let lines = lines_of(job).filter_map(|name| Some((name, self.0.get(&(job.reservation.is_some(), name))?)));
        let (name, line) = lines.min_by_key(|(_, line)| place(line, order(job)))?;
        Some(Rank {
            line: name.into(),
            place: place(line, order(job)),
            of: line.jobs.len() as u64,
            is_next: line.first_for_nodes.is_none_or(|first| order(job) <= first),
            boosted: levels.iter().map(|level| place(line, boosted(job, factors, level.points))).collect(),
        })
    }
}
