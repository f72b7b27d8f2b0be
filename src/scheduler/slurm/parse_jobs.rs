//! Reading jobs and their boost points.

use std::collections::BTreeMap;

use itertools::Itertools;

use super::reasons;
use super::text::{epoch, present, table, tres};
use crate::scheduler::text::{job_name, number, seconds, tasks};
use crate::scheduler::{Factors, Job};
use crate::values::{JobId, hostlist};

/// Names can hold separators and line breaks, so they come last, each ended by `mark`, which none of them can hold.
pub fn job_fields(mark: &str) -> String {
    format!(
        "JobID:|,ArrayJobID:|,ArrayTaskID:|,State:|,UserName:|,Account:|,QOS:|,Partition:|,PriorityLong:|,Nice:|,SubmitTime:|,\
         StartTime:|,EndTime:|,TimeLimit:|,BatchFlag:|,OverSubscribe:|,NumNodes:|,NodeList:|,SchedNodes:|,tres-alloc:|,Dependency:|,\
         Reason:{mark},Reservation:{mark},Name:{mark}"
    )
}

const FINISHED_STATES: [&str; 9] =
    ["COMPLETED", "CANCELLED", "FAILED", "TIMEOUT", "NODE_FAIL", "PREEMPTED", "BOOT_FAIL", "DEADLINE", "OUT_OF_MEMORY"];

pub fn jobs(output: &str, mark: &str) -> Result<Vec<Job>, String> {
    let mut rows = output.split(mark).tuples::<(_, _, _)>();
    if !rows.next().is_some_and(|(header, ..)| header.trim_start().starts_with("JOBID")) {
        return Err("no JOBID heading".into());
    }
    let rows = rows.collect_vec();
    // Sized at once: growing would hold a large queue twice.
    let mut jobs = Vec::with_capacity(rows.len());
    for (fields, reservation, name) in rows {
        jobs.push(job(fields, reservation, name)?);
    }
    Ok(jobs)
}

fn job(fields: &str, reservation: &str, name: &str) -> Result<Job, String> {
    let [
        id,
        array,
        indices,
        state,
        owner,
        account,
        qos,
        partition,
        priority,
        nice,
        submitted,
        start,
        end,
        limit,
        batch,
        sharing,
        node_count,
        nodes,
        planned,
        size,
        dependency,
        reason,
    ] = fields.splitn(22, '|').map(str::trim).collect_array().ok_or_else(|| format!("short line {fields:.200}"))?;
    let (id, waiting) = (JobId(number(id)?), state == "PENDING");
    Ok(Job {
        id,
        array: number(array).map_or(id, JobId),
        tasks: tasks(indices).unwrap_or_default(),
        name: job_name(name),
        owner: owner.into(),
        account: account.into(),
        qos: qos.into(),
        partition: partition.into(),
        waiting,
        is_begun_array: false,
        stopping: state == "COMPLETING",
        finished: FINISHED_STATES.contains(&state),
        reason: reason.into(),
        wait: reasons::meaning(reason),
        dependency: present(dependency).map(str::to_owned),
        priority: number(priority)?,
        is_held: waiting && priority == "0",
        nice: number(nice)?,
        size: tres(size)?,
        node_count: node_count.split('-').next().and_then(|least| least.parse().ok()).unwrap_or(1),
        is_exclusive: matches!(sharing, "NO" | "EXCLUSIVE"),
        is_interactive: batch == "0",
        reservation: present(reservation.trim()).map(str::to_owned),
        nodes: hostlist::expand(present(if waiting { planned } else { nodes }).unwrap_or_default())?,
        minutes: seconds(limit).map(|seconds| (seconds / 60.0).ceil() as u64),
        submitted_at: epoch(submitted)?,
        starts_at: epoch(start).ok(),
        ends_at: epoch(end).ok(),
    })
}

