//! Who is in a share.

use itertools::Itertools;
use sqlx::PgConnection;

use super::share::{self, Share};
use super::update;
use crate::access::{Actor, require};
use crate::app::App;
use crate::audit::Entry;
use crate::error::{Error, Result};
use crate::values::text::{excerpt, list};
use crate::values::{GroupId, Name};

pub async fn add_members(app: &App, actor: &Actor, share: &str, logins: Vec<String>) -> Result<()> {
    if logins.is_empty() {
        return Err(Error::invalid("members", "Enter at least one login."));
    }
    let add = |mut input: super::ShareInput| {
        input.members.extend(logins);
        Ok(input)
    };
    update(app, actor, share, add).await.map(drop)
}

pub async fn member_to_change(app: &App, actor: &Actor, share: &str, login: &str) -> Result<(Share, share::Member)> {
    let db = &mut *app.db.acquire().await?;
    let share = share::find(db, actor, share).await?;
    actor.require_manages(share.group_id)?;
    let member = share::members(db, share.id).await?.into_iter().find(|member| *member.login == *login);
    Ok((share, member.ok_or(Error::NotFound)?))
}

pub async fn remove_member(app: &App, actor: &Actor, share: &str, login: &str) -> Result<()> {
    let remove = |mut input: super::ShareInput| {
        input.members.retain(|member| !member.eq_ignore_ascii_case(login));
        Ok(input)
    };
    update(app, actor, share, remove).await.map(drop)
}

/// Adds someone whom `actor` has just let into `group` to one of its shares.
pub async fn admit(
    db: &mut PgConnection,
    app: &App,
    actor: &Actor,
    group: GroupId,
    share: &str,
    login: &Name,
) -> Result<()> {
    let share = share::find(db, &Actor::console(app.zone()), share).await.ok().filter(|share| share.group_id == group);
    let share = share.ok_or_else(|| Error::invalid("share", "Choose one of the group's shares."))?;
    let logins = share::members(db, share.id)
        .await?
        .iter()
        .map(|member| &member.login)
        .chain([login])
        .map(Name::to_string)
        .collect_vec();
    set(db, app, actor, &share, &logins).await
}

pub struct Mover {
    pub login: Name,
    pub from: Name,
    pub group_id: GroupId,
}

/// Those of `joining` who would leave another share for this one: a person is in one share of an account.
pub async fn movers(db: &mut PgConnection, share: &Share, joining: &[Name]) -> Result<Vec<Mover>> {
    let movers = sqlx::query_as!(
        Mover,
        "SELECT u.login, s.name AS from, s.group_id FROM shares s JOIN share_members m ON m.share_id = s.id JOIN users u ON u.id = m.user_id
         WHERE s.cluster = $1 AND s.account = $2 AND s.name <> $3 AND u.login = ANY($4) ORDER BY u.login",
        &*share.cluster,
        &*share.account,
        &*share.name,
        joining as _,
    );
    Ok(movers.fetch_all(db).await?)
}

/// Makes `logins` the share's members, and takes the new ones out of any other share on the same account.
/// An admin may name people who are not in its group yet; they join that too.
pub(super) async fn set(
    db: &mut PgConnection,
    app: &App,
    actor: &Actor,
    share: &Share,
    logins: &[String],
) -> Result<()> {
    let parse = |login: &String| {
        Name::identifier(login).map_err(|why| Error::invalid("members", format!("“{}”: {why}", excerpt(login, 64))))
    };
    let wanted: std::collections::BTreeSet<Name> = logins.iter().map(parse).try_collect()?;
    let (staying, leaving): (Vec<_>, Vec<_>) =
        share::members(db, share.id).await?.into_iter().partition(|member| wanted.contains(&member.login));
    let joining = (&wanted - &staying.into_iter().map(|member| member.login).collect()).into_iter().collect_vec();
    if joining.is_empty() && leaving.is_empty() {
        return Ok(());
    }
    if share.members_from_scheduler {
        return Err(Error::invalid("members", "The scheduler keeps this share's members. Change them there."));
    }
    require(
        joining.is_empty() || actor.is_admin() || share.open_to_managers,
        "A site admin has not opened this share to you, so only they can add people to it.",
    )?;

    let moving = movers(db, share, &joining).await?;
    for Mover { login, group_id, .. } in &moving {
        let refusal = match () {
            () if !actor.manages(*group_id) => {
                format!("{login} is in another group's share on the same account. Only a site admin can move them.")
            }
            () if share.starts_at.is_some_and(|start| start > app.now()) => {
                format!("{login} would have no share on this account until this one starts. Add them then.")
            }
            () => continue,
        };
        return Err(Error::invalid("members", refusal));
    }

    let added = sqlx::query_scalar!(
        r#"WITH people AS (SELECT id, login FROM users u WHERE login = ANY($3)
                             AND ($4 OR EXISTS (SELECT FROM group_members WHERE group_id = $2 AND user_id = u.id))),
                grouped AS (INSERT INTO group_members SELECT $2, id, 'member' FROM people ON CONFLICT DO NOTHING),
                shared AS (INSERT INTO share_members SELECT $1, $2, id FROM people),
                gone AS (DELETE FROM share_members WHERE share_id = $1 AND user_id = ANY($5) OR user_id IN (SELECT id FROM people)
                         AND share_id IN (SELECT id FROM shares WHERE cluster = $6 AND account = $7))
           SELECT login AS "login!: Name" FROM people"#,
        share.id.0,
        share.group_id.0,
        &joining as _,
        actor.is_admin(),
        &leaving.iter().map(|member| member.id.0).collect_vec(),
        &*share.cluster,
        &*share.account,
    );
    let added: std::collections::HashSet<Name> = added.fetch_all(&mut *db).await?.into_iter().collect();
    let unknown = joining.iter().filter(|login| !added.contains(*login)).take(20).collect_vec();
    if !unknown.is_empty() {
        let place = if actor.is_admin() { "Berth" } else { &share.group };
        return Err(Error::invalid(
            "members",
            format!("Nobody in {place} has the login {}. Add them there first.", list(unknown)),
        ));
    }
    for (from, movers) in moving.iter().into_group_map_by(|mover| &mover.from) {
        let entry = Entry::change(actor, format!("moved members from the share {from} to {}", share.name));
        entry.note(list(movers.iter().map(|mover| &mover.login))).write(db, app.now()).await?;
    }
    let leaving = leaving.into_iter().map(|member| member.login).collect_vec();
    for (verb, logins) in [("added members to", joining), ("took members out of", leaving)] {
        if !logins.is_empty() {
            Entry::change(actor, format!("{verb} the share {}", share.name))
                .note(list(logins))
                .write(db, app.now())
                .await?;
        }
    }
    Ok(())
}
