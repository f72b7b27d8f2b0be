//! Making, changing and removing shares.

use serde::Serialize;
use sqlx::PgConnection;

use super::input::ShareInput;
use super::share::{self, Share};
use super::{members, storing};
use crate::access::{Actor, require};
use crate::app::App;
use crate::audit::Entry;
use crate::error::{Error, Result};
use crate::grants::preview::{Commands, Steps};
use crate::grants::{self, Hands};
use crate::values::Name;

/// Gives the share's name.
pub async fn create(app: &App, actor: &Actor, input: ShareInput) -> Result<Name> {
    let mut tx = grants::change_members(app).await?;
    let share = create_in(&mut tx, app, actor, input).await?;
    grants::commit_members(tx, app).await?;
    Ok(share.name)
}

/// `change` turns the share's present input into the new one. Gives its name, which may have changed.
pub async fn update(
    app: &App,
    actor: &Actor,
    name: &str,
    change: impl FnOnce(ShareInput) -> Result<ShareInput>,
) -> Result<Name> {
    let mut tx = grants::change_members(app).await?;
    let (share, _) = update_in(&mut tx, app, actor, name, change).await?;
    grants::commit_members(tx, app).await?;
    Ok(share.name)
}

/// What saving a share would do to its scheduler.
#[derive(Serialize)]
pub struct Effect {
    /// The share would take over an account or QOS that is there already.
    pub takes_over: bool,
    pub changes: Vec<String>,
    pub commands: Commands,
}

impl Effect {
    pub fn fingerprint(&self) -> String {
        crate::values::text::fingerprint(&self.changes.join("\n"))
    }
}

/// Saves nothing. With `editing`, `input` is for that share, whose members stay.
pub async fn preview(app: &App, actor: &Actor, editing: Option<&str>, input: ShareInput) -> Result<Effect> {
    actor.require_admin()?;
    let mut tx = grants::change_members(app).await?;
    let (share, is_new_carrier) = match editing {
        None => (create_in(&mut tx, app, actor, input).await?, true),
        Some(name) => {
            let old = share::find(&mut tx, actor, name).await?;
            let (new, _) =
                update_in(&mut tx, app, actor, name, |old| Ok(ShareInput { members: old.members, ..input })).await?;
            let has_moved = (&new.cluster, new.carrier()) != (&old.cluster, old.carrier());
            (new, has_moved)
        }
    };
    let (cluster, mut steps) = (app.find_cluster(&share.cluster)?, Steps::default());
    let changes = steps.share(&mut tx, app, cluster, &share.account).await?;
    let (facts, hands) = (grants::facts(&mut *tx, &share.cluster).await?, Hands::load(&mut *tx, cluster).await?);
    let commands = facts.map(|facts| steps.commands(cluster, &facts, hands)).unwrap_or_default();
    tx.rollback().await?;
    Ok(Effect { takes_over: is_new_carrier && share.seen.is_some(), changes, commands })
}

pub(super) async fn create_in(db: &mut PgConnection, app: &App, actor: &Actor, input: ShareInput) -> Result<Share> {
    actor.require_admin()?;
    let mut settings = input.settings(app, actor.zone)?;
    storing::store(db, app, None, &mut settings).await?;
    let entry = Entry::change(actor, format!("made the share {}", settings.name));
    entry.note(settings.in_words(app.zone())).write(db, app.now()).await?;
    let share = share::find(db, actor, &settings.name).await?;
    members::set(db, app, actor, &share, &input.members).await?;
    Ok(share)
}

/// Gives the share as it is now, and what has changed in its settings.
pub(super) async fn update_in(
    db: &mut PgConnection,
    app: &App,
    actor: &Actor,
    name: &str,
    change: impl FnOnce(ShareInput) -> Result<ShareInput>,
) -> Result<(Share, Vec<String>)> {
    let mut share = share::find(db, actor, name).await?;
    actor.require_manages(share.group_id)?;
    let before = share.to_input(&share::members(db, share.id).await?);
    let after = change(before.clone())?;
    let (old, mut new) = (before.settings(app, actor.zone).ok(), after.settings(app, actor.zone)?);

    let mut changes = Vec::new();
    if old.as_ref() != Some(&new) {
        require(actor.is_admin(), "Only a site admin sets a share's account, parent, limits or factor.")?;
        storing::store(db, app, Some(&share), &mut new).await?;
        changes = old.map_or_else(|| vec![new.in_words(app.zone())], |old| new.changes_from(&old, app.zone()));
        Entry::change(actor, format!("changed the share {}", share.name))
            .note(changes.join("\n"))
            .write(db, app.now())
            .await?;
        share = share::find(db, actor, &new.name).await?;
    }
    // A move to another group has dropped the members, and the loop brings back those that the scheduler keeps.
    if !(share.members_from_scheduler && after.members == before.members) {
        members::set(db, app, actor, &share, &after.members).await?;
    }
    Ok((share, changes))
}

/// Berth forgets the share. Its account and limits stay on the scheduler as they are.
pub async fn remove(app: &App, actor: &Actor, name: &str) -> Result<()> {
    let mut tx = grants::change_members(app).await?;
    let share = share::find(&mut tx, actor, name).await?;
    actor.require_admin()?;
    if share.member_count > 0 && !share.members_from_scheduler {
        return Err(Error::conflict("This share still has members. Take them out first."));
    }
    sqlx::query!("DELETE FROM shares WHERE id = $1", share.id.0).execute(&mut *tx).await?;
    Entry::change(actor, format!("removed the share {}", share.name)).write(&mut tx, app.now()).await?;
    grants::commit_members(tx, app).await
}
