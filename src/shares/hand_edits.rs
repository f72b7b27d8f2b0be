//! An admin's answer to a hand edit on the scheduler: restore what Berth wants, or accept what is there.

use serde::Deserialize;
use sqlx::PgConnection;

use crate::access::Actor;
use crate::app::App;
use crate::audit::Entry;
use crate::capacity::{self, Maintenance, bookings, windows};
use crate::error::{Error, Result};
use crate::grants::{self, Choice, Key, Record, Status, Value, control};
use crate::notify::{Audience, Notice};
use crate::values::{Carrier, Name, Resource, hostlist};

const STANDS: &str = "It was changed by hand on the scheduler, and that change stands.";

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Resolution {
    Restore,
    Accept,
}

/// `seen` is the observed value as the admin saw it, so that nobody accepts a value that they never saw.
pub async fn resolve(
    app: &App,
    actor: &Actor,
    cluster: &str,
    field: i64,
    resolution: Resolution,
    seen: Option<&str>,
) -> Result<()> {
    actor.require_admin()?;
    let mut tx = grants::change_members(app).await?;
    let choice = if resolution == Resolution::Accept { Choice::Accept } else { Choice::Restore };
    let row = sqlx::query!(
        "UPDATE owned_fields SET choice = $3 WHERE id = $1 AND cluster = $2 AND choice IS NULL RETURNING key, record",
        field,
        cluster,
        choice as _,
    );
    let row = row.fetch_optional(&mut *tx).await?.filter(|row| row.record.status == Status::Drifted);
    let stale = || Error::conflict("This difference has changed or been dealt with. Look at it again.");
    let (key, record) = row.map(|row| (row.key.0, row.record.0)).ok_or_else(stale)?;
    let observed = record.observed.clone().ok_or_else(stale)?;
    let (shown, wanted) = (key.show(&observed, app.zone()), key.show(&record.wanted, app.zone()));
    if seen.is_some_and(|seen| seen != shown) {
        return Err(stale());
    }

    let verb = if resolution == Resolution::Accept { "accepted" } else { "chose to undo" };
    let entry = Entry::change(actor, format!("{verb} a hand edit on {cluster}"));
    entry
        .note(format!("{key}: {shown}, where Berth had {wanted}"))
        .write_on_each(&mut tx, app.now(), &record.grants)
        .await?;
    if resolution == Resolution::Accept {
        control::accepting(&key, &record)
            .ok_or_else(|| Error::conflict("A share needs its account. Restore it, or change or remove the share."))?;
        accept(&mut tx, app, actor, cluster, &key, &record, &observed).await?;
    }
    grants::commit_members(tx, app).await
}

/// Brings Berth's own records in line with the edit. For other fields, the loop keeps the accepted value itself.
async fn accept(
    db: &mut PgConnection,
    app: &App,
    actor: &Actor,
    cluster: &str,
    key: &Key,
    record: &Record,
    observed: &Value,
) -> Result<()> {
    let grant = record.grants.first().copied();
    match (key, observed, grant) {
        (Key::Reservation { name }, _, _) => return accept_reservation(db, app, actor, cluster, name, observed).await,
        (Key::ReservationUser { login, .. }, Value::Absent, Some(id)) => {
            sqlx::query!(
                "UPDATE grants SET ask = jsonb_set(ask, '{users}', (ask -> 'users') - u.login)
                 FROM users u WHERE request_id = $1 AND u.cluster_login = $2",
                id.0,
                &**login,
            )
            .execute(db)
            .await?;
            return Ok(());
        }
        (Key::ReservationUser { .. }, ..) => return Ok(()),
        (Key::FairShare { account }, weight, _) => {
            let accept = sqlx::query!(
                "UPDATE shares SET fair_share = $3 WHERE cluster = $1 AND carrier = $2 AND $3::bigint IS NOT NULL",
                cluster,
                &**account,
                weight.number()
            );
            accept.execute(&mut *db).await?;
        }
        (Key::Member { account, login }, Value::Absent, _) => {
            sqlx::query!(
                "DELETE FROM share_members m USING shares s, users u
                 WHERE m.share_id = s.id AND m.user_id = u.id AND s.cluster = $1 AND s.account = $2 AND u.cluster_login = $3",
                cluster,
                &**account,
                &**login,
            )
            .execute(&mut *db)
            .await?;
        }
        (Key::Limit { account, qos, login: None, resource, .. }, _, _) => {
            accept_ceiling(
                db,
                cluster,
                Carrier { account: account.clone(), qos: qos.clone() },
                resource,
                observed.amount(),
            )
            .await?
        }
        _ => {}
    }
    for id in &record.grants {
        grants::end(db, app, *id, Some(actor), STANDS).await?;
    }
    Ok(())
}

async fn accept_ceiling(
    db: &mut PgConnection,
    cluster: &str,
    carrier: Carrier,
    resource: &Resource,
    limit: Option<u64>,
) -> Result<()> {
    if *resource == Resource::Memory && limit.is_some_and(|mib| mib % 1024 != 0) {
        return Err(Error::conflict(
            "A share's memory is a whole number of GiB, and this is not. Edit the share instead.",
        ));
    }
    sqlx::query!(
        "UPDATE shares SET ceiling = jsonb_strip_nulls(ceiling || jsonb_build_object($3::text, $4::bigint))
         WHERE cluster = $1 AND carrier = $2 AND ceiling ? $3",
        cluster,
        carrier.key(),
        String::from(resource.clone()),
        limit.map(|limit| limit as i64),
    )
    .execute(db)
    .await?;
    Ok(())
}

async fn accept_reservation(
    db: &mut PgConnection,
    app: &App,
    actor: &Actor,
    cluster: &str,
    name: &Name,
    observed: &Value,
) -> Result<()> {
    capacity::lock(db, cluster).await?;
    let mut maintenance = windows::coming(db, cluster, app.now()).await?;
    maintenance.retain(|own| own.id.scheduler_name() == *name);
    match (bookings::named(db, &[name]).await?.pop(), maintenance.pop(), observed) {
        (Some(booking), _, Value::Booking { window, nodes }) => {
            grants::reshape(db, app, cluster, &booking, (nodes, *window)).await?;
            let notice =
                Notice::new("Changed", format!("{} accepted a change on the scheduler to {name}.", actor.name));
            let notice =
                notice.closing(format!("It now has {}, {}.", hostlist::compress(nodes), window.show(app.zone())));
            notice.inviting_if(true).send(db, app.now(), app.zone(), booking.request, &[Audience::Requesters]).await
        }
        (Some(booking), ..) => grants::give_back(db, app, cluster, (&booking, &[]), Some(actor), STANDS).await,
        (_, Some(own), Value::Booking { window, nodes }) => {
            let (starts_at, ends_at) = (window.starts_at, window.ends_at);
            windows::store(db, &Maintenance { nodes: nodes.clone(), starts_at, ends_at, ..own }).await
        }
        (_, Some(own), _) => windows::store(db, &Maintenance { ended_at: Some(app.now()), ..own }).await,
        _ => Ok(()),
    }
}
