//! A granted reservation has one booking for each occurrence. Whoever writes one holds the cluster's lock.

use chrono::NaiveDate;
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use serde_json::json;
use sqlx::PgConnection;
use sqlx::types::Json;

use super::Allotted;
use super::store::changed;
use crate::error::Result;
use crate::values::{Hours, Name, Occurrence, RequestId, Time, Window};

/// A booking's nodes from a moment on, and what an hour of them comes to.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Size {
    pub from: Time,
    pub nodes: Vec<Name>,
    /// Of each node.
    pub cores: Vec<u64>,
    pub hourly: Hours,
}

#[derive(Clone, Debug)]
pub struct Booking {
    /// Its name on the scheduler.
    pub name: Name,
    pub scheduler_id: Option<Name>,
    pub request: RequestId,
    pub day: Option<NaiveDate>,
    /// Sorted.
    pub nodes: Vec<Name>,
    pub starts_at: Time,
    pub ends_at: Time,
    pub ended_at: Option<Time>,
    pub sizes: Json<Vec<Size>>,
    /// Those of its nodes that it cannot use. With any, it is degraded.
    pub lost: Vec<Name>,
    /// The hours of its jobs, up to `counted_until`.
    pub used: Json<Hours>,
    pub counted_until: Option<Time>,
}

impl Booking {
    /// Of each node.
    pub fn cores(&self) -> &[u64] {
        self.sizes.last().map_or(&[], |size| &size.cores)
    }

    /// As it was booked, even if it has been ended.
    pub fn window(&self) -> Window {
        Window { starts_at: self.starts_at, ends_at: self.ends_at }
    }

    /// Empty if it was skipped.
    pub fn held(&self) -> Window {
        self.window().until(self.ended_at)
    }

    /// `None` once it is over or skipped.
    pub fn rest(&self, now: Time) -> Option<Window> {
        self.window().rest(now).filter(|_| self.ended_at.is_none())
    }

    pub fn remaining(&self, now: Time) -> Option<Occurrence> {
        Some(Occurrence { day: self.day, window: self.rest(now)? })
    }

    pub fn has_begun(&self, now: Time) -> bool {
        self.starts_at <= now && !self.held().is_empty()
    }

    pub fn is_running(&self, now: Time) -> bool {
        self.has_begun(now) && self.rest(now).is_some()
    }

    pub fn has_jobs(&self, occupancy: &super::Occupancy) -> bool {
        occupancy.named(&self.nodes).any(|node| node.runs_jobs_of(&self.name))
    }

    /// Whether it holds just this already.
    pub fn is(&self, allotted: &Allotted, now: Time) -> bool {
        self.remaining(now) == Some(allotted.occurrence) && self.nodes == allotted.nodes
    }

    /// What it held, and when.
    pub fn periods(&self) -> impl Iterator<Item = (&Size, Window)> {
        let end = self.held().ends_at;
        let ends = self.sizes.iter().skip(1).map(|next| next.from).chain([end]);
        self.sizes.iter().zip(ends).map(move |(size, to)| (size, Window { starts_at: size.from, ends_at: to.min(end) }))
    }

    pub fn reserved_until(&self, time: Time) -> Hours {
        let counted = Window { starts_at: self.starts_at, ends_at: time };
        self.periods().fold(Hours::default(), |sum, (size, window)| sum + size.hourly * window.hours_within(counted))
    }

    /// Of its cores or of its GPUs, whichever is more.
    pub fn used_percent(&self) -> Option<f64> {
        let reserved = self.reserved_until(self.counted_until?);
        let parts = [(self.used.core_hours, reserved.core_hours), (self.used.gpu_hours, reserved.gpu_hours)];
        parts
            .into_iter()
            .filter(|(_, all)| *all > 0.0)
            .map(|(used, all)| (used * 100.0 / all).min(100.0))
            .reduce(f64::max)
    }
}

/// All that these requests have ever had, by start.
pub async fn of(db: &mut PgConnection, requests: &[RequestId]) -> Result<Vec<Booking>> {
    let found = sqlx::query_as!(
        Booking,
        "SELECT name, scheduler_id, request_id AS request, day, nodes, starts_at, ends_at, ended_at, sizes, lost, used, counted_until
         FROM bookings WHERE request_id = ANY($1) ORDER BY starts_at, name",
        requests as _,
    );
    Ok(found.fetch_all(db).await?)
}

