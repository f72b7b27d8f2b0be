//! Signing in and out, and changing one's password.

use chrono::TimeDelta;
use sqlx::{PgConnection, PgExecutor};

use super::directory::{self, Identity, ldap};
use super::passwords;
use super::secrets::{self, SecretKind};
use crate::access::Actor;
use crate::app::App;
use crate::audit::{Entry, EntryKind};
use crate::error::{Error, Result};
use crate::values::{Name, UserId, time};

pub const SESSION_LIFETIME: TimeDelta = TimeDelta::days(14);
const FREE_ATTEMPTS: i32 = 5;
const WRONG: &str = "The login or the password is wrong.";

/// Gives the secret for the session cookie.
pub async fn sign_in(app: &App, login: &str, password: &str) -> Result<String> {
    let login = login.trim().to_lowercase();
    let mut user = authenticate(app, &login, password).await?;
    if let Some(settings) = app.config.sign_in.ldap.as_ref().filter(|_| user.is_none())
        && let Some(identity) = ldap::authenticate(settings, &login, password).await?
    {
        forget_attempts(&app.db, &login).await?;
        user = Some(directory::admit(app, &identity).await?);
    }
    let user = user.ok_or_else(|| Error::invalid("password", WRONG))?;
    start_session(&app.db, app, user).await
}

pub async fn by_directory(app: &App, identity: &Identity) -> Result<String> {
    start_session(&app.db, app, directory::admit(app, identity).await?).await
}

pub async fn start_session(db: impl PgExecutor<'_>, app: &App, user: UserId) -> Result<String> {
    secrets::issue(db, app.now(), SecretKind::Session, Some(user), "", Some(SESSION_LIFETIME)).await
}

async fn authenticate(app: &App, login: &str, password: &str) -> Result<Option<UserId>> {
    // Only these can be anyone's. LDAP would take other spellings for the same login, and each would get its own attempts.
    if Name::parse(login).is_err() {
        return Err(Error::invalid("password", WRONG));
    }
    let _place = passwords::place_in_line()?;
    count_attempt(app, login).await?;
    if !app.config.sign_in.local_passwords {
        return Ok(None);
    }
    let user = sqlx::query!("SELECT id, password_hash FROM users WHERE login = $1 AND active", login)
        .fetch_optional(&app.db)
        .await?;
    let (id, stored) = user.map_or((None, None), |user| (Some(user.id), user.password_hash));
    if !passwords::verify(password, stored).await? {
        return Ok(None);
    }
    forget_attempts(&app.db, login).await?;
    Ok(id)
}

/// Counted before the password is checked, so that parallel guesses count too. After the free attempts, each
/// further one waits 30 s, doubling to 16 minutes.
async fn count_attempt(app: &App, login: &str) -> Result<()> {
    let attempt = sqlx::query!(
        r#"WITH counted AS (
               INSERT INTO sign_in_attempts AS a VALUES ($1, 1, $2)
               ON CONFLICT (login_hash) DO UPDATE SET attempts = a.attempts + 1, last_at = $2
               WHERE a.attempts < $3 OR a.last_at + interval '30 s' * 2 ^ least(a.attempts - $3, 5) <= $2 RETURNING 1)
           SELECT EXISTS (SELECT FROM counted) AS "allowed!",
                  (SELECT last_at + interval '30 s' * 2 ^ least(attempts - $3, 5) FROM sign_in_attempts WHERE login_hash = $1) AS next_at"#,
        secrets::hash(login),
        app.now(),
        FREE_ATTEMPTS,
    );
    let attempt = attempt.fetch_one(&app.db).await?;
    if attempt.allowed {
        return Ok(());
    }
    let wait = time::show_length(attempt.next_at.map(|at| at - app.now()).unwrap_or_default() + TimeDelta::seconds(30));
    Err(Error::Throttled(format!(
        "Too many wrong passwords for this login. Try again in {wait}, or reset your password."
    )))
}

async fn forget_attempts(db: impl PgExecutor<'_>, login: &str) -> Result<()> {
    sqlx::query!("DELETE FROM sign_in_attempts WHERE login_hash = $1", secrets::hash(login)).execute(db).await?;
    Ok(())
}

pub async fn sign_out(app: &App, session: &str) -> Result<()> {
    sqlx::query!("DELETE FROM secrets WHERE hash = $1 AND kind = 'session'", secrets::hash(session))
        .execute(&app.db)
        .await?;
    Ok(())
}

pub async fn sign_out_everywhere(app: &App, actor: &Actor) -> Result<()> {
    let mut tx = app.db.begin().await?;
    secrets::revoke_all(&mut tx, actor.id, &[SecretKind::Session]).await?;
    Entry::change(actor, "signed out everywhere").write(&mut tx, app.now()).await?;
    Ok(tx.commit().await?)
}

/// Signs out everywhere else, and gives the secret of a new session.
pub async fn change_password(app: &App, actor: &Actor, current: &str, new: &str) -> Result<String> {
    let new = passwords::check(new).map_err(|message| Error::invalid("password", message))?;
    if authenticate(app, &actor.login, current).await?.is_none() {
        return Err(Error::invalid("current_password", "This is not your present password."));
    }
    let hash = passwords::hash(new).await?;
    let mut tx = app.db.begin().await?;
    let session = set_password(&mut tx, app, actor.id, &hash).await?;
    tx.commit().await?;
    Ok(session)
}

/// Whoever knew the old password, or held a link, is out. Gives the secret of a new session.
pub(super) async fn set_password(db: &mut PgConnection, app: &App, user: UserId, hash: &str) -> Result<String> {
    let login = sqlx::query_scalar!("UPDATE users SET password_hash = $2 WHERE id = $1 RETURNING login", user.0, hash);
    let login = login.fetch_one(&mut *db).await?;
    forget_attempts(&mut *db, &login).await?;
    secrets::revoke_all(db, user, &[SecretKind::Session, SecretKind::PasswordLink]).await?;
    Entry::new(EntryKind::Change, format!("stored a new password for {login}")).write(db, app.now()).await?;
    start_session(db, app, user).await
}
