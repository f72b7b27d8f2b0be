//! Maintenance windows in the reservations lane: each exists on the scheduler until it is over or called off.

use super::field::Target;
use super::placing::Placing;
use super::reservations::{Scene, placed};
use crate::capacity::Maintenance;
use crate::scheduler::{Abilities, Reservation, Step};
use crate::values::{Name, Time};

fn placing<'a>(name: &'a Name, window: &'a Maintenance) -> Placing<'a> {
    Placing { name, partition: None, window: window.window(), nodes: &window.nodes, cores: &[] }
}

/// The steps that make `window`, or that change or remove it where the scheduler has it.
pub fn steps(window: &Maintenance, seen: Option<&Reservation>, abilities: Abilities, now: Time) -> Vec<Step> {
    let name = window.id.scheduler_name();
    let (placing, old) = (placing(&name, window), seen.map(placed));
    let replaces = old.as_ref().map(|old| placing.handle(old));
    let (starts_at, nodes) = (placing.start(now), window.nodes.clone());
    match old {
        _ if window.ended_at.is_some() => {
            replaces.map(|reservation| Step::DeleteReservation { reservation }).into_iter().collect()
        }
        Some(old) if abilities.swaps_nodes => placing.change(&old, abilities, now),
        // A change would be judged like an ordinary reservation's, and denied for the jobs on its nodes.
        _ => vec![Step::CreateMaintenance { name: name.clone(), starts_at, ends_at: window.ends_at, nodes, replaces }],
    }
}

pub(super) fn target(scene: &Scene, window: &Maintenance, seen: Option<&Reservation>) -> Option<Target> {
    let name = window.id.scheduler_name();
    if window.ended_at.is_some() || window.ends_at <= scene.now {
        return scene.removal(&placing(&name, window), seen);
    }
    Some(scene.wanted(&placing(&name, window), seen, steps(window, seen, scene.abilities, scene.now)))
}
