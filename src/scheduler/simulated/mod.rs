//! A cluster in memory: for the demo, for quick tests, and in place of one that Berth cannot read.
//! It speaks Slurm's commands and proves nothing about Slurm.

mod state;

use std::collections::BTreeMap;
use std::sync::{Mutex, MutexGuard, PoisonError};

use async_trait::async_trait;
pub use state::State;

use super::slurm::Slurm;
use super::{Accounts, Answer, Facts, Job, Node, Queue, Refusal, Reservation, Run, Scheduler, Step};
use crate::clock::Clock;
use crate::config::ClusterSettings;
use crate::values::{JobId, Name, Window};
use itertools::Itertools;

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
            qos: None,
        };
        Ok(Facts {
            cluster_name: self.name.clone(),
            service_logins: Vec::new(),
            ordinary_points: 21_000,
            all_points: 121_000,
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
        })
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
        Ok(self.reach()?.jobs.iter().filter(wanted).cloned().collect())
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
