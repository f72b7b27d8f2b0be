//! API tokens. A token acts as its holder, with the roles that they have at the time of each call, until it expires.

use chrono::TimeDelta;
use serde::{Deserialize, Serialize};

use super::secrets::{self, SecretKind};
use super::users;
use crate::access::{Actor, require};
use crate::app::App;
use crate::audit::Entry;
use crate::error::{Error, Result};
use crate::values::{Problems, Time, Typed, text, time};

pub const USUAL_DAYS: u64 = 90;
const MOST_DAYS: u64 = 5 * 366;

#[derive(Serialize)]
pub struct Token {
    pub id: i64,
    pub label: String,
    pub created_at: Time,
    pub expires_at: Time,
    pub read_only: bool,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct TokenInput {
    pub label: String,
    pub days: Option<Typed>,
    pub read_only: bool,
}

/// Gives the token itself, which cannot be shown again.
pub async fn create(app: &App, actor: &Actor, login: &str, input: &TokenInput) -> Result<String> {
    require(actor.user_id().is_none() || actor.login == login, "You can make tokens only for yourself.")?;
    let mut problems = Problems::default();
    let label = problems.check("label", text::line(&input.label, "Say what the token is for, like “laptop”."));
    let days =
        input.days.as_ref().map_or(Ok(USUAL_DAYS), Typed::count).ok().filter(|days| (1..=MOST_DAYS).contains(days));
    let days =
        problems.check("days", days.ok_or(format!("Enter a number of days from 1 to {}.", text::grouped(MOST_DAYS))));
    let (label, days) = problems.finish(label.zip(days))?;
    // Or whoever got hold of one could keep it alive for ever.
    let (now, own_end) = (app.now(), actor.token.map_or(time::NEVER, |own| own.expires_at));
    let lifetime = TimeDelta::days(days as i64).min(own_end - now);

    let mut tx = app.db.begin().await?;
    let user = users::find(&mut tx, login).await?;
    if !user.active {
        return Err(Error::conflict("This person is deactivated."));
    }
    let token = secrets::issue(&mut *tx, now, SecretKind::ApiToken, Some(user.id), &label, Some(lifetime)).await?;
    sqlx::query!("UPDATE secrets SET is_read_only = $2 WHERE hash = $1", secrets::hash(&token), input.read_only)
        .execute(&mut *tx)
        .await?;
    let summary = format!("made {} API token for {}", if input.read_only { "a read-only" } else { "an" }, user.login);
    Entry::change(actor, summary)
        .note(format!("{label}, until {}", time::show(now + lifetime, app.zone())))
        .write(&mut tx, now)
        .await?;
    tx.commit().await?;
    Ok(token)
}

pub async fn list(app: &App, actor: &Actor) -> Result<Vec<Token>> {
    let tokens = sqlx::query_as!(
        Token,
        r#"SELECT id, label, created_at, expires_at AS "expires_at!", is_read_only AS read_only FROM secrets
           WHERE user_id = $1 AND kind = 'api_token' AND expires_at > $2 ORDER BY id"#,
        actor.id.0,
        app.now(),
    );
    Ok(tokens.fetch_all(&app.db).await?)
}

pub async fn revoke(app: &App, actor: &Actor, id: i64) -> Result<()> {
    let mut tx = app.db.begin().await?;
    let label = secrets::revoke(&mut tx, actor.id, SecretKind::ApiToken, id).await?;
    Entry::change(actor, "revoked an API token").note(label).write(&mut tx, app.now()).await?;
    Ok(tx.commit().await?)
}
