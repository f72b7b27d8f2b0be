//! Groups, and who has which role in them.

use serde::Serialize;
use sqlx::PgConnection;

use crate::access::{Actor, GroupRole, require};
use crate::app::App;
use crate::audit::Entry;
use crate::error::{Error, Result};
use crate::grants;
use crate::values::{GroupId, Listing, Name, PAGE_SIZE, text};

pub struct Group {
    pub id: GroupId,
    pub name: String,
}

#[derive(Serialize)]
pub struct GroupSummary {
    pub name: String,
    pub members: i64,
    pub supervisors: Vec<String>,
}

#[derive(Serialize)]
pub struct GroupMember {
    pub login: Name,
    pub name: String,
    pub role: GroupRole,
    pub active: bool,
    pub shares: Vec<Name>,
}

/// A group's name never reaches a scheduler, so it may be any text that fits in an address.
pub fn check_name(name: &str) -> Result<String, String> {
    let name = text::line(name, "Enter a name, like Vision Lab.")?;
    if name.contains(['/', '\\']) || !name.contains(char::is_alphanumeric) {
        return Err("Use a name with letters or digits, and with no slash.".into());
    }
    Ok(name)
}

async fn find(db: &mut PgConnection, actor: &Actor, name: &str) -> Result<Group> {
    let group = sqlx::query_as!(Group, "SELECT id, name FROM groups WHERE folded = $1", name.to_lowercase())
        .fetch_optional(db)
        .await?;
    group.filter(|group| actor.sees(group.id)).ok_or(Error::NotFound)
}

pub async fn create(app: &App, actor: &Actor, name: &str) -> Result<String> {
    actor.require_admin()?;
    let name = check_name(name).map_err(|message| Error::invalid("name", message))?;
    let mut tx = app.db.begin().await?;
    sqlx::query!("INSERT INTO groups (name, folded) VALUES ($1, $2)", name, name.to_lowercase())
        .execute(&mut *tx)
        .await?;
    Entry::change(actor, format!("made the group {name}")).write(&mut tx, app.now()).await?;
    tx.commit().await?;
    Ok(name)
}

pub async fn rename(app: &App, actor: &Actor, group: &str, name: &str) -> Result<String> {
    let mut tx = app.db.begin().await?;
    let group = find(&mut tx, actor, group).await?;
    actor.require_admin()?;
    let name = check_name(name).map_err(|message| Error::invalid("name", message))?;
    sqlx::query!("UPDATE groups SET name = $2, folded = $3 WHERE id = $1", group.id.0, name, name.to_lowercase())
        .execute(&mut *tx)
        .await?;
    Entry::change(actor, format!("renamed the group {} to {name}", group.name)).write(&mut tx, app.now()).await?;
    tx.commit().await?;
    Ok(name)
}

pub async fn remove(app: &App, actor: &Actor, group: &str) -> Result<()> {
    let mut tx = grants::change_members(app).await?;
    let group = find(&mut tx, actor, group).await?;
    actor.require_admin()?;
    sqlx::query!("DELETE FROM groups WHERE id = $1", group.id.0).execute(&mut *tx).await?;
    Entry::change(actor, format!("removed the group {}", group.name)).write(&mut tx, app.now()).await?;
    grants::commit_members(tx, app).await
}

