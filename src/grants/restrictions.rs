//! Restricted people. Each of their seats is blocked and allows 0 jobs, as a QOS can override either one alone.
//!
//! This has the blocks, and `limits` the caps.

use std::collections::{BTreeMap, BTreeSet};

use sqlx::PgExecutor;

use super::accounts::Scene;
use super::field::{Key, Standing, Target, Value};
use super::limits::Place;
use crate::error::Result;
use crate::scheduler::{Measure, Seat, Step};
use crate::values::{Name, Resource, Time};
use itertools::Itertools;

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

/// Each restricted person's seats.
pub fn places(scene: &Scene) -> Vec<Place> {
    let logins = scene.restricted.keys().filter(|login| !scene.is_protected(login));
    let all = logins.cartesian_product(scene.seen.accounts.keys()).flat_map(|(login, account)| {
        scene.seats(account, login).into_iter().flat_map(move |seats| Place::of_member(account, login, seats))
    });
    all.collect()
}

fn key(account: &Name, login: &Name, seat: &Seat) -> Key {
    Key::Block { account: account.clone(), login: login.clone(), partition: seat.partition.clone() }
}

/// Whether a seat would be blocked with no restriction.
pub fn is_blocked_anyway(scene: &Scene, account: &Name, login: &Name, seat: &Seat) -> bool {
    scene.previous_standing(&key(account, login, seat)).map_or(seat.blocked, |before| before.value == Value::Blocked)
}

/// `members` are the membership targets. A block that one of them wants outlasts the restriction.
pub fn targets(scene: &Scene, members: &[Target]) -> Vec<Target> {
    let earlier = scene.records.keys().filter_map(|key| match key {
        Key::Block { account, login, partition } => Some(Place::seat(account, login, partition.clone())),
        _ => None,
    });
    let target = |Place { account, login, partition, .. }: Place| {
        let login = login?;
        let seat = scene.seats(&account, &login)?.iter().find(|seat| seat.partition == partition)?;
        let (key, is_restricted) = (key(&account, &login, seat), scene.restricted.contains_key(&login));
        let own_cap = seat.other_limits.iter().find(|limit| limit.measure == Measure::Amount(Resource::Jobs));
        let observed = if seat.blocked { Value::Blocked } else { Value::of(own_cap.map(|limit| limit.value)) };
        let mut standing = Standing::next(scene.previous_standing(&key), None, &observed, Value::Absent);

        let member = Key::Member { account: account.clone(), login: login.clone() };
        let member = members.iter().find(|target| target.key == member && target.obstacle.is_none());
        let is_leaving =
            member.and_then(|target| target.standing.as_ref()).is_some_and(|own| own.value == Value::Absent);
        // A leaver's block is Berth's own, and goes if they are added again.
        if is_leaving && standing.value == Value::Blocked {
            standing.value = Value::Absent;
        }
        let wanted = if is_restricted || is_leaving { Value::Blocked } else { standing.value.clone() };
        let jobs = if wanted == Value::Blocked { Some(0) } else { wanted.amount() };
        let step = Step::CapSubmissions { account, login, partition, jobs };
        Some(Target {
            standing: Some(standing),
            release: !is_restricted,
            ..Target::new(key, wanted, observed, vec![step])
        })
    };
    places(scene).into_iter().chain(earlier).collect::<BTreeSet<_>>().into_iter().filter_map(target).collect()
}
