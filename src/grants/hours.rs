//! The hours lane: counts what shares spend and what reservations are used for, from the scheduler's job records.

use std::collections::HashMap;

use chrono::{SubsecRound, TimeDelta};
use itertools::Itertools;
use sqlx::PgConnection;
use sqlx::types::Json;

use super::look::Trouble;
use super::{attribution, budgets};
use crate::app::App;
use crate::capacity::{Booking, bookings};
use crate::error::Result;
use crate::jobs::history::SETTLING_TIME;
use crate::scheduler::{Run, Scheduler};
use crate::values::{Hours, Name, Time, Window};

/// A long history is read in parts.
const LONGEST_READ: TimeDelta = TimeDelta::days(7);

/// A count that is final up to a moment. The rest is counted afresh each time.
#[derive(Clone, Copy)]
pub struct Meter {
    pub settled: Hours,
    pub settled_until: Time,
}

impl Meter {
    /// Takes in `spending`, which is known up to `read_until`. Gives the meter, and the total so far.
    pub fn advance(self, spending: &[(Hours, Window)], read_until: Time, now: Time) -> (Self, Hours) {
        let until = |ends_at| {
            let counted = Window { starts_at: self.settled_until, ends_at };
            spending.iter().fold(self.settled, |sum, (hourly, window)| sum + *hourly * window.hours_within(counted))
        };
        let settled_until = read_until.min(now - SETTLING_TIME).max(self.settled_until);
        (Self { settled: until(settled_until), settled_until }, until(read_until))
    }
}

pub async fn count(app: &App, cluster: &str, scheduler: &dyn Scheduler) -> Result<(), Trouble> {
    loop {
        let now = app.now().trunc_subsecs(0);
        let shares = budgets::meters(&app.db, cluster, now).await?;
        let reserved = sqlx::query!(
            "SELECT name, settled, settled_until FROM bookings
             WHERE cluster = $1 AND starts_at < $2 AND settled_until < least(ends_at, ended_at)",
            cluster,
            now,
        );
        let reserved = reserved.fetch_all(&app.db).await?.into_iter();
        let reserved: HashMap<Name, Meter> =
            reserved.map(|row| (row.name, Meter { settled: *row.settled, settled_until: row.settled_until })).collect();
        let meters = shares.iter().map(|share| &share.meter).chain(reserved.values());
        let Some(starts_at) = meters.map(|meter| meter.settled_until).min() else { return Ok(()) };
        let read = Window { starts_at, ends_at: now.min(starts_at + LONGEST_READ) };
        let runs = scheduler.runs(read).await?;

        let mut tx = app.db.begin().await?;
        budgets::count(&mut tx, app, cluster, &shares, (&runs, read), now).await?;
        tx.commit().await?;
        count_use(&mut *app.db.acquire().await?, &reserved, (&runs, read), now).await?;
        if read.ends_at == now {
            return Ok(());
        }
    }
}

async fn count_use(
    db: &mut PgConnection,
    meters: &HashMap<Name, Meter>,
    (runs, read): (&[Run], Window),
    now: Time,
) -> Result<()> {
    let all = bookings::named(db, &meters.keys().collect_vec()).await?;
    let inside = attribution::parts(&all, runs)
        .into_iter()
        .map(|part| (part.booking, (part.hourly, part.window)))
        .into_group_map();
    for booking in &all {
        let (before, held) = (meters[&booking.name], booking.held());
        if before.settled_until >= read.ends_at {
            continue;
        }
        let (meter, used) = before.advance(inside.get(&booking.name).map_or(&[], Vec::as_slice), read.ends_at, now);
        let booking =
            Booking { used: Json(used), counted_until: Some(read.ends_at.min(held.ends_at)), ..booking.clone() };
        // A booking can still be extended, so its count is never final past its end.
        sqlx::query!(
            "UPDATE bookings SET settled = $3, settled_until = $4, used = $5, counted_until = $6, used_percent = $7, reserved = $8
             WHERE name = $1 AND settled_until = $2",
            &*booking.name,
            before.settled_until,
            Json(meter.settled) as _,
            meter.settled_until.min(held.ends_at),
            booking.used as _,
            booking.counted_until,
            booking.used_percent(),
            Json(booking.reserved_until(read.ends_at)) as _,
        )
        .execute(&mut *db)
        .await?;
    }
    Ok(())
}
