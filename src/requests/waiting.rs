//! What waiting brings about: reminders to the approvers, then escalation, and in the end the lapse.

use chrono::TimeDelta;

use super::{Request, request, steps, storing};
use crate::app::App;
use crate::audit::{Entry, EntryKind};
use crate::error::Result;
use crate::notify::{Audience, Notice, Sort};
use crate::values::{RequestId, RequestState, Terms, Time, Window, time};
use sqlx::PgConnection;
use sqlx::types::Json;

/// However urgent a request is, its approver gets this long.
const SHORTEST_WAIT: TimeDelta = TimeDelta::hours(1);

/// A request that is needed sooner than this is not left to a daily digest.
const DIGEST_NOTICE: TimeDelta = TimeDelta::days(2);

fn needed_at(request: &Request, since: Time) -> Time {
    request.terms().map_or(time::NEVER, |terms| terms.starts_at.filter(|start| *start > since).unwrap_or(terms.ends_at))
}

/// Of the mail that asks for a decision on it.
pub(super) fn sort_of_mail(request: &Request, now: Time) -> Sort {
    if request.terms().and_then(|terms| terms.starts_at).unwrap_or(now) - now < DIGEST_NOTICE {
        Sort::Needed
    } else {
        Sort::ForDigest
    }
}

/// After the site's time, or sooner for what is needed sooner: with a quarter of the time to its start left.
fn escalation(app: &App, request: &Request, since: Time) -> Time {
    let needed_at = needed_at(request, since);
    app.config
        .policy
        .escalate_after
        .after(since, app.calendar())
        .min(since + ((needed_at - since) / 4 * 3).max(SHORTEST_WAIT))
}

pub(super) fn next_nudge(app: &App, request: &Request, since: Time, escalated: bool) -> Time {
    let reminder = app.config.policy.remind_after.after(app.now(), app.calendar());
    if escalated { reminder } else { reminder.min(escalation(app, request, since)) }
}

/// The requests for nodes that wait for a decision and reach into `window`, the oldest first.
pub async fn reservations(
    db: &mut PgConnection,
    cluster: &str,
    window: Window,
    now: Time,
) -> Result<Vec<(RequestId, Terms)>> {
    let waiting = sqlx::query!(
        r#"SELECT id, coalesce(approved_terms, terms) AS "terms!: Json<Terms>" FROM requests
           WHERE state IN ('awaiting_supervisor', 'awaiting_admin') AND cluster = $1 AND kind = 'reservation'
               AND ends_at > $2 AND coalesce(starts_at, $4) < $3 ORDER BY id"#,
        cluster,
        window.starts_at.max(now),
        window.ends_at,
        now,
    );
    Ok(waiting.fetch_all(db).await?.into_iter().map(|row| (row.id, row.terms.0)).collect())
}

pub async fn nudge_approvers(app: &App) -> Result<()> {
    let (mut tx, now) = (app.db.begin().await?, app.now());
    let due = sqlx::query!(
        r#"SELECT id, waiting_since AS "since!" FROM requests WHERE state IN ('awaiting_supervisor', 'awaiting_admin') AND nudge_at <= $1
           FOR NO KEY UPDATE SKIP LOCKED"#,
        now
    );
    for due in due.fetch_all(&mut *tx).await? {
        let request = request::reload(&mut tx, due.id, now).await?;
        let Some(office) = request.waits_on() else { continue };
        let escalated = request.escalated || escalation(app, &request, due.since) <= now;
        let lead = format!(
            "This {} has waited {} for {}.",
            request.kind.word(),
            time::show_length(now - due.since),
            office.noun()
        );
        let (notice, audience) = if escalated && *office != crate::values::Office::Admin {
            if !request.escalated {
                Entry::new(EntryKind::Outcome, "told the admins that it has waited too long")
                    .on(due.id)
                    .write(&mut tx, now)
                    .await?;
            }
            let way_on = if office.is_supervisor() {
                "If they are away, an admin can name a stand-in on its page."
            } else {
                "An admin can now decide in their place."
            };
            (Notice::new("Stuck", lead).closing(way_on), &[Audience::Admins][..])
        } else {
            (Notice::new("Reminder", lead).of_sort(sort_of_mail(&request, now)), &[][..])
        };
        let deciders = steps::decider_ids(&mut tx, app, &request).await?;
        notice.quoting(&request.reason).also(deciders).send(&mut tx, now, app.zone(), due.id, audience).await?;
        let next = next_nudge(app, &request, due.since, escalated);
        sqlx::query!("UPDATE requests SET nudge_at = $2, escalated = $3 WHERE id = $1", due.id.0, next, escalated)
            .execute(&mut *tx)
            .await?;
    }
    Ok(tx.commit().await?)
}

/// Closes the requests whose window has passed undecided, and the amendments whose grant has ended.
pub async fn lapse_overdue(app: &App) -> Result<()> {
    let (mut tx, now) = (app.db.begin().await?, app.now());
    let lapsed = sqlx::query!(
        r#"SELECT id, before_amendment IS NOT NULL AS "is_amendment!" FROM requests r
           WHERE state IN ('awaiting_supervisor', 'awaiting_admin', 'changes_requested') AND (ends_at <= $1 OR before_amendment IS NOT NULL
               AND (SELECT coalesce(ended_at, ends_at) FROM grants WHERE request_id = r.id) <= $1) FOR NO KEY UPDATE SKIP LOCKED"#,
        now,
    );
    for request in lapsed.fetch_all(&mut *tx).await? {
        storing::close(&mut tx, request.id, RequestState::Lapsed).await?;
        let (summary, lead) = match request.is_amendment {
            true => (
                "closed the amendment, as it was undecided when its window or the grant ended",
                "Its window or the grant ended before the amendment was decided.",
            ),
            false => (
                "closed the request, as its window had passed undecided",
                "The window passed before the request was decided.",
            ),
        };
        Entry::new(EntryKind::Decision, summary).on(request.id).write(&mut tx, now).await?;
        Notice::new("Lapsed", lead)
            .closing("If you still need it, ask again from its page.")
            .send(&mut tx, now, app.zone(), request.id, &[Audience::Requesters])
            .await?;
    }
    Ok(tx.commit().await?)
}
