//! Why a job waits, from its state and the scheduler's comment. Words that are not listed here stay unknown.

use super::blocks::{Block, resource};
use crate::scheduler::{Measure, Wait};

pub fn wait(job: &Block, is_in_reservation: bool) -> Wait {
    let holds = job.get("Hold_Types").unwrap_or_default();
    match job.get("job_state").unwrap_or_default() {
        _ if holds.contains('o') => Wait::HeldByAdmin,
        _ if holds.contains('u') => Wait::HeldByOwner,
        "H" if job.get("depend").is_some() => Wait::Dependency,
        "H" => Wait::HeldByAdmin,
        "W" => Wait::BeginTime,
        "B" if is_at_its_cap(job) => Wait::ArrayCap,
        "B" => Wait::NextTask,
        _ => meaning(job.get("comment").unwrap_or_default(), is_in_reservation),
    }
}

fn is_at_its_cap(array: &Block) -> bool {
    let counts = array.get("array_state_count").unwrap_or_default();
    let running = counts.split(' ').find_map(|count| count.strip_prefix("Running:")?.parse::<u64>().ok());
    array.number("max_run_subjobs").is_some_and(|cap| running >= Some(cap))
}

pub fn meaning(comment: &str, is_in_reservation: bool) -> Wait {
    if comment.is_empty() || comment.starts_with("Job run at") {
        return Wait::NotConsidered;
    }
    if comment.starts_with("Can Never Run") {
        return Wait::Impossible;
    }
    let Some(reason) = comment.strip_prefix("Not Running: ") else { return Wait::Unknown };
    let says = |any: &[&str]| any.iter().any(|words| reason.contains(words));
    let is_servers = says(&["in complex", "Server ", " server running"]) && !says(&["project", "Project"]);
    match reason.split_once(" on resource ").and_then(|(_, rest)| rest.split(' ').next()) {
        Some(name) => {
            resource(name).filter(|_| is_servers).map_or(Wait::OtherLimit, |one| Wait::Limit(Measure::Amount(one)))
        }
        _ if says(&["Queue not started"]) => {
            if is_in_reservation {
                Wait::Reservation
            } else {
                Wait::PartitionClosed
            }
        }
        _ if says(&[" limit"]) => {
            if is_servers {
                Wait::Limit(Measure::RunningJobs)
            } else {
                Wait::OtherLimit
            }
        }
        _ if says(&["of queue resource"]) && is_in_reservation => Wait::Resources,
        _ if says(&["of queue resource", "of server resource"]) => Wait::OtherLimit,
        _ if says(&["interfere with a top job", "strict sorted order"]) => Wait::Priority,
        _ if says(&["confirmed reservation", "edicated time", "ineligible state"]) => Wait::NodesUnavailable,
        _ if says(&[
            "Insufficient amount",
            "Not enough",
            "No available resources",
            "exclusive node",
            "or top job",
            "too few free",
        ]) =>
        {
            Wait::Resources
        }
        _ => Wait::Unknown,
    }
}
