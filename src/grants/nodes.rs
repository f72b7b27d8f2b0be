//! Which nodes a reservation gets.

use chrono::SubsecRound;
use chrono_tz::Tz;
use sqlx::PgConnection;

use super::live::LiveGrant;
use crate::app::App;
use crate::audit::{Entry, EntryKind};
use crate::capacity::{self, NodePlan};
use crate::error::{Error, Result};
use crate::values::text::count;
use crate::values::{Ask, Name, Window, hostlist};

/// The nodes for a reservation, or why there are too few and when there would be enough.
pub fn pick(plan: &NodePlan, partition: &str, nodes: u64, window: Window, zone: Tz) -> Result<Vec<Name>> {
    plan.pick(nodes, window).ok_or_else(|| {
        let free = plan.free(window).count() as u64;
        if free >= nodes {
            let message = "The nodes on which its jobs run are not free for all of that time.".into();
            return Error::NodesTaken { message, next_slot: None };
        }
        let next_slot = plan.earliest(nodes, window);
        let free = match free {
            0 => format!("No node in {partition} is free for all of that time."),
            free => format!(
                "Only {free} of the {} asked for in {partition} can be had for all of that time.",
                count(nodes, "node")
            ),
        };
        let next = next_slot.map_or("Too few are in service or free in the coming year.".into(), |slot| {
            format!("The next free slot is {}.", slot.show(zone))
        });
        Error::NodesTaken { message: format!("{free} {next}"), next_slot }
    })
}

/// Moves a reservation that is not written yet off nodes that have been taken meanwhile, or says why it cannot.
pub(super) async fn recheck(
    db: &mut PgConnection,
    app: &App,
    cluster: &str,
    grant: &LiveGrant,
) -> Result<Option<String>> {
    let (Ask::Reservation { partition, .. }, Some(held)) = (&*grant.ask, &grant.nodes) else { return Ok(None) };
    let rest = Window { starts_at: grant.starts_at.max(app.now().trunc_subsecs(0)), ends_at: grant.ends_at };
    let plan = capacity::load(db, app.zone(), cluster, partition, rest, Some(grant.id)).await?;
    let nodes = match pick(&plan, partition, held.len() as u64, rest, app.zone()) {
        Ok(nodes) if nodes == *held => return Ok(None),
        Ok(nodes) => nodes,
        Err(taken) => return Ok(Some(taken.to_string())),
    };
    // Locked before its holds, as `end` does. It may have been ended or amended since it was loaded.
    let unchanged = sqlx::query!(
        "SELECT FROM grants WHERE request_id = $1 AND ended_at IS NULL AND version = $2 FOR NO KEY UPDATE",
        grant.id.0,
        grant.version
    );
    if unchanged.fetch_optional(&mut *db).await?.is_some() {
        capacity::hold(db, cluster, grant.id, &nodes, rest).await?;
        let summary = format!("moved it to {}, as some of its nodes had been taken", hostlist::compress(&nodes));
        Entry::new(EntryKind::Outcome, summary).on(grant.id).write(db, app.now()).await?;
    }
    Ok(None)
}
