//! Maintenance windows in the reservations lane: each exists on the scheduler until it is over or called off.

use super::field::{Key, Obstacle, Target, Value};
use super::record::Record;
use super::reservations::Scene;
use crate::capacity::Maintenance;
use crate::scheduler::{Reservation, Step};
use crate::values::{Time, Window};

/// The step that makes `window`, or changes it where the scheduler has it for the time `seen`.
pub fn step(window: &Maintenance, seen: Option<Window>, now: Time) -> Step {
    let (name, nodes) = (window.id.scheduler_name(), window.nodes.clone());
    match seen {
        _ if window.ended_at.is_some() => Step::DeleteReservation { name },
        None => {
            let starts_at = Some(window.starts_at).filter(|start| *start > now);
            Step::CreateMaintenance { name, starts_at, ends_at: window.ends_at, nodes }
        }
        Some(seen) => super::reservations::update_step(&name, None, (window.window(), &nodes), seen, now),
    }
}

pub(super) fn target(scene: &Scene, window: &Maintenance, seen: Option<&Reservation>) -> Option<Target> {
    let name = window.id.scheduler_name();
    if window.ended_at.is_some() || window.ends_at <= scene.now {
        return scene.removal(&name, window.window(), seen);
    }
    let is_foreign = seen.is_some() && !scene.record(&name).is_some_and(Record::is_owned);
    let obstacle =
        is_foreign.then(|| Obstacle::Refused(format!("A reservation that Berth did not make is called {name}.")));
    let wanted = Value::Booking { window: window.window(), nodes: window.nodes.clone() };
    let (observed, steps) =
        (scene.observed(window.window(), seen), vec![step(window, seen.map(|seen| seen.window), scene.now)]);
    Some(Target { obstacle, ..Target::new(Key::Reservation { name }, wanted, observed, steps) })
}
