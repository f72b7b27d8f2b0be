//! Each step as the words of PBS's commands. PBS parses its own lists, so every value in them is a checked name or a number.

use itertools::Itertools;

use super::blocks::stamp;
use super::limits::{GENERIC, attribute};
use crate::scheduler::{Facts, Handle, Holder, JobChange, JobPart, Step};
use crate::values::{Name, Resource, Time};

/// Stands for an id that the scheduler has not given yet, or that Berth cannot read.
const UNKNOWN_ID: &str = "RESERVATION_ID";

pub type Words = Vec<String>;

pub struct Spelling<'a> {
    pub facts: &'a Facts,
    pub boost_resource: &'a str,
    /// How long to wait for the scheduler's answer to a reservation.
    pub wait_seconds: u32,
    /// The word for a start, where `None` is as soon as can be.
    pub start: &'a dyn Fn(Option<Time>) -> String,
}

fn split(line: String) -> Words {
    line.split_whitespace().map(str::to_owned).collect()
}

fn qmgr(command: String) -> Words {
    vec!["qmgr".into(), "-c".into(), command]
}

fn id(reservation: &Handle) -> &str {
    reservation.id.as_deref().unwrap_or(UNKNOWN_ID)
}

fn job_ids<'a>(jobs: impl IntoIterator<Item = &'a JobPart>) -> String {
    let ids = |job: &JobPart| match (job.is_array, &job.tasks[..]) {
        (false, _) => job.array.to_string(),
        (true, []) => format!("{}[]", job.array),
        (true, runs) => {
            runs.iter().flat_map(|(first, last)| *first..=*last).map(|task| format!("{}[{task}]", job.array)).join(" ")
        }
    };
    jobs.into_iter().map(ids).join(" ")
}

/// Only the cores are asked for. What a reservation asks for is also the default of its jobs, so each would take all the memory.
fn select(nodes: &[Name], cores: &[u64]) -> String {
    nodes.iter().zip(cores).map(|(node, cores)| format!("1:ncpus={cores}:host={node}")).join("+")
}

fn user_list(users: &[Name]) -> Result<String, String> {
    match users.iter().find(|user| user.contains('@')) {
        Some(user) => Err(format!("PBS would read the login {user} as another user on another host.")),
        None => Ok(users.iter().join(",")),
    }
}

/// `+=` sets one entry and `-=` removes one. Plain `=` would wipe all the others.
fn set_limits<'a>(
    letter: char,
    names: &[&str],
    limits: impl IntoIterator<Item = (&'a Resource, &'a Option<u64>)>,
) -> Result<Words, String> {
    let setting = |(resource, limit): (&Resource, &Option<u64>)| {
        let attribute = attribute(resource).ok_or_else(|| format!("PBS has no limit on {}.", resource.noun()))?;
        let unit = if *resource == Resource::Memory { "mb" } else { "" };
        let (operator, value) = limit.map_or(("-=", String::new()), |limit| ("+=", format!("={limit}{unit}")));
        Ok(format!(
            "{attribute} {operator} \"{}\"",
            names.iter().map(|name| format!("[{letter}:{name}{value}]")).join(",")
        ))
    };
    let settings: Result<Vec<_>, String> = limits.into_iter().map(setting).collect();
    Ok(qmgr(format!("set server {}", settings?.join(", "))))
}

