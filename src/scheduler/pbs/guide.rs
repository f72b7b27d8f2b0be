//! How priority works on one cluster, in plain words, from the settings that an operator can read.

use super::formula::{Formula, MOST_LOWERING, OWN_PRIORITY, WAITING, is_fair_share};
use super::server::Server;
use crate::scheduler::Topic;
use crate::values::text::{grouped, list};

pub fn topics(server: &Server, formula: Option<&Formula>) -> Vec<Topic> {
    let topics = [
        ("Order", order(formula)),
        ("What qsub -p does", own_priority(formula)),
        ("Queues", queues(server)),
        ("Waiting", waiting(server, formula)),
        ("Taking turns", fair_share(formula)),
        ("Backfill", backfill(server)),
    ];
    topics.into_iter().map(|(heading, text)| Topic { heading: heading.into(), text }).collect()
}

fn order(formula: Option<&Formula>) -> String {
    let Some(formula) = formula else {
        return "This cluster has no priority formula. Unless the scheduler's own file sorts them otherwise, which Berth cannot \
                read, jobs start in the order in which they were submitted. Berth's ranks follow that order."
            .into();
    };
    let ranks = match formula.is_understood() {
        true => "PBS does not show the result, so Berth works it out, in whole points.",
        false => "Berth cannot work this formula out, so its ranks follow the order of submission.",
    };
    format!(
        "A waiting job's priority is {}, compared across all users, and the highest goes first. {ranks}",
        formula.text
    )
}

fn own_priority(formula: Option<&Formula>) -> String {
    let range = format!("qsub -p takes a number from -{MOST_LOWERING} to {}", MOST_LOWERING - 1);
    match formula {
        None => format!(
            "{range}. A stock scheduler ignores it. It counts only if the site sorts jobs by it in the scheduler's own file, \
             which Berth cannot read: ask the admins."
        ),
        Some(formula) if !formula.names(|name| name == OWN_PRIORITY) => format!(
            "Nothing here. {range} and stores it, but the formula leaves it out, so it moves a job neither up nor down, \
             not even among your own. Only an approved boost raises a job."
        ),
        Some(_) => format!(
            "It counts here, and across all users. {range}, and the formula has it as {OWN_PRIORITY}. Use it only to lower \
             your own jobs, as a job's page here does. PBS does not stop anyone from raising theirs, which passes other \
             people's jobs without approval, and the job's page shows it."
        ),
    }
}

fn queues(server: &Server) -> String {
    let express: i64 = server.scheduling_setting("preempt_queue_prio").and_then(|own| own.parse().ok()).unwrap_or(150);
    let preempting = server.ordinary_queues().filter(|queue| queue.number("Priority") >= Some(express));
    let preempting: Vec<_> = preempting.map(|queue| queue.name).collect();
    let preemption = match preempting.is_empty() {
        true => "No queue has a priority high enough to stop running jobs.".into(),
        false => format!("Jobs in {} can suspend other people's running jobs.", list(preempting)),
    };
    format!(
        "Berth's pages call a queue a partition, and its priority its tier. A stock scheduler takes the queues in that \
         order, so no job passes one in a higher queue, even with a boost. {preemption}"
    )
}

fn waiting(server: &Server, formula: Option<&Formula>) -> String {
    let is_counted = server.own.is_true("eligible_time_enable");
    let Some(formula) = formula.filter(|formula| is_counted && formula.names(|name| name == WAITING)) else {
        return "Waiting gives no points, but of two equal jobs the older goes first.".into();
    };
    let daily = formula.gain(WAITING, 86_400.0).round();
    let rate = (daily >= 1.0).then(|| format!(", {} on its first day", grouped(daily as u64)));
    format!(
        "A job gains points as it waits for nodes{}. Time spent held or at a limit does not count.",
        rate.unwrap_or_default()
    )
}

fn fair_share(formula: Option<&Formula>) -> String {
    match formula.is_some_and(|formula| formula.names(is_fair_share)) {
        true => "Fair share is part of the formula, so those who have used little go first. Berth cannot read it, and its ranks leave it out.",
        false => "Fair share is not part of a formula here. The site may still use it between equal jobs, which Berth cannot read.",
    }
    .into()
}

fn backfill(server: &Server) -> String {
    let planned = match server.own.number::<u64>("backfill_depth") {
        Some(0) => "The scheduler keeps no nodes for a job that cannot start yet.",
        _ => {
            "Where the scheduler keeps nodes for a job that cannot start yet, another passes it only if it will end before they are needed."
        }
    };
    format!(
        "A job of lower priority can start early if it fits on what is free. {planned} It goes by walltime, so a short and honest one is the cheapest way to start sooner."
    )
}
