//! The reservations lane: each live reservation exists, on its nodes, for its users.

use std::collections::{BTreeMap, HashMap, HashSet};

use chrono::TimeDelta;
use itertools::Itertools;

use super::field::{Key, Obstacle, Standing, Target, Value};
use super::live::{GrantState, LiveGrant};
use super::record::{Record, Records};
use crate::scheduler::{Job, Reservation, Step};
use crate::values::{Ask, Name, RequestId, Time, Window};

/// How far the scheduler's clock may be ahead of ours.
const CLOCK_SKEW: TimeDelta = TimeDelta::seconds(60);

pub fn create_step(name: &Name, partition: &Name, window: Window, nodes: &[Name], users: &[Name], now: Time) -> Step {
    Step::CreateReservation {
        name: name.clone(),
        partition: partition.clone(),
        // A start that is well past is refused, so a late attempt starts now.
        starts_at: Some(window.starts_at).filter(|start| *start > now),
        ends_at: window.ends_at,
        nodes: nodes.to_vec(),
        users: users.to_vec(),
    }
}

pub struct Scene<'a> {
    pub now: Time,
    pub grants: &'a [LiveGrant],
    pub seen: &'a [Reservation],
    pub jobs: &'a [Job],
    pub records: &'a Records,
    /// Reservations yet to be made for which there are no longer enough nodes, and why.
    pub crowded_out: &'a BTreeMap<RequestId, String>,
}

