//! Job scripts, for `sbatch` or for `qsub`. They are read as text, and never run.

mod pbs;
#[cfg(test)]
mod properties;
mod sbatch;

use itertools::Itertools;

use super::Job;
use crate::values::Resource;
use crate::values::text::excerpt;

const MOST_IN_ALL: u64 = 1 << 36;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Dialect {
    Sbatch,
    Pbs,
}

/// What a script asks for. Amounts are totals for one job, or for one task of an array.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct JobSpec {
    pub account: Option<String>,
    pub qos: Option<String>,
    pub partition: Option<String>,
    pub reservation: Option<String>,
    pub minutes: Option<u64>,
    pub size: Size,
    pub array: Option<Array>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Size {
    /// `None` leaves it to the scheduler.
    pub nodes: Option<u64>,
    /// The processes that share its cores.
    pub tasks: u64,
    pub cores: u64,
    pub memory_mib: Option<u64>,
    pub gpus: u64,
    pub gpu_type: Option<String>,
    pub is_exclusive: bool,
    /// With the number of nodes left open, these amounts are not totals, but needed on each node.
    pub memory_on_each_node: bool,
    pub gpus_on_each_node: bool,
}

impl Size {
    pub fn memory_follows_cores(&self) -> bool {
        self.nodes.is_none() && !self.memory_on_each_node && self.gpus == 0
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Array {
    /// The first, the last and the step of each run.
    pub runs: Vec<(u64, u64, u64)>,
    /// How many may run at once.
    pub cap: Option<u64>,
}

impl Array {
    /// `1-100:2,200%5`.
    fn parse(text: &str) -> Option<Self> {
        let (list, cap) = text.split_once('%').map_or((text, None), |(list, cap)| (list, Some(cap)));
        let run = |part: &str| {
            let (range, step) = part.split_once(':').unwrap_or((part, "1"));
            let (first, last) = range.split_once('-').unwrap_or((range, range));
            Some((whole(first)?, whole(last)?, whole(step)?)).filter(|(first, last, step)| first <= last && *step > 0)
        };
        let cap = cap.map_or(Some(0), whole)?;
        Some(Self { runs: list.split(',').map(run).collect::<Option<_>>()?, cap: Some(cap).filter(|cap| *cap > 0) })
    }

    pub fn tasks(&self) -> u64 {
        self.runs.iter().map(|(first, last, step)| (last - first) / step + 1).sum()
    }

    pub fn first(&self, mut tasks: u64) -> Self {
        let runs = self.runs.iter().map_while(|&(first, last, step)| {
            let taken = tasks.min((last - first) / step + 1);
            tasks -= taken;
            Some((first, first + taken.checked_sub(1)? * step, step))
        });
        Self { runs: runs.collect(), cap: self.cap }
    }

    fn text(&self) -> String {
        let run = |&(first, last, step): &(u64, u64, u64)| match step {
            _ if first == last => first.to_string(),
            1 => format!("{first}-{last}"),
            _ => format!("{first}-{last}:{step}"),
        };
        self.runs.iter().map(run).join(",") + &self.cap.map(|cap| format!("%{cap}")).unwrap_or_default()
    }
}

/// Small enough that products of a few cannot overflow.
fn whole(text: &str) -> Option<u64> {
    text.parse().ok().filter(|number| *number <= 10_000_000)
}

/// An option's name in its long form, and its value. Empty for a switch.
type Setting = (String, String);

#[derive(Clone, Debug)]
pub struct Script {
    dialect: Dialect,
    settings: Vec<Setting>,
    /// What the scheduler would misread or ignore, by line.
    pub slips: Vec<String>,
    /// It starts several programs side by side.
    pub runs_several_programs: bool,
}

impl Dialect {
    fn marker(self) -> &'static str {
        match self {
            Self::Sbatch => "#SBATCH",
            Self::Pbs => "#PBS",
        }
    }
}

impl Script {
    /// `usual` is the dialect of a script with no directives, or with both sorts.
    pub fn read(text: &str, usual: Dialect) -> Self {
        let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n");
        let has =
            |dialect: &Dialect| text.lines().any(|line| line.trim_start().to_uppercase().starts_with(dialect.marker()));
        let dialect = [usual, Dialect::Sbatch, Dialect::Pbs].into_iter().find(has).unwrap_or(usual);
        let (marker, mut commands) = (dialect.marker(), Vec::new());
        let mut script = Self { dialect, settings: Vec::new(), slips: Vec::new(), runs_several_programs: false };
        for (number, line) in (1..).zip(text.lines()) {
            let bare = line.trim();
            let Some(rest) = bare.get(marker.len()..).filter(|_| bare[..marker.len()].eq_ignore_ascii_case(marker))
            else {
                commands.extend(Some(bare).filter(|bare| !bare.is_empty() && !bare.starts_with('#')));
                continue;
            };
            // A word processor turns dashes, quotes and spaces into others.
            let plain = rest
                .replace("–-", "--")
                .replace("-–", "--")
                .replace(['–', '—'], "--")
                .replace(['“', '”'], "\"")
                .replace(['‘', '’'], "'")
                .replace('\u{a0}', " ");
            let slip = match () {
                () if !commands.is_empty() => Some("comes after the first command, so the scheduler ignores it"),
                () if !bare.starts_with(marker) => Some("is not in capitals, so the scheduler ignores it"),
                () if dialect == Dialect::Sbatch && !line.starts_with(marker) => {
                    Some("is indented, so the scheduler ignores it")
                }
                () if plain != rest => {
                    Some("has a word processor's dash, quote or space, which the scheduler does not understand")
                }
                () => None,
            };
            script.slips.extend(slip.map(|slip| format!("The directive on line {number} {slip}.")));
            let Some(words) = shlex::split(&plain) else {
                script.slips.push(format!("The directive on line {number} has a quote that is never closed."));
                continue;
            };
            let (settings, stray) =
                if dialect == Dialect::Sbatch { sbatch::settings(words) } else { pbs::settings(words) };
            script.settings.extend(settings);
            script.slips.extend(stray.map(|word| format!("On line {number}, “{}” is no option.", excerpt(&word, 40))));
        }
        let mend = if dialect == Dialect::Sbatch { sbatch::drop_refused } else { pbs::mend_refused };
        script.slips.extend(mend(&mut script.settings));
        script.runs_several_programs = runs_several_programs(&commands);
        script
    }

