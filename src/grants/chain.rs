//! The limits that bind one person in one share: their own, the share's, and those of every account above it.

use std::collections::BTreeMap;

use sqlx::PgConnection;
use sqlx::types::Json;

use super::field::Key;
use super::limits::Place;
use crate::error::Result;
use crate::scheduler::{AccountLimits, Seat};
use crate::values::{Amounts, Ask, Name, RequestId, Resource, Scope, Time, Window};

/// One set of limits, and the exceptions on it that have not ended.
#[derive(Clone, Default)]
pub struct Limits {
    /// The share's name, or the account's if it is no share.
    pub name: String,
    /// What holds with no exception.
    pub standing: Amounts,
    /// What the scheduler last showed.
    pub in_force: Amounts,
    pub raises: Vec<Raise>,
}

#[derive(Clone)]
pub struct Raise {
    /// `None` while it is only asked for.
    pub request: Option<RequestId>,
    pub amounts: Amounts,
    pub window: Window,
}

impl Limits {
    /// The limit at `time`: the highest wins, and none is made where there was none.
    pub fn at(&self, resource: &Resource, time: Time) -> Option<u64> {
        let live = self.raises.iter().filter(|raise| raise.window.contains(time));
        Some(live.filter_map(|raise| raise.amounts.get(resource)).fold(self.standing.get(resource)?, u64::max))
    }

    pub fn lowest(&self, resource: &Resource, window: Window) -> Option<u64> {
        let drops = self.raises.iter().map(|raise| raise.window.ends_at).filter(|end| window.contains(*end));
        drops.chain([window.starts_at]).filter_map(|time| self.at(resource, time)).min()
    }
}

pub struct Chain {
    pub member: Limits,
    /// The share's own first, then its ancestors'.
    pub ceilings: Vec<Limits>,
    account: Name,
    login: Name,
    seats: Vec<Seat>,
    /// The member's job limit is the account's, so putting it back means clearing it.
    pub(super) inherits_jobs: bool,
}

impl Chain {
    pub fn limits(&self, scope: Scope) -> &Limits {
        match scope {
            Scope::Ceiling => &self.ceilings[0],
            Scope::PerMember => &self.member,
        }
    }

    /// The lowest ceiling above `scope`, over all of `window`.
    pub fn bound_above(&self, scope: Scope, resource: &Resource, window: Window) -> Option<(&str, u64)> {
        let above = self.ceilings.iter().skip(usize::from(scope == Scope::Ceiling));
        above
            .filter_map(|limits| Some((limits.name.as_str(), limits.lowest(resource, window)?)))
            .min_by_key(|(_, limit)| *limit)
    }

    pub(super) fn places(&self, scope: Scope) -> Vec<Place> {
        let place =
            |login: Option<&Name>, partition| Place { account: self.account.clone(), login: login.cloned(), partition };
        match scope {
            Scope::Ceiling => vec![place(None, None)],
            Scope::PerMember if self.seats.is_empty() => vec![place(Some(&self.login), None)],
            Scope::PerMember => {
                self.seats.iter().map(|seat| place(Some(&self.login), seat.partition.clone())).collect()
            }
        }
    }

    /// `login` is a cluster login.
    pub async fn load(db: &mut PgConnection, cluster: &str, account: &Name, login: &Name, now: Time) -> Result<Self> {
        let links = sqlx::query!(
            r#"WITH RECURSIVE chain (account, depth) AS (
                   VALUES ($2::text, 0) UNION ALL
                   SELECT coalesce((SELECT p.account FROM shares s JOIN shares p ON p.id = s.parent_id
                                    WHERE s.cluster = $1 AND s.account = c.account),
                                   (SELECT parent FROM seen_accounts WHERE cluster = $1 AND account = c.account)), depth + 1
                   FROM chain c WHERE account IS NOT NULL AND depth < 64)
               SELECT c.account AS "account!", s.name AS "share?", s.ceiling AS "ceiling?", s.per_member AS "per_member?",
                      a.limits AS "seen?", a.members -> $3 AS "seats: Json<Vec<Seat>>"
               FROM chain c
               LEFT JOIN LATERAL (SELECT * FROM shares WHERE cluster = $1 AND account = c.account LIMIT 1) s ON true
               LEFT JOIN LATERAL (SELECT * FROM seen_accounts WHERE cluster = $1 AND account = c.account LIMIT 1) a ON true
               WHERE c.account IS NOT NULL ORDER BY c.depth"#,
            cluster,
            &**account,
            &**login,
        );
        let links = links.fetch_all(&mut *db).await?;
        let accounts: Vec<String> = links.iter().map(|link| link.account.clone()).collect();

