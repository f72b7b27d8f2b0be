//! Taking in a queue and a history of jobs, and the pages that show them, at two sizes.
//!
//! The Slurm adapter reads made-up output from stand-ins for `squeue` and `sprio`, so Slurm's own time is not included.

#[allow(dead_code, unused_imports, reason = "the tests use the rest")]
#[path = "../tests/portal/support/mod.rs"]
mod support;
mod timing;

use std::fs;
use std::io::{BufWriter, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::time::{Duration, Instant};

use berth::config::Config;
use berth::scheduler::simulated::State;
use berth::scheduler::{self, FinishedJob, Outcome};
use berth::values::{JobId, Window};
use berth::{grants, jobs};
use chrono::TimeDelta;
use itertools::Itertools;
use support::*;
use timing::{measure, timed};

/// Of the many people in the queue, carol has one job in a hundred.
fn owner(id: u64) -> (String, &'static str) {
    if id.is_multiple_of(100) {
        ("carol".into(), "students")
    } else {
        (format!("user{}", id % 1999), ["staff", "public"][id as usize % 2])
    }
}

fn write_tools(folder: &Path, jobs: u64) -> std::io::Result<()> {
    let file = |name| fs::File::create(folder.join(name)).map(BufWriter::new);
    let (mut queue, mut points) = (file("queue")?, file("points")?);
    writeln!(queue, "JOBID@RESERVATION@NAME@")?;
    writeln!(points, "JOBID|SITE|AGE|ASSOC|FAIRSHARE|JOBSIZE|PARTITION|QOS|NICE|TRES")?;
    for id in 1..=jobs {
        let ((login, account), priority, is_running) = (owner(id), id * 7919 % 20_000 + 2, id % 10 == 1);
        let (state, node, reason) = if is_running {
            ("RUNNING", format!("cpu{:02}", id % 1800 + 1), "None")
        } else {
            ("PENDING", String::new(), ["Priority", "Priority", "AssocGrpGRES"][id as usize % 3])
        };
        writeln!(
            queue,
            "{id}|{id}|N/A|{state}|{login}|{account}|normal|cpu|{priority}|0|1803880000|1803890000|1803990000|1-00:00:00|1|OK|1|{node}|(null)|cpu=8,mem=16G,node=1,billing=8|(null)|{reason}@(null)@simulation-{id}@"
        )?;
        if !is_running {
            writeln!(points, "{id}|0|1|0|{}|0|0|0|0|", priority - 1)?;
        }
    }
    for (tool, line) in
        [("squeue", "sed \"s/@/${3##*Name:}/g\" \"${0%/*}/queue\""), ("sprio", "cat \"${0%/*}/points\"")]
    {
        fs::write(folder.join(tool), format!("#!/bin/sh\nexec {line}\n"))?;
        fs::set_permissions(folder.join(tool), fs::Permissions::from_mode(0o755))?;
    }
    Ok(())
}

async fn take_in_queue(site: &Site, folder: &Path) -> Duration {
    let settings =
        format!("[[cluster]]\nname = 'main'\nscheduler = 'slurm'\napply = 'manual'\nbin_dir = '{}'", folder.display());
    let slurm = scheduler::connect(&Config::parse(&settings).unwrap().clusters[0]);
    let (facts, nodes, began) = (
        &grants::facts(&site.app.db, "main").await.unwrap().unwrap(),
        &State::with_nodes(1800, 200).nodes,
        Instant::now(),
    );
    let (jobs, factors) = &slurm.queue(facts).await.unwrap();
    let mut tx = site.app.db.begin().await.unwrap();
    jobs::store(&mut tx, &site.app.clusters[0], jobs::Seen { at: site.app.now(), facts, nodes, jobs, factors })
        .await
        .unwrap();
    tx.commit().await.unwrap();
    began.elapsed()
}

/// A hundredth of `rows`, which are spread over 300 days.
async fn take_in_history(site: &Site, rows: u64, part: u64) -> Duration {
    let starts_at = site.app.now() - TimeDelta::days(300 - 3 * part as i64);
    let job = |id: u64| {
        let ((login, account), ends_at) = (owner(id), starts_at + TimeDelta::seconds(id as i64 * 7919 % 259_200));
        FinishedJob {
            id: JobId(id as i64),
            name: format!("simulation-{id}"),
            login,
            account: account.into(),
            qos: "normal".into(),
            outcome: Outcome::Completed,
            starts_at: ends_at - TimeDelta::hours(3),
            ends_at,
            minutes: Some(1440),
            cores: 8,
            memory_mib: 16_384,
            gpus: 0,
            cpu_seconds: Some(40_000.0),
            peak_mib: Some(5000),
            gpu_percent: None,
        }
    };
    let (jobs, began) = ((part * rows / 100..(part + 1) * rows / 100).map(job).collect_vec(), Instant::now());
    jobs::history::store(&site.app, "main", &jobs, Window { starts_at, ends_at: site.app.now() }).await.unwrap();
    began.elapsed()
}

fn peak_mib() -> u64 {
    let status = fs::read_to_string("/proc/self/status").unwrap();
    status
        .lines()
        .find_map(|line| line.strip_prefix("VmHWM:")?.trim_end_matches("kB").trim().parse::<u64>().ok())
        .unwrap()
        / 1024
}

async fn run(jobs: u64) -> Vec<(&'static str, String)> {
    let (site, folder) = (&Site::lab().await, tempfile::tempdir().unwrap());
    let request = format!("/requests/{}", site.student.file(exception(20)).await);
    write_tools(folder.path(), jobs).unwrap();
    let mut rows = vec![("Taking in the queue", measure(7, async |_| take_in_queue(site, folder.path()).await).await)];
    eprintln!("Peak memory after {jobs} jobs: {} MiB", peak_mib());
    rows.push((
        "Taking in 1% of the history",
        measure(100, async |n| take_in_history(site, jobs * 10, n / 7919).await).await,
    ));
    sqlx::raw_sql("ANALYZE").execute(&site.app.db).await.unwrap();
    for (label, client, path) in [
        ("My jobs", &site.student, "/queue"),
        ("My group's jobs", &site.supervisor, "/queue"),
        ("Everyone's jobs", &site.admin, "/queue"),
        ("One job", &site.student, "/queue/jobs/main/500"),
        ("The check of that job", &site.student, "/queue/check?job=500"),
        ("Finished jobs", &site.student, "/queue/history"),
        ("A request, with its owner's jobs", &site.supervisor, &request),
        ("Use against entitlement", &site.admin, "/reports"),
        ("Home", &site.student, "/"),
    ] {
        rows.push((label, measure(100, async |_| timed(client.page(path)).await).await));
    }
    rows.push(("API: one job", measure(100, async |_| timed(site.student.get("/clusters/main/jobs/500")).await).await));
    rows.push((
        "API: a boost's preview",
        measure(100, async |_| timed(site.student.post("/requests/preview", boost())).await).await,
    ));
    rows
}

#[tokio::main]
async fn main() {
    let small = run(10_000).await;
    let large = run(100_000).await;
    println!(
        "| In ms | 10,000 jobs, 100,000 finished: median | worst | 100,000 jobs, a million finished: median | worst |"
    );
    println!("| --- | --- | --- | --- | --- |");
    for ((label, small), (_, large)) in small.into_iter().zip(large) {
        println!("| {label} | {small} | {large} |");
    }
}
