//! Turning an approved request into its grant.

use itertools::Itertools;
use sqlx::PgConnection;
use sqlx::types::Json;

use super::Request;
use crate::access::Actor;
use crate::app::App;
use crate::audit::{Entry, EntryKind};
use crate::error::{Error, Result};
use crate::grants::{self, Linked, NewGrant};
use crate::notify::{Audience, Notice};
use crate::policy::Provisions;
use crate::scheduler::Handle;
use crate::shares::{self, Allocated};
use crate::values::{Ask, Kind, Link, RequestId, ShareId, Terms, Window, searchable};

/// Begins the transaction in which a request of this kind can be granted.
pub async fn begin(app: &App, kind: Option<Kind>) -> Result<sqlx::PgTransaction<'static>> {
    if kind == Some(Kind::Allocation) { grants::change_members(app).await } else { grants::hold_members(app).await }
}

pub async fn begin_for(app: &App, id: RequestId) -> Result<sqlx::PgTransaction<'static>> {
    begin(app, sqlx::query_scalar!("SELECT kind FROM requests WHERE id = $1", id.0).fetch_optional(&app.db).await?)
        .await
}

impl Request {
    /// A new job is not among a boost's named ones, so that has no line.
    pub(super) fn submit_line(&self, app: &App, ask: &Ask, booking: &Handle) -> Option<String> {
        let account = &self.share.carrier.account;
        let scheduler = &app.cluster(&self.share.cluster)?.scheduler;
        match ask {
            Ask::Reservation(ask) => scheduler.submit_line(account, Some((booking, ask.partitions.first()?))),
            Ask::Boost { jobs, .. } if !jobs.is_empty() => None,
            _ => self.share.id.and_then(|_| scheduler.submit_line(account, None)),
        }
    }
}

/// `notice` says who approved it. It is completed and sent to all concerned but `actor`.
pub async fn grant(
    db: &mut PgConnection,
    app: &App,
    actor: &Actor,
    request: &Request,
    (terms, is_less): (&Terms, bool),
    notice: Notice,
) -> Result<()> {
    let (on, window) = (&request.share, terms.window(app.now()));
    if window.length() <= chrono::TimeDelta::zero() {
        return Err(Error::conflict("Its window has passed, so it has lapsed."));
    }
    let share = match &terms.ask {
        Ask::Allocation(allocation) => {
            let remind = request.provisions.remind.as_deref();
            let (share, _) = shares::allocate(
                db,
                app,
                Allocated { share: &on.name, cluster: &on.cluster, group: &on.group, allocation, terms, remind },
            )
            .await?;
            grants::follow_members(db, app).await?;
            share.id
        }
        _ => on.id.ok_or(Error::NotFound)?,
    };
    let done = sqlx::query!(
        "UPDATE requests SET share_id = $2, before_amendment = NULL, amended_by = NULL, decided_at = coalesce(decided_at, $3) WHERE id = $1",
        request.id.0,
        share.0,
        app.now()
    );
    done.execute(&mut *db).await?;
    let (cluster, owner, provisions) = (&*on.cluster, request.owner.id, &request.provisions);
    grants::give(db, app, NewGrant { request: request.id, linked_to: None, cluster, share, owner, terms, provisions })
        .await?;
    link_exceptions(db, app, request, terms, is_less).await?;

    let name = request.id.scheduler_name(terms.occurrences(app.now()).first().and_then(|first| first.day));
    let submit = request
        .submit_line(app, &terms.ask, &Handle { name, id: None })
        .map(|line| format!("Submit jobs with: {line}"));
    let abilities = app.abilities(cluster);
    let naming = match request.kind == Kind::Reservation && abilities.assigns_ids {
        true => Some("The request's page shows how to submit jobs to it, once the scheduler has confirmed it."),
        false => terms
            .ask
            .series()
            .map(|_| "Each occurrence has its own name, which ends with the day that it was planned for."),
    };
    let closing = submit
        .into_iter()
        .chain(naming.into_iter().chain([abilities.at_the_end(request.kind)]).map(String::from))
        .chain(provisions.in_words())
        .join("\n");
    let notice = notice.closing(closing).except(actor.user_id()).inviting_if(request.kind == Kind::Reservation);
    notice.send(db, app.now(), app.zone(), request.id, &[Audience::Requesters, Audience::Participants]).await
}