/// Gives someone a role in the group, or with `None` takes them out of it and its shares.
///
/// Only a site admin gives or takes the roles above member: otherwise an IT admin could appoint their own approver.
pub async fn set_role(app: &App, actor: &Actor, group: &str, login: &str, role: Option<GroupRole>) -> Result<()> {
    let mut tx = grants::change_members(app).await?;
    let group = find(&mut tx, actor, group).await?;
    actor.require_manages(group.id)?;
    let user = sqlx::query!(
        r#"SELECT id, login, (SELECT role FROM group_members WHERE group_id = $1 AND user_id = u.id) AS role FROM users u
           WHERE login = $2 OR (lower(email) = $2 AND active AND NOT EXISTS (SELECT FROM users WHERE login = $2)) LIMIT 2"#,
        group.id.0,
        login.trim().to_lowercase(),
    );
    let user = <[_; 1]>::try_from(user.fetch_all(&mut *tx).await?).map_err(|found| match found.is_empty() {
        true => "Nobody has this login or address. Check the spelling, or have a site admin invite them.",
        false => "Several people have this address. Use the login.",
    });
    let [user] = user.map_err(|message| Error::invalid("login", message))?;
    if user.role == role {
        return Ok(());
    }
    let plain = [user.role, role].iter().flatten().all(|role| *role == GroupRole::Member);
    require(plain || actor.is_admin(), "Only a site admin appoints or removes supervisors and IT admins.")?;
    let summary = match role {
        Some(role) => {
            let join = sqlx::query!(
                "INSERT INTO group_members VALUES ($1, $2, $3) ON CONFLICT (group_id, user_id) DO UPDATE SET role = $3",
                group.id.0,
                user.id.0,
                role as _,
            );
            join.execute(&mut *tx).await?;
            format!("gave {} the role “{}” in {}", user.login, role.label(), group.name)
        }
        None => {
            sqlx::query!("DELETE FROM group_members WHERE group_id = $1 AND user_id = $2", group.id.0, user.id.0)
                .execute(&mut *tx)
                .await?;
            format!("took {} out of {} and its shares", user.login, group.name)
        }
    };
    Entry::change(actor, summary).write(&mut tx, app.now()).await?;
    grants::commit_members(tx, app).await
}

/// Whether no group has one, on a site where every exception and allocation needs one.
pub async fn lack_supervisors(app: &App) -> Result<bool> {
    let any = sqlx::query!("SELECT FROM group_members WHERE role = 'supervisor' LIMIT 1");
    Ok(app.config.policy.keeps_default_approvers() && any.fetch_optional(&app.db).await?.is_none())
}

pub async fn view(app: &App, actor: &Actor, name: &str) -> Result<(Group, Vec<GroupMember>)> {
    let db = &mut *app.db.acquire().await?;
    let group = find(db, actor, name).await?;
    let members = sqlx::query_as!(
        GroupMember,
        r#"SELECT u.login, u.name, m.role, u.active,
                  ARRAY(SELECT s.name FROM share_members sm JOIN shares s ON s.id = sm.share_id
                        WHERE sm.user_id = u.id AND sm.group_id = $1 ORDER BY 1) AS "shares!: Vec<Name>"
           FROM group_members m JOIN users u ON u.id = m.user_id WHERE m.group_id = $1 ORDER BY m.role = 'member', m.role, u.login"#,
        group.id.0,
    );
    let members = members.fetch_all(db).await?;
    Ok((group, members))
}

pub async fn member_to_change(app: &App, actor: &Actor, name: &str, login: &str) -> Result<(Group, GroupMember)> {
    let (group, members) = view(app, actor, name).await?;
    actor.require_manages(group.id)?;
    Ok((group, members.into_iter().find(|member| *member.login == *login).ok_or(Error::NotFound)?))
}

/// The groups that `actor` may see, by name, after `cursor`.
pub async fn list(app: &App, actor: &Actor, search: &str, cursor: &str) -> Result<Listing<GroupSummary>> {
    let groups = sqlx::query_as!(
        GroupSummary,
        r#"SELECT name AS "name!", (SELECT count(*) FROM group_members WHERE group_id = g.id) AS "members!",
                  ARRAY(SELECT u.name FROM group_members m JOIN users u ON u.id = m.user_id
                        WHERE m.group_id = g.id AND m.role = 'supervisor' ORDER BY 1) AS "supervisors!"
           FROM ((SELECT * FROM groups WHERE $1 AND folded > $3 AND strpos(folded, $4) > 0 ORDER BY folded LIMIT $5)
                 UNION ALL (SELECT * FROM groups WHERE NOT $1 AND id = ANY($2) OFFSET 0)) g
           WHERE folded > $3 AND strpos(folded, $4) > 0 ORDER BY folded LIMIT $5"#,
        actor.reads_all(),
        &actor.group_ids(),
        cursor,
        search.trim().to_lowercase(),
        PAGE_SIZE + 1,
    );
    Ok(Listing::new(groups.fetch_all(&app.db).await?, |group| group.name.to_lowercase()))
}
