//! What time asks of a share: notices before its end, the end itself, and checking its entitlement again.

use crate::access::Actor;
use crate::app::App;
use crate::audit::{Entry, EntryKind};
use crate::error::{Error, Result};
use crate::grants;
use crate::notify::ShareNotice;
use crate::policy::Span;
use crate::values::{Time, time};

const DEFAULT_REMINDERS: [Span; 3] = [Span::days(30), Span::days(7), Span::days(1)];

/// When to send the notices about an end. The last is at the end itself.
pub(super) fn reminders(app: &App, ends_at: Option<Time>, spans: Option<&[Span]>) -> Vec<Time> {
    let before = |end| spans.unwrap_or(&DEFAULT_REMINDERS).iter().map(move |span| span.before(end, app.calendar()));
    ends_at.into_iter().flat_map(before).filter(|time| *time > app.now()).chain(ends_at).collect()
}

/// An entitlement last checked before this day is old.
pub fn oldest_fresh_check(app: &App) -> chrono::NaiveDate {
    app.calendar().local(app.config.policy.recheck_entitlement_after.before(app.now(), app.calendar())).date()
}

pub async fn keep_up(app: &App) -> Result<()> {
    let (now, fresh) = (app.now(), oldest_fresh_check(app));
    let due = sqlx::query!(
        "SELECT FROM shares WHERE $1 >= ANY(remind_at) OR entitlement_checked_on < $2 AND NOT entitlement_nudged LIMIT 1",
        now,
        fresh
    );
    if due.fetch_optional(&app.db).await?.is_none() {
        return Ok(());
    }
    let mut tx = grants::change_members(app).await?;
    let ending = sqlx::query!(
        r#"UPDATE shares SET remind_at = ARRAY(SELECT at FROM unnest(remind_at) at WHERE at > $1) WHERE $1 >= ANY(remind_at)
           RETURNING id, name, ends_at AS "ends_at!""#,
        now
    );
    for share in ending.fetch_all(&mut *tx).await? {
        let (end, consequence) = (
            time::show_end(share.ends_at, app.zone()),
            "After its end it takes no new jobs, and none is stopped. You can ask to renew it.",
        );
        let notice = match share.ends_at > now {
            true => ShareNotice::new("Ends soon", &format!("This share ends on {end}."), consequence),
            false => {
                Entry::new(EntryKind::Change, format!("closed the share {}, which has ended", share.name))
                    .write(&mut tx, now)
                    .await?;
                ShareNotice::new("Ended", &format!("This share ended on {end}."), consequence).to_members()
            }
        };
        notice.send(&mut tx, now, share.id).await?;
    }
    let old = sqlx::query!(
        r#"UPDATE shares SET entitlement_nudged = true WHERE entitlement_checked_on < $1 AND NOT entitlement_nudged
           RETURNING id, entitlement, entitlement_checked_on AS "checked_on!""#,
        fresh
    );
    for share in old.fetch_all(&mut *tx).await? {
        let lead =
            format!("This share's entitlement of {} was last checked on {}.", *share.entitlement, share.checked_on);
        ShareNotice::new("Still right?", &lead, "Confirm it on the share's page, or ask for a change.")
            .send(&mut tx, now, share.id)
            .await?;
    }
    grants::commit_members(tx, app).await
}

/// Notes that the entitlement is still right today.
pub async fn confirm_entitlement(app: &App, actor: &Actor, name: &str) -> Result<()> {
    let mut tx = grants::change_members(app).await?;
    let share = super::share::find(&mut tx, actor, name).await?;
    actor.require_manages(share.group_id)?;
    if share.entitlement.is_empty() {
        return Err(Error::conflict("This share has no entitlement to check."));
    }
    let confirm = sqlx::query!(
        "UPDATE shares SET entitlement_checked_on = $2, entitlement_nudged = false WHERE id = $1",
        share.id.0,
        app.today()
    );
    confirm.execute(&mut *tx).await?;
    Entry::change(actor, format!("confirmed the entitlement of {}", share.name))
        .note(share.entitlement.to_string())
        .write(&mut tx, app.now())
        .await?;
    Ok(tx.commit().await?)
}
