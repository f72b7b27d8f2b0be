//! Reading `qstat -fw`. It holds each job's environment, so none of it is stored or logged as it is.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use chrono::TimeDelta;
use itertools::Itertools;

use super::blocks::{self, Block, RESOURCES, amount, login, short, vnodes};
use super::directory::Directory;
use super::formula::Formula;
use super::reasons;
use super::server::Server;
use crate::scheduler::text::{job_name, tasks};
use crate::scheduler::{Factors, FinishedJob, Job, Outcome, Reservation, Run, Wait};
use crate::values::{Amounts, JobId, Name, Resource, Time, Window};

const WAITING: [&str; 5] = ["Q", "H", "W", "T", "B"];
const OVER: [&str; 3] = ["F", "X", "M"];

pub fn blocks(listing: &str) -> impl Iterator<Item = Result<Block<'_>, String>> {
    let job = |block: Result<_, _>| block.ok().filter(|block: &Block| block.kind == "Job Id");
    blocks::blocks(listing).map(move |block| job(block).ok_or_else(|| "a line that belongs to no job".into()))
}

pub fn has_arrays(listing: &str) -> bool {
    listing.contains("\n    array_state_count = ")
}

pub fn has_groups_by_host(listing: &str) -> bool {
    listing.lines().any(|line| line.starts_with("    group_list = ") && line.contains('@'))
}

pub fn owners(listing: &str) -> BTreeSet<Name> {
    let owners = listing.lines().filter_map(|line| line.strip_prefix("    Job_Owner = ")).unique();
    owners.flat_map(|owner| Name::parse(login(owner))).collect()
}

/// Its own id, and its array's and its task.
fn ids(job: &Block) -> Result<(JobId, JobId, Option<u32>), String> {
    let (array, task) = JobId::with_task(job.name).ok_or_else(|| format!("{:.100} is not a job id", job.name))?;
    Ok((task.map_or(array, |task| array.of_task(task)), array, task))
}

/// As PBS chooses it: the one in `group_list` for the server's host, or for any host, or else the owner's primary group.
fn group(job: &Block, directory: &Directory) -> Result<String, String> {
    // Any beginning of the host's name matches, in any case.
    let is_server = |host: &str| directory.server_host.to_lowercase().starts_with(&host.to_lowercase());
    let for_server = job.list("group_list").find_map(|entry| entry.split_once('@').filter(|(_, host)| is_server(host)));
    let listed = for_server
        .map(|(group, _)| group)
        .or_else(|| job.list("group_list").filter(|entry| !entry.contains('@')).last());
    let primary = directory.primary_group(login(job.require("Job_Owner")?)).map(|group| &**group);
    Ok(job.get("egroup").or(listed).or(primary).unwrap_or_default().into())
}

fn size(job: &Block) -> Amounts {
    let asked = |(name, resource): (&str, Resource)| {
        let (_, value) = job.under("Resource_List.").find(|(own, _)| *own == name)?;
        amount(&resource, value).ok().filter(|amount| *amount > 0).map(|amount| (resource, amount))
    };
    RESOURCES.into_iter().filter_map(asked).collect()
}

/// From `cn01/0*2+cn02/0`.
fn hosts(job: &Block) -> Vec<Name> {
    let chunks = job.get("exec_host").into_iter().flat_map(|hosts| hosts.split('+'));
    chunks.flat_map(|chunk| Name::parse(short(chunk.split('/').next().unwrap_or_default()))).unique().collect()
}

fn planned_hosts(job: &Block) -> Vec<Name> {
    let planned = vnodes(job.get("estimated.exec_vnode").unwrap_or_default());
    planned.flat_map(|vnode| Name::parse(vnode.split('[').next().unwrap_or_default())).unique().collect()
}

pub struct Scene<'a> {
    pub server: &'a Server<'a>,
    pub directory: &'a Directory,
    pub reservations: &'a [Reservation],
}

