//! Approving, rejecting and returning. A decision is on one revision.

use itertools::Itertools;
use sqlx::PgConnection;

use super::assess::{Assessment, Assessor, Reader, Tentative};
use super::request::{self, Request};
use super::{RequestInput, filing, granting, steps, storing};
use crate::access::{Actor, Mandate, require};
use crate::app::App;
use crate::audit::{self, Entry, EntryKind};
use crate::error::{Error, Result};
use crate::notify::{Audience, Notice};
use crate::policy;
use crate::values::{Office, Problems, RequestId, RequestState, Terms, text};

/// What the decider was looking at.
#[derive(Clone, Copy)]
pub struct Basis {
    pub revision: i32,
    /// Keeps a double click by someone who can take two steps from taking both.
    pub step: Option<usize>,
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
    let mut tx = granting::begin_for(app, id).await?;
    let mut request = request::lock(&mut tx, actor, id, app.now()).await?;
    let mandate = require_decidable(&mut tx, app, actor, &request, basis).await?;
    let note = super::closing::optional_note(note)?;
    let mut terms = lessened(&mut tx, app, actor, &request, lessen).await?;
    match assess(&mut tx, app, actor, &request, &terms, &mut Vec::new()).await {
        Ok(assessment) => terms.links = assessment.links.into_iter().map(|(link, _)| link).collect(),
        Err(refusal) => {
            tx.rollback().await?;
            filing::refresh_snapshot(app, Some(request.kind), false).await;
            return Err(refusal);
        }
    }

    let less = request.filed_terms()?.changes(&terms, app.zone());
    let capacity = match (&mandate.standing_in_for, &mandate.office) {
        (Some(away), _) => format!("standing in for {}", away.name),
        (_, Office::Committee(name)) => format!("for the committee “{name}”"),
        (_, Office::ItAdmin(_)) => "as IT admin".into(),
        (_, office) => format!("as {}", office.word()),
    };
    let summary = format!("approved {}, {capacity}", if less.is_empty() { "it" } else { "less than was asked" });
    let note = less.into_iter().chain([note]).filter(|line| !line.is_empty()).join("\n");
    steps::pass(&mut tx, app, actor, &mut request, &terms, &summary, &note).await?;

    let lead = format!("{} {summary}.", actor.name);
    if let Some(next) = request.waits_on() {
        let told = steps::ask_deciders(&mut tx, app, &request, &lead).await?;
        let headline = if mandate.office.is_supervisor() { "Supervisor approved" } else { "One step further" };
        let notice = Notice::new(headline, lead)
            .of_sort(crate::notify::Sort::Progress)
            .quoting(&note)
            .closing(format!("Next, {} decides.", next.noun()));
        notice
            .except(told.into_iter().chain(actor.user_id()))
            .send(&mut tx, app.now(), app.zone(), id, &[Audience::Requesters])
            .await?;
    } else {
        let notice =
            Notice::new("Approved", format!("{lead} Its page shows when the scheduler has it.")).quoting(&note);
        granting::grant(&mut tx, app, actor, &request, (&terms, false), notice).await?;
    }
    let request = request::reload(&mut tx, id, app.now()).await?;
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
    let request = request::lock(&mut tx, actor, id, now).await?;
    require_decidable(&mut tx, app, actor, &request, basis).await?;
    let (what, closing) =
        if request.is_amending() { ("the amendment", "The grant stays as it is.") } else { ("it", "") };
    let (state, summary, if_empty) = match verdict {
        Verdict::Reject => {
            (RequestState::Rejected, format!("rejected {what}"), "Say why you reject it. The requester will read this.")
        }
        Verdict::Return => {
            (RequestState::ChangesRequested, format!("returned {what} for changes"), "Say what should change.")
        }
    };
    let note = text::required(text::paragraphs(note), if_empty).map_err(|message| Error::invalid("note", message))?;
    if state == RequestState::Rejected {
        sqlx::query!("UPDATE requests SET decided_at = coalesce(decided_at, $2) WHERE id = $1", id.0, now)
            .execute(&mut *tx)
            .await?;
    }
    Entry::new(EntryKind::Decision, &summary).by(actor).on(id).note(&note).write(&mut tx, now).await?;
    let notice = Notice::new(state.label(), format!("{} {summary}.", actor.name))
        .quoting(&note)
        .closing(closing)
        .except(actor.user_id());
    notice.send(&mut tx, now, app.zone(), id, &[Audience::Requesters, Audience::Participants]).await?;
    match verdict {
        Verdict::Reject => storing::close(&mut tx, id, state).await?,
        Verdict::Return => {
            _ = sqlx::query!("UPDATE requests SET state = 'changes_requested' WHERE id = $1", id.0)
                .execute(&mut *tx)
                .await?
        }
    }
    let request = request::reload(&mut tx, id, now).await?;
    tx.commit().await?;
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
    require_decidable(db, app, actor, &request, Basis { revision: request.revision, step: None }).await?;
    let terms = lessened(db, app, actor, &request, lessen).await?;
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
            Ok(_) => assess(db, app, actor, &request, request.filed_terms()?, &mut tentative).await,
            Err(refusal) => Err(refusal),
        };
        previews.push((request, assessed));
    }
    Ok(previews)
}

