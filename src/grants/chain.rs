//! The limits that bind one person in one share: their own, the share's, and those of every account above it.

use sqlx::PgConnection;
use sqlx::types::Json;

use super::field::Key;
use super::limits::Place;
use crate::error::Result;
use crate::scheduler::Seat;
use crate::values::{Amounts, Ask, Carrier, GroupId, Name, RequestId, Resource, Scope, Time, Window};

/// One set of limits, and the exceptions on it that have not ended.
#[derive(Clone, Default)]
pub struct Limits {
    /// The share's name, or the account's if it is no share.
    pub name: String,
    pub share: Option<LimitedShare>,
    /// What holds with no exception.
    pub standing: Amounts,
    /// What the scheduler last showed.
    pub in_force: Amounts,
    pub raises: Vec<Raise>,
    /// The standing limits that are not its own, so that putting one back means clearing it.
    pub(super) inherited: Vec<Resource>,
}

#[derive(Clone)]
pub struct LimitedShare {
    pub name: Name,
    /// Its id and name.
    pub group: (GroupId, String),
    pub carrier: Carrier,
    pub starts_at: Option<Time>,
    pub ends_at: Option<Time>,
}

#[derive(Clone)]
pub struct Raise {
    /// `None` while it is only asked for.
    pub request: Option<RequestId>,
    pub amounts: Amounts,
    pub window: Window,
}

impl Limits {
    fn inherit(&mut self, defaults: &Amounts) {
        for (resource, limit) in defaults.iter() {
            self.in_force.0.entry(resource.clone()).or_insert(limit);
            if self.standing.get(resource).is_none() {
                self.standing.0.insert(resource.clone(), limit);
                self.inherited.push(resource.clone());
            }
        }
    }

    pub fn raised_by(&self, raise: Raise) -> Self {
        Self { raises: self.raises.iter().cloned().chain([raise]).collect(), ..self.clone() }
    }

    /// The limit at `time`: the highest wins, and none is made where there was none.
    pub fn at(&self, resource: &Resource, time: Time) -> Option<u64> {
        let live = self.raises.iter().filter(|raise| raise.window.contains(time));
        Some(live.filter_map(|raise| raise.amounts.get(resource)).fold(self.standing.get(resource)?, u64::max))
    }

    pub fn lowest(&self, resource: &Resource, window: Window) -> Option<u64> {
        let drops = self.raises.iter().map(|raise| raise.window.ends_at).filter(|end| window.contains(*end));
        drops.chain([window.starts_at]).filter_map(|time| self.at(resource, time)).min()
    }

    /// The part of `wanted` that these limits would stop at some time in `window`.
    pub fn short_of(&self, wanted: &Amounts, window: Window) -> Amounts {
        let stopped = wanted
            .iter()
            .filter(|(resource, amount)| self.lowest(resource, window).is_some_and(|limit| limit < *amount));
        stopped.map(|(resource, amount)| (resource.clone(), amount)).collect()
    }
}

pub struct Chain {
    pub member: Limits,
    /// The share's own first, then its ancestors'.
    pub ceilings: Vec<Limits>,
    pub(super) member_places: Vec<Place>,
}

/// Whose chain to load.
pub struct Whose<'a> {
    pub cluster: &'a str,
    pub carrier: &'a Carrier,
    /// A cluster login.
    pub login: &'a Name,
    /// Leaves out this request's own exceptions.
    pub except: Option<RequestId>,
}

impl Chain {
    pub fn limits(&self, scope: Scope) -> &Limits {
        match scope {
            Scope::Ceiling => &self.ceilings[0],
            Scope::PerMember => &self.member,
        }
    }

    /// The ceilings above `scope`, nearest first.
    pub fn above(&self, scope: Scope) -> &[Limits] {
        &self.ceilings[usize::from(scope == Scope::Ceiling)..]
    }

    pub async fn load(db: &mut PgConnection, whose: Whose<'_>, now: Time) -> Result<Self> {
        let Whose { cluster, carrier, login, except } = whose;
        let links = sqlx::query!(
            r#"WITH RECURSIVE chain (carrier, depth) AS (
                   VALUES ($2::text, 0) UNION ALL
                   SELECT coalesce((SELECT p.carrier FROM shares s JOIN shares p ON p.id = s.parent_id
                                    WHERE s.cluster = $1 AND s.carrier = c.carrier),
                                   (SELECT parent FROM seen_carriers WHERE cluster = $1 AND carrier = c.carrier)), depth + 1
                   FROM chain c WHERE carrier IS NOT NULL AND depth < 64)
               SELECT c.carrier AS "carrier!", s.name AS "share?", s.group_id AS "group?", (SELECT name FROM groups WHERE id = s.group_id) AS group_name, s.account AS "account?", s.qos, s.starts_at, s.ends_at,
                      s.ceiling AS "ceiling?", s.per_member AS "per_member?", a.limits AS "seen?", a.members -> $3 AS "seats: Json<Vec<Seat>>"
               FROM chain c
               LEFT JOIN LATERAL (SELECT * FROM shares WHERE cluster = $1 AND carrier = c.carrier LIMIT 1) s ON true
               LEFT JOIN LATERAL (SELECT * FROM seen_carriers WHERE cluster = $1 AND carrier = c.carrier LIMIT 1) a ON true
               WHERE c.carrier IS NOT NULL ORDER BY c.depth"#,
            cluster,
            carrier.key(),
            &**login,
        );
        let links = links.fetch_all(&mut *db).await?;
        let carriers: Vec<String> = links.iter().map(|link| link.carrier.clone()).collect();
        let position = |key: &str| carriers.iter().position(|carrier| carrier == key);
        let accounts = &links[usize::from(carrier.qos.is_some())..];
        let seats = accounts.first().and_then(|link| link.seats.clone()).map(|seats| seats.0).unwrap_or_default();

