//! Fitting a job to its owner's accounts and their limits. Pure.

use super::queues::amounts;
use super::{Membership, Verdict};
use crate::queue::Remedy;
use crate::queue::bounds::{Bound, Need};
use crate::scheduler::script::JobSpec;
use crate::scheduler::{Measure, Reach};
use crate::values::Resource;
use crate::values::text::{count, excerpt, list};

/// The cap that an array gets where no limit suggests a lower one.
const USUAL_CAP: u64 = 10;
const JOBS: Measure = Measure::Amount(Resource::Jobs);

fn need(spec: &JobSpec, bound: &Bound) -> u64 {
    Need { size: &amounts(&spec.size), nodes: spec.size.nodes.unwrap_or(1), minutes: spec.minutes }
        .of(&bound.limit.measure)
}

/// A limit that the job alone is above.
fn broken<'a>(spec: &JobSpec, membership: &'a Membership) -> Option<&'a Bound> {
    membership.bounds.iter().find(|bound| need(spec, bound) > bound.limit.value)
}

/// `node_cores` are those of the smallest node that it could get.
pub fn fit(spec: &mut JobSpec, memberships: &[Membership], node_cores: u64, verdict: &mut Verdict) {
    let Some(membership) = account(spec, memberships, verdict) else { return };
    if let Some((only, named)) =
        membership.only_qos.as_deref().zip(spec.qos.as_deref()).filter(|(only, named)| only != named)
    {
        verdict.fault(format!(
            "In the account {} you can use only the QOS {only}, and not “{}”.",
            membership.account,
            excerpt(named, 40)
        ));
        spec.qos = None;
    }
    for bound in membership.bounds.iter().filter(|bound| bound.limit.measure != JOBS) {
        let asked = need(spec, bound);
        if asked > bound.limit.value {
            let text = format!("It asks for {}, but {}.", bound.limit.measure.quantity(asked), bound.words());
            verdict.add(true, text, Remedy::raising(bound, asked));
            verdict.cut(spec, &bound.limit.measure, bound.limit.value);
        }
    }
    let whole = spec.size.nodes.unwrap_or(1) * node_cores;
    let is_short =
        |bound: &&Bound| bound.limit.measure == Measure::Amount(Resource::Cores) && bound.limit.value < whole;
    if let Some(bound) = membership.bounds.iter().find(is_short).filter(|_| spec.size.is_exclusive) {
        verdict.fault(format!("With its nodes to itself it takes {}, but {}.", count(whole, "core"), bound.words()));
        spec.size.is_exclusive = false;
    }
    number_of_jobs(spec, membership, verdict);
    let holding =
        membership.bounds.iter().filter(|bound| bound.limit.reach != Reach::PerJob && bound.limit.measure != JOBS);
    let fitting =
        holding.filter_map(|bound| bound.limit.value.checked_div(need(spec, bound))).fold(USUAL_CAP, u64::min).max(1);
    if let Some(array) = spec.array.as_mut().filter(|array| array.cap.is_none() && array.tasks() > 1) {
        verdict.advise(format!(
            "Its {} have no cap on how many run at once, so they can take all that your share has.",
            count(array.tasks(), "task")
        ));
        array.cap = Some(fitting.min(array.tasks().div_ceil(2)));
    }
}

fn account<'a>(spec: &mut JobSpec, all: &'a [Membership], verdict: &mut Verdict) -> Option<&'a Membership> {
    let open = || all.iter().filter(|one| !one.is_blocked);
    let Some(best) = open().min_by_key(|one| broken(spec, one).is_some()) else {
        verdict.fault("You have no account on this cluster that takes new jobs. If your access is restricted, your record says why and until when.");
        return None;
    };
    let named = all.iter().find(|one| spec.account.as_ref().map_or(one.is_default, |name| one.account == *name));
    let yours = list(open().map(|one| &one.account));
    match (named, &spec.account) {
        (None, Some(name)) => {
            verdict.fault(format!("You are not in the account “{}”. Yours are: {yours}.", excerpt(name, 40)))
        }
        (None, None) => verdict.fault(format!("It names no account, and you have no default one. Yours are: {yours}.")),
        (Some(one), _) if one.is_blocked => {
            verdict.fault(format!("You cannot submit to the account {}. Yours are: {yours}.", one.account))
        }
        (Some(one), _) => {
            let Some(bound) = broken(spec, one).filter(|_| broken(spec, best).is_none()) else { return Some(one) };
            let asked = bound.limit.measure.quantity(need(spec, bound));
            verdict.fault(format!(
                "It asks for {asked}, but {}. It fits your account {}.",
                bound.words(),
                best.account
            ));
        }
    }
    (spec.account, spec.qos) = (Some(best.account.clone()), None);
    Some(best)
}

/// Each task of an array counts as a job, running or waiting.
fn number_of_jobs(spec: &mut JobSpec, membership: &Membership, verdict: &mut Verdict) {
    let room = |bound: &Bound| bound.limit.value.saturating_sub(bound.used);
    let jobs = spec.array.as_ref().map_or(1, |array| array.tasks());
    let Some(bound) = membership
        .bounds
        .iter()
        .filter(|bound| bound.limit.measure == JOBS && room(bound) < jobs)
        .min_by_key(|bound| room(bound))
    else {
        return;
    };
    let adds = if jobs > 1 {
        format!("Each of its {} counts as a job", count(jobs, "task"))
    } else {
        "It would be refused for now".into()
    };
    let text = format!("{adds}: {}. In the queue already: {}.", bound.words(), count(bound.used, "job"));
    let kept =
        (room(bound) > 0).then(|| format!(" The correction keeps the first {}. Submit the others later.", room(bound)));
    verdict.add(
        true,
        text + kept.as_deref().unwrap_or_default(),
        Remedy::raising(bound, bound.used + jobs).filter(|_| bound.limit.value > 0),
    );
    if kept.is_some() {
        verdict.is_cut = true;
        spec.array = spec.array.as_ref().map(|array| array.first(room(bound)));
    }
}
