//! The commands that a grant would cause, built from the same steps that the loop runs.

use super::batch::{Planned, Urgency, batch};
use super::chain::Chain;
use super::reservations;
use crate::app::Cluster;
use crate::scheduler::{Facts, Step};
use crate::values::{Amounts, JobId, Name, RequestId, Resource, Scope, Time, Window};

#[derive(Default, serde::Serialize)]
pub struct Commands {
    pub apply: Vec<String>,
    /// At the end time. None for a reservation, which the scheduler ends by itself.
    pub take_back: Vec<String>,
}

pub struct Steps {
    apply: Vec<Step>,
    take_back: Vec<Step>,
}

impl Steps {
    /// `users` are cluster logins.
    pub fn reservation(
        id: RequestId,
        partition: &Name,
        window: Window,
        nodes: &[Name],
        users: &[Name],
        now: Time,
    ) -> Self {
        let create = reservations::create_step(&reservations::scheduler_name(id), partition, window, nodes, users, now);
        Self { apply: vec![create], take_back: Vec::new() }
    }

    pub fn boost(jobs: &[JobId], points: u64) -> Self {
        let set = |points| jobs.iter().map(|job| Step::SetBoost { jobs: vec![*job], points }).collect();
        Self { apply: set(points as i64), take_back: set(0) }
    }

    pub fn exception(chain: &Chain, scope: Scope, amounts: &Amounts, window: Window) -> Self {
        let limits = chain.limits(scope);
        let mut steps = Self { apply: Vec::new(), take_back: Vec::new() };
        for place in chain.places(scope) {
            for (resource, amount) in amounts.iter() {
                if limits.at(resource, window.starts_at).is_some_and(|before| before < amount) {
                    steps.apply.push(place.step(resource, Some(amount)));
                }
                if let Some(after) = limits.at(resource, window.ends_at).filter(|after| *after < amount) {
                    let inherited = scope == Scope::PerMember && *resource == Resource::Jobs && chain.inherits_jobs;
                    let cleared = inherited && limits.standing.get(resource) == Some(after);
                    steps.take_back.push(place.step(resource, Some(after).filter(|_| !cleared)));
                }
            }
        }
        steps
    }

    pub fn commands(self, cluster: &Cluster, facts: &Facts) -> Commands {
        let print = |steps: Vec<Step>| {
            let planned =
                steps.into_iter().map(|step| Planned { step, keys: Vec::new(), urgency: Urgency::Grant, alone: false });
            batch(planned.collect()).iter().map(|planned| cluster.scheduler.command(&planned.step, facts)).collect()
        };
        Commands { apply: print(self.apply), take_back: print(self.take_back) }
    }
}
