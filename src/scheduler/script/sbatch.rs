//! `#SBATCH` directives.

use itertools::Itertools;

use super::{Array, Aspect, JobSpec, Setting, Settings, Size, Unreadable, setting, whole};

const SHORT: [(char, &str); 10] = [
    ('A', "--account"),
    ('p', "--partition"),
    ('q', "--qos"),
    ('t', "--time"),
    ('a', "--array"),
    ('N', "--nodes"),
    ('n', "--ntasks"),
    ('c', "--cpus-per-task"),
    ('G', "--gpus"),
    ('J', "--job-name"),
];
const CORES: &[&str] = &["--ntasks", "--ntasks-per-node", "--cpus-per-task", "--cpus-per-gpu"];
const MEMORY: &[&str] = &["--mem", "--mem-per-cpu", "--mem-per-gpu"];
const GPUS: &[&str] = &["--gres", "--gpus", "--gpus-per-node", "--gpus-per-task"];

/// Also gives the first word that belongs to no option.
pub fn settings(words: Vec<String>) -> (Vec<Setting>, Option<String>) {
    let (mut words, mut settings) = (words.into_iter().peekable(), Vec::new());
    while let Some(word) = words.next() {
        let (name, value) = match word.strip_prefix('-').and_then(|rest| rest.chars().next()) {
            None => return (settings, Some(word)),
            Some('-') => word.split_once('=').map_or((long(&word), ""), |(name, value)| (long(name), value)),
            Some(letter) => {
                let (name, value) = word.split_at(1 + letter.len_utf8());
                (SHORT.iter().find(|(own, _)| *own == letter).map_or(name, |(_, long)| long), value)
            }
        };
        let next = words.next_if(|next| value.is_empty() && !next.starts_with('-'));
        settings.push((name.to_owned(), next.unwrap_or(value.to_owned())));
    }
    (settings, None)
}

/// Takes out the settings for which `sbatch` would refuse the script, and says why.
pub fn drop_refused(settings: &mut Vec<Setting>) -> Vec<String> {
    let memory = settings.iter().map(|(name, _)| name.clone()).rfind(|name| MEMORY.contains(&&**name));
    let mut slips = Vec::new();
    settings.retain(|(name, value)| {
        let is_slip_for = |known: &&str| {
            **known != *name && known.len().abs_diff(name.len()) < 3 && strsim::damerau_levenshtein(known, name) == 1
        };
        let why = match known().find(is_slip_for).filter(|_| known().all(|known| known != name)) {
            Some(meant) => format!("“{name}” is no option. You may mean {meant}."),
            None if name == "--nice" && value.starts_with('-') => {
                "A nice value cannot be below 0. Only a boost raises a job.".into()
            }
            None if MEMORY.contains(&&**name) && Some(name) != memory.as_ref() => {
                format!("Memory can be asked for in only one way, so {name} has to go.")
            }
            None => return true,
        };
        slips.push(why);
        false
    });
    slips
}

/// A site's plugins can add options, so any other name is left alone.
fn known() -> impl Iterator<Item = &'static str> {
    SHORT.iter().map(|(_, long)| long).chain(CORES).chain(MEMORY).chain(GPUS).copied().unique()
}

/// `sbatch` takes any start of a name that is its alone.
fn long(typed: &str) -> &str {
    known().filter(|name| name.starts_with(typed) && typed.len() > 4).exactly_one().unwrap_or(typed)
}

/// Minutes, `M:S`, `H:M:S`, `D-H`, `D-H:M` or `D-H:M:S`.
fn minutes(text: &str) -> Option<u64> {
    if ["unlimited", "infinite"].contains(&text.to_lowercase().as_str()) {
        return Some(0);
    }
    let (days, clock) = text.split_once('-').map_or((None, text), |(days, clock)| (Some(days), clock));
    let parts: Vec<u64> = clock.split(':').map(whole).collect::<Option<_>>()?;
    let scales: &[u64] = if days.is_some() || parts.len() == 3 { &[3600, 60, 1] } else { &[60, 1] };
    let seconds: u64 =
        (parts.len() <= scales.len()).then(|| parts.iter().zip(scales).map(|(part, scale)| part * scale).sum())?;
    Some(days.map_or(Some(0), whole)? * 1440 + seconds.div_ceil(60))
}

fn mebibytes(text: &str) -> Option<u64> {
    let text = text.to_uppercase();
    let (number, unit) = text.split_at(text.find(|c: char| !c.is_ascii_digit()).unwrap_or(text.len()));
    match unit {
        "K" | "KB" => Some(number.parse::<u32>().ok()?.div_ceil(1024).into()),
        "" | "M" | "MB" => whole(number),
        "G" | "GB" => Some(whole(number)? << 10),
        "T" | "TB" => Some(whole(number)? << 20),
        _ => None,
    }
}

/// `2`, `a100:2` or `a100`.
fn gpus(text: &str) -> Option<(u64, Option<String>)> {
    match text.split_once(':') {
        Some((kind, count)) => Some((whole(count)?, Some(kind.to_lowercase()))),
        None if text.bytes().all(|byte| byte.is_ascii_digit()) => Some((whole(text)?, None)),
        None => Some((1, Some(text.to_lowercase()))),
    }
}

