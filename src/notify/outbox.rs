//! The table of mail that is waiting or has gone.

use serde::{Deserialize, Serialize};
use sqlx::types::Json;
use sqlx::{PgConnection, PgPool};

use crate::access::Actor;
use crate::error::Result;
use crate::values::{Listing, PAGE_SIZE, RequestId, Time, UserId};

const KEPT_FOR: chrono::TimeDelta = chrono::TimeDelta::days(90);

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Letter {
    pub subject: String,
    pub lead: String,
    /// A person's own words.
    pub quote: String,
    pub facts: Vec<(String, String)>,
    pub closing: String,
    pub link_label: String,
    pub link_path: String,
    /// The link signs its reader in, so it is wiped from the outbox once sent.
    pub link_is_secret: bool,
    #[serde(skip)]
    pub sort: Sort,
    pub thread: Option<RequestId>,
    pub invitation: Option<super::invitation::Invitation>,
}

/// Which of a person's preferences can hold a letter back.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Sort {
    #[default]
    Needed,
    Progress,
    /// It asks for a decision that can wait for the digest.
    ForDigest,
}

/// One copy for each of `to` who is active and wants it, however often they are listed.
pub async fn enqueue(db: &mut PgConnection, now: Time, to: &[UserId], letter: &Letter) -> Result<()> {
    if to.is_empty() {
        return Ok(());
    }
    sqlx::query!(
        "INSERT INTO outbox (created_at, due_at, name, email, letter)
         SELECT $1, $1, name, email, $2 FROM users WHERE id = ANY($3) AND active AND (mail_progress OR NOT $4) AND NOT (mail_digest AND $5)",
        now,
        Json(letter) as _,
        to as _,
        letter.sort == Sort::Progress,
        letter.sort == Sort::ForDigest,
    )
    .execute(&mut *db)
    .await?;
    Ok(())
}

#[derive(Serialize)]
pub struct Stored {
    pub id: i64,
    pub created_at: Time,
    pub name: String,
    pub email: String,
    pub letter: Json<Letter>,
    pub error: Option<String>,
    pub due_at: Time,
    pub sent_at: Option<Time>,
}

/// Newest first. Not for auditors: unsent mail holds links that sign people in.
pub async fn list(db: &PgPool, actor: &Actor, before: Option<i64>) -> Result<Listing<Stored>> {
    actor.require_admin()?;
    crate::access::require(
        actor.token.is_none_or(|token| !token.read_only),
        "Unsent mail holds links that sign people in, so a read-only token cannot see it.",
    )?;
    let mail = sqlx::query_as!(
        Stored,
        "SELECT id, created_at, name, email, letter, error, due_at, sent_at FROM outbox
         WHERE id < $1 ORDER BY id DESC LIMIT $2",
        before.unwrap_or(i64::MAX),
        PAGE_SIZE + 1,
    )
    .fetch_all(db)
    .await?;
    Ok(Listing::new(mail, |mail| mail.id.to_string()))
}

#[derive(Serialize)]
pub struct MailHealth {
    /// Mail that has been tried and has not gone. Where later mail has, the fault is one address's, and does not count.
    pub delayed: i64,
    pub error: Option<String>,
}

pub async fn health(db: &PgPool, actor: &Actor) -> Result<MailHealth> {
    actor.require_reads_all()?;
    Ok(sqlx::query_as!(
        MailHealth,
        r#"SELECT count(*) AS "delayed!", (array_agg(error ORDER BY due_at DESC))[1] AS error
           FROM outbox WHERE error IS NOT NULL AND id > (SELECT coalesce(max(id), 0) FROM outbox WHERE sent_at IS NOT NULL)"#
    )
    .fetch_one(db)
    .await?)
}

/// Sent or not.
pub async fn purge_old(db: &PgPool, now: Time) -> Result<()> {
    sqlx::query!("DELETE FROM outbox WHERE created_at < $1", now - KEPT_FOR).execute(db).await?;
    Ok(())
}

pub async fn retry_now(db: &PgPool, actor: &Actor, now: Time) -> Result<()> {
    actor.require_admin()?;
    sqlx::query!(
        "WITH hooks AS (UPDATE webhook_outbox SET due_at = $1 WHERE error IS NOT NULL) UPDATE outbox SET due_at = $1 WHERE sent_at IS NULL AND error IS NOT NULL",
        now
    ).execute(db).await?;
    Ok(())
}
