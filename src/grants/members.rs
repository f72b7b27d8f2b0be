//! Who belongs to each account, and how a member leaves without locking anyone out.

use std::collections::{BTreeMap, BTreeSet};

use super::accounts::Scene;
use super::field::{Key, Obstacle, Standing, Target, Value};
use super::record::{Record, Records, Status};
use crate::scheduler::Step;
use crate::values::{Name, Time};

/// A pass that would remove more members than this waits for an admin.
pub const MOST_REMOVALS: usize = 20;

pub fn targets(scene: &Scene) -> Vec<Target> {
    let pairs = scene.shares.iter().flat_map(|share| share.members.iter().map(|login| (&share.account, login)));
    let staying: BTreeSet<(&Name, &Name)> = pairs.collect();
    // Only those whom Berth put or found there: members that it never knew stay.
    let known = scene.records.iter().filter(|(_, record)| record.is_owned()).filter_map(|(key, _)| match key {
        Key::Member { account, login } => Some((account, login)),
        _ => None,
    });
    let leaving: BTreeSet<_> = known.filter(|pair| !staying.contains(pair) && !scene.is_protected(pair.1)).collect();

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
    let stay = staying.iter().map(|(account, login)| target(scene, account, login, Some(Value::Present), None));
    let leave = leaving.iter().map(|(account, login)| target(scene, account, login, None, refuge(login)));
    stay.chain(leave).collect()
}

fn target(scene: &Scene, account: &Name, login: &Name, set: Option<Value>, refuge: Option<&Name>) -> Target {
    let key = Key::Member { account: account.clone(), login: login.clone() };
    let seen_account = scene.seen.accounts.get(account);
    let observed = match seen_account.and_then(|account| account.members.get(login)) {
        None => Value::Absent,
        Some(seats) if seats.iter().all(|seat| seat.blocked) => Value::Blocked,
        Some(_) => Value::Present,
    };
    let standing = Standing::next(scene.previous_standing(&key), set, &observed, Value::Absent);
    // Deleting a person's last association would delete the person.
    let is_last = standing.value == Value::Absent && refuge == Some(account);
    let wanted = if is_last { Value::Blocked } else { standing.value.clone() };

    let (logins, mut steps) = (vec![login.clone()], Vec::new());
    if observed == Value::Absent {
        steps.push(Step::AddMembers { account: account.clone(), logins: logins.clone() });
    }
    // A leaver is blocked first, because the removal is refused for as long as they have jobs.
    let blocked = wanted != Value::Present;
    if blocked != (observed == Value::Blocked) {
        steps.push(Step::BlockMembers { account: account.clone(), logins: logins.clone(), blocked });
    }
    if wanted == Value::Absent {
        let is_default =
            scene.seen.people.get(login).is_some_and(|person| person.default_account.as_ref() == Some(account));
        steps.extend(
            refuge.filter(|_| is_default).map(|refuge| Step::SetDefaultAccount { account: refuge.clone(), logins }),
        );
        steps.push(Step::RemoveMember { account: account.clone(), login: login.clone() });
    }

    let is_new = !scene.records.get(&key).is_some_and(Record::is_owned);
    let obstacle = if scene.is_protected(login) {
        Some(Obstacle::Refused(format!(
            "{login} has rights over the scheduler, so Berth leaves their membership to you."
        )))
    } else if seen_account.is_none() {
        Some(Obstacle::Waiting(format!("The account {account} is not on the scheduler yet.")))
    } else if is_new && observed == Value::Blocked {
        Some(Obstacle::Refused(format!(
            "{login} was blocked on the scheduler by hand, and Berth leaves that as it is."
        )))
    } else {
        None
    };
    let target = Target::standing(key, standing, observed, steps);
    Target { release: target.release && !is_last, wanted, obstacle, ..target }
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
