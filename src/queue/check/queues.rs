//! Fitting a job to the partitions and their nodes. Each correction is made before the next thing is checked. Pure.

use itertools::Itertools;

use super::Verdict;
use crate::capacity::KnownNode;
use crate::scheduler::script::{JobSpec, Size};
use crate::scheduler::{Facts, Measure, Queue, Reservation};
use crate::values::text::{count, excerpt, list};
use crate::values::{Amounts, Name, Resource, Time};

/// Of several that it names, the first.
pub fn chosen<'a>(spec: &JobSpec, facts: &'a Facts) -> Option<&'a Queue> {
    let first = spec.partition.as_deref().and_then(|names| names.split(',').next());
    facts.queues.iter().find(|queue| first.map_or(queue.is_default, |name| *queue.name == *name))
}

pub fn amounts(size: &Size) -> Amounts {
    let typed = size
        .gpu_type
        .as_deref()
        .and_then(|name| Name::parse(name).ok())
        .map(|name| (Resource::GpuType(name), size.gpus));
    let all =
        [(Resource::Cores, size.cores), (Resource::Memory, size.memory_mib.unwrap_or(0)), (Resource::Gpus, size.gpus)];
    all.into_iter().chain(typed).filter(|(_, amount)| *amount > 0).collect()
}

/// Cuts one measure of a job down to `most`.
pub fn reduce(spec: &mut JobSpec, measure: &Measure, most: u64) {
    let size = &mut spec.size;
    match measure {
        Measure::Minutes => spec.minutes = Some(most),
        Measure::Amount(Resource::Memory) => size.memory_mib = Some(most),
        Measure::Amount(Resource::Gpus | Resource::GpuType(_)) => {
            // Tasks that each have their own GPUs keep them.
            let each = Some(size.gpus / size.tasks.max(1))
                .filter(|each| size.tasks > 1 && each * size.tasks == size.gpus && (1..=most).contains(each));
            let most = each.map_or(most, |each| most / each * each);
            if let Some(each) = each {
                (size.cores, size.tasks) = (size.cores / size.tasks * (most / each), most / each);
                size.nodes = size.nodes.map(|nodes| nodes.min(most / each));
            }
            (size.gpus, size.gpu_type) = (most, size.gpu_type.take().filter(|_| most > 0))
        }
        Measure::Amount(Resource::Cores) => {
            let each = (size.cores / size.tasks.max(1)).clamp(1, most.max(1));
            size.tasks = (most / each).max(1);
            if size.memory_follows_cores() {
                size.memory_mib = size.memory_mib.map(|all| all / size.cores.max(1) * size.tasks * each);
            }
            (size.cores, size.nodes) = (size.tasks * each, size.nodes.map(|nodes| nodes.min(size.tasks)));
        }
        Measure::Nodes => {
            let (before, most) = (size.nodes.unwrap_or(1).max(1), most.max(1));
            let part = |all: u64| (all * most).div_ceil(before);
            let tasks = part(size.tasks).max(1);
            (size.cores, size.tasks) = (size.cores / size.tasks.max(1) * tasks, tasks);
            (size.nodes, size.memory_mib, size.gpus) = (Some(most), size.memory_mib.map(part), part(size.gpus));
        }
        Measure::RunningJobs | Measure::Amount(Resource::Jobs) => {}
    }
}

/// For a reservation that has a queue of its own.
pub fn fit_reservation(spec: &mut JobSpec, reserved: &Reservation, login: &Name, now: Time, verdict: &mut Verdict) {
    let id = reserved.id.as_deref().unwrap_or_default();
    let left = reserved.window.rest(now).map_or(0, |rest| rest.length().num_minutes() as u64);
    if !reserved.users.contains(login) {
        verdict.fault(format!("You are not named in the reservation {id}."));
        spec.partition = None;
    } else if reserved.is_closed || left == 0 {
        verdict.fault(format!("The reservation {id} has ended, and takes no new jobs."));
        spec.partition = None;
    } else if let Some(asked) = spec.minutes.filter(|asked| *asked > left) {
        let [asked, has] = [asked, left].map(|minutes| Measure::Minutes.quantity(minutes));
        verdict.fault(format!("It asks for {asked}, but the reservation {id} has {has} left."));
        reduce(spec, &Measure::Minutes, left);
    }
}

