//! Everything that one request's page shows.

use sqlx::PgConnection;

use super::assess::Assessment;
use super::request::{self, Request};
use super::{check, closing, deciding};
use crate::access::Actor;
use crate::app::App;
use crate::audit::{self, EntryKind, Event};
use crate::error::{Error, Result};
use crate::grants::chain::{Chain, Limits};
use crate::grants::{GrantState, control};
use crate::policy::Parties;
use crate::values::{Ask, Name, RequestId, RequestState};

const EARLIER_GRANTS: i64 = 5;

pub struct Abilities {
    pub decide: bool,
    /// Edit, and withdraw or discard.
    pub edit: bool,
    pub end: bool,
    pub comment: bool,
}

pub struct RequestView {
    pub request: Request,
    pub timeline: Vec<Event>,
    pub can: Abilities,
    /// The names of those who can decide it now.
    pub deciders: Vec<String>,
    /// While it waits: what approving would do, or what stands in the way.
    pub assessment: Option<Result<Assessment>>,
    /// For a granted exception that has not ended.
    pub limits: Option<Limits>,
    pub submit_line: Option<String>,
    /// For a decider: the group's latest other grants, and the boost levels.
    pub earlier: Vec<Request>,
    pub levels: Vec<Name>,
    /// Writes are paused or manual, so nothing reaches the scheduler without a person.
    pub writes_held: bool,
}

pub async fn view(app: &App, actor: &Actor, id: RequestId) -> Result<RequestView> {
    let (db, now) = (&mut *app.db.acquire().await?, app.now());
    let request = request::find(db, actor, id, now).await?;
    let (parties, share) = (request.parties(), &request.share);
    let is_live = request.grant.as_ref().is_some_and(|grant| grant.status.state != GrantState::Ended);
    let can = Abilities {
        decide: parties.check_decider(actor, request.state).is_ok(),
        edit: actor.may_write() && parties.is_requester(actor) && (request.state.is_open() || request.draft.is_some()),
        end: is_live && closing::may_end(actor, &request),
        comment: actor.may_write() && request.draft.is_none(),
    };
    let mut timeline = audit::timeline(db, id).await?;
    // One command can serve several groups.
    timeline.retain(|event| event.kind != EntryKind::Command || actor.reads_all());

    let (mut deciders_now, mut assessment, mut limits, mut submit_line) = (Vec::new(), None, None, None);
    match (request.terms(), &request.grant) {
        (Some(terms), None) if request.state.awaits_decision() && terms.ends_at > now => {
            deciders_now = deciders(db, &parties, request.state).await?;
            assessment = Some(match deciding::assess(db, app, actor, &request, terms, &mut Vec::new()).await {
                Err(error @ Error::Internal(_)) => return Err(error),
                assessed => assessed,
            });
        }
        (Some(terms), Some(grant)) if is_live => {
            submit_line = request.submit_line(app, terms, grant.scheduler_name.as_ref());
            if let Ask::Exception { scope, .. } = terms.ask {
                let chain = Chain::load(db, &share.cluster, &share.account, &request.owner.cluster_login, now).await?;
                limits = Some(chain.limits(scope).clone());
            }
        }
        _ => {}
    }
    let (mut earlier, mut levels) = (Vec::new(), Vec::new());
    if can.decide {
        let ids = sqlx::query_scalar!(
            "SELECT id FROM requests WHERE group_id = $1 AND state = 'approved' ORDER BY id DESC LIMIT $2",
            share.group_id.0,
            EARLIER_GRANTS,
        );
        let ids = ids.fetch_all(&mut *db).await?;
        earlier = request::load(db, &ids, now).await?;
        levels = check::level_names(app, &share.cluster).unwrap_or_default();
    }
    let is_unfinished =
        can.decide || request.grant.as_ref().is_some_and(|grant| grant.status.sync == crate::grants::Sync::Pending);
    let writes_held = is_unfinished && control::writes_are_held(db, app, &share.cluster).await?;
    Ok(RequestView {
        timeline,
        can,
        deciders: deciders_now,
        assessment,
        limits,
        submit_line,
        earlier,
        levels,
        writes_held,
        request,
    })
}

/// The names of those who can take `step`.
pub(super) async fn deciders(db: &mut PgConnection, parties: &Parties<'_>, step: RequestState) -> Result<Vec<String>> {
    let supervisors = step == RequestState::AwaitingSupervisor;
    let people = sqlx::query!(
        "SELECT id, login, name FROM users WHERE active AND site_role <> 'auditor' AND id IN (
             SELECT user_id FROM group_members WHERE $1 AND group_id = $2 AND role = 'supervisor'
             UNION ALL SELECT id FROM users WHERE NOT $1 AND site_role = 'admin') ORDER BY name",
        supervisors,
        parties.group.0,
    );
    let people = people.fetch_all(db).await?.into_iter();
    Ok(people
        .filter(|person| supervisors || !parties.has_stake(person.id, &person.login))
        .map(|person| person.name)
        .collect())
}
