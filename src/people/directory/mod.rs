//! People whom a directory vouches for. They are known by its issuer and subject, and get an account on first signing in.

pub mod ldap;
mod mapping;
pub mod oidc;

use sqlx::PgConnection;

use super::secrets::{self, SecretKind};
use super::users::{self, NewUser, User, UserInput};
use crate::access::Actor;
use crate::app::App;
use crate::audit::Entry;
use crate::error::{Error, Result};
use crate::grants;
use crate::values::{Name, UserId};

#[derive(Debug)]
pub struct Identity {
    pub issuer: String,
    pub subject: String,
    /// From the directory's record, never as it was typed.
    pub login: Option<String>,
    pub name: Option<String>,
    pub email: Option<String>,
    pub is_email_verified: bool,
    pub groups: Vec<String>,
}

fn refusal(why: &str) -> Error {
    Error::invalid("", format!("{why} Ask a site admin."))
}

fn is_in(groups: &[String], group: &str) -> bool {
    groups.iter().any(|own| own.to_lowercase() == group.to_lowercase())
}

/// Gives the account, brought up to date with the directory.
pub async fn admit(app: &App, identity: &Identity) -> Result<UserId> {
    let settings = &app.config.sign_in;
    if !settings.allowed_groups.is_empty()
        && !settings.allowed_groups.iter().any(|group| is_in(&identity.groups, group))
    {
        return Err(refusal("You are in none of the groups that may use this portal."));
    }
    let (login, before) = match known(&mut *app.db.acquire().await?, identity).await? {
        Some(known) => known,
        None => link(app, identity).await?,
    };
    let (console, user) = (&Actor::console(app.zone()), users::find(&mut *app.db.acquire().await?, &login).await?);
    if !user.active {
        return Err(refusal("Your account here is deactivated."));
    }
    let name =
        identity.name.as_deref().and_then(|name| crate::values::text::line(name, "").ok()).unwrap_or(user.name.clone());
    let is_usable = |email: &String| identity.is_email_verified && email.parse::<lettre::Address>().is_ok();
    let email = identity.email.clone().filter(is_usable).unwrap_or(user.email.clone());
    if (&name, &email) != (&user.name, &user.email) {
        users::update(app, console, &login, |old| Ok(UserInput { name: Some(name), email: Some(email), ..old }))
            .await?;
    }
    let now: Vec<String> =
        settings.mappings.iter().map(|one| one.from.clone()).filter(|from| is_in(&identity.groups, from)).collect();
    mapping::follow(app, &user, &before, &now).await?;
    sqlx::query!(
        "UPDATE identities SET groups = $3 WHERE issuer = $1 AND subject = $2",
        identity.issuer,
        identity.subject,
        &now
    )
    .execute(&app.db)
    .await?;
    Ok(user.id)
}

/// Their login, and the mapped groups that they were in when they last signed in.
async fn known(db: &mut PgConnection, identity: &Identity) -> Result<Option<(Name, Vec<String>)>> {
    let known = sqlx::query!(
        "SELECT u.login, i.groups FROM identities i JOIN users u ON u.id = i.user_id WHERE issuer = $1 AND subject = $2",
        identity.issuer,
        identity.subject
    );
    Ok(known.fetch_optional(db).await?.map(|row| (row.login, row.groups)))
}

/// Ties the identity to the account that has its cluster login, or to a new one. An address alone never finds an account.
async fn link(app: &App, identity: &Identity) -> Result<(Name, Vec<String>)> {
    // Folding another spelling could give someone another person's Unix login.
    let login =
        identity.login.as_deref().and_then(|login| Name::identifier(login).ok().filter(|name| **name == *login));
    let login = login.ok_or_else(|| refusal("The directory gives no login for you that Berth can use."))?;
    let (mut tx, console) = (grants::change_members(app).await?, &Actor::console(app.zone()));
    if let Some(known) = known(&mut tx, identity).await? {
        return Ok(known);
    }
    let holder = sqlx::query!(
        r#"SELECT login, EXISTS (SELECT FROM identities WHERE user_id = u.id AND issuer = $2) AS "is_linked!" FROM users u WHERE cluster_login = $1"#,
        &*login,
        identity.issuer
    );
    let user = match holder.fetch_optional(&mut *tx).await? {
        Some(holder) if holder.is_linked => {
            return Err(refusal(&format!("The login {login} belongs to another identity here.")));
        }
        Some(holder) => take_over(&mut tx, &holder.login, identity).await?,
        None => {
            let input =
                UserInput { login: Some(login.to_string()), email: identity.email.clone(), ..UserInput::default() };
            let unusable = |error| match error {
                Error::Invalid(problems) => {
                    refusal(&format!("Berth cannot make an account from the directory's record: {problems}"))
                }
                error => error,
            };
            async { NewUser::check(input, None).await?.insert(&mut tx, app, console).await }.await.map_err(unusable)?;
            users::find(&mut tx, &login).await?
        }
    };
    sqlx::query!(
        "INSERT INTO identities (issuer, subject, user_id) VALUES ($1, $2, $3)",
        identity.issuer,
        identity.subject,
        user.id.0
    )
    .execute(&mut *tx)
    .await?;
    let entry = Entry::change(console, format!("linked {} to the directory", user.login));
    entry.note(format!("{} at {}", identity.subject, identity.issuer)).write(&mut tx, app.now()).await?;
    tx.commit().await?;
    Ok((user.login, Vec::new()))
}

/// An account with a password has an owner already, who may be someone else of the same name.
async fn take_over(db: &mut PgConnection, login: &str, identity: &Identity) -> Result<User> {
    let user = users::find(db, login).await?;
    let is_theirs = identity.is_email_verified
        && identity.email.as_ref().is_some_and(|email| email.eq_ignore_ascii_case(&user.email));
    if user.has_password && !is_theirs {
        return Err(refusal(&format!(
            "The login {} has an account here with a password and another address.",
            user.cluster_login
        )));
    }
    // From now on only the directory lets them in, so that it can also shut them out.
    sqlx::query!("UPDATE users SET password_hash = NULL WHERE id = $1", user.id.0).execute(&mut *db).await?;
    secrets::revoke_all(db, user.id, &[SecretKind::PasswordLink]).await?;
    Ok(user)
}

/// The next person to sign in with this cluster login gets the account. Its sign-ins and tokens end.
pub async fn unlink(app: &App, actor: &Actor, login: &str) -> Result<()> {
    actor.require_admin()?;
    let mut tx = app.db.begin().await?;
    let user = users::find(&mut tx, login).await?;
    if sqlx::query!("DELETE FROM identities WHERE user_id = $1", user.id.0).execute(&mut *tx).await?.rows_affected()
        == 0
    {
        return Err(Error::conflict("This account is not linked to a directory."));
    }
    secrets::revoke_all(&mut tx, user.id, &[SecretKind::Session, SecretKind::ApiToken, SecretKind::Feed]).await?;
    Entry::change(actor, format!("unlinked {} from the directory", user.login)).write(&mut tx, app.now()).await?;
    Ok(tx.commit().await?)
}

/// The cause goes to the log, as it can name the site's servers and accounts.
fn unreachable(error: anyhow::Error) -> Error {
    tracing::error!("sign-on failed: {error:#}");
    Error::invalid(
        "",
        "Berth could not check this with the sign-on service, and has logged why. Try again in a moment.",
    )
}
