//! What is free on the nodes now, and until when: the gaps that backfill can use. Pure.

use std::collections::HashMap;

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use crate::scheduler::{Job, Node, Reservation};
use crate::values::{Amounts, Name, Resource, Time};

/// The same on a number of nodes.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Opening {
    partitions: Vec<Name>,
    free: Amounts,
    is_idle: bool,
    reserved_from: Option<Time>,
    /// When the scheduler plans to start a waiting job here, and that job's priority.
    planned: Option<(Time, i64)>,
}

/// A job is taken to be spread evenly over its nodes.
fn per_node(size: &Amounts, nodes: u64) -> Amounts {
    size.iter().map(|(resource, amount)| (resource.clone(), amount.div_ceil(nodes.max(1)))).collect()
}

pub fn find(nodes: &[Node], jobs: &[Job], reservations: &[Reservation], now: Time) -> Vec<(Opening, usize)> {
    let on_node = jobs.iter().flat_map(|job| job.nodes.iter().map(move |node| (node, job))).into_group_map();
    let mut reserved = HashMap::<&Name, Time>::new();
    for Reservation { nodes, window, .. } in reservations.iter().filter(|one| one.window.ends_at > now) {
        nodes.iter().for_each(|node| {
            _ = reserved.entry(node).and_modify(|from| *from = window.starts_at.min(*from)).or_insert(window.starts_at)
        });
    }
    let opening = |node: &Node| {
        let (waiting, running): (Vec<&Job>, Vec<&Job>) =
            on_node.get(&node.name).into_iter().flatten().partition(|job| job.waiting);
        let mut taken = Amounts::default();
        running.iter().for_each(|job| taken.add(&per_node(&job.size, job.node_count)));
        let free = node
            .hardware
            .iter()
            .map(|(resource, all)| (resource.clone(), all.saturating_sub(taken.get(resource).unwrap_or(0))));
        let (free, reserved_from) = (free.collect::<Amounts>(), reserved.get(&node.name).copied());
        let is_open = node.usable
            && free.get(&Resource::Cores) > Some(0)
            && reserved_from.is_none_or(|from| from > now)
            && !running.iter().any(|job| job.is_exclusive);
        let planned = waiting.iter().filter_map(|job| Some((job.starts_at?, job.priority))).min();
        is_open.then(|| Opening {
            partitions: node.partitions.clone(),
            free,
            is_idle: running.is_empty(),
            reserved_from,
            planned,
        })
    };
    nodes.iter().filter_map(opening).counts().into_iter().collect()
}

/// Until when enough is free for `job`: `None` if too little is free now, and `Some(None)` if nothing else needs it.
pub fn gap(openings: &[(Opening, usize)], job: &Job) -> Option<Option<Time>> {
    let needed = per_node(&job.size, job.node_count);
    let suits = |opening: &Opening| {
        opening.partitions.iter().any(|own| job.partition.split(',').contains(&&**own))
            && !needed.exceeds(&opening.free)
            && (opening.is_idle || !job.is_exclusive)
    };
    let until = |opening: &Opening| {
        let is_ahead = |(start, priority): &(Time, i64)| {
            *priority >= job.priority && (Some(*start), *priority) != (job.starts_at, job.priority)
        };
        opening.planned.filter(is_ahead).map(|(start, _)| start).into_iter().chain(opening.reserved_from).min()
    };
    let ends = openings.iter().filter(|(opening, _)| suits(opening)).map(|(opening, nodes)| (until(opening), *nodes));
    let longest_first = ends.sorted_by_key(|(end, _)| (end.is_some(), std::cmp::Reverse(*end)));
    longest_first.flat_map(|(end, nodes)| std::iter::repeat_n(end, nodes)).nth(job.node_count.max(1) as usize - 1)
}
