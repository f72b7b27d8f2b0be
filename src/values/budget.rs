//! Core-hours and GPU-hours: what a share may spend, and what has been spent.

use std::fmt;
use std::ops::{Add, Mul};

use serde::{Deserialize, Serialize};

use super::text::{grouped, list};
use super::{Amounts, Problems, Resource, Typed};

/// What is absent is not limited.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Budget {
    pub core_hours: Option<u64>,
    pub gpu_hours: Option<u64>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Hours {
    pub core_hours: f64,
    pub gpu_hours: f64,
}

impl Budget {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// Each part's field, unit and amount.
    pub fn parts(&self) -> [(&'static str, &'static str, Option<u64>); 2] {
        [("core_hours", "core-hours", self.core_hours), ("gpu_hours", "GPU-hours", self.gpu_hours)]
    }

    /// Each limited part's unit, what is spent of it, and its size.
    pub fn against(&self, spent: Hours) -> impl Iterator<Item = (&'static str, f64, u64)> {
        let parts = self.parts().into_iter().zip([spent.core_hours, spent.gpu_hours]);
        parts.filter_map(|((_, unit, size), spent)| Some((unit, spent, size?)))
    }

    /// Of the part that is furthest gone. A part of 0 is gone once any of it is used.
    pub fn percent_spent(&self, spent: Hours) -> u64 {
        let percents = self.against(spent).map(|(_, spent, size)| (spent * 100.0 / size as f64) as u64);
        percents.max().unwrap_or(0).min(100)
    }
}

impl fmt::Display for Budget {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let parts = self.parts().into_iter().filter_map(|(_, unit, size)| Some(format!("{} {unit}", grouped(size?))));
        f.write_str(&if self.is_empty() { "none".into() } else { list(parts) })
    }
}

impl Hours {
    /// What one hour on this much hardware comes to.
    pub fn of(size: &Amounts) -> Self {
        let amount = |resource| size.get(resource).unwrap_or(0) as f64;
        Self { core_hours: amount(&Resource::Cores), gpu_hours: amount(&Resource::Gpus) }
    }

    /// In whole hours, without a part that is 0.
    pub fn rounded(self) -> Budget {
        let whole = |hours: f64| Some(hours.ceil() as u64).filter(|hours| *hours > 0);
        Budget { core_hours: whole(self.core_hours), gpu_hours: whole(self.gpu_hours) }
    }
}

impl Add for Hours {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self { core_hours: self.core_hours + other.core_hours, gpu_hours: self.gpu_hours + other.gpu_hours }
    }
}

impl Mul<f64> for Hours {
    type Output = Self;

    fn mul(self, factor: f64) -> Self {
        Self { core_hours: self.core_hours * factor, gpu_hours: self.gpu_hours * factor }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct BudgetInput {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub core_hours: Option<Typed>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub gpu_hours: Option<Typed>,
}

impl BudgetInput {
    pub fn check(&self, problems: &mut Problems) -> Budget {
        let mut part = |field, typed: &Option<Typed>| problems.check(field, typed.as_ref()?.count());
        Budget {
            core_hours: part("budget.core_hours", &self.core_hours),
            gpu_hours: part("budget.gpu_hours", &self.gpu_hours),
        }
    }
}

impl From<Budget> for BudgetInput {
    fn from(budget: Budget) -> Self {
        Self { core_hours: budget.core_hours.map(Typed::of), gpu_hours: budget.gpu_hours.map(Typed::of) }
    }
}