    /// `sbatch` reads `#PBS` lines too, but `qsub` passes over `#SBATCH` lines. Those are put into its own words.
    pub fn for_scheduler(self, dialect: Dialect) -> Self {
        let Some(spec) = self.spec().ok().filter(|_| (self.dialect, dialect) == (Dialect::Sbatch, Dialect::Pbs)) else {
            return self;
        };
        let slips = vec!["This cluster runs PBS, which ignores #SBATCH lines.".into()];
        let mut script = Self { dialect, settings: Vec::new(), slips, ..self };
        script.change(&spec);
        script
    }

    /// The directives that would ask for a job that is in the queue.
    pub fn of(job: &Job, dialect: Dialect) -> Self {
        let (amount, given) =
            (|resource| job.size.get(&resource), |text: &str| Some(text.to_owned()).filter(|text| !text.is_empty()));
        let gpu_type =
            job.size.0.keys().find_map(|resource| {
                if let Resource::GpuType(name) = resource { Some(name.to_string()) } else { None }
            });
        let (nodes, cores) = (job.node_count.max(1), amount(Resource::Cores).unwrap_or(1));
        let size = Size {
            nodes: Some(nodes),
            tasks: if cores.is_multiple_of(nodes) { nodes } else { cores },
            cores,
            memory_mib: amount(Resource::Memory),
            gpus: amount(Resource::Gpus).unwrap_or(0),
            gpu_type,
            is_exclusive: job.is_exclusive,
            ..Size::default()
        };
        let runs = job.tasks.iter().map(|(first, last)| (u64::from(*first), u64::from(*last), 1)).collect_vec();
        let (account, partition, array) =
            (given(&job.account), given(&job.partition), (!runs.is_empty()).then_some(Array { runs, cap: None }));
        let mut script = Self::read("", dialect);
        script.change(&JobSpec {
            account,
            qos: given(&job.qos),
            partition,
            reservation: job.reservation.clone(),
            minutes: job.minutes,
            size,
            array,
        });
        script
    }

    /// Or the setting that cannot be read.
    pub fn spec(&self) -> Result<JobSpec, String> {
        let settings = Settings(&self.settings);
        let spec = if self.dialect == Dialect::Sbatch { sbatch::spec(&settings) } else { pbs::spec(&settings) };
        if spec.as_ref().is_ok_and(|JobSpec { size, .. }| {
            size.cores.max(size.tasks).max(size.gpus).max(size.memory_mib.unwrap_or(0)) > MOST_IN_ALL
        }) {
            return Err("It asks for more than any cluster has. Check its numbers and their units.".into());
        }
        spec.map_err(|(name, example)| {
            let value = excerpt(settings.get(name).unwrap_or_default(), 40);
            format!("Berth cannot read “{value}” as the value of {name}. Write it like {example}.")
        })
    }

