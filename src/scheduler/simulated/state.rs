//! What the simulated cluster holds, and how time changes it.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::scheduler::{
    Abilities, Account, AccountLimits, Accounts, Answer, Factors, FinishedJob, Flaw, Job, Node, Reservation, Run, Step,
};
use crate::values::{Amounts, JobId, Name, Resource, Time};

pub(super) type Outcome<T = ()> = Result<T, &'static str>;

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
    pub fixed_priorities: BTreeMap<JobId, i64>,
    #[serde(skip)]
    pub abilities: Abilities,
    #[serde(skip)]
    pub(super) ids_given: u64,
    /// What would set each resource's last limit again, where its removal is not saved.
    #[serde(skip)]
    pub(super) revived: BTreeMap<Resource, Step>,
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
    /// Those writes. A real scheduler can still carry one out after it has answered.
    #[serde(skip)]
    pub unapplied: Vec<Step>,
    /// While set, a write takes effect, and is answered with a failure.
    #[serde(skip)]
    pub loses_replies: bool,
    /// While set, a write gets no answer at all.
    #[serde(skip)]
    pub hangs: bool,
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
                reservable: true,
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

    pub fn restart(&mut self) {
        for step in std::mem::take(&mut self.revived).into_values() {
            self.apply(step, Time::default()).expect("it was set before");
        }
    }

    pub(super) fn limits_any(&self, resource: &Resource) -> bool {
        self.accounts.accounts.values().any(|account| {
            let own = [&account.limits.ceiling, &account.limits.default_ceiling, &account.limits.per_member];
            let seats = account.members.values().flatten().map(|seat| &seat.limits);
            own.into_iter().chain(seats).any(|limits| limits.get(resource).is_some())
        })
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
}