impl Scene<'_> {
    pub fn jobs(&self, listing: &str, boost: &str) -> Result<(Vec<Job>, BTreeMap<JobId, Factors>), String> {
        let formula = Formula::of(self.server, boost).filter(Formula::is_understood);
        // A standing reservation's next occurrence comes first, and is the one that counts.
        let by_queue: HashMap<&str, &Reservation> =
            self.reservations.iter().rev().filter_map(|one| Some((one.id.as_deref()?, one))).collect();
        let (mut jobs, mut all_factors) = (Vec::new(), BTreeMap::new());
        for block in blocks(listing) {
            let block = block?;
            let queue = block.require("queue")?;
            let Some(mut job) = self.job(&block, queue, by_queue.get(queue).copied())? else { continue };
            if let Some(formula) = formula.as_ref().filter(|_| job.waiting) {
                let queue_priority = self.server.queue(queue).and_then(|queue| queue.number("Priority"));
                let factors = formula.of_job(&block, queue_priority.unwrap_or(0.0));
                job.priority = factors.sum();
                all_factors.insert(job.id, factors);
            }
            jobs.push(job);
        }
        Ok((jobs, all_factors))
    }

    /// `None` if it is over, or is an array of which no task waits.
    fn job(&self, block: &Block, queue: &str, reservation: Option<&Reservation>) -> Result<Option<Job>, String> {
        let ((id, array, task), state) = (ids(block)?, block.require("job_state")?);
        let tasks = match task {
            Some(task) => Some(vec![(task, task)]),
            None if block.is_true("array") => block.get("array_indices_remaining").and_then(tasks),
            None => Some(Vec::new()),
        };
        let Some(tasks) = tasks.filter(|_| !OVER.contains(&state)) else { return Ok(None) };
        let (waiting, minutes) = (WAITING.contains(&state), block.minutes("Resource_List.walltime"));
        let wait = if waiting { reasons::wait(block, reservation.is_some()) } else { Wait::Unknown };
        let started_at = block.time("stime").filter(|_| !waiting);
        let limit =
            started_at.zip(block.seconds("Resource_List.walltime")).and_then(|(start, limit)| after(start, limit));
        let dependency = block.get("depend").map(|all| {
            all.split(',')
                .filter(|one| one.starts_with("after"))
                .map(|one| one.split('@').next().unwrap_or(one))
                .join(", ")
        });
        Ok(Some(Job {
            id,
            array,
            tasks,
            name: job_name(block.get("Job_Name").unwrap_or_default()),
            owner: login(block.require("Job_Owner")?).into(),
            account: group(block, self.directory)?,
            partition: queue.into(),
            waiting,
            is_begun_array: state == "B" || waiting && block.get("stime").is_some() && block.is_true("array"),
            stopping: state == "E",
            reason: block.get("comment").filter(|_| waiting).map_or_else(|| format!("job_state {state}"), job_name),
            is_held: matches!(wait, Wait::HeldByAdmin | Wait::HeldByOwner),
            dependency: dependency.filter(|_| wait == Wait::Dependency),
            nice: (-i64::from(block.number::<i32>("Priority").unwrap_or(0))).max(0),
            size: size(block),
            node_count: block.number("Resource_List.nodect").unwrap_or(1),
            is_exclusive: block.get("Resource_List.place").is_some_and(|place| place.contains("excl")),
            is_interactive: block.is_true("interactive"),
            reservation: reservation.map(|one| one.name.clone()),
            nodes: if waiting { planned_hosts(block) } else { hosts(block) },
            minutes,
            submitted_at: block.require_time("ctime")?,
            starts_at: started_at.or(block.time(if wait == Wait::BeginTime {
                "Execution_Time"
            } else {
                "estimated.start_time"
            })),
            ends_at: limit.into_iter().chain(reservation.map(|one| one.window.ends_at)).min().filter(|_| !waiting),
            wait,
            ..Job::default()
        }))
    }
}

fn after(start: Time, seconds: f64) -> Option<Time> {
    start.checked_add_signed(TimeDelta::try_seconds(seconds as i64)?)
}

/// A running job's points cannot be changed, so they are left out.
pub fn boost_points(listing: &str, boost: &str) -> Result<BTreeMap<JobId, i64>, String> {
    let key = format!("Resource_List.{boost}");
    let waiting = blocks(listing).filter_ok(|job| job.get("job_state").is_some_and(|state| WAITING.contains(&state)));
    waiting.map(|job| job.and_then(|job| Ok((ids(&job)?.0, job.number(&key).unwrap_or(0))))).collect()
}

/// `None` for a job that never ran, and for an array as a whole. One that still runs is given up to `now`.
fn time_on_nodes(job: &Block, now: Option<Time>) -> Option<Window> {
    let starts_at = job.time("stime").filter(|_| job.get("exec_host").is_some())?;
    let ends_at = match OVER.contains(&job.get("job_state")?) {
        true => job.time("obittime").or_else(|| after(starts_at, job.seconds("resources_used.walltime")?))?,
        false => now?,
    };
    Some(Window { starts_at, ends_at: ends_at.max(starts_at) })
}

pub fn run(job: &Block, directory: &Directory, now: Time) -> Result<Option<Run>, String> {
    let Some(window) = time_on_nodes(job, Some(now)) else { return Ok(None) };
    Ok(Some(Run { account: group(job, directory)?, qos: String::new(), nodes: hosts(job), size: size(job), window }))
}

pub fn finished(job: &Block, directory: &Directory) -> Result<Option<FinishedJob>, String> {
    let (Some(window), size) = (time_on_nodes(job, None), size(job)) else { return Ok(None) };
    let asked = |resource| size.get(&resource).unwrap_or(0) as i64;
    let outcome = match job.number("Exit_status") {
        Some(0) => Outcome::Completed,
        Some(-29 | -28) => Outcome::OutOfTime,
        Some(-27 | -26) => Outcome::OutOfMemory,
        _ if job.get("substate") == Some("91") => Outcome::Cancelled,
        _ => Outcome::Failed,
    };
    Ok(Some(FinishedJob {
        id: ids(job)?.0,
        name: job_name(job.get("Job_Name").unwrap_or_default()),
        login: login(job.require("Job_Owner")?).into(),
        account: group(job, directory)?,
        qos: String::new(),
        outcome,
        starts_at: window.starts_at,
        ends_at: window.ends_at,
        minutes: job.minutes("Resource_List.walltime").map(|minutes| minutes as i64),
        cores: asked(Resource::Cores),
        memory_mib: asked(Resource::Memory),
        gpus: asked(Resource::Gpus),
        cpu_seconds: job.seconds("resources_used.cput"),
        peak_mib: job
            .get("resources_used.mem")
            .and_then(|peak| amount(&Resource::Memory, peak).ok())
            .map(|mib| mib as i64),
        gpu_percent: None,
    }))
}