pub fn fit(spec: &mut JobSpec, facts: &Facts, nodes: &[KnownNode], verdict: &mut Verdict) {
    gpu_model(spec, nodes, verdict);
    partition(spec, facts, nodes, verdict);
    let Some(queue) = chosen(spec, facts) else { return };
    let (name, nodes) = (&queue.name, nodes.iter().filter(|node| node.partitions.contains(&queue.name)).collect_vec());
    match (spec.minutes, queue.most_minutes) {
        (Some(asked), Some(most)) if asked > most => {
            let [asked, allowed] = [asked, most].map(|minutes| Measure::Minutes.quantity(minutes));
            verdict.fault(format!("It asks for {asked}, but the partition {name} allows {allowed}. Save checkpoints, and continue in a further job."));
            reduce(spec, &Measure::Minutes, most);
        }
        (None, most) => {
            let gets =
                queue.default_minutes.or(most).map_or("none".into(), |minutes| Measure::Minutes.quantity(minutes));
            verdict.advise(format!("It sets no time limit, so it gets {gets}. An honest limit lets it start sooner."));
        }
        _ => {}
    }
    if let Some((array, highest)) = spec
        .array
        .as_mut()
        .zip(facts.highest_task)
        .filter(|(array, highest)| array.runs.iter().any(|run| run.1 > *highest))
    {
        verdict.fault(format!(
            "An array's tasks can be numbered only up to {highest} here. Submit the others as a further array."
        ));
        array.runs =
            array.runs.iter().filter(|run| run.0 <= highest).map(|run| (run.0, run.1.min(highest), run.2)).collect();
        (spec.array, verdict.is_cut) = (spec.array.take().filter(|array| !array.runs.is_empty()), true);
    }
    if let Some((array, most)) = spec.array.as_mut().zip(facts.most_tasks).filter(|(array, most)| array.tasks() > *most)
    {
        verdict.fault(format!("An array can have {} here. Submit the others as a further array.", count(most, "task")));
        (*array, verdict.is_cut) = (array.first(most), true);
    }
    // A closed partition shows no nodes to measure the job against.
    if !nodes.is_empty() {
        fit_nodes(spec, queue, &nodes, verdict);
    }
}

fn fit_nodes(spec: &mut JobSpec, queue: &Queue, nodes: &[&KnownNode], verdict: &mut Verdict) {
    let (name, most_nodes) = (&queue.name, queue.most_nodes.unwrap_or(u64::MAX).min(nodes.len() as u64));
    if let Some(asked) = spec.size.nodes.filter(|asked| *asked > most_nodes) {
        verdict.fault(format!(
            "It asks for {}, but a job in the partition {name} can have {most_nodes}.",
            count(asked, "node")
        ));
        verdict.cut(spec, &Measure::Nodes, most_nodes);
    }
    // Unless it says how many nodes, its tasks may be spread out.
    let spread = spec.size.nodes.unwrap_or(spec.size.tasks.min(most_nodes)).max(1);
    let size = &spec.size;
    for (resource, is_on_each) in [
        (Resource::Cores, false),
        (Resource::Memory, size.memory_on_each_node),
        (Resource::Gpus, size.gpus_on_each_node),
    ] {
        let (resource, spread) = (&resource, if is_on_each { 1 } else { spread });
        let Size { tasks, cores, .. } = spec.size;
        let asked = match resource {
            Resource::Cores => tasks.div_ceil(spread) * (cores / tasks.max(1)),
            _ => amounts(&spec.size).get(resource).unwrap_or(0).div_ceil(spread),
        };
        let suited = nodes.iter().filter(|node| spec.size.gpu_type.as_deref().is_none_or(|model| node.is_of(model)));
        let most = suited.filter_map(|node| node.hardware.get(resource)).max().unwrap_or(0);
        if asked > most {
            verdict.fault(format!(
                "It needs {} on one node, but no such node in {name} has more than {}.",
                resource.quantity(asked),
                resource.quantity(most)
            ));
            let task = if *resource == Resource::Cores { (cores / tasks.max(1)).clamp(1, most.max(1)) } else { 1 };
            verdict.cut(spec, &Measure::Amount(resource.clone()), most / task * task * spread);
        }
    }
}

