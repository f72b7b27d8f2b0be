//! What jobs hold now, counted as each limit counts it. Pure.

use std::collections::BTreeMap;

use itertools::Itertools;
use serde::Serialize;

use super::accounts_above;
use crate::scheduler::{Abilities, Facts, Job};
use crate::values::{Amounts, Carrier, Name, Resource};

#[derive(Default, Serialize)]
pub struct Usage {
    /// The resources of the running jobs, and the number of all jobs.
    used: Amounts,
    running: u64,
    nodes: u64,
}

/// Names one person's part of a carrier's usage.
pub fn member_key(carrier: &str, login: &str) -> String {
    format!("{carrier} for {login}")
}

pub fn count(
    jobs: &[Job],
    parents: &BTreeMap<String, String>,
    facts: &Facts,
    abilities: Abilities,
) -> BTreeMap<String, Usage> {
    let (root, is_person_wide) = (Name::root().to_string(), !abilities.keeps_accounts);
    let mut all = BTreeMap::<String, Usage>::new();
    for ((account, qos, partition, login), jobs) in
        jobs.iter().into_group_map_by(|job| (&job.account, &job.qos, &job.partition, &job.owner))
    {
        let mut used = Amounts::from_iter([(Resource::Jobs, jobs.iter().map(|job| job.count()).sum())]);
        let running = jobs.iter().filter(|job| !job.waiting).collect_vec();
        running.iter().for_each(|job| used.add(&job.size));

        let qos = facts.qos_in_force(partition, qos).map(Carrier::qos_key).collect_vec();
        let own = qos
            .iter()
            .chain([if is_person_wide { &root } else { account }])
            .map(|carrier| member_key(carrier, login))
            .collect_vec();
        for key in accounts_above(account, parents).map(str::to_owned).chain(qos).chain(own) {
            let usage = all.entry(key).or_default();
            usage.used.add(&used);
            usage.running += running.len() as u64;
            usage.nodes += running.iter().map(|job| job.node_count).sum::<u64>();
        }
    }
    all
}
