//! Who belongs to each account, and how a member leaves without locking anyone out.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use super::accounts::Scene;
use super::field::{Key, Obstacle, Standing, Target, Value};
use super::limits::Place;
use super::record::{Record, Records, Status};
use super::restrictions::is_blocked_anyway;
use super::standing::StandingShare;
use crate::scheduler::{Seat, Step};
use crate::values::{Name, Time};

/// A pass that would remove more members than this waits for an admin.
const MOST_REMOVALS: usize = 20;

pub fn targets(scene: &Scene) -> Vec<Target> {
    let not_ours: HashSet<&Name> =
        scene.shares.iter().filter(|share| share.members_from_scheduler).map(|share| &share.account).collect();
    let ours = scene.shares.iter().filter(|share| !not_ours.contains(&share.account));
    let staying: BTreeMap<(&Name, &Name), &StandingShare> =
        ours.flat_map(|share| share.members.iter().map(move |login| ((&share.account, login), share))).collect();
    // Only those whom Berth put or found there: members that it never knew stay.
    let known = scene.records.iter().filter(|(_, record)| record.is_owned()).filter_map(|(key, _)| match key {
        Key::Member { account, login } if !not_ours.contains(account) => Some((account, login)),
        _ => None,
    });
    let leaving: BTreeSet<_> =
        known.filter(|pair| !staying.contains_key(pair) && !scene.is_protected(pair.1)).collect();

    let mut places = BTreeMap::<&Name, Vec<&Name>>::new();
    if !leaving.is_empty() {
        for (account, seen) in &scene.seen.accounts {
            seen.members.keys().for_each(|login| places.entry(login).or_default().push(account));
        }
    }
    // The one account that a leaver keeps in any case, and which becomes their default.
    let refuge = |login: &Name| {
        let default = scene.seen.people.get(login).and_then(|person| person.default_account.as_ref());
        let preference = |account: &&&Name| (leaving.contains(&(**account, login)), Some(**account) != default);
        places.get(login)?.iter().min_by_key(preference).copied()
    };

    let stay = staying.iter().map(|((account, login), share)| target(scene, account, login, Some(share), None));
    let leave = leaving.iter().map(|(account, login)| target(scene, account, login, None, refuge(login)));
    stay.chain(leave).collect()
}

/// Deleting such a seat and adding it again would lose a limit, a partition or a QOS that an admin set by hand.
fn has_settings_made_by_hand(scene: &Scene, account: &Name, login: &Name) -> bool {
    let is_foreign = |seat: &Seat| {
        seat.limits.iter().any(|(resource, limit)| {
            let record = scene.records.get(&Place::seat(account, login, seat.partition.clone()).key(resource));
            let mut shares = scene.shares.iter().filter(|share| share.account == *account);
            record.is_none_or(|record| record.grants.is_empty())
                && !shares.any(|share| share.per_member.get(resource) == Some(limit))
        })
    };
    scene.seats(account, login).into_iter().flatten().any(|seat| seat.partition.is_some() || is_foreign(seat))
        || super::qos::is_set_by_hand(scene, account, login)
}

/// With no `share`, they leave.
fn target(scene: &Scene, account: &Name, login: &Name, share: Option<&StandingShare>, refuge: Option<&Name>) -> Target {
    let key = Key::Member { account: account.clone(), login: login.clone() };
    let observed = match scene.seats(account, login) {
        None => Value::Absent,
        // A restriction's block is not the membership's, except that it serves a leaver as well.
        Some(seats)
            if seats.iter().all(|seat| {
                if share.is_some() { is_blocked_anyway(scene, account, login, seat) } else { seat.blocked }
            }) =>
        {
            Value::Blocked
        }
        Some(_) => Value::Present,
    };
    let (record, previous) = (scene.records.get(&key), scene.previous_standing(&key));
    // A block made by hand outlasts leaving, or a supervisor could lift it by taking someone out and adding them again.
    let is_blocked_by_hand = observed == Value::Blocked
        && (previous.is_some_and(|standing| standing.value == Value::Blocked)
            || record.is_some_and(|record| record.status == Status::Drifted));
    let set = (share.is_some() || is_blocked_by_hand).then_some(Value::Present);
    let standing = Standing::next(previous, set, &observed, Value::Absent);
    // Deleting a person's last association would delete the person.
    let is_kept = standing.value == Value::Absent
        && (refuge == Some(account) || has_settings_made_by_hand(scene, account, login));
    let wanted = if is_kept { Value::Blocked } else { standing.value.clone() };

    let (logins, mut steps) = (vec![login.clone()], Vec::new());
    let qos = share.and_then(|share| share.qos.as_ref());
    if observed == Value::Absent {
        steps.push(Step::AddMembers { account: account.clone(), logins: logins.clone(), qos: qos.cloned() });
    }
    // A leaver is blocked first, because the removal is refused for as long as they have jobs.
    let blocked = wanted != Value::Present;
    if blocked != (observed == Value::Blocked) {
        steps.push(Step::BlockMembers { account: account.clone(), logins: logins.clone(), blocked });
    }
    let is_default =
        scene.seen.people.get(login).is_some_and(|person| person.default_account.as_ref() == Some(account));
    let new_default = refuge.filter(|refuge| is_default && *refuge != account && standing.value == Value::Absent);
    steps.extend(new_default.map(|refuge| Step::SetDefaultAccount { account: refuge.clone(), logins }));
    if wanted == Value::Absent {
        steps.push(Step::RemoveMember { account: account.clone(), login: login.clone() });
    }

    let obstacle = if scene.is_protected(login) {
        Some(Obstacle::Refused(format!(
            "{login} has rights over the scheduler, so Berth leaves their membership to you."
        )))
    } else if !scene.seen.accounts.contains_key(account) || qos.is_some_and(|qos| !scene.seen.qos.contains_key(qos)) {
        Some(Obstacle::not_there_yet())
    } else if !record.is_some_and(Record::is_owned) && observed == Value::Blocked {
        Some(Obstacle::Refused(format!(
            "{login} was blocked on the scheduler by hand, and Berth leaves that as it is."
        )))
    } else {
        None
    };
    let target = Target::standing(key, standing, observed, steps);
    Target { release: target.release && !is_kept, wanted, obstacle, ..target }
}

/// Holds back all new removals while there are too many of them.
pub fn hold_mass_removal(records: &mut Records, now: Time) {
    let is_new_removal = |(key, record): &(&Key, &mut Record)| {
        matches!(key, Key::Member { .. })
            && matches!(record.status, Status::Pending | Status::Held)
            && record.observed == Some(Value::Present)
            && !record.allowed
            && record.sent.is_none()
    };
    let removals: Vec<_> = records.iter_mut().filter(is_new_removal).collect();
    let too_many = removals.len() > MOST_REMOVALS;
    removals.into_iter().for_each(|(_, record)| record.hold(too_many, now));
}
