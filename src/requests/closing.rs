//! What else happens to a request: comments, withdrawal, an early end, lapsing.

use super::deciding::{self, Basis};
use super::request::{self, Request};
use crate::access::{Actor, require};
use crate::app::App;
use crate::audit::{Entry, EntryKind};
use crate::error::{Error, Result};
use crate::grants;
use crate::notify::{Audience, Notice};
use crate::values::{RequestId, RequestState, text};

fn optional_note(note: &str) -> Result<String> {
    text::paragraphs(note).map_err(|message| Error::invalid("note", message))
}

pub async fn comment(app: &App, actor: &Actor, id: RequestId, words: &str) -> Result<()> {
    let (mut tx, now) = (app.db.begin().await?, app.now());
    let request = request::lock(&mut tx, actor, id, now).await?;
    request.filed_terms()?;
    let words = text::required(text::paragraphs(words), "Write a comment first.")
        .map_err(|message| Error::invalid("text", message))?;
    Entry::new(EntryKind::Comment, "commented").by(actor).on(id).note(&words).write(&mut tx, now).await?;
    let mut audience = vec![Audience::Requesters, Audience::Participants];
    audience.extend(request.state.awaits_decision().then(|| deciding::deciders_of(request.state)));
    let notice = Notice::new("Comment", format!("{} commented.", actor.name)).quoting(&words).except(actor.user_id());
    notice.send(&mut tx, now, app.zone(), id, &audience).await?;
    Ok(tx.commit().await?)
}

pub async fn withdraw(app: &App, actor: &Actor, id: RequestId, note: &str) -> Result<Request> {
    let (mut tx, now) = (app.db.begin().await?, app.now());
    let mut request = request::lock(&mut tx, actor, id, now).await?;
    require(request.parties().is_requester(actor), "Only the person who filed or owns a request can withdraw it.")?;
    request.filed_terms()?;
    deciding::require_current(
        &mut tx,
        &request,
        Basis { revision: request.revision, state: None },
        request.state.is_open(),
    )
    .await?;
    let note = optional_note(note)?;
    deciding::set_state(&mut tx, id, RequestState::Withdrawn).await?;
    Entry::new(EntryKind::Decision, "withdrew it").by(actor).on(id).note(&note).write(&mut tx, now).await?;
    let mut audience = vec![Audience::Requesters, Audience::Participants];
    audience.extend(request.state.awaits_decision().then(|| deciding::deciders_of(request.state)));
    let notice = Notice::new("Withdrawn", format!("{} withdrew this request.", actor.name))
        .quoting(&note)
        .except(actor.user_id());
    notice.send(&mut tx, now, app.zone(), id, &audience).await?;
    tx.commit().await?;
    request.state = RequestState::Withdrawn;
    Ok(request)
}

/// Deletes a draft. Nobody else has seen it, so it leaves no record.
pub async fn discard(app: &App, actor: &Actor, id: RequestId) -> Result<()> {
    let mut tx = app.db.begin().await?;
    if request::lock(&mut tx, actor, id, app.now()).await?.state != RequestState::Draft {
        return Err(Error::conflict("Only a draft can be discarded. A filed request stays on record: withdraw it."));
    }
    sqlx::query!("DELETE FROM requests WHERE id = $1", id.0).execute(&mut *tx).await?;
    Ok(tx.commit().await?)
}

pub(super) fn may_end(actor: &Actor, request: &Request) -> bool {
    actor.may_write() && (request.parties().is_requester(actor) || actor.manages(request.share.group_id))
}

/// Ends a grant early.
pub async fn end(app: &App, actor: &Actor, id: RequestId, note: &str) -> Result<Request> {
    let mut tx = app.db.begin().await?;
    let request = request::lock(&mut tx, actor, id, app.now()).await?;
    require(
        may_end(actor, &request),
        "Only its owner, whoever filed it, and those who run the group or the site can end a grant.",
    )?;
    if !grants::end(&mut tx, app, id, Some(actor), &optional_note(note)?).await? {
        return Err(Error::conflict(if request.grant.is_some() {
            "This grant has already ended."
        } else {
            "Nothing is granted, so there is nothing to end."
        }));
    }
    let request = request::find(&mut tx, actor, id, app.now()).await?;
    tx.commit().await?;
    Ok(request)
}

/// Closes the requests whose window has passed undecided.
pub async fn lapse_overdue(app: &App) -> Result<()> {
    let (mut tx, now) = (app.db.begin().await?, app.now());
    let lapsed = sqlx::query_scalar!(
        "UPDATE requests SET state = 'lapsed'
         WHERE state IN ('awaiting_supervisor', 'awaiting_admin', 'changes_requested') AND ends_at <= $1 RETURNING id",
        now,
    );
    for id in lapsed.fetch_all(&mut *tx).await? {
        Entry::new(EntryKind::Decision, "closed it, as its window had passed undecided")
            .on(id)
            .write(&mut tx, now)
            .await?;
        let notice = Notice::new("Lapsed", "The window of this request passed before it was decided.");
        notice
            .closing("If you still need it, file a new request.")
            .send(&mut tx, now, app.zone(), id, &[Audience::Requesters])
            .await?;
    }
    Ok(tx.commit().await?)
}
