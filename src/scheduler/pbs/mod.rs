//! OpenPBS and PBS Professional, through their command-line tools, with an operator's rights.

pub(super) mod blocks;
mod commands;
mod directory;
mod formula;
mod guide;
mod limits;
mod parse_jobs;
mod parse_nodes;
mod parse_reservations;
#[cfg(test)]
mod properties;
mod reasons;
#[cfg(test)]
mod recorded;
mod server;
mod set_up;
mod tools;
mod writing;

use std::collections::BTreeMap;

use async_trait::async_trait;
use chrono::TimeDelta;
use itertools::Itertools;

use super::script::Dialect;
use super::text::not_understood;
use super::{
    Abilities, Accounts, Answer, Factors, Facts, FinishedJob, Handle, Job, Lack, Node, Reservation, Run, Scheduler,
    Sought, Step,
};
use crate::config::{BoostWith, ClusterSettings, MAX_START_LEAD_SECONDS};
use crate::values::{JobId, Name, ShareId, Window};
use blocks::{Block, stamp};
use directory::Directory;
use server::Server;
use tools::Tools;

const ABILITIES: Abilities = Abilities {
    keeps_accounts: false,
    limits_gpu_types: false,
    releases_running_jobs: false,
    keeps_waiting_jobs: false,
    swaps_nodes: false,
    assigns_ids: true,
    fixes_priorities: false,
    changes_single_tasks: false,
};

/// The states in which a job holds nodes.
const ON_NODES: &str = "RESU";
/// A job's record is last changed this soon after its end.
const LAST_CHANGE: TimeDelta = TimeDelta::hours(1);

pub struct Pbs {
    settings: ClusterSettings,
    tools: Tools,
}

impl Pbs {
    pub fn new(settings: ClusterSettings) -> Self {
        Self { tools: Tools::new(&settings), settings }
    }

    fn boost_resource(&self) -> &str {
        self.settings.boost_resource.as_deref().unwrap_or("berth_boost")
    }

    fn start_lead(&self) -> TimeDelta {
        TimeDelta::seconds(self.settings.start_lead_seconds.map_or(MAX_START_LEAD_SECONDS, Into::into).into())
    }

    /// The facts of a server with these settings, as `qmgr` lists them.
    pub fn facts_from(&self, listing: &str) -> Answer<Facts> {
        let server = Server::parse(listing)?;
        set_up::facts(&server, self.boost_resource(), self.settings.own_login())
            .map_err(|why| not_understood("qmgr", why))
    }

    /// What `qmgr` lists of these, one after the other.
    async fn list(&self, objects: &[&str]) -> Answer<String> {
        let lists = objects.iter().map(|object| self.tools.qmgr(format!("list {object}")));
        Ok(futures_util::future::try_join_all(lists).await?.concat())
    }

    /// `server` has the server's own settings.
    async fn listed_reservations(&self, server: &Server<'_>, listing: &str) -> Answer<Vec<Reservation>> {
        let hosts = match parse_reservations::name_vnodes(listing) {
            true => parse_nodes::hosts_of_vnodes(&self.tools.nodes().await?),
            false => BTreeMap::new(),
        };
        let trusted = server.privileged().chain(self.settings.own_login()).chain([Name::root()]).collect_vec();
        parse_reservations::reservations(listing, &trusted, &hosts).map_err(|why| not_understood("pbs_rstat", why))
    }

    /// What `qstat` shows of unfinished jobs. An array is listed with its waiting tasks as one, and its running ones apart.
    async fn job_listing(&self, owners: Option<&[Name]>) -> Answer<String> {
        let users = owners.map(|owners| owners.iter().unique().join(","));
        let whose = users.iter().flat_map(|users| ["-u", users]).collect_vec();
        let mut listing = match owners {
            None => self.tools.ask(&["qstat", "-fw"]).await?,
            Some(_) => self.tools.describe(&self.tools.select(&whose).await?, "-fw").await?,
        };
        if parse_jobs::has_arrays(&listing) {
            let mut tasks = self.tools.select(&[&["-T", "-s", ON_NODES], &whose[..]].concat()).await?;
            tasks.retain(|id| JobId::with_task(id).is_some_and(|(_, task)| task.is_some()));
            listing += &self.tools.describe(&tasks, "-fw").await?;
        }
        Ok(listing)
    }

