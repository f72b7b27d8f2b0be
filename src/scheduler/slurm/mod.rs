//! Slurm, through its command-line tools, with an Operator's rights.

mod commands;
mod guide;
mod parse_accounts;
mod parse_cluster;
mod parse_history;
mod parse_jobs;
mod parse_settings;
#[cfg(test)]
mod properties;
mod reasons;
mod refusals;
mod text;

use std::collections::{BTreeMap, HashSet};

use async_trait::async_trait;
use itertools::Itertools;

pub use parse_settings::facts as read_settings;
pub use reasons::meaning;

use super::script::Dialect;
use super::text::not_understood;
use super::transport::Transport;
use super::{
    Abilities, Accounts, Answer, Factors, Facts, FinishedJob, Handle, Job, Lack, Node, Refusal, Reservation, Run,
    Scheduler, Sought, Step,
};
use crate::config::{BoostWith, ClusterSettings};
use crate::values::{JobId, Name, Window};

/// The last keeps a long list of array tasks from being cut short.
const VARIABLES: &[(&str, &str)] = &[("SLURM_TIME_FORMAT", "%s"), ("SLURM_BITSTR_LEN", "0")];

pub struct Slurm {
    settings: ClusterSettings,
    transport: Transport,
}

impl Slurm {
    pub fn new(settings: ClusterSettings) -> Self {
        Self { transport: Transport::new(&settings, VARIABLES), settings }
    }

    async fn squeue(&self, options: &[&str]) -> Answer<Vec<Job>> {
        let mark = text::mark();
        let fields = parse_jobs::job_fields(&mark);
        self.read(&[&["squeue", "-a", "-O", &fields], options].concat(), |output| parse_jobs::jobs(output, &mark)).await
    }

    async fn ask(&self, words: &[&str]) -> Answer<String> {
        self.transport.run(words).await?.success()
    }

    async fn read<T>(&self, words: &[&str], parse: impl FnOnce(&str) -> Result<T, String>) -> Answer<T> {
        parse(&self.ask(words).await?).map_err(|problem| not_understood(words[0], problem))
    }
}

fn user_filter(owners: &[Name]) -> String {
    format!("--user={}", owners.iter().unique().join(","))
}

#[async_trait]
impl Scheduler for Slurm {
    fn abilities(&self) -> Abilities {
        Abilities::ALL
    }

    fn check_settings(&self) -> anyhow::Result<()> {
        let ClusterSettings { per_person, boost_resource, start_lead_seconds, .. } = &self.settings;
        anyhow::ensure!(
            per_person.as_ref().is_none_or(|limit| limit.qos.is_some()),
            "per_person needs qos, the QOS that holds the limit"
        );
        anyhow::ensure!(
            boost_resource.is_none() && start_lead_seconds.is_none(),
            "boost_resource and start_lead_seconds are for PBS. Remove them"
        );
        Ok(())
    }

    async fn facts(&self) -> Answer<Facts> {
        let config = self.ask(&["scontrol", "show", "config"]).await?;
        let mut facts = parse_settings::facts(&config).map_err(|why| not_understood("scontrol", why))?;
        let queues = self
            .read(&["scontrol", "-ao", "show", "partition"], |output| parse_settings::queues(output, &config))
            .await?;
        facts.service_logins.extend(self.settings.own_login());
        Ok(Facts { queues, ..facts })
    }

    async fn nodes(&self) -> Answer<Vec<Node>> {
        self.read(&["sinfo", "-aN", "-O", parse_cluster::NODE_FIELDS], parse_cluster::nodes).await
    }

    async fn reservations(&self) -> Answer<Vec<Reservation>> {
        self.read(&["scontrol", "-o", "show", "reservation"], parse_cluster::reservations).await
    }

    async fn accounts(&self, facts: &Facts, _: &Sought) -> Answer<Accounts> {
        let cluster = format!("cluster={}", facts.cluster_name);
        // Limits and QOS names each cost sacctmgr a further round trip, so they are asked for side by side.
        let associations = async |fields| {
            let words = ["sacctmgr", "-nP", "show", "assoc", "where", &cluster, fields, "WOPLimits", "WithRawQOSLevel"];
            self.ask(&words).await
        };
        let users = ["sacctmgr", "-nP", "show", "user", parse_accounts::USER_FIELDS];
        let qos = ["sacctmgr", "-nP", "show", "qos", parse_accounts::QOS_FIELDS];
        let (limits, qos_lists, qos, people) = tokio::try_join!(
            associations(parse_accounts::ASSOCIATION_FIELDS),
            associations(parse_accounts::ASSOCIATION_QOS_FIELDS),
            self.read(&qos, parse_accounts::qos),
            self.read(&users, parse_accounts::users)
        )?;
        let accounts =
            parse_accounts::associations(&limits, &qos_lists).map_err(|why| not_understood("sacctmgr", why))?;
        Ok(Accounts { accounts, qos, people, ..Accounts::default() })
    }

