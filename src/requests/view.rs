//! Everything that one request's page shows.

use super::assess::Assessment;
use super::attachments::{self, Attachment};
use super::occurrences::{self, OccurrenceView};
use super::request::{self, Request};
use super::summary::{Listed, Summary};
use super::{check, deciding, steps};
use crate::access::Actor;
use crate::app::App;
use crate::audit::{self, EntryKind, Event};
use crate::error::{Error, Result};
use crate::grants::chain::{Chain, Limits, Whose};
use crate::grants::tasks::{self, Task};
use crate::grants::{SyncState, control};
use crate::values::{Ask, Kind, Name, RequestId, RequestState};

const EARLIER_GRANTS: i64 = 5;

#[derive(serde::Serialize)]
pub struct Permitted {
    pub decide: bool,
    /// Edit, withdraw or discard it; or amend its grant.
    pub edit: bool,
    pub end: bool,
    pub comment: bool,
    pub ask_again: bool,
}

pub struct RequestView {
    pub request: Request,
    pub timeline: Vec<Event>,
    pub attachments: Vec<Attachment>,
    pub can: Permitted,
    /// The logins and names of those who can decide it now.
    pub deciders: Vec<(String, String)>,
    /// While it waits: what approving would do, or what stands in the way.
    pub assessment: Option<Result<Assessment>>,
    /// For a granted exception that has not ended.
    pub limits: Option<Limits>,
    pub submit_line: Option<String>,
    /// What happens to jobs when its time is up.
    pub at_the_end: &'static str,
    pub occurrences: Vec<OccurrenceView>,
    /// The exceptions that were granted with it, or with its next occurrence.
    pub linked: Vec<Summary>,
    /// For an admin: what a person has to run for it, now and later.
    pub tasks: Vec<Task>,
    /// For a decider: the group's latest other grants, and the boost levels.
    pub earlier: Vec<Summary>,
    pub levels: Vec<Name>,
    /// While it waits: how the owner's jobs in this group used what they asked for.
    pub evidence: Option<crate::queue::evidence::Evidence>,
    /// Nothing of it reaches the scheduler without a person.
    pub writes_held: bool,
}

async fn events(db: &mut sqlx::PgConnection, actor: &Actor, id: RequestId) -> Result<Vec<Event>> {
    let mut events = audit::timeline(db, id).await?;
    // One command can serve several groups.
    events.retain(|event| event.kind != EntryKind::Command || actor.reads_all());
    Ok(events)
}

pub async fn timeline(app: &App, actor: &Actor, id: RequestId) -> Result<Vec<Event>> {
    let db = &mut *app.db.acquire().await?;
    request::find(db, actor, id, app.now()).await?;
    events(db, actor, id).await
}

pub async fn view(app: &App, actor: &Actor, id: RequestId) -> Result<RequestView> {
    let (db, now) = (&mut *app.db.acquire().await?, app.now());
    let request = request::find(db, actor, id, now).await?;
    let (parties, share) = (request.parties(), &request.share);
    let is_closed = !request.state.is_open() && request.draft.is_none() && request.linked_to.is_none();
    let can = Permitted {
        decide: request.waits_on().is_some_and(|office| parties.mandate(actor, office, request.escalated).is_ok()),
        edit: request.may_edit(actor),
        end: request.require_endable_by(actor).is_ok(),
        comment: actor.may_write() && request.draft.is_none(),
        ask_again: is_closed
            && actor.may_write()
            && actor.sees(share.group_id)
            && (request.kind != Kind::Allocation || request.grant.is_none()),
    };
    let timeline = events(db, actor, id).await?;

    let (mut deciders, mut assessment, mut earlier, mut levels) = Default::default();
    if let Some((office, terms)) = request.waits_on().zip(request.terms()).filter(|(_, terms)| terms.ends_at > now) {
        deciders = steps::deciders(db, app, &parties, office, request.escalated)
            .await?
            .into_iter()
            .map(|holder| (holder.login, holder.name))
            .collect();
        assessment = Some(match deciding::assess(db, app, actor, &request, terms, &mut Vec::new()).await {
            Err(error @ Error::Internal(_)) => return Err(error),
            assessed => assessed,
        });
    }
    if let Some(terms) =
        request.terms().filter(|_| request.kind == Kind::Reservation && request.state == RequestState::ChangesRequested)
    {
        // Whoever has to change it is shown what can be had.
        assessment = Some(deciding::assess(db, app, actor, &request, terms, &mut Vec::new()).await)
            .filter(|found| matches!(found, Err(Error::NodesTaken { .. })));
    }
    let mut evidence = None;
    if request.state.is_open() {
        evidence = crate::queue::evidence::in_group(db, &request.owner.cluster_login, share.group_id).await?;
    }
    if can.decide {
        let ids = sqlx::query_scalar!(
            "SELECT id FROM requests WHERE group_id = $1 AND state = 'approved' AND $2 ORDER BY id DESC LIMIT $3",
            share.group_id.0,
            actor.sees(share.group_id),
            EARLIER_GRANTS,
        );
        let ids = ids.fetch_all(&mut *db).await?;
        earlier = Summary::load(db, &ids, now).await?;
        levels = check::level_names(app, &share.cluster).unwrap_or_default();
    }

    let (mut limits, mut submit_line, mut linked, mut tasks, mut writes_held) = Default::default();
    if let Some(grant) =
        request.grant.as_ref().filter(|grant| request.is_live() || grant.status.sync != SyncState::Applied)
    {
        let name = grant.scheduler_name.clone().unwrap_or(id.scheduler_name(None));
        let booking = crate::scheduler::Handle { name, id: grant.scheduler_id.clone() };
        submit_line = request.submit_line(app, &grant.ask, &booking).filter(|_| request.is_live());
        if let (Ask::Exception { scope, .. }, true) = (&grant.ask, request.is_live()) {
            let whose = Whose {
                cluster: &share.cluster,
                carrier: &share.carrier,
                login: &request.owner.cluster_login,
                except: None,
            };
            limits = Some(Chain::load(db, whose, now).await?.limits(*scope).clone());
        }
        let ids = sqlx::query_scalar!(
            "SELECT request_id FROM (SELECT request_id, rank() OVER (ORDER BY ends_at) FROM grants WHERE linked_to = $1 AND settled_at IS NULL) next
             WHERE rank = 1 ORDER BY 1",
            id.0
        )
        .fetch_all(&mut *db)
        .await?;
        linked = Summary::load(db, &ids, now).await?;
        writes_held = grant.status.sync == SyncState::Pending && control::waits_for_a_person(db, id).await?;
        if actor.reads_all() {
            tasks = tasks::list(db, app, actor, Some(id)).await?;
        }
    }
    let attachments = attachments::list(db, id).await?;
    Ok(RequestView {
        evidence,
        occurrences: occurrences::of(db, app, &request).await?,
        timeline,
        attachments,
        can,
        deciders,
        assessment,
        limits,
        submit_line,
        at_the_end: app.abilities(&request.share.cluster).at_the_end(request.kind),
        linked,
        tasks,
        earlier,
        levels,
        writes_held,
        request,
    })
}