/// By start.
pub async fn named(db: &mut PgConnection, names: &[&Name]) -> Result<Vec<Booking>> {
    let found = sqlx::query_as!(
        Booking,
        "SELECT name, scheduler_id, request_id AS request, day, nodes, starts_at, ends_at, ended_at, sizes, lost, used, counted_until
         FROM bookings WHERE name = ANY($1) ORDER BY starts_at, name",
        &names.iter().map(|name| &***name).collect_vec() as _,
    );
    Ok(found.fetch_all(db).await?)
}

/// Makes or changes bookings. One that has begun keeps its start. The database refuses an overlap.
pub async fn hold(db: &mut PgConnection, cluster: &str, id: RequestId, allotted: &[Allotted], now: Time) -> Result<()> {
    let names = allotted.iter().map(|one| id.scheduler_name(one.occurrence.day)).collect_vec();
    sqlx::query!("DELETE FROM node_holds WHERE booking = ANY($1)", &names as _).execute(&mut *db).await?;
    let rows = names.iter().zip(allotted).map(|(name, Allotted { occurrence, nodes, cores, hourly, lost })| {
        let Window { starts_at, ends_at } = occurrence.window;
        json!({"name": name, "day": occurrence.day, "nodes": nodes, "starts_at": starts_at, "ends_at": ends_at,
               "sizes": [Size { from: starts_at, nodes: nodes.clone(), cores: cores.clone(), hourly: *hourly }], "lost": lost})
    });
    sqlx::query!(
        "WITH new AS (SELECT n.*, old.starts_at AS begun_at, old.sizes AS earlier, old.settled_until
                 FROM jsonb_to_recordset($3) AS n(name text, day date, nodes text[], starts_at timestamptz, ends_at timestamptz, sizes jsonb, lost text[])
                 LEFT JOIN bookings old ON old.name = n.name AND old.starts_at <= $4 AND old.ended_at IS NULL),
             written AS (INSERT INTO bookings AS old (name, request_id, cluster, day, nodes, starts_at, ends_at, sizes, lost, settled_until)
                 SELECT name, $1, $2, day, nodes, coalesce(begun_at, starts_at), ends_at, coalesce(earlier, '[]') || sizes, lost,
                     coalesce(settled_until, starts_at) FROM new
                 ON CONFLICT (name) DO UPDATE SET nodes = excluded.nodes, starts_at = excluded.starts_at, ends_at = excluded.ends_at,
                     ended_at = NULL, sizes = excluded.sizes, lost = excluded.lost, settled_until = excluded.settled_until,
                     loss_is_news = excluded.lost <> '{}' AND (old.loss_is_news OR NOT excluded.lost <@ old.lost))
         INSERT INTO node_holds (booking, node_id, during)
         SELECT new.name, n.id, tstzrange(starts_at, ends_at) FROM new, unnest(new.nodes) node JOIN nodes n ON n.cluster = $2 AND n.name = node",
        id.0,
        cluster,
        serde_json::Value::from_iter(rows),
        now,
    )
    .execute(&mut *db)
    .await?;
    changed(db, cluster).await
}

/// Ends these now, or skips them if they have not begun.
pub async fn end(db: &mut PgConnection, cluster: &str, bookings: &[&Booking], now: Time) -> Result<()> {
    sqlx::query!(
        "WITH ended AS (UPDATE bookings SET ended_at = date_trunc('second', $2::timestamptz), lost = '{}', loss_is_news = false WHERE name = ANY($1))
         DELETE FROM node_holds WHERE booking = ANY($1)",
        &bookings.iter().map(|booking| &*booking.name).collect_vec() as _,
        now,
    )
    .execute(&mut *db)
    .await?;
    changed(db, cluster).await
}

/// For a grant that is over: nothing can overlap its holds any more.
pub async fn forget_holds(db: &mut PgConnection, id: RequestId) -> Result<()> {
    sqlx::query!("DELETE FROM node_holds USING bookings b WHERE booking = b.name AND b.request_id = $1", id.0)
        .execute(db)
        .await?;
    Ok(())
}
