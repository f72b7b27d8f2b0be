//! Nodes and what holds them, in the database.

use std::collections::BTreeMap;

use itertools::Itertools;

use chrono::TimeDelta;
use chrono_tz::Tz;
use serde_json::json;
use sqlx::PgConnection;
use sqlx::types::Json;

use super::plan::{Claim, NodePlan, PlannedNode, occurrences};
use crate::error::Result;
use crate::scheduler::{Job, Node, Reservation};
use crate::values::{Amounts, Name, RequestId, Time, Window};

/// How far past the window asked for a slot is looked for. Also how long a job with no time limit holds its nodes.
const LOOK_AHEAD: TimeDelta = TimeDelta::days(366);

/// Makes choosing and holding nodes one step, until the transaction ends.
pub async fn lock(db: &mut PgConnection, cluster: &str) -> Result<()> {
    sqlx::query!("SELECT FROM clusters WHERE name = $1 FOR NO KEY UPDATE", cluster).execute(db).await?;
    Ok(())
}

/// The plan for finding room at or after `wanted`. The nodes of the grant `except` count as free, and are picked first.
pub async fn load(
    db: &mut PgConnection,
    zone: Tz,
    cluster: &str,
    partition: &str,
    wanted: Window,
    except: Option<RequestId>,
) -> Result<NodePlan> {
    let nodes = sqlx::query!(
        "SELECT name, hardware, busy_until, busy_in FROM nodes WHERE cluster = $1 AND $2 = ANY(partitions) AND usable",
        cluster,
        partition,
    );
    let own_name = except.map(|id| id.scheduler_name().to_string());
    let nodes = nodes.fetch_all(&mut *db).await?.into_iter().map(|node| {
        let in_use = own_name.is_some() && node.busy_in == own_name;
        let running =
            node.busy_until.filter(|_| !in_use).map(|ends_at| Window { starts_at: Time::UNIX_EPOCH, ends_at });
        let claim = if in_use { Claim::InUse } else { Claim::None };
        PlannedNode { name: node.name, hardware: node.hardware.0, taken: running.into_iter().collect(), claim }
    });
    let mut plan = NodePlan { nodes: nodes.collect(), horizon: wanted.ends_at + LOOK_AHEAD };
    plan.nodes.sort_by(|a, b| a.name.cmp(&b.name));

    let granted = sqlx::query!(
        "SELECT g.request_id, r.nodes, g.starts_at, g.ends_at FROM grants g JOIN reservations r USING (request_id)
         WHERE g.cluster = $1 AND g.kind = 'reservation' AND g.settled_at IS NULL AND g.ended_at IS NULL
           AND (g.ends_at > $2 OR g.request_id = $3)",
        cluster,
        wanted.starts_at,
        except as _,
    );
    for grant in granted.fetch_all(&mut *db).await? {
        match Some(grant.request_id) == except {
            true => plan.prefer(&grant.nodes),
            false => plan.take(&grant.nodes, &[Window { starts_at: grant.starts_at, ends_at: grant.ends_at }]),
        }
    }
    let seen = sqlx::query_scalar!("SELECT reservations FROM seen_reservations WHERE cluster = $1", cluster);
    for reservation in seen
        .fetch_optional(db)
        .await?
        .into_iter()
        .flat_map(|seen| seen.0)
        .filter(|seen| Some(&seen.name) != own_name.as_ref())
    {
        plan.take(&reservation.nodes, &occurrences(reservation.window, reservation.repeat, zone, plan.horizon));
    }
    Ok(plan)
}

/// Gives a reservation these nodes for this window, in place of any it had. The database refuses an overlap.
pub async fn hold(db: &mut PgConnection, cluster: &str, id: RequestId, nodes: &[Name], window: Window) -> Result<()> {
    release(db, id).await?;
    sqlx::query!(
        "WITH named AS (UPDATE reservations SET nodes = $3 WHERE request_id = $1)
         INSERT INTO node_holds (request_id, node_id, during)
         SELECT $1, id, tstzrange($4, $5) FROM nodes WHERE cluster = $2 AND name = ANY($3)",
        id.0,
        cluster,
        nodes as _,
        window.starts_at,
        window.ends_at,
    )
    .execute(db)
    .await?;
    Ok(())
}

