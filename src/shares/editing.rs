//! Making, changing and removing shares.

use itertools::Itertools;
use sqlx::PgConnection;
use sqlx::types::Json;

use super::input::{Settings, ShareInput};
use super::members;
use super::share::{self, Share};
use crate::access::{Actor, require};
use crate::app::App;
use crate::audit::Entry;
use crate::error::{Error, Result};
use crate::grants;
use crate::values::{GroupId, Name, ShareId};

/// Gives the share's name.
pub async fn create(app: &App, actor: &Actor, input: ShareInput) -> Result<Name> {
    actor.require_admin()?;
    let settings = input.settings(app)?;
    let mut tx = grants::change_members(app).await?;
    let group = find_group(&mut tx, &settings).await?;
    sqlx::query!(
        "INSERT INTO shares (name, cluster, group_id, account) VALUES ($1, $2, $3, $4)",
        &*settings.name,
        &*settings.cluster,
        group.0,
        &*settings.account,
    )
    .execute(&mut *tx)
    .await?;
    let share = share::find(&mut tx, actor, &settings.name).await?;
    let entry = Entry::change(actor, format!("made the share {}", settings.name)).note(settings.lines().join("\n"));
    entry.write(&mut tx, app.now()).await?;
    store(&mut tx, app, actor, share.id, group, &settings).await?;
    members::set(&mut tx, app, actor, &share, &input.members).await?;
    grants::commit_members(tx, app).await?;
    Ok(settings.name)
}

/// `change` turns the share's present input into the new one. Gives its name, which may have changed.
pub async fn update(
    app: &App,
    actor: &Actor,
    name: &str,
    change: impl FnOnce(ShareInput) -> Result<ShareInput>,
) -> Result<Name> {
    let mut tx = grants::change_members(app).await?;
    let mut share = share::find(&mut tx, actor, name).await?;
    actor.require_manages(share.group_id)?;
    let before = share.to_input(&share::members(&mut tx, share.id).await?);
    let after = change(before.clone())?;
    let (old, new) = (before.settings(app).ok(), after.settings(app)?);
    if old.as_ref() != Some(&new) {
        require(actor.is_admin(), "Only a site admin sets a share's account, parent, limits or factor.")?;
        let group = find_group(&mut tx, &new).await?;
        require_free_to_move(&mut tx, &share, group, &new).await?;
        if group != share.group_id {
            // A member belongs to the share's group, so they are added again below.
            sqlx::query!("DELETE FROM share_members WHERE share_id = $1", share.id.0).execute(&mut *tx).await?;
        }
        let old_lines = old.map(|old| old.lines()).unwrap_or_default();
        let changes =
            new.lines().into_iter().zip(old_lines).filter(|(new, old)| new != old).map(|(new, old)| {
                format!("{new} (was {})", old.split_once(": ").map_or("unknown", |(_, value)| value))
            });
        Entry::change(actor, format!("changed the share {}", share.name))
            .note({ changes }.join("\n"))
            .write(&mut tx, app.now())
            .await?;
        store(&mut tx, app, actor, share.id, group, &new).await?;
        share = share::find(&mut tx, actor, &new.name).await?;
    }
    members::set(&mut tx, app, actor, &share, &after.members).await?;
    grants::commit_members(tx, app).await?;
    Ok(new.name)
}

/// Berth forgets the share. Its account and limits stay on the scheduler as they are.
pub async fn remove(app: &App, actor: &Actor, name: &str) -> Result<()> {
    let mut tx = grants::change_members(app).await?;
    let share = share::find(&mut tx, actor, name).await?;
    actor.require_admin()?;
    if share.member_count > 0 {
        return Err(Error::conflict("This share still has members. Take them out first."));
    }
    sqlx::query!("DELETE FROM shares WHERE id = $1", share.id.0).execute(&mut *tx).await?;
    Entry::change(actor, format!("removed the share {}", share.name)).write(&mut tx, app.now()).await?;
    grants::commit_members(tx, app).await
}

