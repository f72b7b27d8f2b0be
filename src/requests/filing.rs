//! Saving a draft, filing a request, and editing one.

use serde::Deserialize;
use sqlx::PgConnection;
use sqlx::types::Json;

use super::assess::{Assessment, Assessor};
use super::check::{self, Subject};
use super::deciding::{self, Basis};
use super::request::{self, Request};
use super::{RequestInput, view};
use crate::access::{Actor, require};
use crate::app::App;
use crate::audit::{Entry, EntryKind};
use crate::error::{Error, Result};
use crate::grants::{self, Lane};
use crate::notify::{Audience, Notice};
use crate::policy::{self, Parties};
use crate::values::{Kind, Problems, RequestId, RequestState, Terms, text};

const LONGEST_KEY: usize = 255;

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

/// Input that is fit to store: as a draft if there are no `terms`.
struct Checked {
    subject: Subject,
    reason: String,
    terms: Option<Terms>,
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
    let mut tx = app.db.begin().await?;
    if let Some(id) = earlier_with_key(&mut tx, actor, key, input).await? {
        return request::find(&mut tx, actor, id, app.now()).await;
    }
    grants::hold_members(&mut tx).await?;
    let checked = check(&mut tx, app, actor, input, None, filing).await?;
    let Subject { kind, share, owner } = &checked.subject;
    let (title, words) = checked.title_and_words();
    let id = sqlx::query_scalar!(
        "INSERT INTO requests (kind, state, share_id, group_id, filed_by, owner_id, title, reason, draft, terms, starts_at, ends_at,
                               words, idempotency_key, idempotency_sum, created_at)
         VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, array_to_tsvector($13), $14, $15, $16) RETURNING id",
        *kind as _,
        checked.state() as _,
        share.id.0,
        share.group_id.0,
        actor.id.0,
        owner.id.0,
        title,
        checked.reason,
        checked.terms.is_none().then_some(Json(input)) as _,
        checked.terms.as_ref().map(Json) as _,
        checked.terms.as_ref().and_then(|terms| terms.starts_at),
        checked.terms.as_ref().map(|terms| terms.ends_at),
        &words,
        key,
        key.map(|_| input.digest()),
        app.now(),
    );
    let id = id.fetch_one(&mut *tx).await?;
    let request = submit(&mut tx, app, actor, id, filing, None).await?;
    tx.commit().await?;
    Ok(request)
}

/// `change` turns the request's present input into the new one. Any edit voids the approvals so far.
pub async fn edit(
    app: &App,
    actor: &Actor,
    id: RequestId,
    revision: i32,
    filing: Filing,
    change: impl FnOnce(RequestInput) -> Result<RequestInput>,
) -> Result<Request> {
    let mut tx = app.db.begin().await?;
    grants::hold_members(&mut tx).await?;
    let old = request::lock(&mut tx, actor, id, app.now()).await?;
    require(old.parties().is_requester(actor), "Only the person who filed or owns a request can edit it.")?;
    if old.state == RequestState::Approved {
        return Err(Error::conflict("This is already granted. To change it, end it early and file a new request."));
    }
    let editable = old.state.is_open() || old.state == RequestState::Draft;
    deciding::require_current(&mut tx, &old, Basis { revision, state: None }, editable).await?;
    let input = change(old.to_input(old.asked.as_ref(), actor.zone))?;
    if input.kind != Some(old.kind) {
        return Err(Error::invalid("kind", "The kind cannot change. File a new request instead."));
    }
    let filing = if old.draft.is_some() { filing } else { Filing::File };
    let checked = check(&mut tx, app, actor, &input, Some(&old), filing).await?;
    let changes = checked.changes_from(&old, app);
    if changes.is_empty() && old.state.awaits_decision() {
        return Ok(old);
    }
    let Subject { share, owner, .. } = &checked.subject;
    let (title, words) = checked.title_and_words();
    sqlx::query!(
        "UPDATE requests SET state = $2, share_id = $3, group_id = $4, owner_id = $5, title = $6, reason = $7, draft = $8, terms = $9,
                starts_at = $10, ends_at = $11, words = array_to_tsvector($12), approved_terms = NULL, revision = revision + 1,
                created_at = CASE WHEN state = 'draft' THEN $13 ELSE created_at END
         WHERE id = $1",
        id.0,
        checked.state() as _,
        share.id.0,
        share.group_id.0,
        owner.id.0,
        title,
        checked.reason,
        checked.terms.is_none().then_some(Json(&input)) as _,
        checked.terms.as_ref().map(Json) as _,
        checked.terms.as_ref().and_then(|terms| terms.starts_at),
        checked.terms.as_ref().map(|terms| terms.ends_at),
        &words,
        app.now(),
    )
    .execute(&mut *tx)
    .await?;
    let request = submit(&mut tx, app, actor, id, filing, old.draft.is_none().then(|| changes.join("\n"))).await?;
    tx.commit().await?;
    Ok(request)
}

