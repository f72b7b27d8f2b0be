//! Limits of any sort, whether or not Berth can set them.

use chrono::TimeDelta;
use serde::{Deserialize, Serialize};

use crate::values::text::count;
use crate::values::{Resource, time};

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Measure {
    RunningJobs,
    Nodes,
    Minutes,
    #[serde(untagged)]
    Amount(Resource),
}

/// Whose use a limit counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Reach {
    Joint,
    PerPerson,
    PerJob,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Limit {
    pub reach: Reach,
    pub measure: Measure,
    pub value: u64,
}

impl Measure {
    /// "14 GPUs", "2 hours".
    pub fn quantity(&self, amount: u64) -> String {
        match self {
            Self::Amount(resource) => resource.quantity(resource.rounded(amount)),
            Self::RunningJobs => count(amount, "running job"),
            Self::Nodes => count(amount, "node"),
            Self::Minutes => time::show_length(TimeDelta::minutes(amount.min(u32::MAX.into()) as i64)),
        }
    }

    /// A scheduler's reason does not say which type of GPU.
    pub fn is_like(&self, other: &Self) -> bool {
        let is_gpus = |measure: &Self| matches!(measure, Self::Amount(Resource::Gpus | Resource::GpuType(_)));
        self == other || is_gpus(self) && is_gpus(other)
    }
}
