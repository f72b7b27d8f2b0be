//! Jobs as a scheduler shows them.

use serde::{Deserialize, Serialize};

use super::Measure;
use crate::values::{Amounts, JobId, Name, Time, Window};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Job {
    pub id: JobId,
    /// The id that reaches every task of its array; its own id if it is in none.
    pub array: JobId,
    /// The first and last of each run of the array's tasks that this stands for.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub tasks: Vec<(u32, u32)>,
    /// Whatever its owner chose, so it can hold anything.
    pub name: String,
    pub owner: String,
    pub account: String,
    pub qos: String,
    /// A waiting job can name several, with commas between.
    pub partition: String,
    pub waiting: bool,
    /// Other tasks of its array have started, which keeps it in its queue or reservation.
    #[serde(skip)]
    pub is_begun_array: bool,
    /// It is ending, and still holds its nodes.
    #[serde(skip)]
    pub stopping: bool,
    /// It has ended, and could still be requeued. Such jobs are listed only when asked for by owner.
    #[serde(skip)]
    pub finished: bool,
    /// The scheduler's code for why it waits, and what that means.
    pub reason: String,
    pub wait: Wait,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub dependency: Option<String>,
    pub priority: i64,
    /// Whatever the reason given: the scheduler also holds jobs by itself.
    #[serde(skip_serializing_if = "is_default")]
    pub is_held: bool,
    /// The points by which it has been lowered.
    #[serde(skip_serializing_if = "is_default")]
    pub nice: i64,
    /// Of each task, if it is an array.
    pub size: Amounts,
    pub node_count: u64,
    #[serde(skip_serializing_if = "is_default")]
    pub is_exclusive: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub is_interactive: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reservation: Option<String>,
    /// Where it runs or, while it waits, where the scheduler plans to run it.
    #[serde(skip)]
    pub nodes: Vec<Name>,
    /// Its time limit.
    pub minutes: Option<u64>,
    #[serde(with = "chrono::serde::ts_seconds")]
    pub submitted_at: Time,
    /// While it waits, the scheduler's estimate.
    #[serde(with = "chrono::serde::ts_seconds_option")]
    pub starts_at: Option<Time>,
    /// When a running job must end; `None` if it has no time limit.
    #[serde(with = "chrono::serde::ts_seconds_option")]
    pub ends_at: Option<Time>,
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// Why a job waits, in terms that hold for any scheduler.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Wait {
    /// Berth does not know the scheduler's code.
    #[default]
    Unknown,
    NotConsidered,
    Priority,
    Resources,
    /// The nodes that it needs are reserved, or out of service.
    NodesUnavailable,
    Licences,
    Limit(Measure),
    /// One that Berth neither reads nor sets, such as a queue's own.
    OtherLimit,
    Dependency,
    FailedDependency,
    HeldByOwner,
    HeldByAdmin,
    BeginTime,
    ArrayCap,
    /// Its array has begun, and the scheduler gives no reason for the tasks that are left.
    NextTask,
    Reservation,
    PartitionClosed,
    /// These can never run as they are.
    TooLong,
    TooLarge,
    /// The scheduler's reason says what it lacks.
    Impossible,
    WrongAccount,
}

impl Wait {
    /// Whether such a job has a place in the order of its queue.
    pub fn is_ranked(&self) -> bool {
        matches!(
            self,
            Self::Unknown
                | Self::Limit(_)
                | Self::OtherLimit
                | Self::Licences
                | Self::Reservation
                | Self::PartitionClosed
        ) || self.is_for_nodes()
    }

    /// A better place in the order could make it start sooner.
    pub fn is_for_its_turn(&self) -> bool {
        matches!(self, Self::NotConsidered | Self::Priority | Self::Resources | Self::NextTask)
    }

    /// Nothing but nodes, and the jobs ahead of it, keeps it from starting.
    pub fn is_for_nodes(&self) -> bool {
        self.is_for_its_turn() || *self == Self::NodesUnavailable
    }
}

/// A whole job, or some tasks of an array.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct JobPart {
    pub array: JobId,
    pub is_array: bool,
    pub tasks: Vec<(u32, u32)>,
}

impl JobPart {
    /// A job of which only the number is known.
    pub fn plain(id: JobId) -> Self {
        Self { array: id, is_array: false, tasks: Vec::new() }
    }

