//! The reservations lane: each live booking exists, on its nodes, for its users.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use itertools::Itertools;

use super::field::{Key, Obstacle, Standing, Target, Value};
use super::live::{GrantState, LiveGrant};
use super::maintenance;
use super::placing::{Placed, Placing, as_wanted};
use super::record::{Record, Records};
use crate::capacity::{Booking, Maintenance};
use crate::jobs::Backlog;
use crate::scheduler::{Abilities, Handle, Job, JobPart, Reservation, Step};
use crate::values::text::count;
use crate::values::{Name, Time, Window};

const UNDECIDED: &str = "The scheduler has yet to confirm it.";

pub type Seen<'a> = HashMap<&'a str, &'a Reservation>;

/// By name, and of two with one name the older. The scheduler ends a reservation by itself, but lists it a little longer.
pub fn unexpired(seen: &[Reservation], now: Time) -> Seen<'_> {
    seen.iter().rev().filter(|seen| seen.window.ends_at > now).map(|seen| (seen.name.as_str(), seen)).collect()
}

pub struct Scene<'a> {
    pub now: Time,
    pub abilities: Abilities,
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

pub(super) fn placed(seen: &Reservation) -> Placed<'_> {
    Placed { id: seen.id.as_ref(), window: seen.window, nodes: &seen.nodes }
}

fn placing<'a>(grant: &'a LiveGrant, booking: &'a Booking) -> Placing<'a> {
    let partition = grant.ask.nodes().and_then(|ask| ask.only_partition());
    Placing { name: &booking.name, partition, window: booking.window(), nodes: &booking.nodes, cores: booking.cores() }
}

