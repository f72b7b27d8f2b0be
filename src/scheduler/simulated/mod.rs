//! A cluster in memory: for the demo, for quick tests, and in place of one that Berth cannot read.
//! It has the commands and the abilities of the configured scheduler, and proves nothing about that.

mod state;
mod steps;

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use async_trait::async_trait;
pub use state::State;

use super::pbs::Pbs;
use super::script::Dialect;
use super::{
    Abilities, Accounts, Answer, Factors, Facts, FinishedJob, Handle, Job, Lack, Node, Queue, Refusal, Reservation,
    Run, Scheduler, Sought, Step, Wait,
};
use crate::clock::Clock;
use crate::config::{ClusterSettings, SchedulerKind};
use crate::values::{JobId, Name, Resource, ShareId, Window};
use itertools::Itertools;

const PBS_SETTINGS: &str = "Server sample\n job_sort_formula = job_priority + eligible_time / 600 + berth_boost\n \
    eligible_time_enable = True\n job_history_enable = True\n acl_resv_user_enable = True\n acl_resv_users = +\n\
    Resource berth_boost\n flag = r";
const SLURM_SETTINGS: &str = "ClusterName=sample\nPriorityType=priority/multifactor\nSchedulerType=sched/backfill\nPreemptMode=OFF\n\
    PriorityWeightAge=1000\nPriorityWeightAssoc=8000\nPriorityWeightFairShare=10000\nPriorityWeightJobSize=2000\nPriorityWeightQOS=100000\n\
    PriorityMaxAge=7-00:00:00\nPriorityDecayHalfLife=14-00:00:00\nPriorityCalcPeriod=00:05:00";

pub struct Simulated {
    settings: ClusterSettings,
    clock: Clock,
    /// Only prints commands; it never runs one.
    wording: Arc<dyn Scheduler>,
    state: Mutex<State>,
}

impl Simulated {
    pub fn new(settings: &ClusterSettings, clock: Clock, state: State) -> Self {
        let wording = super::connect(settings);
        let state = Mutex::new(State { abilities: wording.abilities(), ..state });
        Self { settings: settings.clone(), clock, wording, state }
    }

    /// The cluster as it is now, to look at or to edit by hand.
    pub fn state(&self) -> MutexGuard<'_, State> {
        let mut state = self.state.lock().unwrap_or_else(PoisonError::into_inner);
        state.advance(self.clock.now());
        state
    }

    fn write(&self, step: &Step, facts: &Facts) -> Answer<()> {
        let mut state = self.reach()?;
        state.commands.push(self.command(step, facts));
        if let Some(answer) = state.on_write.clone() {
            state.unapplied.push(step.clone());
            return answer;
        }
        state.apply(step.clone(), self.clock.now()).map_err(|words| Refusal(words.into()))?;
        if state.loses_replies { Err(Refusal("Socket timed out on send/recv operation".into())) } else { Ok(()) }
    }

    fn reach(&self) -> Answer<MutexGuard<'_, State>> {
        let state = self.state();
        state.outage.clone().map_or(Ok(state), |words| Err(Refusal(words)))
    }
}

#[async_trait]
impl Scheduler for Simulated {
    fn abilities(&self) -> Abilities {
        self.wording.abilities()
    }

    fn check_settings(&self) -> anyhow::Result<()> {
        self.wording.check_settings()
    }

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
        let sample = match self.settings.scheduler {
            SchedulerKind::Slurm => super::slurm::read_settings(SLURM_SETTINGS).map_err(Refusal)?,
            SchedulerKind::Pbs => Pbs::new(self.settings.clone()).facts_from(PBS_SETTINGS)?,
        };
        Ok(Facts {
            cluster_name: self.settings.name.clone(),
            guide: if state.is_model { Vec::new() } else { sample.guide },
            queues: state
                .nodes
                .iter()
                .flat_map(|node| &node.partitions)
                .unique()
                .filter(|_| !state.is_model)
                .map(queue)
                .collect(),
            ways_out: Name::parse("cpu").into_iter().filter(|_| !state.is_model).collect(),
            flaws: state.flaws.clone(),
            tracked: state.nodes.iter().flat_map(|node| node.hardware.0.keys()).unique().cloned().collect(),
            ..sample
        })
    }

    async fn finished(&self, window: Window) -> Answer<Vec<FinishedJob>> {
        Ok(self.reach()?.finished.iter().filter(|job| window.contains(job.ends_at)).cloned().collect())
    }

    async fn queue(&self, _: &Facts) -> Answer<(Vec<Job>, BTreeMap<JobId, Factors>)> {
        let jobs = self.jobs(None).await?;
        let state = self.reach()?;
        let ranked = jobs.iter().filter(|job| job.waiting && job.wait.is_ranked());
        let factors = ranked.map(|job| (job.id, state.factors_of(job))).collect();
        Ok((jobs, factors))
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

    async fn accounts(&self, _: &Facts, _: &Sought) -> Answer<Accounts> {
        let state = self.reach()?;
        let is_unsaved = |resource: &Resource| !state.abilities.keeps_accounts && !state.limits_any(resource);
        Ok(Accounts { unsaved: Resource::COMMON.into_iter().filter(is_unsaved).collect(), ..state.accounts.clone() })
    }

    async fn jobs(&self, owners: Option<&[Name]>) -> Answer<Vec<Job>> {
        let wanted =
            |job: &&Job| owners.map_or(!job.finished, |owners| owners.iter().any(|owner| **owner == job.owner));
        let state = self.reach()?;
        let shown = |job: &Job| {
            let is_held = job.waiting && matches!(job.wait, Wait::HeldByOwner | Wait::HeldByAdmin);
            let priority = state.fixed_priorities.get(&job.id).copied().unwrap_or(state.factors_of(job).sum().max(1));
            Job { is_held, priority: if is_held { 0 } else { priority }, ..job.clone() }
        };
        Ok(state.jobs.iter().filter(wanted).map(shown).collect())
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
        let answer = self.write(step, facts);
        if self.state().hangs { std::future::pending().await } else { answer }
    }

    fn submit_line(&self, account: &Name, reservation: Option<(&Handle, &Name)>) -> Option<String> {
        self.wording.submit_line(account, reservation)
    }

    fn fix(&self, lack: Lack) -> String {
        self.wording.fix(lack)
    }

    fn weights_file(&self, weights: &[(ShareId, Name, u64)]) -> Option<(String, String)> {
        self.wording.weights_file(weights)
    }
}
