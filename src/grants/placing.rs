//! The steps that give a reservation its nodes and its time. Pure.

use chrono::TimeDelta;
use itertools::Itertools;

use crate::config::MAX_START_LEAD_SECONDS;
use crate::scheduler::{Abilities, Handle, Step};
use crate::values::{Name, Time, Window};

/// How late a start that should be now can be: a scheduler may take none sooner, and its clock may be ahead of ours.
const LATE_START: TimeDelta = TimeDelta::seconds(MAX_START_LEAD_SECONDS as i64 + 60);

/// What a reservation should be.
pub struct Placing<'a> {
    pub name: &'a Name,
    pub partition: Option<&'a Name>,
    pub window: Window,
    pub nodes: &'a [Name],
    /// Of each node.
    pub cores: &'a [u64],
}

/// What the scheduler has of it.
pub struct Placed<'a> {
    pub id: Option<&'a Name>,
    pub window: Window,
    pub nodes: &'a [Name],
}

/// Once it has begun, or is about to, it does not matter exactly when.
pub fn as_wanted(seen: Window, wanted: Window, now: Time) -> Window {
    let is_on_time =
        (wanted.starts_at <= now || wanted.starts_at <= seen.starts_at) && seen.starts_at <= now + LATE_START;
    Window { starts_at: if is_on_time { wanted.starts_at } else { seen.starts_at }, ..seen }
}

impl Placing<'_> {
    pub fn handle(&self, old: &Placed) -> Handle {
        Handle { name: self.name.clone(), id: old.id.cloned() }
    }

    /// A start that is well past is refused, so a late attempt starts now.
    pub fn start(&self, now: Time) -> Option<Time> {
        Some(self.window.starts_at).filter(|start| *start > now)
    }

    pub fn create(&self, users: &[Name], now: Time) -> Step {
        Step::CreateReservation {
            name: self.name.clone(),
            partition: self.partition.cloned(),
            starts_at: self.start(now),
            ends_at: self.window.ends_at,
            nodes: self.nodes.to_vec(),
            cores: self.cores.to_vec(),
            users: users.to_vec(),
        }
    }

    /// Whether `old` has to be deleted and made anew to get these nodes.
    pub fn needs_remaking(&self, old: &Placed, abilities: Abilities) -> bool {
        !abilities.swaps_nodes && !self.nodes.iter().all(|node| old.nodes.contains(node))
    }

    /// For one that needs no remaking.
    pub fn change(&self, old: &Placed, abilities: Abilities, now: Time) -> Vec<Step> {
        let old_window = as_wanted(old.window, self.window, now);
        let update = Step::UpdateReservation {
            reservation: self.handle(old),
            partition: self.partition.cloned(),
            starts_at: Some(self.window.starts_at.max(now)).filter(|start| *start != old_window.starts_at.max(now)),
            ends_at: self.window.ends_at,
            nodes: self.nodes.to_vec(),
        };
        if abilities.swaps_nodes {
            return vec![update];
        }
        self.narrow(old, self.nodes).into_iter().chain((old_window != self.window).then_some(update)).collect()
    }

    /// Gives up the nodes of `old` that are not in `keep`, if there are any.
    pub fn narrow(&self, old: &Placed, keep: &[Name]) -> Option<Step> {
        let kept = self.nodes.iter().cloned().zip(self.cores.iter().copied()).filter(|(node, _)| keep.contains(node));
        let (nodes, cores): (Vec<_>, Vec<_>) = kept.unzip();
        let is_possible = !nodes.is_empty() && keep.iter().unique().count() == nodes.len();
        (is_possible && nodes.len() < old.nodes.len()).then(|| Step::NarrowReservation {
            reservation: self.handle(old),
            nodes,
            cores,
        })
    }
}
