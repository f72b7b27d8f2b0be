//! Amounts of cores, memory, GPUs and jobs: limits, entitlements and use.

use std::collections::BTreeMap;
use std::fmt;

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::text::{count, grouped, list};
use super::{Name, Problems, Typed};

const MIB_PER_GIB: u64 = 1024;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub enum Resource {
    Cores,
    /// Counted in MiB, because a scheduler's own values need not be whole GiB.
    Memory,
    Gpus,
    GpuType(Name),
    /// Running plus waiting.
    Jobs,
}

impl Resource {
    pub const COMMON: [Self; 4] = [Self::Gpus, Self::Cores, Self::Memory, Self::Jobs];

    /// Its name in forms and the API.
    pub fn field(&self) -> String {
        match self {
            Self::Memory => "memory_gib".into(),
            other => other.clone().into(),
        }
    }

    pub fn label(&self) -> String {
        match self {
            Self::Cores => "Cores".into(),
            Self::Memory => "Memory".into(),
            Self::Gpus => "GPUs".into(),
            Self::GpuType(name) => format!("{name} GPUs"),
            Self::Jobs => "Jobs".into(),
        }
    }

    /// The label as it stands inside a sentence.
    pub fn noun(&self) -> String {
        match self {
            Self::Gpus | Self::GpuType(_) => self.label(),
            _ => self.label().to_lowercase(),
        }
    }

    /// A measured amount, with memory to the nearest GiB.
    pub fn rounded(&self, amount: u64) -> u64 {
        if *self == Self::Memory && amount > MIB_PER_GIB {
            (amount + MIB_PER_GIB / 2) / MIB_PER_GIB * MIB_PER_GIB
        } else {
            amount
        }
    }

    /// "14", "512 GiB".
    pub fn number(&self, amount: u64) -> String {
        match self {
            Self::Memory if amount.is_multiple_of(MIB_PER_GIB) => format!("{} GiB", grouped(amount / MIB_PER_GIB)),
            Self::Memory => format!("{} MiB", grouped(amount)),
            _ => grouped(amount),
        }
    }

    /// "14 GPUs", "512 GiB".
    pub fn quantity(&self, amount: u64) -> String {
        match self {
            Self::Cores => count(amount, "core"),
            Self::Memory => self.number(amount),
            Self::Gpus => count(amount, "GPU"),
            Self::GpuType(name) => count(amount, &format!("{name} GPU")),
            Self::Jobs => count(amount, "job"),
        }
    }
}

impl From<Resource> for String {
    fn from(resource: Resource) -> Self {
        match resource {
            Resource::Cores => "cores".into(),
            Resource::Memory => "memory_mib".into(),
            Resource::Gpus => "gpus".into(),
            Resource::GpuType(name) => format!("gpu_types.{name}"),
            Resource::Jobs => "jobs".into(),
        }
    }
}

impl TryFrom<String> for Resource {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        match text.strip_prefix("gpu_types.") {
            Some(name) => Name::parse(name).map(Self::GpuType),
            None => Self::COMMON
                .into_iter()
                .find(|resource| String::from(resource.clone()) == text)
                .ok_or_else(|| format!("unknown resource {text}")),
        }
    }
}

/// A resource that is absent is not limited; 0 forbids it.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Amounts(pub BTreeMap<Resource, u64>);

impl Amounts {
    pub fn jobs(jobs: Option<u64>) -> Self {
        jobs.map(|jobs| (Resource::Jobs, jobs)).into_iter().collect()
    }

    pub fn get(&self, resource: &Resource) -> Option<u64> {
        self.0.get(resource).copied()
    }

