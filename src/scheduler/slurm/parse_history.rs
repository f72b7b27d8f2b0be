//! Reading what `sacct` has recorded of jobs.

use itertools::Itertools;

use super::text::{epoch, table, tres};
use crate::scheduler::text::{number, seconds};
use crate::scheduler::{FinishedJob, Outcome, Run};
use crate::values::{JobId, Resource, Time, Window, hostlist};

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

pub const FINISHED_FIELDS: &str =
    "JobIDRaw,User,Account,QOS,State,Start,End,TimelimitRaw,AllocTRES,TotalCPU,TRESUsageInTot,JobName";
pub const FINISHED_STATES: &str = "CD,F,TO,OOM,CA,NF,PR,DL,RQ";

/// Each field ends with `mark`, which no job name can hold. A job's steps follow it, and have its measurements.
pub fn finished(output: &str, mark: &str) -> Result<Vec<FinishedJob>, String> {
    let mut rows = output.split(mark).tuples::<(_, _, _, _, _, _, _, _, _, _, _, _)>();
    let mut jobs = Vec::<FinishedJob>::new();
    if !matches!(rows.next(), Some(("JobIDRaw", ..))) {
        return Err("no JobIDRaw heading".into());
    }
    for (id, login, account, qos, state, start, end, minutes, size, cpu, usage, name) in rows {
        if let Some((job, _step)) = id.trim().split_once('.') {
            let Some(job) = jobs.last_mut().filter(|last| Ok(last.id.0) == job.parse()) else { continue };
            let used = |key: &str| usage.split(',').find_map(|item| item.strip_prefix(key)?.parse::<f64>().ok());
            job.peak_mib = job.peak_mib.max(used("mem=").map(|bytes| (bytes / 1_048_576.0).ceil() as i64));
            let gpus = used("gres/gpuutil=").map(|sum| sum / job.gpus.max(1) as f64);
            job.gpu_percent = job.gpu_percent.into_iter().chain(gpus).reduce(f64::max);
            continue;
        }
        let (Ok(starts_at), Ok(ends_at), size) = (epoch(start), epoch(end), tres(size)?) else { continue };
        let amount = |resource| size.get(&resource).unwrap_or(0) as i64;
        let outcome = match state.split(' ').next() {
            _ if ends_at <= starts_at => continue,
            Some("COMPLETED") => Outcome::Completed,
            Some("CANCELLED" | "PREEMPTED" | "REQUEUED") => Outcome::Cancelled,
            Some("TIMEOUT" | "DEADLINE") => Outcome::OutOfTime,
            Some("OUT_OF_MEMORY") => Outcome::OutOfMemory,
            _ => Outcome::Failed,
        };
        jobs.push(FinishedJob {
            id: JobId(number(id.trim())?),
            name: crate::scheduler::text::job_name(name),
            login: login.into(),
            account: account.into(),
            qos: qos.into(),
            outcome,
            starts_at,
            ends_at,
            minutes: minutes.parse().ok(),
            cores: amount(Resource::Cores),
            memory_mib: amount(Resource::Memory),
            gpus: amount(Resource::Gpus),
            cpu_seconds: seconds(cpu),
            peak_mib: None,
            gpu_percent: None,
        });
    }
    // Where nothing is gathered, no time at all is recorded, and that is not an idle job.
    jobs.iter_mut()
        .filter(|job| job.peak_mib.is_none())
        .for_each(|job| job.cpu_seconds = job.cpu_seconds.filter(|used| *used > 0.0));
    Ok(jobs)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn steps_give_the_peak_and_a_name_cannot_forge_a_row() {
        let output = format!(
            "{}~\n7~alice~staff~normal~CANCELLED by 0~100~700~60~cpu=2,gres/gpu=2,mem=4096M~1-00:00:01~~a|b\n8|x~\n\
             7.batch~~staff~~CANCELLED~100~700~~cpu=2~00:02.272~cpu=00:00:02,mem=114503680,gres/gpuutil=150~batch~\n\
             7.0~~staff~~CANCELLED~100~700~~cpu=2~00:02.272~mem=1048576~x~\n\
             9~bob~staff~normal~FAILED~None~700~10~~00:00:00~~never ran~\n10~bob~staff~normal~TIMEOUT~100~700~UNLIMITED~cpu=1~00:00:00~~x~\n",
            FINISHED_FIELDS.replace(',', "~")
        );
        let [first, second] = &finished(&output, "~").unwrap()[..] else { panic!("two jobs") };
        assert_eq!((&*first.name, first.outcome, first.cpu_seconds), ("a|b 8|x", Outcome::Cancelled, Some(86_401.0)));
        assert_eq!((first.peak_mib, first.gpu_percent), (Some(110), Some(75.0)));
        assert_eq!((second.minutes, second.cpu_seconds, second.peak_mib), (None, None, None));
        assert!(finished("", "~").is_err());
    }
}
