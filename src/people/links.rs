//! One-time links: the first-run set-up, invitations and password resets. Opening one does not spend it.

use chrono::TimeDelta;
use sqlx::{PgConnection, PgExecutor};

use super::secrets::{self, SecretKind};
use super::users::{self, UserInput};
use super::{passwords, sign_in};
use crate::access::{Actor, SiteRole};
use crate::app::App;
use crate::audit::Entry;
use crate::error::{Error, Result};
use crate::notify::{self, Letter};
use crate::values::{Name, UserId};

const INVITATION_LIFETIME: TimeDelta = TimeDelta::days(7);
const RESET_LIFETIME: TimeDelta = TimeDelta::hours(2);
const SETUP_LIFETIME: TimeDelta = TimeDelta::days(1);
/// Keeps the reset form from being used to flood someone's mailbox.
const RESET_SPACING: TimeDelta = TimeDelta::minutes(2);

fn spent() -> Error {
    Error::forbidden("This link has been used or has expired.")
}

pub(super) fn require_local_passwords(app: &App) -> Result<()> {
    crate::access::require(
        app.config.sign_in.local_passwords,
        "This site has no passwords of its own. People sign in through its directory.",
    )
}

/// Makes a link and mails it. `inviter` is `None` for a reset. Gives the link's path.
pub(super) async fn send_password_link(
    db: &mut PgConnection,
    app: &App,
    user: UserId,
    login: &Name,
    inviter: Option<&Actor>,
) -> Result<String> {
    let site = &app.config.site.name;
    let (label, lifetime, subject, lead) = match inviter {
        Some(inviter) => {
            let lead = format!(
                "{} has given you an account at {site}, where you can ask for nodes, priority and higher limits.",
                inviter.name
            );
            ("invitation", INVITATION_LIFETIME, format!("Your account at {site}"), lead)
        }
        None => {
            let lead =
                "Someone asked for a link to choose your password. If that was not you, ignore this mail.".to_owned();
            ("reset", RESET_LIFETIME, format!("Choose a password at {site}"), lead)
        }
    };
    let secret =
        secrets::issue(&mut *db, app.now(), SecretKind::PasswordLink, Some(user), label, Some(lifetime)).await?;
    let letter = Letter {
        subject,
        lead,
        facts: vec![("Login".into(), login.to_string())],
        closing: format!("The link works once, within {}.", crate::values::time::show_length(lifetime)),
        link_label: "Choose a password".into(),
        link_path: format!("/password/{secret}"),
        link_is_secret: true,
        ..Letter::default()
    };
    notify::enqueue(db, app.now(), &[user], &letter).await?;
    Ok(letter.link_path)
}

pub async fn invite_again(app: &App, actor: &Actor, login: &str) -> Result<()> {
    actor.require_admin()?;
    let mut tx = app.db.begin().await?;
    let user = users::find(&mut tx, login).await?;
    if !user.active {
        return Err(Error::conflict("This person is deactivated. Activate them first."));
    }
    require_local_passwords(app)?;
    if user.is_linked {
        return Err(Error::conflict("They sign in through the directory, and have no password here."));
    }
    sqlx::query!("UPDATE users SET is_directory_only = false WHERE id = $1", user.id.0).execute(&mut *tx).await?;
    send_password_link(&mut tx, app, user.id, &user.login, Some(actor)).await?;
    Entry::change(actor, format!("sent {} a link to choose a password", user.login)).write(&mut tx, app.now()).await?;
    Ok(tx.commit().await?)
}

/// Answers the same whether or not anyone has this login or address.
pub async fn request_reset(app: &App, login_or_email: &str) -> Result<()> {
    require_local_passwords(app)?;
    let who = login_or_email.trim().to_lowercase();
    if who.is_empty() {
        return Err(Error::invalid("login", "Enter your login or your email address."));
    }
    let mut tx = app.db.begin().await?;
    let users = sqlx::query!(
        "SELECT id, login FROM users u WHERE active AND (login = $1 OR lower(email) IN ($1, lower($3))) AND NOT is_directory_only
           AND NOT EXISTS (SELECT FROM secrets WHERE user_id = u.id AND label = 'reset' AND kind = 'password_link' AND created_at > $2)",
        who,
        app.now() - RESET_SPACING,
        login_or_email.trim(),
    );
    for user in users.fetch_all(&mut *tx).await? {
        send_password_link(&mut tx, app, user.id, &user.login, None).await?;
    }
    Ok(tx.commit().await?)
}

/// The login that a password link is for.
pub async fn password_link_holder(app: &App, secret: &str) -> Result<String> {
    require_local_passwords(app)?;
    Ok(secrets::actor(app, SecretKind::PasswordLink, secret)
        .await
        .map_err(|error| if matches!(error, Error::Unauthenticated) { spent() } else { error })?
        .login)
}

/// Gives the secret of a new session.
pub async fn choose_password(app: &App, secret: &str, password: &str) -> Result<String> {
    password_link_holder(app, secret).await?;
    let hash =
        passwords::hash(passwords::check(password).map_err(|message| Error::invalid("password", message))?).await?;
    let mut tx = app.db.begin().await?;
    let user = spend(&mut tx, secret).await?.ok_or_else(spent)?;
    // Whoever knew the lost password could have made a token.
    secrets::revoke_all(&mut tx, user, &[SecretKind::ApiToken, SecretKind::Feed]).await?;
    let session = sign_in::set_password(&mut tx, app, user, &hash).await?;
    tx.commit().await?;
    Ok(session)
}

async fn spend(db: &mut PgConnection, secret: &str) -> Result<Option<UserId>> {
    let user = sqlx::query_scalar!(
        r#"DELETE FROM secrets WHERE hash = $1 RETURNING user_id AS "user: UserId""#,
        secrets::hash(secret)
    );
    user.fetch_optional(db).await?.ok_or_else(spent)
}

/// With no admin yet, the path of a link that makes the first one.
pub async fn offer_setup(app: &App) -> Result<Option<String>> {
    if users::admin_count(&app.db).await? > 0 {
        return Ok(None);
    }
    let secret = secrets::issue(&app.db, app.now(), SecretKind::SetupLink, None, "", Some(SETUP_LIFETIME)).await?;
    Ok(Some(format!("/setup/{secret}")))
}

pub async fn check_setup_link(app: &App, secret: &str) -> Result<()> {
    require_local_passwords(app)?;
    require_setup_open(&app.db, app, secret).await
}

async fn require_setup_open(db: impl PgExecutor<'_>, app: &App, secret: &str) -> Result<()> {
    let open = sqlx::query!(
        "SELECT FROM secrets WHERE hash = $1 AND kind = 'setup_link' AND expires_at > $2
           AND NOT EXISTS (SELECT FROM users WHERE site_role = 'admin' AND active)",
        secrets::hash(secret),
        app.now(),
    );
    open.fetch_optional(db).await?.map(drop).ok_or_else(spent)
}

/// Makes the first admin, and gives the secret of their session.
pub async fn finish_setup(app: &App, secret: &str, input: UserInput, password: &str) -> Result<String> {
    check_setup_link(app, secret).await?;
    let new = users::NewUser::check(UserInput { site_role: SiteRole::Admin, ..input }, Some(password)).await?;
    let mut tx = crate::grants::change_members(app).await?;
    require_setup_open(&mut *tx, app, secret).await?;
    spend(&mut tx, secret).await?;
    let user = new.insert(&mut tx, app, &Actor::console(app.zone())).await?;
    let session = sign_in::start_session(&mut *tx, app, user).await?;
    tx.commit().await?;
    Ok(session)
}
