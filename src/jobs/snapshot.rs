//! Storing a cluster's queue, with all that needs the whole of it worked out once, so that a page reads only its own rows.

use std::collections::{BTreeMap, HashMap};

use chrono::TimeDelta;
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use sqlx::PgConnection;
use sqlx::types::Json;

use super::lineage::Lineage;
use super::openings::{self, Opening};
use super::ranking::{self, Lines, Standing};
use super::usage;
use crate::app::Cluster;
use crate::capacity;
use crate::error::Result;
use crate::scheduler::{Factors, Facts, Job, Node};
use crate::values::{JobId, Name, Resource, Time};

/// An interactive allocation that has run this long is flagged.
pub const LINGERING: TimeDelta = TimeDelta::hours(8);
const ROWS_PER_SEND: usize = 200;
/// JSON holds neither this delimiter nor this quote, so it passes unescaped.
const COPY: &str =
    r"COPY seen_jobs FROM STDIN (FORMAT csv, DELIMITER E'\t', QUOTE E'\x01', FORCE_NOT_NULL (login, account))";

pub struct Seen<'a> {
    pub at: Time,
    pub facts: &'a Facts,
    pub nodes: &'a [Node],
    pub jobs: &'a [Job],
    pub factors: &'a BTreeMap<JobId, Factors>,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Summary {
    pub partitions: BTreeMap<String, Counts>,
    pub openings: Vec<(Opening, usize)>,
    /// The cores of each partition's smallest node.
    pub node_cores: HashMap<Name, u64>,
    /// The cores of the cluster's largest node.
    pub most_cores: Option<u64>,
    pub backlog: super::Backlog,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Counts {
    pub running: u64,
    pub waiting: u64,
}

pub async fn store(db: &mut PgConnection, cluster: &Cluster, seen: Seen<'_>) -> Result<()> {
    let (name, Seen { at, facts, nodes, jobs, .. }) = (cluster.name(), &seen);
    let lineage = Lineage::load(db, name).await?;
    let mut summary = Summary {
        openings: openings::find(nodes, jobs, &capacity::seen_reservations(db, name).await?, *at),
        node_cores: nodes
            .iter()
            .flat_map(|node| {
                node.partitions.iter().cloned().zip(std::iter::repeat(node.hardware.get(&Resource::Cores).unwrap_or(0)))
            })
            .into_grouping_map()
            .min(),
        most_cores: nodes.iter().filter_map(|node| node.hardware.get(&Resource::Cores)).max(),
        backlog: super::Backlog::of(jobs),
        ..Summary::default()
    };
    // Where a reservation has a queue of its own, that is no partition.
    let is_in_own_queue = |job: &Job| cluster.abilities().assigns_ids && job.reservation.is_some();
    let places = jobs.iter().map(|job| {
        ((if is_in_own_queue(job) { "In reservations" } else { &*job.partition }, job.waiting), job.count())
    });
    for ((partitions, waiting), jobs) in places.into_grouping_map().sum() {
        for partition in partitions.split(',') {
            let counts = summary.partitions.entry(partition.into()).or_default();
            *(if waiting { &mut counts.waiting } else { &mut counts.running }) += jobs;
        }
    }
    // This row's lock also keeps two writers apart.
    sqlx::query!(
        "INSERT INTO seen_queues VALUES ($1, $2, $3::text::json) ON CONFLICT (cluster) DO UPDATE SET read_at = $2, summary = excluded.summary",
        name,
        at,
        to_json(&summary)?,
    )
    .execute(&mut *db)
    .await?;
    sqlx::query!(
        "WITH gone AS (DELETE FROM seen_usage WHERE cluster = $1 AND NOT $2::jsonb ? carrier)
         INSERT INTO seen_usage AS old SELECT $1, key, value -> 'used', (value -> 'running')::bigint, (value -> 'nodes')::bigint FROM jsonb_each($2)
         ON CONFLICT (cluster, carrier) DO UPDATE SET used = excluded.used, running = excluded.running, nodes = excluded.nodes
         WHERE old <> excluded",
        name,
        Json(usage::count(jobs, &lineage.parents, facts, cluster.abilities())) as _,
    )
    .execute(&mut *db)
    .await?;
    sqlx::query!("DELETE FROM seen_jobs WHERE cluster = $1", name).execute(&mut *db).await?;
    copy_jobs(db, cluster, &seen, &lineage).await
}

fn to_json(value: &impl Serialize) -> anyhow::Result<String> {
    Ok(serde_json::to_string(value)?)
}

async fn copy_jobs(db: &mut PgConnection, cluster: &Cluster, seen: &Seen<'_>, lineage: &Lineage) -> Result<()> {
    let jobs = seen.jobs.iter().sorted_by_cached_key(|job| (!job.waiting, ranking::order(job))).collect_vec();
    let (lines, levels, mut groups) =
        (Lines::of(&jobs), crate::scheduler::levels(&cluster.settings, Some(seen.facts)), HashMap::new());
    let mut copy = db.copy_in_raw(COPY).await?;
    for (start, part) in (0..).step_by(ROWS_PER_SEND).zip(jobs.chunks(ROWS_PER_SEND)) {
        let mut rows = csv::WriterBuilder::new().delimiter(b'\t').quote(1).from_writer(Vec::new());
        for (place, job) in (start..).zip(part) {
            let factors = seen.factors.get(&job.id).filter(|_| job.waiting);
            let standing = Standing { factors: factors.copied(), rank: lines.rank(job, factors, &levels) };
            let group =
                *groups.entry((&job.account, &job.qos)).or_insert_with(|| lineage.group(&job.account, &job.qos));
            let (first, last) = (job.tasks.first().map(|run| run.0), job.tasks.last().map(|run| run.1));
            let flags = (job.waiting, is_lingering(job, seen.at));
            let row = (
                cluster.name(),
                place,
                job.array,
                first,
                last,
                &job.owner,
                &job.account,
                group,
                flags,
                to_json(job)?,
                to_json(&standing)?,
            );
            rows.serialize(row).map_err(anyhow::Error::from)?;
        }
        copy.send(rows.into_inner().map_err(|error| anyhow::Error::from(error.into_error()))?).await?;
    }
    copy.finish().await?;
    Ok(())
}

fn is_lingering(job: &Job, now: Time) -> bool {
    job.is_interactive && !job.waiting && job.starts_at.is_some_and(|start| now - start >= LINGERING)
}
