//! Putting the steps of many fields into few commands, in the order that they must run. Pure.

use std::collections::HashMap;

use super::field::Key;
use crate::scheduler::{Holder, Step};

/// Keeps a command well inside the system's limit on one argument.
const MOST_FIELDS: usize = 500;

/// Take-backs go first, then grants, then everything else.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Urgency {
    TakeBack,
    Grant,
    Routine,
}

#[derive(Debug)]
pub struct Planned {
    pub step: Step,
    /// The fields that it writes.
    pub keys: Vec<Key>,
    pub urgency: Urgency,
    /// A retry goes by itself, so that one bad name cannot keep failing the others.
    pub alone: bool,
}

pub fn batch(mut planned: Vec<Planned>) -> Vec<Planned> {
    planned.sort_by_key(|planned| (planned.urgency, planned.step.phase()));
    merge(merge(planned, without_limits), without_names)
}

/// Joins the steps that are the same apart from what `frame` leaves out.
fn merge(planned: Vec<Planned>, frame: fn(Step) -> Option<Step>) -> Vec<Planned> {
    let mut merged = Vec::<Planned>::new();
    let mut open = HashMap::new();
    for next in planned {
        if let Some(frame) = frame(next.step.clone()).filter(|_| !next.alone) {
            let index = open.entry((next.urgency, frame)).or_insert(merged.len());
            if let Some(first) = merged.get_mut(*index).filter(|first| first.keys.len() < MOST_FIELDS) {
                first.keys.extend(next.keys);
                absorb(&mut first.step, next.step);
                continue;
            }
            *index = merged.len();
        }
        merged.push(next);
    }
    merged
}

fn without_limits(mut step: Step) -> Option<Step> {
    let Step::SetLimits { limits, .. } = &mut step else { return None };
    limits.clear();
    Some(step)
}

fn without_names(mut step: Step) -> Option<Step> {
    match &mut step {
        Step::SetBoost { jobs, .. } => jobs.clear(),
        Step::MoveJobs { jobs, .. } => jobs.clear(),
        step => logins(step)?.clear(),
    }
    Some(step)
}

fn logins(step: &mut Step) -> Option<&mut Vec<crate::values::Name>> {
    match step {
        Step::SetLimits { holder: Holder::Members { logins, .. }, .. }
        | Step::AddMembers { logins, .. }
        | Step::BlockMembers { logins, .. }
        | Step::SetMemberQos { logins, .. }
        | Step::SetDefaultAccount { logins, .. } => Some(logins),
        Step::SetPriority { logins, .. } if !logins.is_empty() => Some(logins),
        _ => None,
    }
}

fn absorb(first: &mut Step, mut next: Step) {
    if let (Some(ours), Some(theirs)) = (logins(first), logins(&mut next))
        && ours != theirs
    {
        ours.append(theirs);
    }
    match (first, next) {
        (Step::SetLimits { limits, .. }, Step::SetLimits { limits: more, .. }) => limits.extend(more),
        (Step::SetBoost { jobs, .. }, Step::SetBoost { jobs: more, .. }) => jobs.extend(more),
        (Step::MoveJobs { jobs, .. }, Step::MoveJobs { jobs: more, .. }) => jobs.extend(more),
        _ => {}
    }
}
