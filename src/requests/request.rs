//! A stored request, and who may see it.

use sqlx::PgConnection;
use sqlx::types::Json;

use super::RequestInput;
use crate::access::Actor;
use crate::app::App;
use crate::error::{Error, Result};
use crate::grants::{Grant, GrantState};
use crate::policy::{Answer, Parties, Provisions};
use crate::values::{
    Ask, Carrier, GroupId, Kind, Name, Office, RequestId, RequestState, ShareId, Terms, Time, UserId, Window,
};

/// The share that a request is on.
#[derive(Clone)]
pub struct OnShare {
    /// `None` while the request asks for it to be made.
    pub id: Option<ShareId>,
    pub name: Name,
    pub cluster: Name,
    pub carrier: Carrier,
    pub group_id: GroupId,
    pub group: String,
}

#[derive(Clone)]
pub struct Owner {
    pub id: UserId,
    pub login: Name,
    pub cluster_login: Name,
    pub name: String,
}

pub struct Granted {
    pub status: Grant,
    pub ask: Ask,
    pub holder: UserId,
    /// As they were granted, whatever an amendment says.
    pub answers: Vec<Answer>,
    pub provisions: Provisions,
    /// The scheduler's words, or a remark.
    pub detail: String,
    pub retry_at: Option<Time>,
    /// This, `nodes` and the status of a series are those of its present or next occurrence.
    pub scheduler_name: Option<Name>,
    pub scheduler_id: Option<Name>,
    pub nodes: Option<Vec<Name>>,
    /// An occurrence that is not over has lost nodes.
    pub is_degraded: bool,
    pub used_percent: Option<f64>,
}

pub struct Request {
    pub id: RequestId,
    pub kind: Kind,
    pub state: RequestState,
    pub revision: i32,
    pub title: String,
    pub reason: String,
    pub answers: Vec<Answer>,
    pub created_at: Time,
    pub share: OnShare,
    pub linked_to: Option<RequestId>,
    pub filed_by: UserId,
    pub amended_by: Option<UserId>,
    pub filer_login: Name,
    pub filer_name: String,
    pub owner: Owner,
    /// A draft has this, and a filed request has `asked`.
    pub draft: Option<RequestInput>,
    pub asked: Option<Terms>,
    /// What the approvals so far allow.
    pub approved: Option<Terms>,
    pub provisions: Provisions,
    /// Who has to approve, in order, and how many of them have.
    pub offices: Vec<Office>,
    pub step: usize,
    /// It has waited too long, and admins have been told.
    pub escalated: bool,
    pub grant: Option<Granted>,
}

impl Request {
    /// What stands to be granted, or was.
    pub fn terms(&self) -> Option<&Terms> {
        self.approved.as_ref().or(self.asked.as_ref())
    }

    /// The grant as it is, whatever an amendment asks.
    pub fn granted_terms(&self) -> Option<Terms> {
        let Granted { status, ask, .. } = self.grant.as_ref()?;
        let links =
            self.approved.iter().filter(|_| !self.is_amending()).flat_map(|terms| terms.links.clone()).collect();
        let window = ask.series().and_then(|series| series.span()).unwrap_or(status.window);
        Some(Terms { starts_at: Some(window.starts_at), ends_at: window.ends_at, ask: ask.clone(), links })
    }

    /// What an edit starts from.
    pub fn editable_terms(&self) -> Option<Terms> {
        self.granted_terms().filter(|_| !self.is_amending()).or_else(|| self.asked.clone())
    }

    pub fn is_amending(&self) -> bool {
        self.grant.is_some() && self.state.is_open()
    }

    /// It has a grant that can still be ended or amended.
    pub fn is_live(&self) -> bool {
        self.kind != Kind::Allocation
            && self.grant.as_ref().is_some_and(|grant| grant.status.state != GrantState::Ended)
    }

    pub fn waits_on(&self) -> Option<&Office> {
        self.offices.get(self.step).filter(|_| self.state.awaits_decision())
    }

    pub(super) fn filed_terms(&self) -> Result<&Terms> {
        self.terms().ok_or_else(|| Error::conflict("This is still a draft. File it or discard it."))
    }

    pub(super) fn parties(&self) -> Parties<'_> {
        Parties {
            filed_by: self.filed_by,
            amended_by: self.amended_by,
            owner: self.owner.id,
            holder: self.grant.as_ref().map(|grant| grant.holder),
            named: self.asked.as_ref().map_or(&[][..], |terms| terms.ask.users()),
        }
    }

    /// Those who may end or amend its grant.
    pub(super) fn is_run_by(&self, actor: &Actor) -> bool {
        actor.may_write() && (self.parties().is_requester(actor) || actor.manages(self.share.group_id))
    }

    pub(super) fn may_edit(&self, actor: &Actor) -> bool {
        match self.grant {
            Some(_) => self.is_live() && self.linked_to.is_none() && self.is_run_by(actor),
            None => {
                actor.may_write()
                    && self.parties().is_requester(actor)
                    && (self.state.is_open() || self.draft.is_some())
            }
        }
    }

    fn is_visible_to(&self, actor: &Actor) -> bool {
        match self.state {
            RequestState::Draft => actor.id == self.filed_by,
            _ => {
                let mut mandates = actor.mandates.iter().filter(|mandate| self.offices.contains(&mandate.office));
                actor.sees(self.share.group_id)
                    || self.parties().is_requester(actor)
                    || mandates.any(|mandate| mandate.standing_in_for.is_none() || self.state.is_open())
            }
        }
    }
}

pub async fn get(app: &App, actor: &Actor, id: RequestId) -> Result<Request> {
    find(&mut *app.db.acquire().await?, actor, id, app.now()).await
}

