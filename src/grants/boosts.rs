//! The boosts lane: each covered waiting job carries the points of its highest live boost.

use std::collections::BTreeMap;

use itertools::Itertools;

use super::field::{BoostedJob, Key, Obstacle, Standing, Target, Value};
use super::live::{GrantState, LiveGrant};
use super::record::{Record, Records};
use crate::config::BoostWith;
use crate::scheduler::{Job, Level, Step};
use crate::values::{Ask, JobId, Name, Time};

/// Whose jobs must be read: those with a live boost, and those who may still carry one.
pub fn owners(grants: &[LiveGrant], records: &Records, now: Time) -> Vec<Name> {
    let boosted = grants.iter().filter(|grant| grant.state(now) == GrantState::Active).map(|grant| &grant.owner);
    let carrying = records.values().filter_map(|record| Some(&record.job.as_ref()?.owner));
    boosted.chain(carrying).sorted().dedup().cloned().collect()
}

pub struct Scene<'a> {
    pub now: Time,
    pub restricted: &'a super::restrictions::Restricted,
    pub grants: &'a [LiveGrant],
    pub jobs: &'a [Job],
    pub points: &'a BTreeMap<JobId, i64>,
    pub records: &'a Records,
    pub levels: &'a [Level],
    pub boost_with: BoostWith,
}

impl Scene<'_> {
    pub fn targets(&self) -> Vec<Target> {
        let active = self.grants.iter().filter(|grant| grant.state(self.now) == GrantState::Active);
        let by_owner = active.into_group_map_by(|grant| &*grant.owner);
        let arrays = self.jobs.iter().into_group_map_by(|job| job.array).into_iter().sorted_by_key(|(id, _)| *id);
        let owners_grants = |tasks: &[&Job]| by_owner.get(tasks[0].owner.as_str()).map_or(&[][..], Vec::as_slice);
        arrays.filter_map(|(id, tasks)| self.target(id, &tasks, owners_grants(&tasks))).collect()
    }

    fn target(&self, id: JobId, tasks: &[&Job], grants: &[&LiveGrant]) -> Option<Target> {
        let key = Key::Boost { job: id };
        let record = self.records.get(&key).filter(|record| record.is_owned());
        // A finished job cannot be changed, and has its points again if it is requeued.
        if tasks.iter().all(|task| task.finished) {
            return record.map(|record| Target {
                dormant: true,
                observed: None,
                ..Target::new(key, record.wanted.clone(), Value::Absent, Vec::new())
            });
        }
        let covering = grants.iter().filter_map(|grant| {
            let Ask::Boost { jobs, level } = &*grant.ask else { return None };
            let covers =
                (jobs.is_empty() || jobs.contains(&id)) && tasks.iter().all(|task| task.account == *grant.account);
            covers.then(|| (grant.id, self.levels.iter().find(|known| known.name == *level).map(|level| level.points)))
        });
        let covering = covering.collect_vec();
        let waiting = tasks.iter().filter(|task| task.waiting).collect_vec();
        let (owner, size) = match record.and_then(|record| record.job.clone()) {
            Some(job) => (job.owner, job.size),
            None if covering.is_empty() => return None,
            None => (Name::parse(&tasks[0].owner).ok()?, waiting.first()?.size.clone()),
        };

        let grown = waiting.iter().any(|task| task.size.exceeds(&size));
        let boost = covering.iter().filter_map(|(_, points)| *points).max();
        let observed = tasks.iter().filter_map(|task| self.points.get(&task.id).copied()).max();
        // A nice value is the owner's own, so it is kept beneath the boost and put back afterwards.
        let own = Value::Number(if self.boost_with == BoostWith::Nice { observed.unwrap_or(0) } else { 0 });
        let standing = record.and_then(|record| record.standing.clone()).unwrap_or(Standing::unset(own));
        let base = standing.value.number().unwrap_or(0);
        let is_restricted = self.restricted.contains_key(&owner);
        let wanted = base + boost.filter(|_| !grown && !is_restricted).unwrap_or(0) as i64;

        let obstacle = match observed {
            Some(points) if record.is_none() && points != base => {
                Some(format!("Job {id} has {points} points that Berth did not set."))
            }
            _ => None,
        };
        let remark = match boost {
            Some(_) if is_restricted => Some(super::restrictions::WHY.into()),
            None if !covering.is_empty() => Some("The boost's level is no longer in Berth's settings.".into()),
            _ => grown.then(|| format!("Job {id} has grown since it was boosted, so it has lost the boost.")),
        };
        let step = Step::SetBoost { jobs: vec![tasks[0].whole()], points: wanted };
        Some(Target {
            observed: observed.map(Value::Number),
            standing: Some(standing),
            grants: covering.iter().map(|(grant, _)| *grant).collect(),
            take_back: wanted == base
                && observed.is_some_and(|points| points > base)
                && !record.is_some_and(Record::is_only_watched),
            release: covering.is_empty() && !tasks.iter().any(|task| task.finished),
            obstacle: obstacle.map(Obstacle::Refused),
            job: Some(BoostedJob { owner, is_array: tasks[0].whole().is_array, size, started: waiting.is_empty() }),
            remark,
            ..Target::new(key, Value::Number(wanted), Value::Absent, vec![step])
        })
    }
}
