//! Reading the controller's settings and its partitions' definitions.

use std::collections::HashMap;

use super::text::{present, resource};
use crate::scheduler::text::seconds;
use crate::scheduler::{Factors, Facts, Flaw, Lever, Queue};
use crate::values::Name;

/// What `scontrol show config` lists, by lower-case key.
pub struct Settings<'a>(HashMap<String, &'a str>);

impl<'a> Settings<'a> {
    fn of(output: &'a str) -> Self {
        let pairs = output.lines().filter_map(|line| line.split_once('='));
        Self(pairs.map(|(key, value)| (key.trim().to_lowercase(), value.trim())).collect())
    }

    pub fn get(&self, key: &str) -> &str {
        self.0.get(key).copied().unwrap_or_default()
    }

    pub fn is_ranked(&self) -> bool {
        self.get("prioritytype") == "priority/multifactor"
    }

    pub fn backfills(&self) -> bool {
        self.get("schedulertype") == "sched/backfill"
    }

    /// PriorityWeightTRES is a list such as `CPU=1000,Mem=2000`; the others are plain numbers.
    pub fn weight(&self, name: &str) -> i64 {
        let parts = self.get(&format!("priorityweight{name}")).split(',');
        parts.filter_map(|part| part.rsplit('=').next()?.parse::<u32>().ok()).map(i64::from).sum()
    }
}

pub fn facts(output: &str) -> Result<Facts, String> {
    let settings = Settings::of(output);
    let (setting, weight) = (|key: &str| settings.get(key), |name: &str| settings.weight(name));
    let weights = Factors {
        age: weight("age"),
        fair_share: weight("fairshare"),
        size: weight("jobsize") + weight("tres"),
        queue: weight("partition") + weight("qos"),
        share_factor: weight("assoc"),
        ..Factors::default()
    };
    let is_enforced = |what| setting("accountingstorageenforce").split(',').any(|enforced| enforced == what);
    let is_ranked = settings.is_ranked();
    let enforce = "Set AccountingStorageEnforce=associations,limits,qos in slurm.conf.";
    let flaws = [
        (!is_enforced("limits"), Lever::Limits, "Slurm enforces no limits.", enforce),
        (is_enforced("limits") && !is_enforced("qos"), Lever::Limits, "Slurm lets a job use any QOS.", enforce),
        (
            !is_ranked,
            Lever::Boosts,
            "Slurm starts jobs in the order of submission, so a boost moves nothing.",
            "Set PriorityType=priority/multifactor in slurm.conf.",
        ),
        (
            !is_ranked || weight("assoc") == 0,
            Lever::PriorityFactors,
            "A share's priority factor has no weight.",
            "Set PriorityWeightAssoc above 0 in slurm.conf.",
        ),
        (
            !is_ranked || weight("fairshare") == 0,
            Lever::FairShares,
            "A share's fair-share weight has no effect.",
            "Set PriorityWeightFairshare above 0 in slurm.conf.",
        ),
    ];
    let flaws = flaws.into_iter().filter(|(found, ..)| *found);
    Ok(Facts {
        cluster_name: Name::parse(setting("clustername")).map_err(|_| "no ClusterName")?,
        service_logins: setting("slurmuser").split('(').take(1).flat_map(Name::identifier).collect(),
        weights,
        ranks_by_points: is_ranked,
        most_lowering: crate::config::MAX_BOOST_POINTS,
        caveats: Vec::new(),
        most_tasks: None,
        ways_out: Vec::new(),
        highest_task: settings.get("maxarraysize").parse::<u64>().ok().and_then(|size| size.checked_sub(1)),
        backfills: settings.backfills(),
        guide: super::guide::topics(&settings, &weights),
        queues: Vec::new(),
        flaws: flaws
            .map(|(_, spoils, problem, fix)| Flaw { spoils, problem: problem.into(), fix: fix.into() })
            .collect(),
        tracked: setting("accountingstoragetres").split(',').filter_map(resource).collect(),
    })
}

/// `config` is the output of `scontrol show config`.
pub fn queues(output: &str, config: &str) -> Result<Vec<Queue>, String> {
    let minutes = |text: &str| seconds(text).map(|seconds| seconds as u64 / 60);
    let queue = |line: &str| {
        let value = |key: &str| line.split(' ').find_map(|word| word.strip_prefix(key)).and_then(present);
        Some(Queue {
            name: Name::parse(value("PartitionName=")?).ok()?,
            is_default: value("Default=") == Some("YES"),
            default_minutes: value("DefaultTime=").and_then(minutes),
            most_minutes: value("MaxTime=").and_then(minutes),
            most_nodes: value("MaxNodes=").and_then(|nodes| nodes.parse().ok()),
            points: value("PriorityJobFactor=").and_then(|factor| factor.parse::<u16>().ok()).map_or(0, u64::from),
            tier: value("PriorityTier=").and_then(|tier| tier.parse().ok()).unwrap_or(1),
            qos: value("QoS=").and_then(|qos| Name::parse(qos).ok()),
        })
    };
    let (mut queues, settings): (Vec<Queue>, _) = (output.lines().filter_map(queue).collect(), Settings::of(config));
    // A partition's factor counts relative to the highest, unless the site says otherwise.
    let is_absolute =
        settings.get("priorityflags").split(',').any(|flag| ["NO_NORMAL_ALL", "NO_NORMAL_PART"].contains(&flag));
    let highest = queues.iter().map(|queue| queue.points).max().filter(|_| !is_absolute).unwrap_or(1).max(1);
    queues.iter_mut().for_each(|queue| queue.points = queue.points * settings.weight("partition") as u64 / highest);
    Ok(queues)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn weights_add_up_and_missing_ones_are_flaws() {
        let output = "ClusterName = big\nSlurmUser = slurm(64030)\nPriorityType = priority/multifactor\nPriorityWeightAge = 1000\n\
                      PriorityWeightQOS = 50\nPriorityWeightTRES = CPU=10,GRES/gpu=5\nAccountingStorageEnforce = associations\n";
        let facts = facts(output).unwrap();
        assert_eq!((facts.weights.size, facts.weights.sum(), &*facts.service_logins[0]), (15, 1065, "slurm"));
        assert!(facts.flaws.iter().map(|flaw| flaw.spoils).eq([
            Lever::Limits,
            Lever::PriorityFactors,
            Lever::FairShares
        ]));
    }

    #[test]
    fn a_partition_has_its_limits() {
        let output =
            "PartitionName=cpu Default=YES QoS=N/A DefaultTime=00:10:00 MaxNodes=UNLIMITED MaxTime=7-01:00:00\n";
        let queue = queues(output, "").unwrap().remove(0);
        assert_eq!(
            (queue.default_minutes, queue.most_minutes, queue.most_nodes, queue.qos),
            (Some(10), Some(10_140), None, None)
        );
    }
}
