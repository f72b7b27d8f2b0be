//! Posts what happens to requests to other systems, signed as standardwebhooks.com describes.
//!
//! The audit trail queues each delivery, in the transaction that causes it.

use std::time::Duration;

use anyhow::{Context, ensure};
use base64::prelude::*;
use chrono::TimeDelta;
use hmac::{Hmac, KeyInit, Mac};
use serde::Serialize;
use serde_json::{Value, json};
use sqlx::PgPool;

use super::sender::{LEASE, SEND_TIMEOUT, retry_delay};
use crate::access::Actor;
use crate::app::App;
use crate::config::Webhook;
use crate::error::Result;
use crate::values::text::word;

const POLL: Duration = Duration::from_secs(1);
/// News older than this is dropped.
const KEPT_FOR: TimeDelta = TimeDelta::days(3);

/// Makes the settings' webhooks the ones that events are queued for.
pub async fn register(app: &App) -> Result<()> {
    let names: Vec<&str> = app.config.webhooks.iter().map(|webhook| &*webhook.name).collect();
    sqlx::query!(
        "WITH gone AS (DELETE FROM webhooks WHERE name <> ALL($1)) INSERT INTO webhooks SELECT unnest($1::text[]) ON CONFLICT DO NOTHING",
        &names as _
    )
    .execute(&app.db)
    .await?;
    Ok(())
}

/// Returns only on an error.
pub async fn run(app: &App, webhook: &Webhook) -> anyhow::Result<()> {
    let client = crate::http::client(SEND_TIMEOUT)?;
    loop {
        while deliver_next(app, &client, webhook).await? {}
        tokio::time::sleep(POLL).await;
    }
}

/// Chat tools read `<…>` as a link or a mention.
fn plain(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('@', "@\u{200b}").replace("](", "] (")
}

/// Tries the oldest delivery if it is due, and says whether it was. The others wait behind it, so they arrive in order.
async fn deliver_next(app: &App, client: &reqwest::Client, webhook: &Webhook) -> anyhow::Result<bool> {
    let (_finishes, now) = (app.under_way.read().await, app.now());
    let claimed = sqlx::query!(
        r#"WITH claimed AS (UPDATE webhook_outbox SET due_at = $3, attempts = attempts + 1
               WHERE webhook = $1 AND event_id = (SELECT min(event_id) FROM webhook_outbox WHERE webhook = $1) AND due_at <= $2 RETURNING *)
           SELECT c.attempts, a.id, a.at, a.kind, a.summary, u.login AS "login?", u.name AS "actor?", r.id AS request, r.kind AS request_kind, r.state,
                  r.title, r.cluster, coalesce(s.name, r.new_share) AS "share!", o.login AS owner
           FROM claimed c JOIN audit a ON a.id = c.event_id JOIN requests r ON r.id = a.request_id JOIN users o ON o.id = r.owner_id
           LEFT JOIN shares s ON s.id = r.share_id LEFT JOIN users u ON u.id = a.actor_id"#,
        &*webhook.name,
        now,
        now + LEASE,
    );
    let Some(event) = claimed.fetch_optional(&app.db).await? else { return Ok(false) };
    let (actor, link) =
        (event.actor.as_deref().unwrap_or("Berth"), app.config.site.link(&format!("/requests/{}", event.request)));
    let text = plain(&format!("#{} {} for {}: {actor} {}.", event.request, event.title, event.share, event.summary));
    let body = json!({
        "type": format!("request.{}", word(event.kind)), "timestamp": event.at, "text": format!("{text} {link}"),
        "data": {"actor": event.login, "summary": event.summary, "request": {
            "id": event.request, "kind": event.request_kind, "state": event.state, "title": event.title,
            "cluster": event.cluster, "share": event.share, "owner": event.owner, "url": link}},
    });
    let failure = post(client, webhook, &format!("berth_{}", event.id), now.timestamp(), &body)
        .await
        .err()
        .map(|error| format!("{error:#}"));
    failure.iter().for_each(|error| tracing::warn!(webhook = &*webhook.name, "cannot deliver: {error}"));
    sqlx::query!(
        "WITH done AS (DELETE FROM webhook_outbox w WHERE webhook = $1 AND (event_id = $2 AND $3::text IS NULL OR (SELECT at FROM audit WHERE id = w.event_id) < $5) RETURNING event_id)
         UPDATE webhook_outbox SET error = $3, due_at = $4 WHERE webhook = $1 AND event_id = $2 AND event_id NOT IN (TABLE done)",
        &*webhook.name,
        event.id,
        failure,
        app.now() + retry_delay(event.attempts),
        now - KEPT_FOR,
    )
    .execute(&app.db)
    .await?;
    Ok(true)
}

async fn post(
    client: &reqwest::Client,
    webhook: &Webhook,
    id: &str,
    timestamp: i64,
    body: &Value,
) -> anyhow::Result<()> {
    let body = body.to_string();
    let signed = Hmac::<sha2::Sha256>::new_from_slice(&webhook.key()?)?
        .chain_update(format!("{id}.{timestamp}.{body}"))
        .finalize();
    let request = client.post(webhook.url.reveal()).header("content-type", "application/json").header("webhook-id", id);
    let request = request
        .header("webhook-timestamp", timestamp)
        .header("webhook-signature", format!("v1,{}", BASE64_STANDARD.encode(signed.into_bytes())));
    // The address of a chat tool's webhook is itself a secret.
    let status = request.body(body).send().await.map_err(reqwest::Error::without_url).context("no answer")?.status();
    ensure!(status.is_success(), "it answered {status}");
    Ok(())
}

#[derive(Serialize)]
pub struct WebhookHealth {
    pub name: String,
    pub waiting: i64,
    pub error: Option<String>,
}

pub async fn health(db: &PgPool, actor: &Actor) -> Result<Vec<WebhookHealth>> {
    actor.require_reads_all()?;
    let all = sqlx::query_as!(
        WebhookHealth,
        r#"SELECT name, count(event_id) AS "waiting!", max(error) AS error FROM webhooks LEFT JOIN webhook_outbox ON webhook = name GROUP BY 1 ORDER BY 1"#
    );
    Ok(all.fetch_all(db).await?)
}
