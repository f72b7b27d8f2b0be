//! Checking a share's settings against the other shares, and storing them.

use chrono::SubsecRound;
use sqlx::PgConnection;
use sqlx::types::Json;

use super::input::Settings;
use super::{Share, upkeep};
use crate::app::App;
use crate::error::{Error, Result};
use crate::grants::Lane;
use crate::values::{GroupId, ShareId};

/// Makes a share, or with `old` changes that one. `new` gets what follows from its parent and from the date.
pub async fn store(db: &mut PgConnection, app: &App, old: Option<&Share>, new: &mut Settings) -> Result<()> {
    new.check_together(app)?;
    let group =
        sqlx::query_scalar!("SELECT id FROM groups WHERE folded = $1", new.group).fetch_optional(&mut *db).await?;
    let group = group.ok_or_else(|| Error::invalid("group", "No group has this name. Make the group first."))?;
    let parent = place_under_parent(db, old, new).await?;
    if let Some(old) = old {
        require_free_to_move(db, old, group, new).await?;
        if group != old.group_id {
            // A member belongs to the share's group, so the caller adds them again.
            sqlx::query!("DELETE FROM share_members WHERE share_id = $1", old.id.0).execute(&mut *db).await?;
        }
    }
    // Entering new numbers is checking them.
    let is_undated = old.map_or(new.entitlement_checked_on.is_none(), |old| {
        *old.entitlement != new.entitlement && old.entitlement_checked_on == new.entitlement_checked_on
    });
    if is_undated && !new.entitlement.is_empty() {
        new.entitlement_checked_on = Some(app.today());
    }

    let id = sqlx::query_scalar!(
        "INSERT INTO shares AS old (id, name, cluster, group_id, account, qos, parent_id, priority_factor, fair_share, entitlement,
             entitlement_checked_on, ceiling, per_member, budget, starts_at, ends_at, remind_at, open_to_managers, members_from_scheduler)
         OVERRIDING SYSTEM VALUE
         VALUES (coalesce($1, nextval('shares_id_seq')), $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16, $17, $18, $19)
         ON CONFLICT (id) DO UPDATE SET name = $2, cluster = $3, group_id = $4, account = $5, qos = $6, parent_id = $7, priority_factor = $8,
             fair_share = $9, entitlement = $10, entitlement_checked_on = $11, ceiling = $12, per_member = $13, budget = $14, starts_at = $15,
             ends_at = $16, open_to_managers = $18, members_from_scheduler = $19, adopting = false,
             remind_at = CASE WHEN old.ends_at = $16 THEN old.remind_at ELSE $17 END,
             entitlement_nudged = old.entitlement_nudged AND old.entitlement_checked_on IS NOT DISTINCT FROM $11
         RETURNING id",
        old.map(|old| old.id.0),
        &*new.name,
        &*new.cluster,
        group.0,
        &*new.account,
        new.qos.as_deref(),
        parent as _,
        new.priority_factor,
        new.fair_share.map(|weight| weight as i64),
        Json(&new.entitlement) as _,
        new.entitlement_checked_on,
        Json(&new.ceiling) as _,
        Json(&new.per_member) as _,
        Json(&new.budget) as _,
        new.starts_at,
        new.ends_at,
        &upkeep::reminders(app, new.ends_at, None),
        new.open_to_managers,
        new.members_from_scheduler,
    );
    let id = id.fetch_one(&mut *db).await?;

    // A budget counts from the share's start, or from now if it is given later.
    let counts_from =
        new.starts_at.filter(|start| old.is_none() || *start > app.now()).unwrap_or(app.now().trunc_subsecs(0));
    sqlx::query!(
        "WITH alike AS (UPDATE shares SET members_from_scheduler = $4 WHERE parent_id = $1 AND qos IS NOT NULL),
              gone AS (DELETE FROM budget_use WHERE share_id = $1 AND $2)
         INSERT INTO budget_use (share_id, settled_until) SELECT $1, $3 WHERE NOT $2 ON CONFLICT DO NOTHING",
        id.0,
        new.budget.is_empty(),
        counts_from,
        new.members_from_scheduler,
    )
    .execute(&mut *db)
    .await?;
    Ok(Lane::Budgets.wake(db, &new.cluster).await?)
}

async fn place_under_parent(db: &mut PgConnection, old: Option<&Share>, new: &mut Settings) -> Result<Option<ShareId>> {
    let Some(name) = &new.parent else { return Ok(None) };
    let parent = sqlx::query!(
        r#"WITH RECURSIVE up AS (SELECT id, parent_id FROM shares WHERE name = $1
                                 UNION ALL SELECT s.id, s.parent_id FROM shares s JOIN up ON s.id = up.parent_id)
           SELECT id, account, qos, members_from_scheduler, EXISTS (SELECT FROM up WHERE id = $3) AS "is_below!"
           FROM shares WHERE name = $1 AND cluster = $2"#,
        &**name,
        &*new.cluster,
        old.map(|old| old.id.0),
    );
    let refuse = |message: String| Error::invalid("parent", message);
    let parent = parent
        .fetch_optional(db)
        .await?
        .ok_or_else(|| refuse(format!("No share on {} has this name.", new.cluster)))?;
    if parent.is_below {
        return Err(refuse("A share cannot be nested in itself or in one of its own children.".into()));
    }
    if parent.qos.is_some() {
        return Err(refuse(format!("A QOS carries {name}, so nothing can be nested in it.")));
    }
    if new.qos.is_some() {
        (new.account, new.members_from_scheduler) = (parent.account, parent.members_from_scheduler);
    }
    Ok(Some(parent.id))
}

/// Grants and requests are for one carrier of one group, and must not follow the share elsewhere.
async fn require_free_to_move(db: &mut PgConnection, share: &Share, group: GroupId, new: &Settings) -> Result<()> {
    let moves = [
        ("cluster", new.cluster != share.cluster),
        ("qos", new.qos != share.qos),
        ("account", new.account != share.account),
        ("group", group != share.group_id),
    ];
    let Some((field, _)) = moves.into_iter().find(|(_, moves)| *moves) else { return Ok(()) };
    let ties = sqlx::query!(
        r#"SELECT EXISTS (SELECT FROM grants WHERE share_id = $1 AND settled_at IS NULL) OR EXISTS (SELECT FROM requests
                  WHERE share_id = $1 AND state IN ('awaiting_supervisor', 'awaiting_admin', 'changes_requested')) AS "busy!",
                  EXISTS (SELECT FROM shares WHERE parent_id = $1 AND ($2 OR $3 AND qos IS NOT NULL)) AS "has_children!""#,
        share.id.0,
        matches!(field, "cluster" | "qos"),
        field == "account",
    );
    match ties.fetch_one(db).await? {
        ties if ties.busy => Err(Error::invalid(
            field,
            "This cannot change while the share has live grants or open requests. End or decide them first.",
        )),
        ties if ties.has_children => {
            Err(Error::invalid(field, "Other shares are nested in this one. Move them out first."))
        }
        _ => Ok(()),
    }
}