/// Tasks that Slurm has not split off their array share one id, and are one job again here.
pub fn join_tasks(mut tasks: Vec<Job>) -> Vec<Job> {
    tasks.sort_by_key(|job| (job.id, job.tasks.first().copied()));
    tasks.dedup_by(|next, kept| {
        match (next.id == kept.id, kept.tasks.last_mut(), &next.tasks[..]) {
            (false, ..) => return false,
            (_, Some((_, last)), &[(first, to)]) if last.checked_add(1) == Some(first) => *last = to,
            _ => kept.tasks.append(&mut next.tasks),
        }
        true
    });
    tasks
}

pub const FACTOR_FIELDS: &str = "%i|%S|%A|%B|%F|%J|%P|%Q|%N|%T";

/// The rows of `sprio`, some versions of which print a sentence in place of an empty table.
fn priorities<const N: usize>(output: &str) -> Result<Vec<[&str; N]>, String> {
    if output.starts_with("Unable to find jobs") { Ok(Vec::new()) } else { table(output, "JOBID") }
}

/// Slurm keeps them in 32 bits, so that a sum of a few cannot overflow here.
fn points(text: &str) -> Result<i64, String> {
    Some(number::<i64>(text)?)
        .filter(|points| points.unsigned_abs() <= u32::MAX.into())
        .ok_or_else(|| format!("{text} is too many points"))
}

/// A job that names several partitions has its points in the first. A nice value below 0 is a boost.
pub fn factors(output: &str) -> Result<BTreeMap<JobId, Factors>, String> {
    let mut all = BTreeMap::new();
    for [id, site, age, share, fair_share, size, partition, qos, nice, tres] in priorities(output)? {
        let (nice, by_resource) =
            (points(nice)?, tres.split(',').filter_map(|part| points(part.rsplit('=').next()?).ok()));
        all.entry(JobId(number(id)?)).or_insert(Factors {
            age: points(age)?,
            fair_share: points(fair_share)?,
            size: points(size)? + by_resource.sum::<i64>(),
            queue: points(partition)? + points(qos)?,
            share_factor: points(share)?,
            boost: points(site)? - nice.min(0),
            lowered: -nice.max(0),
        });
    }
    Ok(all)
}

pub fn site_factors(output: &str) -> Result<BTreeMap<JobId, i64>, String> {
    priorities(output)?.into_iter().map(|[id, own]| Ok((JobId(number(id)?), points(own)?))).collect()
}

pub fn nice_points(output: &str) -> Result<BTreeMap<JobId, i64>, String> {
    Ok(site_factors(output)?.into_iter().map(|(job, nice)| (job, -nice)).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reasons_and_names_may_hold_anything() {
        let output = "JOBID|…~RESERVATION~NAME~\n\
            83|79|2-5,8-10:2%4|PENDING|carol|students|normal|gpu|10|0|5|N/A|N/A|10:00|1|OK|1||(null)|cpu=2,mem=1.50G,gres/gpu=16|(null)|ReqNodeNotAvail, May be reserved~x|6~a|b\n77|forged~\n\
            77|N/A|N/A|RUNNING|alice|staff|normal|cpu|10|0|5|6|1798913112|1-00:00:00|0|NO|2|cpu[01-02]|(null)|cpu=128|(null)|None~(null)~~\n";
        let [waiting, running] = &jobs(output, "~").unwrap()[..] else { panic!("two jobs") };
        assert_eq!((&*waiting.name, waiting.minutes, running.minutes), ("a|b 77|forged", Some(10), Some(1440)));
        assert_eq!((waiting.array, waiting.reservation.as_deref()), (JobId(79), Some("x|6")));
        assert_eq!((&waiting.tasks[..], &running.tasks[..]), (&[(2, 5), (8, 8), (10, 10)][..], &[][..]));
        assert_eq!(waiting.size.to_string(), "2 cores, 1,536 MiB and 16 GPUs");
        assert_eq!((running.array, running.nodes.len(), running.waiting), (JobId(77), 2, false));
    }

    #[test]
    fn silence_is_not_taken_for_an_empty_queue() {
        assert!(jobs("", "~").is_err());
        assert_eq!(jobs("JOBID|STATE~R~N~\n", "~"), Ok(Vec::new()));
    }
}
