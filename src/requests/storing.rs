//! Writing a request's row.

use sqlx::PgConnection;
use sqlx::types::Json;

use super::check::Subject;
use super::examine::Examined;
use super::{Request, RequestInput};
use crate::access::Actor;
use crate::app::App;
use crate::error::Result;
use crate::values::{RequestId, RequestState, searchable};

/// Input that is fit to store: as a draft unless it is `examined`.
pub struct Checked {
    pub subject: Subject,
    pub reason: String,
    pub examined: Option<Examined>,
}

impl Checked {
    pub fn changes_from(&self, old: &Request, app: &App) -> Vec<String> {
        let (Subject { share, owner, .. }, Some((before, new))) =
            (&self.subject, old.editable_terms().zip(self.examined.as_ref()))
        else {
            return Vec::new();
        };
        let mut changes = before.changes(&new.terms, app.zone());
        if changes.is_empty() && before != new.terms {
            changes.push("The terms changed slightly".into());
        }
        changes.extend((share.name != old.share.name).then(|| format!("Share: {} → {}", old.share.name, share.name)));
        changes.extend(
            (share.group_id != old.share.group_id).then(|| format!("Group: {} → {}", old.share.group, share.group)),
        );
        changes.extend(
            (share.cluster != old.share.cluster).then(|| format!("Cluster: {} → {}", old.share.cluster, share.cluster)),
        );
        changes.extend((owner.id != old.owner.id).then(|| format!("Owner: {} → {}", old.owner.name, owner.name)));
        changes.extend((self.reason != old.reason).then(|| format!("Reason changed. It was: {}", old.reason)));
        let answers = old.answers.iter().zip(&new.answers).filter(|(old, new)| old.text != new.text);
        changes.extend(
            answers.map(|(old, _)| format!("The answer to “{}” changed. It was: {}", old.question.label, old.text)),
        );
        changes
    }
}

/// Makes a request, or the next revision of `old`, which voids its approvals. A granted one is kept beneath it.
pub async fn store(
    db: &mut PgConnection,
    app: &App,
    actor: &Actor,
    old: Option<RequestId>,
    checked: &Checked,
    input: &RequestInput,
    key: Option<&str>,
) -> Result<RequestId> {
    let (Subject { kind, share, owner, .. }, examined) = (&checked.subject, checked.examined.as_ref());
    let terms = examined.map(|examined| &examined.terms);
    let title = terms.map_or_else(|| format!("Draft {}", kind.word()), |terms| terms.ask.title());
    let answers = examined.map_or(&[][..], |examined| &examined.answers);
    let texts = [&title, kind.word(), &share.name, &share.group, &owner.login, &owner.name, &checked.reason];
    let words =
        searchable(&texts.into_iter().chain(answers.iter().map(|answer| &*answer.text)).collect::<Vec<_>>().join(" "));
    let offices = examined.map_or(&[][..], |examined| &examined.offices);
    let state = examined.map_or(RequestState::Draft, |_| {
        offices.first().map_or(RequestState::AwaitingAdmin, |office| office.awaited())
    });
    let id = sqlx::query_scalar!(
        "INSERT INTO requests AS old (id, kind, state, cluster, share_id, new_share, group_id, filed_by, owner_id, title, reason, draft, terms,
             starts_at, ends_at, answers, provisions, offices, words, idempotency_key, idempotency_sum, created_at)
         OVERRIDING SYSTEM VALUE
         VALUES (coalesce($1, nextval('requests_id_seq')), $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16, $17, $18,
             array_to_tsvector($19), $20, $21, $22)
         ON CONFLICT (id) DO UPDATE SET state = $3, cluster = $4, share_id = $5, new_share = $6, group_id = $7, owner_id = $9, title = $10,
             reason = $11, draft = $12, terms = $13, starts_at = $14, ends_at = $15, answers = $16, provisions = $17, offices = $18,
             words = excluded.words, step = 0, approved_terms = NULL, revision = old.revision + 1,
             created_at = CASE WHEN old.state = 'draft' THEN $22 ELSE old.created_at END,
             before_amendment = CASE WHEN old.state = 'approved' THEN to_jsonb(old) ELSE old.before_amendment END,
             amended_by = CASE WHEN old.state = 'approved' OR old.before_amendment IS NOT NULL THEN $8 END
         RETURNING id",
        old.map(|id| id.0),
        *kind as _,
        state as _,
        &*share.cluster,
        share.id as _,
        share.id.is_none().then_some(&*share.name),
        share.group_id.0,
        actor.id.0,
        owner.id.0,
        title,
        checked.reason,
        terms.is_none().then_some(Json(input)) as _,
        terms.map(Json) as _,
        terms.and_then(|terms| terms.starts_at),
        terms.map(|terms| terms.ends_at),
        Json(answers) as _,
        Json(examined.map(|examined| examined.provisions.clone()).unwrap_or_default()) as _,
        &offices.iter().map(ToString::to_string).collect::<Vec<_>>(),
        &words,
        key,
        key.map(|_| input.digest()),
        app.now(),
    );
    Ok(id.fetch_one(db).await?)
}

/// Closes a request that was not approved. An amendment just goes, and the request is again as it was granted.
pub async fn close(db: &mut PgConnection, id: RequestId, state: RequestState) -> Result<()> {
    sqlx::query!(
        "UPDATE requests r SET (owner_id, title, reason, terms, approved_terms, starts_at, ends_at, answers, provisions, offices, step, words) =
             (SELECT owner_id, title, reason, terms, approved_terms, starts_at, ends_at, answers, provisions, offices, step, words
              FROM jsonb_populate_record(r, coalesce(r.before_amendment, '{}'))),
             state = CASE WHEN before_amendment IS NULL THEN $2::request_state ELSE 'approved' END, before_amendment = NULL, amended_by = NULL
         WHERE id = $1",
        id.0,
        state as _,
    )
    .execute(db)
    .await?;
    Ok(())
}
