//! The parsers do not panic on any output, and read a value as it was printed or not at all.

use std::collections::{BTreeMap, BTreeSet};

use proptest::prelude::*;

use super::directory::Directory;
use super::recorded::{directory, file, settings};
use super::server::Server;
use super::{blocks, limits, parse_jobs, parse_nodes, parse_reservations, set_up};
use crate::garbling::{garbled, seeded};
use crate::values::Time;

const LIMITS: &str = "Server a\n job_sort_formula = job_priority + eligible_time / 600 + pow(ncpus, 2) + 10 * boost\n max_run = [u:PBS_GENERIC=4]\n \
    max_run_res.mem = [g:chem=16gb],[o:PBS_ALL=1tb]\n max_array_size = 100\nQueue q\n queue_type = Execution\n Priority = 10\n resources_max.walltime = 48:00:00\n";
const NODES: &str = "a[0]\n state = free\n resources_available.host = a\n resources_available.ncpus = 4\n resources_available.mem = 4gb\n\
    a[1]\n state = free\n resources_available.host = a\n resources_available.ncpus = 4\n";

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn garbled_settings_and_nodes(listing in garbled(LIMITS), nodes in garbled(NODES), people in garbled("alice:x:2001:3001::/:\nchem:x:3001:bob,carol\n")) {
        let mut directory = Directory::default();
        directory.add_people(&people);
        directory.add_groups(&people);
        if let Ok(server) = Server::parse(&listing) {
            let _ = limits::entries(&server.own).map(|entries| entries.accounts(&server, &directory, &BTreeSet::new()));
            let _ = (set_up::facts(&server, "boost", None), parse_nodes::nodes(&nodes, &server));
        }
    }

    #[test]
    fn garbled_jobs_and_reservations(jobs in garbled(&file("raw/qstat-fw.txt")), reservations in garbled(&file("raw/pbs_rstat-f.txt"))) {
        let (settings, directory) = (settings(" job_sort_formula = job_priority + walltime + mem"), &directory());
        let reservations = &parse_reservations::reservations(&reservations, &[], &BTreeMap::new()).unwrap_or_default();
        let _ = parse_jobs::Scene { server: &Server::parse(&settings).unwrap(), directory, reservations }.jobs(&jobs, "boost");
        for job in parse_jobs::blocks(&jobs).flatten() {
            let _ = (parse_jobs::finished(&job, directory), parse_jobs::run(&job, directory, Time::default()));
        }
    }

    #[test]
    fn a_size_is_read_as_printed(number in 0..16_000_u64, power in 0..6_usize, odd in "[0-9]\\.[0-9]gb|-[0-9]gb|[0-9]g[bw]{2}|[0-9]x") {
        prop_assert_eq!(blocks::bytes(&format!("{number}{}", ["b", "kb", "MB", "gb", "tb", "pb"][power])), Some(number << (10 * power)));
        prop_assert_eq!(blocks::bytes(&odd), None);
    }
}
