//! The server's facts, and what its one-time set-up lacks, each with the commands that put it right.

use itertools::Itertools;

use super::blocks::{Block, RESOURCES};
use super::formula::{Formula, MOST_LOWERING, OWN_PRIORITY, QUEUE};
use super::guide;
use super::server::Server;
use crate::scheduler::{Caveat, Facts, Flaw, Lack, Lever, Queue};
use crate::values::text::list;
use crate::values::{Name, Resource};

const OLD_LIMITS: [&str; 5] = ["max_user_run", "max_group_run", "max_user_res", "max_group_res", "max_running"];
const HOST: &str = "where HOST is the host that runs Berth's commands";

pub fn facts(server: &Server, boost: &str, login: Option<Name>) -> Result<Facts, String> {
    let formula = Formula::of(server, boost);
    let understood = formula.as_ref().filter(|formula| formula.is_understood());
    let queues = server.ordinary_queues().filter_map(|queue| self::queue(server, queue, understood)).collect_vec();
    let top_queue = queues.iter().map(|queue| queue.tier).max().unwrap_or(0);
    let lowers = formula.as_ref().is_some_and(|formula| formula.names(|name| name == OWN_PRIORITY));
    let is_tracked = |name: &str, resource: &Resource| *resource != Resource::Gpus || server.resource(name).is_some();
    let own = login.as_deref().unwrap_or("LOGIN");
    Ok(Facts {
        cluster_name: Name::parse(server.own.name)?,
        weights: understood.map(|formula| formula.weights(top_queue as f64)).unwrap_or_default(),
        ranks_by_points: understood.is_some(),
        most_lowering: if lowers { MOST_LOWERING } else { 0 },
        backfills: true,
        highest_task: None,
        most_tasks: server.own.number("max_array_size"),
        ways_out: ways_out(server),
        guide: guide::topics(server, formula.as_ref()),
        queues,
        flaws: flaws(server, formula.as_ref(), boost, own),
        caveats: caveats(server, understood, boost, own),
        tracked: RESOURCES
            .into_iter()
            .filter(|(name, resource)| is_tracked(name, resource))
            .map(|(_, one)| one)
            .collect(),
        service_logins: login.into_iter().collect(),
    })
}

/// The execution queues that the default one leads to. A routing queue takes any job, and deletes one that fits none of these.
fn ways_out(server: &Server) -> Vec<Name> {
    let mut names = match server.own.get("default_queue") {
        Some(default) => vec![default],
        None => server.ordinary_queues().map(|queue| queue.name).collect(),
    };
    let (mut next, mut found) = (0, Vec::new());
    while let Some(name) = names.get(next) {
        match server.queue(name) {
            Some(queue) if queue.get("queue_type") == Some("Route") => {
                names = names.iter().copied().chain(queue.list("route_destinations")).unique().collect()
            }
            queue => found.extend(queue.and_then(|queue| Name::parse(queue.name).ok())),
        }
        next += 1;
    }
    found
}

fn queue(server: &Server, queue: &Block, formula: Option<&Formula>) -> Option<Queue> {
    let minutes = |key| queue.minutes(key).or(server.own.minutes(key));
    let priority: f64 = queue.number("Priority").unwrap_or(0.0);
    Some(Queue {
        name: Name::parse(queue.name).ok()?,
        is_default: server.own.get("default_queue") == Some(queue.name),
        default_minutes: minutes("resources_default.walltime"),
        most_minutes: minutes("resources_max.walltime"),
        most_nodes: queue.number("resources_max.nodect").or(server.own.number("resources_max.nodect")),
        points: formula.map_or(0, |formula| formula.gain(QUEUE, priority) as u64),
        tier: priority as u64,
        qos: None,
    })
}

