//! What admins see of the loop, and the switch that pauses it.

use serde::Serialize;
use sqlx::PgConnection;
use sqlx::types::Json;

use super::field::{Key, Value};
use super::record::{Record, Status};
use super::{Lane, store};
use crate::access::Actor;
use crate::app::App;
use crate::audit::Entry;
use crate::capacity::{self, Partition};
use crate::config::Apply;
use crate::error::{Error, Result};
use crate::values::{Listing, PAGE_SIZE, RequestId, Time};

#[derive(Serialize)]
pub struct LaneHealth {
    pub lane: Lane,
    pub read_at: Option<Time>,
    pub error: Option<String>,
    pub waiting_commands: Vec<String>,
}

/// A field that is not as Berth wants it.
#[derive(Serialize)]
pub struct Difference {
    pub cluster: String,
    pub id: i64,
    pub what: String,
    pub status: Status,
    pub since: Time,
    pub wanted: String,
    pub observed: String,
    pub detail: Option<String>,
    pub retry_at: Option<Time>,
    pub requests: Vec<RequestId>,
    /// What accepting the hand edit would do, if it can be accepted.
    pub accepting: Option<&'static str>,
    /// An admin has answered, and the loop is about to act.
    pub answered: bool,
}

#[derive(Serialize)]
pub struct Overdue {
    pub request: RequestId,
    pub title: String,
    pub ended_at: Time,
}

#[derive(Serialize)]
pub struct ClusterStatus {
    pub name: String,
    pub paused: bool,
    pub manual: bool,
    pub lanes: Vec<LaneHealth>,
    pub differences: Vec<Difference>,
    /// How many removals of members wait for an admin.
    pub held_removals: i64,
    /// Grants that have ended and are not yet taken back.
    pub overdue: Vec<Overdue>,
    pub partitions: Vec<Partition>,
    pub readable: bool,
    pub flaws: Vec<crate::scheduler::Flaw>,
    pub caveats: Vec<crate::scheduler::Caveat>,
    /// The file that fair-share weights reach the scheduler in, if Berth cannot set them.
    pub weights_file: Option<String>,
}

pub async fn status(app: &App, actor: &Actor, name: &str) -> Result<ClusterStatus> {
    actor.require_reads_all()?;
    let cluster = app.find_cluster(name)?;
    let db = &mut *app.db.acquire().await?;
    let lanes = sqlx::query_as!(
        LaneHealth,
        "SELECT lane, read_at, error, waiting_commands FROM lanes WHERE cluster = $1 ORDER BY lane",
        name
    );
    let overdue = sqlx::query_as!(
        Overdue,
        r#"SELECT g.request_id AS request, r.title, coalesce(g.ended_at, g.ends_at) AS "ended_at!"
           FROM grants g JOIN requests r ON r.id = g.request_id
           WHERE g.cluster = $1 AND g.settled_at IS NULL AND coalesce(g.ended_at, g.ends_at) <= $2 ORDER BY 3"#,
        name,
        app.now(),
    );
    let held = sqlx::query_scalar!(
        r#"SELECT count(*) AS "count!" FROM owned_fields
           WHERE cluster = $1 AND record ->> 'status' <> 'in_step' AND record ->> 'status' = 'held' AND choice IS NULL"#,
        name
    );
    let (flaws, caveats) =
        store::facts(&mut *db, name).await?.map(|facts| (facts.flaws, facts.caveats)).unwrap_or_default();
    Ok(ClusterStatus {
        name: name.to_owned(),
        paused: store::is_paused(&mut *db, name).await?,
        manual: cluster.settings.apply == Apply::Manual,
        lanes: lanes.fetch_all(&mut *db).await?,
        held_removals: held.fetch_one(&mut *db).await?,
        differences: load_differences(db, app, &[name], None, 0).await?.items,
        overdue: overdue.fetch_all(&mut *db).await?,
        partitions: capacity::partitions(db, app, name).await?,
        readable: cluster.settings.is_readable(),
        flaws,
        caveats,
        weights_file: cluster.scheduler.weights_file(&[]).map(|(name, _)| name),
    })
}

/// What differs on any cluster, what waits for an admin first. `skip` is the cursor.
pub async fn differences(app: &App, actor: &Actor, skip: Option<u32>) -> Result<Listing<Difference>> {
    actor.require_reads_all()?;
    let names: Vec<&str> = app.clusters.iter().map(|cluster| cluster.name()).collect();
    load_differences(&mut *app.db.acquire().await?, app, &names, None, skip.unwrap_or(0).into()).await
}

