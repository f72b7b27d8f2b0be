//! Reading jobs and their boost points.

use std::collections::BTreeMap;

use super::text::{epoch, number, present, table, tres};
use crate::scheduler::{Job, Run};
use crate::values::{JobId, Time, Window, hostlist};

/// Job names are left out: they can hold separators and line breaks.
pub const JOB_FIELDS: &str =
    "JobID:|,ArrayJobID:|,State:|,UserName:|,Account:|,QOS:|,EndTime:|,NodeList:|,tres-alloc:|,Reason:|,Reservation:";

const FINISHED_STATES: [&str; 9] =
    ["COMPLETED", "CANCELLED", "FAILED", "TIMEOUT", "NODE_FAIL", "PREEMPTED", "BOOT_FAIL", "DEADLINE", "OUT_OF_MEMORY"];

pub fn jobs(output: &str) -> Result<Vec<Job>, String> {
    let job = |[id, array, state, owner, account, qos, end, nodes, size, reason, reservation]: [&str; 11]| {
        let id = JobId(number(id)?);
        Ok(Job {
            id,
            array: number(array).map_or(id, JobId),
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

pub const RUN_FIELDS: &str = "Account,QOS,Start,End,AllocTRES,Reservation";

pub fn runs(output: &str, until: Time) -> Result<Vec<Run>, String> {
    let mut runs = Vec::new();
    for [account, qos, start, end, size, reservation] in table(output, "Account")? {
        // A job that never started has no start, and one that still runs has no end.
        let Ok(starts_at) = epoch(start) else { continue };
        let window = Window { starts_at, ends_at: epoch(end).unwrap_or(until) };
        let reservation = present(reservation).map(str::to_owned);
        runs.push(Run { account: account.into(), qos: qos.into(), reservation, size: tres(size)?, window });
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
        let output = "JOBID|…\n83|79|PENDING|carol|students|normal|N/A||cpu=2,mem=1.50G,gres/gpu=16|ReqNodeNotAvail, May be reserved|x|6\n\
                      77|N/A|RUNNING|alice|staff|normal|1798913112|cpu[01-02]|cpu=128|None|(null)\n";
        let [waiting, running] = &jobs(output).unwrap()[..] else { panic!("two jobs") };
        assert_eq!((waiting.array, waiting.reservation.as_deref()), (JobId(79), Some("x|6")));
        assert_eq!(waiting.size.to_string(), "2 cores, 1,536 MiB and 16 GPUs");
        assert_eq!((running.array, running.nodes.len(), running.waiting), (JobId(77), 2, false));
    }

    #[test]
    fn silence_is_not_taken_for_an_empty_queue() {
        assert!(jobs("").is_err());
        assert_eq!(jobs("JOBID|STATE\n"), Ok(Vec::new()));
    }
}