/// One exception for each link and each occurrence, so that no limit stays raised in between.
async fn link_exceptions(
    db: &mut PgConnection,
    app: &App,
    request: &Request,
    terms: &Terms,
    is_less: bool,
) -> Result<()> {
    let (now, owner) = (app.now(), request.owner.id);
    let mut wanted =
        terms.occurrences(now).into_iter().map(|one| one.window).cartesian_product(&terms.links).collect_vec();
    // What nobody approves anew brings back no raise that has been ended.
    if let Some(granted) = request.granted_terms().filter(|_| is_less) {
        let (live, before) = (grants::linked(db, request.id, now).await?, granted.occurrences(now));
        wanted.retain(|(window, link)| {
            let is_raised = |old: &Linked| old.window.covers(window) && link.is_within(std::slice::from_ref(&old.link));
            live.iter().any(is_raised) || !before.iter().any(|old| old.window.covers(window))
        });
    }
    let serves = |old: &Linked, (window, link): &(Window, &Link)| {
        (old.owner, &old.link, old.window.rest(now)) == (owner, *link, Some(*window))
    };
    let mut kept = Vec::new();
    if request.grant.is_some() {
        let why = format!("Request #{}, which it belongs to, was amended.", request.id);
        grants::end_linked(db, app, request.id, |old| !wanted.iter().any(|new| serves(old, new)), &why).await?;
        kept = grants::linked(db, request.id, now).await?;
    }
    for &(window, link) in wanted.iter().filter(|new| !kept.iter().any(|old| serves(old, new))) {
        let ask = Ask::Exception { scope: link.scope, amounts: link.amounts.clone() };
        let terms = &Terms { starts_at: Some(window.starts_at), ends_at: window.ends_at, ask, links: Vec::new() };
        let (id, share) = store_linked(db, app, request, link, terms).await?;
        let (cluster, linked_to, provisions) = (&*request.share.cluster, Some(request.id), &Provisions::default());
        grants::give(db, app, NewGrant { request: id, linked_to, cluster, share, owner, terms, provisions }).await?;
    }
    Ok(())
}

/// A linked exception is a request of its own, so that its share's group sees it on record.
async fn store_linked(
    db: &mut PgConnection,
    app: &App,
    request: &Request,
    link: &Link,
    terms: &Terms,
) -> Result<(RequestId, ShareId)> {
    let title = terms.ask.title();
    let stored = sqlx::query!(
        r#"INSERT INTO requests (kind, state, cluster, share_id, group_id, linked_to, filed_by, owner_id, title, reason, terms, approved_terms,
               starts_at, ends_at, offices, words, created_at)
           SELECT 'exception', 'approved', s.cluster, s.id, s.group_id, r.id, r.filed_by, r.owner_id, $3, r.reason, $4, $4, $5, $6, r.offices,
               array_to_tsvector($7), $8
           FROM requests r, shares s WHERE r.id = $1 AND s.name = $2 RETURNING id, share_id AS "share!""#,
        request.id.0,
        &*link.share,
        title,
        Json(terms) as _,
        terms.starts_at,
        terms.ends_at,
        &searchable(&format!("{title} exception {} {} {}", link.share, request.owner.login, request.reason)),
        app.now(),
    );
    let stored = stored.fetch_one(&mut *db).await?;
    Entry::new(EntryKind::Decision, format!("granted it with request #{}, whose approvals cover it", request.id))
        .on(stored.id)
        .write(db, app.now())
        .await?;
    Ok((stored.id, stored.share))
}
