//! A grant as pages and the loop see it.

use serde::Serialize;
use sqlx::PgConnection;
use sqlx::types::Json;

use crate::error::Result;
use crate::values::{Ask, Kind, Name, RequestId, Time, Window};

/// Whether the scheduler shows what it should for a grant: the grant itself or, once that has ended, its absence.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, sqlx::Type)]
#[serde(rename_all = "snake_case")]
#[sqlx(type_name = "grant_sync", rename_all = "snake_case")]
pub enum SyncState {
    Pending,
    Applied,
    Failing,
    Drifted,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum GrantState {
    Scheduled,
    Active,
    Ended,
}

/// A grant's standing at one moment.
#[derive(Clone, Copy, Debug)]
pub struct Grant {
    pub state: GrantState,
    pub sync: SyncState,
    /// Cut short if it was ended early.
    pub window: Window,
    pub ended_early: bool,
}

impl Grant {
    pub fn at(now: Time, kind: Kind, granted: Window, ended_at: Option<Time>, sync: SyncState, settled: bool) -> Self {
        let state = match now {
            _ if ended_at.is_some() || settled && kind != Kind::Allocation || now >= granted.ends_at => {
                GrantState::Ended
            }
            _ if now < granted.starts_at => GrantState::Scheduled,
            _ => GrantState::Active,
        };
        // What was read back was the grant, not yet its take-back.
        let stale = state == GrantState::Ended && !settled && sync != SyncState::Failing;
        let ends_at = ended_at.unwrap_or(granted.ends_at);
        let window = Window { starts_at: granted.starts_at.min(ends_at), ends_at };
        Self { state, sync: if stale { SyncState::Pending } else { sync }, window, ended_early: ended_at.is_some() }
    }
}

/// A grant whose take-back has not been read back yet.
#[derive(Clone, Debug)]
pub struct LiveGrant {
    pub id: RequestId,
    pub version: i32,
    pub is_linked: bool,
    pub share: Name,
    pub account: Name,
    pub qos: Option<Name>,
    /// This and `users` are cluster logins.
    pub owner: Name,
    /// Those named in a reservation who are still in the share.
    pub users: Vec<Name>,
    pub ask: Json<Ask>,
    pub starts_at: Time,
    pub ends_at: Time,
    pub ended_at: Option<Time>,
    pub sync: SyncState,
    pub detail: String,
    pub retry_at: Option<Time>,
    pub alerted: bool,
}

impl LiveGrant {
    pub fn window(&self) -> Window {
        Window { starts_at: self.starts_at, ends_at: self.ends_at }
    }

    pub fn state(&self, now: Time) -> GrantState {
        Grant::at(now, self.ask.kind(), self.window(), self.ended_at, self.sync, false).state
    }
}

pub async fn load(db: &mut PgConnection, cluster: &str, lane: super::Lane) -> Result<Vec<LiveGrant>> {
    let kinds: Vec<Kind> = Kind::ALL.into_iter().filter(|kind| super::Lane::of(*kind) == lane).collect();
    Ok(sqlx::query_as!(
        LiveGrant,
        r#"SELECT g.request_id AS id, g.version, g.linked_to IS NOT NULL AS "is_linked!", s.name AS share, s.account, s.qos, o.cluster_login AS owner, g.ask,
                  g.starts_at, g.ends_at, g.ended_at, g.sync, g.detail, g.retry_at, g.alerted,
                  ARRAY(SELECT u.cluster_login FROM jsonb_array_elements_text(g.ask -> 'users') named
                        JOIN users u ON u.login = named AND u.active
                        JOIN share_members m ON m.user_id = u.id AND m.share_id = s.id ORDER BY 1) AS "users!: Vec<Name>"
           FROM grants g JOIN shares s ON s.id = g.share_id JOIN users o ON o.id = g.owner_id
           WHERE g.cluster = $1 AND g.kind = ANY($2) AND g.settled_at IS NULL ORDER BY g.request_id"#,
        cluster,
        kinds as _,
    )
    .fetch_all(db)
    .await?)
}
