//! The settings of one cluster.

use std::collections::BTreeMap;
use std::num::NonZeroU32;

use anyhow::{Context, ensure};
use serde::Deserialize;

use super::Ssh;
use crate::values::{Amounts, AmountsInput, Name, Problems, hostlist};

/// Slurm keeps `SiteFactor` and `Nice` just inside 32 signed bits.
pub const MAX_BOOST_POINTS: u32 = 2_000_000_000;
pub const MAX_START_LEAD_SECONDS: u32 = 60;

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ClusterSettings {
    pub name: Name,
    pub scheduler: SchedulerKind,
    /// Without it Berth cannot read the cluster, and goes by its admins' word.
    pub bin_dir: Option<String>,
    /// With it, `bin_dir` is on that host.
    pub ssh: Option<Ssh>,
    pub apply: Apply,
    /// Who the scheduler takes Berth for, if not the Unix user that runs the tools.
    login: Option<Name>,
    /// Where the message goes that asks for a task to be done.
    pub service_desk: Option<lettre::Address>,
    /// The scheduler's tools get no other variables from Berth's own environment.
    #[serde(default)]
    pub environment: BTreeMap<String, String>,
    /// The partitions in which nodes can be reserved. Unset, all of them.
    pub reservable: Option<Vec<Name>>,
    pub per_person: Option<PerPerson>,
    #[serde(default)]
    pub boost_with: BoostWith,
    /// The resource that carries a boost on PBS.
    pub boost_resource: Option<Name>,
    /// How far ahead a reservation that is to start now is placed on PBS, which refuses a start that has passed.
    pub start_lead_seconds: Option<NonZeroU32>,
    /// Level names to priority points. Empty, they follow from the cluster's weights.
    #[serde(default)]
    pub boost_levels: BTreeMap<Name, NonZeroU32>,
    #[serde(default = "positive::<15>")]
    pub boost_poll_seconds: NonZeroU32,
    #[serde(default = "positive::<30>")]
    pub queue_poll_seconds: NonZeroU32,
    #[serde(default = "positive::<300>")]
    pub budget_poll_seconds: NonZeroU32,
    #[serde(default = "positive::<30>")]
    pub command_timeout_seconds: NonZeroU32,
    /// The scheduler priority that a factor of 1 stands for.
    #[serde(default = "positive::<100>")]
    pub priority_top: NonZeroU32,
    #[serde(default, rename = "nodes")]
    declared_nodes: Vec<DeclaredNodes>,
}

fn positive<const N: u32>() -> NonZeroU32 {
    const { NonZeroU32::new(N).expect("defaults are positive") }
}

/// A limit on each person across all of their shares.
#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PerPerson {
    pub jobs: NonZeroU32,
    /// The QOS that holds the limit, on a scheduler that has such.
    pub qos: Option<Name>,
}

/// Nodes of a cluster that Berth cannot read.
#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
struct DeclaredNodes {
    names: String,
    partition: Name,
    each: AmountsInput,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum SchedulerKind {
    Slurm,
    Pbs,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Apply {
    Automatic,
    /// Berth shows the commands, a person runs them, Berth checks the result.
    Manual,
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum BoostWith {
    #[default]
    SiteFactor,
    Nice,
}

impl ClusterSettings {
    pub fn is_readable(&self) -> bool {
        self.bin_dir.is_some()
    }

    pub fn is_reservable(&self, partition: &Name) -> bool {
        self.reservable.as_ref().is_none_or(|allowed| allowed.contains(partition))
    }

    pub fn per_person_qos(&self) -> Option<&Name> {
        self.per_person.as_ref()?.qos.as_ref()
    }

    pub fn own_login(&self) -> Option<Name> {
        let unix_user = || nix::unistd::User::from_uid(nix::unistd::geteuid()).ok().flatten();
        let remote = self.ssh.as_ref().map(|ssh| ssh.user.clone());
        self.login.clone().or(remote).or_else(|| Name::identifier(&unix_user()?.name).ok())
    }

    /// Each declared node's name, partition and hardware.
    pub fn declared_nodes(&self) -> anyhow::Result<Vec<(Name, Name, Amounts)>> {
        let mut all = Vec::new();
        for declared in &self.declared_nodes {
            let mut problems = Problems::default();
            let each = declared.each.check("each", &mut problems);
            ensure!(problems.is_empty(), "{problems}");
            let names = hostlist::expand(&declared.names).map_err(anyhow::Error::msg)?;
            all.extend(names.into_iter().map(|name| (name, declared.partition.clone(), each.clone())));
        }
        Ok(all)
    }

    pub(super) fn check(&self) -> anyhow::Result<()> {
        match &self.bin_dir {
            Some(folder) => {
                ensure!(folder.starts_with('/'), "bin_dir must be a full path");
                ensure!(self.declared_nodes.is_empty(), "Berth reads the nodes through bin_dir, so declare none");
            }
            None => ensure!(
                self.apply == Apply::Manual,
                "apply = \"automatic\" needs bin_dir, the folder of the scheduler's tools"
            ),
        }
        ensure!(
            self.boost_levels.values().all(|points| points.get() <= MAX_BOOST_POINTS),
            "a boost level is above {MAX_BOOST_POINTS} points"
        );
        ensure!(
            self.per_person_qos().is_none_or(|qos| Name::identifier(qos).as_ref() == Ok(qos)),
            "per_person.qos must be in lower case, and not digits alone"
        );
        ensure!(
            self.start_lead_seconds.is_none_or(|lead| lead.get() <= MAX_START_LEAD_SECONDS),
            "start_lead_seconds is above {MAX_START_LEAD_SECONDS}"
        );
        ensure!(self.ssh.is_none() || self.is_readable(), "ssh needs bin_dir, the folder of the tools on that host");
        self.ssh.iter().try_for_each(Ssh::check)?;
        self.declared_nodes().map(drop).context("in [[cluster.nodes]]")
    }
}
