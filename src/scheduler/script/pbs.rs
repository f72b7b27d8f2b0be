//! `#PBS` directives. Each resource of `-l` and each attribute of `-W` is a setting of its own, such as `-l walltime`.

use super::{Array, Aspect, JobSpec, Setting, Settings, Size, Unreadable, setting, whole};
use crate::scheduler::pbs::blocks::bytes;

/// Also gives the first word that belongs to no option.
pub fn settings(words: Vec<String>) -> (Vec<Setting>, Option<String>) {
    let (mut words, mut settings) = (words.into_iter().peekable(), Vec::new());
    while let Some(word) = words.next() {
        let Some((name, attached)) = word.split_at_checked(2).filter(|(name, _)| name.starts_with('-')) else {
            return (settings, Some(word));
        };
        let value = words
            .next_if(|next| attached.is_empty() && (name == "-p" || !next.starts_with('-')))
            .unwrap_or(attached.into());
        let pair = |item: &str| item.split_once('=').map(|(key, value)| (format!("{name} {key}"), value.to_owned()));
        match value.split(',').map(pair).collect::<Option<Vec<_>>>().filter(|_| ["-l", "-W"].contains(&name)) {
            Some(pairs) => settings.extend(pairs),
            None => settings.push((name.into(), value)),
        }
    }
    (settings, None)
}

/// Rewrites the settings for which `qsub` would refuse the script, and says why.
pub fn mend_refused(settings: &mut Vec<Setting>) -> Vec<String> {
    let given = Settings(settings);
    let Ok(mut spec) = spec(&given) else { return Vec::new() };
    let has = |name| given.get(name).is_some();
    let is_single = spec.array.take_if(|array| array.tasks() == 1).is_some();
    let faults = [
        (
            has("-l select") && ["-l mem", "-l ncpus", "-l ngpus", "-l nodes"].into_iter().any(has),
            "-l select",
            "Cores, memory and GPUs cannot be asked for beside select. They go inside it.",
        ),
        (
            given.get("-l nodes").is_some_and(|nodes| nodes.contains(":gpus=")),
            "-l select",
            "“gpus” in nodes is Torque's. PBS takes ngpus in select.",
        ),
        (has("-t"), "-J", "-t is Torque's. PBS takes an array with -J."),
        (is_single, "-J", "An array needs at least two tasks."),
    ];
    let faults = faults.into_iter().filter(|(is_there, ..)| *is_there).collect::<Vec<_>>();
    for (names, mended) in write(&spec) {
        if faults.iter().any(|(_, name, _)| names.contains(name)) {
            settings.retain(|(name, _)| !names.contains(&name.as_str()));
            settings.extend(mended);
        }
    }
    faults.into_iter().map(|(.., why)| why.into()).collect()
}

/// Seconds, `M:S` or `H:M:S`.
fn minutes(text: &str) -> Option<u64> {
    let parts: Vec<u64> = text.rsplit(':').map(whole).collect::<Option<_>>()?;
    (parts.len() <= 3)
        .then(|| parts.iter().zip([1, 60, 3600]).map(|(part, scale)| part * scale).sum::<u64>().div_ceil(60))
}

/// With no unit, it is bytes.
fn mebibytes(text: &str) -> Option<u64> {
    bytes(text).filter(|bytes| *bytes < u64::MAX).map(|bytes| bytes.div_ceil(1 << 20))
}

