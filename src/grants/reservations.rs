//! The reservations lane: each live booking exists, on its nodes, for its users.

use std::collections::{BTreeMap, HashMap};

use chrono::TimeDelta;
use itertools::Itertools;

use super::field::{Key, Obstacle, Standing, Target, Value};
use super::live::{GrantState, LiveGrant};
use super::maintenance;
use super::record::{Record, Records};
use crate::capacity::{Booking, Maintenance};
use crate::scheduler::{Job, JobPart, Reservation, Step};
use crate::values::{Name, Time, Window};

/// How far the scheduler's clock may be ahead of ours.
const CLOCK_SKEW: TimeDelta = TimeDelta::seconds(60);

pub fn create_step(
    name: &Name,
    partition: Option<&Name>,
    (window, nodes): (Window, &[Name]),
    users: &[Name],
    now: Time,
) -> Step {
    Step::CreateReservation {
        name: name.clone(),
        partition: partition.cloned(),
        // A start that is well past is refused, so a late attempt starts now.
        starts_at: Some(window.starts_at).filter(|start| *start > now),
        ends_at: window.ends_at,
        nodes: nodes.to_vec(),
        users: users.to_vec(),
    }
}

pub fn update_step(
    name: &Name,
    partition: Option<&Name>,
    (window, nodes): (Window, &[Name]),
    old: Window,
    now: Time,
) -> Step {
    let starts_at = Some(window.starts_at.max(now)).filter(|start| *start != old.starts_at.max(now));
    let (name, partition, nodes) = (name.clone(), partition.cloned(), nodes.to_vec());
    Step::UpdateReservation { name, partition, starts_at, ends_at: window.ends_at, nodes }
}

pub type Seen<'a> = HashMap<&'a str, &'a Reservation>;

/// By name. The scheduler ends a reservation by itself, but lists it a little longer.
pub fn unexpired(seen: &[Reservation], now: Time) -> Seen<'_> {
    seen.iter().filter(|seen| seen.window.ends_at > now).map(|seen| (seen.name.as_str(), seen)).collect()
}

pub struct Scene<'a> {
    pub now: Time,
    pub bookings: &'a [(&'a LiveGrant, Booking)],
    pub maintenance: &'a [Maintenance],
    pub seen: &'a Seen<'a>,
    pub jobs: &'a [Job],
    pub records: &'a Records,
    /// Bookings yet to be made for which there are no longer enough nodes, and why.
    pub crowded_out: &'a BTreeMap<Name, String>,
}

fn is_wanted(grant: &LiveGrant, booking: &Booking, now: Time) -> bool {
    grant.state(now) != GrantState::Ended && booking.rest(now).is_some() && !grant.users.is_empty()
}