    /// With the priorities, if `lists` has the server's queues and scheduler.
    async fn read_jobs(&self, owners: Option<&[Name]>, lists: &[&str]) -> Answer<(Vec<Job>, BTreeMap<JobId, Factors>)> {
        let (listing, settings, reserved) =
            tokio::try_join!(self.job_listing(owners), self.list(lists), self.tools.ask(&["pbs_rstat", "-f"]))?;
        let server = Server::parse(&settings)?;
        let directory = self.directory_of(&listing).await?;
        let reservations = self.listed_reservations(&server, &reserved).await?;
        let scene = parse_jobs::Scene { server: &server, directory: &directory, reservations: &reservations };
        scene.jobs(&listing, self.boost_resource()).map_err(|why| not_understood("qstat", why))
    }

    /// Only a manager sees a job's group, so it is worked out from its owner's.
    async fn directory_of(&self, listing: &str) -> Answer<Directory> {
        let mut directory = Directory::of_people(&self.tools, &parse_jobs::owners(listing)).await?;
        if parse_jobs::has_groups_by_host(listing) {
            let settings = self.list(&["server"]).await?;
            directory.server_host = Server::parse(&settings)?.own.get("server_host").unwrap_or_default().into();
        }
        Ok(directory)
    }

    /// What `qstat` shows of the jobs that `selections` find, finished or not.
    async fn history<T>(
        &self,
        selections: &[&[&str]],
        parse: impl Fn(&Block, &Directory) -> Result<Option<T>, String>,
    ) -> Answer<Vec<T>> {
        let mut ids = Vec::new();
        for selection in selections {
            ids.extend(self.tools.select(&[&["-x", "-T"], *selection].concat()).await?);
        }
        let listing = self.tools.describe(&ids.into_iter().unique().collect_vec(), "-xfw").await?;
        let directory = self.directory_of(&listing).await?;
        let parsed = parse_jobs::blocks(&listing).map(|block| parse(&block?, &directory)).filter_map(Result::transpose);
        parsed.try_collect().map_err(|why| not_understood("qstat", why))
    }
}

#[async_trait]
impl Scheduler for Pbs {
    fn abilities(&self) -> Abilities {
        ABILITIES
    }

    fn check_settings(&self) -> anyhow::Result<()> {
        anyhow::ensure!(self.settings.per_person_qos().is_none(), "PBS has no QOS. Remove qos from per_person");
        anyhow::ensure!(self.settings.boost_with == BoostWith::default(), "boost_with is for Slurm. Remove it");
        Ok(())
    }

    async fn facts(&self) -> Answer<Facts> {
        self.facts_from(&self.list(&["server", "queue @default", "sched", "resource"]).await?)
    }

    async fn nodes(&self) -> Answer<Vec<Node>> {
        let (listing, settings) = tokio::try_join!(self.tools.nodes(), self.list(&["server", "queue @default"]))?;
        parse_nodes::nodes(&listing, &Server::parse(&settings)?).map_err(|why| not_understood("pbsnodes", why))
    }

    async fn reservations(&self) -> Answer<Vec<Reservation>> {
        // The queues are read second, because a reservation's is closed until it is confirmed.
        let listing = self.tools.ask(&["pbs_rstat", "-f"]).await?;
        let settings = self.list(&["server", "queue @default"]).await?;
        let server = Server::parse(&settings)?;
        let mut reservations = self.listed_reservations(&server, &listing).await?;
        for reservation in reservations.iter_mut().filter(|reservation| !reservation.is_undecided) {
            let queue = reservation.id.as_ref().and_then(|id| server.queue(id));
            reservation.is_closed = queue.is_some_and(|queue| !queue.is_true("enabled"));
        }
        Ok(reservations)
    }

