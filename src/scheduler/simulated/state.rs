//! What the simulated cluster holds, and how steps and time change it.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::scheduler::{
    Account, AccountLimits, Accounts, Answer, Factors, FinishedJob, Flaw, Holder, Job, JobChange, Node, Reservation,
    Run, Seat, Step, Wait,
};
use crate::values::{Amounts, JobId, Name, Resource, Time, Window};

type Outcome<T = ()> = Result<T, &'static str>;

/// Only what steps change is stored.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct State {
    pub reservations: Vec<Reservation>,
    pub accounts: Accounts,
    pub points: BTreeMap<JobId, i64>,
    #[serde(skip)]
    pub nodes: Vec<Node>,
    #[serde(skip)]
    pub jobs: Vec<Job>,
    #[serde(skip)]
    pub runs: Vec<Run>,
    #[serde(skip)]
    pub finished: Vec<FinishedJob>,
    /// The points that a job has without a boost, and the priorities that admins have set in place of any.
    #[serde(skip)]
    pub factors: BTreeMap<JobId, Factors>,
    #[serde(skip)]
    pub fixed_priorities: BTreeMap<JobId, u64>,
    #[serde(skip)]
    pub flaws: Vec<Flaw>,
    /// It stands in for a real cluster that Berth cannot read, so nothing may be made up about it.
    #[serde(skip)]
    pub is_model: bool,
    /// Every write that was asked for.
    #[serde(skip)]
    pub commands: Vec<String>,
    /// While set, every call fails with these words.
    #[serde(skip)]
    pub outage: Option<String>,
    /// While set, writes get this answer and change nothing.
    #[serde(skip)]
    pub on_write: Option<Answer<()>>,
}

impl State {
    /// `cpu_nodes` nodes in the partition `cpu`, and `gpu_nodes` in `gpu`, the last two with another card.
    pub fn with_nodes(cpu_nodes: usize, gpu_nodes: usize) -> Self {
        let name = |text: &str| Name::parse(text).expect("a valid name");
        let node = |partition: &str, number: usize, gpus: Option<(&str, u64)>| {
            let mut hardware = Amounts::from_iter([(Resource::Cores, 64), (Resource::Memory, 262_144)]);
            if let Some((card, count)) = gpus {
                hardware.0.extend([(Resource::Gpus, count), (Resource::GpuType(name(card)), count)]);
            }
            Node {
                name: name(&format!("{partition}{number:02}")),
                partitions: vec![name(partition)],
                hardware,
                usable: true,
            }
        };
        let card = |number| if number + 2 > gpu_nodes { ("pro_6000", 4) } else { ("rtx_4090", 8) };
        let mut state = Self::default();
        state.nodes.extend((1..=cpu_nodes).map(|number| node("cpu", number, None)));
        state.nodes.extend((1..=gpu_nodes).map(|number| node("gpu", number, Some(card(number)))));
        state.accounts.accounts.insert(Name::root(), Account::default());
        state
    }

    /// Reservations expire, and a job that waits on a GPU ceiling starts once there is room.
    pub fn advance(&mut self, now: Time) {
        self.reservations.retain(|reservation| reservation.repeat.is_some() || reservation.window.ends_at > now);
        let gpus = |job: &Job| job.size.get(&Resource::Gpus).unwrap_or(0);
        for index in 0..self.jobs.len() {
            let job = &self.jobs[index];
            if job.reason != "QOSGrpGRES" {
                continue;
            }
            let Some(limits) = self.accounts.qos.get(job.qos.as_str()) else { continue };
            let used: u64 = self.jobs.iter().filter(|other| !other.waiting && other.qos == job.qos).map(gpus).sum();
            if limits.ceiling.get(&Resource::Gpus).is_some_and(|ceiling| used + gpus(job) <= ceiling) {
                (self.jobs[index].waiting, self.jobs[index].reason) = (false, "None".into());
            }
        }
    }

