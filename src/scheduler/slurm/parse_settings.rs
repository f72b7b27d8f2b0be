//! Reading the controller's settings and its partitions' definitions.

use std::collections::HashMap;

use super::text::{present, resource};
use crate::scheduler::{Facts, Flaw, Lever, Queue};
use crate::values::Name;

pub fn facts(output: &str) -> Result<Facts, String> {
    let pairs = output.lines().filter_map(|line| line.split_once('='));
    let settings: HashMap<String, &str> = pairs.map(|(key, value)| (key.trim().to_lowercase(), value.trim())).collect();
    let setting = |key: &str| settings.get(key).copied().unwrap_or_default();
    // PriorityWeightTRES is a list such as `CPU=1000,Mem=2000`; the others are plain numbers.
    let weight = |name: &str| -> u64 {
        let parts = setting(&format!("priorityweight{name}")).split(',');
        parts.filter_map(|part| part.rsplit('=').next()?.parse::<u64>().ok()).sum()
    };
    let ordinary_points = ["age", "assoc", "fairshare", "jobsize", "tres"].map(weight).iter().sum();

    let is_enforced = |what| setting("accountingstorageenforce").split(',').any(|enforced| enforced == what);
    let is_ranked = setting("prioritytype") == "priority/multifactor";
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
        ordinary_points,
        all_points: ordinary_points + weight("partition") + weight("qos"),
        queues: Vec::new(),
        flaws: flaws
            .map(|(_, spoils, problem, fix)| Flaw { spoils, problem: problem.into(), fix: fix.into() })
            .collect(),
        tracked: setting("accountingstoragetres").split(',').filter_map(resource).collect(),
    })
}

pub fn queues(output: &str) -> Result<Vec<Queue>, String> {
    let queue = |line: &str| {
        let value = |key: &str| line.split(' ').find_map(|word| word.strip_prefix(key)).and_then(present);
        Some(Queue {
            name: Name::parse(value("PartitionName=")?).ok()?,
            is_default: value("Default=") == Some("YES"),
            default_minutes: value("DefaultTime=").and_then(minutes),
            most_minutes: value("MaxTime=").and_then(minutes),
            most_nodes: value("MaxNodes=").and_then(|nodes| nodes.parse().ok()),
            qos: value("QoS=").and_then(|qos| Name::parse(qos).ok()),
        })
    };
    Ok(output.lines().filter_map(queue).collect())
}

/// `7-00:00:00` or `00:10:00`. `None` for `UNLIMITED` and `NONE`.
fn minutes(text: &str) -> Option<u64> {
    let (days, clock) = text.split_once('-').unwrap_or(("0", text));
    let mut parts = [days].into_iter().chain(clock.split(':')).map(str::parse::<u64>);
    [24 * 60, 60, 1].into_iter().map(|scale| Some(parts.next()?.ok()? * scale)).sum()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn weights_add_up_and_missing_ones_are_flaws() {
        let output = "ClusterName = big\nSlurmUser = slurm(64030)\nPriorityType = priority/multifactor\nPriorityWeightAge = 1000\n\
                      PriorityWeightQOS = 50\nPriorityWeightTRES = CPU=10,GRES/gpu=5\nAccountingStorageEnforce = associations\n";
        let facts = facts(output).unwrap();
        assert_eq!((facts.ordinary_points, facts.all_points, &*facts.service_logins[0]), (1015, 1065, "slurm"));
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
        let queue = queues(output).unwrap().remove(0);
        assert_eq!(
            (queue.default_minutes, queue.most_minutes, queue.most_nodes, queue.qos),
            (Some(10), Some(10_140), None, None)
        );
    }
}
