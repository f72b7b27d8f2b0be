//! Loading a cluster's occupancy, which a process keeps until the database says that it has changed.

use std::collections::HashMap;
use std::sync::{Arc, PoisonError};

use sqlx::PgConnection;

use super::{snapshot, windows};
use crate::app::App;
use crate::error::Result;
use crate::occupancy::{Cause, KnownNode, Occupancy, Taken};
use crate::values::{Name, UserId, Window};

/// Makes choosing and holding nodes one step, until the transaction ends. Take it before locking a reservation's grant.
pub async fn lock(db: &mut PgConnection, cluster: &str) -> Result<()> {
    sqlx::query!("SELECT FROM clusters WHERE name = $1 FOR NO KEY UPDATE", cluster).execute(db).await?;
    Ok(())
}

/// Follows every write to what [`load`] reads. A version is random, so one that is rolled back never comes again.
pub(super) async fn changed(db: &mut PgConnection, cluster: &str) -> Result<()> {
    sqlx::query!("UPDATE clusters SET occupancy = gen_random_uuid() WHERE name = $1", cluster).execute(db).await?;
    Ok(())
}

pub async fn load(db: &mut PgConnection, app: &App, cluster: &str) -> Result<Arc<Occupancy>> {
    let cache = &app.require_cluster(cluster)?.occupancy;
    let version = sqlx::query_scalar!(r#"SELECT occupancy::text AS "version!" FROM clusters WHERE name = $1"#, cluster);
    let version = version.fetch_one(&mut *db).await?;
    let kept = cache.lock().unwrap_or_else(PoisonError::into_inner).clone();
    if let Some((_, occupancy)) = kept.filter(|(kept, _)| *kept == version) {
        return Ok(occupancy);
    }
    let occupancy = Arc::new(read(db, app, cluster).await?);
    *cache.lock().unwrap_or_else(PoisonError::into_inner) = Some((version, occupancy.clone()));
    Ok(occupancy)
}

async fn read(db: &mut PgConnection, app: &App, cluster: &str) -> Result<Occupancy> {
    let nodes = sqlx::query!(
        "SELECT name, partitions, hardware, usable, reservable, busy_until, busy_in, jobs FROM nodes WHERE cluster = $1",
        cluster
    );
    let nodes = nodes.fetch_all(&mut *db).await?.into_iter().map(|node| KnownNode {
        type_name: node.hardware.type_name(),
        name: node.name,
        partitions: node.partitions,
        hardware: node.hardware.0,
        usable: node.usable,
        reservable: node.reservable,
        busy_until: node.busy_until,
        busy_in: node.busy_in,
        jobs: node.jobs,
    });
    let occupancy = Occupancy::new(nodes.collect(), app.zone());
    let taken = |cause, window, nodes: &[Name]| Taken {
        cause,
        window,
        repeat: None,
        nodes: occupancy.places(nodes),
        booking: None,
    };

    let bookings = sqlx::query!(
        r#"SELECT b.name, b.request_id, (SELECT owner_id FROM grants WHERE request_id = b.request_id) AS "owner_id!: UserId",
                  b.nodes, b.starts_at, b.ends_at, b.ended_at IS NULL AS "is_live!", b.lost <> '{}' AS "is_short!"
           FROM bookings b WHERE b.cluster = $1 AND b.ends_at > $2"#,
        cluster,
        app.now(),
    );
    let (mut all, mut own) = (Vec::new(), HashMap::new());
    for row in bookings.fetch_all(&mut *db).await? {
        own.insert(row.name.to_string(), (row.request_id, row.is_live.then_some(all.len())));
        if row.is_live {
            let cause = Cause::Booking { request: row.request_id, owner: row.owner_id };
            let window = Window { starts_at: row.starts_at, ends_at: row.ends_at };
            all.push(Taken { booking: Some((row.name, row.is_short)), ..taken(cause, window, &row.nodes) });
        }
    }

    let maintenance = windows::coming(db, cluster, app.now()).await?;
    for seen in snapshot::reservations(db, cluster).await? {
        let (request, booked) = own.get(&seen.name).map_or((None, None), |(request, at)| (Some(*request), *at));
        // Berth's own maintenance counts as it is wanted: nobody is moved for one that is about to be taken back.
        let is_own_maintenance = maintenance.iter().any(|own| *own.id.scheduler_name() == *seen.name);
        let cause =
            if seen.is_maintenance && !is_own_maintenance { Cause::Maintenance } else { Cause::Reservation(request) };
        let seen = Taken { repeat: seen.repeat, ..taken(cause, seen.window, &seen.nodes) };
        let is_as_booked = |booked: &Taken| {
            booked.window.covers(&seen.window) && seen.nodes.iter().all(|node| booked.nodes.contains(node))
        };
        if !is_own_maintenance && !booked.is_some_and(|at| is_as_booked(&all[at])) {
            all.push(seen);
        }
    }
    let live = maintenance.iter().filter(|own| own.ended_at.is_none());
    all.extend(live.map(|own| taken(Cause::Maintenance, own.window(), &own.nodes)));
    Ok(occupancy.with(all))
}