impl Spelling<'_> {
    /// The commands, or why PBS has none for it.
    pub fn commands(&self, step: &Step) -> Result<Vec<Words>, String> {
        let (wait, boost) = (self.wait_seconds, self.boost_resource);
        let starting = |mut words: Words, start| {
            words.splice(1..1, ["-R".into(), (self.start)(start)]);
            words
        };
        let one = match step {
            Step::CreateAccount { account, .. } => split(format!("groupadd {account}")),
            Step::AddMembers { account, logins, .. } => {
                return Ok(logins.iter().map(|login| split(format!("gpasswd -a {login} {account}"))).collect());
            }
            Step::RemoveMember { account, login } => split(format!("gpasswd -d {login} {account}")),
            Step::SetLimits { account, holder: Holder::Account, limits } => set_limits('g', &[account], limits)?,
            Step::SetLimits { holder: Holder::Members { logins, .. }, limits, .. } => {
                set_limits('u', &logins.iter().map(|login| &**login).collect_vec(), limits)?
            }
            Step::SetJobsPerPerson { qos: None, jobs } => set_limits('u', &[GENERIC], [(&Resource::Jobs, jobs)])?,
            Step::CreateMaintenance { name, starts_at, ends_at, nodes, replaces } => {
                let create = format!("pbs_rsub -E {} -N {name} --hosts {}", stamp(*ends_at), nodes.iter().join(" "));
                let delete = replaces.iter().map(|old| split(format!("pbs_rdel {}", id(old))));
                return Ok([starting(split(create), *starts_at)].into_iter().chain(delete).collect());
            }
            // A negative wait removes it again if the scheduler has not decided by then.
            Step::CreateReservation { name, starts_at, ends_at, nodes, cores, users, .. } => {
                let (end, users, select) = (stamp(*ends_at), user_list(users)?, select(nodes, cores));
                let line = format!(
                    "pbs_rsub -E {end} -N {name} -U {users} -I -{wait} -l select={select} -l place=scatter:exclhost"
                );
                starting(split(line), *starts_at)
            }
            // Times and nodes cannot change in one command.
            Step::UpdateReservation { reservation, starts_at, ends_at, .. } => {
                let words = split(format!("pbs_ralter -E {} -I {wait} {}", stamp(*ends_at), id(reservation)));
                if starts_at.is_some() { starting(words, *starts_at) } else { words }
            }
            Step::NarrowReservation { reservation, nodes, cores } => {
                split(format!("pbs_ralter -I {wait} -l select={} {}", select(nodes, cores), id(reservation)))
            }
            // The scheduler is not asked about users, so -I would wait in vain.
            Step::AdmitUser { reservation, everyone, .. } | Step::DismissUser { reservation, everyone, .. } => {
                split(format!("pbs_ralter -U {} {}", user_list(everyone)?, id(reservation)))
            }
            Step::CloseReservation { reservation, closed } => {
                qmgr(format!("set queue {} enabled = {}", id(reservation), !closed))
            }
            Step::DeleteReservation { reservation } => split(format!("pbs_rdel {}", id(reservation))),
            Step::DetachJobs { jobs } => return self.move_out(jobs),
            Step::DetachTasks { tasks } => return self.move_out(&[JobPart { tasks: Vec::new(), ..tasks.clone() }]),
            Step::SetBoost { jobs, points } => split(format!("qalter -l {boost}={points} {}", job_ids(jobs))),
            Step::ChangeJob { job, change } => {
                let command = match change {
                    JobChange::Lower(points) => format!("qalter -p {}", -i64::from(*points)),
                    JobChange::Raise(points) => format!("qalter -l {boost}={points}"),
                    JobChange::Hold => "qhold -h o".into(),
                    JobChange::Release => "qrls -h uo".into(),
                    JobChange::End => "qdel".into(),
                    JobChange::Priority(_) => return Err("PBS cannot fix a job's priority.".into()),
                };
                split(format!("{command} {}", job_ids([job])))
            }
            _ => return Err("PBS has no command for this.".into()),
        };
        Ok(vec![one])
    }

    /// With several queues to try, each job has a command for each, and the first that works is enough.
    fn move_out(&self, jobs: &[JobPart]) -> Result<Vec<Words>, String> {
        let to = |queue: &str, jobs: &[JobPart]| split(format!("qmove {queue} {}", job_ids(jobs)));
        match &self.facts.ways_out[..] {
            [] if self.facts.queues.is_empty() => Ok(vec![to("EXECUTION_QUEUE", jobs)]),
            [] => Err("The default queue leads to no execution queue that waiting jobs could go to.".into()),
            [queue] => Ok(vec![to(queue, jobs)]),
            queues => Ok(jobs.chunks(1).cartesian_product(queues).map(|(job, queue)| to(queue, job)).collect()),
        }
    }

    /// How many commands in a row are alternatives.
    pub fn alternatives(facts: &Facts, step: &Step) -> usize {
        if matches!(step, Step::DetachJobs { .. } | Step::DetachTasks { .. }) { facts.ways_out.len().max(1) } else { 1 }
    }
}