impl Scene<'_> {
    pub fn targets(&self) -> Vec<Target> {
        // The scheduler ends a reservation by itself, but lists it a little longer.
        let unexpired = self.seen.iter().filter(|reservation| reservation.window.ends_at > self.now);
        let seen: HashMap<&str, &Reservation> =
            unexpired.map(|reservation| (reservation.name.as_str(), reservation)).collect();
        let known_users = self.records.keys().filter_map(|key| match key {
            Key::ReservationUser { name, login } => Some((name, login)),
            _ => None,
        });
        let known_users = known_users.into_group_map();
        let mut targets = Vec::new();
        for grant in self.grants {
            let Some(name) = &grant.scheduler_name else { continue };
            let seen = seen.get(&**name).copied();
            if grant.state(self.now) == GrantState::Ended || grant.users.is_empty() {
                targets.extend(self.removal(grant, name, seen));
                continue;
            }
            let Some(booking) = self.booking(grant, name, seen) else { continue };
            let seen =
                seen.filter(|_| booking.obstacle.is_none() || booking.observed.as_ref() == Some(&booking.wanted));
            let others =
                known_users.get(name).into_iter().flatten().copied().chain(seen.iter().flat_map(|seen| &seen.users));
            let users = grant.users.iter().chain(others).unique();
            targets.push(booking);
            targets.extend(users.map(|login| self.user(grant, name, login, seen)));
        }
        targets
    }

    fn record(&self, name: &Name) -> Option<&Record> {
        self.records.get(&Key::Reservation { name: name.clone() })
    }

    fn observed(&self, grant: &LiveGrant, seen: Option<&Reservation>) -> Value {
        seen.map_or(Value::Absent, |seen| {
            let mut window = seen.window;
            // Once it has begun, it does not matter exactly when.
            if grant.starts_at <= self.now && window.starts_at <= self.now + CLOCK_SKEW {
                window.starts_at = grant.starts_at;
            }
            Value::Booking { window, nodes: seen.nodes.iter().sorted().cloned().collect() }
        })
    }

    /// Deleting is refused while any job names the reservation, and forcing it would kill them.
    fn detach<'j>(jobs: impl IntoIterator<Item = &'j Job>) -> Option<Step> {
        let jobs = jobs.into_iter().map(|job| job.array).unique().collect_vec();
        (!jobs.is_empty()).then_some(Step::DetachJobs { jobs })
    }

    /// The user's waiting jobs become ordinary ones. Running ones stay inside: while a detached job runs on a
    /// reservation's nodes, every change to the reservation is refused. An array that has both is detached whole,
    /// so the dismissal then waits for its running tasks.
    fn dismissal(&self, name: &Name, login: &Name) -> Vec<Step> {
        let waiting = self.jobs.iter().filter(|job| job.waiting && job.is_in(name) && job.owner == **login);
        let dismiss = Step::DismissUser { reservation: name.clone(), login: login.clone() };
        Self::detach(waiting).into_iter().chain([dismiss]).collect()
    }

    fn removal(&self, grant: &LiveGrant, name: &Name, seen: Option<&Reservation>) -> Option<Target> {
        // Whatever has this name, if Berth never made it, is someone else's.
        self.record(name).filter(|record| record.is_owned())?;
        let detach = Self::detach(self.jobs.iter().filter(|job| job.is_in(name)));
        let steps = detach.into_iter().chain([Step::DeleteReservation { name: name.clone() }]).collect();
        let target =
            Target::new(Key::Reservation { name: name.clone() }, Value::Absent, self.observed(grant, seen), steps);
        Some(Target { take_back: true, release: true, grants: [grant.id].into(), ..target })
    }

    fn booking(&self, grant: &LiveGrant, name: &Name, seen: Option<&Reservation>) -> Option<Target> {
        let (Ask::Reservation { partition, .. }, Some(nodes)) = (&*grant.ask, &grant.nodes) else { return None };
        let record = self.record(name);
        let step = match seen {
            // One unknown user fails the whole command, so retries go on with one at a time; the rest are added later.
            None => {
                let users = match record.map_or(0, |record| record.attempts as usize) {
                    0 => &grant.users[..],
                    attempts => std::slice::from_ref(&grant.users[(attempts - 1) % grant.users.len()]),
                };
                create_step(name, partition, grant.window(), nodes, users, self.now)
            }
            Some(seen) => {
                let starts_at = grant.starts_at.max(self.now);
                let starts_at = (seen.window.starts_at.max(self.now) != starts_at).then_some(starts_at);
                Step::UpdateReservation {
                    name: name.clone(),
                    partition: partition.clone(),
                    starts_at,
                    ends_at: grant.ends_at,
                    nodes: nodes.clone(),
                }
            }
        };
        let refusal = match seen {
            Some(_) if !record.is_some_and(Record::is_owned) => {
                Some(format!("A reservation that Berth did not make is called {name}."))
            }
            _ => self.crowded_out.get(&grant.id).cloned(),
        };
        let wanted = Value::Booking { window: grant.window(), nodes: nodes.clone() };
        let target =
            Target::new(Key::Reservation { name: name.clone() }, wanted, self.observed(grant, seen), vec![step]);
        Some(Target { grants: [grant.id].into(), obstacle: refusal.map(Obstacle::Refused), ..target })
    }

    fn user(&self, grant: &LiveGrant, name: &Name, login: &Name, seen: Option<&Reservation>) -> Target {
        let key = Key::ReservationUser { name: name.clone(), login: login.clone() };
        let observed = Value::present(seen.is_some_and(|seen| seen.users.contains(login)));
        // Someone whom Berth never put there is a hand edit. They have a standing value, which an admin can accept.
        let is_stranger =
            !grant.users.contains(login) && self.records.get(&key).is_none_or(|record| record.standing.is_some());
        let previous = self.records.get(&key).and_then(|record| record.standing.clone());
        let standing = is_stranger.then(|| previous.unwrap_or(Standing { set: None, value: Value::Absent }));
        let is_accepted =
            standing.as_ref().is_some_and(|standing| standing.value == Value::Present) && observed == Value::Present;
        let wanted = grant.users.contains(login) || is_accepted;

        let steps = match wanted {
            true => vec![Step::AdmitUser { reservation: name.clone(), login: login.clone() }],
            false => self.dismissal(name, login),
        };
        // A reservation cannot be left with no user, so the new ones go in first.
        let is_ready = seen.is_some_and(|seen| wanted || grant.users.iter().any(|user| seen.users.contains(user)));
        Target {
            grants: [grant.id].into(),
            take_back: !wanted && !is_stranger,
            release: !wanted && observed == Value::Absent,
            presumed: is_stranger,
            standing,
            obstacle: (!is_ready).then(|| Obstacle::Waiting(String::new())),
            ..Target::new(key, Value::present(wanted), observed, steps)
        }
    }
}

/// The grants whose reservation Berth is about to make or move. One changed by hand waits for an admin's word instead.
pub fn unwritten<'a>(
    grants: &'a [LiveGrant],
    seen: &[Reservation],
    records: &Records,
    now: Time,
) -> Vec<&'a LiveGrant> {
    let names: HashSet<&str> = seen.iter().map(|reservation| reservation.name.as_str()).collect();
    let is_unwritten = |grant: &&LiveGrant| {
        let (Some(name), Some(nodes)) = (&grant.scheduler_name, &grant.nodes) else { return false };
        let record = records.get(&Key::Reservation { name: name.clone() });
        let booked = record
            .filter(|record| !record.insist)
            .and_then(|record| record.confirmed.as_ref())
            .filter(|value| **value != Value::Absent);
        let wanted = Value::Booking { window: grant.window(), nodes: nodes.clone() };
        let is_there = names.contains(&**name);
        grant.state(now) != GrantState::Ended && booked.map_or(!is_there, |booked| is_there && *booked != wanted)
    };
    grants.iter().filter(is_unwritten).collect()
}
