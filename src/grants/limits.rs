//! Each limit: its standing value, raised by the highest live exception.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use itertools::Itertools;

use super::accounts::Scene;
use super::field::{Key, Obstacle, Standing, Target, Value};
use super::live::GrantState;
use super::record::Record;
use crate::scheduler::{Holder, Seat, Step};
use crate::values::{Amounts, Ask, Carrier, Name, RequestId, Resource, Scope};

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Place {
    pub account: Name,
    /// With neither a QOS nor a login, the account itself.
    pub qos: Option<Name>,
    pub login: Option<Name>,
    pub partition: Option<Name>,
}

impl Place {
    pub fn ceiling(Carrier { account, qos }: Carrier) -> Self {
        Self { account, qos, login: None, partition: None }
    }

    pub fn seat(account: &Name, login: &Name, partition: Option<Name>) -> Self {
        Self { account: account.clone(), qos: None, login: Some(login.clone()), partition }
    }

    /// Where a member's limits are set, given their `seats` in the account.
    pub fn of_member(account: &Name, login: &Name, seats: &[Seat]) -> Vec<Self> {
        let place = |seat: &Seat| {
            Self::seat(&if seat.is_person_wide { Name::root() } else { account.clone() }, login, seat.partition.clone())
        };
        if seats.is_empty() { vec![Self::seat(account, login, None)] } else { seats.iter().map(place).collect() }
    }

    pub fn step(&self, resource: &Resource, limit: Option<u64>) -> Step {
        let holder = match (&self.qos, &self.login) {
            (Some(qos), _) => Holder::Qos(qos.clone()),
            (_, Some(login)) => Holder::Members { logins: vec![login.clone()], partition: self.partition.clone() },
            _ => Holder::Account,
        };
        Step::SetLimits { account: self.account.clone(), holder, limits: [(resource.clone(), limit)].into() }
    }

    pub fn key(&self, resource: &Resource) -> Key {
        let Self { account, qos, login, partition } = self.clone();
        Key::Limit { account, qos, login, partition, resource: resource.clone() }
    }
}

/// What asks for a value in one limit.
#[derive(Default)]
struct Claims {
    set: Option<u64>,
    exceptions: BTreeMap<RequestId, u64>,
    /// The most that it may be whatever else asks, and why.
    cap: Option<(u64, String)>,
}

pub fn targets(scene: &Scene) -> Vec<Target> {
    let mut claims = BTreeMap::<(Place, Resource), Claims>::new();
    let (mut members, mut ceilings) = (HashMap::<Place, Vec<&Amounts>>::new(), BTreeSet::new());
    for share in scene.shares {
        let ceiling = Place::ceiling(Carrier { account: share.account.clone(), qos: share.qos.clone() });
        let managed = share.members.iter().filter(|login| !scene.is_protected(login));
        let places = managed.flat_map(|login| seats(scene, &share.account, login));
        // A share that is not in its term has no say in a limit that counts in the person's other shares.
        for place in places.filter(|place| place.account != Name::root() || share.is_in_term(scene.now)) {
            members.entry(place).or_default().push(&share.per_member);
        }
        for (resource, limit) in share.ceiling.iter() {
            claims.entry((ceiling.clone(), resource.clone())).or_default().set = Some(limit);
        }
        if let Some(why) = share.closure(scene.now) {
            claims.entry((ceiling.clone(), Resource::Jobs)).or_default().cap = Some((0, why.into()));
        }
        ceilings.insert(ceiling);
    }
    // Where one limit counts a person's jobs in several shares, it must leave them what each of those allows.
    for (place, all) in &members {
        for resource in all[0].0.keys() {
            if let Some(limits) = all.iter().map(|limits| limits.get(resource)).collect::<Option<Vec<_>>>() {
                claims.entry((place.clone(), resource.clone())).or_default().set = limits.into_iter().max();
            }
        }
    }
    for grant in scene.grants.iter().filter(|grant| grant.state(scene.now) == GrantState::Active) {
        let Ask::Exception { scope, amounts } = &*grant.ask else { continue };
        let places = match scope {
            Scope::Ceiling => vec![Place::ceiling(Carrier { account: grant.account.clone(), qos: grant.qos.clone() })],
            Scope::PerMember => seats(scene, &grant.account, &grant.owner),
        };
        for (place, (resource, limit)) in places.into_iter().cartesian_product(amounts.iter().collect_vec()) {
            claims.entry((place, resource.clone())).or_default().exceptions.insert(grant.id, limit);
        }
    }
    for place in super::restrictions::places(scene) {
        claims.entry((place, Resource::Jobs)).or_default().cap = Some((0, super::restrictions::WHY.into()));
    }
    // A limit that nothing asks for any more may still have to be put back.
    for key in scene.records.keys() {
        if let Key::Limit { account, qos, login, partition, resource } = key.clone() {
            claims.entry((Place { account, qos, login, partition }, resource)).or_default();
        }
    }

    let (mut targets, mut wanted) = (Vec::new(), HashMap::new());
    for ((place, resource), mut claims) in claims.into_iter().sorted_by_key(|((place, _), _)| place.qos.is_some()) {
        let managed = ceilings.contains(&place) || members.contains_key(&place);
        // A QOS's ceiling replaces those of the accounts above it, so it must never exceed them.
        if place.qos.is_some() && claims.cap.is_none() {
            let above = scene.seen.chain(&place.account).filter_map(|(name, account)| {
                let limit = wanted
                    .get(&(name.clone(), resource.clone()))
                    .copied()
                    .unwrap_or(account.limits.ceiling.get(&resource))?;
                Some((limit, format!("The ceiling of the account {name} holds it at {}.", resource.quantity(limit))))
            });
            claims.cap = above.min().filter(|_| claims.set.is_some() || !claims.exceptions.is_empty());
        }
        let Some(target) = target(scene, &place, &resource, &claims, managed) else { continue };
        if place.qos.is_none() && place.login.is_none() {
            wanted.insert((place.account, resource), target.wanted.amount());
        }
        targets.push(target);
    }
    targets
}

