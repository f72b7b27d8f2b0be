//! The adapter: observe a scheduler, print a step, run a step. It knows no SQL, no HTTP and no requests.

mod abilities;
mod job;
mod levels;
mod limit;
mod observed;
pub mod pbs;
pub mod script;
pub mod simulated;
pub mod slurm;
mod step;
mod text;
pub mod transport;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

pub use abilities::Abilities;
use async_trait::async_trait;
pub use job::{Factors, FinishedJob, Job, JobPart, Outcome, Run, Wait};
pub use levels::{Level, levels};
pub use limit::{Limit, Measure, Reach};
pub use observed::{
    Account, AccountLimits, Accounts, Caveat, Facts, Flaw, Lever, Node, Person, Queue, Repeat, Reservation, Seat, Topic,
};
pub use step::{Handle, Holder, JobChange, Step};

use crate::config::{ClusterSettings, SchedulerKind};
use crate::values::{JobId, Name, ShareId, Window};

/// A failure, in the scheduler's own words where it had any.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{0}")]
pub struct Refusal(pub String);

pub type Answer<T> = Result<T, Refusal>;

/// The accounts and people that Berth must learn about, where a directory does not list all that it has.
#[derive(Debug, Default, PartialEq)]
pub struct Sought {
    pub accounts: BTreeSet<Name>,
    pub logins: BTreeSet<Name>,
}

impl Sought {
    pub fn includes(&self, other: &Self) -> bool {
        self.accounts.is_superset(&other.accounts) && self.logins.is_superset(&other.logins)
    }
}

/// What an admin may have to put right.
pub enum Lack<'a> {
    /// The tools do not answer.
    Answer,
    Rights(&'a Name),
    /// A resource that shares limit is not counted.
    Tracking,
}

/// A read either gives the whole truth or fails: an empty answer always means that nothing is there.
#[async_trait]
pub trait Scheduler: Send + Sync {
    fn abilities(&self) -> Abilities;
    /// Refuses settings that are for another scheduler.
    fn check_settings(&self) -> anyhow::Result<()>;

    async fn facts(&self) -> Answer<Facts>;
    async fn nodes(&self) -> Answer<Vec<Node>>;
    async fn reservations(&self) -> Answer<Vec<Reservation>>;
    async fn accounts(&self, facts: &Facts, sought: &Sought) -> Answer<Accounts>;
    /// Unfinished jobs: everyone's, or only those of `owners`.
    async fn jobs(&self, owners: Option<&[Name]>) -> Answer<Vec<Job>>;
    /// The same for `owners`, with an array's tasks apart wherever they can differ. That can be far more to read.
    async fn tasks(&self, owners: &[Name]) -> Answer<Vec<Job>> {
        self.jobs(Some(owners)).await
    }
    /// Everyone's jobs, and what the priority of each waiting one is made of, where that can be known.
    async fn queue(&self, facts: &Facts) -> Answer<(Vec<Job>, BTreeMap<JobId, Factors>)>;
    /// The boost points of those of `owners`' jobs for which the scheduler shows any.
    async fn boost_points(&self, owners: &[Name]) -> Answer<BTreeMap<JobId, i64>>;
    /// The jobs that ran at any time in `window`. One that still runs is given up to its end.
    async fn runs(&self, window: Window) -> Answer<Vec<Run>>;
    /// The jobs that ended in `window`.
    async fn finished(&self, window: Window) -> Answer<Vec<FinishedJob>>;

    /// The step as a person would type it.
    fn command(&self, step: &Step, facts: &Facts) -> String;
    /// Success proves nothing: read the result back.
    async fn run(&self, step: &Step, facts: &Facts) -> Answer<()>;

    /// How its own job scripts are written.
    fn dialect(&self) -> script::Dialect;
    /// How a member submits a job to `account`, and into a reservation in its partition. `None` until that can be said.
    fn submit_line(&self, account: &Name, reservation: Option<(&Handle, &Name)>) -> Option<String>;
    fn fix(&self, lack: Lack) -> String;
    /// The name and text of the file that holds these accounts' fair-share weights, if the scheduler reads them from one.
    fn weights_file(&self, _weights: &[(ShareId, Name, u64)]) -> Option<(String, String)> {
        None
    }
}

pub fn connect(settings: &ClusterSettings) -> Arc<dyn Scheduler> {
    match settings.scheduler {
        SchedulerKind::Slurm => Arc::new(slurm::Slurm::new(settings.clone())),
        SchedulerKind::Pbs => Arc::new(pbs::Pbs::new(settings.clone())),
    }
}
