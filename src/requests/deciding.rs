//! Approving, rejecting and returning. A decision is on one revision.

use itertools::Itertools;
use sqlx::PgConnection;
use sqlx::types::Json;

use super::assess::{Assessment, Assessor, Tentative};
use super::check::Subject;
use super::request::{self, Request};
use super::{RequestInput, filing};
use crate::access::{Actor, require};
use crate::app::App;
use crate::audit::{self, Entry, EntryKind};
use crate::error::{Error, Result};
use crate::grants::{self, NewGrant};
use crate::notify::{Audience, Notice};
use crate::policy;
use crate::values::{Ask, Name, Problems, RequestId, RequestState, Terms, text};

/// What the decider was looking at.
#[derive(Clone, Copy)]
pub struct Basis {
    pub revision: i32,
    /// Keeps a double click by someone who can take two steps from taking both.
    pub state: Option<RequestState>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Verdict {
    Reject,
    /// Back to the requester, for changes.
    Return,
}

/// `lessen` turns the input as it stands into what is granted.
pub async fn approve(
    app: &App,
    actor: &Actor,
    id: RequestId,
    basis: Basis,
    note: &str,
    lessen: impl FnOnce(RequestInput) -> Result<RequestInput>,
) -> Result<Request> {
    let mut tx = app.db.begin().await?;
    grants::hold_members(&mut tx).await?;
    let request = request::lock(&mut tx, actor, id, app.now()).await?;
    require_decidable(&mut tx, app, actor, &request, basis).await?;
    let note = text::paragraphs(note).map_err(|message| Error::invalid("note", message))?;
    let terms = lessened(app, actor, &request, lessen)?;
    if let Err(refusal) = assess(&mut tx, app, actor, &request, &terms, &mut Vec::new()).await {
        tx.rollback().await?;
        filing::refresh_snapshot(app, Some(request.kind), false).await;
        return Err(refusal);
    }

    let less = request.filed_terms()?.changes(&terms, app.zone());
    let step = if request.state == RequestState::AwaitingSupervisor { "as supervisor" } else { "as admin" };
    let summary = format!("approved {}, {step}", if less.is_empty() { "it" } else { "less than was asked" });
    let note = less.into_iter().chain([note]).filter(|line| !line.is_empty()).join("\n");
    let next = record_approval(&mut tx, app, actor, &request, &terms, &summary, &note).await?;
    if next == RequestState::Approved {
        grant(&mut tx, app, actor, &request, &terms, &note).await?;
    } else {
        let lead = format!("{} {summary}.", actor.name);
        ask_deciders(&mut tx, app, &request, next, &lead).await?;
        let notice = Notice::new("Supervisor approved", lead).quoting(&note).closing("An admin decides next.");
        notice.except(actor.user_id()).send(&mut tx, app.now(), app.zone(), id, &[Audience::Requesters]).await?;
    }
    let request = request::find(&mut tx, actor, id, app.now()).await?;
    tx.commit().await?;
    Ok(request)
}

pub async fn decline(
    app: &App,
    actor: &Actor,
    id: RequestId,
    basis: Basis,
    verdict: Verdict,
    note: &str,
) -> Result<Request> {
    let (mut tx, now) = (app.db.begin().await?, app.now());
    let mut request = request::lock(&mut tx, actor, id, now).await?;
    require_decidable(&mut tx, app, actor, &request, basis).await?;
    let (state, summary, if_empty) = match verdict {
        Verdict::Reject => {
            (RequestState::Rejected, "rejected it", "Say why you reject it. The requester will read this.")
        }
        Verdict::Return => (RequestState::ChangesRequested, "returned it for changes", "Say what should change."),
    };
    let note = text::required(text::paragraphs(note), if_empty).map_err(|message| Error::invalid("note", message))?;
    set_state(&mut tx, id, state).await?;
    Entry::new(EntryKind::Decision, summary).by(actor).on(id).note(&note).write(&mut tx, now).await?;
    let notice =
        Notice::new(state.label(), format!("{} {summary}.", actor.name)).quoting(&note).except(actor.user_id());
    notice.send(&mut tx, now, app.zone(), id, &[Audience::Requesters, Audience::Participants]).await?;
    tx.commit().await?;
    request.state = state;
    Ok(request)
}

/// What `approve` would do with the same arguments, commands included for an admin.
pub async fn preview_approval(
    app: &App,
    actor: &Actor,
    id: RequestId,
    lessen: impl FnOnce(RequestInput) -> Result<RequestInput>,
) -> Result<Assessment> {
    let db = &mut *app.db.acquire().await?;
    let request = request::find(db, actor, id, app.now()).await?;
    require_decidable(db, app, actor, &request, Basis { revision: request.revision, state: None }).await?;
    let terms = lessened(app, actor, &request, lessen)?;
    assess(db, app, actor, &request, &terms, &mut Vec::new()).await
}

/// What approving these as asked, in this order, would do.
pub async fn preview_approvals(
    app: &App,
    actor: &Actor,
    chosen: &[(RequestId, Basis)],
) -> Result<Vec<(Request, Result<Assessment>)>> {
    let db = &mut *app.db.acquire().await?;
    let (mut previews, mut tentative) = (Vec::new(), Vec::new());
    for (id, basis) in chosen {
        let request = request::find(db, actor, *id, app.now()).await?;
        let assessed = match require_decidable(db, app, actor, &request, *basis).await {
            Ok(()) => assess(db, app, actor, &request, request.filed_terms()?, &mut tentative).await,
            Err(refusal) => Err(refusal),
        };
        previews.push((request, assessed));
    }
    Ok(previews)
}

impl Request {
    fn subject(&self) -> Subject {
        Subject { kind: self.kind, share: self.share.clone(), owner: self.owner.clone() }
    }

