//! Each limit: its standing value, raised by the highest live exception.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use super::accounts::Scene;
use super::field::{Key, Obstacle, Standing, Target, Value};
use super::live::GrantState;
use crate::scheduler::{Holder, Step};
use crate::values::{Ask, Name, RequestId, Resource, Scope};

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Place {
    pub account: Name,
    /// With no login, the account itself.
    pub login: Option<Name>,
    pub partition: Option<Name>,
}

impl Place {
    pub fn step(&self, resource: &Resource, limit: Option<u64>) -> Step {
        let member = |login: &Name| Holder::Members { logins: vec![login.clone()], partition: self.partition.clone() };
        let holder = self.login.as_ref().map_or(Holder::Account, member);
        Step::SetLimits { account: self.account.clone(), holder, limits: [(resource.clone(), limit)].into() }
    }
}

/// What asks for a value in one limit.
#[derive(Default)]
struct Claims {
    set: Option<u64>,
    exceptions: BTreeMap<RequestId, u64>,
}

pub fn targets(scene: &Scene) -> Vec<Target> {
    let mut claims = BTreeMap::<(Place, Resource), Claims>::new();
    let mut in_a_share = HashMap::<&Name, HashSet<&Name>>::new();
    for share in scene.shares {
        in_a_share.insert(&share.account, share.members.iter().collect());
        let members = share
            .members
            .iter()
            .filter(|login| !scene.is_protected(login))
            .map(|login| (Some(login), &share.per_member));
        for (login, limits) in members.chain([(None, &share.ceiling)]).filter(|(_, limits)| !limits.is_empty()) {
            for place in places(scene, &share.account, login) {
                for (resource, limit) in limits.iter() {
                    claims.entry((place.clone(), resource.clone())).or_default().set = Some(limit);
                }
            }
        }
    }
    for grant in scene.grants.iter().filter(|grant| grant.state(scene.now) == GrantState::Active) {
        let Ask::Exception { scope, amounts } = &*grant.ask else { continue };
        for place in places(scene, &grant.account, (*scope == Scope::PerMember).then_some(&grant.owner)) {
            for (resource, limit) in amounts.iter() {
                claims.entry((place.clone(), resource.clone())).or_default().exceptions.insert(grant.id, limit);
            }
        }
    }
    // A limit that nothing asks for any more may still have to be put back.
    for key in scene.records.keys() {
        if let Key::Limit { account, login, partition, resource } = key.clone() {
            claims.entry((Place { account, login, partition }, resource)).or_default();
        }
    }
    let target = |((place, resource), claims): ((Place, Resource), Claims)| {
        let members = in_a_share.get(&place.account);
        let in_share = members.is_some_and(|members| place.login.as_ref().is_none_or(|login| members.contains(login)));
        let managed = in_share && !place.login.as_ref().is_some_and(|login| scene.is_protected(login));
        target(scene, place, resource, &claims, managed)
    };
    claims.into_iter().filter_map(target).collect()
}

/// The account, or each of a member's seats in it.
fn places(scene: &Scene, account: &Name, login: Option<&Name>) -> Vec<Place> {
    let seats = login.and_then(|login| scene.seen.accounts.get(account)?.members.get(login));
    let partitions = seats.map_or(vec![None], |seats| seats.iter().map(|seat| seat.partition.clone()).collect());
    partitions
        .into_iter()
        .map(|partition| Place { account: account.clone(), login: login.cloned(), partition })
        .collect()
}

fn target(scene: &Scene, place: Place, resource: Resource, claims: &Claims, managed: bool) -> Option<Target> {
    let Place { account, login, partition } = place.clone();
    let key = Key::Limit { account, login, partition, resource: resource.clone() };
    let grants: BTreeSet<RequestId> = claims.exceptions.keys().copied().collect();
    let blocked_by = |obstacle| {
        let asked = Value::of(Some(*claims.exceptions.values().max()?));
        Some(Target {
            grants: grants.clone(),
            obstacle: Some(obstacle),
            ..Target::new(key.clone(), asked, Value::Absent, Vec::new())
        })
    };
    let previous = scene.previous_standing(&key);
    if let Some(login) = place.login.as_ref().filter(|login| scene.is_protected(login) && previous.is_none()) {
        return blocked_by(Obstacle::Refused(format!(
            "{login} has rights over the scheduler, so Berth leaves their limits alone."
        )));
    }
    let seen = scene.seen.accounts.get(&place.account).and_then(|account| match &place.login {
        None => Some(&account.limits.ceiling),
        Some(login) => {
            account.members.get(login)?.iter().find(|seat| seat.partition == place.partition).map(|seat| &seat.limits)
        }
    });
    let Some(seen) = seen else {
        return blocked_by(Obstacle::Waiting(
            "The account, or the owner's place in it, is not on the scheduler yet.".into(),
        ));
    };

    let observed = Value::of(seen.get(&resource));
    // Clearing a limit lifts it. Leaving a share, or Berth, does not.
    let unset = previous.filter(|_| !managed).map_or(Value::Absent, |previous| previous.value.clone());
    let standing = Standing::next(previous, claims.set.map(|limit| Value::of(Some(limit))), &observed, unset);
    let inherits = place.login.is_some() && resource == Resource::Jobs;
    let inherited =
        scene.seen.chain(&place.account).find_map(|(_, account)| account.limits.jobs_per_member).filter(|_| inherits);
    let effective = |value: &Value| value.amount().or(inherited).unwrap_or(u64::MAX);

    let raised = claims.exceptions.values().copied().max().filter(|raised| *raised > effective(&standing.value));
    let wanted = raised.map_or(standing.value.clone(), |raised| Value::of(Some(raised)));
    let a_grant_ended = scene.records.get(&key).is_some_and(|record| !record.grants.is_subset(&grants));
    Some(Target {
        take_back: a_grant_ended && effective(&observed) > effective(&wanted),
        release: standing.set.is_none() && grants.is_empty(),
        standing: Some(standing),
        grants,
        ..Target::new(key, wanted.clone(), observed, vec![place.step(&resource, wanted.amount())])
    })
}
