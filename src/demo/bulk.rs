//! A large site for benchmarks, written straight into the database.

use super::{history, site};
use crate::app::App;
use crate::scheduler::Step;
use crate::scheduler::simulated::Simulated;
use crate::values::{Name, Resource, Time};

const WAITING: u32 = 200;

/// What is added to the hand-made site. User n is in project n % `groups`, and its first member supervises it.
pub struct Added {
    pub requests: u32,
    pub users: u32,
    pub groups: u32,
}

impl Added {
    /// For a site of this many requests, a tenth as many users and a hundredth as many groups.
    pub fn to_reach(requests: u32) -> Self {
        let groups = (requests / 100).saturating_sub(site::GROUPS.len() as u32).max(1);
        let users = (requests / 10).saturating_sub(site::PEOPLE.len() as u32).max(groups);
        Self { requests: requests.saturating_sub(history::REQUESTS), users, groups }
    }
}

pub async fn populate(app: &App, cluster: &Simulated, added: Added, today: Time) -> anyhow::Result<()> {
    let Added { requests, users, groups } = added;
    let waiting = (WAITING - history::WAITING).min(requests / 2);

    let mut tx = app.db.begin().await?;
    sqlx::query(
        "CREATE TEMPORARY TABLE size ON COMMIT DROP AS
         SELECT $1::int AS groups, $2::int AS users, $3::int AS requests, $4::int AS waiting, date_trunc('hour', $5::timestamptz) AS today",
    )
    .bind(groups as i32)
    .bind(users as i32)
    .bind(requests as i32)
    .bind(waiting as i32)
    .bind(today)
    .execute(&mut *tx)
    .await?;
    sqlx::raw_sql(include_str!("bulk.sql")).execute(&mut *tx).await?;
    tx.commit().await?;
    sqlx::raw_sql("VACUUM ANALYZE").execute(&app.db).await?;

    // The cluster already has these accounts, so that the demo does not begin with thousands of writes.
    let name = |text: String| Name::parse(&text).map_err(anyhow::Error::msg);
    let mut state = cluster.state();
    for group in 0..groups {
        let account = name(format!("project{group}"))?;
        let logins = (group..users)
            .step_by(groups as usize)
            .map(|user| name(format!("user{user}")))
            .collect::<Result<_, _>>()?;
        let steps = [
            Step::CreateAccount { account: account.clone(), parent: Name::root() },
            Step::AddMembers { account: account.clone(), logins, qos: None },
        ];
        steps.into_iter().try_for_each(|step| state.apply(step, today)).map_err(anyhow::Error::msg)?;
        state.account(&account).map_err(anyhow::Error::msg)?.limits.ceiling.0.insert(Resource::Cores, 512);
    }
    Ok(())
}