    pub fn iter(&self) -> impl Iterator<Item = (&Resource, u64)> {
        self.0.iter().map(|(resource, amount)| (resource, *amount))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn add(&mut self, other: &Self) {
        for (resource, amount) in other.iter() {
            let total = self.0.entry(resource.clone()).or_default();
            *total = total.saturating_add(amount);
        }
    }

    /// A node or a job in words. GPUs that all have a type are named once.
    pub fn as_hardware(&self) -> String {
        let typed: u64 = self
            .iter()
            .filter(|(resource, _)| matches!(resource, Resource::GpuType(_)))
            .map(|(_, amount)| amount)
            .sum();
        let named = self.iter().filter(|(resource, amount)| **resource != Resource::Gpus || *amount != typed);
        list(named.map(|(resource, amount)| resource.quantity(resource.rounded(amount))))
    }

    /// What nodes with this hardware are called, such as `64c-256g-8xrtx_4090`.
    pub fn type_name(&self) -> String {
        let amount = |resource| self.get(&resource).unwrap_or(0);
        let typed = self.iter().filter_map(|(resource, amount)| match resource {
            Resource::GpuType(name) => Some(format!("-{amount}x{name}")),
            _ => None,
        });
        let gpus = match (typed.collect::<String>(), amount(Resource::Gpus)) {
            (typed, gpus @ 1..) if typed.is_empty() => format!("-{gpus}xgpu"),
            (typed, _) => typed,
        };
        format!("{}c-{}g{gpus}", amount(Resource::Cores), (amount(Resource::Memory) + MIB_PER_GIB / 2) / MIB_PER_GIB)
    }

    /// Whether any amount here is above the other's.
    pub fn exceeds(&self, other: &Self) -> bool {
        self.iter().any(|(resource, amount)| amount > other.get(resource).unwrap_or(0))
    }
}

impl FromIterator<(Resource, u64)> for Amounts {
    fn from_iter<I: IntoIterator<Item = (Resource, u64)>>(pairs: I) -> Self {
        Self(pairs.into_iter().collect())
    }
}

impl fmt::Display for Amounts {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.is_empty() {
            return f.write_str("none");
        }
        f.write_str(&list(self.iter().map(|(resource, amount)| resource.quantity(amount))))
    }
}

/// Amounts as forms and the API give and show them.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct AmountsInput {
    #[serde(skip_serializing_if = "Option::is_none", deserialize_with = "Typed::nullable")]
    pub cores: Option<Typed>,
    #[serde(skip_serializing_if = "Option::is_none", deserialize_with = "Typed::nullable")]
    pub memory_gib: Option<Typed>,
    #[serde(skip_serializing_if = "Option::is_none", deserialize_with = "Typed::nullable")]
    pub gpus: Option<Typed>,
    #[serde(skip_serializing_if = "Option::is_none", deserialize_with = "Typed::nullable")]
    pub jobs: Option<Typed>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub gpu_types: BTreeMap<String, Typed>,
}

impl AmountsInput {
    /// The amounts that parse. The others become problems under `field`.
    pub fn check(&self, field: &str, problems: &mut Problems) -> Amounts {
        self.changes(field, problems).into_iter().filter_map(|(resource, amount)| Some((resource, amount?))).collect()
    }

    pub fn set(&mut self, resource: &Resource, amount: Option<u64>) {
        let typed = amount.map_or(Typed::none(), |amount| match resource {
            Resource::Memory => Typed::of(amount as f64 / MIB_PER_GIB as f64),
            _ => Typed::of(amount),
        });
        match resource {
            Resource::Cores => self.cores = Some(typed),
            Resource::Memory => self.memory_gib = Some(typed),
            Resource::Gpus => self.gpus = Some(typed),
            Resource::Jobs => self.jobs = Some(typed),
            Resource::GpuType(name) => self.gpu_types.extend([(name.to_string(), typed)]),
        }
    }

    /// Like `check`, with `None` for each amount that is to be cleared.
    pub fn changes(&self, field: &str, problems: &mut Problems) -> BTreeMap<Resource, Option<u64>> {
        let common = [
            (Resource::Cores, &self.cores),
            (Resource::Memory, &self.memory_gib),
            (Resource::Gpus, &self.gpus),
            (Resource::Jobs, &self.jobs),
        ];
        let mut given =
            common.into_iter().filter_map(|(resource, typed)| Some((resource, typed.as_ref()?))).collect_vec();
        for (name, typed) in &self.gpu_types {
            let name = problems.check(&format!("{field}.gpu_types.{name}"), Name::parse(name));
            given.extend(name.map(|name| (Resource::GpuType(name), typed)));
        }
        let parse = |(resource, typed): (Resource, &Typed)| {
            let amount = match resource {
                _ if typed.is_none() => Ok(None),
                Resource::Memory => typed.gibibytes().map(|gib| Some(gib * MIB_PER_GIB)),
                _ => typed
                    .without_unit(&resource.noun())
                    .count()
                    .map(Some)
                    .map_err(|_| format!("Enter the {} as a whole number, like 20.", resource.noun())),
            };
            problems.check(&format!("{field}.{}", resource.field()), amount).map(|amount| (resource, amount))
        };
        given.into_iter().filter_map(parse).collect()
    }
}

impl From<&Amounts> for AmountsInput {
    fn from(amounts: &Amounts) -> Self {
        let mut input = Self::default();
        amounts.iter().for_each(|(resource, amount)| input.set(resource, Some(amount)));
        input
    }
}