pub(super) async fn find(db: &mut PgConnection, actor: &Actor, id: RequestId, now: Time) -> Result<Request> {
    let request = reload(db, id, now).await?;
    // Of the requests that are closed, a stand-in reads those that they had a hand in.
    let had_a_hand = sqlx::query_scalar!(
        r#"SELECT EXISTS (SELECT FROM audit WHERE request_id = $1 AND actor_id = $2 AND kind = 'decision') AS "yes!""#,
        id.0,
        actor.id.0,
    );
    let is_visible = request.is_visible_to(actor)
        || request.offices.iter().any(|office| actor.holds(office)) && had_a_hand.fetch_one(db).await?;
    if is_visible { Ok(request) } else { Err(Error::NotFound) }
}

/// For a caller who has found it before.
pub(super) async fn reload(db: &mut PgConnection, id: RequestId, now: Time) -> Result<Request> {
    load(db, &[id], now).await?.pop().ok_or(Error::NotFound)
}

/// Like `find`, and nobody else changes it until the transaction ends.
pub(super) async fn lock(db: &mut PgConnection, actor: &Actor, id: RequestId, now: Time) -> Result<Request> {
    sqlx::query!("SELECT FROM requests WHERE id = $1 FOR NO KEY UPDATE", id.0).execute(&mut *db).await?;
    let request = find(db, actor, id, now).await?;
    actor.require_write()?;
    if request.kind != Kind::Reservation {
        return Ok(request);
    }
    // Berth itself changes a reservation's grant under this lock alone.
    crate::capacity::lock(db, &request.share.cluster).await?;
    reload(db, id, now).await
}

/// In the order of `ids`. The caller has checked who may see them.
pub(super) async fn load(db: &mut PgConnection, ids: &[RequestId], now: Time) -> Result<Vec<Request>> {
    if ids.is_empty() {
        return Ok(Vec::new());
    }
    let rows = sqlx::query!(
        r#"SELECT r.id, r.kind, r.state, r.revision, r.title, r.reason, r.answers, r.created_at, r.draft, r.terms, r.approved_terms, r.provisions,
                  r.offices, r.step, r.escalated, r.linked_to, r.amended_by, r.share_id, r.group_id, r.filed_by, r.owner_id, r.cluster,
                  coalesce(s.name, r.new_share) AS "share!: Name", coalesce(s.account, r.new_share) AS "account!: Name", s.qos, gr.name AS group,
                  f.login AS filer_login, f.name AS filer_name, o.login, o.cluster_login, o.name,
                  g.starts_at AS "starts_at?", g.ends_at AS "ends_at?", g.ended_at, g.settled_at, g.retry_at, g.ask AS "ask?", g.owner_id AS "holder?",
                  g.sync AS "sync?", g.detail AS "detail?", b.name AS "scheduler_name?: Name", b.scheduler_id AS "scheduler_id?: Name", b.nodes AS "nodes?: Vec<Name>",
               r.before_amendment -> 'answers' AS "granted_answers: Json<Vec<Answer>>", r.before_amendment -> 'provisions' AS "granted_provisions: Json<Provisions>",
               b.is_degraded, b.used_percent, b.next_start, b.next_end
           FROM unnest($1::bigint[]) WITH ORDINALITY wanted (id, place) JOIN requests r USING (id)
           LEFT JOIN shares s ON s.id = r.share_id JOIN groups gr ON gr.id = r.group_id
           JOIN users f ON f.id = r.filed_by JOIN users o ON o.id = r.owner_id
           LEFT JOIN grants g ON g.request_id = r.id LEFT JOIN next_booking(g.request_id, g.kind, $2) b ON true
           ORDER BY place"#,
        ids as _,
        now,
    );
    let requests = rows.fetch_all(db).await?.into_iter().map(|row| {
        let grant = || {
            let window =
                Window { starts_at: row.next_start.or(row.starts_at)?, ends_at: row.next_end.or(row.ends_at)? };
            Some(Granted {
                status: Grant::at(now, row.kind, window, row.ended_at, row.sync?, row.settled_at.is_some()),
                ask: row.ask?.0,
                holder: row.holder?,
                answers: row.granted_answers.map_or_else(|| row.answers.0.clone(), |answers| answers.0),
                provisions: row.granted_provisions.map_or_else(|| row.provisions.0.clone(), |provisions| provisions.0),
                detail: row.detail?,
                retry_at: row.retry_at,
                scheduler_name: row.scheduler_name,
                scheduler_id: row.scheduler_id,
                nodes: row.nodes,
                is_degraded: row.is_degraded == Some(true),
                used_percent: row.used_percent,
            })
        };
        let grant = grant();
        let carrier = Carrier { account: row.account, qos: row.qos };
        Request {
            id: row.id,
            kind: row.kind,
            state: row.state,
            revision: row.revision,
            title: row.title,
            reason: row.reason,
            answers: row.answers.0,
            created_at: row.created_at,
            share: OnShare {
                id: row.share_id,
                name: row.share,
                cluster: row.cluster,
                carrier,
                group_id: row.group_id,
                group: row.group,
            },
            linked_to: row.linked_to,
            filed_by: row.filed_by,
            amended_by: row.amended_by,
            filer_login: row.filer_login,
            filer_name: row.filer_name,
            owner: Owner { id: row.owner_id, login: row.login, cluster_login: row.cluster_login, name: row.name },
            draft: row.draft.map(|draft| draft.0),
            asked: row.terms.map(|terms| terms.0),
            approved: row.approved_terms.map(|terms| terms.0),
            provisions: row.provisions.0,
            offices: row.offices.iter().map(|office| Office::parse(office)).collect(),
            step: row.step as usize,
            escalated: row.escalated,
            grant,
        }
    });
    Ok(requests.collect())
}
