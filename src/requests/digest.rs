//! One mail each morning with all that waits for an approver, for those who prefer that.

use super::{ReviewFilter, review};
use crate::app::App;
use crate::error::Result;
use crate::notify::{self, Letter};
use crate::people::{preferences, secrets};
use crate::values::text::count;
use crate::values::time;

const MOST_LISTED: i64 = 25;

pub async fn send_digests(app: &App) -> Result<()> {
    let now = app.now();
    for user in
        sqlx::query_scalar!("SELECT id FROM users WHERE digest_at <= $1 AND active", now).fetch_all(&app.db).await?
    {
        let actor = secrets::actor_of(app, user).await?;
        let waiting = review::<super::Summary>(app, &actor, &ReviewFilter::default(), MOST_LISTED).await?;
        let mut tx = app.db.begin().await?;
        let next = preferences::next_digest(now, actor.zone);
        // Another process may have been first.
        let claim = sqlx::query!(
            "UPDATE users SET digest_at = CASE WHEN mail_digest THEN $3::timestamptz END WHERE id = $1 AND digest_at <= $2",
            user.0,
            now,
            next
        );
        if claim.execute(&mut *tx).await?.rows_affected() > 0 && waiting.total > 0 && actor.is_approver() {
            let line = |request: &super::Summary| {
                let start = request.starts_at.map(|start| format!(", from {}", time::show(start, app.zone())));
                let what = format!(
                    "{} for {}, by {}{}",
                    request.title,
                    request.share,
                    request.owner,
                    start.unwrap_or_default()
                );
                (format!("#{}", request.id), what)
            };
            let letter = Letter {
                subject: format!("Waiting for you: {}", count(waiting.total as u64, "request")),
                lead: format!(
                    "These wait for your decision{}.",
                    if waiting.total > MOST_LISTED { ", and more after them" } else { "" }
                ),
                facts: waiting.requests.items.iter().map(line).collect(),
                closing: "You chose one mail a day on your account page.".into(),
                link_label: "Open the review queue".into(),
                link_path: "/review".into(),
                ..Letter::default()
            };
            notify::enqueue(&mut tx, now, &[user], &letter).await?;
        }
        tx.commit().await?;
    }
    Ok(())
}