impl Scene<'_> {
    pub fn targets(&self) -> Vec<Target> {
        let known_users = self.records.keys().filter_map(|key| match key {
            Key::ReservationUser { name, login } => Some((name, login)),
            _ => None,
        });
        let known_users = known_users.into_group_map();

        let mut targets = Vec::new();
        for (grant, booking) in self.bookings {
            let (name, seen) = (&booking.name, self.seen.get(&*booking.name).copied());
            if !is_wanted(grant, booking, self.now) {
                let removal = self.removal(name, booking.window(), seen);
                targets.extend(removal.map(|target| Target { grants: [grant.id].into(), ..target }));
                continue;
            }
            let booked = self.booking(grant, booking, seen);
            let seen = seen.filter(|_| booked.obstacle.is_none() || booked.observed.as_ref() == Some(&booked.wanted));
            let others =
                known_users.get(name).into_iter().flatten().copied().chain(seen.iter().flat_map(|seen| &seen.users));
            let users = grant.users.iter().chain(others).unique();
            targets.push(booked);
            targets.extend(users.map(|login| self.user(grant, name, login, seen)));
        }
        let seen = |window: &Maintenance| self.seen.get(&*window.id.scheduler_name()).copied();
        targets.extend(self.maintenance.iter().filter_map(|window| maintenance::target(self, window, seen(window))));
        targets
    }

    pub(super) fn record(&self, name: &Name) -> Option<&Record> {
        self.records.get(&Key::Reservation { name: name.clone() })
    }

    pub(super) fn observed(&self, wanted: Window, seen: Option<&Reservation>) -> Value {
        seen.map_or(Value::Absent, |seen| {
            let mut window = seen.window;
            // Once it has begun, it does not matter exactly when.
            if wanted.starts_at <= self.now && window.starts_at <= self.now + CLOCK_SKEW {
                window.starts_at = wanted.starts_at;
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
    /// reservation's nodes, every change to the reservation is refused.
    fn dismissal(&self, name: &Name, login: &Name) -> Vec<Step> {
        let waiting = self.jobs.iter().filter(|job| job.waiting && job.is_in(name) && job.owner == **login);
        let (plain, tasks): (Vec<_>, Vec<_>) = waiting.partition(|job| job.tasks.is_empty());
        let arrays = tasks.into_iter().flat_map(|job| job.tasks.iter().map(|run| (job.array, *run))).into_group_map();
        let arrays =
            arrays.into_iter().sorted().map(|(array, tasks)| Step::DetachTasks { tasks: JobPart { array, tasks } });
        let dismiss = Step::DismissUser { reservation: name.clone(), login: login.clone() };
        Self::detach(plain).into_iter().chain(arrays).chain([dismiss]).collect()
    }

    pub(super) fn removal(&self, name: &Name, window: Window, seen: Option<&Reservation>) -> Option<Target> {
        // Whatever has this name, if Berth never made it, is someone else's.
        self.record(name).filter(|record| record.is_owned())?;
        let detach = Self::detach(self.jobs.iter().filter(|job| job.is_in(name)));
        let steps = detach.into_iter().chain([Step::DeleteReservation { name: name.clone() }]).collect();
        let target =
            Target::new(Key::Reservation { name: name.clone() }, Value::Absent, self.observed(window, seen), steps);
        Some(Target { take_back: true, release: true, ..target })
    }

    fn booking(&self, grant: &LiveGrant, booking: &Booking, seen: Option<&Reservation>) -> Target {
        let (name, partition) = (&booking.name, grant.ask.nodes().and_then(|ask| ask.only_partition()));
        let (record, place) = (self.record(name), (booking.window(), &booking.nodes[..]));
        let step = match (seen, record.map_or(0, |record| record.attempts as usize)) {
            (Some(seen), _) => update_step(name, partition, place, seen.window, self.now),
            (None, 0) => create_step(name, partition, place, &grant.users, self.now),
            // One unknown user fails the whole command, so retries go on with one at a time; the rest are added later.
            (None, attempts) => {
                let user = std::slice::from_ref(&grant.users[(attempts - 1) % grant.users.len()]);
                create_step(name, partition, place, user, self.now)
            }
        };
        let refusal = match seen {
            Some(_) if !record.is_some_and(Record::is_owned) => {
                Some(format!("A reservation that Berth did not make is called {name}."))
            }
            _ => self.crowded_out.get(name).cloned(),
        };
        let wanted = Value::Booking { window: booking.window(), nodes: booking.nodes.clone() };
        let observed = self.observed(booking.window(), seen);
        let target = Target::new(Key::Reservation { name: name.clone() }, wanted, observed, vec![step]);
        Target { grants: [grant.id].into(), obstacle: refusal.map(Obstacle::Refused), ..target }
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

/// Whether Berth is about to make or move this booking. One changed by hand waits for an admin's word instead.
pub fn is_unwritten(grant: &LiveGrant, booking: &Booking, seen: &Seen, records: &Records, now: Time) -> bool {
    let record = records.get(&Key::Reservation { name: booking.name.clone() }).filter(|record| !record.insist);
    let booked = record.and_then(|record| record.confirmed.as_ref()).filter(|value| **value != Value::Absent);
    let wanted = Value::Booking { window: booking.window(), nodes: booking.nodes.clone() };
    let is_there = seen.contains_key(&*booking.name);
    is_wanted(grant, booking, now) && booked.map_or(!is_there, |booked| is_there && *booked != wanted)
}