    async fn accounts(&self, _: &Facts, sought: &Sought) -> Answer<Accounts> {
        let settings = self.list(&["server"]).await?;
        let server = Server::parse(&settings)?;
        let entries = limits::entries(&server.own).map_err(|why| not_understood("qmgr", why))?;
        let groups = entries.groups().chain(sought.accounts.iter().cloned()).collect();
        let directory = Directory::whole(&self.tools, &groups, &sought.logins).await?;
        Ok(entries.accounts(&server, &directory, &groups))
    }

    async fn jobs(&self, owners: Option<&[Name]>) -> Answer<Vec<Job>> {
        let (mut jobs, _) = self.read_jobs(owners, &["server"]).await?;
        // qselect takes a login with an @ for another user on another host.
        jobs.retain(|job| owners.is_none_or(|owners| owners.iter().any(|owner| **owner == job.owner)));
        Ok(jobs)
    }

    async fn queue(&self, _: &Facts) -> Answer<(Vec<Job>, BTreeMap<JobId, Factors>)> {
        self.read_jobs(None, &["server", "queue @default", "sched"]).await
    }

    async fn boost_points(&self, owners: &[Name]) -> Answer<BTreeMap<JobId, i64>> {
        let waiting = self.tools.select(&["-u", &owners.iter().unique().join(","), "-s", "QHWB"]).await?;
        let listing = self.tools.describe(&waiting, "-fw").await?;
        parse_jobs::boost_points(&listing, self.boost_resource()).map_err(|why| not_understood("qstat", why))
    }

    async fn runs(&self, window: Window) -> Answer<Vec<Run>> {
        let since = format!("-tm.ge.{}", stamp(window.starts_at));
        let selections: [&[&str]; 2] = [&["-s", ON_NODES], &["-s", "FX", &since]];
        let mut runs =
            self.history(&selections, |job, directory| parse_jobs::run(job, directory, window.ends_at)).await?;
        runs.retain(|run| run.window.overlaps(&window));
        Ok(runs)
    }

    async fn finished(&self, window: Window) -> Answer<Vec<FinishedJob>> {
        let since = format!("-tm.ge.{}", stamp(window.starts_at));
        let until = format!("-tm.le.{}", stamp(window.ends_at + LAST_CHANGE));
        let mut jobs = self.history(&[&["-s", "FX", &since, &until]], parse_jobs::finished).await?;
        jobs.retain(|job| window.contains(job.ends_at));
        Ok(jobs)
    }

    fn command(&self, step: &Step, facts: &Facts) -> String {
        self.print(step, facts)
    }

    async fn run(&self, step: &Step, facts: &Facts) -> Answer<()> {
        self.write(step, facts).await
    }

    fn dialect(&self) -> Dialect {
        Dialect::Pbs
    }

    fn submit_line(&self, account: &Name, reservation: Option<(&Handle, &Name)>) -> Option<String> {
        let inside = match reservation {
            Some((reservation, _)) => format!(" -q {}", reservation.id.as_ref()?),
            None => String::new(),
        };
        Some(format!("qsub -W group_list={account}{inside} job.sh"))
    }

    fn fix(&self, lack: Lack) -> String {
        set_up::fix(lack)
    }

    fn weights_file(&self, weights: &[(ShareId, Name, u64)]) -> Option<(String, String)> {
        // The numbers only have to be unique, and 0 and 1 are the scheduler's own.
        let lines = weights.iter().map(|(id, group, weight)| format!("{group}\t{}\troot\t{weight}\n", id.0 + 100));
        let header = "# For PBS_HOME/sched_priv/. The scheduler reads it on SIGHUP.\n\
                      # sched_config needs `fair_share: true ALL` and `fairshare_entity: egroup`.\n";
        Some(("resource_group".into(), header.to_owned() + &lines.collect::<String>()))
    }
}
