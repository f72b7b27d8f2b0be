//! The accounts above a job's own, and the group that it counts for.

use std::collections::{BTreeMap, HashMap};

use sqlx::PgConnection;

use crate::error::Result;
use crate::values::{Carrier, GroupId};

/// Each account's parent.
pub async fn parents(db: &mut PgConnection, cluster: &str) -> Result<BTreeMap<String, String>> {
    let rows = sqlx::query!(
        r#"SELECT carrier, parent AS "parent!" FROM seen_carriers WHERE cluster = $1 AND parent IS NOT NULL"#,
        cluster
    );
    Ok(rows.fetch_all(db).await?.into_iter().map(|row| (row.carrier, row.parent)).collect())
}

/// `account` and its ancestors.
pub fn accounts_above<'a>(account: &'a str, parents: &'a BTreeMap<String, String>) -> impl Iterator<Item = &'a str> {
    std::iter::successors(Some(account), |account| parents.get(*account).map(String::as_str)).take(parents.len() + 1)
}

pub struct Lineage {
    pub parents: BTreeMap<String, String>,
    /// By carrier: the share's account and its group.
    shares: HashMap<String, (String, GroupId)>,
}

impl Lineage {
    pub async fn load(db: &mut PgConnection, cluster: &str) -> Result<Self> {
        let shares = sqlx::query!("SELECT carrier, account, group_id FROM shares WHERE cluster = $1", cluster)
            .fetch_all(&mut *db)
            .await?;
        let shares =
            shares.into_iter().map(|share| (share.carrier, (share.account.to_string(), share.group_id))).collect();
        Ok(Self { shares, parents: parents(db, cluster).await? })
    }

    /// That of the nearest share.
    pub fn group(&self, account: &str, qos: &str) -> Option<GroupId> {
        let by_qos = self.shares.get(&Carrier::qos_key(qos)).filter(|(own, _)| own == account);
        by_qos
            .or_else(|| accounts_above(account, &self.parents).find_map(|account| self.shares.get(account)))
            .map(|(_, group)| *group)
    }
}
