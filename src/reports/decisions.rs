//! The reports on what was decided.

use super::{Cell, Scope, Table};
use crate::app::App;
use crate::error::Result;
use crate::values::Ask;

pub async fn by_group(app: &App, scope: &Scope) -> Result<Table> {
    let rows = sqlx::query!(
        r#"SELECT (SELECT name FROM groups WHERE id = g.group_id) AS "group!",
                  ARRAY[count(*) FILTER (WHERE g.kind = 'boost'), coalesce(sum(days) FILTER (WHERE g.kind = 'boost'), 0),
                        count(*) FILTER (WHERE g.kind = 'exception'), coalesce(sum(days) FILTER (WHERE g.kind = 'exception'), 0)] AS "sums!"
           FROM grants_since($1, $3) g,
                LATERAL (SELECT date_part('epoch', least(g.ends_at, $2) - greatest(g.starts_at, $1)) / 86400 AS days) length
           WHERE g.kind IN ('boost', 'exception') AND days > 0
           GROUP BY g.group_id ORDER BY count(*) DESC, g.group_id LIMIT $4"#,
        scope.window.starts_at,
        scope.window.ends_at,
        scope.groups.as_deref(),
        scope.enough,
    );
    let rows = rows
        .fetch_all(&app.db)
        .await?
        .into_iter()
        .map(|row| [Cell::Text(row.group)].into_iter().chain(row.sums.into_iter().map(Cell::number)).collect());
    Ok(Table {
        method: "The boosts and exceptions granted for any time in these months, and their days within them.",
        columns: &[
            ("group", "Group"),
            ("boosts", "Boosts"),
            ("boost_days", "Days of boosts"),
            ("exceptions", "Exceptions"),
            ("exception_days", "Days of exceptions"),
        ],
        charts: &[(1, None), (3, None)],
        rows: rows.collect(),
    })
}

pub async fn times(app: &App, scope: &Scope) -> Result<Table> {
    let rows = sqlx::query!(
        r#"SELECT date_trunc('month', decided_at AT TIME ZONE $4)::date AS "month!", kind AS "kind!", count(*) AS "count!",
                  percentile_cont(ARRAY[0.5, 0.9]) WITHIN GROUP (ORDER BY date_part('epoch', decided_at - created_at) / 3600) AS "hours!"
           FROM (SELECT kind, created_at, decided_at FROM requests WHERE $3::bigint[] IS NULL
                 UNION ALL (SELECT kind, created_at, decided_at FROM requests WHERE group_id = ANY($3) OFFSET 0)) theirs
           WHERE decided_at >= $1 AND decided_at < $2
           GROUP BY 1, 2 ORDER BY 1 DESC, 2"#,
        scope.window.starts_at,
        scope.window.ends_at,
        scope.groups.as_deref(),
        app.zone().name(),
    );
    let rows = rows.fetch_all(&app.db).await?.into_iter().map(|row| {
        let start = [Cell::month(row.month), Cell::Text(row.kind.label().into()), Cell::number(row.count as f64)];
        start.into_iter().chain(row.hours.into_iter().map(Cell::number)).collect()
    });
    Ok(Table {
        method: "The hours from filing to approval or rejection, by the month of the decision. Nights, weekends and time spent returned for changes count. Amendments do not.",
        columns: &[
            ("month", "Month"),
            ("kind", "Kind"),
            ("decided", "Decided"),
            ("median_hours", "Median hours"),
            ("p90_hours", "90% decided within (hours)"),
        ],
        charts: &[(3, Some(4))],
        rows: rows.collect(),
    })
}

pub async fn register(app: &App, scope: &Scope) -> Result<Table> {
    // While an amendment waits, the request's own row is not what was granted.
    let rows = sqlx::query!(
        r#"SELECT g.request_id, (SELECT name FROM groups WHERE id = r.group_id) AS "group!", s.name AS share, g.ask, o.name AS owner, g.starts_at,
                  least(g.ends_at, g.ended_at) AS "ends_at!", coalesce(r.before_amendment ->> 'reason', r.reason) AS "reason!",
                  ARRAY(SELECT u.name FROM approvals a JOIN users u ON u.id = a.approver_id 
                        WHERE (a.request_id, a.revision) = (
                            SELECT d.id, max(last.revision) FROM requests d JOIN approvals last ON last.request_id = d.id
                            WHERE d.id = coalesce(g.linked_to, g.request_id) AND last.revision <= coalesce((d.before_amendment -> 'revision')::integer, d.revision) GROUP BY d.id)
                        GROUP BY u.id ORDER BY min(a.at), min(a.step)) AS "approvers!"
           FROM (SELECT request_id FROM grants_since($1, $3) WHERE kind = 'exception' AND ends_at > greatest($1, starts_at) AND starts_at < $2
                 ORDER BY ends_at DESC, request_id DESC LIMIT $4) theirs
           JOIN grants g USING (request_id) JOIN requests r ON r.id = g.request_id
           JOIN shares s ON s.id = g.share_id JOIN users o ON o.id = g.owner_id
           ORDER BY 7 DESC, 1 DESC"#,
        scope.window.starts_at,
        scope.window.ends_at,
        scope.groups.as_deref(),
        scope.enough,
    );
    let rows = rows.fetch_all(&app.db).await?.into_iter().map(|row| {
        let approvers = if row.approvers.is_empty() { "None needed".into() } else { row.approvers.join(", ") };
        let scope = format!("{} in {}", Ask::title(&row.ask), row.share);
        let texts = [row.group, scope, row.reason, row.owner, approvers].map(Cell::Text);
        [Cell::Request(row.request_id)]
            .into_iter()
            .chain(texts)
            .chain([Cell::Start(row.starts_at), Cell::End(row.ends_at)])
            .collect()
    });
    Ok(Table {
        method: "Every exception granted for any time in these months, the latest end first.",
        columns: &[
            ("request", "Request"),
            ("group", "Group"),
            ("scope", "Scope"),
            ("reason", "Reason"),
            ("owner", "Owner"),
            ("approvers", "Approvers"),
            ("starts_at", "From"),
            ("ends_at", "Until"),
        ],
        charts: &[],
        rows: rows.collect(),
    })
}
