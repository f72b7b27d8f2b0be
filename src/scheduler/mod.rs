//! The adapter: observe a scheduler, print a step, run a step. It knows no SQL, no HTTP and no requests.

mod job;
mod limit;
mod observed;
pub mod script;
pub mod simulated;
pub mod slurm;
mod step;

use std::collections::BTreeMap;
use std::sync::Arc;

use async_trait::async_trait;
pub use job::{Factors, FinishedJob, Job, JobPart, Outcome, Run, Wait};
pub use limit::{Limit, Measure, Reach};
pub use observed::{
    Account, AccountLimits, Accounts, Facts, Flaw, Lever, Node, Person, Queue, Repeat, Reservation, Seat, Topic,
};
pub use step::{Holder, JobChange, Step};

use crate::config::{ClusterSettings, SchedulerKind};
use crate::values::{JobId, Name, Window};

/// A failure, in the scheduler's own words where it had any.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{0}")]
pub struct Refusal(pub String);

pub type Answer<T> = Result<T, Refusal>;

/// A read either gives the whole truth or fails: an empty answer always means that nothing is there.
#[async_trait]
pub trait Scheduler: Send + Sync {
    async fn facts(&self) -> Answer<Facts>;
    async fn nodes(&self) -> Answer<Vec<Node>>;
    async fn reservations(&self) -> Answer<Vec<Reservation>>;
    async fn accounts(&self, facts: &Facts) -> Answer<Accounts>;
    /// Unfinished jobs: everyone's, or only those of `owners`.
    async fn jobs(&self, owners: Option<&[Name]>) -> Answer<Vec<Job>>;
    /// The same for `owners`, with an array's tasks apart wherever they can differ. That can be far more to read.
    async fn tasks(&self, owners: &[Name]) -> Answer<Vec<Job>> {
        self.jobs(Some(owners)).await
    }
    /// The boost points of those of `owners`' jobs for which the scheduler shows any.
    async fn boost_points(&self, owners: &[Name]) -> Answer<BTreeMap<JobId, i64>>;

    /// The jobs that ran at any time in `window`. One that still runs is given up to its end.
    async fn runs(&self, window: Window) -> Answer<Vec<Run>>;

    /// The jobs that ended in `window`.
    async fn finished(&self, window: Window) -> Answer<Vec<FinishedJob>>;
    /// What the priority of each waiting job is made of, where the scheduler shows that.
    async fn factors(&self) -> Answer<BTreeMap<JobId, Factors>>;
    /// How its own job scripts are written.
    fn dialect(&self) -> script::Dialect;
    /// The step as a person would type it.
    fn command(&self, step: &Step, facts: &Facts) -> String;
    /// Success proves nothing: read the result back.
    async fn run(&self, step: &Step, facts: &Facts) -> Answer<()>;

    /// How a member submits a job to `account`, and into a reservation in its partition.
    fn submit_line(&self, account: &Name, reservation: Option<(&Name, &Name)>) -> String;
}

pub fn connect(settings: &ClusterSettings) -> Arc<dyn Scheduler> {
    match settings.scheduler {
        SchedulerKind::Slurm => Arc::new(slurm::Slurm::new(settings.clone())),
    }
}
