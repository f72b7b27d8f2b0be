//! Lists of requests: search, the review queue, and one person's own.

use itertools::Itertools;
use serde::Deserialize;
use sqlx::QueryBuilder;

use super::request::{self, Request};
use crate::access::Actor;
use crate::app::App;
use crate::error::{Error, Result};
use crate::values::text::{self, given};
use crate::values::{Kind, Listing, PAGE_SIZE, RequestId, RequestState};

const MOST_SEARCH_WORDS: usize = 20;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Filter {
    /// Words that must all occur, each as the start of a word; or a request's number.
    pub q: Option<String>,
    pub kind: Option<Kind>,
    pub state: Option<RequestState>,
    pub share: Option<String>,
    /// Only what the caller filed or owns.
    pub mine: bool,
    pub cursor: Option<i64>,
}

/// Newest first.
pub async fn list(app: &App, actor: &Actor, filter: &Filter) -> Result<Listing<Request>> {
    // Built for the filters in use, so that each combination gets a plan of its own.
    let mut query = QueryBuilder::new("SELECT id FROM requests WHERE (state <> 'draft' OR filed_by = ");
    query.push_bind(actor.id).push(")");
    if filter.mine || !actor.reads_all() {
        query.push(" AND (filed_by = ").push_bind(actor.id).push(" OR owner_id = ").push_bind(actor.id);
        query
            .push(" OR group_id = ANY(")
            .push_bind(if filter.mine { Vec::new() } else { actor.group_ids() })
            .push("))");
    }
    if let Some(kind) = filter.kind {
        query.push(" AND kind = ").push_bind(kind);
    }
    if let Some(state) = filter.state {
        query.push(" AND state = ").push_bind(state);
    }
    if let Some(share) = given(&filter.share) {
        query.push(" AND share_id = (SELECT id FROM shares WHERE name = ").push_bind(share.to_lowercase()).push(")");
    }
    if let Some(cursor) = filter.cursor {
        query.push(" AND id < ").push_bind(cursor);
    }
    let search = given(&filter.q);
    if let Some(search) = search {
        let words = text::words(search);
        if words.len() > MOST_SEARCH_WORDS {
            return Err(Error::invalid("q", format!("Search for at most {MOST_SEARCH_WORDS} words.")));
        }
        let number: i64 = search.trim_start_matches('#').parse().unwrap_or(0);
        let prefixes = (!search.starts_with('#') && !words.is_empty())
            .then(|| words.iter().map(|word| format!("'{word}':*")).join(" & "));
        query.push(" AND (id = ").push_bind(number).push(" OR words @@ ").push_bind(prefixes).push("::text::tsquery)");
    }
    query.push(" ORDER BY id DESC LIMIT ").push(PAGE_SIZE + 1);

    let db = &mut *app.db.acquire().await?;
    // The best plan for a search depends on how common its words are, so it is not kept.
    let ids: Vec<RequestId> = query.build_query_scalar().persistent(search.is_none()).fetch_all(&mut *db).await?;
    Ok(Listing::new(request::load(db, &ids, app.now()).await?, |request| request.id.to_string()))
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ReviewFilter {
    pub kind: Option<Kind>,
    pub group: Option<String>,
    /// How many to skip.
    pub cursor: Option<u32>,
}

pub struct Review {
    pub requests: Listing<Request>,
    pub total: i64,
}

/// What waits for `actor`, the soonest needed first. An auditor sees all that waits.
pub async fn review(app: &App, actor: &Actor, filter: &ReviewFilter, most: i64) -> Result<Review> {
    let (db, skip) = (&mut *app.db.acquire().await?, i64::from(filter.cursor.unwrap_or(0)));
    let rows = sqlx::query!(
        r#"SELECT id, count(*) OVER () AS "total!" FROM requests
           WHERE state IN ('awaiting_supervisor', 'awaiting_admin', 'changes_requested') AND ends_at > $1
             AND CASE state
                 WHEN 'awaiting_supervisor' THEN $2 OR group_id = ANY($3)
                 WHEN 'awaiting_admin' THEN $2 OR $4 AND $5 NOT IN (filed_by, owner_id) AND NOT coalesce(terms #> '{ask,users}' ? $6, false)
                 END
             AND ($7::request_kind IS NULL OR kind = $7)
             AND ($8::text IS NULL OR group_id IN (SELECT id FROM groups WHERE strpos(folded, $8) > 0))
           ORDER BY coalesce(starts_at, created_at), id OFFSET $9 LIMIT $10"#,
        app.now(),
        !actor.may_write(),
        &actor.supervised_groups(),
        actor.is_admin(),
        actor.id.0,
        actor.login,
        filter.kind as _,
        given(&filter.group).map(str::to_lowercase),
        skip,
        most,
    );
    let rows = rows.fetch_all(&mut *db).await?;
    let total = rows.first().map_or(0, |row| row.total);
    let items = request::load(db, &rows.iter().map(|row| row.id).collect_vec(), app.now()).await?;
    Ok(Review { requests: Listing { items, next: (skip + most < total).then(|| (skip + most).to_string()) }, total })
}

pub struct Mine {
    /// Drafts, and requests that are not decided yet.
    pub open: Vec<Request>,
    /// Grants that are not taken back yet, the soonest to end first.
    pub held: Vec<Request>,
}

pub async fn mine(app: &App, actor: &Actor) -> Result<Mine> {
    let db = &mut *app.db.acquire().await?;
    let ids = sqlx::query_scalar!(
        r#"(SELECT id AS "id!: RequestId" FROM requests WHERE (filed_by = $1 OR owner_id = $1 AND state <> 'draft')
              AND state IN ('draft', 'awaiting_supervisor', 'awaiting_admin', 'changes_requested') ORDER BY id DESC LIMIT $3)
           UNION ALL
           (SELECT request_id FROM grants WHERE settled_at IS NULL
              AND share_id = ANY(ARRAY(SELECT id FROM shares WHERE group_id = ANY($4)))
              AND (owner_id = $1 OR ask -> 'users' ? $2 OR ask ->> 'scope' = 'ceiling'
                   AND EXISTS (SELECT FROM share_members WHERE share_id = grants.share_id AND user_id = $1))
            ORDER BY ends_at LIMIT $3)"#,
        actor.id.0,
        actor.login,
        PAGE_SIZE,
        &actor.group_ids(),
    );
    let ids = ids.fetch_all(&mut *db).await?;
    let (held, open) =
        request::load(db, &ids, app.now()).await?.into_iter().partition(|request| request.grant.is_some());
    Ok(Mine { open, held })
}
