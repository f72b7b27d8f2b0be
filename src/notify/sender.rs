//! Sends the outbox over SMTP, and tries again later when that fails.

use std::time::Duration;

use anyhow::Context;
use chrono::TimeDelta;
use lettre::message::Mailbox;
use lettre::{AsyncSmtpTransport, AsyncTransport, Tokio1Executor};

use super::message;
use crate::app::App;
use crate::config::Mail;

pub(super) const SEND_TIMEOUT: Duration = Duration::from_secs(20);
/// Another process takes over a letter whose sender has been silent for this long.
pub(super) const LEASE: TimeDelta = TimeDelta::seconds(60);
/// No signal wakes the sender, as PostgreSQL commits the transactions that send one in single file.
const POLL: Duration = Duration::from_secs(1);

/// 5 s, doubling to about 40 minutes.
pub(super) fn retry_delay(attempts: i32) -> TimeDelta {
    TimeDelta::seconds(5 << (attempts - 1).min(9))
}

pub struct Sender {
    app: App,
    from: Mailbox,
    transport: AsyncSmtpTransport<Tokio1Executor>,
}

impl Sender {
    pub fn new(app: &App, mail: &Mail) -> anyhow::Result<Self> {
        let transport = AsyncSmtpTransport::<Tokio1Executor>::from_url(mail.url.reveal()).ok().context(
            "mail.url must be like smtp://host:25, smtp://user:password@host:587?tls=required or smtps://host",
        )?;
        let url: url::Url = mail.url.reveal().parse()?;
        let is_encrypted =
            url.scheme() == "smtps" || url.query_pairs().any(|(key, value)| key == "tls" && value == "required");
        anyhow::ensure!(
            url.password().is_none() || is_encrypted,
            "mail.url has a password, so it needs smtps:// or ?tls=required"
        );
        Ok(Self { app: app.clone(), from: mail.from.clone(), transport: transport.build() })
    }

    /// Connects, and sends nothing.
    pub async fn probe(&self) -> anyhow::Result<()> {
        let answer = tokio::time::timeout(SEND_TIMEOUT, self.transport.test_connection()).await;
        anyhow::ensure!(answer.context("the mail server does not answer")??, "the mail server closed the connection");
        Ok(())
    }

    /// Returns only when the database is lost.
    pub async fn run(&self) -> anyhow::Result<()> {
        loop {
            while self.send_next().await? {}
            tokio::time::sleep(POLL).await;
        }
    }

    /// Tries the letter that has been due longest, and says whether there was one.
    async fn send_next(&self) -> anyhow::Result<bool> {
        let (_finishes, db, now) = (self.app.under_way.read().await, &self.app.db, self.app.now());
        let claimed = sqlx::query!(
            "UPDATE outbox SET due_at = $2, attempts = attempts + 1
             WHERE id = (SELECT id FROM outbox WHERE sent_at IS NULL AND due_at <= $1
                         ORDER BY due_at, id LIMIT 1 FOR UPDATE SKIP LOCKED)
             RETURNING id, created_at, name, email, letter, attempts",
            now,
            now + LEASE,
        );
        let Some(mail) = claimed.fetch_optional(db).await? else { return Ok(false) };
        let delivery = async {
            let to = Mailbox::new(Some(mail.name), mail.email.parse()?);
            let stamp = format!("{}.{}", mail.id, mail.created_at.timestamp_micros());
            let message = message::build(&self.app.config.site, &self.from, to, &stamp, &mail.letter)?;
            let sent = tokio::time::timeout(SEND_TIMEOUT, self.transport.send(message)).await;
            sent.with_context(|| format!("the mail server did not answer within {} s", SEND_TIMEOUT.as_secs()))??;
            anyhow::Ok(())
        };
        match delivery.await {
            Ok(()) => {
                sqlx::query!(
                    r#"UPDATE outbox SET sent_at = $2, error = NULL,
                           letter = CASE WHEN $3 THEN letter || '{"link_path": ""}' ELSE letter END
                       WHERE id = $1"#,
                    mail.id,
                    self.app.now(),
                    mail.letter.link_is_secret,
                )
                .execute(db)
                .await?;
            }
            Err(error) => {
                tracing::warn!(mail = mail.id, "cannot send mail: {error}");
                let due_at = self.app.now() + retry_delay(mail.attempts);
                sqlx::query!(
                    "UPDATE outbox SET due_at = $2, error = $3 WHERE id = $1",
                    mail.id,
                    due_at,
                    error.to_string()
                )
                .execute(db)
                .await?;
            }
        }
        Ok(true)
    }
}
