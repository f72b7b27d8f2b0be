//! The sample cluster's jobs: those in its queue, and those that have finished.

use chrono::TimeDelta;

use crate::scheduler::simulated::State;
use crate::scheduler::slurm::meaning;
use crate::scheduler::{Factors, FinishedJob, Job, Outcome};
use crate::values::{Amounts, JobId, Resource, Time, hostlist};

/// Owner, share, name, cores, GPUs, and the nodes that it runs on or why it waits.
type Row = (&'static str, &'static str, &'static str, u64, u64, Result<&'static str, &'static str>);

const QUEUE: [Row; 16] = [
    ("student", "vision-students", "train-baseline", 64, 8, Ok("gpu09")),
    ("researcher", "vision-students", "train-large", 32, 4, Ok("gpu10")),
    ("researcher", "vision-students", "ablation", 48, 6, Err("QOSGrpGRES")),
    ("researcher", "vision-students", "evaluate", 16, 1, Err("Priority")),
    ("postdoc", "vision-lab", "notebook", 32, 4, Ok("gpu11")),
    ("researcher", "public", "resize-images", 24, 0, Ok("cpu48")),
    ("modeller", "climate", "ocean-spinup", 1024, 0, Ok("cpu[29-44]")),
    ("modeller", "climate", "ocean-full", 2048, 0, Err("Resources")),
    ("forecaster", "climate", "report-figure", 64, 0, Err("Priority")),
    ("chemist", "molecules", "equilibrate", 192, 0, Ok("cpu[45-47]")),
    ("chemist", "molecules", "membrane", 64, 8, Err("Priority")),
    ("postdoc", "vision-lab", "pretrain", 128, 16, Err("Resources")),
    ("researcher", "vision-students", "plot-results", 4, 0, Err("Dependency")),
    ("researcher", "public", "render-video", 8, 1, Err("AssocGrpGRES")),
    ("researcher", "public", "index-dataset", 16, 0, Err("Priority")),
    ("chemist", "molecules", "long-trajectory", 64, 0, Err("PartitionTimeLimit")),
];

/// The students' share is a QOS on the lab's account.
fn carrier(share: &str) -> (String, String) {
    (share.replace("students", "lab"), if share == "vision-students" { share } else { "normal" }.into())
}

/// The queue as it is `today`.
pub fn queue(cluster: &mut State, today: Time) -> anyhow::Result<()> {
    for ((owner, share, name, cores, gpus, place), id) in QUEUE.into_iter().zip(48_201..) {
        let size = [(Resource::Cores, cores), (Resource::Memory, cores * 2048), (Resource::Gpus, gpus)];
        let ((account, qos), reason, age) =
            (carrier(share), place.err().unwrap_or("None"), TimeDelta::hours(4 + id % 9));
        // The large job has been promised the idle nodes, which leaves a gap until then.
        let (nodes, planned) = match name {
            "ocean-full" => ("cpu[01-48]", Some(today + TimeDelta::hours(6))),
            "pretrain" => ("gpu[01-12]", Some(today + TimeDelta::hours(3))),
            _ => (place.unwrap_or_default(), None),
        };
        cluster.jobs.push(Job {
            name: name.into(),
            qos,
            partition: if gpus > 0 { "gpu" } else { "cpu" }.into(),
            waiting: place.is_err(),
            reason: reason.into(),
            wait: meaning(reason),
            dependency: (reason == "Dependency").then(|| "afterok:48203(unfulfilled)".into()),
            node_count: cores.div_ceil(64),
            is_interactive: name == "notebook",
            nodes: hostlist::expand(nodes).map_err(anyhow::Error::msg)?,
            minutes: Some(if reason == "PartitionTimeLimit" { 14 * 1440 } else { 1440 }),
            submitted_at: today - age - TimeDelta::hours(6),
            starts_at: if place.is_ok() { Some(today - age - TimeDelta::hours(5)) } else { planned },
            ends_at: place.is_ok().then(|| today + TimeDelta::hours(6 + id % 12)),
            ..Job::waiting(
                JobId(id),
                owner,
                &account,
                Amounts::from_iter(size.into_iter().filter(|(_, amount)| *amount > 0)),
            )
        });
        let (fair_share, share_factor) = (
            if owner == "researcher" {
                3100
            } else if name == "ocean-full" {
                9400
            } else {
                5600
            },
            if share == "vision-students" { 1600 } else { 8000 },
        );
        cluster.factors.insert(
            JobId(id),
            Factors {
                age: age.num_hours() * 6,
                fair_share,
                size: cores as i64 / 2,
                share_factor,
                ..Factors::default()
            },
        );
    }
    Ok(())
}

/// Each job of the queue has run every other day for seven weeks.
pub fn finished(today: Time) -> Vec<FinishedJob> {
    let runs = itertools::iproduct!((1..50).rev().step_by(2), QUEUE.iter().take(13));
    let job = |((day, &(login, share, name, cores, gpus, _)), id): ((i64, &Row), i64)| {
        let ((account, qos), cores, hours) = (carrier(share), cores as i64, 4 + id % 17);
        let (ends_at, is_thrifty) =
            (today - TimeDelta::days(day) + TimeDelta::minutes(id % 600), login != "researcher");
        let used = if is_thrifty { 0.85 } else { 0.25 } + (id % 10) as f64 / 100.0;
        FinishedJob {
            id: JobId(id),
            name: name.into(),
            login: login.into(),
            account,
            qos,
            outcome: if id % 11 == 0 { Outcome::Failed } else { Outcome::Completed },
            starts_at: ends_at - TimeDelta::hours(hours),
            ends_at,
            minutes: Some(if is_thrifty { 1440 } else { 2880 }),
            cores,
            memory_mib: cores * 2048,
            gpus: gpus as i64,
            cpu_seconds: Some((cores * hours * 3600) as f64 * used),
            peak_mib: Some(cores * (1100 + id % 400)),
            gpu_percent: (gpus > 0).then_some(70.0 + (id % 25) as f64),
        }
    };
    runs.zip(47_000..).map(job).collect()
}