        let limits = links.iter().map(|link| {
            let in_force = link.seen.as_ref().map(|seen| seen.ceiling.clone()).unwrap_or_default();
            let share = link.share.clone().zip(link.group.zip(link.group_name.clone())).zip(link.account.clone()).map(
                |((name, group), account)| {
                    let carrier = Carrier { account, qos: link.qos.clone() };
                    LimitedShare { name, group, carrier, starts_at: link.starts_at, ends_at: link.ends_at }
                },
            );
            let name = link.share.as_deref().unwrap_or(&link.carrier).to_owned();
            Limits { name, share, standing: in_force.clone(), in_force, ..Limits::default() }
        });
        let mut ceilings: Vec<Limits> = limits.collect();
        let own = seats.iter().min_by_key(|seat| &seat.partition).map(|seat| seat.limits.clone()).unwrap_or_default();
        let mut member = Limits { standing: own.clone(), in_force: own, ..ceilings[0].clone() };

        let member_places = Place::of_member(&carrier.account, login, &seats);
        // Where an exception is in force on a field that no share sets, the standing value is the adopted one.
        let owned = sqlx::query!(
            "SELECT key, record FROM owned_fields WHERE cluster = $1 AND key ->> 'account' = ANY($2)
             AND key ->> 'field' = 'limit' AND (key ->> 'login' IS NULL OR key ->> 'login' = $3 AND key ->> 'account' = $4)",
            cluster,
            &carriers,
            &**login,
            &*member_places[0].account,
        );
        for field in owned.fetch_all(&mut *db).await? {
            let (Key::Limit { account, qos, login, resource, .. }, Some(standing)) =
                (field.key.0, field.record.0.standing)
            else {
                continue;
            };
            let ceiling = position(&Carrier { account, qos }.key()).map(|index| &mut ceilings[index]);
            let Some(limits) = (if login.is_some() { Some(&mut member) } else { ceiling }) else { continue };
            limits.standing.0.remove(&resource);
            limits.standing.0.extend(standing.value.amount().map(|amount| (resource, amount)));
        }
        for (limits, link) in ceilings.iter_mut().zip(&links) {
            limits.standing.0.extend(link.ceiling.iter().flat_map(|set| set.0.0.clone()));
            link.seen.iter().for_each(|seen| limits.inherit(&seen.default_ceiling));
        }
        // A limit that is the person's follows from all of their shares, as the loop has worked out.
        let is_person_wide = seats.iter().any(|seat| seat.is_person_wide);
        member
            .standing
            .0
            .extend(links[0].per_member.iter().filter(|_| !is_person_wide).flat_map(|set| set.0.0.clone()));
        accounts.iter().filter_map(|link| link.seen.as_ref()).for_each(|seen| member.inherit(&seen.per_member));

        let exceptions = sqlx::query!(
            "WITH near AS MATERIALIZED (
                 SELECT g.request_id FROM unnest($2::text[]) wanted,
                     LATERAL (SELECT id FROM shares WHERE cluster = $1 AND carrier = wanted OFFSET 0) s,
                     LATERAL (SELECT request_id FROM grants WHERE share_id = s.id AND ends_at > $3 OFFSET 0) g
                 UNION SELECT g.request_id FROM users o,
                     LATERAL (SELECT request_id FROM grants WHERE owner_id = o.id AND settled_at IS NULL OFFSET 0) g
                 WHERE o.cluster_login = $5)
             SELECT g.request_id, s.carrier, o.cluster_login, g.ask, g.starts_at, g.ends_at
             FROM near, LATERAL (SELECT * FROM grants WHERE request_id = near.request_id OFFSET 0) g
             JOIN shares s ON s.id = g.share_id JOIN users o ON o.id = g.owner_id
             WHERE g.cluster = $1 AND g.kind = 'exception' AND g.settled_at IS NULL AND g.ends_at > $3 AND g.ended_at IS NULL
                 AND $4 NOT IN (g.request_id, coalesce(g.linked_to, g.request_id)) ORDER BY g.starts_at",
            cluster,
            &carriers,
            now,
            except.map_or(0, |id| id.0),
            is_person_wide.then_some(&**login),
        );
        for grant in exceptions.fetch_all(db).await? {
            let Ask::Exception { scope, amounts } = grant.ask.0 else { continue };
            let limits = match (scope, position(&grant.carrier)) {
                (Scope::Ceiling, Some(index)) => &mut ceilings[index],
                (Scope::PerMember, index) if (index == Some(0) || is_person_wide) && grant.cluster_login == *login => {
                    &mut member
                }
                _ => continue,
            };
            let window = Window { starts_at: grant.starts_at, ends_at: grant.ends_at };
            limits.raises.push(Raise { request: Some(grant.request_id), amounts, window });
        }

        Ok(Self { member, ceilings, member_places })
    }
}
