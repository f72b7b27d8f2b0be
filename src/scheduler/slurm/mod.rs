//! Slurm, through its command-line tools, with an Operator's rights.

mod commands;
mod parse_accounts;
mod parse_cluster;
mod parse_jobs;
mod refusals;
mod text;
mod tools;

use std::collections::BTreeMap;

use async_trait::async_trait;
use itertools::Itertools;

use super::{Accounts, Answer, Facts, Job, Node, Refusal, Reservation, Scheduler, Step};
use crate::config::{BoostWith, ClusterSettings};
use crate::values::{JobId, Name};

pub struct Slurm {
    settings: ClusterSettings,
}

impl Slurm {
    pub fn new(settings: ClusterSettings) -> Self {
        Self { settings }
    }

    async fn read<T>(&self, words: &[&str], parse: impl FnOnce(&str) -> Result<T, String>) -> Answer<T> {
        let output = tools::run(&self.settings, words).await?;
        parse(&output)
            .map_err(|problem| Refusal(format!("Berth does not understand the answer of {}: {problem}", words[0])))
    }
}

fn user_filter(owners: &[Name]) -> String {
    format!("--user={}", owners.iter().join(","))
}

#[async_trait]
impl Scheduler for Slurm {
    async fn facts(&self) -> Answer<Facts> {
        let mut facts = self.read(&["scontrol", "show", "config"], parse_cluster::facts).await?;
        let own = nix::unistd::User::from_uid(nix::unistd::geteuid()).ok().flatten();
        facts.service_logins.extend(own.and_then(|user| Name::identifier(&user.name).ok()));
        Ok(facts)
    }

    async fn nodes(&self) -> Answer<Vec<Node>> {
        self.read(&["sinfo", "-aN", "-O", parse_cluster::NODE_FIELDS], parse_cluster::nodes).await
    }

    async fn reservations(&self) -> Answer<Vec<Reservation>> {
        self.read(&["scontrol", "-o", "show", "reservation"], parse_cluster::reservations).await
    }

    async fn accounts(&self, facts: &Facts) -> Answer<Accounts> {
        let cluster = format!("cluster={}", facts.cluster_name);
        let associations =
            ["sacctmgr", "-nP", "show", "assoc", "where", &cluster, parse_accounts::ASSOCIATION_FIELDS, "WOPLimits"];
        let users = ["sacctmgr", "-nP", "show", "user", parse_accounts::USER_FIELDS];
        let (accounts, people) = tokio::try_join!(
            self.read(&associations, parse_accounts::associations),
            self.read(&users, parse_accounts::users)
        )?;
        Ok(Accounts { accounts, people })
    }

    async fn jobs(&self, owners: Option<&[Name]>) -> Answer<Vec<Job>> {
        let filter = owners.map(user_filter);
        let words = ["squeue", "-a", "-O", parse_jobs::JOB_FIELDS].into_iter().chain(filter.as_deref()).collect_vec();
        self.read(&words, parse_jobs::jobs).await
    }

    async fn boost_points(&self, owners: &[Name]) -> Answer<BTreeMap<JobId, i64>> {
        let filter = user_filter(owners);
        match self.settings.boost_with {
            BoostWith::SiteFactor => self.read(&["sprio", "-o", "%i|%S", &filter], parse_jobs::site_factors).await,
            BoostWith::Nice => {
                self.read(&["squeue", "-a", "-O", "JobID:|,Nice:", &filter], parse_jobs::nice_points).await
            }
        }
    }

    fn command(&self, step: &Step, facts: &Facts) -> String {
        let words = commands::words(step, &facts.cluster_name, self.settings.boost_with);
        // A node range is the only thing in a step that a shell would touch.
        words.iter().map(|word| if word.contains('[') { format!("'{word}'") } else { word.clone() }).join(" ")
    }

    async fn run(&self, step: &Step, facts: &Facts) -> Answer<()> {
        let words = commands::words(step, &facts.cluster_name, self.settings.boost_with);
        let answer = tools::run(&self.settings, &words.iter().map(String::as_str).collect_vec()).await;
        answer.map(drop).map_err(|Refusal(said)| Refusal(refusals::explain(step, said)))
    }

    fn submit_line(&self, account: &Name, reservation: Option<(&Name, &Name)>) -> String {
        let inside = reservation.map(|(name, partition)| format!(" --partition={partition} --reservation={name}"));
        format!("sbatch --account={account}{} job.sh", inside.unwrap_or_default())
    }
}
