//! Grants, and the loop that makes each scheduler match them.
//!
//! What a scheduler should hold is computed afresh from the shares, the live grants and the time. It is split into
//! *fields*: one limit, one membership, one reservation, one job's points. For each field, a lane (`accounts`,
//! `reservations`, `boosts`) makes a [`field::Target`]: the wanted value, the observed one, and the steps from one to
//! the other. [`Record`] remembers Berth's last confirmed write, only to tell a hand edit from unfinished
//! work. [`worker`] runs the steps, reads again, and reports to each grant what the scheduler now shows.
//!
//! Lanes run side by side, so a hung accounting database delays no reservation, and the reverse.

mod accounts;
mod attribution;
mod batch;
mod boosts;
mod budgets;
pub mod chain;
pub mod control;
mod field;
mod hands;
mod hours;
mod idle;
mod ledger;
mod lifecycle;
mod limits;
mod live;
mod look;
mod maintenance;
mod members;
mod membership;
mod mending;
mod mirror;
mod naming;
mod nodes;
mod orders;
mod outcome;
mod placing;
mod planning;
pub mod preview;
mod qos;
mod record;
mod reservations;
mod reshaping;
mod restrictions;
mod runner;
pub mod seen;
mod standing;
mod store;
pub mod tasks;
pub mod undo;
mod unix_groups;
mod vicinity;
mod worker;

pub use field::{Key, Value};
pub use hands::Hands;
pub use lifecycle::{Linked, NewGrant, end, end_linked, give, linked, remind};
pub use live::{Grant, GrantState, SyncState};
pub use membership::{change_members, commit_members, follow_members, hold_members};
pub use mending::{Mended, mend};
pub use record::{Choice, Record, Status};
pub use reshaping::{give_back, reshape};
pub use runner::{run, settle};
use serde::Serialize;
use sqlx::PgExecutor;
pub use store::facts;

use crate::app::App;
use crate::values::Kind;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, sqlx::Type)]
#[serde(rename_all = "snake_case")]
#[sqlx(type_name = "lane", rename_all = "snake_case")]
pub enum Lane {
    /// Shares, their members, and exceptions.
    Accounts,
    Reservations,
    Boosts,
    /// Only reads: settings, nodes and the queue.
    Survey,
    /// Only reads: the hours that shares have spent, and that reservations were used for.
    Budgets,
    /// Changes to single jobs.
    Orders,
    /// Only reads: finished jobs.
    History,
}

impl Lane {
    pub const ALL: [Self; 7] =
        [Self::Budgets, Self::Accounts, Self::Orders, Self::Survey, Self::Reservations, Self::Boosts, Self::History];

    pub fn of(kind: Kind) -> Self {
        match kind {
            Kind::Reservation => Self::Reservations,
            Kind::Boost => Self::Boosts,
            Kind::Exception | Kind::Allocation => Self::Accounts,
        }
    }

    pub fn label(self) -> &'static str {
        match self {
            Self::Accounts => "Accounts and limits",
            Self::Reservations => "Reservations",
            Self::Boosts => "Boosts",
            Self::Survey => "Nodes and queue",
            Self::Budgets => "Hours spent",
            Self::Orders => "Orders on jobs",
            Self::History => "Finished jobs",
        }
    }

    fn topic(self, cluster: &str) -> String {
        format!("{cluster} {self:?}")
    }

    /// Has this lane look again, once the caller's transaction commits.
    pub async fn wake(self, db: impl PgExecutor<'_>, cluster: &str) -> sqlx::Result<()> {
        crate::db::signal(db, &self.topic(cluster)).await
    }

    /// Someone is about to rely on this lane's snapshot: has it read again wherever that is not fresh.
    pub async fn refresh(self, app: &App) -> sqlx::Result<()> {
        let stale = sqlx::query_scalar!(
            "SELECT cluster FROM lanes WHERE lane = $1 AND fresh_until < $2 AND error IS NULL",
            self as _,
            app.now(),
        );
        for cluster in stale.fetch_all(&app.db).await? {
            self.wake(&app.db, &cluster).await?;
        }
        Ok(())
    }
}

/// The topic that wakes every lane of every cluster.
const EVERYTHING: &str = "everything";

pub async fn wake_all(db: impl PgExecutor<'_>) -> sqlx::Result<()> {
    crate::db::signal(db, EVERYTHING).await
}
