//! The snapshot of a cluster's accounts, QOS and people, which pages read in place of the scheduler.

use std::collections::BTreeMap;

use itertools::Itertools;
use serde_json::{Value, json};
use sqlx::types::Json;
use sqlx::{PgExecutor, PgPool};

use crate::app::Cluster;
use crate::error::Result;
use crate::scheduler::{Account, Accounts, Person, Seat};
use crate::values::{Carrier, Name};

/// Writes what differs from `before`, which is what this last stored.
pub(super) async fn store(db: &PgPool, cluster: &Cluster, seen: &Accounts, before: &Accounts) -> Result<()> {
    if seen == before {
        return Ok(());
    }
    let accounts = seen.accounts.iter().filter(|(name, account)| before.accounts.get(*name) != Some(account));
    let qos = seen.qos.iter().map(|(name, limits)| json!([Carrier::qos_key(name), {"limits": limits, "members": {}}]));
    let all_carriers =
        seen.accounts.keys().map(Name::to_string).chain(seen.qos.keys().map(|name| Carrier::qos_key(name)));
    let people = seen.people.iter().filter(|(login, person)| before.people.get(*login) != Some(person));
    let full_rights = cluster.settings.own_login().is_some_and(|login| {
        login == Name::root() || seen.people.get(&login).is_some_and(|person| person.administrator)
    });
    sqlx::query!(
        "WITH gone AS (DELETE FROM seen_carriers WHERE cluster = $1 AND carrier NOT IN (SELECT unnest($3::text[]))),
              gone_people AS (DELETE FROM seen_people WHERE cluster = $1 AND login NOT IN (SELECT unnest($5::text[]))),
              people AS (INSERT INTO seen_people AS old SELECT $1, key, value FROM jsonb_each($4)
                         ON CONFLICT (cluster, login) DO UPDATE SET person = excluded.person WHERE old <> excluded),
              rights AS (UPDATE clusters SET full_rights = $6 WHERE name = $1 AND full_rights <> $6)
         INSERT INTO seen_carriers AS old (cluster, carrier, parent, limits, members)
         SELECT $1, row ->> 0, row -> 1 ->> 'parent', row -> 1 -> 'limits', row -> 1 -> 'members' FROM jsonb_array_elements($2) row
         ON CONFLICT (cluster, carrier) DO UPDATE SET parent = excluded.parent, limits = excluded.limits, members = excluded.members
         WHERE old <> excluded",
        cluster.name(),
        Value::from_iter(accounts.map(|account| json!(account)).chain(qos)),
        &all_carriers.collect_vec(),
        Json(BTreeMap::from_iter(people)) as _,
        seen.people.keys().map(|login| &**login).collect_vec() as _,
        full_rights,
    )
    .execute(db)
    .await?;
    Ok(())
}

/// Whether the scheduler has ever answered.
pub async fn is_read(db: impl PgExecutor<'_>, cluster: &str) -> Result<bool> {
    let read =
        sqlx::query!("SELECT FROM lanes WHERE cluster = $1 AND lane = 'accounts' AND read_at IS NOT NULL", cluster);
    Ok(read.fetch_optional(db).await?.is_some())
}

pub async fn people(db: impl PgExecutor<'_>, cluster: &str, logins: &[Name]) -> Result<BTreeMap<Name, Person>> {
    let rows = sqlx::query!(
        "SELECT p.login, p.person FROM unnest($2::text[]) wanted, LATERAL (SELECT * FROM seen_people WHERE cluster = $1 AND login = wanted OFFSET 0) p",
        cluster,
        logins as _
    );
    Ok(rows.fetch_all(db).await?.into_iter().map(|row| (row.login, row.person.0)).collect())
}

/// These accounts and QOS, and the accounts above them. With `logins`, other members are left out.
pub async fn carriers(
    db: impl PgExecutor<'_>,
    cluster: &str,
    keys: &[String],
    logins: Option<&[Name]>,
) -> Result<Accounts> {
    let rows = sqlx::query!(
        r#"WITH RECURSIVE wanted (key) AS (
               SELECT unnest($2::text[])
               UNION SELECT (SELECT parent FROM seen_carriers WHERE cluster = $1 AND carrier = key) FROM wanted)
           SELECT carrier, parent, limits,
                  CASE WHEN $3::text[] IS NULL THEN members
                       ELSE (SELECT coalesce(jsonb_object_agg(login, seats), '{}') FROM jsonb_each(members) m (login, seats) WHERE login IN (SELECT unnest($3)))
                  END AS "members!: Json<BTreeMap<Name, Vec<Seat>>>"
           FROM wanted, LATERAL (SELECT * FROM seen_carriers WHERE cluster = $1 AND carrier = key OFFSET 0) seen"#,
        cluster,
        keys,
        logins as _,
    );
    let (mut seen, name) = (Accounts::default(), |text: &str| Name::parse(text).ok());
    for row in rows.fetch_all(db).await? {
        match row.carrier.strip_prefix(&Carrier::qos_key("")) {
            Some(qos) => seen.qos.extend(name(qos).map(|qos| (qos, row.limits.0))),
            None => {
                let parent = row.parent.as_deref().and_then(name);
                let account = Account { parent, limits: row.limits.0, members: row.members.0 };
                seen.accounts.extend(name(&row.carrier).map(|name| (name, account)));
            }
        }
    }
    Ok(seen)
}