/// What Berth knows of one field. The caller has checked who may see it.
pub async fn record(db: &mut PgConnection, cluster: &str, lane: Lane, key: &Key) -> Result<Option<Record>> {
    let record = sqlx::query_scalar!(
        "SELECT record FROM owned_fields WHERE cluster = $1 AND lane = $2 AND key = $3",
        cluster,
        lane as _,
        Json(key) as _
    );
    Ok(record.fetch_optional(db).await?.map(|record| record.0))
}

/// What differs in one account. The caller has checked who may see it.
pub async fn differences_in(db: &mut PgConnection, app: &App, cluster: &str, account: &str) -> Result<Vec<Difference>> {
    Ok(load_differences(db, app, &[cluster], Some(account), 0).await?.items)
}

async fn load_differences(
    db: &mut PgConnection,
    app: &App,
    clusters: &[&str],
    account: Option<&str>,
    skip: i64,
) -> Result<Listing<Difference>> {
    let fields = sqlx::query!(
        r#"SELECT id, cluster, key, record, choice IS NOT NULL AS "answered!" FROM owned_fields
           WHERE cluster = ANY($1) AND record ->> 'status' <> 'in_step' AND record ->> 'status' NOT IN ('waiting', 'unverified')
           AND ($2::text IS NULL OR key ->> 'account' = $2 OR key ->> 'account' = 'root' AND key ->> 'login' IN (
               SELECT jsonb_object_keys(members) FROM seen_carriers WHERE cluster = ANY($1) AND carrier = $2)) ORDER BY record ->> 'status' = 'pending', id OFFSET $3 LIMIT $4"#,
        clusters as _,
        account,
        skip,
        PAGE_SIZE + 1,
    );
    let fields = fields
        .fetch_all(db)
        .await?
        .into_iter()
        .map(|field| difference(app, (field.cluster, field.id), field.key, field.record, field.answered));
    Ok(Listing::new(fields.collect(), |_| (skip + PAGE_SIZE).to_string()))
}

fn difference(
    app: &App,
    (cluster, id): (String, i64),
    Json(key): Json<Key>,
    Json(record): Json<Record>,
    answered: bool,
) -> Difference {
    Difference {
        cluster,
        id,
        what: key.to_string(),
        wanted: key.show(&record.wanted, app.zone()),
        observed: record.observed.as_ref().map_or("not shown".into(), |value| key.show(value, app.zone())),
        accepting: accepting(&key, &record).filter(|_| record.status == Status::Drifted),
        status: record.status,
        since: record.since,
        detail: record.detail,
        retry_at: record.retry_at,
        requests: record.grants.into_iter().collect(),
        answered,
    }
}

pub fn accepting(key: &Key, record: &Record) -> Option<&'static str> {
    let absent = record.observed == Some(Value::Absent);
    Some(match key {
        Key::Account { .. } | Key::Qos { .. } | Key::Block { .. } => return None,
        // Something else than the share's own value holds it down, such as the share's end.
        Key::Limit { .. } if record.detail.is_some() => return None,
        Key::ReservationUser { .. } if !absent => "Accepting lets them stay in it.",
        Key::Member { .. } if absent => "Accepting takes them out of the share.",
        Key::Reservation { .. } if record.observed == Some(Value::Blocked) => return None,
        Key::Reservation { .. } if record.grants.is_empty() && absent => "Accepting calls the maintenance off.",
        Key::Reservation { .. } if record.grants.is_empty() => "Accepting gives the maintenance these nodes and times.",
        Key::Reservation { .. } if absent => "Accepting ends the grant, or of a series this occurrence.",
        Key::Reservation { .. } => "Accepting gives the grant these nodes and times.",
        Key::ReservationUser { .. } => "Accepting takes them out of the grant.",
        _ if record.grants.is_empty() => "Accepting makes this the standing value.",
        _ => "Accepting makes this the standing value, and ends the grants on it.",
    })
}

/// What the policy page says of a cluster. Anyone may see it.
pub async fn definitions(
    app: &App,
    cluster: &crate::app::Cluster,
) -> Result<(Option<crate::scheduler::Facts>, Vec<Partition>)> {
    let db = &mut *app.db.acquire().await?;
    Ok((store::facts(&mut *db, cluster.name()).await?, capacity::partitions(db, app, cluster.name()).await?))
}

