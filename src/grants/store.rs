//! The loop's own tables: field records, lane health, and what was last seen of the accounts.

use std::collections::BTreeMap;

use serde_json::json;
use sqlx::types::Json;
use sqlx::{PgConnection, PgExecutor, PgPool};

use super::Lane;
use super::field::Key;
use super::record::{Record, Records};
use super::survey::View;
use crate::app::Cluster;
use crate::error::Result;
use crate::scheduler::{Account, Accounts, Facts, Seat};
use crate::values::{Carrier, Name};

/// A lane's records, which know what has yet to be saved.
pub struct Ledger<'a> {
    cluster: &'a str,
    lane: Lane,
    pub records: Records,
    saved: Records,
}

impl<'a> Ledger<'a> {
    pub async fn load(db: impl PgExecutor<'_>, cluster: &'a str, lane: Lane) -> Result<Self> {
        let rows =
            sqlx::query!("SELECT key, record FROM owned_fields WHERE cluster = $1 AND lane = $2", cluster, lane as _);
        let records: Records = rows.fetch_all(db).await?.into_iter().map(|row| (row.key.0, row.record.0)).collect();
        Ok(Self { cluster, lane, saved: records.clone(), records })
    }

    /// The records of one account, only to look at.
    pub async fn load_account(db: impl PgExecutor<'_>, cluster: &str, account: &str) -> Result<Records> {
        let rows = sqlx::query!(
            "SELECT key, record FROM owned_fields WHERE cluster = $1 AND key ->> 'account' = $2",
            cluster,
            account
        );
        Ok(rows.fetch_all(db).await?.into_iter().map(|row| (row.key.0, row.record.0)).collect())
    }

    /// Takes in what admins have chosen since the last look.
    pub async fn take_choices(&mut self, db: &mut PgConnection, now: crate::values::Time) -> Result<()> {
        let chosen = sqlx::query!(
            r#"UPDATE owned_fields f SET choice = NULL
               FROM (SELECT id, choice FROM owned_fields WHERE cluster = $1 AND lane = $2 AND choice IS NOT NULL FOR UPDATE) old
               WHERE f.id = old.id RETURNING f.key, old.choice AS "choice!""#,
            self.cluster,
            self.lane as _,
        );
        let chosen = chosen.fetch_all(&mut *db).await?;
        for row in &chosen {
            self.records.entry(row.key.0.clone()).and_modify(|record| record.choose(row.choice, now));
        }
        self.save(db, chosen.iter().map(|row| &row.key.0)).await
    }

    pub async fn save_all(&mut self, db: &mut PgConnection) -> Result<()> {
        let changed =
            self.records.iter().filter(|(key, record)| self.saved.get(key) != Some(record)).map(|(key, _)| key);
        let gone = self.saved.keys().filter(|key| !self.records.contains_key(key));
        let keys: Vec<Key> = changed.chain(gone).cloned().collect();
        self.save(db, keys.iter()).await
    }

    pub async fn save(&mut self, db: &mut PgConnection, keys: impl Iterator<Item = &Key>) -> Result<()> {
        let rows: Vec<(&Key, Option<&Record>)> = keys.map(|key| (key, self.records.get(key))).collect();
        if rows.is_empty() {
            return Ok(());
        }
        sqlx::query!(
            "WITH new AS (SELECT row -> 0 AS key, nullif(row -> 1, 'null') AS record FROM jsonb_array_elements($3) row),
                  gone AS (DELETE FROM owned_fields
                           WHERE cluster = $1 AND lane = $2 AND key IN (SELECT key FROM new WHERE record IS NULL))
             INSERT INTO owned_fields (cluster, lane, key, record) SELECT $1, $2, key, record FROM new WHERE record IS NOT NULL
             ON CONFLICT (cluster, lane, key) DO UPDATE SET record = excluded.record",
            self.cluster,
            self.lane as _,
            Json(&rows) as _,
        )
        .execute(db)
        .await?;
        for (key, record) in rows {
            match record {
                Some(record) => self.saved.insert(key.clone(), record.clone()),
                None => self.saved.remove(key),
            };
        }
        Ok(())
    }
}

pub async fn note_read(
    db: &mut PgConnection,
    cluster: &str,
    lane: Lane,
    view: &View,
    waiting: &[String],
) -> Result<()> {
    if !view.adopted.is_empty() {
        sqlx::query!("UPDATE shares SET adopting = false WHERE id = ANY($1)", &view.adopted as _)
            .execute(&mut *db)
            .await?;
    }
    sqlx::query!(
        "INSERT INTO lanes (cluster, lane, read_at, waiting_commands) VALUES ($1, $2, $3, $4)
         ON CONFLICT (cluster, lane) DO UPDATE SET read_at = $3, error = NULL, waiting_commands = $4",
        cluster,
        lane as _,
        view.now,
        waiting,
    )
    .execute(db)
    .await?;
    Ok(())
}

