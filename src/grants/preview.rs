//! The commands that a grant or a share would cause, built from the same steps that the loop runs.

use itertools::Itertools;
use sqlx::PgConnection;

use super::batch::{Planned, Urgency, batch};
use super::chain::{Chain, Limits};
use super::field::{Key, Target};
use super::hands::Hands;
use super::ledger::Ledger;
use super::limits::Place;
use super::look::View;
use super::placing::{Placed, Placing};
use super::record::Status;
use super::store;
use super::vicinity::Vicinity;
use super::{Lane, accounts, live, planning, seen};
use crate::app::{App, Cluster};
use crate::capacity::{Allotted, Booking, Maintenance};
use crate::error::Result;
use crate::scheduler::{Abilities, Facts, Handle, JobPart, Reservation, Step};
use crate::values::{Amounts, Name, NodeAsk, RequestId, Scope, Time, Window};

#[derive(Default, serde::Serialize)]
pub struct Commands {
    pub apply: Vec<String>,
    /// At the end time. None for a reservation, which the scheduler ends by itself.
    pub take_back: Vec<String>,
    /// Berth may not run some of them, so they become tasks for a person.
    pub by_hand: bool,
}

#[derive(Default)]
pub struct Steps {
    apply: Vec<Step>,
    take_back: Vec<Step>,
}

impl Steps {
    /// `users` are cluster logins. `old` are the request's bookings and users as they are.
    pub fn reserve(
        &mut self,
        (id, ask): (RequestId, &NodeAsk),
        allotted: &[Allotted],
        users: &[Name],
        (old, old_users): (&[Booking], &[Name]),
        abilities: Abilities,
        now: Time,
    ) {
        let live = old.iter().filter(|old| old.rest(now).is_some()).collect_vec();
        let handle = |old: &Booking| Handle { name: old.name.clone(), id: old.scheduler_id.clone() };
        let dropped = live.iter().filter(|old| !allotted.iter().any(|new| new.occurrence.day == old.day));
        self.apply.extend(dropped.map(|old| Step::DeleteReservation { reservation: handle(old) }));
        for new in allotted {
            let (name, Allotted { occurrence, nodes, cores, .. }) = (&id.scheduler_name(new.occurrence.day), new);
            let placing = Placing { name, partition: ask.only_partition(), window: occurrence.window, nodes, cores };
            let Some(old) = live.iter().find(|old| old.name == *name) else {
                self.apply.push(placing.create(users, now));
                continue;
            };
            let placed = Placed { id: old.scheduler_id.as_ref(), window: old.window(), nodes: &old.nodes };
            if placing.needs_remaking(&placed, abilities) {
                self.apply.extend([Step::DeleteReservation { reservation: handle(old) }, placing.create(users, now)]);
                continue;
            }
            if !old.is(new, now) {
                self.apply.extend(placing.change(&placed, abilities, now));
            }
            for login in users.iter().filter(|user| !old_users.contains(user)) {
                self.apply.push(Step::AdmitUser {
                    reservation: handle(old),
                    login: login.clone(),
                    everyone: users.to_vec(),
                });
            }
            for login in old_users.iter().filter(|user| !users.contains(user)) {
                self.apply.push(Step::DismissUser {
                    reservation: handle(old),
                    login: login.clone(),
                    everyone: users.to_vec(),
                });
            }
        }
    }

    /// `seen` is the scheduler's reservation for it, if it has one.
    pub fn maintenance(&mut self, window: &Maintenance, seen: Option<&Reservation>, abilities: Abilities, now: Time) {
        self.apply.extend(super::maintenance::steps(window, seen, abilities, now));
    }

    pub fn boost(&mut self, jobs: &[JobPart], points: u64) {
        let set = |points| jobs.iter().map(move |job| Step::SetBoost { jobs: vec![job.clone()], points });
        self.apply.extend(set(points as i64));
        self.take_back.extend(set(0));
    }

    /// `limits` are one of `chain`'s, at `scope`.
    pub fn raise(&mut self, chain: &Chain, limits: &Limits, scope: Scope, amounts: &Amounts, window: Window) {
        let places = match scope {
            Scope::Ceiling => limits.share.iter().map(|share| Place::ceiling(share.carrier.clone())).collect(),
            Scope::PerMember => chain.member_places.clone(),
        };
        for (place, (resource, amount)) in places.iter().cartesian_product(amounts.iter().collect_vec()) {
            if limits.at(resource, window.starts_at).is_some_and(|before| before < amount) {
                self.apply.push(place.step(resource, Some(amount)));
            }
            if let Some(after) = limits.at(resource, window.ends_at).filter(|after| *after < amount) {
                let cleared = limits.inherited.contains(resource) && limits.standing.get(resource) == Some(after);
                self.take_back.push(place.step(resource, (!cleared).then_some(after)));
            }
        }
    }

    /// Adds what would bring an account in line with its shares, as `db` has them. Gives what that changes in what is there.
    pub async fn share(
        &mut self,
        db: &mut PgConnection,
        app: &App,
        cluster: &Cluster,
        account: &Name,
    ) -> Result<Vec<String>> {
        let (name, now) = (cluster.name(), app.now());
        let (Some(facts), true) = (store::facts(&mut *db, name).await?, seen::is_read(&mut *db, name).await?) else {
            return Ok(vec![format!(
                "Berth has not been able to read the accounts of {name} yet, so it cannot say what would change."
            )]);
        };
        let mut records = Ledger::load_account(&mut *db, name, account).await?;
        records.extend(Ledger::load_account(&mut *db, name, &Name::root()).await?);
        let Vicinity { shares, seen } = Vicinity::load(db, name, account, now).await?;
        let grants = live::load(db, name, Lane::Accounts).await?;
        let scene = accounts::Scene {
            restricted: &super::restrictions::load(&mut *db, now).await?,
            now,
            settings: &cluster.settings,
            abilities: cluster.abilities(),
            shares: &shares,
            grants: &grants,
            seen: &seen,
            jobs: &[],
            facts: &facts,
            records: &records,
        };
        let is_of_account = |target: &Target| match &target.key {
            Key::Limit { account: own, login: Some(login), .. } if *own == Name::root() => {
                scene.seats(account, login).is_some()
            }
            key => key.account() == Some(account),
        };
        let targets = scene.targets().into_iter().filter(is_of_account).collect();
        let view = View { targets, ..View::empty(now) };
        let records = planning::advance(records, &view, &Default::default());

        let mut changes = Vec::new();
        for target in &view.targets {
            let status = records.get(&target.key).map(|record| record.status);
            if matches!(status, Some(Status::Pending | Status::Failing | Status::Waiting | Status::Held)) {
                self.apply.extend(target.steps.iter().cloned());
                let show = |value| target.key.show(value, app.zone());
                changes.extend(
                    target
                        .observed
                        .iter()
                        .map(|observed| format!("{}: {} → {}", target.key, show(observed), show(&target.wanted))),
                );
            }
        }
        Ok(changes)
    }

    pub fn commands(self, cluster: &Cluster, facts: &Facts, hands: Hands) -> Commands {
        let by_hand = self.apply.iter().chain(&self.take_back).any(|step| !hands.are_berths(step));
        let print = |steps: Vec<Step>| {
            let planned =
                steps.into_iter().map(|step| Planned { step, keys: Vec::new(), urgency: Urgency::Grant, alone: false });
            batch(planned.collect()).iter().map(|planned| cluster.scheduler.command(&planned.step, facts)).collect()
        };
        Commands { apply: print(self.apply), take_back: print(self.take_back), by_hand }
    }
}