pub(super) async fn assess(
    db: &mut PgConnection,
    app: &App,
    actor: &Actor,
    request: &Request,
    terms: &Terms,
    tentative: &mut Tentative,
) -> Result<Assessment> {
    let is_last_step = request.step + 1 == request.offices.len();
    let with_commands =
        actor.reads_all() || is_last_step && request.waits_on().is_some_and(|office| actor.holds(office));
    let reader = match (actor.reads_all(), actor.sees(request.share.group_id)) {
        (true, _) => Reader::ReadsAll,
        (false, true) => Reader::InGroup,
        (false, false) => Reader::Anyone,
    };
    let assessor =
        Assessor { app, subject: &request.subject(), zone: actor.zone, request: Some(request), reader, with_commands };
    let mut assessment = assessor.assess(db, terms, tentative).await?;
    // The approvers of a further share have not been asked.
    let asked = &request.filed_terms()?.links;
    if let Some((link, _)) = assessment.links.iter().find(|(link, _)| !link.is_within(asked)) {
        return Err(Error::conflict(format!(
            "Since this was filed, it has come to need raising {link}. Return it, so that it is filed with that."
        )));
    }
    assessment.warnings.extend(request.provisions.in_words());
    Ok(assessment)
}

async fn lessened(
    db: &mut PgConnection,
    app: &App,
    actor: &Actor,
    request: &Request,
    lessen: impl FnOnce(RequestInput) -> Result<RequestInput>,
) -> Result<Terms> {
    let standing = request.filed_terms()?;
    let before = request.to_input(Some(standing), actor.zone);
    let after = lessen(before.clone())?;
    let kept = |input: &RequestInput| {
        serde_json::json!([
            input.kind,
            input.share,
            input.group,
            input.cluster,
            input.owner,
            input.reason,
            input.answers,
            input.members
        ])
    };
    if kept(&after) != kept(&before) {
        return Err(Error::invalid(
            "granted",
            "An approval cannot change the kind, share, owner, reason or answers. Return it for changes.",
        ));
    }
    let mut problems = Problems::default();
    let terms = request.subject().read_terms(db, app, actor, (&after, Some(standing)), &mut problems).await?;
    let terms = problems.finish(terms)?;
    let levels = super::check::level_names(app, &request.share.cluster)?;
    Ok(policy::check_narrower(standing, &terms, &levels, app.now(), actor.zone).finish(Some(terms))?)
}

async fn require_decidable<'a>(
    db: &mut PgConnection,
    app: &App,
    actor: &'a Actor,
    request: &Request,
    basis: Basis,
) -> Result<&'a Mandate> {
    let holds_any = |offices: &[Office]| offices.iter().any(|office| actor.holds(office));
    let is_approver =
        actor.holds(&Office::Admin) || holds_any(&request.offices) || actor.supervises(request.share.group_id);
    require(
        is_approver,
        "Only its approvers decide on a request: by default, the group's supervisors and site admins.",
    )?;
    let terms = request.filed_terms()?;
    // A second supervisor finds that the first has been quicker.
    let (past, coming) = request.offices.split_at(request.step.min(request.offices.len()));
    let their_step_is_past = holds_any(past) && !holds_any(coming) && !actor.is_admin();
    require_current(db, request, basis, request.state.awaits_decision() && !their_step_is_past).await?;
    let mandate = request.parties().mandate(actor, request.waits_on().ok_or(Error::NotFound)?, request.escalated)?;
    if terms.ends_at <= app.now() || request.is_amending() && !request.is_live() {
        return Err(Error::conflict("Its window has passed, so it has lapsed."));
    }
    Ok(mandate)
}

/// Refuses, with what has happened since, unless the request is as the caller saw it and in a state that `suits`.
pub(super) async fn require_current(db: &mut PgConnection, request: &Request, basis: Basis, suits: bool) -> Result<()> {
    let same_step = suits && basis.step.is_none_or(|seen| seen == request.step);
    if same_step && basis.revision == request.revision {
        return Ok(());
    }
    let events = audit::timeline(db, request.id).await?;
    let edits = events.iter().filter(|event| event.revision > Some(basis.revision));
    let decision = events.iter().rfind(|event| event.kind == EntryKind::Decision).filter(|_| !same_step);
    let news = edits.chain(decision).sorted_by_key(|event| event.id).map(|event| match event.note.as_str() {
        "" => format!("{} {}.", event.actor, event.summary),
        note => format!(
            "{} {}: {}.",
            event.actor,
            event.summary,
            text::excerpt(&note.replace('\n', "; "), 400).trim_end_matches('.')
        ),
    });
    let step = if basis.step.is_some_and(|seen| seen != request.step) && suits {
        format!(", step {}", request.step)
    } else {
        String::new()
    };
    let standing =
        format!("It now stands at revision {}{step}: {}.", request.revision, request.standing().to_lowercase());
    Err(Error::conflict(news.chain([standing]).join(" ")))
}