    /// Rewrites the settings that do not say what `new` does, and keeps all others.
    pub fn change(&mut self, new: &JobSpec) {
        let write = if self.dialect == Dialect::Sbatch { sbatch::write } else { pbs::write };
        let wanted = write(new).into_iter().enumerate().collect_vec();
        // Twice, as cores, memory and GPUs can each be given in terms of the others.
        for (index, (names, after)) in wanted.iter().chain(&wanted) {
            if write(&self.spec().unwrap_or_default())[*index].1 == *after {
                continue;
            }
            let is_replaced = |(name, _): &Setting| names.contains(&name.as_str());
            let at = self.settings.iter().position(is_replaced).unwrap_or(self.settings.len());
            let kept = self
                .settings
                .iter()
                .filter(|setting| is_replaced(setting))
                .filter_map(sbatch::other_gres)
                .collect_vec();
            self.settings.retain(|setting| !is_replaced(setting));
            self.settings.splice(at..at, after.iter().cloned().chain(kept));
        }
    }

    pub fn directives(&self) -> Vec<String> {
        let line = |(name, value): &Setting| {
            let is_plain = value.chars().all(|c| !c.is_whitespace() && !"\"'#\\".contains(c));
            let value = if is_plain {
                value.clone()
            } else {
                format!("\"{}\"", value.replace('\\', "\\\\").replace('"', "\\\""))
            };
            let joint = if value.is_empty() {
                ""
            } else if name.starts_with("--") || name.contains(' ') {
                "="
            } else {
                " "
            };
            format!("{} {name}{joint}{value}", self.dialect.marker())
        };
        self.settings.iter().map(line).collect()
    }
}

/// A setting's name, and an example of a good value.
type Unreadable = (&'static str, &'static str);
/// The names of the settings that say one thing, and those that say it for some job.
type Aspect = (&'static [&'static str], Vec<Setting>);

struct Settings<'a>(&'a [Setting]);

impl Settings<'_> {
    /// The last one counts.
    fn get(&self, name: &str) -> Option<&str> {
        self.0.iter().rfind(|(own, _)| own == name).map(|(_, value)| value.as_str())
    }

    fn text(&self, name: &str) -> Option<String> {
        self.get(name).filter(|value| !value.is_empty()).map(str::to_owned)
    }

    fn read<T>(
        &self,
        name: &'static str,
        example: &'static str,
        parse: impl Fn(&str) -> Option<T>,
    ) -> Result<Option<T>, Unreadable> {
        self.get(name).map(|value| parse(value).ok_or((name, example))).transpose()
    }

    fn count(&self, name: &'static str) -> Result<Option<u64>, Unreadable> {
        self.read(name, "4", |value| whole(value).filter(|count| *count > 0))
    }
}

fn setting(name: &str, value: Option<impl ToString>) -> Vec<Setting> {
    value.map(|value| (name.to_owned(), value.to_string())).into_iter().collect()
}

/// Two commands sent to the background, one inside a loop, or a tool that does the same.
fn runs_several_programs(commands: &[&str]) -> bool {
    let (mut depth, mut background) = (0_u32, 0);
    let is_monitor = |line: &str| {
        ["nvidia-smi", "rocm-smi", "top ", "vmstat", "iostat", "sleep "].iter().any(|tool| line.starts_with(tool))
    };
    for line in commands.iter().filter(|line| !is_monitor(line)) {
        let words = shlex::split(&line.replace(';', " ; ")).unwrap_or_default();
        for (at, word) in words.iter().enumerate() {
            let is_command = at == 0 || ["|", ";", "do", "&&"].contains(&words[at - 1].as_str());
            match word.as_str() {
                "do" if is_command => depth += 1,
                "done" if is_command => depth = depth.saturating_sub(1),
                "parallel" if is_command => return true,
                "xargs" if words[at..].iter().any(|option| option.starts_with("-P")) => return true,
                word if word.ends_with('&')
                    && !word.ends_with("&&")
                    && !word.ends_with(">&")
                    && !word.ends_with("|&") =>
                {
                    background += if depth > 0 { 2 } else { 1 }
                }
                _ => {}
            }
        }
    }
    background > 1
}

#[cfg(test)]
mod tests {
    use super::*;

    fn spec(text: &str) -> JobSpec {
        Script::read(text, Dialect::Sbatch).spec().unwrap()
    }

