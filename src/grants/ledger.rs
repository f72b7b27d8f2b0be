//! The stored records of the fields that a lane owns.

use sqlx::types::Json;
use sqlx::{PgConnection, PgExecutor};

use super::Lane;
use super::field::Key;
use super::record::{Record, Records};
use crate::error::Result;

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
