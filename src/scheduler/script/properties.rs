//! No script makes the reader panic, and what Berth writes it reads back the same.

use proptest::prelude::*;

use super::{Array, Dialect, JobSpec, Script, Size};
use crate::garbling::{garbled, seeded};

const SBATCH: &str = "#!/bin/sh\n#SBATCH -A lab -N2 -n 4 -c8 -t 1-02:30 --mem 16G --gres=gpu:a100:2 -a 1-9:2%3\n#SBATCH --gpus-per-task=1 --mem-per-cpu=2G\nfor i in 1 2; do run & done";
const PBS: &str = "#PBS -A lab -q gpu -J 1-9:2%3\n#PBS -l select=2:ncpus=8:mem=16gb:ngpus=2+1:ncpus=1,walltime=26:00:00 -l nodes=1:ppn=4";

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn garbled_scripts(text in prop_oneof![garbled(SBATCH), garbled(PBS), "#(SBATCH|PBS) -\\PC{0,20}"]) {
        for dialect in [Dialect::Sbatch, Dialect::Pbs] {
            let mut script = Script::read(&text, dialect).for_scheduler(dialect);
            if let Ok(spec) = script.spec() {
                script.change(&JobSpec { minutes: Some(5), ..spec });
                prop_assert_eq!(Script::read(&script.directives().join("\n"), dialect).spec().ok().and_then(|spec| spec.minutes).unwrap_or(5), 5);
            }
        }
    }

    #[test]
    fn what_is_written_is_read_back(nodes in 1..500_u64, cores in 1..200_u64, memory in 1..1_000_000_u64, gpus in 0..9_u64, minutes in 1..100_000_u64, last in 2..9999_u64, is_exclusive: bool) {
        let size = Size { nodes: Some(nodes), tasks: nodes, cores: cores * nodes, memory_mib: Some(memory * nodes), gpus: gpus * nodes, is_exclusive, ..Size::default() };
        let spec = JobSpec { minutes: Some(minutes), size, array: Some(Array { runs: vec![(1, last, 1)], cap: None }), ..JobSpec::default() };
        for dialect in [Dialect::Sbatch, Dialect::Pbs] {
            let mut script = Script::read("", dialect);
            script.change(&spec);
            prop_assert_eq!(Script::read(&script.directives().join("\n"), dialect).spec(), Ok(spec.clone()));
        }
    }
}