    #[test]
    fn one_job_reads_the_same_however_it_is_written() {
        let size = Size {
            nodes: Some(2),
            tasks: 2,
            cores: 16,
            memory_mib: Some(32_768),
            gpus: 4,
            gpu_type: Some("a100".into()),
            ..Size::default()
        };
        let array = Some(Array { runs: vec![(1, 9, 2)], cap: Some(3) });
        let wanted = JobSpec {
            account: Some("lab".into()),
            qos: None,
            partition: Some("gpu".into()),
            reservation: None,
            minutes: Some(1560),
            size,
            array,
        };
        for text in [
            "#!/bin/sh\n#SBATCH -A lab -p gpu -N2 -c8 -t 1-02 --mem 16G --gres=gpu:a100:2 -a 1-9:2%3 # why\n##SBATCH -N9\nrun",
            "\u{feff}#SBATCH --account=\"Lab\"\r\n\r\n#SBATCH --part=gpu --nodes=2-4 --ntasks-per-node=1 --cpus-per-task 8\r\n\
             #SBATCH --time=26:00:00 --mem-per-cpu=2048 -G A100:4 --array=1-9:2%3\r\n",
            "#PBS -A lab -q gpu -J 1-9:2%3\n#PBS -l select=2:ncpus=8:mem=16gb:ngpus=2:gpu_type=a100,walltime=26:00:00",
        ] {
            assert_eq!((spec(text), Script::read(text, Dialect::Sbatch).slips), (wanted.clone(), vec![]), "{text}");
        }
        for dialect in [Dialect::Sbatch, Dialect::Pbs] {
            let mut script = Script::read("", dialect);
            script.change(&wanted);
            assert_eq!(spec(&script.directives().join("\n")), wanted);
        }
    }

    #[test]
    fn what_the_scheduler_would_pass_over_is_named_by_its_line() {
        let script = Script::read(
            "#SBATCH –mem=1G\n #SBATCH -c2\n#sbatch -N1\n#SBATCH -J 'a\n#SBATCH time=5\nrun\n#SBATCH -t5",
            Dialect::Sbatch,
        );
        let causes = ["word processor", "indented", "capitals", "never closed", "no option", "after the first command"];
        assert!(
            script.slips.len() == 6 && script.slips.iter().zip(causes).all(|(slip, cause)| slip.contains(cause)),
            "{:?}",
            script.slips
        );
        assert!(Script::read("#SBATCH --mem=1.5G", Dialect::Sbatch).spec().unwrap_err().contains("“1.5G”"));
        assert!(Script::read("#SBATCH -N 99999999999999999999", Dialect::Sbatch).spec().is_err());
    }

    #[test]
    fn a_correction_leaves_the_other_options_as_they_are() {
        let mut script = Script::read(
            "#SBATCH -n 128 --mem-per-cpu=4G --gres=gpu:a100:1,tmp:100G --exclusive=user",
            Dialect::Sbatch,
        );
        let mut new = script.spec().unwrap();
        new.size.gpu_type = None;
        script.change(&new);
        let options = "--ntasks=128 --mem-per-cpu=4G --gpus-per-node=1 --gres=tmp:100G --exclusive=user";
        assert_eq!(script.directives().join(" ").replace("#SBATCH ", ""), options);
        assert!(Script::read("#SBATCH -N 10000000 --mem=10000000T", Dialect::Sbatch).spec().is_err());
    }

    #[test]
    fn what_qsub_would_refuse_or_ignore_is_named_and_mended() {
        for (text, cause, mended) in [
            ("#PBS -l select=1:ncpus=4 -l mem=4gb", "beside select", "-l select=1:ncpus=4:mem=4gb"),
            ("#PBS -l nodes=1:ppn=4:gpus=2", "Torque", "-l select=1:ncpus=4:mpiprocs=4:ngpus=2"),
            ("#PBS -t 1-10", "Torque", "-J 1-10"),
            ("#PBS -N a -J 1-1", "at least two", "-N a"),
            ("#SBATCH -t 10 -n 4", "ignores #SBATCH", "-l walltime=00:10:00 -l select=1:ncpus=4:mpiprocs=4"),
        ] {
            let script = Script::read(text, Dialect::Pbs).for_scheduler(Dialect::Pbs);
            assert!(script.slips.len() == 1 && script.slips[0].contains(cause), "{:?}", script.slips);
            assert_eq!(script.directives().join(" ").replace("#PBS ", ""), mended);
        }
    }

    #[test]
    fn programs_side_by_side_are_noticed() {
        let several = |text| Script::read(text, Dialect::Sbatch).runs_several_programs;
        assert!(
            ["a &\nb&\nwait", "for i in 1 2; do\n  run $i > log &\ndone", "ls | parallel run", "ls | xargs -P8 run"]
                .map(several)
                == [true; 4]
        );
        assert!(
            ["a && b\nc 2>&1", "monitor &\nrun --parallel", "for i in 1 2; do run $i; done\n# a & b &"].map(several)
                == [false; 3]
        );
    }
}
