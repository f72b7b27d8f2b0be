//! A stored request, and who may see it.

use sqlx::PgConnection;

use super::RequestInput;
use crate::access::Actor;
use crate::app::App;
use crate::error::{Error, Result};
use crate::grants::Grant;
use crate::policy::Parties;
use crate::values::{GroupId, Kind, Name, RequestId, RequestState, ShareId, Terms, Time, UserId, Window};

/// The share that a request is on.
#[derive(Clone)]
pub struct OnShare {
    pub id: ShareId,
    pub name: Name,
    pub cluster: Name,
    pub account: Name,
    pub group_id: GroupId,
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
    /// The scheduler's words, or a remark.
    pub detail: String,
    pub retry_at: Option<Time>,
    pub scheduler_name: Option<Name>,
    pub nodes: Option<Vec<Name>>,
}

pub struct Request {
    pub id: RequestId,
    pub kind: Kind,
    pub state: RequestState,
    pub revision: i32,
    pub title: String,
    pub reason: String,
    pub created_at: Time,
    pub share: OnShare,
    pub group: String,
    pub filed_by: UserId,
    pub filer_login: Name,
    pub filer_name: String,
    pub owner: Owner,
    /// A draft has this, and a filed request has `asked`.
    pub draft: Option<RequestInput>,
    pub asked: Option<Terms>,
    /// What the approvals so far allow.
    pub approved: Option<Terms>,
    pub grant: Option<Granted>,
}

impl Request {
    /// What stands to be granted, or was.
    pub fn terms(&self) -> Option<&Terms> {
        self.approved.as_ref().or(self.asked.as_ref())
    }

    pub(super) fn filed_terms(&self) -> Result<&Terms> {
        self.terms().ok_or_else(|| Error::conflict("This is still a draft. File it or discard it."))
    }

    pub(super) fn parties(&self) -> Parties<'_> {
        let named = self.asked.as_ref().map_or(&[][..], |terms| terms.ask.users());
        Parties { group: self.share.group_id, filed_by: self.filed_by, owner: self.owner.id, named }
    }

    fn is_visible_to(&self, actor: &Actor) -> bool {
        match self.state {
            RequestState::Draft => actor.id == self.filed_by,
            _ => actor.sees(self.share.group_id) || self.parties().is_requester(actor),
        }
    }
}

pub async fn get(app: &App, actor: &Actor, id: RequestId) -> Result<Request> {
    find(&mut *app.db.acquire().await?, actor, id, app.now()).await
}

pub(super) async fn find(db: &mut PgConnection, actor: &Actor, id: RequestId, now: Time) -> Result<Request> {
    load(db, &[id], now).await?.pop().filter(|request| request.is_visible_to(actor)).ok_or(Error::NotFound)
}

/// Like `find`, and nobody else changes it until the transaction ends.
pub(super) async fn lock(db: &mut PgConnection, actor: &Actor, id: RequestId, now: Time) -> Result<Request> {
    sqlx::query!("SELECT FROM requests WHERE id = $1 FOR NO KEY UPDATE", id.0).execute(&mut *db).await?;
    let request = find(db, actor, id, now).await?;
    actor.require_write()?;
    Ok(request)
}

/// In the order of `ids`. The caller has checked who may see them.
pub(super) async fn load(db: &mut PgConnection, ids: &[RequestId], now: Time) -> Result<Vec<Request>> {
    if ids.is_empty() {
        return Ok(Vec::new());
    }
    let rows = sqlx::query!(
        r#"SELECT r.id, r.kind, r.state, r.revision, r.title, r.reason, r.created_at, r.draft, r.terms, r.approved_terms,
                  r.share_id, r.group_id, r.filed_by, r.owner_id, s.name AS share, s.cluster, s.account, gr.name AS group,
                  f.login AS filer_login, f.name AS filer_name, o.login, o.cluster_login, o.name,
                  g.starts_at AS "starts_at?", g.ends_at AS "ends_at?", g.ended_at, g.settled_at, g.retry_at,
                  g.sync AS "sync?", g.detail AS "detail?", v.scheduler_name AS "scheduler_name?", v.nodes AS "nodes?"
           FROM requests r JOIN shares s ON s.id = r.share_id JOIN groups gr ON gr.id = r.group_id
           JOIN users f ON f.id = r.filed_by JOIN users o ON o.id = r.owner_id
           LEFT JOIN grants g ON g.request_id = r.id LEFT JOIN reservations v ON v.request_id = r.id
           WHERE r.id = ANY($1) ORDER BY array_position($1, r.id)"#,
        ids as _,
    );
    let requests = rows.fetch_all(db).await?.into_iter().map(|row| {
        let window = row.starts_at.zip(row.ends_at).map(|(starts_at, ends_at)| Window { starts_at, ends_at });
        let grant = window.zip(row.sync).map(|(window, sync)| Granted {
            status: Grant::at(now, window, row.ended_at, sync, row.settled_at.is_some()),
            detail: row.detail.unwrap_or_default(),
            retry_at: row.retry_at,
            scheduler_name: row.scheduler_name,
            nodes: row.nodes,
        });
        Request {
            id: row.id,
            kind: row.kind,
            state: row.state,
            revision: row.revision,
            title: row.title,
            reason: row.reason,
            created_at: row.created_at,
            share: OnShare {
                id: row.share_id,
                name: row.share,
                cluster: row.cluster,
                account: row.account,
                group_id: row.group_id,
            },
            group: row.group,
            filed_by: row.filed_by,
            filer_login: row.filer_login,
            filer_name: row.filer_name,
            owner: Owner { id: row.owner_id, login: row.login, cluster_login: row.cluster_login, name: row.name },
            draft: row.draft.map(|draft| draft.0),
            asked: row.terms.map(|terms| terms.0),
            approved: row.approved_terms.map(|terms| terms.0),
            grant,
        }
    });
    Ok(requests.collect())
}
