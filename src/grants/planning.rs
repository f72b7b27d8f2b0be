//! From a fresh look to the steps that are due. Pure.

use std::collections::BTreeSet;

use super::batch::{Planned, Urgency};
use super::field::{Key, Target};
use super::look::View;
use super::members;
use super::record::{Record, Records, Status};

/// The records after a look. A field with no target, or one released and at rest, is no longer Berth's.
pub fn advance(mut before: Records, view: &View, written: &BTreeSet<Key>) -> Records {
    let mut records = Records::new();
    for target in &view.targets {
        let mut record = before.remove(&target.key).unwrap_or_else(|| Record::new(target, view.now));
        record.advance(target, written.contains(&target.key), view.now);
        if !(target.release && record.can_be_forgotten()) {
            records.insert(target.key.clone(), record);
        }
    }
    members::hold_mass_removal(&mut records, view.now);
    records
}

/// The steps of the fields that `chosen` picks, one field at a time.
pub fn steps(records: &Records, view: &View, chosen: impl Fn(&Target, &Record) -> bool) -> Vec<Planned> {
    let mut planned = Vec::new();
    for target in &view.targets {
        let Some(record) = records.get(&target.key).filter(|record| chosen(target, record)) else { continue };
        let urgency = match () {
            () if target.take_back || !record.grants.is_subset(&target.grants) => Urgency::TakeBack,
            () if record.grants.is_empty() => Urgency::Routine,
            () => Urgency::Grant,
        };
        let (keys, alone) = (vec![target.key.clone()], record.attempts > 0);
        planned.extend(target.steps.iter().map(|step| Planned {
            step: step.clone(),
            keys: keys.clone(),
            urgency,
            alone,
        }));
    }
    planned
}

/// A person gets a share's commands all at once, also those that build on earlier ones.
pub fn is_due_by_hand(target: &Target, record: &Record) -> bool {
    let builds_on_another = record.status == Status::Waiting && !matches!(target.key, Key::ReservationUser { .. });
    builds_on_another || matches!(record.status, Status::Pending | Status::Failing)
}