/// `2:ncpus=8:mem=16gb+1:ngpus=1`, or the older `2:ppn=8:gpus=1`. Each chunk is taken for a node.
fn chunks(text: &str) -> Option<Size> {
    let mut size = Size::default();
    for chunk in text.split('+') {
        let count = chunk
            .split(':')
            .next()
            .filter(|first| !first.contains('='))
            .map_or(Some(1), whole)
            .filter(|count| *count > 0)?;
        let value = |keys: &[&str]| {
            chunk
                .split(':')
                .find_map(|part| part.split_once('=').filter(|(key, _)| keys.contains(key)))
                .map(|(_, value)| value)
        };
        let total = |keys, default| Some(value(keys).map_or(Some(default), whole)? * count);
        size.nodes = Some(size.nodes.unwrap_or(0) + count);
        size.tasks += total(&["mpiprocs", "ppn"], 1)?;
        size.cores += total(&["ncpus", "ppn"], 1)?;
        size.gpus += total(&["ngpus", "gpus"], 0)?;
        size.gpu_type = value(&["gpu_type", "gpu_model"]).map(str::to_lowercase).or(size.gpu_type);
        if let Some(memory) = value(&["mem"]) {
            size.memory_mib = Some(size.memory_mib.unwrap_or(0).checked_add(mebibytes(memory)?.checked_mul(count)?)?);
        }
    }
    Some(size)
}

pub(super) fn spec(settings: &Settings) -> Result<JobSpec, Unreadable> {
    let chunked =
        settings.read("-l select", "2:ncpus=8:mem=16gb", chunks)?.or(settings.read("-l nodes", "2:ppn=8", chunks)?);
    let mut size = chunked.unwrap_or(Size { tasks: 1, cores: 1, ..Size::default() });
    size.cores = settings.count("-l ncpus")?.unwrap_or(size.cores);
    size.gpus = settings.read("-l ngpus", "1", whole)?.unwrap_or(size.gpus);
    size.memory_mib = settings.read("-l mem", "16gb", mebibytes)?.or(size.memory_mib);
    size.is_exclusive = settings.get("-l place").is_some_and(|place| place.contains("excl"));
    let array = settings.read("-J", "1-100%10", Array::parse)?.or(settings.read("-t", "1-100%10", Array::parse)?);
    let cap = settings.count("-W max_run_subjobs")?;
    Ok(JobSpec {
        account: settings.text("-W group_list").or(settings.text("-A")).map(|name| name.to_lowercase()),
        qos: None,
        reservation: None,
        partition: settings.text("-q"),
        minutes: settings.read("-l walltime", "02:00:00", minutes)?,
        size,
        array: array.map(|array| Array { cap: cap.or(array.cap), ..array }),
    })
}

pub(super) fn write(spec: &JobSpec) -> Vec<Aspect> {
    let Size { nodes, tasks, cores, memory_mib, gpus, gpu_type, is_exclusive, .. } = &spec.size;
    let nodes = nodes.unwrap_or(1);
    let each =
        |key: &str, total: u64, unit: &str| (total > 0).then(|| format!(":{key}={}{unit}", (total / nodes).max(1)));
    let parts = [
        each("ncpus", *cores, ""),
        each("mpiprocs", *tasks, "").filter(|_| *tasks > nodes),
        memory_mib.and_then(|all| {
            if all % (1024 * nodes) == 0 { each("mem", all / 1024, "gb") } else { each("mem", all, "mb") }
        }),
        each("ngpus", *gpus, ""),
        gpu_type.as_ref().map(|name| format!(":gpu_type={name}")),
    ];
    let select = (*cores > 0).then(|| nodes.to_string() + &parts.into_iter().flatten().collect::<String>());
    vec![
        (&["-W group_list", "-A"], setting("-W group_list", spec.account.as_ref())),
        (&["-q"], setting("-q", spec.partition.as_ref())),
        (
            &["-l walltime"],
            setting("-l walltime", spec.minutes.map(|minutes| format!("{:02}:{:02}:00", minutes / 60, minutes % 60))),
        ),
        (&["-l select", "-l nodes", "-l ncpus", "-l ngpus", "-l mem"], setting("-l select", select)),
        (&["-l place"], setting("-l place", is_exclusive.then_some("excl"))),
        (&["-J", "-t", "-W max_run_subjobs"], setting("-J", spec.array.as_ref().map(Array::text))),
    ]
}
