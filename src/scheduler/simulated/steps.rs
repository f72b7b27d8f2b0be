//! What each step does to the simulated cluster, within the abilities of the scheduler that it stands for.

use std::collections::BTreeMap;

use super::state::{Outcome, State};
use crate::scheduler::{Account, Handle, Holder, Job, JobChange, JobPart, Reservation, Seat, Step, Wait};
use crate::values::{Amounts, Name, Resource, Time, Window};

impl State {
    fn seats(&mut self, account: &Name, logins: &[Name]) -> Outcome<impl Iterator<Item = &mut Seat>> {
        Ok(self
            .account(account)?
            .members
            .iter_mut()
            .filter(|(login, _)| logins.contains(login))
            .flat_map(|(_, seats)| seats))
    }

    fn reservation(&mut self, Handle { name, id }: &Handle) -> Outcome<&mut Reservation> {
        self.reservations
            .iter_mut()
            .find(|one| one.name == **name && one.id == *id)
            .ok_or("Requested reservation is invalid")
    }

    fn add(&mut self, reservation: Reservation) -> Outcome {
        if self.reservations.iter().any(|other| other.name == reservation.name) {
            return Err("Duplicate reservation name");
        }
        self.ids_given += 1;
        let id =
            Name::parse(&format!("R{}", self.ids_given)).ok().filter(|_| self.abilities.assigns_ids && !self.is_model);
        self.reservations.push(Reservation { id, ..reservation });
        Ok(())
    }

    fn detach(&mut self, parts: &[JobPart]) -> Outcome {
        let is_named = |job: &Job| parts.iter().any(|part| part.includes(job));
        if !self.abilities.releases_running_jobs && self.jobs.iter().any(|job| is_named(job) && job.has_begun()) {
            return Err("Request invalid for state of job");
        }
        self.jobs.iter_mut().filter(|job| is_named(job)).for_each(|job| job.reservation = None);
        Ok(())
    }

    fn set_limits(&mut self, account: &Name, holder: &Holder, limits: &BTreeMap<Resource, Option<u64>>) -> Outcome {
        let is_person_wide = !self.abilities.keeps_accounts;
        let held: Vec<&mut Amounts> = match holder {
            Holder::Qos(qos) => vec![&mut self.qos(qos)?.ceiling],
            Holder::Account => vec![&mut self.account(account)?.limits.ceiling],
            Holder::Members { logins, .. } if is_person_wide => {
                let members = self.accounts.accounts.values_mut().flat_map(|account| &mut account.members);
                members
                    .filter(|(login, _)| logins.contains(login))
                    .flat_map(|(_, seats)| seats)
                    .map(|seat| &mut seat.limits)
                    .collect()
            }
            Holder::Members { logins, partition } => self
                .seats(account, logins)?
                .filter(|seat| seat.partition == *partition)
                .map(|seat| &mut seat.limits)
                .collect(),
        };
        let before = held.first().map(|amounts| (**amounts).clone()).unwrap_or_default();
        held.into_iter().for_each(|amounts| set(amounts, limits));
        for resource in limits.keys().filter(|_| is_person_wide) {
            let limits = [(resource.clone(), before.get(resource))].into();
            match self.limits_any(resource) {
                true => self.revived.remove(resource),
                false => self.revived.insert(
                    resource.clone(),
                    Step::SetLimits { account: account.clone(), holder: holder.clone(), limits },
                ),
            };
        }
        Ok(())
    }

    /// A member's new seat, with the person's own limits where those count in every account.
    fn new_seat(&mut self, login: &Name, qos: Option<Name>) -> Outcome<Vec<Seat>> {
        let seats = vec![Seat { qos, is_person_wide: !self.abilities.keeps_accounts, ..Seat::default() }];
        match self.abilities.keeps_accounts {
            true => Ok(seats),
            false => Ok(self.account(&Name::root())?.members.entry(login.clone()).or_insert(seats).clone()),
        }
    }

