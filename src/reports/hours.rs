//! The reports that count hours.

use super::{Cell, Scope, Table};
use crate::app::App;
use crate::error::Result;

pub async fn used(app: &App, scope: &Scope) -> Result<Table> {
    let rows = sqlx::query!(
        r#"WITH RECURSIVE below (id, group_id, is_counted) AS (
               -- An entitlement inside another of the same group is part of that one.
               SELECT id, group_id, entitlement <> '{}' FROM (SELECT * FROM shares WHERE $3::bigint[] IS NULL UNION ALL SELECT * FROM shares WHERE group_id = ANY($3)) s
                   WHERE NOT EXISTS (SELECT FROM shares WHERE id = s.parent_id AND group_id = s.group_id)
               UNION SELECT s.id, s.group_id, s.entitlement <> '{}' FROM below b JOIN shares s ON (s.parent_id, s.group_id) = (b.id, b.group_id) WHERE NOT b.is_counted),
           entitled AS (
               SELECT month::date, s.group_id, sum((s.entitlement -> 'cores')::float8 * hours) AS cores, sum((s.entitlement -> 'gpus')::float8 * hours) AS gpus
               FROM below b JOIN shares s USING (id) JOIN clusters c ON c.name = s.cluster, generate_series($1::date::timestamp, $2::date::timestamp, '1 month') month,
                    LATERAL (SELECT date_part('epoch', least($5, s.ends_at, (month + '1 month') AT TIME ZONE $4) - greatest(c.history_from, s.starts_at, month AT TIME ZONE $4)) / 3600 AS hours) length
               WHERE b.is_counted AND c.history_from IS NOT NULL AND hours > 0 GROUP BY 1, 2)
           SELECT month AS "month!", g.name AS "name!", coalesce(u.core_hours, 0) AS "core_hours!", coalesce(u.gpu_hours, 0) AS "gpu_hours!", e.cores AS entitled_cores, e.gpus AS entitled_gpus
           FROM (SELECT * FROM monthly_use WHERE month BETWEEN $1 AND $2 AND ($3 IS NULL OR group_id = ANY($3))) u
           FULL JOIN entitled e USING (month, group_id) JOIN groups g ON g.id = group_id ORDER BY 1 DESC, 3 DESC, 2"#,
        scope.first,
        scope.last,
        scope.groups.as_deref(),
        app.zone().name(),
        app.now(),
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

struct Booked {
    month: chrono::NaiveDate,
    group: String,
    /// Reserved, used and charged: core-hours, then GPU-hours. `None` where no booking has such a figure.
    sums: Vec<Option<f64>>,
}

/// Use cannot be measured on a cluster that Berth cannot read.
async fn booked(app: &App, scope: &Scope) -> Result<Vec<Booked>> {
    let read: Vec<String> = app
        .clusters
        .iter()
        .filter(|cluster| cluster.settings.is_readable())
        .map(|cluster| cluster.name().into())
        .collect();
    Ok(sqlx::query_as!(
        Booked,
        r#"SELECT date_trunc('month', b.starts_at AT TIME ZONE $4)::date AS "month!", (SELECT name FROM groups WHERE id = r.group_id) AS "group!",
                  ARRAY[sum(cores) FILTER (WHERE is_read), sum((used -> 'core_hours')::float8) FILTER (WHERE is_read), sum(gpus) FILTER (WHERE is_read),
                        sum((used -> 'gpu_hours')::float8) FILTER (WHERE is_read), sum(cores * g.charge), sum(gpus * g.charge)] AS "sums!: Vec<Option<f64>>"
           FROM grants_since($1, $3) r JOIN bookings b USING (request_id) JOIN grants g USING (request_id),
                LATERAL (SELECT (reserved -> 'core_hours')::float8 AS cores, (reserved -> 'gpu_hours')::float8 AS gpus, b.cluster = ANY($5) AS is_read) hours
           WHERE r.kind = 'reservation' AND b.starts_at >= $1 AND b.starts_at < $2 AND b.counted_until > b.starts_at
           GROUP BY 1, r.group_id ORDER BY 1 DESC, sum(cores) DESC, 2"#,
        scope.window.starts_at,
        scope.window.ends_at,
        scope.groups.as_deref(),
        app.zone().name(),
        &read,
    )
    .fetch_all(&app.db)
    .await?)
}

fn rows(booked: Vec<Booked>, sums: &[usize]) -> Vec<Vec<Cell>> {
    let row = |one: Booked| {
        [Cell::month(one.month), Cell::Text(one.group)]
            .into_iter()
            .chain(sums.iter().map(|at| Cell::number(one.sums[*at])))
            .collect()
    };
    booked.into_iter().filter(|one| one.sums[sums[0]].is_some()).map(row).collect()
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
        rows: rows(booked(app, scope).await?, &[1, 0, 3, 2]),
    })
}

pub async fn charged(app: &App, scope: &Scope) -> Result<Table> {
    Ok(Table {
        method: "What the site's rules have charged for reservations so far: their hours, used or not, times the rule's factor. A reservation counts in the month in which it began.",
        columns: &[("month", "Month"), ("group", "Group"), ("core_hours", "Core-hours"), ("gpu_hours", "GPU-hours")],
        charts: &[(2, None), (3, None)],
        rows: rows(booked(app, scope).await?, &[4, 5]),
    })
}
