//! Saving a draft, filing a request, editing one, and amending its grant.

use serde::Deserialize;
use sqlx::PgConnection;

use super::check::{self, Subject};
use super::deciding::{self, Basis};
use super::examine::{Examined, Examiner, Lessening};
use super::request::{self, Request};
use super::storing::{self, Checked};
use super::{RequestInput, attachments, granting, steps};
use crate::access::{Actor, require};
use crate::app::App;
use crate::audit::{Entry, EntryKind};
use crate::error::{Error, Result};
use crate::grants::Lane;
use crate::notify::{Audience, Notice};
use crate::values::{Kind, Office, Problems, RequestId, RequestState, text};
use itertools::Itertools;

#[derive(Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Filing {
    #[default]
    File,
    /// Keep it unchecked and private. A request that is already filed stays so.
    Draft,
    /// An admin files and approves in one step.
    Direct,
}

/// With `key`, a repeat of the same input gives the first request again.
pub async fn file(app: &App, actor: &Actor, input: RequestInput, filing: Filing, key: Option<&str>) -> Result<Request> {
    let filed = file_once(app, actor, &input, filing, key).await;
    refresh_snapshot(app, input.kind, filed.is_ok()).await;
    filed
}

async fn file_once(
    app: &App,
    actor: &Actor,
    input: &RequestInput,
    filing: Filing,
    key: Option<&str>,
) -> Result<Request> {
    actor.require_write()?;
    let mut tx = granting::begin(app, input.kind).await?;
    if let Some(id) = super::repeats::earlier_with_key(&mut tx, actor, key, input).await? {
        return request::find(&mut tx, actor, id, app.now()).await;
    }
    let checked = check(&mut tx, app, actor, input, None, filing).await?;
    let id = storing::store(&mut tx, app, actor, None, &checked, input, key).await?;
    attachments::attach(&mut tx, actor, id, &input.attachments).await?;
    let request = submit(&mut tx, app, actor, id, checked.examined, filing, None).await?;
    tx.commit().await?;
    Ok(request)
}

/// `change` turns the request's present input into the new one. Any edit voids the approvals so far.
///
/// For a granted request this is an amendment. The grant stays as it is until that is approved.
pub async fn edit(
    app: &App,
    actor: &Actor,
    id: RequestId,
    revision: i32,
    filing: Filing,
    change: impl FnOnce(RequestInput) -> Result<RequestInput>,
) -> Result<Request> {
    let mut tx = granting::begin_for(app, id).await?;
    let old = request::lock(&mut tx, actor, id, app.now()).await?;
    require_editable(&mut tx, actor, &old, revision).await?;

    let mut input = change(old.to_input(old.editable_terms().as_ref(), actor.zone))?;
    // Nodes that only their owner may use go with the ownership.
    let only_owner = Some(vec![old.owner.login.to_string()]);
    if input.users == only_owner
        && old.editable_terms().is_some_and(|terms| terms.ask.users() == [old.owner.login.clone()])
    {
        input.users = input.owner.clone().map(|owner| vec![owner]).or(only_owner);
    }
    if input.kind != Some(old.kind) {
        return Err(Error::invalid("kind", "The kind cannot change. File a new request instead."));
    }
    let filing = if old.draft.is_none() && filing == Filing::Draft { Filing::File } else { filing };
    let checked = check(&mut tx, app, actor, &input, Some(&old), filing).await?;
    let mut changes = checked.changes_from(&old, app);
    changes.extend(
        attachments::attach(&mut tx, actor, id, &input.attachments)
            .await?
            .into_iter()
            .map(|name| format!("Attached {name}")),
    );
    if changes.is_empty()
        && (old.state == RequestState::Approved || old.state.awaits_decision() && filing != Filing::Direct)
    {
        return Ok(old);
    }
    storing::store(&mut tx, app, actor, Some(id), &checked, &input, None).await?;
    let request =
        submit(&mut tx, app, actor, id, checked.examined, filing, old.draft.is_none().then(|| changes.join("\n")))
            .await?;
    tx.commit().await?;
    Ok(request)
}

async fn require_editable(db: &mut PgConnection, actor: &Actor, old: &Request, revision: i32) -> Result<()> {
    let is_theirs = if old.grant.is_some() { old.is_run_by(actor) } else { old.parties().is_requester(actor) };
    require(
        is_theirs,
        "Only the person who filed or owns a request can edit it, and those who run the group can amend its grant.",
    )?;
    match (old.linked_to, old.kind) {
        _ if old.grant.is_none() || old.may_edit(actor) => {
            deciding::require_current(db, old, Basis { revision, step: None }, old.may_edit(actor)).await
        }
        (Some(parent), _) => Err(Error::conflict(format!("This belongs to request #{parent}. Amend that one."))),
        (_, Kind::Allocation) => {
            Err(Error::conflict("This has been carried out. Ask for a change to the share instead."))
        }
        _ => Err(Error::conflict("The grant has ended, so it cannot be amended. Ask again instead.")),
    }
}

/// A supervisor who files for their own group has thereby endorsed it.
pub(super) fn endorses(actor: &Actor, office: &Office) -> bool {
    matches!(office, Office::Supervisor(group) if actor.supervises(*group))
}

