//! The jobs in a queue, each with why it waits. People see their own jobs and their groups', and of the rest only counts.

use std::collections::HashMap;
use std::collections::hash_map::Entry;

use chrono_tz::Tz;
use serde::{Deserialize, Serialize};
use sqlx::PgConnection;
use sqlx::types::Json;

use super::bounds::{self, Where};
use super::explain::{Case, Explanation};
use crate::access::Actor;
use crate::app::{App, Cluster};
use crate::error::{Error, Result};
use crate::grants::Lane;
use crate::jobs::{Overview, Standing, overview};
use crate::scheduler::{Job, JobPart, Wait};
use crate::values::{Listing, Name, PAGE_SIZE};

pub struct Queued {
    place: i32,
    pub job: Job,
    pub standing: Standing,
    /// The owner's portal login and name, if they are a user.
    pub person: Option<(Name, String)>,
    pub is_own: bool,
    pub is_lingering: bool,
    pub explanation: Explanation,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Whose {
    Mine,
    /// All that the reader may see.
    All,
    /// Among those, the long-lived interactive allocations.
    Lingering,
}

impl Whose {
    /// Those who run a group or the site look after others' jobs.
    pub fn usual(actor: &Actor) -> Self {
        if actor.reads_all() || actor.groups.iter().any(|(group, _)| actor.manages(*group)) {
            Self::All
        } else {
            Self::Mine
        }
    }
}

impl Queued {
    pub fn has_fixed_priority(&self) -> bool {
        crate::jobs::is_fixed(&self.job, self.standing.factors.as_ref())
    }
}

/// `login` narrows it to one cluster login.
pub async fn list(
    app: &App,
    actor: &Actor,
    cluster: &Cluster,
    (whose, login): (Whose, Option<&str>),
    after: Option<i32>,
) -> Result<Option<(Overview, Listing<Queued>)>> {
    let db = &mut *app.db.acquire().await?;
    let Some(overview) = overview(db, cluster).await? else { return Ok(None) };
    // Each branch has an index of its own, and runs only for its own sort of list.
    let places = sqlx::query_scalar!(
        r#"WITH me AS (SELECT cluster_login FROM users WHERE id = $2),
                seen AS NOT MATERIALIZED (SELECT * FROM seen_jobs WHERE cluster = $1 AND place > $3),
                visible AS NOT MATERIALIZED (SELECT * FROM seen WHERE $4 OR group_id = ANY($5) OR login = (TABLE me))
           SELECT place AS "place!" FROM (
               (SELECT place FROM visible WHERE login = $7 AND ($6 <> 'lingering' OR is_lingering) AND ($6 <> 'mine' OR login = (TABLE me))
                    ORDER BY place LIMIT $8)
               UNION (SELECT place FROM visible WHERE $7 IS NULL AND $6 = 'lingering' AND is_lingering ORDER BY place LIMIT $8)
               UNION (SELECT place FROM seen WHERE $7 IS NULL AND $6 = 'all' AND $4 ORDER BY place LIMIT $8)
               UNION (SELECT place FROM seen WHERE $7 IS NULL AND $6 IN ('mine', 'all') AND login = (TABLE me) ORDER BY place LIMIT $8)
               UNION SELECT place FROM unnest($5) g, LATERAL (
                   SELECT place FROM seen WHERE $7 IS NULL AND $6 = 'all' AND group_id = g ORDER BY place LIMIT $8) theirs
           ) found ORDER BY 1 LIMIT $8"#,
        cluster.name(),
        actor.id.0,
        after.unwrap_or(-1),
        actor.reads_all(),
        &actor.group_ids(),
        crate::values::text::word(whose),
        login,
        PAGE_SIZE + 1,
    );
    let places = places.fetch_all(&mut *db).await?;
    let jobs = load(db, actor, cluster, &overview, &places).await?;
    Ok(Some((overview, Listing::new(jobs, |queued| queued.place.to_string()))))
}

/// `id` is a job's, an array's, or a task's like `4711_2`.
pub async fn find(app: &App, actor: &Actor, cluster: &Cluster, id: &str) -> Result<(Overview, Queued)> {
    let part = JobPart::parse(id).ok_or(Error::NotFound)?;
    let db = &mut *app.db.acquire().await?;
    let overview = overview(db, cluster).await?.ok_or(Error::NotFound)?;
    let places = sqlx::query_scalar!(
        "SELECT place FROM seen_jobs WHERE cluster = $1 AND array_id = $2 AND ($3::bigint IS NULL OR $3 BETWEEN first_task AND last_task)
         ORDER BY CASE WHEN $3 IS NOT NULL THEN last_task - first_task END, place LIMIT 1",
        cluster.name(),
        part.array.0,
        part.tasks.first().map(|(task, _)| i64::from(*task)),
    );
    let places = places.fetch_all(&mut *db).await?;
    if places.is_empty() {
        // It may just have been submitted.
        Lane::Survey.wake(&mut *db, cluster.name()).await?;
    }

    let found =
        load(db, actor, cluster, &overview, &places).await?.into_iter().find(|queued| part.includes(&queued.job));
    Ok((overview, found.ok_or(Error::NotFound)?))
}

/// Who may see a row is checked here, as the snapshot can have been replaced since `places` were chosen.
async fn load(
    db: &mut PgConnection,
    actor: &Actor,
    cluster: &Cluster,
    overview: &Overview,
    places: &[i32],
) -> Result<Vec<Queued>> {
    let rows = sqlx::query!(
        r#"SELECT j.place, j.job::json AS "job!: Json<Job>", j.standing::json AS "standing!: Json<Standing>", j.is_lingering, u.id AS "user?", u.login AS "login?", u.name AS "name?",
                  ($3 OR u.id = $5) AND EXISTS (SELECT FROM restrictions WHERE user_id = u.id AND NOT is_closed) AS is_restricted,
                  (SELECT s.name FROM share_members m JOIN shares s ON s.id = m.share_id
                   WHERE j.is_waiting AND m.user_id = u.id AND s.cluster = $1 AND s.account = j.account LIMIT 1) AS "share: Name"
           FROM seen_jobs j LEFT JOIN users u ON u.cluster_login = j.login COLLATE "default"
           WHERE j.cluster = $1 AND j.place = ANY($2) AND ($3 OR j.group_id = ANY($4) OR u.id = $5) ORDER BY j.place"#,
        cluster.name(),
        places,
        actor.reads_all(),
        &actor.group_ids(),
        actor.id.0,
    );
    let (mut explainer, mut jobs) = (Explainer::new(cluster, overview, actor.zone), Vec::new());
    for row in rows.fetch_all(&mut *db).await? {
        let (job, standing) = (row.job.0, row.standing.0);
        let explanation =
            explainer.explain(db, &job, &standing, row.share.as_ref(), row.is_restricted == Some(true)).await?;
        let (person, is_own) = (row.login.zip(row.name), row.user == Some(actor.id));
        jobs.push(Queued {
            place: row.place,
            job,
            standing,
            person,
            is_own,
            is_lingering: row.is_lingering,
            explanation,
        });
    }
    Ok(jobs)
}

struct Explainer<'a> {
    cluster: &'a Cluster,
    overview: &'a Overview,
    zone: Tz,
    levels: Vec<crate::scheduler::Level>,
    bounds: HashMap<Where, Vec<bounds::Bound>>,
}