        let seats = links[0].seats.clone().map(|seats| seats.0).unwrap_or_default();
        let own = seats.iter().min_by_key(|seat| &seat.partition).map(|seat| seat.limits.clone()).unwrap_or_default();
        let mut member = Limits { name: login.to_string(), standing: own.clone(), in_force: own, raises: Vec::new() };
        let mut ceilings = BTreeMap::<&str, Limits>::new();
        for link in &links {
            let AccountLimits { ceiling, .. } = link.seen.clone().map(|seen| seen.0).unwrap_or_default();
            let name = link.share.as_deref().unwrap_or(&link.account).to_owned();
            ceilings.insert(
                &link.account,
                Limits { name, standing: ceiling.clone(), in_force: ceiling, raises: Vec::new() },
            );
        }

        // Where an exception is in force on a field that no share sets, the standing value is the adopted one.
        let owned = sqlx::query!(
            "SELECT key, record FROM owned_fields WHERE cluster = $1 AND key ->> 'account' = ANY($2)
               AND key ->> 'field' = 'limit' AND (key ->> 'login' IS NULL OR key ->> 'login' = $3 AND key ->> 'account' = $2[1])",
            cluster,
            &accounts,
            &**login,
        );
        for field in owned.fetch_all(&mut *db).await? {
            let (Key::Limit { account, login, resource, .. }, Some(standing)) = (field.key.0, field.record.0.standing)
            else {
                continue;
            };
            let Some(limits) = (if login.is_some() { Some(&mut member) } else { ceilings.get_mut(&*account) }) else {
                continue;
            };
            limits.standing.0.remove(&resource);
            limits.standing.0.extend(standing.value.amount().map(|amount| (resource, amount)));
        }
        for link in &links {
            let set = link.ceiling.iter().flat_map(|set| set.0.0.clone());
            ceilings.entry(&link.account).and_modify(|limits| limits.standing.0.extend(set));
        }
        member.standing.0.extend(links[0].per_member.iter().flat_map(|set| set.0.0.clone()));
        let inherits_jobs = member.standing.get(&Resource::Jobs).is_none();
        if let Some(jobs) = links.iter().find_map(|link| link.seen.as_ref()?.jobs_per_member) {
            member.standing.0.entry(Resource::Jobs).or_insert(jobs);
            member.in_force.0.entry(Resource::Jobs).or_insert(jobs);
        }

        let exceptions = sqlx::query!(
            "SELECT g.request_id, s.account, o.cluster_login, g.ask, g.starts_at, g.ends_at
             FROM grants g JOIN shares s ON s.id = g.share_id JOIN users o ON o.id = g.owner_id
             WHERE s.cluster = $1 AND s.account = ANY($2) AND g.kind = 'exception' AND g.ends_at > $3 AND g.ended_at IS NULL
             ORDER BY g.starts_at",
            cluster,
            &accounts,
            now,
        );
        for grant in exceptions.fetch_all(db).await? {
            let Ask::Exception { scope, amounts } = grant.ask.0 else { continue };
            let limits = match scope {
                Scope::Ceiling => ceilings.get_mut(&*grant.account),
                Scope::PerMember => {
                    Some(&mut member).filter(|_| grant.account == *account && grant.cluster_login == *login)
                }
            };
            let window = Window { starts_at: grant.starts_at, ends_at: grant.ends_at };
            limits.into_iter().for_each(|limits| {
                limits.raises.push(Raise { request: Some(grant.request_id), amounts: amounts.clone(), window })
            });
        }
        let ceilings = accounts.iter().filter_map(|account| ceilings.remove(account.as_str())).collect();
        Ok(Self { member, ceilings, account: account.clone(), login: login.clone(), seats, inherits_jobs })
    }
}