    pub(super) fn submit_line(&self, app: &App, terms: &Terms, scheduler_name: Option<&Name>) -> Option<String> {
        let partition = if let Ask::Reservation { partition, .. } = &terms.ask { Some(partition) } else { None };
        Some(
            app.cluster(&self.share.cluster)?.scheduler.submit_line(&self.share.account, scheduler_name.zip(partition)),
        )
    }
}

pub(super) async fn assess(
    db: &mut PgConnection,
    app: &App,
    actor: &Actor,
    request: &Request,
    terms: &Terms,
    tentative: &mut Tentative,
) -> Result<Assessment> {
    let commands_for = actor.reads_all().then_some(request.id);
    Assessor { app, subject: &request.subject(), zone: actor.zone, commands_for }.assess(db, terms, tentative).await
}

fn lessened(
    app: &App,
    actor: &Actor,
    request: &Request,
    lessen: impl FnOnce(RequestInput) -> Result<RequestInput>,
) -> Result<Terms> {
    let standing = request.filed_terms()?;
    let before = request.to_input(Some(standing), actor.zone);
    let after = lessen(before.clone())?;
    if (after.kind, &after.share, &after.owner, &after.reason)
        != (before.kind, &before.share, &before.owner, &before.reason)
    {
        return Err(Error::invalid(
            "granted",
            "An approval cannot change the kind, share, owner or reason. Return it for changes.",
        ));
    }
    let mut problems = Problems::default();
    let terms = request.subject().read_terms(app, actor, &after, Some(standing), &mut problems)?;
    let terms = problems.finish(terms)?;
    let levels = super::check::level_names(app, &request.share.cluster)?;
    Ok(policy::check_narrower(standing, &terms, &levels, app.now(), actor.zone).finish(Some(terms))?)
}

async fn require_decidable(
    db: &mut PgConnection,
    app: &App,
    actor: &Actor,
    request: &Request,
    basis: Basis,
) -> Result<()> {
    let is_approver = actor.is_admin() || actor.supervises(request.share.group_id);
    require(is_approver, "Only the group's supervisors and site admins decide on requests.")?;
    let terms = request.filed_terms()?;
    // A second supervisor finds that the first has been quicker.
    let their_step_is_past = request.state == RequestState::AwaitingAdmin
        && !actor.is_admin()
        && policy::first_step(request.kind) == RequestState::AwaitingSupervisor;
    require_current(db, request, basis, request.state.awaits_decision() && !their_step_is_past).await?;
    request.parties().check_decider(actor, request.state)?;
    if terms.ends_at <= app.now() {
        return Err(Error::conflict("Its window has passed, so it has lapsed."));
    }
    Ok(())
}

/// Refuses, with what has happened since, unless the request is as the caller saw it and in a state that `suits`.
pub(super) async fn require_current(db: &mut PgConnection, request: &Request, basis: Basis, suits: bool) -> Result<()> {
    let same_state = suits && basis.state.is_none_or(|seen| seen == request.state);
    if same_state && basis.revision == request.revision {
        return Ok(());
    }
    let events = audit::timeline(db, request.id).await?;
    let edits = events.iter().filter(|event| event.revision > Some(basis.revision));
    let decision = events.iter().rfind(|event| event.kind == EntryKind::Decision).filter(|_| !same_state);
    let news = edits.chain(decision).sorted_by_key(|event| event.id).map(|event| match event.note.as_str() {
        "" => format!("{} {}.", event.actor, event.summary),
        note => format!(
            "{} {}: {}.",
            event.actor,
            event.summary,
            text::excerpt(&note.replace('\n', "; "), 400).trim_end_matches('.')
        ),
    });
    let standing = format!("It now stands at revision {}: {}.", request.revision, request.state.label().to_lowercase());
    Err(Error::conflict(news.chain([standing]).join(" ")))
}

pub(super) async fn set_state(db: &mut PgConnection, id: RequestId, state: RequestState) -> Result<()> {
    sqlx::query!("UPDATE requests SET state = $2 WHERE id = $1", id.0, state as _).execute(db).await?;
    Ok(())
}

/// Takes the request's present step, and gives the state that follows.
pub(super) async fn record_approval(
    db: &mut PgConnection,
    app: &App,
    actor: &Actor,
    request: &Request,
    terms: &Terms,
    summary: &str,
    note: &str,
) -> Result<RequestState> {
    let next = policy::step_after(request.state);
    sqlx::query!(
        "WITH approval AS (INSERT INTO approvals (request_id, revision, step, approver_id, at) VALUES ($1, $2, $3, $4, $5))
         UPDATE requests SET state = $6, approved_terms = $7, title = $8, starts_at = $9, ends_at = $10 WHERE id = $1",
        request.id.0,
        request.revision,
        request.state as _,
        actor.id.0,
        app.now(),
        next as _,
        Json(terms) as _,
        terms.ask.title(),
        terms.starts_at,
        terms.ends_at,
    )
    .execute(&mut *db)
    .await?;
    Entry::new(EntryKind::Decision, summary).by(actor).on(request.id).note(note).write(db, app.now()).await?;
    Ok(next)
}

pub(super) async fn grant(
    db: &mut PgConnection,
    app: &App,
    actor: &Actor,
    request: &Request,
    terms: &Terms,
    note: &str,
) -> Result<()> {
    let (share, window) = (&request.share, terms.window(app.now()));
    if window.length() <= chrono::TimeDelta::zero() {
        return Err(Error::conflict("Its window has passed, so it has lapsed."));
    }
    let new = NewGrant {
        request: request.id,
        cluster: &share.cluster,
        share: share.id,
        owner: request.owner.id,
        ask: &terms.ask,
        window,
    };
    let scheduler_name = grants::create(db, app, new).await?;
    let submit =
        request.submit_line(app, terms, scheduler_name.as_ref()).map(|line| format!("Submit jobs with: {line}"));
    let closing = submit.iter().map(String::as_str).chain([request.kind.at_the_end()]).join("\n");
    let lead =
        format!("{} approved this {}. Its page shows when the scheduler has it.", actor.name, request.kind.word());
    let notice = Notice::new("Approved", lead).quoting(note).closing(closing).except(actor.user_id());
    notice.send(db, app.now(), app.zone(), request.id, &[Audience::Requesters, Audience::Participants]).await
}

pub(super) fn deciders_of(step: RequestState) -> Audience {
    if step == RequestState::AwaitingSupervisor { Audience::Supervisors } else { Audience::Admins }
}

pub(super) async fn ask_deciders(
    db: &mut PgConnection,
    app: &App,
    request: &Request,
    step: RequestState,
    lead: &str,
) -> Result<()> {
    let notice = Notice::new("Please decide", format!("{lead} It waits for your decision.")).quoting(&request.reason);
    notice.send(db, app.now(), app.zone(), request.id, &[deciders_of(step)]).await
}
