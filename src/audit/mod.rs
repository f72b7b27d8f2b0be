//! The audit trail, which only grows. A request's timeline is its part of the trail.

use std::collections::BTreeSet;

use serde::Serialize;
use sqlx::{PgConnection, PgPool};

use crate::access::Actor;
use crate::db;
use crate::error::{Error, Result};
use crate::values::{Listing, PAGE_SIZE, RequestId, Search, Time, UserId, searchable};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, sqlx::Type)]
#[serde(rename_all = "snake_case")]
#[sqlx(type_name = "audit_kind", rename_all = "snake_case")]
pub enum EntryKind {
    Change,
    /// A new revision of a request.
    Edit,
    Decision,
    Comment,
    /// A command sent to a scheduler; the note is its text.
    Command,
    /// What a scheduler was then seen to hold.
    Outcome,
}

/// An entry about to be written. `summary` continues the actor's name: "approved it".
#[derive(Clone)]
pub struct Entry {
    kind: EntryKind,
    actor: Option<UserId>,
    request: Option<RequestId>,
    revision: Option<i32>,
    summary: String,
    note: String,
    /// The actor's login and name, for searching.
    signature: String,
}

impl Entry {
    /// Something that Berth did by itself.
    pub fn new(kind: EntryKind, summary: impl Into<String>) -> Self {
        Self {
            kind,
            actor: None,
            request: None,
            revision: None,
            summary: summary.into(),
            note: String::new(),
            signature: "Berth".into(),
        }
    }

    /// A person's change to users, groups, shares or settings.
    pub fn change(actor: &Actor, summary: impl Into<String>) -> Self {
        Self::new(EntryKind::Change, summary).by(actor)
    }

    /// With `None`, it stays Berth's own.
    pub fn by<'a>(self, actor: impl Into<Option<&'a Actor>>) -> Self {
        let Some(actor) = actor.into() else { return self };
        Self { actor: actor.user_id(), signature: format!("{} {}", actor.login, actor.name), ..self }
    }

    pub fn on(self, request: impl Into<Option<RequestId>>) -> Self {
        Self { request: request.into(), ..self }
    }

    pub fn making_revision(self, revision: i32) -> Self {
        Self { revision: Some(revision), ..self }
    }

    pub fn note(self, note: impl Into<String>) -> Self {
        Self { note: note.into(), ..self }
    }

    /// Once on each request, or once on none.
    pub async fn write_on_each(self, db: &mut PgConnection, now: Time, requests: &BTreeSet<RequestId>) -> Result<()> {
        for request in requests {
            self.clone().on(*request).write(db, now).await?;
        }
        if requests.is_empty() { self.write(db, now).await } else { Ok(()) }
    }

    pub async fn write(self, db: &mut PgConnection, now: Time) -> Result<()> {
        let request = self.request.map(|id| id.to_string()).unwrap_or_default();
        let words = searchable(&[&*self.signature, &request, &self.summary, &self.note].join(" "));
        sqlx::query!(
            "WITH entry AS (INSERT INTO audit (at, kind, actor_id, request_id, revision, summary, note, words)
                 VALUES ($1, $2, $3, $4, $5, $6, $7, array_to_tsvector($8)) RETURNING id, kind, request_id)
             INSERT INTO webhook_outbox (webhook, event_id, due_at) SELECT name, id, $1 FROM entry, webhooks
             WHERE request_id IS NOT NULL AND kind IN ('edit', 'decision', 'comment', 'outcome')",
            now,
            self.kind as _,
            self.actor as _,
            self.request as _,
            self.revision,
            self.summary,
            self.note,
            &words,
        )
        .execute(db)
        .await?;
        Ok(())
    }
}

#[derive(Serialize)]
pub struct Event {
    pub id: i64,
    pub at: Time,
    pub kind: EntryKind,
    pub actor: String,
    pub request: Option<RequestId>,
    pub revision: Option<i32>,
    pub summary: String,
    pub note: String,
}

/// A request's history, oldest first. The caller has checked who may see it.
pub async fn timeline(db: &mut PgConnection, request: RequestId) -> Result<Vec<Event>> {
    Ok(sqlx::query_as!(
        Event,
        r#"SELECT a.id, a.at, a.kind, coalesce((SELECT name FROM users WHERE id = a.actor_id), 'Berth') AS "actor!",
                  a.request_id AS request, a.revision, a.summary, a.note
           FROM audit a WHERE a.request_id = $1 ORDER BY a.id"#,
        request.0,
    )
    .fetch_all(db)
    .await?)
}

/// The whole trail, newest first. Each word of `search` must start a word of the entry or its actor. A number finds that request's entries too.
pub async fn list(db: &PgPool, actor: &Actor, search: &str, before: Option<i64>) -> Result<Listing<Event>> {
    actor.require_reads_all()?;
    let search = Some(search.trim()).filter(|search| !search.is_empty()).map(Search::parse).transpose();
    let (search, db) = (search.map_err(|why| Error::invalid("q", why))?, &mut *db.acquire().await?);
    let mut newest = db::newest(("audit", "request_id"), search.as_ref(), before, PAGE_SIZE + 1, |_| {});
    let ids: Vec<i64> = newest.build_query_scalar().fetch_all(&mut *db).await?;
    let events = sqlx::query_as!(
        Event,
        r#"SELECT a.id, a.at, a.kind, coalesce((SELECT name FROM users WHERE id = a.actor_id), 'Berth') AS "actor!",
                  a.request_id AS request, a.revision, a.summary, a.note
           FROM audit a WHERE a.id = ANY($1) ORDER BY a.id DESC"#,
        &ids,
    )
    .fetch_all(db)
    .await?;
    Ok(Listing::new(events, |event| event.id.to_string()))
}
