//! What else happens to a request: comments, withdrawal, an early end.

use sqlx::PgConnection;

use super::deciding::{self, Basis};
use super::request::{self, Request};
use super::ruling::Surroundings;
use super::{attachments, examine, steps, storing};
use crate::access::{Actor, require};
use crate::app::App;
use crate::audit::{Entry, EntryKind};
use crate::error::{Error, Result};
use crate::grants;
use crate::notify::{Audience, Notice};
use crate::policy::{Case, Event, Ruling};
use crate::values::{Kind, Problems, RequestId, RequestState, text};

pub(super) fn optional_note(note: &str) -> Result<String> {
    text::paragraphs(note).map_err(|message| Error::invalid("note", message))
}

/// Tells all who have a part in the request, but for `actor`.
async fn tell(db: &mut PgConnection, app: &App, actor: &Actor, request: &Request, notice: Notice) -> Result<()> {
    let notice = notice.also(steps::decider_ids(db, app, request).await?).except(actor.user_id());
    notice.send(db, app.now(), app.zone(), request.id, &[Audience::Requesters, Audience::Participants]).await
}

/// With `uploads`, it needs no words.
pub async fn comment(app: &App, actor: &Actor, id: RequestId, words: &str, uploads: &[i64]) -> Result<()> {
    let (mut tx, now) = (app.db.begin().await?, app.now());
    let request = request::lock(&mut tx, actor, id, now).await?;
    attachments::add_to(&mut tx, app, actor, &request, uploads).await?;
    if !uploads.is_empty() && words.trim().is_empty() {
        return Ok(tx.commit().await?);
    }
    request.filed_terms()?;
    let words = text::required(text::paragraphs(words), "Write a comment first.")
        .map_err(|message| Error::invalid("text", message))?;
    Entry::new(EntryKind::Comment, "commented").by(actor).on(id).note(&words).write(&mut tx, now).await?;
    tell(
        &mut tx,
        app,
        actor,
        &request,
        Notice::new("Comment", format!("{} commented.", actor.name))
            .of_sort(crate::notify::Sort::Progress)
            .quoting(&words),
    )
    .await?;
    Ok(tx.commit().await?)
}

/// Withdraws a request that waits, or only its amendment.
pub async fn withdraw(app: &App, actor: &Actor, id: RequestId, note: &str) -> Result<Request> {
    let (mut tx, now) = (app.db.begin().await?, app.now());
    let request = request::lock(&mut tx, actor, id, now).await?;
    let is_theirs = request.parties().is_requester(actor) || request.is_amending() && request.is_run_by(actor);
    require(is_theirs, "Only the person who filed or owns a request can withdraw it.")?;
    request.filed_terms()?;
    deciding::require_current(
        &mut tx,
        &request,
        Basis { revision: request.revision, step: None },
        request.state.is_open(),
    )
    .await?;
    let (note, summary) =
        (optional_note(note)?, if request.is_amending() { "withdrew the amendment" } else { "withdrew the request" });
    Entry::new(EntryKind::Decision, summary).by(actor).on(id).note(&note).write(&mut tx, now).await?;
    tell(&mut tx, app, actor, &request, Notice::new("Withdrawn", format!("{} {summary}.", actor.name)).quoting(&note))
        .await?;
    storing::close(&mut tx, id, RequestState::Withdrawn).await?;
    let request = request::reload(&mut tx, id, now).await?;
    tx.commit().await?;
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

async fn judge_ending(db: &mut PgConnection, app: &App, request: &Request) -> Result<Ruling> {
    let (Some(grant), subject) = (&request.grant, request.subject()) else { return Ok(Ruling::default()) };
    let surroundings = Surroundings::load(db, app, &subject, &grant.ask, Some(request)).await?;
    let case = Case {
        event: Event::End,
        answers: &request.answers,
        ..surroundings.case(&subject, &grant.ask, grant.status.window, app.now())
    };
    Ok(app.config.policy.judge(&case, app.zone()))
}

/// Refuses what the site's rules refuse, unless an admin gives a reason, which goes on the record.
pub(super) async fn require_may_end(
    db: &mut PgConnection,
    app: &App,
    actor: &Actor,
    request: &Request,
    overrule: &Option<String>,
) -> Result<()> {
    let (ruling, mut problems) = (judge_ending(db, app, request).await?, Problems::default());
    let refusals: Vec<_> = ruling.refusals.into_iter().map(|(_, message)| ("", message)).collect();
    let overridden = examine::overrule(actor, &refusals, overrule, &mut problems);
    let Some(note) = problems.finish(Some(overridden))? else { return Ok(()) };
    Entry::new(EntryKind::Decision, "overrode a rule").by(actor).on(request.id).note(note).write(db, app.now()).await
}

/// What the site's rules say about ending this grant now.
pub async fn advice_on_ending(app: &App, request: &Request) -> Result<Vec<String>> {
    Ok(judge_ending(&mut *app.db.acquire().await?, app, request).await?.advice)
}

const ENDED: &str = "This grant has already ended.";

impl Request {
    pub(super) fn require_endable_by(&self, actor: &Actor) -> Result<()> {
        require(
            self.is_run_by(actor),
            "Only its owner, whoever filed it, and those who run the group or the site can end a grant.",
        )?;
        Err(match (&self.grant, self.linked_to) {
            (None, _) => Error::conflict("Nothing is granted, so there is nothing to end."),
            _ if self.kind == Kind::Allocation => {
                Error::conflict("An allocation has changed its share. To end the share, an admin sets its end date.")
            }
            _ if !self.is_live() => Error::conflict(ENDED),
            (_, Some(parent)) if !actor.manages(self.share.group_id) => {
                Error::conflict(format!("This belongs to request #{parent}. End or amend that one."))
            }
            _ => return Ok(()),
        })
    }
}

/// Ends a grant early, and with it any amendment that waits. `overrule` is an admin's reason to do so against a rule.
pub async fn end(app: &App, actor: &Actor, id: RequestId, note: &str, overrule: Option<String>) -> Result<Request> {
    let mut tx = app.db.begin().await?;
    let request = request::lock(&mut tx, actor, id, app.now()).await?;
    request.require_endable_by(actor)?;
    require_may_end(&mut tx, app, actor, &request, &overrule).await?;
    if request.is_amending() {
        storing::close(&mut tx, id, RequestState::Withdrawn).await?;
    }
    if !grants::end(&mut tx, app, id, Some(actor), &optional_note(note)?).await? {
        return Err(Error::conflict(ENDED));
    }
    let request = request::reload(&mut tx, id, app.now()).await?;
    tx.commit().await?;
    Ok(request)
}