pub(super) fn spec(settings: &Settings) -> Result<JobSpec, Unreadable> {
    let nodes = settings.read("--nodes", "2", |text| whole(text.split('-').next()?).filter(|nodes| *nodes > 0))?;
    let of_gres = |text: &str| match text
        .split(',')
        .find_map(|item| item.strip_prefix("gpu").filter(|rest| rest.is_empty() || rest.starts_with(':')))
    {
        None => Some(None),
        Some(rest) => gpus(rest.strip_prefix(':').unwrap_or("1")).map(Some),
    };
    let gpus_per_node =
        settings.read("--gres", "gpu:2", of_gres)?.flatten().or(settings.read("--gpus-per-node", "2", gpus)?);
    let (tasks, per_node) = (settings.count("--ntasks")?, settings.count("--ntasks-per-node")?);
    let nodes = nodes.or(tasks.zip(per_node).map(|(tasks, each)| tasks.div_ceil(each)));
    let least_nodes = nodes.unwrap_or(1);
    let tasks = tasks.unwrap_or(least_nodes.saturating_mul(per_node.unwrap_or(1)));
    let times = |asked: Option<(u64, Option<String>)>, factor: u64| {
        asked.map(|(count, kind)| (count.saturating_mul(factor), kind))
    };
    let per_task = times(settings.read("--gpus-per-task", "1", gpus)?, tasks);
    let gpus_on_each_node = nodes.is_none() && tasks > 1 && gpus_per_node.is_some() && settings.get("--gpus").is_none();
    let (gpus, gpu_type) =
        settings.read("--gpus", "2", gpus)?.or(times(gpus_per_node, least_nodes)).or(per_task).unwrap_or_default();
    let by_gpu = settings.count("--cpus-per-gpu")?.map(|each| each.saturating_mul(gpus));
    let cores = by_gpu.unwrap_or(tasks.saturating_mul(settings.count("--cpus-per-task")?.unwrap_or(1))).max(1);
    let mut memory_mib = None;
    for (name, times) in [("--mem-per-gpu", gpus), ("--mem-per-cpu", cores), ("--mem", least_nodes)] {
        memory_mib = settings
            .read(name, "16G", mebibytes)?
            .map(|each| each.saturating_mul(times))
            .filter(|all| *all > 0)
            .or(memory_mib);
    }
    Ok(JobSpec {
        account: settings.text("--account").map(|name| name.to_lowercase()),
        qos: settings.text("--qos").map(|name| name.to_lowercase()),
        partition: settings.text("--partition"),
        reservation: settings.text("--reservation"),
        minutes: settings.read("--time", "2:00:00 or 1-12:00:00", minutes)?.filter(|minutes| *minutes > 0),
        size: Size {
            nodes,
            tasks,
            cores,
            memory_mib,
            gpus,
            gpu_type,
            is_exclusive: settings.get("--exclusive") == Some(""),
            memory_on_each_node: nodes.is_none() && settings.get("--mem").is_some(),
            gpus_on_each_node,
        },
        array: settings.read("--array", "1-100%10", Array::parse)?,
    })
}

pub(super) fn write(spec: &JobSpec) -> Vec<Aspect> {
    let size @ Size { nodes, tasks, cores, gpus, .. } = &spec.size;
    let time = spec.minutes.map(|minutes| match minutes / 1440 {
        0 => format!("{:02}:{:02}:00", minutes / 60, minutes % 60),
        days => format!("{days}-{:02}:{:02}:00", minutes / 60 % 24, minutes % 60),
    });
    let (memory_name, parts) =
        if size.memory_follows_cores() { ("--mem-per-cpu", *cores) } else { ("--mem", nodes.unwrap_or(1)) };
    let memory = size
        .memory_mib
        .map(|all| (all / parts.max(1)).max(1))
        .map(|each| if each % 1024 == 0 { format!("{}G", each / 1024) } else { format!("{each}M") });
    let above_one = |count: u64| Some(count).filter(|count| *count > 1);
    let cards = (*gpus > 0).then(|| size.gpu_type.iter().map(String::clone).chain([gpus.to_string()]).join(":"));
    vec![
        (&["--account"], setting("--account", spec.account.as_ref())),
        (&["--qos"], setting("--qos", spec.qos.as_ref())),
        (&["--partition"], setting("--partition", spec.partition.as_ref())),
        (&["--reservation"], setting("--reservation", spec.reservation.as_ref())),
        (&["--time"], setting("--time", time)),
        (&["--nodes"], setting("--nodes", *nodes)),
        (GPUS, setting(if size.gpus_on_each_node { "--gpus-per-node" } else { "--gpus" }, cards)),
        (
            CORES,
            [setting("--ntasks", above_one(*tasks)), setting("--cpus-per-task", above_one(cores / tasks.max(&1)))]
                .concat(),
        ),
        (MEMORY, setting(memory_name, memory)),
        (&["--exclusive"], setting("--exclusive", size.is_exclusive.then_some(""))),
        (&["--array"], setting("--array", spec.array.as_ref().map(Array::text))),
    ]
}

/// What a `--gres` asks for besides GPUs.
pub(super) fn other_gres((name, value): &Setting) -> Option<Setting> {
    let others = value.split(',').filter(|item| item.split(':').next() != Some("gpu")).join(",");
    (name == "--gres" && !others.is_empty()).then(|| (name.clone(), others))
}