/// What a form shows beside itself while it is filled in.
pub struct Preview {
    pub assessment: Assessment,
    /// Each step, and the names of those who can take it.
    pub deciders: Vec<(RequestState, Vec<String>)>,
}

pub async fn preview(app: &App, actor: &Actor, input: &RequestInput) -> Result<Preview> {
    let db = &mut *app.db.acquire().await?;
    let subject = check::subject(db, actor, input).await?;
    require_may_choose_owner(actor, &subject, None)?;
    let mut problems = Problems::default();
    let terms = subject.read_terms(app, actor, input, None, &mut problems)?;
    let terms = problems.finish(terms)?;
    let assessor = Assessor { app, subject: &subject, zone: actor.zone, commands_for: None };
    let assessment = assessor.assess(db, &terms, &mut Vec::new()).await?;
    let parties = Parties {
        group: subject.share.group_id,
        filed_by: actor.id,
        owner: subject.owner.id,
        named: terms.ask.users(),
    };
    let mut deciders = Vec::new();
    let steps = std::iter::successors(Some(policy::first_step(subject.kind)), |step| Some(policy::step_after(*step)));
    for step in steps
        .take_while(|step| step.awaits_decision())
        .filter(|step| !endorses(actor, &parties, *step))
        .collect::<Vec<_>>()
    {
        deciders.push((step, view::deciders(db, &parties, step).await?));
    }
    Ok(Preview { assessment, deciders })
}

/// A supervisor who files for their own group has thereby endorsed it.
fn endorses(actor: &Actor, parties: &Parties, step: RequestState) -> bool {
    step == RequestState::AwaitingSupervisor && actor.supervises(parties.group)
}

fn require_may_choose_owner(actor: &Actor, subject: &Subject, old: Option<&Request>) -> Result<()> {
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
    let subject = check::subject(db, actor, input).await?;
    require_may_choose_owner(actor, &subject, old)?;
    let mut problems = Problems::default();
    let reason = text::paragraphs(input.reason.as_deref().unwrap_or_default());
    if filing == Filing::Draft {
        let reason = problems.check("reason", reason);
        return Ok(Checked { subject, reason: problems.finish(reason)?, terms: None });
    }
    let terms = subject.read_terms(app, actor, input, old.and_then(|old| old.asked.as_ref()), &mut problems)?;
    let reason = problems.check("reason", text::required(reason, "Say why you need this. The approver decides on it."));
    if let Some(terms) = &terms {
        let assessor = Assessor { app, subject: &subject, zone: actor.zone, commands_for: None };
        match assessor.assess(db, terms, &mut Vec::new()).await {
            Err(Error::Invalid(more)) => problems.0.extend(more.0),
            Err(Error::NodesTaken { .. }) if !problems.is_empty() => {}
            assessed => drop(assessed?),
        }
    }
    let (terms, reason) = problems.finish(terms.zip(reason))?;
    Ok(Checked { subject, reason, terms: Some(terms) })
}

impl Checked {
    fn state(&self) -> RequestState {
        if self.terms.is_some() { policy::first_step(self.subject.kind) } else { RequestState::Draft }
    }

    fn title_and_words(&self) -> (String, Vec<String>) {
        let Subject { kind, share, owner } = &self.subject;
        let title = self.terms.as_ref().map_or_else(|| format!("Draft {}", kind.word()), |terms| terms.ask.title());
        let words = text::words(&[&title, kind.word(), &share.name, &owner.login, &owner.name, &self.reason].join(" "));
        (title, words)
    }