/// Each of a member's seats in an account.
fn seats(scene: &Scene, account: &Name, login: &Name) -> Vec<Place> {
    Place::of_member(account, login, scene.seats(account, login).unwrap_or_default())
}

fn target(scene: &Scene, place: &Place, resource: &Resource, claims: &Claims, managed: bool) -> Option<Target> {
    let key = place.key(resource);
    let grants: BTreeSet<RequestId> = claims.exceptions.keys().copied().collect();
    let highest = claims.exceptions.values().copied().max();
    let capped = |limit: Option<u64>| limit.into_iter().chain(claims.cap.as_ref().map(|(cap, _)| *cap)).min();
    let blocked_by = |obstacle| {
        let asked = Some(capped(claims.set.max(highest))?);
        let target = Target::new(key.clone(), Value::of(asked), Value::Absent, vec![place.step(resource, asked)]);
        Some(Target { grants: grants.clone(), obstacle: Some(obstacle), ..target })
    };
    let previous = scene.previous_standing(&key);
    if let Some(login) = place.login.as_ref().filter(|login| scene.is_protected(login) && previous.is_none()) {
        return blocked_by(Obstacle::Refused(format!(
            "{login} has rights over the scheduler, so Berth leaves their limits alone."
        )));
    }
    let seen = match (&place.qos, &place.login) {
        (Some(qos), _) => scene.seen.qos.get(qos).map(|limits| &limits.ceiling),
        (_, Some(login)) => scene
            .seats(&place.account, login)
            .into_iter()
            .flatten()
            .find(|seat| seat.partition == place.partition)
            .map(|seat| &seat.limits),
        _ => scene.seen.accounts.get(&place.account).map(|account| &account.limits.ceiling),
    };
    let Some(seen) = seen else { return blocked_by(Obstacle::not_there_yet()) };

    let observed = Value::of(seen.get(resource));
    // Clearing a limit lifts it, and leaving a share does not. One that follows the person goes back to the site's own.
    let unset = match previous {
        Some(previous) if place.account == Name::root() => previous.found.clone(),
        Some(previous) if !managed => previous.value.clone(),
        _ => Value::Absent,
    };
    let standing = Standing::next(previous, claims.set.map(|limit| Value::of(Some(limit))), &observed, unset);

    let mut above = scene.seen.chain(&place.account).map(|(_, account)| &account.limits);
    let inherited = match place.login {
        Some(_) => above.find_map(|limits| limits.per_member.get(resource)),
        None => above.next().and_then(|own| own.default_ceiling.get(resource)),
    };
    let effective = |value: &Value| value.amount().or(inherited).unwrap_or(u64::MAX);
    let uncapped = highest.filter(|raised| *raised > effective(&standing.value)).or(standing.value.amount());
    let wanted = Value::of(capped(uncapped));
    let remark = claims.cap.as_ref().filter(|_| wanted.amount() != uncapped).map(|(_, why)| why.clone());

    let record = scene.records.get(&key);
    let a_grant_ended = record.is_some_and(|record| !record.grants.is_subset(&grants));
    let is_newly_capped = remark.is_some() && record.is_none_or(|record| record.wanted != wanted);
    let withdrawn =
        record.filter(|_| wanted == Value::Absent).and_then(|record| withdrawn(scene, record, resource, &observed));
    let is_back = withdrawn.as_ref() == Some(&observed);
    Some(Target {
        take_back: is_back || (a_grant_ended || is_newly_capped) && effective(&observed) > effective(&wanted),
        release: standing.set.is_none() && grants.is_empty() && claims.cap.is_none() && withdrawn.is_none(),
        withdrawn,
        standing: Some(standing),
        grants,
        remark,
        ..Target::new(key, wanted.clone(), observed, vec![place.step(resource, wanted.amount())])
    })
}

/// What a cleared limit last was, for as long as the scheduler may bring that back, or has.
fn withdrawn(scene: &Scene, record: &Record, resource: &Resource, observed: &Value) -> Option<Value> {
    match observed {
        Value::Absent if scene.seen.unsaved.contains(resource) => {
            record.observed.clone().filter(|last| *last != Value::Absent).or(record.withdrawn.clone())
        }
        _ => record.withdrawn.clone().filter(|last| last == observed),
    }
}
