//! Lists of requests: search, the review queue, and one person's own.

use itertools::Itertools;
use serde::Deserialize;
use sqlx::{Postgres, QueryBuilder};

use super::summary::{Listed, Summary};
use crate::access::Actor;
use crate::app::App;
use crate::db;
use crate::error::{Error, Result};
use crate::values::text::{given, word};
use crate::values::{Kind, Listing, PAGE_SIZE, RequestId, RequestState, Search};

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

impl Filter {
    /// Each combination of filters makes its own query, and so gets its own plan.
    fn push_conditions(&self, query: &mut QueryBuilder<Postgres>, actor: &Actor) {
        query.push(" AND (state <> 'draft' OR filed_by = ").push_bind(actor.id).push(")");
        // Written out, as a rare value needs another plan than a common one.
        if let Some(kind) = self.kind {
            query.push(format_args!(" AND kind = '{}'", word(kind)));
        }
        if let Some(state) = self.state {
            query.push(format_args!(" AND state = '{}'", word(state)));
        }
        if let Some(share) = given(&self.share).map(str::to_lowercase) {
            query.push(" AND share_id = (SELECT id FROM shares WHERE name = ").push_bind(share).push(")");
        }
        if let Some(group) = given(&self.group).map(str::to_lowercase) {
            query.push(" AND group_id = (SELECT id FROM groups WHERE folded = ").push_bind(group).push(")");
        }
    }

    /// One short walk down an index for each way in. Joined by OR, they would make one walk down the whole table.
    fn among_own(&self, actor: &Actor, search: Option<&Search>, most: i64) -> QueryBuilder<Postgres> {
        let (mut query, own, newest) =
            (QueryBuilder::new(""), vec![actor.id.0], format!(" ORDER BY id DESC LIMIT {most}"));
        let groups = if self.mine { Vec::new() } else { actor.group_ids() };
        for (column, values) in [("filed_by", own.clone()), ("owner_id", own), ("group_id", groups)] {
            query.push(if column == "filed_by" { "" } else { " UNION " });
            query.push("SELECT id FROM unnest(").push_bind(values);
            query.push(format_args!(
                "::bigint[]) way, LATERAL (SELECT id FROM (SELECT * FROM requests WHERE {column} = way AND id < "
            ));
            // OFFSET keeps the planner from taking another index for the filters.
            query.push_bind(self.cursor.unwrap_or(i64::MAX)).push(" ORDER BY id DESC OFFSET 0) own WHERE true");
            self.push_conditions(&mut query, actor);
            db::push_matches(&mut query, "id", search);
            query.push(&newest).push(") newest");
        }
        query.push(newest);
        query
    }
}

/// Newest first.
pub async fn list<T: Listed>(app: &App, actor: &Actor, filter: &Filter, size: i64) -> Result<Listing<T>> {
    let search = given(&filter.q).map(Search::parse).transpose().map_err(|why| Error::invalid("q", why))?;
    let mut query = match actor.reads_all() && !filter.mine {
        true => db::newest(("requests", "id"), search.as_ref(), filter.cursor, size + 1, |query| {
            filter.push_conditions(query, actor)
        }),
        false => filter.among_own(actor, search.as_ref(), size + 1),
    };
    let db = &mut *app.db.acquire().await?;
    let ids = Listing::of_size(size, query.build_query_scalar().fetch_all(&mut *db).await?, RequestId::to_string);
    Ok(Listing { items: T::load(db, &ids.items, app.now()).await?, next: ids.next })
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
        r#"WITH waiting AS NOT MATERIALIZED (
               SELECT * FROM requests WHERE state IN ('awaiting_supervisor', 'awaiting_admin') AND ends_at > $1),
           theirs AS (
               SELECT id, kind, group_id, coalesce(starts_at, created_at) AS needed_at FROM waiting WHERE $2
               UNION SELECT id, kind, group_id, coalesce(starts_at, created_at)
               FROM jsonb_to_recordset($3) AS m(office text, ids bigint[], logins text[]), LATERAL (
                   SELECT * FROM waiting WHERE waits_on = office
                   UNION ALL SELECT * FROM waiting WHERE office = 'admin' AND escalated AND state = 'awaiting_admin' OFFSET 0) r
               WHERE NOT ids && ARRAY[filed_by, owner_id, amended_by, (before_amendment ->> 'owner_id')::bigint]
                   AND NOT coalesce(terms #> '{ask,users}' ?| logins, false))
           SELECT id AS "id!: RequestId", count(*) OVER () AS "total!" FROM theirs
           WHERE ($4::request_kind IS NULL OR kind = $4)
               AND ($5::text IS NULL OR strpos((SELECT folded FROM groups WHERE id = group_id), $5) > 0)
           ORDER BY needed_at, id OFFSET $6 LIMIT $7"#,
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
