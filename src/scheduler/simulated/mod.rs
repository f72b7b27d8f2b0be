//! A cluster in memory: for the demo, for quick tests, and in place of one that Berth cannot read.
//! It speaks Slurm's commands and proves nothing about Slurm.

mod state;

use std::collections::BTreeMap;
use std::sync::{Mutex, MutexGuard, PoisonError};

use async_trait::async_trait;
pub use state::State;

use super::script::Dialect;
use super::slurm::Slurm;
use super::{
    Accounts, Answer, Factors, Facts, FinishedJob, Job, Node, Queue, Refusal, Reservation, Run, Scheduler, Step, Wait,
};
use crate::clock::Clock;
use crate::config::ClusterSettings;
use crate::values::{JobId, Name, Window};
use itertools::Itertools;

const SETTINGS: &str = "ClusterName=sample\nPriorityType=priority/multifactor\nSchedulerType=sched/backfill\nPreemptMode=OFF\n\
    PriorityWeightAge=1000\nPriorityWeightAssoc=8000\nPriorityWeightFairShare=10000\nPriorityWeightJobSize=2000\nPriorityWeightQOS=100000\n\
    PriorityMaxAge=7-00:00:00\nPriorityDecayHalfLife=14-00:00:00\nPriorityCalcPeriod=00:05:00";

pub struct Simulated {
    name: Name,
    clock: Clock,
    /// Only prints commands; it never runs one.
    wording: Slurm,
    state: Mutex<State>,
}

impl Simulated {
    pub fn new(settings: &ClusterSettings, clock: Clock, state: State) -> Self {
        Self { name: settings.name.clone(), clock, wording: Slurm::new(settings.clone()), state: Mutex::new(state) }
    }

    /// The cluster as it is now, to look at or to edit by hand.
    pub fn state(&self) -> MutexGuard<'_, State> {
        let mut state = self.state.lock().unwrap_or_else(PoisonError::into_inner);
        state.advance(self.clock.now());
        state
    }

    fn reach(&self) -> Answer<MutexGuard<'_, State>> {
        let state = self.state();
        state.outage.clone().map_or(Ok(state), |words| Err(Refusal(words)))
    }
}

#[async_trait]
impl Scheduler for Simulated {
    async fn facts(&self) -> Answer<Facts> {
        let state = self.reach()?;
        let queue = |name: &Name| Queue {
            name: name.clone(),
            is_default: **name == *"cpu",
            default_minutes: Some(60),
            most_minutes: Some(7 * 24 * 60),
            most_nodes: None,
            points: 0,
            tier: 1,
            qos: None,
        };
        let sample = super::slurm::read_settings(SETTINGS).map_err(Refusal)?;
        Ok(Facts {
            cluster_name: self.name.clone(),
            guide: if state.is_model { Vec::new() } else { sample.guide },
            queues: state
                .nodes
                .iter()
                .flat_map(|node| &node.partitions)
                .unique()
                .filter(|_| !state.is_model)
                .map(queue)
                .collect(),
            flaws: state.flaws.clone(),
            tracked: state.nodes.iter().flat_map(|node| node.hardware.0.keys()).unique().cloned().collect(),
            ..sample
        })
    }

    async fn finished(&self, window: Window) -> Answer<Vec<FinishedJob>> {
        Ok(self.reach()?.finished.iter().filter(|job| window.contains(job.ends_at)).cloned().collect())
    }

    async fn factors(&self) -> Answer<BTreeMap<JobId, Factors>> {
        let state = self.reach()?;
        Ok(state
            .jobs
            .iter()
            .filter(|job| job.waiting && job.wait.is_ranked())
            .map(|job| (job.id, state.factors_of(job)))
            .collect())
    }

    fn dialect(&self) -> Dialect {
        self.wording.dialect()
    }

    async fn runs(&self, window: Window) -> Answer<Vec<Run>> {
        Ok(self.reach()?.runs.iter().filter(|run| run.window.overlaps(&window)).cloned().collect())
    }

    async fn nodes(&self) -> Answer<Vec<Node>> {
        Ok(self.reach()?.nodes.clone())
    }

    async fn reservations(&self) -> Answer<Vec<Reservation>> {
        Ok(self.reach()?.reservations.clone())
    }

    async fn accounts(&self, _: &Facts) -> Answer<Accounts> {
        Ok(self.reach()?.accounts.clone())
    }

    async fn jobs(&self, owners: Option<&[Name]>) -> Answer<Vec<Job>> {
        let wanted =
            |job: &&Job| owners.map_or(!job.finished, |owners| owners.iter().any(|owner| **owner == job.owner));
        let state = self.reach()?;
        let priority = |job: &Job| match job.wait {
            Wait::HeldByOwner | Wait::HeldByAdmin => 0,
            _ => state.fixed_priorities.get(&job.id).copied().unwrap_or(state.factors_of(job).sum().max(1) as u64),
        };
        Ok(state.jobs.iter().filter(wanted).map(|job| Job { priority: priority(job), ..job.clone() }).collect())
    }

    async fn boost_points(&self, owners: &[Name]) -> Answer<BTreeMap<JobId, i64>> {
        let jobs = self.jobs(Some(owners)).await?;
        let state = self.reach()?;
        // Like sprio, it shows nothing for a job that runs or is held.
        let ranked = jobs.iter().filter(|job| job.waiting && job.reason != "JobHeldUser");
        Ok(ranked.map(|job| (job.id, state.points.get(&job.id).copied().unwrap_or(0))).collect())
    }

    fn command(&self, step: &Step, facts: &Facts) -> String {
        self.wording.command(step, facts)
    }

    async fn run(&self, step: &Step, facts: &Facts) -> Answer<()> {
        let mut state = self.reach()?;
        state.commands.push(self.command(step, facts));
        match &state.on_write {
            Some(answer) => answer.clone(),
            None => state.apply(step.clone(), self.clock.now()).map_err(|words| Refusal(words.into())),
        }
    }

    fn submit_line(&self, account: &Name, reservation: Option<(&Name, &Name)>) -> String {
        self.wording.submit_line(account, reservation)
    }
}