/// Whether anything on any cluster waits for an admin.
pub async fn needs_attention(app: &App, actor: &Actor) -> Result<Vec<String>> {
    actor.require_reads_all()?;
    let names: Vec<&str> = app.clusters.iter().map(|cluster| cluster.name()).collect();
    let troubled = sqlx::query_scalar!(
        "SELECT name FROM clusters c WHERE name = ANY($1) AND (paused
             OR EXISTS (SELECT FROM lanes WHERE cluster = c.name AND (error IS NOT NULL OR waiting_commands <> '{}'))
             OR EXISTS (SELECT FROM owned_fields WHERE cluster = c.name AND record ->> 'status' <> 'in_step'
                        AND record ->> 'status' IN ('failing', 'drifted', 'held', 'refused')))",
        names as _,
    );
    Ok(troubled.fetch_all(&app.db).await?)
}

/// Whether a person, not Berth, has to act for a request's grant to reach the scheduler or leave it.
pub async fn waits_for_a_person(db: &mut PgConnection, request: RequestId) -> Result<bool> {
    let waits = sqlx::query!(
        "SELECT FROM grants g JOIN clusters c ON c.name = g.cluster JOIN shares s ON s.id = g.share_id WHERE g.request_id = $1 AND (c.paused
             OR EXISTS (SELECT FROM tasks t WHERE t.request_id = $1 OR g.kind = 'allocation' AND (t.cluster, t.account) = (s.cluster, s.account)))",
        request.0
    );
    Ok(waits.fetch_optional(db).await?.is_some())
}

/// A cluster that left the settings with live grants on it would keep them for ever.
pub async fn require_all_clusters(app: &App) -> anyhow::Result<()> {
    let names: Vec<&str> = app.clusters.iter().map(|cluster| cluster.name()).collect();
    let stranded = sqlx::query_scalar!(
        "SELECT cluster FROM grants WHERE settled_at IS NULL AND kind <> 'allocation' AND cluster <> ALL($1) LIMIT 1",
        names as _
    );
    match stranded.fetch_optional(&app.db).await? {
        None => Ok(()),
        Some(name) => anyhow::bail!(
            "the cluster {name} has grants that are not taken back, and is not in the settings. Put it back under that name, and end them before you remove it"
        ),
    }
}

pub async fn set_paused(app: &App, actor: &Actor, name: &str, paused: bool) -> Result<()> {
    actor.require_admin()?;
    app.find_cluster(name)?;
    let mut tx = app.db.begin().await?;
    let switch = sqlx::query!("UPDATE clusters SET paused = $2 WHERE name = $1 AND paused <> $2", name, paused);
    if switch.execute(&mut *tx).await?.rows_affected() > 0 {
        let verb = if paused { "paused" } else { "resumed" };
        Entry::change(actor, format!("{verb} all writes to {name}")).write(&mut tx, app.now()).await?;
        super::wake_all(&mut *tx).await?;
    }
    Ok(tx.commit().await?)
}

/// The schedulers may have moved on since the backup, so an admin looks first.
pub async fn pause_after_restore(db: &mut PgConnection, now: Time) -> Result<()> {
    sqlx::query!("UPDATE clusters SET paused = true").execute(&mut *db).await?;
    Entry::new(crate::audit::EntryKind::Change, "restored a backup, and paused all writes").write(db, now).await?;
    Ok(super::wake_all(db).await?)
}

/// Reads the cluster again now, and retries what failed.
pub async fn check_now(app: &App, actor: &Actor, name: &str) -> Result<()> {
    actor.require_admin()?;
    app.find_cluster(name)?;
    sqlx::query!(
        "UPDATE owned_fields SET choice = 'retry' WHERE cluster = $1 AND record ->> 'status' = 'failing' AND choice IS NULL",
        name
    )
    .execute(&app.db)
    .await?;
    Ok(super::wake_all(&app.db).await?)
}

/// Lets the held removals go, if they are still the `count` that the admin saw.
pub async fn allow_removals(app: &App, actor: &Actor, name: &str, count: u64) -> Result<()> {
    actor.require_admin()?;
    let mut tx = app.db.begin().await?;
    let allow = sqlx::query!(
        "UPDATE owned_fields SET choice = 'allow' WHERE cluster = $1 AND record ->> 'status' = 'held'",
        name
    );
    let held = allow.execute(&mut *tx).await?.rows_affected();
    if held != count {
        return Err(Error::conflict(format!("{held} removals wait now, not {count}. Look at them again.")));
    }
    Entry::change(actor, format!("allowed the removal of {held} members from accounts on {name}"))
        .write(&mut tx, app.now())
        .await?;
    Lane::Accounts.wake(&mut *tx, name).await?;
    Ok(tx.commit().await?)
}
