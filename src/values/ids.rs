//! Ids that cannot be mistaken for each other, and lists paged by them.

use serde::{Deserialize, Serialize};

macro_rules! ids {
    ($($name:ident),*) => {$(
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, sqlx::Type)]
        #[sqlx(transparent)]
        pub struct $name(pub i64);

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                self.0.fmt(f)
            }
        }
    )*};
}

ids!(UserId, GroupId, ShareId, RequestId, MaintenanceId, OrderId);

/// The scheduler's number for a job. Where it gives an array's tasks none, the task is in the bits above that number.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, sqlx::Type)]
#[sqlx(transparent)]
pub struct JobId(pub i64);

/// Enough for the longest numbers that any scheduler gives, of twelve digits.
const JOB_NUMBER_BITS: u32 = 40;

impl std::fmt::Display for JobId {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self.0 >> JOB_NUMBER_BITS {
            ..=0 => self.0.fmt(f),
            above => write!(f, "{}_{}", self.0 - (above << JOB_NUMBER_BITS), above - 1),
        }
    }
}

impl RequestId {
    /// What its reservation is called on the scheduler. Each occurrence of a series has its day in its name.
    pub fn scheduler_name(self, day: Option<chrono::NaiveDate>) -> super::Name {
        let day = day.map(|day| day.format("-%Y%m%d").to_string()).unwrap_or_default();
        super::Name::parse(&format!("berth-{self}{day}")).expect("a valid name")
    }
}

impl MaintenanceId {
    pub fn scheduler_name(self) -> super::Name {
        super::Name::parse(&format!("berth-maintenance-{self}")).expect("a valid name")
    }
}

impl JobId {
    pub fn of_task(self, task: u32) -> Self {
        Self(self.0 | (i64::from(task) + 1) << JOB_NUMBER_BITS)
    }

    /// A job's number and its task, from `4711`, `4711_2`, `4711.server`, `4711[].server` or `4711[2]`.
    pub fn with_task(text: &str) -> Option<(Self, Option<u32>)> {
        let is_host = |host: &str| host.starts_with(|c: char| c.is_ascii_alphabetic()) || host.contains('.');
        let text = text.split_once('.').filter(|(_, host)| is_host(host)).map_or(text, |(own, _)| own);
        let bracketed = || text.strip_suffix(']')?.split_once('[');
        let (number, task) =
            text.split_once('_').filter(|(_, task)| !task.is_empty()).or_else(bracketed).unwrap_or((text, ""));
        let number = number.parse().ok().filter(|number| (0..1 << JOB_NUMBER_BITS).contains(number))?;
        Some((Self(number), if task.is_empty() { None } else { Some(task.parse().ok()?) }))
    }

    pub fn parse(text: &str) -> Result<Self, String> {
        let text = text.trim();
        match Self::with_task(text) {
            Some((id, None)) => Ok(id),
            Some((array, _)) => Err(format!("A boost covers a whole job array. Enter {array} instead of {text}.")),
            None => Err(format!("“{text}” is not a job id. Enter numbers, like 4711.")),
        }
    }
}
