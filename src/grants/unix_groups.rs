//! Shares whose account is a Unix group. Berth cannot change one, so each difference becomes a task.

use std::collections::{BTreeMap, BTreeSet};

use sqlx::PgPool;

use super::accounts::Scene;
use super::field::{Key, Obstacle, Target, Value};
use crate::app::Cluster;
use crate::error::Result;
use crate::scheduler::{Sought, Step};
use crate::values::Name;

/// The groups and people to ask the directory for by name.
pub async fn sought(db: &PgPool, cluster: &Cluster) -> Result<Sought> {
    if cluster.abilities().keeps_accounts {
        return Ok(Sought::default());
    }
    let known = sqlx::query!(
        r#"SELECT ARRAY(SELECT account FROM shares WHERE cluster = $1) AS "accounts!: Vec<Name>",
                  ARRAY(SELECT u.cluster_login FROM shares s JOIN share_members m ON m.share_id = s.id JOIN users u ON u.id = m.user_id WHERE s.cluster = $1
                        UNION SELECT u.cluster_login FROM restrictions r JOIN users u ON u.id = r.user_id WHERE NOT r.is_closed
                        UNION SELECT key ->> 'login' FROM owned_fields WHERE cluster = $1 AND lane = 'accounts' AND key ->> 'login' IS NOT NULL) AS "logins!: Vec<Name>""#,
        cluster.name(),
    );
    let known = known.fetch_one(db).await?;
    Ok(Sought { accounts: known.accounts.into_iter().collect(), logins: known.logins.into_iter().collect() })
}

/// A group also owns files, so its members stay in it when the share ends. Its limit of 0 jobs stops them.
pub fn member_targets(scene: &Scene) -> Vec<Target> {
    let (ours, others): (Vec<_>, Vec<_>) =
        scene.shares.iter().partition(|share| !share.members_from_scheduler && share.is_in_term(scene.now));
    let others: BTreeSet<&Name> = others.iter().map(|share| &share.account).collect();
    let known = scene.records.keys().filter_map(|key| match key {
        Key::Member { account, login } if !others.contains(account) => Some(((account, login), false)),
        _ => None,
    });
    let staying = ours.iter().flat_map(|share| share.members.iter().map(|login| ((&share.account, login), true)));
    let all: BTreeMap<(&Name, &Name), bool> = known.chain(staying).collect();
    all.into_iter().map(|((account, login), stays)| target(scene, account, login, stays)).collect()
}

fn target(scene: &Scene, account: &Name, login: &Name, stays: bool) -> Target {
    let is_primary =
        scene.seen.people.get(login).is_some_and(|person| person.default_account.as_ref() == Some(account));
    let obstacle = match stays {
        true => (!scene.seen.accounts.contains_key(account)).then(Obstacle::not_there_yet),
        false => is_primary.then(|| {
            Obstacle::Refused(format!(
                "{account} is the primary group of {login}, who can submit to it until they are given another."
            ))
        }),
    };
    let observed = Value::present(scene.seats(account, login).is_some());
    let (account, login) = (account.clone(), login.clone());
    let key = Key::Member { account: account.clone(), login: login.clone() };
    let step = match stays {
        true => Step::AddMembers { account, logins: vec![login], qos: None },
        false => Step::RemoveMember { account, login },
    };
    let release = !stays && observed == Value::Absent;
    Target { obstacle, release, ..Target::new(key, Value::present(stays), observed, vec![step]) }
}
