//! The picture of one node type. A few nodes get a row each; many are drawn as counts, stacked.

use std::collections::HashMap;

use itertools::Itertools;

use super::axis::Axis;
use crate::capacity::{Hold, Holder, NodeType, Wish};
use crate::values::{Name, Time, Window};

const MOST_ROWS: usize = 16;
/// Pixels.
pub const ROW_HEIGHT: usize = 26;
const STACK_HEIGHT: usize = 156;
const MOST_WISH_ROWS: usize = 4;

pub struct Block<'a> {
    pub holder: Holder,
    pub window: Window,
    /// Pixels.
    pub y: usize,
    pub height: usize,
    /// What it shows, if that is one hold.
    pub hold: Option<&'a Hold>,
    pub nodes: usize,
}

pub struct Band<'a> {
    pub node_type: &'a NodeType,
    pub has_rows: bool,
    pub height: usize,
    pub blocks: Vec<Block<'a>>,
    /// For each period that is not over, what is left of it and how many nodes are free throughout.
    pub free: Vec<(Window, usize)>,
}

impl<'a> Band<'a> {
    pub fn new(node_type: &'a NodeType, holds: &'a [Hold], axis: &Axis, now: Time) -> Self {
        let count = node_type.nodes.len();
        let rows: HashMap<&Name, usize> = node_type.nodes.iter().zip(0..).collect();
        let here = holds.iter().sorted_by_key(|hold| hold.holder);
        let here = here.map(|hold| (hold, hold.nodes.iter().filter_map(|node| rows.get(node).copied()).collect_vec()));
        let here = here.filter(|(_, rows)| !rows.is_empty()).collect_vec();

        let left = axis.periods.iter().filter(|period| period.window.ends_at > now);
        let free = left.map(|period| {
            let window = Window { starts_at: period.window.starts_at.max(now), ..period.window };
            let mut is_free = vec![true; count];
            let taken = here.iter().filter(|(hold, _)| hold.window.overlaps(&window)).flat_map(|(_, rows)| rows);
            taken.for_each(|row| is_free[*row] = false);
            (window, is_free.into_iter().filter(|is_free| *is_free).count())
        });
        let has_rows = count <= MOST_ROWS;
        let (height, blocks) =
            if has_rows { (count * ROW_HEIGHT, bars(&here)) } else { (STACK_HEIGHT, stacks(&here, count, axis)) };
        Self { node_type, has_rows, height, blocks, free: free.collect() }
    }
}

/// One bar for each run of neighbouring rows.
fn bars<'a>(holds: &[(&'a Hold, Vec<usize>)]) -> Vec<Block<'a>> {
    let mut blocks = Vec::new();
    for (hold, rows) in holds {
        let runs = rows.iter().sorted().map(|row| (*row, 1));
        let runs = runs.coalesce(|a, b| if a.0 + a.1 == b.0 { Ok((a.0, a.1 + b.1)) } else { Err((a, b)) });
        blocks.extend(runs.map(|(first, nodes)| Block {
            holder: hold.holder,
            window: hold.window,
            y: first * ROW_HEIGHT + 2,
            height: nodes * ROW_HEIGHT - 4,
            hold: Some(*hold),
            nodes,
        }));
    }
    blocks
}

/// `holds` are sorted by holder, so each node counts once in a step, for the strongest.
fn stacks<'a>(holds: &[(&Hold, Vec<usize>)], count: usize, axis: &Axis) -> Vec<Block<'a>> {
    let mut steps = vec![vec![None; count]; axis.stops.len() - 1];
    for (hold, rows) in holds {
        for step in &mut steps[axis.steps(hold.window)] {
            rows.iter().for_each(|row| step[*row] = Some(hold.holder));
        }
    }
    let columns = steps.iter().zip(axis.stops.iter().tuple_windows()).map(|(step, (from, to))| {
        let mut counts = [0; Holder::ALL.len()];
        step.iter().flatten().for_each(|holder| counts[*holder as usize] += 1);
        (Window { starts_at: *from, ends_at: *to }, counts)
    });
    let mut blocks = Vec::new();
    for alike in columns.collect_vec().chunk_by(|a, b| a.1 == b.1) {
        let (window, counts) = (Window { ends_at: alike[alike.len() - 1].0.ends_at, ..alike[0].0 }, alike[0].1);
        let (mut below, mut floor) = (0, STACK_HEIGHT);
        for (holder, nodes) in Holder::ALL.into_iter().zip(counts).rev().filter(|(_, nodes)| *nodes > 0) {
            below += nodes;
            // One node among thousands still shows.
            let y = (STACK_HEIGHT - below * STACK_HEIGHT / count).min(floor.saturating_sub(2));
            blocks.push(Block { holder, window, y, height: floor - y, hold: None, nodes });
            floor = y;
        }
    }
    blocks
}

/// The waiting requests that fit in a few rows, each with its row, and how many do not fit.
pub fn wish_rows<'a>(wishes: impl Iterator<Item = &'a Wish>) -> (Vec<(usize, &'a Wish)>, usize) {
    let (mut ends, mut placed, mut left_out) = ([None; MOST_WISH_ROWS], Vec::new(), 0);
    for wish in wishes.sorted_by_key(|wish| wish.window.starts_at) {
        match ends.iter().position(|end| *end <= Some(wish.window.starts_at)) {
            Some(row) => {
                ends[row] = Some(wish.window.ends_at);
                placed.push((row, wish));
            }
            None => left_out += 1,
        }
    }
    (placed, left_out)
}