pub(super) fn require_may_choose(actor: &Actor, subject: &Subject, old: Option<&Request>) -> Result<()> {
    if let Some(old) = old.filter(|old| old.grant.is_some() && old.is_run_by(actor)) {
        // Whoever may amend a grant may hand it over, as that is approved again.
        return if old.share.id == subject.share.id {
            Ok(())
        } else {
            Err(Error::invalid("share", "A grant stays with its share. Ask again for the other one."))
        };
    }
    let is_filer = old.is_none_or(|old| old.filed_by == actor.id);
    if subject.owner.id == actor.id || is_filer && actor.manages(subject.share.group_id) {
        return Ok(());
    }
    Err(Error::invalid(
        "owner",
        "Only a supervisor, IT admin or site admin who files a request can make someone else its owner.",
    ))
}

async fn check(
    db: &mut PgConnection,
    app: &App,
    actor: &Actor,
    input: &RequestInput,
    old: Option<&Request>,
    filing: Filing,
) -> Result<Checked> {
    let subject = check::subject(db, app, actor, input).await?;
    require_may_choose(actor, &subject, old)?;
    let mut problems = Problems::default();
    let reason = text::paragraphs(input.reason.as_deref().unwrap_or_default());
    if filing == Filing::Draft {
        let reason = problems.check("reason", reason);
        return Ok(Checked { subject, reason: problems.finish(reason)?, examined: None });
    }
    // What is found free stays so until it is granted.
    if subject.kind == Kind::Reservation {
        crate::capacity::lock(db, &subject.share.cluster).await?;
    }
    let reason = problems.check("reason", text::required(reason, "Say why you need this. The approver decides on it."));
    let examined = Examiner { app, actor, subject: &subject, old }.examine(db, input, true, &mut problems).await?;
    // In the order of the form.
    problems.0.sort_by_key(|problem| (problem.field.starts_with("answers."), problem.field == "reason"));
    let (examined, reason) = problems.finish(examined.zip(reason))?;
    Ok(Checked { subject, reason, examined: Some(examined) })
}

/// Sets a request that has just been stored on its way. `edits` says what changed, if it had been filed before.
async fn submit(
    db: &mut PgConnection,
    app: &App,
    actor: &Actor,
    id: RequestId,
    examined: Option<Examined>,
    filing: Filing,
    edits: Option<String>,
) -> Result<Request> {
    let now = app.now();
    let mut request = request::reload(db, id, now).await?;
    let Some(Examined { terms, lessening, overridden, rounding, .. }) = examined else { return Ok(request) };
    let verb = if request.grant.is_some() {
        "amended"
    } else if edits.is_some() {
        "edited"
    } else {
        "filed"
    };
    let entry = Entry::new(EntryKind::Edit, format!("{verb} it")).note(edits.into_iter().chain(rounding).join("\n"));
    entry.by(actor).on(id).making_revision(request.revision).write(db, now).await?;
    if let Some(note) = overridden {
        Entry::new(EntryKind::Decision, "overrode a rule").by(actor).on(id).note(note).write(db, now).await?;
    }
    for office in request.offices.iter().filter(|office| office.is_supervisor() && !endorses(actor, office)) {
        if steps::deciders(db, app, &request.parties(), office, false).await?.is_empty() {
            return Err(Error::invalid(
                "share",
                "A supervisor has to approve this, and the group has none. Ask a site admin to name one.",
            ));
        }
    }

    let (lead, berth) = (format!("{} {verb} this {}.", actor.name, request.kind.word()), Actor::console(app.zone()));
    if request.offices.is_empty() {
        let summary = match lessening {
            Some(Lessening::Less) => "applied it at once, as it asks for nothing more",
            Some(Lessening::Offered) => "applied it at once, as it takes the slot that was offered",
            None => "approved it at once, by the site's rules",
        };
        steps::pass(db, app, &berth, &mut request, &terms, summary, "").await?;
    }
    while request.waits_on().is_some_and(|office| endorses(actor, office)) {
        steps::pass(db, app, actor, &mut request, &terms, "endorsed it, as the group's supervisor", "").await?;
    }
    if filing == Filing::Direct && request.waits_on().is_some() {
        request.parties().check_direct_grant(actor, &request.offices[request.step..])?;
        steps::pass(db, app, actor, &mut request, &terms, "granted it directly, as an admin", "").await?;
    }
    if request.state == RequestState::Approved {
        let notice = Notice::new(
            if lessening.is_some() { "Amended" } else { "Approved" },
            format!("{lead} It needs no further approval."),
        );
        granting::grant(db, app, &berth, &request, (&terms, lessening.is_some()), notice).await?;
        return request::reload(db, id, now).await;
    }
    let deciders = steps::ask_deciders(db, app, &request, &lead).await?;
    let closing = if request.grant.is_some() {
        "The grant stays as it is until this is decided."
    } else {
        "You will get a mail when it is decided."
    };
    let receipt = Notice::new(request.standing(), lead)
        .of_sort(crate::notify::Sort::Progress)
        .quoting(&request.reason)
        .closing(closing);
    receipt.except(deciders).send(db, now, app.zone(), id, &[Audience::Requesters]).await?;
    Ok(request)
}

/// The approver should see the queue as it is now, and a refusal may have rested on an old snapshot.
pub(super) async fn refresh_snapshot(app: &App, kind: Option<Kind>, accepted: bool) {
    let lane = match kind {
        Some(Kind::Reservation | Kind::Boost) => Lane::Survey,
        Some(Kind::Exception) if !accepted => Lane::Accounts,
        _ => return,
    };
    if let Err(error) = lane.refresh(app).await {
        tracing::warn!("cannot ask for a fresh snapshot: {error}");
    }
}
