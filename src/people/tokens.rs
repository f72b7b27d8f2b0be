//! API tokens. A token acts as its holder, with the roles that they have at the time of each call.

use serde::Serialize;

use super::secrets::{self, SecretKind};
use super::users;
use crate::access::{Actor, require};
use crate::app::App;
use crate::audit::Entry;
use crate::error::{Error, Result};
use crate::values::{Time, text};

#[derive(Serialize)]
pub struct Token {
    pub id: i64,
    pub label: String,
    pub created_at: Time,
}

/// Gives the token itself, which cannot be shown again.
pub async fn create(app: &App, actor: &Actor, login: &str, label: &str) -> Result<String> {
    require(actor.user_id().is_none() || actor.login == login, "You can make tokens only for yourself.")?;
    let label = text::line(label, "Say what the token is for, like “laptop”.")
        .map_err(|message| Error::invalid("label", message))?;
    let mut tx = app.db.begin().await?;
    let user = users::find(&mut tx, login).await?;
    if !user.active {
        return Err(Error::conflict("This person is deactivated."));
    }
    let token = secrets::issue(&mut *tx, app.now(), SecretKind::ApiToken, Some(user.id), &label, None).await?;
    Entry::change(actor, format!("made an API token for {}", user.login)).note(label).write(&mut tx, app.now()).await?;
    tx.commit().await?;
    Ok(token)
}

pub async fn list(app: &App, actor: &Actor) -> Result<Vec<Token>> {
    let tokens = sqlx::query_as!(
        Token,
        "SELECT id, label, created_at FROM secrets WHERE user_id = $1 AND kind = 'api_token' ORDER BY id",
        actor.id.0
    );
    Ok(tokens.fetch_all(&app.db).await?)
}

pub async fn revoke(app: &App, actor: &Actor, id: i64) -> Result<()> {
    let mut tx = app.db.begin().await?;
    let label = secrets::revoke(&mut tx, actor.id, SecretKind::ApiToken, id).await?;
    Entry::change(actor, "revoked an API token").note(label).write(&mut tx, app.now()).await?;
    Ok(tx.commit().await?)
}
