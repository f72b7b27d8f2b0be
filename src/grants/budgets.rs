//! What shares spend of their budgets, and the warnings as those run out.

use std::collections::{BTreeMap, HashMap};

use itertools::Itertools;
use sqlx::types::Json;
use sqlx::{PgConnection, PgPool};

use super::hours::Meter;
use super::{Lane, attribution};
use crate::app::App;
use crate::audit::{Entry, EntryKind};
use crate::capacity::bookings;
use crate::error::Result;
use crate::jobs;
use crate::notify::ShareNotice;
use crate::scheduler::Run;
use crate::values::text::{grouped, list};
use crate::values::{Budget, Carrier, Hours, ShareId, Time, Window};

const WARNING_PERCENTS: [u64; 3] = [100, 95, 80];

pub struct Metered {
    share: ShareId,
    carrier: String,
    pub meter: Meter,
}

pub async fn meters(db: &PgPool, cluster: &str, now: Time) -> Result<Vec<Metered>> {
    let shares = sqlx::query!(
        "SELECT b.share_id, s.carrier, b.settled, b.settled_until FROM budget_use b JOIN shares s ON s.id = b.share_id
         WHERE s.cluster = $1 AND b.settled_until < $2 ORDER BY b.share_id",
        cluster,
        now,
    );
    let shares = shares.fetch_all(db).await?.into_iter().map(|row| Metered {
        share: row.share_id,
        carrier: row.carrier,
        meter: Meter { settled: *row.settled, settled_until: row.settled_until },
    });
    Ok(shares.collect())
}

/// `runs` are all the jobs of the window `read`.
pub async fn count(
    db: &mut PgConnection,
    app: &App,
    cluster: &str,
    shares: &[Metered],
    (runs, read): (&[Run], Window),
    now: Time,
) -> Result<()> {
    let spending = spending(db, cluster, runs, read).await?;
    for Metered { share, carrier, meter } in shares.iter().filter(|share| share.meter.settled_until < read.ends_at) {
        let (next, spent) = meter.advance(spending.get(carrier).map_or(&[], Vec::as_slice), read.ends_at, now);
        let stored = sqlx::query!(
            "UPDATE budget_use b SET settled = $3, settled_until = $4, spent = $5 FROM shares s
             WHERE b.share_id = $1 AND b.settled_until = $2 AND s.id = $1 RETURNING s.budget, b.warned_at_percent",
            share.0,
            meter.settled_until,
            Json(next.settled) as _,
            next.settled_until,
            Json(spent) as _,
        );
        if let Some(stored) = stored.fetch_optional(&mut *db).await? {
            warn(db, app, cluster, *share, (*stored.budget, spent), stored.warned_at_percent as u64).await?;
        }
    }
    Ok(())
}

/// For each carrier, what it spends an hour and when. A job in a reservation that is charged as a whole costs no more.
async fn spending(
    db: &mut PgConnection,
    cluster: &str,
    runs: &[Run],
    read: Window,
) -> Result<BTreeMap<String, Vec<(Hours, Window)>>> {
    let charged = sqlx::query!(
        r#"SELECT b.name, g.charge AS "factor!", s.account, s.qos FROM bookings b JOIN grants g USING (request_id) JOIN shares s ON s.id = g.share_id
           WHERE b.cluster = $1 AND g.charge IS NOT NULL AND b.ends_at > $2 AND b.starts_at < $3 AND least(b.ends_at, b.ended_at) > $2"#,
        cluster,
        read.starts_at,
        read.ends_at,
    );
    let charged = charged.fetch_all(&mut *db).await?;
    let reserved = bookings::named(db, &charged.iter().map(|row| &row.name).collect_vec()).await?;
    let parents = jobs::parents(db, cluster).await?;
    let charged: HashMap<&str, _> = charged.iter().map(|row| (&*row.name, row)).collect();
    let of_reservations = reserved.iter().flat_map(|booking| {
        let row = charged[&*booking.name];
        let qos = row.qos.as_deref().unwrap_or_default();
        booking.periods().map(move |(size, window)| (&*row.account, qos, (size.hourly * row.factor, window)))
    });
    let paid_for =
        attribution::parts(&reserved, runs).into_iter().map(|part| (part.run, (part.hourly * -1.0, part.window)));
    let of_jobs = runs.iter().map(|run| (run, (Hours::of(&run.size), run.window))).chain(paid_for);
    let of_jobs = of_jobs.map(|(run, spent)| (&*run.account, &*run.qos, spent));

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
