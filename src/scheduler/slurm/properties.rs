//! The parsers do not panic on any output, and read a value as it was printed or not at all.

use proptest::prelude::*;

use super::{parse_accounts, parse_cluster, parse_history, parse_jobs, parse_settings, text};
use crate::garbling::{garbled, seeded};
use crate::scheduler::text::{seconds, tasks};
use crate::values::{Resource, Time};

const ASSOCIATIONS: &str = "root||||||||1||||\nlab|||root|20|cpu=1280,gres/gpu=14,mem=5T,node=4|9|10|1|5|2|cpu=4|1-01:00:00\nlab|carol|gpu|||cpu=1|0|3|1||||\n";
const NODES: &str = "NODELIST|…\ng1|gpu|up|mixed|64|1024|gpu:a100:2(S:0,1),gpu:1\n";
const JOBS: &str = "JOBID~R~N~\n83|79|2-5,8-10:2%4|PENDING|carol|lab|normal|gpu|10|0|5|N/A|N/A|10:00|1|OK|1||c[01-02]|cpu=2,mem=1.50G|(null)|None~(null)~a~\n\
    83|79|11|PENDING|carol|lab|normal|gpu|10|0|5|6|7|1-10:00:00|1|OK|1-2||(null)|cpu=2|(null)|None~(null)~a~\n";
const FINISHED: &str = "JobIDRaw~~~~~~~~~~~~\n7~alice~lab~normal~COMPLETED~100~700~60~cpu=2,gres/gpu=2,mem=4096M~1-00:00:01~~a~\n\
    7.batch~~lab~~COMPLETED~100~700~~cpu=2~00:02.272~mem=114503680,gres/gpuutil=150~batch~\n";
const SETTINGS: &str = "ClusterName = big\nPriorityType = priority/multifactor\nPriorityWeightAge = 1000\nPriorityWeightPartition = 50\n\
    PriorityMaxAge = 7-00:00:00\nPriorityDecayHalfLife = 14-00:00:00\nMaxArraySize = 1001\nPartitionName=cpu DefaultTime=00:10:00 MaxNodes=4 PriorityJobFactor=10\n";

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn garbled_accounts_and_settings(associations in garbled(ASSOCIATIONS), qos in garbled("normal|cpu=4|1|2|3|4|mem=1G|10:00|node=1\n"), settings in garbled(SETTINGS)) {
        let _ = parse_accounts::associations(&associations, "root|||normal|\nlab||||\nlab|carol|gpu|a|a\n");
        let _ = (parse_accounts::qos(&qos), parse_accounts::users(&qos), parse_settings::facts(&settings), parse_settings::queues(&settings, &settings));
    }

    #[test]
    fn garbled_nodes_and_reservations(nodes in garbled(NODES), reservations in garbled(include_str!("../../../tests/samples/reservations-24.11.txt"))) {
        let is_not_emptied = parse_cluster::nodes(&nodes).ok().is_none_or(|nodes| !nodes.is_empty());
        prop_assert!(is_not_emptied && parse_cluster::reservations(&reservations).ok().is_none_or(|all| !all.is_empty()));
    }

    #[test]
    fn garbled_jobs(jobs in garbled(JOBS), finished in garbled(FINISHED), points in garbled("JOBID\n7|1|2|3|4|5|6|7|8|cpu=9,mem=1\n"), nice in garbled("JOBID\n7|5\n"), runs in garbled("Account\nlab|normal|100|700|cpu=2|c[1-2]\n")) {
        let _ = (parse_jobs::jobs(&jobs, "~").map(parse_jobs::join_tasks), parse_history::finished(&finished, "~"), parse_history::runs(&runs, Time::default()));
        let _ = (parse_jobs::factors(&points).map(|all| all.values().map(|factors| factors.sum()).max()), parse_jobs::nice_points(&nice));
    }

    #[test]
fn a_jobs_row_is_read_as_printed_whatever_it_is_called(id in 1..1_000_000_i64, cores in 1..9999_u64, name in "[|\n a-z0-9=,]{0,40}", reason in "[|, a-z]{0,20}") {
    let row = format!("{id}|{id}|N/A|PENDING|carol|lab|normal|gpu|10|0|5|N/A|N/A|10:00|1|OK|1||(null)|cpu={cores}|(null)|{reason}~(null)~{name}~\n");
    let jobs = parse_jobs::jobs(&format!("JOBID~R~N~\n{row}{row}"), "~").unwrap();
    let read = jobs.iter().map(|job| (job.id.0, &*job.owner, job.size.get(&Resource::Cores), &*job.reason));
    prop_assert!(read.eq([(id, "carol", Some(cores), reason.trim()); 2]));
}

#[test]
fn an_accounts_limit_is_read_as_printed_or_refused(printed in "[0-9]{1,9}|[-0-9.a-z ]{1,5}") {
    let read = parse_accounts::associations(&format!("root|||||cpu={printed}|||1||||\n"), "root||||\n");
    prop_assert_eq!(read.ok().map(|all| all["root"].limits.ceiling.get(&Resource::Cores)), printed.parse().ok().map(Some));
}

#[test] fn a_length_of_time_is_read_as_printed(days in 0..400_u32, hours in 0..24_u32, minutes in 0..60_u32, rest in 0..60_u32, odd in "-[0-9:]{1,5}|([0-9]:){3,4}[0-9]|[0-9]e[0-9]") {
        let total = f64::from(((days * 24 + hours) * 60 + minutes) * 60 + rest);
        prop_assert_eq!(seconds(&format!("{days}-{hours:02}:{minutes:02}:{rest:02}")), Some(total));
        prop_assert_eq!(seconds(&format!("{}:{minutes:02}:{rest:02}", days * 24 + hours)), Some(total));
        prop_assert_eq!(seconds(&odd), None);
    }

    #[test]
    fn memory_is_read_as_printed(gibibytes in 0..1_000_000_u64, odd in "(-[1-9]|NaN|inf|1e9)[MG]?") {
        for printed in [format!("{gibibytes}G"), format!("{}M", gibibytes << 10), format!("{}K", gibibytes << 20), (gibibytes << 10).to_string()] {
            prop_assert_eq!(text::tres(&format!("license/x=1,mem={printed}")).unwrap().get(&Resource::Memory), Some(gibibytes << 10));
        }
        prop_assert_eq!(text::tres(&format!("mem={odd}")).ok(), None);
    }

    #[test]
    fn an_arrays_tasks_are_read_as_printed(first in 0..50_u32, last in 0..50_u32, step in 1..5_usize) {
        let read = tasks(&format!("{first}-{last}:{step}%3")).map(|runs| runs.into_iter().flat_map(|(first, last)| first..=last).collect::<Vec<_>>());
        prop_assert_eq!(read, (first <= last).then(|| (first..=last).step_by(step).collect()));
    }
}
