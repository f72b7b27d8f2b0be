//! The budgets lane: counts the hours that shares spend, and warns as they run out.

use std::collections::{BTreeMap, HashSet};

use chrono::{SubsecRound, TimeDelta};
use itertools::Itertools;
use sqlx::PgConnection;
use sqlx::types::Json;

use super::Lane;
use super::survey::Trouble;
use crate::app::App;
use crate::audit::{Entry, EntryKind};
use crate::error::Result;
use crate::jobs;
use crate::notify::ShareNotice;
use crate::scheduler::{Run, Scheduler};
use crate::values::text::{grouped, list};
use crate::values::{Budget, Carrier, Hours, ShareId, Window};

/// How late a job's record may reach the scheduler's accounting and still be counted.
const SETTLING_TIME: TimeDelta = TimeDelta::hours(1);
/// A long history is read in parts.
const LONGEST_READ: TimeDelta = TimeDelta::days(7);
const WARNING_PERCENTS: [u64; 3] = [100, 95, 80];

pub async fn count(app: &App, cluster: &str, scheduler: &dyn Scheduler) -> Result<(), Trouble> {
    loop {
        let now = app.now().trunc_subsecs(0);
        let shares = sqlx::query!(
            "SELECT b.share_id, s.carrier, b.settled, b.settled_until FROM budget_use b JOIN shares s ON s.id = b.share_id
             WHERE s.cluster = $1 AND b.settled_until < $2 ORDER BY b.share_id",
            cluster,
            now,
        );
        let shares = shares.fetch_all(&app.db).await?;
        let Some(starts_at) = shares.iter().map(|share| share.settled_until).min() else { return Ok(()) };
        let read = Window { starts_at, ends_at: now.min(starts_at + LONGEST_READ) };
        let runs = scheduler.runs(read).await?;

        let mut tx = app.db.begin().await?;
        let spending = spending(&mut tx, cluster, runs, read).await?;
        for share in shares.iter().filter(|share| share.settled_until < read.ends_at) {
            let settled_until = read.ends_at.min(now - SETTLING_TIME).max(share.settled_until);
            let until = |ends_at| {
                let counted = Window { starts_at: share.settled_until, ends_at };
                let spent = spending.get(&share.carrier).into_iter().flatten();
                spent.fold(*share.settled, |sum, (hourly, window)| sum + *hourly * window.hours_within(counted))
            };
            let stored = sqlx::query!(
                "UPDATE budget_use b SET settled = $3, settled_until = $4, spent = $5 FROM shares s
                 WHERE b.share_id = $1 AND b.settled_until = $2 AND s.id = $1 RETURNING s.budget, b.spent, b.warned_at_percent",
                share.share_id.0,
                share.settled_until,
                Json(until(settled_until)) as _,
                settled_until,
                Json(until(read.ends_at)) as _,
            );
            if let Some(stored) = stored.fetch_optional(&mut *tx).await? {
                warn(
                    &mut tx,
                    app,
                    cluster,
                    share.share_id,
                    (*stored.budget, *stored.spent),
                    stored.warned_at_percent as u64,
                )
                .await?;
            }
        }
        tx.commit().await?;
        if read.ends_at == now {
            return Ok(());
        }
    }
}

/// For each carrier, what it spends an hour and when. A job in a reservation that is charged as a whole costs no more.
async fn spending(
    db: &mut PgConnection,
    cluster: &str,
    runs: Vec<Run>,
    read: Window,
) -> Result<BTreeMap<String, Vec<(Hours, Window)>>> {
    let charged = sqlx::query!(
        r#"SELECT r.scheduler_name, r.hourly_charge AS "hourly!", s.account, s.qos, g.starts_at, coalesce(g.ended_at, g.ends_at) AS "ends_at!"
           FROM reservations r JOIN grants g USING (request_id) JOIN shares s ON s.id = g.share_id
           WHERE g.cluster = $1 AND r.hourly_charge IS NOT NULL AND coalesce(g.ended_at, g.ends_at) > $2 AND g.starts_at < $3"#,
        cluster,
        read.starts_at,
        read.ends_at,
    );
    let charged = charged.fetch_all(&mut *db).await?;
    let names: HashSet<&str> = charged.iter().map(|reservation| &*reservation.scheduler_name).collect();
    let of_reservations = charged.iter().map(|reservation| {
        let window = Window { starts_at: reservation.starts_at, ends_at: reservation.ends_at };
        (&*reservation.account, reservation.qos.as_deref().unwrap_or_default(), (*reservation.hourly, window))
    });
    let uncharged = runs.iter().filter(|run| run.reservation.as_deref().is_none_or(|name| !names.contains(name)));
    let of_jobs = uncharged.map(|run| (&*run.account, &*run.qos, (Hours::of(&run.size), run.window)));

    let parents = jobs::parents(db, cluster).await?;
    let mut spending = BTreeMap::<String, Vec<_>>::new();
    for (account, qos, spent) in of_reservations.chain(of_jobs) {
        let carriers = jobs::accounts_above(account, &parents).map(str::to_owned).chain([Carrier::qos_key(qos)]);
        carriers.for_each(|carrier| spending.entry(carrier).or_default().push(spent));
    }
    Ok(spending)
}

async fn warn(
    db: &mut PgConnection,
    app: &App,
    cluster: &str,
    share: ShareId,
    (budget, spent): (Budget, Hours),
    warned_at: u64,
) -> Result<()> {
    let reached = WARNING_PERCENTS.into_iter().find(|percent| budget.percent_spent(spent) >= *percent).unwrap_or(0);
    if reached == warned_at {
        return Ok(());
    }
    sqlx::query!("UPDATE budget_use SET warned_at_percent = $2 WHERE share_id = $1", share.0, reached as i32)
        .execute(&mut *db)
        .await?;
    Lane::Accounts.wake(&mut *db, cluster).await?;
    if reached < warned_at {
        return Ok(());
    }
    let figures = budget
        .against(spent)
        .map(|(unit, spent, size)| format!("{} of {} {unit}", grouped(spent as u64), grouped(size)));
    let lead = format!("This share has spent {}.", list(figures.collect_vec()));
    let notice = match reached {
        100 => {
            ShareNotice::new("Budget spent", &lead, "It takes no new jobs until it is topped up. No job is stopped.")
                .to_members()
        }
        _ => ShareNotice::new(
            &format!("Budget {reached}% spent"),
            &lead,
            "Once all is spent it takes no new jobs. You can ask for a top-up.",
        ),
    };
    let name = notice.send(db, app.now(), share).await?;
    Entry::new(EntryKind::Change, format!("found {reached}% of the budget of {name} spent")).write(db, app.now()).await
}
