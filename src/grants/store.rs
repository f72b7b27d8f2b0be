//! The loop's own tables: field records, lane health, and what was last seen of the accounts.

use serde_json::json;
use sqlx::types::Json;
use sqlx::{PgConnection, PgExecutor};

use super::Lane;
use super::field::Key;
use super::record::{Record, Records};
use crate::error::Result;
use crate::scheduler::{Accounts, Facts};
use crate::values::Time;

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

    /// Takes in what admins have chosen since the last look.
    pub async fn take_choices(&mut self, db: &mut PgConnection) -> Result<()> {
        let chosen = sqlx::query!(
            r#"UPDATE owned_fields f SET choice = NULL
               FROM (SELECT id, choice FROM owned_fields WHERE cluster = $1 AND lane = $2 AND choice IS NOT NULL FOR UPDATE) old
               WHERE f.id = old.id RETURNING f.key, old.choice AS "choice!""#,
            self.cluster,
            self.lane as _,
        );
        let chosen = chosen.fetch_all(&mut *db).await?;
        for row in &chosen {
            self.records.entry(row.key.0.clone()).and_modify(|record| record.choose(row.choice));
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

pub async fn note_read(db: &mut PgConnection, cluster: &str, lane: Lane, now: Time, waiting: &[String]) -> Result<()> {
    sqlx::query!(
        "INSERT INTO lanes (cluster, lane, read_at, waiting_commands) VALUES ($1, $2, $3, $4)
         ON CONFLICT (cluster, lane) DO UPDATE SET read_at = $3, error = NULL, waiting_commands = $4",
        cluster,
        lane as _,
        now,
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

/// Writes the accounts that differ from `before`, which is what this last stored.
pub async fn store_accounts(db: impl PgExecutor<'_>, cluster: &str, seen: &Accounts, before: &Accounts) -> Result<()> {
    if seen.accounts == before.accounts {
        return Ok(());
    }
    let changed = seen.accounts.iter().filter(|(name, account)| before.accounts.get(*name) != Some(account));
    sqlx::query!(
        "WITH gone AS (DELETE FROM seen_accounts WHERE cluster = $1 AND account NOT IN (SELECT unnest($3::text[])))
         INSERT INTO seen_accounts (cluster, account, parent, limits, members)
         SELECT $1, row ->> 0, row -> 1 ->> 'parent', row -> 1 -> 'limits', row -> 1 -> 'members' FROM jsonb_array_elements($2) row
         ON CONFLICT (cluster, account) DO UPDATE
         SET parent = excluded.parent, limits = excluded.limits, members = excluded.members",
        cluster,
        json!(changed.collect::<Vec<_>>()),
        seen.accounts.keys().map(|name| &**name).collect::<Vec<&str>>() as _,
    )
    .execute(db)
    .await?;
    Ok(())
}