    pub fn factors_of(&self, job: &Job) -> Factors {
        let ordinary = self.factors.get(&job.id).copied().unwrap_or(Factors { fair_share: 5000, ..Factors::default() });
        let factors = Factors { boost: self.points.get(&job.id).copied().unwrap_or(0), lowered: -job.nice, ..ordinary };
        if self.fixed_priorities.contains_key(&job.id) { Factors::default() } else { factors }
    }

    pub fn account(&mut self, name: &str) -> Outcome<&mut Account> {
        self.accounts.accounts.get_mut(name).ok_or("Nothing modified")
    }

    pub fn qos(&mut self, name: &str) -> Outcome<&mut AccountLimits> {
        self.accounts.qos.get_mut(name).ok_or("Nothing modified")
    }

    fn seats(&mut self, account: &Name, logins: &[Name]) -> Outcome<impl Iterator<Item = &mut Seat>> {
        Ok(self
            .account(account)?
            .members
            .iter_mut()
            .filter(|(login, _)| logins.contains(login))
            .flat_map(|(_, seats)| seats))
    }

    fn reservation(&mut self, name: &Name) -> Outcome<&mut Reservation> {
        self.reservations
            .iter_mut()
            .find(|reservation| reservation.name == **name)
            .ok_or("Requested reservation is invalid")
    }

    fn require_free(&self, name: &str, window: Window, nodes: &[Name]) -> Outcome {
        let mut others = self
            .reservations
            .iter()
            .filter(|other| !other.is_maintenance && other.window.overlaps(&window) && other.name != name);
        let clashes = others.any(|other| other.nodes.iter().any(|node| nodes.contains(node)));
        if clashes { Err("Requested reservation overlaps with another reservation") } else { Ok(()) }
    }

    fn require_known(&self, logins: &[Name]) -> Outcome {
        logins.iter().all(|login| self.accounts.people.contains_key(login)).then_some(()).ok_or("Invalid user id")
    }