    async fn runs(&self, window: Window) -> Answer<Vec<Run>> {
        let [from, to] = [window.starts_at, window.ends_at].map(|time| format!("uts{}", time.timestamp()));
        let words = ["sacct", "-aXDP", "--noconvert", "-S", &from, "-E", &to, "-o", parse_history::RUN_FIELDS];
        self.read(&words, |output| parse_history::runs(output, window.ends_at)).await
    }

    async fn finished(&self, window: Window) -> Answer<Vec<FinishedJob>> {
        let ([from, to], mark) =
            ([window.starts_at, window.ends_at].map(|time| format!("uts{}", time.timestamp())), text::mark());
        let (delimiter, states, fields) =
            (format!("--delimiter={mark}"), parse_history::FINISHED_STATES, parse_history::FINISHED_FIELDS);
        let words = ["sacct", "-aDp", "--noconvert", &delimiter, "-S", &from, "-E", &to, "-s", states, "-o", fields];
        self.read(&words, |output| parse_history::finished(output, &mark)).await
    }

    async fn queue(&self, facts: &Facts) -> Answer<(Vec<Job>, BTreeMap<JobId, Factors>)> {
        let jobs = self.jobs(None).await?;
        if !facts.ranks_by_points || !jobs.iter().any(|job| job.waiting) {
            return Ok((jobs, BTreeMap::new()));
        }
        let factors = self.read(&["sprio", "-o", parse_jobs::FACTOR_FIELDS], parse_jobs::factors).await;
        // Only the split of each priority is lost with them, so the rest goes on.
        let warn = |refusal: &_| tracing::warn!(cluster = &*self.settings.name, "cannot read priorities: {refusal}");
        Ok((jobs, factors.inspect_err(warn).unwrap_or_default()))
    }

    fn dialect(&self) -> Dialect {
        Dialect::Sbatch
    }

    async fn jobs(&self, owners: Option<&[Name]>) -> Answer<Vec<Job>> {
        let filter = owners.map(user_filter);
        let mut jobs = self.squeue(&filter.iter().flat_map(|filter| [filter, "--states=all"]).collect_vec()).await?;
        // squeue shows an array's waiting tasks as one, with all their reasons in a list.
        let mixed = jobs.iter().filter(|job| job.count() > 1 && job.reason.contains(',') && !job.reason.contains(' '));
        let (arrays, owners): (HashSet<JobId>, Vec<Name>) =
            mixed.filter_map(|job| Some((job.array, Name::parse(&job.owner).ok()?))).unzip();
        if !arrays.is_empty() {
            jobs.retain(|job| job.finished || !arrays.contains(&job.array));
            jobs.extend(
                self.tasks(&owners).await?.into_iter().filter(|job| !job.finished && arrays.contains(&job.array)),
            );
        }
        Ok(jobs)
    }

    async fn tasks(&self, owners: &[Name]) -> Answer<Vec<Job>> {
        Ok(parse_jobs::join_tasks(self.squeue(&[&user_filter(owners), "--states=all", "--array"]).await?))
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
        let words = commands::words(step, &facts.cluster_name, self.settings.boost_with).unwrap_or_default();
        // A node range is the only thing in a step that a shell would touch.
        words.iter().map(|word| if word.contains('[') { format!("'{word}'") } else { word.clone() }).join(" ")
    }

    async fn run(&self, step: &Step, facts: &Facts) -> Answer<()> {
        let words = commands::words(step, &facts.cluster_name, self.settings.boost_with);
        let words = words.ok_or_else(|| Refusal("Slurm has no command for this.".into()))?;
        let answer = self.ask(&words.iter().map(String::as_str).collect_vec()).await;
        match answer {
            Err(Refusal(said)) if !refusals::is_only_about_finished_jobs(&said) => {
                Err(Refusal(refusals::explain(step, said)))
            }
            _ => Ok(()),
        }
    }

    fn submit_line(&self, account: &Name, reservation: Option<(&Handle, &Name)>) -> Option<String> {
        let inside = reservation.map(|(one, partition)| format!(" --partition={partition} --reservation={}", one.name));
        Some(format!("sbatch --account={account}{} job.sh", inside.unwrap_or_default()))
    }

    fn fix(&self, lack: Lack) -> String {
        match lack {
            Lack::Answer => "Check that slurmctld and slurmdbd are running.".into(),
            Lack::Rights(login) => format!(
                "Run `sacctmgr modify user where name={login} set AdminLevel=Operator` or, if Slurm does not know them yet, \
                 `sacctmgr add user {login} account=ACCOUNT adminlevel=Operator`."
            ),
            Lack::Tracking => "Add them to AccountingStorageTRES in slurm.conf.".into(),
        }
    }
}