pub async fn release(db: &mut PgConnection, id: RequestId) -> Result<()> {
    sqlx::query!("DELETE FROM node_holds WHERE request_id = $1", id.0).execute(db).await?;
    Ok(())
}

pub async fn store_reservations(db: &mut PgConnection, cluster: &str, reservations: &[Reservation]) -> Result<()> {
    sqlx::query!(
        "INSERT INTO seen_reservations VALUES ($1, $2) ON CONFLICT (cluster) DO UPDATE
         SET reservations = excluded.reservations WHERE seen_reservations.reservations <> excluded.reservations",
        cluster,
        Json(reservations) as _,
    )
    .execute(db)
    .await?;
    Ok(())
}

pub async fn store_nodes(db: &mut PgConnection, cluster: &str, now: Time, nodes: &[Node], jobs: &[Job]) -> Result<()> {
    // A job's own time limit counts even if its reservation ends sooner: the scheduler books nothing before that.
    let running = jobs
        .iter()
        .filter(|job| !job.waiting)
        .flat_map(|job| job.nodes.iter().map(move |node| (node, job)))
        .into_group_map();
    let rows = nodes.iter().map(|node| {
        let jobs = running.get(&node.name).map_or(&[][..], Vec::as_slice);
        json!({"name": node.name, "partitions": node.partitions, "hardware": node.hardware, "usable": node.usable,
               "busy_until": jobs.iter().map(|job| job.ends_at.unwrap_or(now + LOOK_AHEAD)).max(),
               "busy_in": jobs.iter().map(|job| &job.reservation).all_equal_value().ok()})
    });
    // Two lanes store nodes; without the lock they could deadlock on the rows.
    lock(db, cluster).await?;
    sqlx::query!(
        "WITH seen AS (SELECT * FROM jsonb_to_recordset($2)
                       AS n(name text, partitions text[], hardware jsonb, usable boolean, busy_until timestamptz, busy_in text)),
              gone AS (UPDATE nodes SET partitions = '{}'
                       WHERE cluster = $1 AND partitions <> '{}' AND name NOT IN (SELECT name FROM seen))
         INSERT INTO nodes (cluster, name, partitions, hardware, usable, busy_until, busy_in)
         SELECT $1, * FROM (SELECT * FROM seen
                            EXCEPT SELECT name, partitions, hardware, usable, busy_until, busy_in FROM nodes WHERE cluster = $1) new
         ON CONFLICT (cluster, name) DO UPDATE SET partitions = excluded.partitions, hardware = excluded.hardware,
                                                   usable = excluded.usable, busy_until = excluded.busy_until, busy_in = excluded.busy_in",
        cluster,
        serde_json::Value::from_iter(rows),
    )
    .execute(db)
    .await?;
    Ok(())
}

#[derive(serde::Serialize)]
pub struct Partition {
    pub name: Name,
    pub nodes: u64,
    pub usable: u64,
    /// How many nodes there are of each kind.
    #[serde(skip)]
    pub kinds: Vec<(u64, Amounts)>,
}

pub async fn partitions(db: &mut PgConnection, cluster: &str) -> Result<Vec<Partition>> {
    let kinds = sqlx::query!(
        r#"SELECT p AS "name!: Name", hardware, count(*) AS "nodes!", count(*) FILTER (WHERE usable) AS "usable!"
           FROM nodes, unnest(partitions) p WHERE cluster = $1 GROUP BY 1, 2 ORDER BY 3 DESC, min(name)"#,
        cluster,
    );
    let mut partitions = BTreeMap::new();
    for kind in kinds.fetch_all(db).await? {
        let empty = Partition { name: kind.name.clone(), nodes: 0, usable: 0, kinds: Vec::new() };
        let partition = partitions.entry(kind.name).or_insert(empty);
        partition.nodes += kind.nodes as u64;
        partition.usable += kind.usable as u64;
        partition.kinds.push((kind.nodes as u64, kind.hardware.0));
    }
    Ok(partitions.into_values().collect())
}
