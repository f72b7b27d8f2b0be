//! The reports that count hours.

use super::{Cell, Scope, Table};
use crate::app::App;
use crate::error::Result;

pub async fn used(app: &App, scope: &Scope) -> Result<Table> {
    let rows = sqlx::query!(
        r#"WITH RECURSIVE above (id, group_id, parent_id, is_within) AS (
               SELECT id, group_id, parent_id, false FROM (SELECT * FROM shares WHERE $3::bigint[] IS NULL UNION ALL SELECT * FROM shares WHERE group_id = ANY($3)) s
                   WHERE entitlement <> '{}'
               UNION SELECT a.id, a.group_id, p.parent_id, p.entitlement <> '{}' FROM above a,
                   LATERAL (SELECT * FROM shares WHERE id = a.parent_id AND group_id = a.group_id OFFSET 0) p),
           -- An entitlement inside another of the same group is part of that one.
           counted AS MATERIALIZED (
               SELECT s.group_id, (s.entitlement -> 'cores')::float8 AS cores, (s.entitlement -> 'gpus')::float8 AS gpus, greatest(c.history_from, s.starts_at) AS starts_at, least($5, s.ends_at) AS ends_at
               FROM shares s JOIN clusters c ON c.name = s.cluster
               WHERE s.id = ANY(ARRAY(SELECT id FROM above GROUP BY id HAVING NOT bool_or(is_within))) AND c.history_from IS NOT NULL)
           SELECT month AS "month!", (SELECT name FROM groups WHERE id = group_id) AS "name!", core_hours AS "core_hours!", gpu_hours AS "gpu_hours!", entitled_cores, entitled_gpus
           FROM (SELECT month, totals.* FROM months_back($1, $2, $4) m, LATERAL (
               SELECT group_id, sum(core_hours) AS core_hours, sum(gpu_hours) AS gpu_hours, sum(cores) AS entitled_cores, sum(gpus) AS entitled_gpus FROM (
                   SELECT group_id, core_hours, gpu_hours, NULL::float8 AS cores, NULL::float8 AS gpus FROM monthly_use WHERE month = m.month AND $3 IS NULL
                   UNION ALL SELECT u.group_id, core_hours, gpu_hours, NULL, NULL FROM unnest($3) own, LATERAL (SELECT * FROM monthly_use WHERE month = m.month AND group_id = own OFFSET 0) u
                   UNION ALL SELECT group_id, 0, 0, cores * hours, gpus * hours FROM counted c,
                       LATERAL (SELECT date_part('epoch', least(c.ends_at, m.ends_at) - greatest(c.starts_at, m.starts_at)) / 3600 AS hours) length WHERE hours > 0) parts
               GROUP BY group_id ORDER BY 2 DESC, 1) totals LIMIT $6) shown
           ORDER BY 1 DESC, 3 DESC, group_id"#,
        scope.first,
        scope.last,
        scope.groups.as_deref(),
        app.zone().name(),
        app.now(),
        scope.enough,
    );
    let rows = rows.fetch_all(&app.db).await?.into_iter().map(|row| {
        let hours =
            [Some(row.core_hours), row.entitled_cores, Some(row.gpu_hours), row.entitled_gpus].map(Cell::number);
        [Cell::month(row.month), Cell::Text(row.name)].into_iter().chain(hours).collect()
    });
    Ok(Table {
        method: "The hours for which finished jobs held cores and GPUs, against the group's present entitlement over the part of the month that is on record. A job counts once it has ended.",
        columns: &[
            ("month", "Month"),
            ("group", "Group"),
            ("core_hours", "Core-hours"),
            ("entitled_core_hours", "Entitled core-hours"),
            ("gpu_hours", "GPU-hours"),
            ("entitled_gpu_hours", "Entitled GPU-hours"),
        ],
        charts: &[(2, Some(3)), (4, Some(5))],
        rows: rows.collect(),
    })
}