pub async fn note_outage(db: &mut PgConnection, cluster: &str, lane: Lane, error: &str) -> Result<()> {
    sqlx::query!(
        "INSERT INTO lanes (cluster, lane, error) VALUES ($1, $2, $3) ON CONFLICT (cluster, lane) DO UPDATE SET error = $3",
        cluster,
        lane as _,
        error,
    )
    .execute(db)
    .await?;
    Ok(())
}

pub async fn is_paused(db: impl PgExecutor<'_>, cluster: &str) -> Result<bool> {
    Ok(sqlx::query_scalar!("SELECT paused FROM clusters WHERE name = $1", cluster).fetch_one(db).await?)
}

/// `None` until the scheduler has answered once.
pub async fn facts(db: impl PgExecutor<'_>, cluster: &str) -> Result<Option<Facts>> {
    let facts = sqlx::query_scalar!("SELECT facts FROM clusters WHERE name = $1", cluster).fetch_one(db).await?;
    Ok(facts.map(|facts| facts.0))
}

pub async fn store_facts(db: impl PgExecutor<'_>, cluster: &str, facts: &Facts) -> Result<()> {
    sqlx::query!(
        "UPDATE clusters SET facts = $2 WHERE name = $1 AND facts IS DISTINCT FROM $2",
        cluster,
        Json(facts) as _
    )
    .execute(db)
    .await?;
    Ok(())
}

/// Writes what differs from `before`, which is what this last stored.
pub async fn store_accounts(db: &PgPool, cluster: &Cluster, seen: &Accounts, before: &Accounts) -> Result<()> {
    if seen == before {
        return Ok(());
    }
    let accounts = seen.accounts.iter().filter(|(name, account)| before.accounts.get(*name) != Some(account));
    let qos = seen.qos.iter().map(|(name, limits)| json!([Carrier::qos_key(name), {"limits": limits, "members": {}}]));
    let all: Vec<String> =
        seen.accounts.keys().map(Name::to_string).chain(seen.qos.keys().map(|name| Carrier::qos_key(name))).collect();
    let own = cluster.settings.own_login();
    let full_rights = own.is_some_and(|login| {
        login == Name::root() || seen.people.get(&login).is_some_and(|person| person.administrator)
    });
    sqlx::query!(
        "WITH gone AS (DELETE FROM seen_carriers WHERE cluster = $1 AND carrier NOT IN (SELECT unnest($3::text[]))),
              people AS (INSERT INTO seen_people SELECT $1, $4 WHERE $4::jsonb IS NOT NULL ON CONFLICT (cluster) DO UPDATE SET people = $4),
              rights AS (UPDATE clusters SET full_rights = $5 WHERE name = $1 AND full_rights <> $5)
         INSERT INTO seen_carriers (cluster, carrier, parent, limits, members)
         SELECT $1, row ->> 0, row -> 1 ->> 'parent', row -> 1 -> 'limits', row -> 1 -> 'members' FROM jsonb_array_elements($2) row
         ON CONFLICT (cluster, carrier) DO UPDATE SET parent = excluded.parent, limits = excluded.limits, members = excluded.members",
        cluster.name(),
        serde_json::Value::from_iter(accounts.map(|account| json!(account)).chain(qos)),
        &all,
        (seen.people != before.people || before.accounts.is_empty()).then_some(Json(&seen.people)) as _,
        full_rights,
    )
    .execute(db)
    .await?;
    Ok(())
}

/// The snapshot, or `None` until the scheduler has answered once.
pub async fn load_accounts(db: &mut PgConnection, cluster: &str) -> Result<Option<Accounts>> {
    let people = sqlx::query_scalar!("SELECT people FROM seen_people WHERE cluster = $1", cluster);
    let Some(Json(people)) = people.fetch_optional(&mut *db).await? else { return Ok(None) };
    Ok(Some(Accounts { people, ..load_carriers(db, cluster, &[]).await? }))
}

/// The snapshot's accounts and QOS, leaving out the members of `unseated`.
pub async fn load_carriers(db: &mut PgConnection, cluster: &str, unseated: &[Name]) -> Result<Accounts> {
    let rows = sqlx::query!(
        r#"SELECT carrier, parent, limits,
                  CASE WHEN carrier IN (SELECT unnest($2::text[])) THEN '{}' ELSE members END AS "members!: Json<BTreeMap<Name, Vec<Seat>>>"
           FROM seen_carriers WHERE cluster = $1"#,
        cluster,
        unseated as _,
    );
    let mut seen = Accounts::default();
    for row in rows.fetch_all(db).await? {
        let name = |text: &str| Name::parse(text).ok();
        match row.carrier.strip_prefix(&Carrier::qos_key("")) {
            Some(qos) => seen.qos.extend(name(qos).map(|qos| (qos, row.limits.0))),
            None => {
                let account = Account {
                    parent: row.parent.as_deref().and_then(name),
                    limits: row.limits.0,
                    members: row.members.0,
                };
                seen.accounts.extend(name(&row.carrier).map(|name| (name, account)));
            }
        }
    }
    Ok(seen)
}
