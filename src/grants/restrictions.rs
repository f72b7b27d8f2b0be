//! Restricted people. Each of their seats is blocked and allows 0 jobs, as a QOS can override either one alone.
//!
//! `members` blocks the seats that Berth manages, and `limits` caps them all. This blocks the others.

use std::collections::{BTreeMap, BTreeSet};

use sqlx::PgExecutor;

use super::accounts::Scene;
use super::field::{Key, Standing, Target, Value};
use crate::error::Result;
use crate::scheduler::Step;
use crate::values::{Name, Time};

pub const WHY: &str = "Its holder is restricted from submitting jobs, and that beats any grant.";

/// By cluster login, when each restriction ends.
pub type Restricted = BTreeMap<Name, Time>;

pub async fn load(db: impl PgExecutor<'_>, now: Time) -> Result<Restricted> {
    let rows = sqlx::query!(
        "SELECT u.cluster_login, r.ends_at FROM restrictions r JOIN users u ON u.id = r.user_id WHERE NOT r.is_closed AND r.ends_at > $1",
        now
    );
    Ok(rows.fetch_all(db).await?.into_iter().map(|row| (row.cluster_login, row.ends_at)).collect())
}

/// Each restricted person's accounts.
pub fn places<'a>(scene: &'a Scene) -> impl Iterator<Item = (&'a Name, &'a Name)> {
    let logins = scene.restricted.keys().filter(|login| !scene.is_protected(login));
    logins.flat_map(|login| {
        scene
            .seen
            .accounts
            .iter()
            .filter(move |(_, seen)| seen.members.contains_key(login))
            .map(move |(account, _)| (account, login))
    })
}

pub fn targets(scene: &Scene, members: &[Target]) -> Vec<Target> {
    let earlier = scene
        .records
        .keys()
        .filter_map(|key| if let Key::Block { account, login } = key { Some((account, login)) } else { None });
    let target = |(account, login): (&Name, &Name)| {
        let member = Key::Member { account: account.clone(), login: login.clone() };
        let seats = scene.seats(account, login).filter(|_| !members.iter().any(|target| target.key == member))?;
        let (key, is_restricted) =
            (Key::Block { account: account.clone(), login: login.clone() }, scene.restricted.contains_key(login));
        let observed = if seats.iter().all(|seat| seat.blocked) { Value::Blocked } else { Value::Present };
        let standing = Standing::next(scene.previous_standing(&key), None, &observed, Value::Present);
        let wanted = if is_restricted { Value::Blocked } else { standing.value.clone() };
        let step = Step::BlockMembers {
            account: account.clone(),
            logins: vec![login.clone()],
            blocked: wanted == Value::Blocked,
        };
        Some(Target {
            standing: Some(standing),
            release: !is_restricted,
            ..Target::new(key, wanted, observed, vec![step])
        })
    };
    places(scene).chain(earlier).collect::<BTreeSet<_>>().into_iter().filter_map(target).collect()
}
