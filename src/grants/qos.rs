//! Shares that a QOS carries, and the limit on each person across all shares.
//!
//! A member of such a share is confined to its QOS in the parent's account, and has its priority there.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use itertools::Itertools;

use super::accounts::Scene;
use super::field::{Key, Obstacle, Target, Value};
use super::record::Record;
use super::standing::StandingShare;
use crate::scheduler::{Seat, Step};
use crate::values::{Name, Resource, ShareId};

pub fn targets(scene: &Scene, priorities: &HashMap<ShareId, u64>) -> Vec<Target> {
    let per_person = scene.settings.per_person.as_ref();
    let carried = scene.shares.iter().filter_map(|share| Some((share.qos.as_ref()?, Some(&share.account))));
    let all: BTreeMap<&Name, Option<&Name>> =
        scene.settings.per_person_qos().map(|qos| (qos, None)).into_iter().chain(carried).collect();
    let exists = all.iter().map(|(qos, account)| {
        let key = Key::Qos { qos: (*qos).clone(), account: account.cloned() };
        Target::new(
            key,
            Value::Present,
            Value::present(scene.seen.qos.contains_key(*qos)),
            vec![Step::CreateQos { qos: (*qos).clone() }],
        )
    });

    // Every share's QOS gets the limit too, so that nobody escapes it where the site's QOS is not on the partitions.
    let limited_before = scene
        .records
        .keys()
        .filter_map(|key| if let Key::JobsPerPerson { qos } = key { Some(qos.as_ref()) } else { None });
    // With no QOS to hold it, it is the whole cluster's.
    let holders = all.keys().map(|qos| Some(*qos)).chain(per_person.map(|limit| limit.qos.as_ref())).collect_vec();
    let job_limits = holders.iter().copied().chain(limited_before).unique().filter_map(|qos| {
        let seen =
            qos.map_or(scene.seen.accounts.get(&Name::root()).map(|root| &root.limits), |qos| scene.seen.qos.get(qos));
        scene.field(
            Key::JobsPerPerson { qos: qos.cloned() },
            per_person.filter(|_| holders.contains(&qos)).map(|limit| Value::Number(limit.jobs.get().into())),
            seen.map(|limits| Value::of(limits.per_member.get(&Resource::Jobs))),
            Value::Absent,
            |jobs| Step::SetJobsPerPerson { qos: qos.cloned(), jobs: jobs.amount() },
        )
    });
    exists.chain(job_limits).chain(member_targets(scene, priorities)).collect()
}

fn member_targets(scene: &Scene, priorities: &HashMap<ShareId, u64>) -> Vec<Target> {
    let shares_of: HashMap<(&Name, &Name), &StandingShare> = scene
        .shares
        .iter()
        .flat_map(|share| share.members.iter().map(move |login| ((&share.account, login), share)))
        .collect();
    let confined_before = scene.records.keys().filter_map(|key| match key {
        Key::MemberQos { account, login } | Key::Priority { account, login: Some(login) } => Some((account, login)),
        _ => None,
    });
    let confined = shares_of.iter().filter(|(_, share)| share.qos.is_some()).map(|(seat, _)| *seat);
    let seats: BTreeSet<_> = confined.chain(confined_before).filter(|(_, login)| !scene.is_protected(login)).collect();

    let mut targets = Vec::new();
    for (account, login) in seats {
        let share = shares_of.get(&(account, login));
        let qos = share.and_then(|share| share.qos.as_ref());
        let seats = scene.seats(account, login).filter(|_| qos.is_none_or(|qos| scene.seen.qos.contains_key(qos)));
        // Someone who leaves the account stays confined until they are out, and then there is nothing to own.
        let set = |key: &Key, own: Option<Value>| match share {
            Some(_) => own,
            None => seats.and(scene.previous_standing(key)).and_then(|standing| standing.set.clone()),
        };

        let key = Key::Priority { account: account.clone(), login: Some(login.clone()) };
        let priority = share.filter(|_| qos.is_some()).and_then(|share| priorities.get(&share.id));
        targets.extend(scene.field(
            key.clone(),
            set(&key, priority.map(|priority| Value::of(Some(*priority)))),
            seats.map(|seats| Value::of(seats.iter().map(|seat| seat.priority).all_equal_value().unwrap_or(None))),
            Value::Absent,
            |priority| Step::SetPriority {
                account: account.clone(),
                logins: vec![login.clone()],
                priority: priority.amount(),
            },
        ));

        // A new member is confined by the command that adds them.
        if scene.seats(account, login).is_none() || share.is_some_and(|share| share.members_from_scheduler) {
            continue;
        }
        let is_foreign = is_set_by_hand(scene, account, login);
        if is_foreign && qos.is_none() {
            continue;
        }
        let key = Key::MemberQos { account: account.clone(), login: login.clone() };
        let target = scene.field(
            key.clone(),
            set(&key, qos.cloned().map(Value::Name)),
            seats.map(|seats| {
                Value::named(seats.iter().map(|seat| seat.qos.as_ref()).all_equal_value().unwrap_or(None))
            }),
            Value::Absent,
            |qos| Step::SetMemberQos { account: account.clone(), logins: vec![login.clone()], qos: qos.name() },
        );
        targets.extend(target.map(|mut target| {
            target.steps.extend(move_jobs(scene, account, login, &target.wanted));
            if is_foreign {
                target.obstacle = Some(Obstacle::Refused(format!(
                    "{login} has QOS settings that were made by hand, which this share would replace for good. \
                     Clear them on the scheduler first."
                )));
            }
            target
        }));
    }
    targets
}

/// They came to Berth with QOS settings of their own.
pub fn is_set_by_hand(scene: &Scene, account: &Name, login: &Name) -> bool {
    let record = scene.records.get(&Key::MemberQos { account: account.clone(), login: login.clone() });
    let is_foreign = |seat: &Seat| {
        seat.has_qos_list || seat.qos.is_some() && !scene.shares.iter().any(|share| share.qos == seat.qos)
    };
    !record.is_some_and(Record::is_owned) && scene.seats(account, login).into_iter().flatten().any(is_foreign)
}

/// A waiting job in a QOS that its owner loses would never start.
fn move_jobs(scene: &Scene, account: &Name, login: &Name, to: &Value) -> Option<Step> {
    let inherited = || scene.seen.chain(account).find_map(|(_, account)| account.limits.default_qos.clone());
    let qos = to.name().or_else(inherited)?;
    let theirs = scene
        .jobs
        .iter()
        .filter(|job| job.waiting && job.owner == **login && job.account == **account && job.qos != *qos);
    let jobs = theirs.map(|job| job.array).unique().collect_vec();
    (!jobs.is_empty()).then_some(Step::MoveJobs { jobs, qos })
}