    pub fn apply(&mut self, step: Step, now: Time) -> Outcome {
        match step {
            Step::CreateAccount { account, parent } => {
                self.account(&parent)?;
                self.accounts.accounts.entry(account).or_insert(Account { parent: Some(parent), ..Account::default() });
            }
            Step::MoveAccount { account, parent } => self.account(&account)?.parent = Some(parent),
            Step::SetPriority { account, logins, priority } if logins.is_empty() => {
                self.account(&account)?.limits.priority = priority
            }
            Step::SetPriority { account, logins, priority } => {
                self.seats(&account, &logins)?.for_each(|seat| seat.priority = priority)
            }
            Step::SetFairShare { account, weight } => self.account(&account)?.limits.fair_share = Some(weight),
            Step::CreateQos { qos } => _ = self.accounts.qos.entry(qos).or_default(),
            Step::SetLimits { holder: Holder::Qos(qos), limits, .. } => set(&mut self.qos(&qos)?.ceiling, &limits),
            Step::SetJobsPerPerson { qos, jobs } => self.qos(&qos)?.jobs_per_member = jobs,
            Step::SetMemberQos { account, logins, qos } => {
                self.seats(&account, &logins)?.for_each(|seat| seat.qos.clone_from(&qos))
            }
            Step::MoveJobs { jobs, qos } => {
                self.jobs.iter_mut().filter(|job| jobs.contains(&job.array)).for_each(|job| job.qos = qos.to_string());
            }
            Step::SetLimits { account, holder: Holder::Account, limits } => {
                set(&mut self.account(&account)?.limits.ceiling, &limits)
            }
            Step::SetLimits { account, holder: Holder::Members { logins, partition }, limits } => {
                let seats = self.seats(&account, &logins)?.filter(|seat| seat.partition == partition);
                seats.for_each(|seat| set(&mut seat.limits, &limits));
            }
            Step::AddMembers { account, logins, qos } => {
                for login in logins {
                    self.account(&account)?
                        .members
                        .entry(login.clone())
                        .or_insert(vec![Seat { qos: qos.clone(), ..Seat::default() }]);
                    self.accounts.people.entry(login).or_default().default_account.get_or_insert(account.clone());
                }
            }
            Step::BlockMembers { account, logins, blocked } => {
                self.seats(&account, &logins)?.for_each(|seat| seat.blocked = blocked)
            }
            Step::CapSubmissions { account, login, partition, jobs } => self
                .seats(&account, &[login])?
                .filter(|seat| seat.partition == partition)
                .for_each(|seat| seat.blocked = jobs == Some(0)),
            Step::SetDefaultAccount { account, logins } => {
                for login in logins {
                    self.accounts.people.entry(login).or_default().default_account = Some(account.clone());
                }
            }
            Step::RemoveMember { account, login } => {
                if self.jobs.iter().any(|job| job.owner == *login && job.account == *account) {
                    return Err("Job(s) active, cancel job(s) before remove");
                }
                self.account(&account)?.members.remove(&login).ok_or("Nothing deleted")?;
            }
            Step::CreateMaintenance { name, starts_at, ends_at, nodes } => self.reservations.push(Reservation {
                name: name.to_string(),
                window: Window { starts_at: starts_at.unwrap_or(now), ends_at },
                nodes,
                users: vec![Name::root()],
                repeat: None,
                is_maintenance: true,
            }),
            Step::CreateReservation { name, starts_at, ends_at, nodes, users, .. } => {
                self.require_known(&users)?;
                let window = Window { starts_at: starts_at.unwrap_or(now), ends_at };
                self.require_free(&name, window, &nodes)?;
                self.reservations.push(Reservation {
                    name: name.to_string(),
                    window,
                    nodes,
                    users,
                    repeat: None,
                    is_maintenance: false,
                });
            }
            Step::UpdateReservation { name, starts_at, ends_at, nodes, .. } => {
                let old = self.reservation(&name)?;
                let window = Window { starts_at: starts_at.unwrap_or(old.window.starts_at), ends_at };
                if !old.is_maintenance {
                    self.require_free(&name, window.rest(now).unwrap_or(window), &nodes)?;
                }
                let reservation = self.reservation(&name)?;
                (reservation.window, reservation.nodes) = (window, nodes);
            }
            Step::AdmitUser { reservation, login } => {
                self.require_known(std::slice::from_ref(&login))?;
                self.reservation(&reservation)?.users.push(login);
            }
            Step::DismissUser { reservation, login } => {
                self.reservation(&reservation)?.users.retain(|user| *user != login)
            }
            Step::DetachJobs { jobs } => {
                self.jobs.iter_mut().filter(|job| jobs.contains(&job.array)).for_each(|job| job.reservation = None);
            }
            Step::DetachTasks { tasks } => {
                self.jobs.iter_mut().filter(|job| tasks.includes(job)).for_each(|job| job.reservation = None)
            }
            Step::ChangeJob { job: part, change } => {
                for job in self.jobs.iter_mut().filter(|job| part.includes(job)) {
                    match change {
                        JobChange::Lower(points) => job.nice = points.into(),
                        JobChange::Priority(priority) => _ = self.fixed_priorities.insert(job.id, priority.into()),
                        JobChange::Hold => (job.reason, job.wait) = ("JobHeldAdmin".into(), Wait::HeldByAdmin),
                        JobChange::Release => {
                            self.fixed_priorities.remove(&job.id);
                            (job.reason, job.wait) = ("Priority".into(), Wait::Priority);
                        }
                        JobChange::End => (job.finished, job.waiting) = (true, false),
                    }
                }
            }
            Step::DeleteReservation { name } => {
                self.reservation(&name)?;
                if self.jobs.iter().any(|job| job.is_in(&name)) {
                    return Err("Requested reservation is in use");
                }
                self.reservations.retain(|reservation| reservation.name != *name);
            }
            Step::SetBoost { jobs, points } => {
                self.points.extend(
                    self.jobs
                        .iter()
                        .filter(|job| jobs.contains(&job.array) && !job.finished)
                        .map(|job| (job.id, points)),
                );
            }
        }
        Ok(())
    }
}

fn set(amounts: &mut Amounts, limits: &BTreeMap<Resource, Option<u64>>) {
    for (resource, limit) in limits {
        amounts.0.remove(resource);
        amounts.0.extend(limit.map(|limit| (resource.clone(), limit)));
    }
}
