//! Reading jobs and their boost points.

use std::collections::BTreeMap;

use super::text::{epoch, number, present, table, tres};
use crate::scheduler::{Job, Run};
use crate::values::{JobId, Time, Window, hostlist};

/// Job names are left out: they can hold separators and line breaks.
pub const JOB_FIELDS: &str = "JobID:|,ArrayJobID:|,ArrayTaskID:|,State:|,UserName:|,Account:|,QOS:|,EndTime:|,NodeList:|,tres-alloc:|,Reason:|,Reservation:";

const FINISHED_STATES: [&str; 9] =
    ["COMPLETED", "CANCELLED", "FAILED", "TIMEOUT", "NODE_FAIL", "PREEMPTED", "BOOT_FAIL", "DEADLINE", "OUT_OF_MEMORY"];

pub fn jobs(output: &str) -> Result<Vec<Job>, String> {
    let job = |[id, array, indices, state, owner, account, qos, end, nodes, size, reason, reservation]: [&str; 12]| {
        let id = JobId(number(id)?);
        Ok(Job {
            id,
            array: number(array).map_or(id, JobId),
            tasks: tasks(indices).unwrap_or_default(),
            owner: owner.to_owned(),
            account: account.to_owned(),
            qos: qos.to_owned(),
            waiting: state == "PENDING",
            finished: FINISHED_STATES.contains(&state),
            reason: reason.to_owned(),
            size: tres(size)?,
            reservation: present(reservation).map(str::to_owned),
            nodes: hostlist::expand(present(nodes).unwrap_or_default())?,
            ends_at: epoch(end).ok(),
        })
    };
    table(output, "JOBID")?.into_iter().map(job).collect()
}

/// `2-5,8-12:2%4`, where `:` gives a step and `%` a throttle.
fn tasks(text: &str) -> Option<Vec<(u32, u32)>> {
    let mut runs = Vec::new();
    for part in text.split('%').next()?.split(',') {
        let (range, step) = part.split_once(':').unwrap_or((part, "1"));
        let (first, last) = range.split_once('-').unwrap_or((range, range));
        match (first.parse().ok()?, last.parse().ok()?, step.parse().ok()?) {
            (first, last, 0 | 1) => runs.push((first, last)),
            (first, last, step) => runs.extend((first..=last).step_by(step).map(|task| (task, task))),
        }
    }
    Some(runs)
}

pub const RUN_FIELDS: &str = "Account,QOS,Start,End,AllocTRES,NodeList";

pub fn runs(output: &str, until: Time) -> Result<Vec<Run>, String> {
    let mut runs = Vec::new();
    for [account, qos, start, end, size, nodes] in table(output, "Account")? {
        // A job that never started has no start, and one that still runs has no end.
        let Ok(starts_at) = epoch(start) else { continue };
        let window = Window { starts_at, ends_at: epoch(end).unwrap_or(until) };
        let nodes = if nodes == "None assigned" { Vec::new() } else { hostlist::expand(nodes)? };
        runs.push(Run { account: account.into(), qos: qos.into(), nodes, size: tres(size)?, window });
    }
    Ok(runs)
}

pub fn site_factors(output: &str) -> Result<BTreeMap<JobId, i64>, String> {
    // What some versions of sprio print in place of an empty table.
    if output.starts_with("Unable to find jobs") {
        return Ok(BTreeMap::new());
    }
    table(output, "JOBID")?.into_iter().map(|[id, points]| Ok((JobId(number(id)?), number(points)?))).collect()
}

pub fn nice_points(output: &str) -> Result<BTreeMap<JobId, i64>, String> {
    Ok(site_factors(output)?.into_iter().map(|(job, nice)| (job, -nice)).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reasons_and_reservation_names_may_hold_anything() {
        let output = "JOBID|…\n83|79|2-5,8-10:2%4|PENDING|carol|students|normal|N/A||cpu=2,mem=1.50G,gres/gpu=16|ReqNodeNotAvail, May be reserved|x|6\n\
                      77|N/A|N/A|RUNNING|alice|staff|normal|1798913112|cpu[01-02]|cpu=128|None|(null)\n";
        let [waiting, running] = &jobs(output).unwrap()[..] else { panic!("two jobs") };
        assert_eq!((waiting.array, waiting.reservation.as_deref()), (JobId(79), Some("x|6")));
        assert_eq!((&waiting.tasks[..], &running.tasks[..]), (&[(2, 5), (8, 8), (10, 10)][..], &[][..]));
        assert_eq!(waiting.size.to_string(), "2 cores, 1,536 MiB and 16 GPUs");
        assert_eq!((running.array, running.nodes.len(), running.waiting), (JobId(77), 2, false));
    }

    #[test]
    fn silence_is_not_taken_for_an_empty_queue() {
        assert!(jobs("").is_err());
        assert_eq!(jobs("JOBID|STATE\n"), Ok(Vec::new()));
    }
}