    /// An array's own id means all of its tasks.
    pub fn parse(text: &str) -> Option<Self> {
        let (array, task) = JobId::with_task(text)?;
        Some(Self { array, is_array: task.is_some(), tasks: task.map(|task| (task, task)).into_iter().collect() })
    }

    pub fn includes(&self, job: &Job) -> bool {
        let overlaps = |(first, last): &(u32, u32)| job.tasks.iter().any(|(from, to)| from <= last && first <= to);
        job.array == self.array && (self.tasks.is_empty() || self.tasks.iter().any(overlaps))
    }
}

impl std::fmt::Display for JobPart {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let run =
            |(first, last): &(u32, u32)| if first == last { first.to_string() } else { format!("{first}-{last}") };
        match self.tasks[..] {
            [] => write!(f, "{}", self.array),
            [(first, last)] if first == last => write!(f, "{}_{first}", self.array),
            _ => write!(f, "{}_[{}]", self.array, self.tasks.iter().map(run).collect::<Vec<_>>().join(",")),
        }
    }
}

impl Job {
    pub fn waiting(id: JobId, owner: &str, account: &str, size: Amounts) -> Self {
        let (owner, account, reason) = (owner.into(), account.into(), "Priority".into());
        Self {
            id,
            array: id,
            owner,
            account,
            waiting: true,
            reason,
            wait: Wait::Priority,
            size,
            node_count: 1,
            ..Self::default()
        }
    }

    /// A waiting job can name several reservations.
    pub fn is_in(&self, reservation: &str) -> bool {
        self.reservation.iter().flat_map(|names| names.split(',')).any(|name| name == reservation)
    }

    pub fn part(&self) -> JobPart {
        JobPart { array: self.array, is_array: !self.tasks.is_empty(), tasks: self.tasks.clone() }
    }

    /// It runs, or is what is left of an array of which the scheduler treats all as begun.
    pub fn has_begun(&self) -> bool {
        !self.waiting || self.is_begun_array
    }

    /// With all the other tasks, if it is in an array.
    pub fn whole(&self) -> JobPart {
        JobPart { tasks: Vec::new(), ..self.part() }
    }

    /// How many jobs this stands for.
    pub fn count(&self) -> u64 {
        self.tasks.iter().map(|(first, last)| u64::from(last.saturating_sub(*first)) + 1).sum::<u64>().max(1)
    }
}

/// The points that add up to a job's priority, or the most that each part can give.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Factors {
    pub age: i64,
    pub fair_share: i64,
    pub size: i64,
    /// Its partition and its QOS.
    pub queue: i64,
    pub share_factor: i64,
    pub boost: i64,
    /// What its owner has taken off, so 0 or less, unless the scheduler lets owners add points too.
    pub lowered: i64,
}

impl Factors {
    pub fn parts(&self) -> [(&'static str, i64); 7] {
        [
            ("Age", self.age),
            ("Fair share", self.fair_share),
            ("Size", self.size),
            ("Queue", self.queue),
            ("Share factor", self.share_factor),
            ("Boost", self.boost),
            (if self.lowered > 0 { "Raised by its owner" } else { "Lowered" }, self.lowered),
        ]
    }

    pub fn sum(&self) -> i64 {
        self.parts().iter().map(|(_, points)| points).sum()
    }
}

/// A job's time on the nodes, finished or not.
#[derive(Clone, Debug, PartialEq)]
pub struct Run {
    pub account: String,
    pub qos: String,
    pub nodes: Vec<Name>,
    pub size: Amounts,
    pub window: Window,
}

/// A job that ran and has ended, with what it used. `None` is what the scheduler did not measure.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FinishedJob {
    pub id: JobId,
    pub name: String,
    pub login: String,
    pub account: String,
    pub qos: String,
    pub outcome: Outcome,
    pub starts_at: Time,
    pub ends_at: Time,
    pub minutes: Option<i64>,
    pub cores: i64,
    pub memory_mib: i64,
    pub gpus: i64,
    pub cpu_seconds: Option<f64>,
    pub peak_mib: Option<i64>,
    pub gpu_percent: Option<f64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, sqlx::Type)]
#[serde(rename_all = "snake_case")]
#[sqlx(type_name = "job_outcome", rename_all = "snake_case")]
pub enum Outcome {
    Completed,
    Failed,
    Cancelled,
    OutOfTime,
    OutOfMemory,
}
