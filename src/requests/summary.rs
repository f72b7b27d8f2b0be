//! What a list shows of a request. It is far less to read than the whole.

use sqlx::PgConnection;

use super::Request;
use super::request;
use crate::error::Result;
use crate::grants::Grant;
use crate::values::{Kind, Office, RequestId, RequestState, Time, Window};

pub struct Summary {
    pub id: RequestId,
    pub kind: Kind,
    pub state: RequestState,
    pub revision: i32,
    pub step: usize,
    pub title: String,
    /// Its beginning, while it waits for a decision.
    pub reason: Option<String>,
    pub share: String,
    pub owner: String,
    pub created_at: Time,
    pub starts_at: Option<Time>,
    pub waits_on: Option<Office>,
    pub grant: Option<Grant>,
    pub is_degraded: bool,
    pub used_percent: Option<f64>,
}

impl Summary {
    pub fn standing(&self) -> &'static str {
        standing(self.state, self.waits_on.as_ref())
    }
}

/// A state in words, naming who is awaited.
fn standing(state: RequestState, waits_on: Option<&Office>) -> &'static str {
    match waits_on {
        Some(Office::ItAdmin(_)) => "Awaiting IT admin",
        Some(Office::Committee(_)) => "Awaiting committee",
        _ => state.label(),
    }
}

impl Request {
    pub fn standing(&self) -> &'static str {
        standing(self.state, self.waits_on())
    }
    pub fn summary(&self) -> Summary {
        let grant = self.grant.as_ref();
        Summary {
            id: self.id,
            kind: self.kind,
            state: self.state,
            revision: self.revision,
            step: self.step,
            title: self.title.clone(),
            reason: None,
            share: self.share.name.to_string(),
            owner: self.owner.name.clone(),
            created_at: self.created_at,
            starts_at: self.terms().and_then(|terms| terms.starts_at),
            waits_on: self.waits_on().cloned(),
            grant: grant.map(|grant| grant.status),
            is_degraded: grant.is_some_and(|grant| grant.is_degraded),
            used_percent: grant.and_then(|grant| grant.used_percent),
        }
    }
}

/// What a list can be made of.
pub trait Listed: Sized {
    /// In the order of `ids`. The caller has checked who may see them.
    fn load(db: &mut PgConnection, ids: &[RequestId], now: Time) -> impl Future<Output = Result<Vec<Self>>> + Send;
}

impl Listed for Request {
    async fn load(db: &mut PgConnection, ids: &[RequestId], now: Time) -> Result<Vec<Self>> {
        request::load(db, ids, now).await
    }
}

impl Listed for Summary {
    async fn load(db: &mut PgConnection, ids: &[RequestId], now: Time) -> Result<Vec<Self>> {
        if ids.is_empty() {
            return Ok(Vec::new());
        }
        let rows = sqlx::query!(
            r#"SELECT r.id, r.kind, r.state, r.revision, r.step, r.title, r.created_at, r.starts_at AS asked_start,
                      CASE WHEN r.state IN ('awaiting_supervisor', 'awaiting_admin') THEN left(r.reason, 500) END AS reason,
                      CASE WHEN r.state IN ('awaiting_supervisor', 'awaiting_admin') THEN r.waits_on END AS waits_on,
                      coalesce(s.name, r.new_share) AS "share!", o.name AS owner,
                      coalesce(b.next_start, g.starts_at) AS starts_at, coalesce(b.next_end, g.ends_at) AS ends_at,
                      g.ended_at, g.settled_at IS NOT NULL AS "is_settled!", g.sync AS "sync?", b.is_degraded, b.used_percent
               FROM unnest($1::bigint[]) WITH ORDINALITY wanted (id, place) JOIN requests r USING (id)
               LEFT JOIN shares s ON s.id = r.share_id JOIN users o ON o.id = r.owner_id LEFT JOIN grants g ON g.request_id = r.id
               LEFT JOIN next_booking(g.request_id, g.kind, $2) b ON true
               ORDER BY place"#,
            ids as _,
            now,
        );
        let summaries = rows.fetch_all(db).await?.into_iter().map(|row| {
            let window = row.starts_at.zip(row.ends_at).map(|(starts_at, ends_at)| Window { starts_at, ends_at });
            Self {
                id: row.id,
                kind: row.kind,
                state: row.state,
                revision: row.revision,
                step: row.step as usize,
                title: row.title,
                reason: row.reason,
                share: row.share,
                owner: row.owner,
                created_at: row.created_at,
                starts_at: row.asked_start,
                waits_on: row.waits_on.as_deref().map(Office::parse),
                grant: window
                    .zip(row.sync)
                    .map(|(window, sync)| Grant::at(now, row.kind, window, row.ended_at, sync, row.is_settled)),
                is_degraded: row.is_degraded == Some(true),
                used_percent: row.used_percent,
            }
        });
        Ok(summaries.collect())
    }
}
