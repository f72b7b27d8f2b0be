//! Imposing and lifting restrictions. The loop pushes them to every cluster.

use serde::Serialize;
use sqlx::PgConnection;

use super::letter;
use crate::access::Actor;
use crate::app::App;
use crate::audit::{Entry, EntryKind};
use crate::error::{Error, Result};
use crate::people::users;
use crate::values::time::{self, Edge};
use crate::values::{Problems, Time, UserId, text};
use crate::{grants, notify};

#[derive(Serialize)]
pub struct Restriction {
    pub by: String,
    pub reason: String,
    pub starts_at: Time,
    pub ends_at: Time,
}

/// Newest first.
pub(super) async fn of(app: &App, user: UserId) -> Result<Vec<Restriction>> {
    Ok(sqlx::query_as!(
        Restriction,
        r#"SELECT coalesce((SELECT name FROM users WHERE id = imposed_by), 'Berth') AS "by!", reason, starts_at, ends_at FROM restrictions WHERE user_id = $1 ORDER BY id DESC"#,
        user.0
    )
    .fetch_all(&app.db)
    .await?)
}

/// The one in force.
pub async fn own_restriction(app: &App, actor: &Actor) -> Result<Option<Restriction>> {
    Ok(of(app, actor.id).await?.into_iter().find(|restriction| restriction.ends_at > app.now()))
}

pub async fn restrict(app: &App, actor: &Actor, login: &str, ends_at: &str, reason: &str) -> Result<()> {
    actor.require_admin()?;
    let (user, now, mut problems) = (users::get(app, actor, login).await?, app.now(), Problems::default());
    let ends_at = time::parse(ends_at, actor.zone, Edge::End)
        .and_then(|end| if end > now { Ok(end) } else { Err("Enter an end that is still to come.".into()) });
    let ends_at = problems.check("ends_at", ends_at);
    let reason = problems.check("reason", text::required(text::paragraphs(reason), "Say why. They will read it."));
    let (ends_at, reason) = problems.finish(ends_at.zip(reason))?;

    let mut tx = app.db.begin().await?;
    for cluster in app.clusters.iter().map(|cluster| cluster.name()) {
        let (facts, login) = (grants::facts(&mut *tx, cluster).await?, &user.cluster_login);
        let people = grants::seen::people(&mut *tx, cluster, std::slice::from_ref(login)).await?;
        if facts.is_some_and(|facts| facts.protects(login, &people)) {
            return Err(Error::conflict(format!(
                "{login} has rights over the scheduler of {cluster}, so Berth cannot restrict them."
            )));
        }
    }
    close(&mut tx, app, None).await?;
    let new = sqlx::query!(
        "INSERT INTO restrictions (user_id, imposed_by, reason, starts_at, ends_at) VALUES ($1, $2, $3, $4, $5) ON CONFLICT DO NOTHING",
        user.id.0,
        actor.user_id() as _,
        reason,
        now,
        ends_at,
    );
    if new.execute(&mut *tx).await?.rows_affected() == 0 {
        return Err(Error::conflict("They are restricted already. Lift that first."));
    }
    let until = time::show_end(ends_at, app.zone());
    Entry::change(actor, format!("restricted {} until {until}", user.login)).note(&reason).write(&mut tx, now).await?;
    let lead = format!(
        "{} has restricted your access: you can submit no new jobs until {until}. Jobs that you have submitted stay.",
        actor.name
    );
    notify::enqueue(&mut tx, now, &[user.id], &letter(&user.login, "Your access is restricted", lead, &reason)).await?;
    grants::wake_all(&mut *tx).await?;
    Ok(tx.commit().await?)
}

pub async fn lift(app: &App, actor: &Actor, login: &str) -> Result<()> {
    actor.require_admin()?;
    let (user, mut tx) = (users::get(app, actor, login).await?, app.db.begin().await?);
    let lifted =
        sqlx::query!("UPDATE restrictions SET ends_at = $2 WHERE user_id = $1 AND ends_at > $2", user.id.0, app.now());
    if lifted.execute(&mut *tx).await?.rows_affected() == 0 {
        return Err(Error::conflict("They are not restricted."));
    }
    close(&mut tx, app, Some((actor, user.id))).await?;
    grants::wake_all(&mut *tx).await?;
    Ok(tx.commit().await?)
}

pub async fn close_ended(app: &App) -> Result<()> {
    let mut tx = app.db.begin().await?;
    close(&mut tx, app, None).await?;
    Ok(tx.commit().await?)
}

/// `early` is who has just lifted whose.
async fn close(db: &mut PgConnection, app: &App, early: Option<(&Actor, UserId)>) -> Result<()> {
    let ended = sqlx::query!(
        "UPDATE restrictions r SET is_closed = true FROM users u WHERE NOT is_closed AND ends_at <= $1 AND u.id = r.user_id RETURNING u.id, u.login",
        app.now()
    );
    for person in ended.fetch_all(&mut *db).await? {
        let entry = match early.filter(|(_, user)| *user == person.id) {
            Some((actor, _)) => Entry::change(actor, format!("lifted the restriction of {} early", person.login)),
            None => Entry::new(EntryKind::Change, format!("ended the restriction of {} on time", person.login)),
        };
        entry.write(db, app.now()).await?;
        let lead =
            "Your restriction is over. You can submit jobs again as soon as the scheduler has the change.".into();
        notify::enqueue(db, app.now(), &[person.id], &letter(&person.login, "Your restriction has ended", lead, ""))
            .await?;
    }
    Ok(())
}