impl<'a> Explainer<'a> {
    fn new(cluster: &'a Cluster, overview: &'a Overview, zone: Tz) -> Self {
        Self {
            cluster,
            overview,
            zone,
            levels: crate::scheduler::levels(&cluster.settings, Some(&overview.facts)),
            bounds: HashMap::new(),
        }
    }

    async fn explain(
        &mut self,
        db: &mut PgConnection,
        job: &Job,
        standing: &Standing,
        share: Option<&Name>,
        is_restricted: bool,
    ) -> Result<Explanation> {
        let Overview { facts, summary, read_at, .. } = self.overview;
        let mut bounds = &Vec::new();
        if job.waiting && matches!(job.wait, Wait::Limit(_)) {
            let partition = job.partition.split(',').next().unwrap_or_default();
            bounds = match self.bounds.entry(Where::new(facts, &job.owner, &job.account, &job.qos, partition)) {
                Entry::Occupied(known) => known.into_mut(),
                Entry::Vacant(new) => {
                    let loaded = bounds::load(db, self.cluster.name(), new.key()).await?;
                    new.insert(loaded)
                }
            };
        }
        Ok(Case {
            job,
            standing,
            share,
            is_restricted,
            bounds,
            facts,
            levels: &self.levels,
            summary,
            read_at: *read_at,
            zone: self.zone,
        }
        .explain())
    }
}
