//! What the waiting jobs mean for a reservation that has to be deleted and made anew.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use sqlx::PgConnection;

use crate::app::Cluster;
use crate::error::Result;
use crate::scheduler::Job;
use crate::values::Time;

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Backlog {
    /// The longest time limit, if any job waits.
    most_minutes: Option<u64>,
    /// The reservations that jobs wait in.
    awaited: BTreeSet<String>,
}

impl Backlog {
    pub fn of(jobs: &[Job]) -> Self {
        let waiting = jobs.iter().filter(|job| job.waiting);
        Self {
            most_minutes: waiting.clone().map(|job| job.minutes.unwrap_or(u32::MAX.into())).max(),
            awaited: waiting.filter_map(|job| job.reservation.clone()).collect(),
        }
    }

    /// As of the last look at the queue.
    pub async fn load(db: &mut PgConnection, cluster: &Cluster) -> Result<Self> {
        Ok(super::overview(db, cluster).await?.map(|overview| overview.summary.backlog).unwrap_or_default())
    }

    /// Whether a job could start on nodes that are free for a moment, and still hold them at `start`.
    pub fn can_hold_nodes_at(&self, start: Time, now: Time) -> bool {
        self.most_minutes.is_some_and(|minutes| minutes as i64 > (start - now).num_minutes())
    }

    pub fn waits_in(&self, reservation: &str) -> bool {
        self.awaited.contains(reservation)
    }
}
