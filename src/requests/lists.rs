//! Lists of requests: search, the review queue, and one person's own.

use itertools::Itertools;
use serde::Deserialize;
use sqlx::{Postgres, QueryBuilder};

use super::summary::{Listed, Summary};
use crate::access::Actor;
use crate::app::App;
use crate::error::{Error, Result};
use crate::values::text::{self, SEARCHED_PER_ROW, given};
use crate::values::{Kind, Listing, PAGE_SIZE, RequestId, RequestState};

#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Filter {
    /// Words that must all occur, each as the start of a word; or a request's number.
    pub q: Option<String>,
    pub kind: Option<Kind>,
    pub state: Option<RequestState>,
    pub share: Option<String>,
    pub group: Option<String>,
    /// Only what the caller filed or owns.
    pub mine: bool,
    pub cursor: Option<i64>,
}

/// Built for the filters in use, so that each combination gets a plan of its own.
struct Finder<'a> {
    actor: &'a Actor,
    filter: &'a Filter,
    /// The number and the `tsquery` that a search may mean.
    search: Option<(i64, Option<String>)>,
    most: i64,
}

impl Finder<'_> {
    fn conditions(&self, query: &mut QueryBuilder<Postgres>) {
        let Self { actor, filter, search, .. } = self;
        query.push(" (state <> 'draft' OR filed_by = ").push_bind(actor.id).push(")");
        if let Some(kind) = filter.kind {
            query.push(" AND kind = ").push_bind(kind);
        }
        if let Some(state) = filter.state {
            query.push(" AND state = ").push_bind(state);
        }
        if let Some(share) = given(&filter.share) {
            query
                .push(" AND share_id = (SELECT id FROM shares WHERE name = ")
                .push_bind(share.to_lowercase())
                .push(")");
        }
        if let Some(group) = given(&filter.group) {
            query
                .push(" AND group_id = (SELECT id FROM groups WHERE folded = ")
                .push_bind(group.to_lowercase())
                .push(")");
        }
        if let Some(cursor) = filter.cursor {
            query.push(" AND id < ").push_bind(cursor);
        }
        if let Some((number, words)) = search {
            // In a subquery, the words are parsed once and not for each row.
            query
                .push(" AND (id = ")
                .push_bind(number)
                .push(" OR words @@ (SELECT ")
                .push_bind(words)
                .push("::text::tsquery))");
        }
    }

    fn newest(&self, query: &mut QueryBuilder<Postgres>) {
        query.push(" ORDER BY id DESC LIMIT ").push(self.most + 1);
    }

    /// One short walk down an index for each way in. Joined by OR, they would make one walk down the whole table.
    fn among_own(&self) -> QueryBuilder<Postgres> {
        let (mut query, own) = (QueryBuilder::new(""), vec![self.actor.id.0]);
        let groups = if self.filter.mine { Vec::new() } else { self.actor.group_ids() };
        for (column, values) in [("filed_by", own.clone()), ("owner_id", own), ("group_id", groups)] {
            query
                .push(if column == "filed_by" { "" } else { " UNION " })
                .push("SELECT id FROM unnest(")
                .push_bind(values);
            // OFFSET keeps the planner from taking another index for the filters.
            query.push(format_args!("::bigint[]) way, LATERAL (SELECT id FROM (SELECT * FROM requests WHERE {column} = way ORDER BY id DESC OFFSET 0) own WHERE"));
            self.conditions(&mut query);
            self.newest(&mut query);
            query.push(") newest");
        }
        self.newest(&mut query);
        query
    }

    fn among_all(&self) -> QueryBuilder<Postgres> {
        let mut query = QueryBuilder::new("");
        if self.search.is_none() {
            self.conditions(query.push("SELECT id FROM requests WHERE"));
            self.newest(&mut query);
            return query;
        }
        query
            .push("WITH near AS (SELECT id FROM (SELECT * FROM requests WHERE id < ")
            .push_bind(self.filter.cursor.unwrap_or(i64::MAX));
        self.conditions(
            query.push(format_args!(" ORDER BY id DESC LIMIT {}) newest WHERE", SEARCHED_PER_ROW * self.most)),
        );
        self.newest(&mut query);
        self.conditions(query.push(format_args!(
            ") TABLE near UNION (SELECT id FROM requests WHERE (SELECT count(*) FROM near) <= {} AND",
            self.most
        )));
        self.newest(query.push(" OFFSET 0)"));
        query
    }
}