fn gpu_model(spec: &mut JobSpec, nodes: &[KnownNode], verdict: &mut Verdict) {
    let Some(model) = spec.size.gpu_type.clone() else { return };
    let cards = nodes.iter().filter(|node| !node.partitions.is_empty()).flat_map(|node| node.hardware.iter());
    let models = cards
        .filter_map(|(resource, cards)| if let Resource::GpuType(name) = resource { Some((name, cards)) } else { None })
        .into_grouping_map()
        .sum();
    let all: u64 = models.values().sum();
    match models.iter().find(|(name, _)| name.eq_ignore_ascii_case(&model)) {
        None => verdict.fault(format!(
            "There is no GPU model “{}” here. The models are: {}.",
            excerpt(&model, 40),
            list(models.keys().sorted())
        )),
        Some((_, cards)) if *cards == all => {
            verdict.advise(format!("Every GPU here is a {model}, so it need not name the model."))
        }
        Some((_, cards)) => return verdict.advise(format!(
            "By naming {model} it can use only {cards} of {}. Leave the model out, unless the program needs that card.",
            count(all, "GPU")
        )),
    }
    spec.size.gpu_type = None;
}

pub fn partition(spec: &mut JobSpec, facts: &Facts, nodes: &[KnownNode], verdict: &mut Verdict) {
    let size = spec.size.clone();
    let has_gpus = |node: &KnownNode| node.hardware.get(&Resource::Gpus) > Some(0);
    let within = |queue: &Queue| nodes.iter().filter(|node| node.partitions.contains(&queue.name)).collect_vec();
    let serves = |queue: &Queue| {
        within(queue).iter().any(|node| {
            (size.gpus == 0 || has_gpus(node)) && size.gpu_type.as_deref().is_none_or(|model| node.is_of(model))
        })
    };
    let is_for_gpus = |queue: &Queue| size.gpus == 0 && within(queue).into_iter().all(has_gpus);
    let best =
        facts.queues.iter().filter(|queue| serves(queue)).min_by_key(|queue| (is_for_gpus(queue), !queue.is_default));
    let unknown = spec.partition.iter().flat_map(|names| names.split(',')).find(|name| facts.queue(name).is_none());
    let names_several = spec.partition.as_deref().is_some_and(|names| names.contains(','));
    let all = || list(facts.queues.iter().map(|queue| &queue.name));
    match (unknown, chosen(spec, facts)) {
        (Some(name), _) => {
            verdict.fault(format!("There is no partition “{}”. The partitions are: {}.", excerpt(name, 40), all()))
        }
        (_, None) => {
            verdict.fault(format!("It names no partition, and there is no default. The partitions are: {}.", all()))
        }
        (_, Some(queue)) if within(queue).is_empty() => {
            return verdict
                .advise(format!("The partition {} has no open node now, so the job cannot start yet.", queue.name));
        }
        (_, Some(queue)) if !serves(queue) && best.is_some() => verdict
            .fault(format!("It would go to the partition {}, which lacks the GPUs that it asks for.", queue.name)),
        _ if names_several || spec.partition.is_none() => return,
        (_, Some(queue)) if queue.is_default => {
            verdict.advise(format!("Jobs go to {} by default, so it need not name the partition.", queue.name))
        }
        (_, Some(queue)) if is_for_gpus(queue) && best.is_some_and(|best| !is_for_gpus(best)) => {
            verdict.advise(format!(
                "It asks for no GPU, so it has no need of the partition {}, where it would keep GPUs idle.",
                queue.name
            ))
        }
        _ => return,
    }
    spec.partition = best.filter(|queue| !queue.is_default).map(|queue| queue.name.to_string());
}
