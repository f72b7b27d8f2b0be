//! A request's way along its approval steps.

use itertools::Itertools;
use sqlx::PgConnection;
use sqlx::types::Json;

use super::{Request, waiting};
use crate::access::Actor;
use crate::app::App;
use crate::audit::{Entry, EntryKind};
use crate::error::Result;
use crate::notify::Notice;
use crate::people::approvers::{self, Holder};
use crate::policy::Parties;
use crate::values::{Office, RequestState, Terms, UserId};

/// Those who can take the step of `office`. Where nobody can, admins do, unless it is the supervisor's.
pub async fn deciders(
    db: &mut PgConnection,
    app: &App,
    parties: &Parties<'_>,
    office: &Office,
    escalated: bool,
) -> Result<Vec<Holder>> {
    let admitted = |holders: Vec<Holder>| {
        holders.into_iter().filter(|holder| parties.admits(holder.id, &holder.login, &holder.mandate))
    };
    let mut found = admitted(approvers::of(db, app, office).await?).collect_vec();
    if (escalated || found.is_empty()) && !office.is_supervisor() && *office != Office::Admin {
        found.extend(admitted(approvers::of(db, app, &Office::Admin).await?));
    }
    Ok(found.into_iter().unique_by(|holder| holder.id).collect())
}

/// Records the approval of the request's present step, if it has one, and moves `request` on.
pub async fn pass(
    db: &mut PgConnection,
    app: &App,
    actor: &Actor,
    request: &mut Request,
    terms: &Terms,
    summary: &str,
    note: &str,
) -> Result<()> {
    let (office, next) =
        (request.offices.get(request.step).map(Office::to_string), request.offices.get(request.step + 1));
    let state = next.map_or(RequestState::Approved, Office::awaited);
    sqlx::query!(
        "WITH approval AS (INSERT INTO approvals (request_id, revision, step, office, approver_id, at) SELECT $1, $2, $3, $4, $5, $6 WHERE $4::text IS NOT NULL)
         UPDATE requests SET state = $7, step = $3 + 1, approved_terms = $8, title = $9, starts_at = $10, ends_at = $11 WHERE id = $1",
        request.id.0,
        request.revision,
        request.step as i32,
        office,
        actor.id.0,
        app.now(),
        state as _,
        Json(terms) as _,
        terms.ask.title(),
        terms.starts_at,
        terms.ends_at,
    )
    .execute(&mut *db)
    .await?;
    (request.state, request.step, request.approved, request.escalated) =
        (state, request.step + 1, Some(terms.clone()), false);
    Entry::new(EntryKind::Decision, summary).by(actor).on(request.id).note(note).write(db, app.now()).await
}

/// Starts the wait for the present step, and tells those who can take it. Gives who they are.
pub async fn ask_deciders(db: &mut PgConnection, app: &App, request: &Request, lead: &str) -> Result<Vec<UserId>> {
    let (Some(office), now) = (request.waits_on(), app.now()) else { return Ok(Vec::new()) };
    let holders = deciders(db, app, &request.parties(), office, false).await?;
    let falls_to_admins = !holders.is_empty() && holders.iter().all(|holder| holder.mandate.office != *office);
    sqlx::query!(
        "UPDATE requests SET waiting_since = $2, nudge_at = $3, escalated = $4 WHERE id = $1",
        request.id.0,
        now,
        waiting::next_nudge(app, request, now, falls_to_admins),
        falls_to_admins,
    )
    .execute(&mut *db)
    .await?;
    let people = holders.iter().map(|holder| holder.id).collect_vec();
    let notice = Notice::new("Please decide", format!("{lead} It waits for your decision.")).quoting(&request.reason);
    notice
        .of_sort(waiting::sort_of_mail(request, now))
        .also(people.clone())
        .send(db, now, app.zone(), request.id, &[])
        .await?;
    Ok(people)
}

/// The ids of those who can decide on it now.
pub async fn decider_ids(db: &mut PgConnection, app: &App, request: &Request) -> Result<Vec<UserId>> {
    let Some(office) = request.waits_on() else { return Ok(Vec::new()) };
    Ok(deciders(db, app, &request.parties(), office, request.escalated).await?.iter().map(|holder| holder.id).collect())
}
