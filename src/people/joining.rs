//! Asking to join a group. Its supervisor decides.

use serde::Serialize;

use super::approvers;
use crate::access::{Actor, require};
use crate::app::App;
use crate::audit::Entry;
use crate::error::{Error, Result};
use crate::grants;
use crate::notify::{self, Letter};
use crate::values::{GroupId, Name, Office, PAGE_SIZE, Time, text};

/// Keeps one person from mailing every supervisor of the site.
const MOST_WAITING: i64 = 5;

#[derive(Serialize)]
pub struct JoinRequest {
    pub group: String,
    pub login: Name,
    pub name: String,
    pub email: String,
    pub reason: String,
    pub created_at: Time,
    /// The shares that the decider may add them to.
    pub shares: Vec<Name>,
}

/// The names of groups that the caller is not in. Anyone may see these, and nothing else of a group.
pub async fn find_groups(app: &App, actor: &Actor, search: &str) -> Result<Vec<String>> {
    let names = sqlx::query_scalar!(
        "SELECT name FROM groups WHERE strpos(folded, $1) > 0 AND id <> ALL($2) ORDER BY folded LIMIT $3",
        search.trim().to_lowercase(),
        &actor.group_ids(),
        PAGE_SIZE,
    );
    Ok(names.fetch_all(&app.db).await?)
}

fn supervised(actor: &Actor) -> Vec<i64> {
    actor
        .mandates
        .iter()
        .filter_map(|mandate| if let Office::Supervisor(group) = mandate.office { Some(group.0) } else { None })
        .collect()
}

/// The caller's own, and those that they can decide on.
pub async fn list(app: &App, actor: &Actor) -> Result<Vec<JoinRequest>> {
    let waiting = sqlx::query_as!(
        JoinRequest,
        r#"SELECT g.name AS group, u.login, u.name, u.email, j.reason, j.created_at,
                  ARRAY(SELECT name FROM shares WHERE group_id = g.id AND u.id <> $1 AND ($3 OR open_to_managers) AND NOT members_from_scheduler
                        ORDER BY name) AS "shares!: Vec<Name>"
           FROM join_requests j, LATERAL (SELECT * FROM groups WHERE id = j.group_id LIMIT 1) g, LATERAL (SELECT * FROM users WHERE id = j.user_id LIMIT 1) u
           WHERE (j.user_id = $1 OR j.group_id = ANY($2) OR $3) AND u.active ORDER BY j.created_at"#,
        actor.id.0,
        &supervised(actor),
        actor.is_admin(),
    );
    Ok(waiting.fetch_all(&app.db).await?)
}

async fn find_group(db: &mut sqlx::PgConnection, name: &str) -> Result<(GroupId, String)> {
    let group = sqlx::query!("SELECT id, name FROM groups WHERE folded = $1", name.trim().to_lowercase())
        .fetch_optional(db)
        .await?;
    group.map(|group| (group.id, group.name)).ok_or_else(|| Error::invalid("group", "Choose a group."))
}

pub async fn ask(app: &App, actor: &Actor, group: &str, reason: &str) -> Result<()> {
    actor.require_write()?;
    let (mut tx, now) = (app.db.begin().await?, app.now());
    let (id, name) = find_group(&mut tx, group).await?;
    if actor.role_in(id).is_some() {
        return Err(Error::conflict("You are in this group already."));
    }
    let reason = text::required(text::paragraphs(reason), "Say who you are and why you want to join.")
        .map_err(|message| Error::invalid("reason", message))?;
    let asked = sqlx::query!(
        "INSERT INTO join_requests SELECT $1, $2, $3, $4 WHERE (SELECT count(*) FROM join_requests WHERE user_id = $2) < $5 ON CONFLICT DO NOTHING",
        id.0,
        actor.id.0,
        reason,
        now,
        MOST_WAITING,
    );
    if asked.execute(&mut *tx).await?.rows_affected() == 0 {
        return Err(Error::conflict(format!("You have asked this group already, or wait for {MOST_WAITING} others.")));
    }
    Entry::change(actor, format!("asked to join {name}")).note(&reason).write(&mut tx, now).await?;
    let supervisors: Vec<_> =
        approvers::of(&mut tx, app, &Office::Supervisor(id)).await?.iter().map(|holder| holder.id).collect();
    let deciders = if supervisors.is_empty() { notify::admins(&mut tx).await? } else { supervisors };
    let letter = Letter {
        subject: format!("Please decide: {} asks to join {name}", actor.name),
        lead: format!("{} ({}) asks to join {name}.", actor.name, actor.login),
        quote: reason,
        link_label: "Decide".into(),
        link_path: "/joining".into(),
        ..Letter::default()
    };
    notify::enqueue(&mut tx, now, &deciders, &letter).await?;
    Ok(tx.commit().await?)
}

pub enum Decision<'a> {
    /// Also into this share, which has to be open to the decider.
    Admit(Option<&'a str>),
    /// By the asker themself, this withdraws it.
    Decline,
}

pub async fn decide(
    app: &App,
    actor: &Actor,
    group: &str,
    login: &str,
    decision: Decision<'_>,
    note: &str,
) -> Result<()> {
    let note = text::paragraphs(note).map_err(|message| Error::invalid("note", message))?;
    let (mut tx, now, is_own) =
        (grants::change_members(app).await?, app.now(), actor.login.eq_ignore_ascii_case(login));
    let (id, name) = find_group(&mut tx, group).await?;
    let may_decide = actor.is_admin() || actor.holds(&Office::Supervisor(id)) && !is_own;
    require(
        may_decide || is_own && matches!(decision, Decision::Decline),
        "Only the group's supervisors and site admins decide who joins.",
    )?;
    let asker = sqlx::query!(
        "DELETE FROM join_requests j USING users u WHERE j.group_id = $1 AND j.user_id = u.id AND u.login = $2 RETURNING u.id, u.login",
        id.0,
        login.to_lowercase(),
    );
    let asker =
        asker.fetch_optional(&mut *tx).await?.ok_or_else(|| Error::conflict("This has been decided or withdrawn."))?;

    let (headline, verb) = match decision {
        Decision::Decline => ("Declined", "declined"),
        Decision::Admit(share) => {
            sqlx::query!(
                "INSERT INTO group_members VALUES ($1, $2, 'member') ON CONFLICT DO NOTHING",
                id.0,
                asker.id.0
            )
            .execute(&mut *tx)
            .await?;
            if let Some(share) = share {
                crate::shares::admit(&mut tx, app, actor, id, share, &asker.login).await?;
            }
            ("Approved", "approved")
        }
    };
    Entry::change(actor, format!("{} {}'s request to join {name}", if is_own { "closed" } else { verb }, asker.login))
        .note(&note)
        .write(&mut tx, now)
        .await?;
    if !is_own {
        let letter = Letter {
            subject: format!("{headline}: joining {name}"),
            lead: format!("{} has {verb} your request to join {name}.", actor.name),
            quote: note,
            link_label: "Open Berth".into(),
            link_path: "/".into(),
            ..Letter::default()
        };
        notify::enqueue(&mut tx, now, &[asker.id], &letter).await?;
    }
    grants::commit_members(tx, app).await
}
