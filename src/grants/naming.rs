//! Where the scheduler chooses the id that jobs name a reservation by: keeping that id, and telling the holders.

use itertools::Itertools;

use super::live::LiveGrant;
use super::reservations::Seen;
use crate::app::{App, Cluster};
use crate::capacity::Booking;
use crate::error::Result;
use crate::notify::{Audience, Notice};
use crate::scheduler::Handle;
use crate::values::Series;

pub async fn note_ids(app: &App, cluster: &Cluster, bookings: &[(&LiveGrant, Booking)], seen: &Seen<'_>) -> Result<()> {
    let renamed =
        bookings.iter().filter(|(_, booking)| booking.rest(app.now()).is_some()).filter_map(|(grant, booking)| {
            let id = seen.get(&*booking.name).filter(|seen| !seen.is_undecided)?.id.as_ref()?;
            (booking.scheduler_id.as_ref() != Some(id)).then_some((*grant, booking, id))
        });
    for (request, renamed) in renamed.into_group_map_by(|(grant, ..)| grant.id) {
        let (mut tx, mut lines) = (app.db.begin().await?, Vec::new());
        for (grant, booking, id) in &renamed {
            sqlx::query!("UPDATE bookings SET scheduler_id = $2 WHERE name = $1", &*booking.name, &***id)
                .execute(&mut *tx)
                .await?;
            let handle = Handle { name: booking.name.clone(), id: Some((*id).clone()) };
            let partition = grant.ask.nodes().and_then(|ask| ask.partitions.first());
            let line = partition
                .and_then(|partition| cluster.scheduler.submit_line(&grant.account, Some((&handle, partition))));
            let day = booking.day.map(|day| format!("{}: ", Series::show_day(day))).unwrap_or_default();
            lines.extend(line.map(|line| day + &line));
        }
        let notice = match renamed.iter().any(|(_, booking, _)| booking.scheduler_id.is_some()) {
            false => Notice::new("Confirmed", "The scheduler has confirmed your reservation. Submit jobs with:"),
            true => Notice::new(
                "New queue",
                "Your reservation was made anew on the scheduler, so it has a new queue. Submit jobs with:",
            )
            .closing("Any job that waited in the old one was moved to the ordinary queue."),
        };
        notice
            .quoting(&lines.join("\n"))
            .send(&mut tx, app.now(), app.zone(), request, &[Audience::Requesters])
            .await?;
        tx.commit().await?;
    }
    Ok(())
}
