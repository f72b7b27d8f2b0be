//! The nodes and reservations that a scheduler last showed.

use std::collections::BTreeMap;

use itertools::Itertools;
use serde_json::json;
use sqlx::PgConnection;
use sqlx::types::Json;

use super::plan::LOOK_AHEAD;
use super::store::{changed, lock};
use crate::error::Result;
use crate::scheduler::{Job, Node, Reservation};
use crate::values::{Amounts, Name, Time, time};

pub async fn reservations(db: &mut PgConnection, cluster: &str) -> Result<Vec<Reservation>> {
    let seen = sqlx::query_scalar!("SELECT reservations FROM seen_reservations WHERE cluster = $1", cluster);
    Ok(seen.fetch_optional(db).await?.map(|seen| seen.0).unwrap_or_default())
}

/// In a transaction.
pub async fn store_reservations(db: &mut PgConnection, cluster: &str, reservations: &[Reservation]) -> Result<()> {
    let written = sqlx::query!(
        "INSERT INTO seen_reservations VALUES ($1, $2) ON CONFLICT (cluster) DO UPDATE
         SET reservations = excluded.reservations WHERE seen_reservations.reservations <> excluded.reservations",
        cluster,
        Json(reservations) as _,
    );
    if written.execute(&mut *db).await?.rows_affected() > 0 { changed(db, cluster).await } else { Ok(()) }
}

/// In a transaction, which then holds the cluster's lock.
pub async fn store_nodes(db: &mut PgConnection, cluster: &str, now: Time, nodes: &[Node], jobs: &[Job]) -> Result<()> {
    // A job's own time limit counts even if its reservation ends sooner: the scheduler books nothing before that.
    let running = jobs.iter().filter(|job| !job.waiting);
    let running = running.flat_map(|job| job.nodes.iter().map(move |node| (node, job))).into_group_map();
    // The same all day, so that such a job is no change.
    let endless = time::start_of_day((now + LOOK_AHEAD).date_naive(), chrono_tz::UTC);
    let rows = nodes.iter().map(|node| {
        let jobs = running.get(&node.name).map_or(&[][..], Vec::as_slice);
        json!({"name": node.name, "partitions": node.partitions, "hardware": node.hardware, "usable": node.usable, "reservable": node.reservable,
               "busy_until": jobs.iter().filter_map(|job| job.ends_at.or(endless)).max(),
               "busy_in": jobs.iter().map(|job| &job.reservation).all_equal_value().ok(),
               "jobs": jobs.iter().map(|job| job.id).sorted().collect_vec()})
    });
    // Two lanes store nodes; without the lock they could deadlock on the rows.
    lock(db, cluster).await?;
    let differs = sqlx::query_scalar!(
        r#"WITH seen AS (SELECT * FROM jsonb_to_recordset($2)
                 AS n(name text, partitions text[], hardware jsonb, usable boolean, reservable boolean, busy_until timestamptz, busy_in text, jobs bigint[])),
             gone AS (UPDATE nodes SET partitions = '{}', usable = false, busy_until = NULL, busy_in = NULL, jobs = '{}'
                 WHERE cluster = $1 AND (usable OR partitions <> '{}') AND name NOT IN (SELECT name FROM seen) RETURNING id),
             written AS (INSERT INTO nodes (cluster, name, partitions, hardware, usable, reservable, busy_until, busy_in, jobs)
                 SELECT $1, * FROM (SELECT * FROM seen
                     EXCEPT SELECT name, partitions, hardware, usable, reservable, busy_until, busy_in, jobs FROM nodes WHERE cluster = $1) new
                 ON CONFLICT (cluster, name) DO UPDATE SET partitions = excluded.partitions, hardware = excluded.hardware,
                     usable = excluded.usable, reservable = excluded.reservable, busy_until = excluded.busy_until, busy_in = excluded.busy_in, jobs = excluded.jobs
                 RETURNING id)
           SELECT EXISTS (TABLE gone UNION ALL TABLE written) AS "differs!""#,
        cluster,
        serde_json::Value::from_iter(rows),
    );
    if differs.fetch_one(&mut *db).await? { changed(db, cluster).await } else { Ok(()) }
}

#[derive(serde::Serialize)]
pub struct Partition {
    pub name: Name,
    pub nodes: u64,
    pub usable: u64,
    pub reservable: u64,
    /// How many nodes there are of each type, the commonest first.
    #[serde(skip)]
    pub types: Vec<(u64, Amounts)>,
}

impl super::Occupancy {
    /// By name.
    pub fn partitions(&self) -> Vec<Partition> {
        let mut partitions = BTreeMap::<&Name, Vec<_>>::new();
        for node in &self.nodes {
            node.partitions.iter().for_each(|name| partitions.entry(name).or_default().push(node));
        }
        let partition = |(name, nodes): (&Name, Vec<&super::KnownNode>)| {
            let types = nodes.iter().into_group_map_by(|node| &node.type_name).into_values();
            let types = types.sorted_by_key(|alike| (std::cmp::Reverse(alike.len()), &alike[0].name));
            Partition {
                name: name.clone(),
                nodes: nodes.len() as u64,
                usable: nodes.iter().filter(|node| node.usable).count() as u64,
                reservable: nodes.iter().filter(|node| node.reservable).count() as u64,
                types: types.map(|alike| (alike.len() as u64, alike[0].hardware.clone())).collect(),
            }
        };
        partitions.into_iter().map(partition).collect()
    }
}

pub async fn partitions(db: &mut PgConnection, app: &crate::app::App, cluster: &str) -> Result<Vec<Partition>> {
    Ok(super::load(db, app, cluster).await?.partitions())
}