    fn require_free(&self, name: &str, window: Window, nodes: &[Name]) -> Outcome {
        let mut others = self
            .reservations
            .iter()
            .filter(|other| !other.is_maintenance && other.window.overlaps(&window) && other.name != name);
        let clashes = others.any(|other| other.nodes.iter().any(|node| nodes.contains(node)));
        if clashes { Err("Requested reservation overlaps with another reservation") } else { Ok(()) }
    }

    fn require_known(&self, logins: &[Name]) -> Outcome {
        logins
            .iter()
            .all(|login| !self.abilities.keeps_accounts || self.accounts.people.contains_key(login))
            .then_some(())
            .ok_or("Invalid user id")
    }

    pub fn apply(&mut self, step: Step, now: Time) -> Outcome {
        match step {
            Step::CreateAccount { account, parent } => {
                self.account(&parent)?;
                self.accounts.accounts.entry(account).or_insert(Account { parent: Some(parent), ..Account::default() });
            }
            Step::MoveAccount { account, parent } => self.account(&account)?.parent = Some(parent),
            Step::SetPriority { account, logins, priority } if logins.is_empty() => {
                self.account(&account)?.limits.priority = priority
            }
            Step::SetPriority { account, logins, priority } => {
                self.seats(&account, &logins)?.for_each(|seat| seat.priority = priority)
            }
            Step::SetFairShare { account, weight } => self.account(&account)?.limits.fair_share = Some(weight),
            Step::CreateQos { qos } => _ = self.accounts.qos.entry(qos).or_default(),
            Step::SetLimits { account, holder, limits } => self.set_limits(&account, &holder, &limits)?,
            Step::SetJobsPerPerson { qos, jobs } => {
                let limits = match qos {
                    Some(qos) => self.qos(&qos)?,
                    None => &mut self.account(&Name::root())?.limits,
                };
                set(&mut limits.per_member, &[(Resource::Jobs, jobs)].into());
            }
            Step::SetMemberQos { account, logins, qos } => {
                self.seats(&account, &logins)?.for_each(|seat| seat.qos.clone_from(&qos))
            }
            Step::MoveJobs { jobs, qos } => {
                self.jobs.iter_mut().filter(|job| jobs.contains(&job.array)).for_each(|job| job.qos = qos.to_string());
            }
            Step::AddMembers { account, logins, qos } => {
                for login in logins {
                    let seats = self.new_seat(&login, qos.clone())?;
                    self.account(&account)?.members.entry(login.clone()).or_insert(seats);
                    let default = &mut self.accounts.people.entry(login).or_default().default_account;
                    *default = default.take().or(self.abilities.keeps_accounts.then(|| account.clone()));
                }
            }
            Step::BlockMembers { account, logins, blocked } => {
                self.seats(&account, &logins)?.for_each(|seat| seat.blocked = blocked)
            }
            Step::CapSubmissions { account, login, partition, jobs } => self
                .seats(&account, &[login])?
                .filter(|seat| seat.partition == partition)
                .for_each(|seat| seat.blocked = jobs == Some(0)),
            Step::SetDefaultAccount { account, logins } => {
                for login in logins {
                    self.accounts.people.entry(login).or_default().default_account = Some(account.clone());
                }
            }
            Step::RemoveMember { account, login } => {
                if self.jobs.iter().any(|job| job.owner == *login && job.account == *account) {
                    return Err("Job(s) active, cancel job(s) before remove");
                }
                self.account(&account)?.members.remove(&login).ok_or("Nothing deleted")?;
            }
            Step::CreateMaintenance { name, starts_at, ends_at, nodes, replaces } => {
                self.reservations.retain(|old| replaces.is_none() || old.name != *name);
                let window = Window { starts_at: starts_at.unwrap_or(now), ends_at };
                self.add(Reservation {
                    name: name.to_string(),
                    window,
                    nodes,
                    users: vec![Name::root()],
                    is_maintenance: true,
                    ..Reservation::default()
                })?
            }
            Step::CreateReservation { name, starts_at, ends_at, nodes, users, .. } => {
                self.require_known(&users)?;
                let window = Window { starts_at: starts_at.unwrap_or(now), ends_at };
                self.require_free(&name, window, &nodes)?;
                self.add(Reservation { name: name.to_string(), window, nodes, users, ..Reservation::default() })?
            }
            Step::UpdateReservation { reservation, starts_at, ends_at, nodes, .. } => {
                let old = self.reservation(&reservation)?.clone();
                let window = Window { starts_at: starts_at.unwrap_or(old.window.starts_at), ends_at };
                let nodes = if self.abilities.swaps_nodes { nodes } else { old.nodes };
                if !old.is_maintenance {
                    self.require_free(&old.name, window.rest(now).unwrap_or(window), &nodes)?;
                }
                let reservation = self.reservation(&reservation)?;
                (reservation.window, reservation.nodes) = (window, nodes);
            }
            Step::NarrowReservation { reservation, nodes, .. } => {
                let reservation = self.reservation(&reservation)?;
                if !nodes.iter().all(|node| reservation.nodes.contains(node)) {
                    return Err("New select must be made up of a subset of the original chunks");
                }
                reservation.nodes = nodes;
            }
            Step::CloseReservation { reservation, closed } => self.reservation(&reservation)?.is_closed = closed,
            Step::AdmitUser { reservation, everyone, .. } | Step::DismissUser { reservation, everyone, .. }
                if self.abilities.assigns_ids =>
            {
                self.reservation(&reservation)?.users = everyone
            }
            Step::AdmitUser { reservation, login, .. } => {
                self.require_known(std::slice::from_ref(&login))?;
                let users = &mut self.reservation(&reservation)?.users;
                users.extend((!users.contains(&login)).then_some(login));
            }
            Step::DismissUser { reservation, login, .. } => {
                self.reservation(&reservation)?.users.retain(|user| *user != login)
            }
            Step::DetachJobs { jobs } => self.detach(&jobs)?,
            Step::DetachTasks { tasks } => self.detach(&[tasks])?,
            Step::ChangeJob { job: part, change } => {
                for job in self.jobs.iter_mut().filter(|job| part.includes(job)) {
                    match change {
                        JobChange::Lower(points) => job.nice = points.into(),
                        JobChange::Priority(priority) => _ = self.fixed_priorities.insert(job.id, priority.into()),
                        JobChange::Raise(points) => _ = self.points.insert(job.id, points.into()),
                        JobChange::Hold => (job.reason, job.wait) = ("JobHeldAdmin".into(), Wait::HeldByAdmin),
                        JobChange::Release => {
                            self.fixed_priorities.remove(&job.id);
                            (job.reason, job.wait) = ("Priority".into(), Wait::Priority);
                        }
                        JobChange::End => (job.finished, job.waiting) = (true, false),
                    }
                }
            }
            Step::DeleteReservation { reservation } => {
                let name = self.reservation(&reservation)?.name.clone();
                if self.jobs.iter().any(|job| job.is_in(&name) && !job.finished) {
                    return Err("Requested reservation is in use");
                }
                self.reservations.retain(|reservation| reservation.name != name);
            }
            Step::SetBoost { jobs, points } => {
                self.points.extend(
                    self.jobs
                        .iter()
                        .filter(|job| jobs.iter().any(|part| part.includes(job)) && !job.finished)
                        .map(|job| (job.id, points)),
                );
            }
        }
        Ok(())
    }
}

fn set(amounts: &mut Amounts, limits: &BTreeMap<Resource, Option<u64>>) {
    for (resource, limit) in limits {
        amounts.0.remove(resource);
        amounts.0.extend(limit.map(|limit| (resource.clone(), limit)));
    }
}