/// Each row is a month, a group, and the `columns` of its sums: core-hours reserved and used, GPU-hours reserved and used,
/// and core- and GPU-hours charged. A group that lacks the first of those figures has no row.
/// Use cannot be measured on a cluster that Berth cannot read.
async fn booked(app: &App, scope: &Scope, columns: &[usize]) -> Result<Vec<Vec<Cell>>> {
    let read = app.clusters.iter().filter(|cluster| cluster.settings.is_readable());
    let rows = sqlx::query!(
        r#"SELECT month AS "month!", (SELECT name FROM groups WHERE id = group_id) AS "group!", sums AS "sums!: Vec<Option<f64>>"
           FROM (SELECT month, totals.* FROM months_back($1, $2, $4) m, LATERAL (
               SELECT g.group_id, sum(cores) AS size,
                      ARRAY[sum(cores) FILTER (WHERE is_read), sum((used -> 'core_hours')::float8) FILTER (WHERE is_read), sum(gpus) FILTER (WHERE is_read),
                            sum((used -> 'gpu_hours')::float8) FILTER (WHERE is_read), sum(cores * g.charge), sum(gpus * g.charge)] AS sums
               FROM (SELECT * FROM bookings WHERE $3::bigint[] IS NULL
                     UNION ALL SELECT b.* FROM grants g, LATERAL (SELECT * FROM bookings WHERE request_id = g.request_id OFFSET 0) b
                     WHERE g.group_id = ANY($3) AND g.ends_at > m.starts_at) b,
                    LATERAL (SELECT group_id, charge FROM grants WHERE request_id = b.request_id OFFSET 0) g,
                    LATERAL (SELECT (reserved -> 'core_hours')::float8 AS cores, (reserved -> 'gpu_hours')::float8 AS gpus, b.cluster = ANY($5) AS is_read) hours
               WHERE b.starts_at >= m.starts_at AND b.starts_at < m.ends_at AND b.counted_until > b.starts_at
               GROUP BY g.group_id ORDER BY 2 DESC, 1) totals WHERE sums[$6] IS NOT NULL LIMIT $7) shown
           ORDER BY 1 DESC, size DESC, group_id"#,
        scope.first,
        scope.last,
        scope.groups.as_deref(),
        app.zone().name(),
        &read.map(|cluster| cluster.name().to_owned()).collect::<Vec<_>>(),
        columns[0] as i32 + 1,
        scope.enough,
    );
    let rows = rows.fetch_all(&app.db).await?.into_iter().map(|row| {
        let sums = columns.iter().map(|at| Cell::number(row.sums[*at]));
        [Cell::month(row.month), Cell::Text(row.group)].into_iter().chain(sums).collect()
    });
    Ok(rows.collect())
}

pub async fn reserved(app: &App, scope: &Scope) -> Result<Table> {
    Ok(Table {
        method: "The hours that reservations have held so far, against the hours of the jobs on their nodes. A reservation counts in the month in which it began.",
        columns: &[
            ("month", "Month"),
            ("group", "Group"),
            ("used_core_hours", "Used core-hours"),
            ("reserved_core_hours", "Reserved core-hours"),
            ("used_gpu_hours", "Used GPU-hours"),
            ("reserved_gpu_hours", "Reserved GPU-hours"),
        ],
        charts: &[(2, Some(3)), (4, Some(5))],
        rows: booked(app, scope, &[1, 0, 3, 2]).await?,
    })
}

pub async fn charged(app: &App, scope: &Scope) -> Result<Table> {
    Ok(Table {
        method: "What the site's rules have charged for reservations so far: their hours, used or not, times the rule's factor. A reservation counts in the month in which it began.",
        columns: &[("month", "Month"), ("group", "Group"), ("core_hours", "Core-hours"), ("gpu_hours", "GPU-hours")],
        charts: &[(2, None), (3, None)],
        rows: booked(app, scope, &[4, 5]).await?,
    })
}
