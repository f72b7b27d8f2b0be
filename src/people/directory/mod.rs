//! People whom a directory vouches for. They are known by its issuer and subject, and get an account on first signing in.

pub mod ldap;
mod mapping;
pub mod oidc;

use sqlx::PgConnection;
use sqlx::types::Json;

use super::secrets::{self, SecretKind};
use super::users::{self, NewUser, User, UserInput};
use crate::access::Actor;
use crate::app::App;
use crate::audit::Entry;
use crate::config::Mapping;
use crate::error::{Error, Result};
use crate::grants;
use crate::values::{Name, UserId};

const WAYS_IN: [SecretKind; 3] = [SecretKind::Session, SecretKind::ApiToken, SecretKind::Feed];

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
    let is_allowed = settings.allowed_groups.is_empty()
        || settings.allowed_groups.iter().any(|group| is_in(&identity.groups, group));
    let not_allowed = || refusal("You are in none of the groups that may use this portal.");
    let known = known(&mut *app.db.acquire().await?, identity).await?;
    let (login, before) = match known {
        Some(known) => known,
        None if is_allowed => link(app, identity).await?,
        None => return Err(not_allowed()),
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
    let now =
        settings.mappings.iter().filter(|one| is_allowed && is_in(&identity.groups, &one.from)).cloned().collect();
    let mapped = Json(mapping::follow(app, &user, before, now).await?);
    sqlx::query!(
        "UPDATE identities SET mapped = $3 WHERE issuer = $1 AND subject = $2",
        identity.issuer,
        identity.subject,
        mapped as _
    )
    .execute(&app.db)
    .await?;
    if !is_allowed {
        secrets::revoke_all(&mut *app.db.acquire().await?, user.id, &WAYS_IN).await?;
        return Err(not_allowed());
    }
    Ok(user.id)
}

/// Their login, and the mappings that have given them a role.
async fn known(db: &mut PgConnection, identity: &Identity) -> Result<Option<(Name, Vec<Mapping>)>> {
    let known = sqlx::query!(
        r#"SELECT u.login, i.mapped AS "mapped: Json<Vec<Mapping>>" FROM identities i JOIN users u ON u.id = i.user_id WHERE issuer = $1 AND subject = $2"#,
        identity.issuer,
        identity.subject
    );
    Ok(known.fetch_optional(db).await?.map(|row| (row.login, row.mapped.0)))
}

/// Ties the identity to the account that has its cluster login, or to a new one. An address alone never finds an account.
async fn link(app: &App, identity: &Identity) -> Result<(Name, Vec<Mapping>)> {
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
        Some(holder) => take_over(&mut tx, app, &holder.login, identity).await?,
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
        "WITH marked AS (UPDATE users SET is_directory_only = true WHERE id = $3)
         INSERT INTO identities (issuer, subject, user_id) VALUES ($1, $2, $3)",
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

/// An account with a password, or one with rights that awaits its password, may be someone else's of the same name.
async fn take_over(db: &mut PgConnection, app: &App, login: &str, identity: &Identity) -> Result<User> {
    let user = users::find(db, login).await?;
    let has_rights = sqlx::query_scalar!(
        r#"SELECT NOT is_directory_only AND (site_role <> 'user' OR EXISTS (SELECT FROM group_members WHERE user_id = $1 AND role <> 'member')) AS "has!"
           FROM users WHERE id = $1"#,
        user.id.0
    );
    let is_claimed = user.has_password || app.config.sign_in.local_passwords && has_rights.fetch_one(&mut *db).await?;
    let is_theirs = identity.is_email_verified
        && identity.email.as_ref().is_some_and(|email| email.eq_ignore_ascii_case(&user.email));
    if is_claimed && !is_theirs {
        return Err(refusal(&format!(
            "The login {} has an account here, with an address that the directory does not confirm.",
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
    secrets::revoke_all(&mut tx, user.id, &WAYS_IN).await?;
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