/// Newest first.
pub async fn list<T: Listed>(app: &App, actor: &Actor, filter: &Filter, most: i64) -> Result<Listing<T>> {
    let words = text::search_query(given(&filter.q).unwrap_or_default()).map_err(|why| Error::invalid("q", why))?;
    let search = given(&filter.q)
        .map(|text| (text.trim_start_matches('#').parse().unwrap_or(0), words.filter(|_| !text.starts_with('#'))));
    let (finder, db) = (Finder { actor, filter, search, most }, &mut *app.db.acquire().await?);
    let mut query = if actor.reads_all() && !filter.mine { finder.among_all() } else { finder.among_own() };
    let mut ids: Vec<RequestId> = query.build_query_scalar().fetch_all(&mut *db).await?;
    let has_more = ids.len() as i64 > most;
    ids.truncate(most as usize);
    let next = ids.last().filter(|_| has_more).map(RequestId::to_string);
    Ok(Listing { items: T::load(db, &ids, app.now()).await?, next })
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ReviewFilter {
    pub kind: Option<Kind>,
    pub group: Option<String>,
    /// How many to skip.
    pub cursor: Option<u32>,
}

pub struct Review<T> {
    pub requests: Listing<T>,
    pub total: i64,
}

/// What waits for `actor`, the soonest needed first. An auditor sees all that waits.
pub async fn review<T: Listed>(app: &App, actor: &Actor, filter: &ReviewFilter, most: i64) -> Result<Review<T>> {
    let (db, skip) = (&mut *app.db.acquire().await?, i64::from(filter.cursor.unwrap_or(0)));
    // Whose stake bars each mandate: the caller's, but for a supervisor's own, and that of an approver whom they stand in for.
    let mandates = actor.mandates.iter().map(|mandate| {
        let (away, is_supervisor) = (mandate.standing_in_for.as_ref(), mandate.office.is_supervisor());
        let own = (away.is_some() || !is_supervisor).then_some((actor.id, &actor.login));
        let (ids, logins): (Vec<_>, Vec<_>) =
            own.into_iter().chain(away.filter(|_| !is_supervisor).map(|away| (away.id, &away.login))).unzip();
        serde_json::json!({"office": mandate.office.to_string(), "ids": ids, "logins": logins})
    });
    let rows = sqlx::query!(
        r#"WITH mandates AS MATERIALIZED (SELECT * FROM jsonb_to_recordset($3) AS m(office text, ids bigint[], logins text[]))
           SELECT id, count(*) OVER () AS "total!" FROM requests
           WHERE state IN ('awaiting_supervisor', 'awaiting_admin') AND ends_at > $1
           AND ($2 OR EXISTS (SELECT FROM mandates WHERE (office = waits_on OR escalated AND office = 'admin' AND state = 'awaiting_admin')
                              AND NOT ids && ARRAY[filed_by, owner_id, amended_by, (before_amendment ->> 'owner_id')::bigint]
                              AND NOT coalesce(terms #> '{ask,users}' ?| logins, false)))
           AND ($4::request_kind IS NULL OR kind = $4)
           AND ($5::text IS NULL OR group_id IN (SELECT id FROM groups WHERE strpos(folded, $5) > 0))
           ORDER BY coalesce(starts_at, created_at), id OFFSET $6 LIMIT $7"#,
        app.now(),
        !actor.may_write(),
        serde_json::Value::from_iter(mandates),
        filter.kind as _,
        given(&filter.group).map(str::to_lowercase),
        skip,
        most,
    );
    let rows = rows.fetch_all(&mut *db).await?;
    let total = rows.first().map_or(0, |row| row.total);
    let items = T::load(db, &rows.iter().map(|row| row.id).collect_vec(), app.now()).await?;
    Ok(Review { requests: Listing { items, next: (skip + most < total).then(|| (skip + most).to_string()) }, total })
}

pub struct Mine {
    /// Drafts, and requests that are not decided yet.
    pub open: Vec<Summary>,
    /// Grants that are not taken back yet, the soonest to end first.
    pub held: Vec<Summary>,
}

pub async fn mine(app: &App, actor: &Actor) -> Result<Mine> {
    let db = &mut *app.db.acquire().await?;
    let ids = sqlx::query_scalar!(
        r#"(SELECT id AS "id!: RequestId" FROM requests WHERE (filed_by = $1 OR owner_id = $1 AND state <> 'draft') AND before_amendment IS NULL
            AND state IN ('draft', 'awaiting_supervisor', 'awaiting_admin', 'changes_requested') ORDER BY created_at DESC LIMIT $3)
           UNION ALL
           (SELECT request_id FROM grants WHERE settled_at IS NULL AND linked_to IS NULL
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
        Summary::load(db, &ids, app.now()).await?.into_iter().partition(|request| request.grant.is_some());
    Ok(Mine { open, held })
}