impl Scene<'_> {
    pub fn targets(&self) -> Vec<Target> {
        let known_users = self.records.keys().filter_map(|key| match key {
            Key::ReservationUser { name, login } => Some((name, login)),
            _ => None,
        });
        let known_users = known_users.into_group_map();
        let in_doubt =
            self.records.iter().filter(|(_, record)| !record.doubts.is_empty()).filter_map(|(key, _)| match key {
                Key::Reservation { name } | Key::ReservationUser { name, .. } => Some(name),
                _ => None,
            });
        let in_doubt: BTreeSet<&Name> = in_doubt.collect();
        let mut targets = Vec::new();
        for (grant, booking) in self.bookings {
            let (name, seen, placing) =
                (&booking.name, self.seen.get(&*booking.name).copied(), placing(grant, booking));
            if !is_wanted(grant, booking, self.now) {
                targets
                    .extend(self.removal(&placing, seen).map(|target| Target { grants: [grant.id].into(), ..target }));
                continue;
            }
            let booked = self.booking(grant, &placing, seen);
            let is_foreign = matches!(booked.obstacle, Some(Obstacle::Refused(_)))
                && booked.observed.as_ref() != Some(&booked.wanted);
            let is_remade =
                |seen: &Reservation| booked.obstacle.is_none() && placing.needs_remaking(&placed(seen), self.abilities);
            let seen = seen.filter(|seen| !is_foreign && !seen.is_undecided && !is_remade(seen));
            let others =
                known_users.get(name).into_iter().flatten().copied().chain(seen.iter().flat_map(|seen| &seen.users));
            let users = grant.users.iter().chain(others).unique();
            targets.push(booked);
            targets.extend(users.map(|login| self.user(grant, name, login, seen, in_doubt.contains(name))));
        }
        let seen = |window: &Maintenance| self.seen.get(&*window.id.scheduler_name()).copied();
        targets.extend(self.maintenance.iter().filter_map(|window| maintenance::target(self, window, seen(window))));
        targets.extend(self.stragglers(&targets));
        targets
    }

    /// A reservation can still appear after its grant is closed, from a command that was given up.
    fn stragglers(&self, targets: &[Target]) -> Vec<Target> {
        let has_target: BTreeSet<&Key> = targets.iter().map(|target| &target.key).collect();
        let removal = |key: &Key| {
            let Key::Reservation { name } = key else { return None };
            let window = Window { starts_at: self.now, ends_at: self.now };
            self.removal(
                &Placing { name, partition: None, window, nodes: &[], cores: &[] },
                self.seen.get(&**name).copied(),
            )
        };
        self.records.keys().filter(|key| !has_target.contains(key)).filter_map(removal).collect()
    }

    fn record(&self, name: &Name) -> Option<&Record> {
        self.records.get(&Key::Reservation { name: name.clone() })
    }

    fn observed(&self, wanted: Window, seen: Option<&Reservation>) -> Value {
        match seen {
            None => Value::Absent,
            Some(seen) if seen.is_closed => Value::Blocked,
            Some(seen) => Value::Booking {
                window: as_wanted(seen.window, wanted, self.now),
                nodes: seen.nodes.iter().sorted().cloned().collect(),
            },
        }
    }

    /// What any reservation that should be there has in common.
    pub(super) fn wanted(&self, placing: &Placing, seen: Option<&Reservation>, steps: Vec<Step>) -> Target {
        let (name, key) = (placing.name, Key::Reservation { name: placing.name.clone() });
        let wanted = Value::Booking { window: placing.window, nodes: placing.nodes.to_vec() };
        let target = Target::new(key, wanted, self.observed(placing.window, seen), steps);
        match seen {
            Some(_) if !self.record(name).is_some_and(Record::is_owned) => Target {
                obstacle: Some(Obstacle::Refused(format!("A reservation that Berth did not make is called {name}."))),
                observed: target.observed.clone().filter(|_| seen.is_some_and(|seen| !seen.is_undecided)),
                ..target
            },
            Some(seen) if seen.is_undecided => {
                Target { observed: None, steps: Vec::new(), remark: Some(UNDECIDED.into()), ..target }
            }
            _ => Target { is_halfway: !self.abilities.swaps_nodes && seen.is_none_or(|seen| seen.is_closed), ..target },
        }
    }

    /// The jobs inside that keep a reservation from being deleted, and those that can be moved out.
    fn inside(&self, name: &Name) -> (Vec<&Job>, Vec<&Job>) {
        let all = self.jobs.iter().filter(|job| job.is_in(name));
        all.partition(|job| !self.abilities.releases_running_jobs && job.has_begun())
    }

    fn detach<'j>(jobs: impl IntoIterator<Item = &'j Job>) -> Option<Step> {
        let jobs = jobs.into_iter().map(Job::whole).unique().collect_vec();
        (!jobs.is_empty()).then_some(Step::DetachJobs { jobs })
    }

    /// Deleting is refused while any job names the reservation, and forcing it would kill them.
    fn emptying(&self, reservation: &Handle, seen: &Reservation, movable: Vec<&Job>) -> Vec<Step> {
        let needs_closing = !self.abilities.releases_running_jobs && !seen.is_closed && !seen.is_undecided;
        let close = needs_closing.then(|| Step::CloseReservation { reservation: reservation.clone(), closed: true });
        close.into_iter().chain(Self::detach(movable)).collect()
    }

    pub(super) fn removal(&self, placing: &Placing, seen: Option<&Reservation>) -> Option<Target> {
        // Whatever has this name, if Berth never made it, is someone else's.
        self.record(placing.name).filter(|record| record.is_owned())?;
        let (key, observed) = (Key::Reservation { name: placing.name.clone() }, self.observed(placing.window, seen));
        let gone = Target { take_back: true, release: true, ..Target::new(key, Value::Absent, observed, Vec::new()) };
        let Some(seen) = seen else { return Some(gone) };
        let (reservation, (staying, movable)) = (placing.handle(&placed(seen)), self.inside(placing.name));
        let mut steps = self.emptying(&reservation, seen, movable);
        if staying.is_empty() {
            steps.push(Step::DeleteReservation { reservation });
            return Some(Target { steps, ..gone });
        }
        // The nodes that are idle are free for others meanwhile, unless an array's further tasks may need them.
        let busy = staying.iter().flat_map(|job| job.nodes.clone()).collect_vec();
        steps.extend(placing.narrow(&placed(seen), &busy).filter(|_| staying.iter().all(|job| !job.waiting)));
        let jobs = count(staying.iter().map(|job| job.count()).sum(), "job");
        Some(Target {
            wanted: Value::Blocked,
            observed: Some(if steps.is_empty() { Value::Blocked } else { Value::Present }),
            release: false,
            remark: Some(format!(
                "It takes no new jobs, and is removed once its jobs have finished. It still has {jobs}."
            )),
            steps,
            ..gone
        })
    }

    fn booking(&self, grant: &LiveGrant, placing: &Placing, seen: Option<&Reservation>) -> Target {
        let (name, mut delay) = (placing.name, self.crowded_out.get(placing.name).cloned());
        let steps = match (seen, self.record(name).map_or(0, |record| record.attempts as usize)) {
            (Some(seen), _) if placing.needs_remaking(&placed(seen), self.abilities) => {
                let (reservation, (staying, movable)) = (placing.handle(&placed(seen)), self.inside(name));
                if !staying.is_empty() {
                    delay = Some("The scheduler gives a reservation other nodes only while no job runs in it.".into());
                } else if !seen.is_closed && Backlog::of(self.jobs).can_hold_nodes_at(seen.window.starts_at, self.now) {
                    delay = Some("It has to be made anew, and waiting jobs could take its nodes meanwhile.".into());
                }
                let emptying = self.emptying(&reservation, seen, movable);
                [emptying, vec![Step::DeleteReservation { reservation }, placing.create(&grant.users, self.now)]]
                    .concat()
            }
            (Some(seen), _) => {
                let reopen = seen
                    .is_closed
                    .then(|| Step::CloseReservation { reservation: placing.handle(&placed(seen)), closed: false });
                reopen.into_iter().chain(placing.change(&placed(seen), self.abilities, self.now)).collect()
            }
            (None, 0) => vec![placing.create(&grant.users, self.now)],
            // One unknown user fails the whole command, so retries go on with one at a time; the rest are added later.
            (None, attempts) => {
                vec![placing.create(std::slice::from_ref(&grant.users[(attempts - 1) % grant.users.len()]), self.now)]
            }
        };
        let target = self.wanted(placing, seen, steps);
        Target {
            grants: [grant.id].into(),
            obstacle: target.obstacle.clone().or(delay.map(Obstacle::Delayed)),
            ..target
        }
    }

    /// The user's waiting jobs become ordinary ones. Running ones stay inside: while a detached job runs on a
    /// reservation's nodes, every change to the reservation is refused.
    fn detach_user(&self, name: &Name, login: &Name) -> Vec<Step> {
        let waiting = self.jobs.iter().filter(|job| job.waiting && job.is_in(name) && job.owner == **login);
        let (plain, tasks): (Vec<_>, Vec<_>) = waiting.partition(|job| job.tasks.is_empty());
        let arrays = tasks.into_iter().flat_map(|job| job.tasks.iter().map(|run| (job.array, *run))).into_group_map();
        let detach = |(array, tasks)| Step::DetachTasks { tasks: JobPart { array, is_array: true, tasks } };
        Self::detach(plain).into_iter().chain(arrays.into_iter().sorted().map(detach)).collect()
    }

    /// Someone whom Berth never put there is a hand edit. They have a standing value, which an admin can accept.
    fn stranger(&self, grant: &LiveGrant, name: &Name, login: &Name) -> Option<Standing> {
        match self.records.get(&Key::ReservationUser { name: name.clone(), login: login.clone() }) {
            _ if grant.users.contains(login) => None,
            Some(record) => record.standing.clone(),
            None => Some(Standing::unset(Value::Absent)),
        }
    }

    /// Who is in it once each due step has run. Hand edits stay as they are until an admin undoes them.
    fn everyone(&self, grant: &LiveGrant, name: &Name, seen: &Reservation) -> Vec<Name> {
        let record =
            |login: &Name| self.records.get(&Key::ReservationUser { name: name.clone(), login: login.clone() });
        let is_undone = |login: &Name| record(login).is_some_and(|record| record.insist);
        let was_in = |login: &Name| record(login).is_some_and(|record| record.confirmed == Some(Value::Present));
        let granted =
            grant.users.iter().filter(|login| seen.users.contains(login) || !was_in(login) || is_undone(login));
        let strangers =
            seen.users.iter().filter(|login| self.stranger(grant, name, login).is_some() && !is_undone(login));
        granted.chain(strangers).cloned().collect()
    }

    /// `is_in_doubt`: a command that names all of the reservation's users may still arrive.
    fn user(
        &self,
        grant: &LiveGrant,
        name: &Name,
        login: &Name,
        seen: Option<&Reservation>,
        is_in_doubt: bool,
    ) -> Target {
        let key = Key::ReservationUser { name: name.clone(), login: login.clone() };
        let observed = Value::present(seen.is_some_and(|seen| seen.users.contains(login)));
        let standing = self.stranger(grant, name, login);
        let is_accepted =
            standing.as_ref().is_some_and(|standing| standing.value == Value::Present) && observed == Value::Present;
        let wanted = grant.users.contains(login) || is_accepted;
        let steps = seen.filter(|_| observed != Value::present(wanted)).map(|seen| {
            let (reservation, everyone) =
                (Handle { name: name.clone(), id: seen.id.clone() }, self.everyone(grant, name, seen));
            match wanted {
                true => vec![Step::AdmitUser { reservation, login: login.clone(), everyone }],
                false => [
                    self.detach_user(name, login),
                    vec![Step::DismissUser { reservation, login: login.clone(), everyone }],
                ]
                .concat(),
            }
        });
        // A reservation cannot be left with no user, so the new ones go in first.
        let is_ready = seen.is_some_and(|seen| {
            wanted || standing.is_some() || grant.users.iter().any(|user| seen.users.contains(user))
        });
        Target {
            grants: [grant.id].into(),
            take_back: if wanted { is_in_doubt && self.abilities.assigns_ids } else { standing.is_none() },
            release: !wanted && observed == Value::Absent && !is_in_doubt,
            presumed: standing.is_some(),
            standing,
            obstacle: (!is_ready).then(|| Obstacle::Waiting(String::new())),
            ..Target::new(key, Value::present(wanted), observed, steps.unwrap_or_default())
        }
    }
}

/// Whether Berth is about to make or move this booking. One changed by hand waits for an admin's word instead.
pub fn is_unwritten(grant: &LiveGrant, booking: &Booking, seen: &Seen, records: &Records, now: Time) -> bool {
    let record = records.get(&Key::Reservation { name: booking.name.clone() });
    let record =
        record.filter(|record| !record.insist && (seen.contains_key(&*booking.name) || !record.has_expired(now)));
    let booked = record.and_then(|record| record.confirmed.as_ref()).filter(|value| **value != Value::Absent);
    let wanted = Value::Booking { window: booking.window(), nodes: booking.nodes.clone() };
    let is_there = seen.contains_key(&*booking.name);
    is_wanted(grant, booking, now) && booked.map_or(!is_there, |booked| is_there && *booked != wanted)
}
