//! The shares as the accounts lane sees them.

use std::collections::HashMap;

use itertools::Itertools;
use sqlx::PgConnection;
use sqlx::types::Json;

use crate::error::Result;
use crate::values::{Amounts, Budget, Hours, Name, ShareId, Time};

pub struct StandingShare {
    pub id: ShareId,
    pub parent_id: Option<ShareId>,
    pub account: Name,
    pub qos: Option<Name>,
    pub priority_factor: Option<f64>,
    pub fair_share: Option<i64>,
    pub ceiling: Json<Amounts>,
    pub per_member: Json<Amounts>,
    pub starts_at: Option<Time>,
    pub ends_at: Option<Time>,
    budget: Json<Budget>,
    spent: Option<Json<Hours>>,
    pub members_from_scheduler: bool,
    pub adopting: bool,
    /// Cluster logins. None before the share starts and after it ends.
    pub members: Vec<Name>,
}

impl StandingShare {
    pub fn is_in_term(&self, now: Time) -> bool {
        self.starts_at.is_none_or(|start| start <= now) && self.ends_at.is_none_or(|end| now < end)
    }

    /// Why it takes no new jobs, if it takes none.
    pub fn closure(&self, now: Time) -> Option<&'static str> {
        match () {
            () if self.starts_at.is_some_and(|start| now < start) => Some("The share has not started."),
            () if !self.is_in_term(now) => Some("The share has ended."),
            () if self.spent.is_some_and(|spent| self.budget.percent_spent(*spent) >= 100) => {
                Some("The share has spent its budget.")
            }
            () => None,
        }
    }
}

/// Some of the shares, with some of their members.
#[derive(Clone, Copy)]
pub struct Only<'a> {
    pub shares: &'a [ShareId],
    pub logins: &'a [Name],
}

pub async fn load(
    db: &mut PgConnection,
    cluster: &str,
    only: Option<Only<'_>>,
    now: Time,
) -> Result<Vec<StandingShare>> {
    let shares = sqlx::query_as!(
        StandingShare,
        r#"SELECT s.id, s.parent_id, s.account, s.qos, s.priority_factor, s.fair_share, s.ceiling, s.per_member, s.starts_at, s.ends_at,
                  s.budget, b.spent AS "spent?", s.members_from_scheduler, s.adopting,
                  ARRAY(SELECT u.cluster_login FROM share_members m JOIN users u ON u.id = m.user_id
                        WHERE m.share_id = s.id AND u.active AND ($3::text[] IS NULL OR u.cluster_login IN (SELECT unnest($3)))) AS "members!: Vec<Name>"
           FROM (SELECT * FROM shares WHERE id = ANY(coalesce($2, ARRAY(SELECT id FROM shares))) OFFSET 0) s
           LEFT JOIN budget_use b ON b.share_id = s.id WHERE s.cluster = $1 ORDER BY s.id"#,
        cluster,
        only.map(|only| only.shares) as _,
        only.map(|only| only.logins) as _,
    );
    let mut shares = shares.fetch_all(db).await?;
    for share in shares.iter_mut().filter(|share| !share.is_in_term(now) && !share.members_from_scheduler) {
        share.members.clear();
    }
    Ok(shares)
}

/// Each share followed by its ancestors. Parents come before their children.
pub fn chains(shares: &[StandingShare]) -> Vec<Vec<&StandingShare>> {
    let by_id: HashMap<ShareId, &StandingShare> = shares.iter().map(|share| (share.id, share)).collect();
    let chain =
        |share| std::iter::successors(Some(share), |share: &&StandingShare| by_id.get(&share.parent_id?).copied());
    shares.iter().map(|share| chain(share).take(shares.len()).collect_vec()).sorted_by_key(Vec::len).collect()
}