fn flaws(server: &Server, formula: Option<&Formula>, boost: &str, login: &str) -> Vec<Flaw> {
    let mut flaws = Vec::new();
    let mut add = |spoils, problem: String, fix: String| flaws.push(Flaw { spoils, problem, fix });
    match server.resource(boost).map(|resource| resource.get("flag").unwrap_or_default()) {
        None => add(
            Lever::Boosts,
            format!("PBS has no resource {boost} to carry a boost."),
            format!("As a manager, run `qmgr -c 'create resource {boost} type=long,flag=r'`."),
        ),
        Some(flags) if !flags.contains('r') => add(
            Lever::Boosts,
            format!("Anyone can give their own jobs a boost, because {boost} is not read-only."),
            format!("As a manager, run `qmgr -c 'set resource {boost} flag=r'`."),
        ),
        _ => {}
    }
    let counts = |formula: &Formula| match formula.is_understood() {
        true => formula.gain(boost, 1000.0) > 0.0,
        false => formula.names(|name| name == boost),
    };
    if !formula.is_some_and(counts) {
        let (wanted, warning) = match formula {
            Some(formula) => (format!("({}) + {boost}", formula.text), ""),
            None => {
                (boost.to_owned(), " A formula replaces any job_sort_key in sched_config, so add what those sort by.")
            }
        };
        add(
            Lever::Boosts,
            format!("PBS does not sort jobs by {boost}, so a boost moves nothing."),
            format!("As root on the server, run `qmgr -c 'set server job_sort_formula = \"{wanted}\"'`.{warning}"),
        );
    }
    let is_old = |key: &&str| OLD_LIMITS.contains(&key.split('.').next().unwrap_or_default().trim_end_matches("_soft"));
    let all = server.ordinary_queues().chain([&server.own]);
    let old = all.flat_map(|block| &block.pairs).map(|(key, _)| *key).filter(is_old).unique().collect_vec();
    if !old.is_empty() {
        add(
            Lever::Limits,
            format!("PBS refuses Berth's limits while it has old-style ones: {}.", list(old)),
            "Unset them on the server and its queues, and set the same in max_run and max_run_res.".into(),
        );
    }
    if server.own.get("resv_enable") == Some("False") {
        add(
            Lever::Reservations,
            "PBS takes no reservations.".into(),
            "Run `qmgr -c 'set server resv_enable = true'`.".into(),
        );
    }
    let may_reserve = server.logins("acl_resv_users").any(|allowed| *allowed == *login)
        || server.own.list("acl_resv_users").any(|entry| entry == "+");
    if server.own.is_true("acl_resv_user_enable") && !may_reserve {
        add(
            Lever::Reservations,
            format!("{login} may not make reservations."),
            format!("As a manager, run `qmgr -c 'set server acl_resv_users += {login}@HOST'`, {HOST}."),
        );
    }
    if !server.own.is_true("job_history_enable") {
        add(
            Lever::Hours,
            "PBS forgets finished jobs, so Berth counts no budgets and no use.".into(),
            "As a manager, run `qmgr -c 'set server job_history_enable = true'`.".into(),
        );
    }
    flaws
}

fn caveats(server: &Server, formula: Option<&Formula>, boost: &str, login: &str) -> Vec<Caveat> {
    let limits_people =
        |queue: &&Block| queue.pairs.iter().any(|(key, _)| key.starts_with("max_run") || key.starts_with("max_queued"));
    let limiting = server.ordinary_queues().filter(limits_people).map(|queue| queue.name).collect_vec();
    let has_project_limits =
        server.own.pairs.iter().any(|(key, value)| key.starts_with("max_") && value.starts_with("[p:"));
    let scale = formula.map_or(0.0, |formula| formula.gain(boost, 1000.0) / 1000.0);
    let all = [
        (
            !limiting.is_empty(),
            Some(Lever::Limits),
            format!("Some queues have limits of their own, which hold as well and which Berth does not raise: {}.", list(&limiting)),
        ),
        (
            server.resource("ngpus").is_some(),
            None,
            "Berth cannot read sched_config. Check that its resources line has ngpus, or PBS enforces no limit on GPUs.".into(),
        ),
        (has_project_limits, Some(Lever::Limits), "Projects have limits here too, which Berth does not raise.".into()),
        (
            server.own.get("scheduling") == Some("False"),
            Some(Lever::Reservations),
            "Scheduling is switched off, so PBS confirms no reservation until it is on again.".into(),
        ),
        (
            scale > 0.0 && (scale - 1.0).abs() > 0.001,
            Some(Lever::Boosts),
            format!("The formula scales {boost}, so a boost moves a job by more or less than Berth's ranks say."),
        ),
        (
            !server.own.is_true("acl_resv_user_enable"),
            None,
            format!(
                "Anyone can reserve nodes without approval. To stop that, run `qmgr -c 'set server acl_resv_users += {login}@HOST, \
                 acl_resv_user_enable = true'` as a manager, {HOST}."
            ),
        ),
    ];
    all.into_iter().filter(|(holds, ..)| *holds).map(|(_, about, text)| Caveat { about, text }).collect()
}

pub fn fix(lack: Lack) -> String {
    match lack {
        Lack::Answer => "Check that the PBS server is running, that /etc/pbs.conf or PBS_CONF_FILE in environment names it, \
                         and that pbs_iff can run setuid, which NoNewPrivileges=yes prevents."
            .into(),
        Lack::Rights(login) => format!("As a manager, run `qmgr -c 'set server operators += {login}@HOST'`, {HOST}."),
        Lack::Tracking => "As a manager, run `qmgr -c 'create resource ngpus type=long,flag=hn'`, and add ngpus to resources in sched_config.".into(),
    }
}
