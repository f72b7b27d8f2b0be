//! Someone who decides in an approver's place for a period.

use serde::{Deserialize, Serialize};

use super::users;
use crate::access::{Actor, SiteRole, require};
use crate::app::App;
use crate::audit::Entry;
use crate::error::{Error, Result};
use crate::notify::{self, Letter};
use crate::values::text::given;
use crate::values::time::{self, Edge};
use crate::values::{Problems, Time, Window};

#[derive(Serialize)]
pub struct StandIn {
    pub id: i64,
    pub approver: String,
    pub stand_in: String,
    pub starts_at: Time,
    pub ends_at: Time,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct StandInInput {
    /// The caller, unless an admin names someone who is away.
    pub approver: Option<String>,
    pub stand_in: Option<String>,
    pub starts_at: Option<String>,
    pub ends_at: Option<String>,
}

/// Those that have not ended and concern the caller; for admins and auditors, all of them.
pub async fn list(app: &App, actor: &Actor) -> Result<Vec<StandIn>> {
    let found = sqlx::query_as!(
        StandIn,
        "SELECT i.id, a.name AS approver, s.name AS stand_in, starts_at, ends_at
         FROM stand_ins i JOIN users a ON a.id = approver_id JOIN users s ON s.id = stand_in_id
         WHERE ends_at > $1 AND ($2 OR $3 IN (approver_id, stand_in_id)) ORDER BY starts_at, i.id",
        app.now(),
        actor.reads_all(),
        actor.id.0,
    );
    Ok(found.fetch_all(&app.db).await?)
}

pub async fn name(app: &App, actor: &Actor, input: StandInInput) -> Result<i64> {
    let approver = given(&input.approver).unwrap_or(&actor.login).to_lowercase();
    let has_own_office = actor.mandates.iter().any(|mandate| mandate.standing_in_for.is_none());
    require(
        actor.is_admin() || approver == actor.login && has_own_office,
        "Only an approver, or a site admin for them, names a stand-in.",
    )?;
    let (mut tx, now, mut problems) = (app.db.begin().await?, app.now(), Problems::default());
    let mut person = async |field, login: &str| match users::find(&mut tx, login).await {
        Ok(user) if user.active && user.site_role != SiteRole::Auditor => Ok(user),
        Ok(_) | Err(Error::NotFound) => {
            Err(Error::invalid(field, "Enter the login of an active user who is not an auditor."))
        }
        Err(error) => Err(error),
    };
    let (approver, stand_in) =
        (person("approver", &approver).await?, person("stand_in", given(&input.stand_in).unwrap_or_default()).await?);
    // An admin who named themself could take every step of a request alone.
    if [approver.id, actor.id].contains(&stand_in.id) {
        problems.add("stand_in", "Name someone else.");
    }
    let starts_at = problems
        .check("starts_at", given(&input.starts_at).map_or(Ok(now), |text| time::parse(text, actor.zone, Edge::Start)));
    let ends_at =
        time::parse(given(&input.ends_at).unwrap_or_default(), actor.zone, Edge::End).and_then(|end| match starts_at {
            Some(start) if end <= start.max(now) => Err("The end must be in the future, and after the start.".into()),
            Some(start) if end - start > chrono::TimeDelta::days(366) => {
                Err("A stand-in is for a year at most.".into())
            }
            _ => Ok(end),
        });
    let ends_at = problems.check("ends_at", ends_at);
    let (starts_at, ends_at) = problems.finish(starts_at.zip(ends_at))?;

    let id = sqlx::query_scalar!(
        "INSERT INTO stand_ins (approver_id, stand_in_id, starts_at, ends_at) VALUES ($1, $2, $3, $4) RETURNING id",
        approver.id.0,
        stand_in.id.0,
        starts_at,
        ends_at,
    );
    let (id, period) = (id.fetch_one(&mut *tx).await?, Window { starts_at, ends_at }.show(app.zone()));
    let summary = format!("named {} to stand in for {}", stand_in.name, approver.name);
    Entry::change(actor, &summary).note(&period).write(&mut tx, now).await?;
    let letter = Letter {
        subject: format!("{} stands in for {}", stand_in.name, approver.name),
        lead: format!("{} {summary}. Both can decide on the requests that wait for {}.", actor.name, approver.name),
        facts: vec![("Period".into(), period)],
        link_label: "See what waits".into(),
        link_path: "/review".into(),
        ..Letter::default()
    };
    notify::enqueue(&mut tx, now, &[approver.id, stand_in.id], &letter).await?;
    tx.commit().await?;
    Ok(id)
}

pub async fn remove(app: &App, actor: &Actor, id: i64) -> Result<()> {
    let mut tx = app.db.begin().await?;
    let gone = sqlx::query!(
        "DELETE FROM stand_ins i USING users a, users s WHERE i.id = $1 AND a.id = approver_id AND s.id = stand_in_id
         AND ($2 OR $3 IN (approver_id, stand_in_id)) RETURNING a.name AS approver, s.name AS stand_in",
        id,
        actor.is_admin(),
        actor.id.0,
    );
    let gone = gone.fetch_optional(&mut *tx).await?.ok_or(Error::NotFound)?;
    Entry::change(actor, format!("ended {}'s standing in for {}", gone.stand_in, gone.approver))
        .write(&mut tx, app.now())
        .await?;
    Ok(tx.commit().await?)
}