    fn changes_from(&self, old: &Request, app: &App) -> Vec<String> {
        let Subject { share, owner, .. } = &self.subject;
        let mut changes =
            old.asked.iter().zip(&self.terms).flat_map(|(old, new)| old.changes(new, app.zone())).collect::<Vec<_>>();
        if changes.is_empty() && old.asked != self.terms {
            changes.push("The times changed by less than a minute".into());
        }
        changes.extend((share.id != old.share.id).then(|| format!("Share: {} → {}", old.share.name, share.name)));
        changes.extend((owner.id != old.owner.id).then(|| format!("Owner: {} → {}", old.owner.name, owner.name)));
        changes.extend((self.reason != old.reason).then(|| format!("Reason changed. It was: {}", old.reason)));
        changes
    }
}

/// Sets a request that has just been stored on its way. `edits` says what changed, if it had been filed before.
async fn submit(
    db: &mut PgConnection,
    app: &App,
    actor: &Actor,
    id: RequestId,
    filing: Filing,
    edits: Option<String>,
) -> Result<Request> {
    let now = app.now();
    let mut request = request::find(db, actor, id, now).await?;
    let Some(terms) = request.asked.clone() else { return Ok(request) };
    let (entry, verb) = match edits {
        Some(edits) => (Entry::new(EntryKind::Edit, "edited it").note(edits), "edited"),
        None => (Entry::new(EntryKind::Edit, "filed it"), "filed"),
    };
    entry.by(actor).on(id).making_revision(request.revision).write(db, now).await?;

    if endorses(actor, &request.parties(), request.state) {
        request.state =
            deciding::record_approval(db, app, actor, &request, &terms, "endorsed it, as the group's supervisor", "")
                .await?;
    } else if request.state == RequestState::AwaitingSupervisor
        && view::deciders(db, &request.parties(), request.state).await?.is_empty()
    {
        let message =
            format!("A supervisor has to approve this, and {} has none. Ask a site admin to name one.", request.group);
        return Err(Error::invalid("share", message));
    }
    if filing == Filing::Direct {
        request.parties().check_direct_grant(actor, request.state)?;
        deciding::record_approval(db, app, actor, &request, &terms, "granted it directly, as an admin", "").await?;
        deciding::grant(db, app, actor, &request, &terms, "").await?;
        return request::find(db, actor, id, now).await;
    }
    let lead = format!("{} {verb} this {}.", actor.name, request.kind.word());
    deciding::ask_deciders(db, app, &request, request.state, &lead).await?;
    let receipt = Notice::new(request.state.label(), lead)
        .quoting(&request.reason)
        .closing("You will get a mail when it is decided.");
    receipt.send(db, now, app.zone(), id, &[Audience::Requesters]).await?;
    Ok(request)
}

async fn earlier_with_key(
    db: &mut PgConnection,
    actor: &Actor,
    key: Option<&str>,
    input: &RequestInput,
) -> Result<Option<RequestId>> {
    let Some(key) = key else { return Ok(None) };
    if key.is_empty() || key.len() > LONGEST_KEY {
        return Err(Error::invalid("Idempotency-Key", format!("Use 1 to {LONGEST_KEY} characters.")));
    }
    // The second of two clicks waits here until the first is done.
    sqlx::query!("SELECT FROM pg_advisory_xact_lock(hashtextextended($1, $2))", key, actor.id.0)
        .execute(&mut *db)
        .await?;
    let earlier = sqlx::query!(
        "SELECT id, idempotency_sum FROM requests WHERE filed_by = $1 AND idempotency_key = $2",
        actor.id.0,
        key
    );
    match earlier.fetch_optional(db).await? {
        Some(earlier) if earlier.idempotency_sum != Some(input.digest()) => Err(Error::invalid(
            "Idempotency-Key",
            format!("This key filed request #{}, with other fields. Use a new key.", earlier.id),
        )),
        earlier => Ok(earlier.map(|earlier| earlier.id)),
    }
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