async fn find_group(db: &mut PgConnection, settings: &Settings) -> Result<GroupId> {
    let group =
        sqlx::query_scalar!("SELECT id FROM groups WHERE folded = $1", settings.group).fetch_optional(db).await?;
    group.ok_or_else(|| Error::invalid("group", "No group has this name. Make the group first."))
}

/// Grants and requests are for one account of one group, and must not follow the share elsewhere.
async fn require_free_to_move(db: &mut PgConnection, share: &Share, group: GroupId, new: &Settings) -> Result<()> {
    let moves = [
        ("cluster", new.cluster != share.cluster),
        ("account", new.account != share.account),
        ("group", group != share.group_id),
    ];
    let Some((field, _)) = moves.into_iter().find(|(_, moves)| *moves) else { return Ok(()) };
    let ties = sqlx::query!(
        r#"SELECT EXISTS (SELECT FROM grants WHERE share_id = $1 AND settled_at IS NULL) OR EXISTS (SELECT FROM requests
                          WHERE share_id = $1 AND state IN ('awaiting_supervisor', 'awaiting_admin', 'changes_requested')) AS "busy!",
                  EXISTS (SELECT FROM shares WHERE parent_id = $1) AS "has_children!""#,
        share.id.0,
    );
    match ties.fetch_one(db).await? {
        ties if ties.busy => Err(Error::invalid(
            field,
            "This cannot change while the share has live grants or open requests. End or decide them first.",
        )),
        ties if ties.has_children && field == "cluster" => {
            Err(Error::invalid(field, "Other shares are nested in this one. Move them out first."))
        }
        _ => Ok(()),
    }
}

async fn store(
    db: &mut PgConnection,
    app: &App,
    actor: &Actor,
    id: ShareId,
    group: GroupId,
    settings: &Settings,
) -> Result<()> {
    let ancestors = sqlx::query_scalar!(
        r#"WITH RECURSIVE up AS (SELECT id, parent_id, 0 AS depth FROM shares WHERE name = $1 AND cluster = $2
                                 UNION ALL SELECT s.id, s.parent_id, depth + 1 FROM shares s JOIN up ON s.id = up.parent_id)
           SELECT id AS "id!: ShareId" FROM up ORDER BY depth"#,
        settings.parent.as_deref(),
        &*settings.cluster,
    );
    let ancestors = ancestors.fetch_all(&mut *db).await?;
    if ancestors.contains(&id) {
        return Err(Error::invalid("parent", "A share cannot be nested in itself or in one of its own children."));
    }
    if settings.parent.is_some() && ancestors.is_empty() {
        return Err(Error::invalid("parent", format!("No share on {} has this name.", settings.cluster)));
    }
    sqlx::query!(
        "UPDATE shares SET name = $2, cluster = $3, group_id = $4, account = $5, parent_id = $6, priority_factor = $7,
                entitlement = $8, ceiling = $9, per_member = $10, open_to_managers = $11 WHERE id = $1",
        id.0,
        &*settings.name,
        &*settings.cluster,
        group.0,
        &*settings.account,
        ancestors.first() as _,
        settings.priority_factor,
        Json(&settings.entitlement) as _,
        Json(&settings.ceiling) as _,
        Json(&settings.per_member) as _,
        settings.open_to_managers,
    )
    .execute(&mut *db)
    .await?;

    // The scheduler counts an account with no priority as 0, so a child at 0.2 would outrank its parent.
    let anchored = sqlx::query_scalar!(
        "WITH RECURSIVE ranked AS (SELECT id, parent_id FROM shares WHERE priority_factor IS NOT NULL
                                   UNION SELECT s.id, s.parent_id FROM shares s JOIN ranked ON s.id = ranked.parent_id)
         UPDATE shares SET priority_factor = 1 WHERE id = $1 AND priority_factor IS NULL AND id IN (SELECT id FROM ranked) RETURNING name",
        ancestors.last().unwrap_or(&id).0,
    );
    if let Some(top) = anchored.fetch_optional(&mut *db).await? {
        let summary = format!("set the priority factor of {top} to 1, as a share nested in it has one");
        Entry::change(actor, summary).write(db, app.now()).await?;
    }
    Ok(())
}
