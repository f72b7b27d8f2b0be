//! User accounts.

use itertools::Itertools;
use serde::{Deserialize, Serialize};
use sqlx::{PgConnection, PgExecutor};

use super::secrets::{self, SecretKind};
use super::{links, passwords};
use crate::access::{Actor, SiteRole};
use crate::app::App;
use crate::audit::Entry;
use crate::error::{Error, Result};
use crate::grants;
use crate::values::text::{self, given};
use crate::values::{Listing, Name, PAGE_SIZE, Problems, UserId};

pub struct User {
    pub id: UserId,
    pub login: Name,
    pub cluster_login: Name,
    pub name: String,
    pub email: String,
    pub site_role: SiteRole,
    pub active: bool,
    pub has_password: bool,
    /// A directory lets them in, and no local password does.
    pub is_linked: bool,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct UserInput {
    pub login: Option<String>,
    pub email: Option<String>,
    /// The login, unless given.
    pub name: Option<String>,
    /// The login, unless given.
    pub cluster_login: Option<String>,
    pub site_role: SiteRole,
    pub active: bool,
}

impl Default for UserInput {
    fn default() -> Self {
        Self { login: None, email: None, name: None, cluster_login: None, site_role: SiteRole::User, active: true }
    }
}

impl User {
    pub fn to_input(&self) -> UserInput {
        UserInput {
            login: Some(self.login.to_string()),
            email: Some(self.email.clone()),
            name: Some(self.name.clone()),
            cluster_login: Some(self.cluster_login.to_string()),
            site_role: self.site_role,
            active: self.active,
        }
    }
}

/// Checked input.
pub(super) struct NewUser {
    login: Name,
    cluster_login: Name,
    name: String,
    email: String,
    site_role: SiteRole,
    active: bool,
    password_hash: Option<String>,
}

impl NewUser {
    pub async fn check(input: UserInput, password: Option<&str>) -> Result<Self> {
        let mut problems = Problems::default();
        let login = problems.check(
            "login",
            given(&input.login).map_or(Err("Enter a login: it cannot be empty.".into()), Name::identifier),
        );
        let name = given(&input.name).map(|name| problems.check("name", text::line(name, "Enter a name.")));
        let name = name.unwrap_or(login.as_ref().map(Name::to_string));
        let email = given(&input.email).and_then(|email| email.parse::<lettre::Address>().ok());
        let email =
            problems.check("email", email.ok_or_else(|| "Enter an email address, like name@example.edu.".into()));
        let cluster_login = given(&input.cluster_login)
            .map_or(login.clone(), |own| problems.check("cluster_login", Name::identifier(own)));
        if cluster_login == Some(Name::root()) {
            let field = if given(&input.cluster_login).is_some() { "cluster_login" } else { "login" };
            problems.add(field, "Berth never acts for root on a cluster. Use a person's own login.");
        }
        let password = password.and_then(|password| problems.check("password", passwords::check(password)));
        let (((login, cluster_login), name), email) = problems.finish(login.zip(cluster_login).zip(name).zip(email))?;
        let password_hash = match password {
            Some(password) => Some(passwords::hash(password).await?),
            None => None,
        };
        Ok(Self {
            login,
            cluster_login,
            name,
            email: email.to_string(),
            site_role: input.site_role,
            active: input.active,
            password_hash,
        })
    }

    fn folded(&self) -> String {
        format!("{} {} {} {}", self.login, self.cluster_login, self.name, self.email).to_lowercase()
    }

    pub async fn insert(&self, db: &mut PgConnection, app: &App, actor: &Actor) -> Result<UserId> {
        let id = sqlx::query_scalar!(
            "INSERT INTO users (login, cluster_login, name, email, folded, site_role, active, password_hash)
             VALUES ($1, $2, $3, $4, $5, $6, $7, $8) RETURNING id",
            &*self.login,
            &*self.cluster_login,
            self.name,
            self.email,
            self.folded(),
            self.site_role as _,
            self.active,
            self.password_hash,
        );
        let id = id.fetch_one(&mut *db).await?;
        let note = format!("{}, cluster login {}, {}", self.site_role.label(), self.cluster_login, self.email);
        Entry::change(actor, format!("added the user {}", self.login)).note(note).write(db, app.now()).await?;
        Ok(id)
    }
}

/// With no password, they are invited by mail to choose one, and the path of their link is given too.
pub async fn create(
    app: &App,
    actor: &Actor,
    input: UserInput,
    password: Option<&str>,
) -> Result<(User, Option<String>)> {
    actor.require_admin()?;
    if password.is_some() {
        links::require_local_passwords(app)?;
    }
    let new = NewUser::check(input, password).await?;
    let mut tx = app.db.begin().await?;
    let id = new.insert(&mut tx, app, actor).await?;
    let link = match password {
        Some(_) => None,
        None if !app.config.sign_in.local_passwords => None,
        None => Some(links::send_password_link(&mut tx, app, id, &new.login, Some(actor)).await?),
    };
    let user = find(&mut tx, &new.login).await?;
    tx.commit().await?;
    Ok((user, link))
}

/// Deactivating someone ends their sign-ins, tokens and grants, and takes them off the schedulers.
pub async fn update(
    app: &App,
    actor: &Actor,
    login: &str,
    change: impl FnOnce(UserInput) -> Result<UserInput>,
) -> Result<User> {
    actor.require_admin()?;
    let mut tx = grants::change_members(app).await?;
    let old = find(&mut tx, login).await?;
    let new = NewUser::check(change(old.to_input())?, None).await?;
    if new.login != old.login {
        return Err(Error::invalid(
            "login",
            "A portal login cannot change, because requests name it. The cluster login can.",
        ));
    }
    sqlx::query!(
        "UPDATE users SET cluster_login = $2, name = $3, email = $4, folded = $5, site_role = $6, active = $7 WHERE id = $1",
        old.id.0,
        &*new.cluster_login,
        new.name,
        new.email,
        new.folded(),
        new.site_role as _,
        new.active,
    )
    .execute(&mut *tx)
    .await?;
    if old.site_role == SiteRole::Admin && admin_count(&mut *tx).await? == 0 {
        return Err(Error::invalid("site_role", "This is the last admin. Make someone else an admin first."));
    }
    if !new.active {
        secrets::revoke_all(
            &mut tx,
            old.id,
            &[SecretKind::Session, SecretKind::ApiToken, SecretKind::PasswordLink, SecretKind::Feed],
        )
        .await?;
    } else if new.email != old.email {
        // A link that went to the wrong address must not stay good.
        secrets::revoke_all(&mut tx, old.id, &[SecretKind::PasswordLink]).await?;
    }
    let active = |active| if active { "yes" } else { "no" };
    let fields: [(&str, &str, &str); 5] = [
        ("Cluster login", &old.cluster_login, &new.cluster_login),
        ("Name", &old.name, &new.name),
        ("Email", &old.email, &new.email),
        ("Role", old.site_role.label(), new.site_role.label()),
        ("Active", active(old.active), active(new.active)),
    ];
    let changes = fields
        .iter()
        .filter(|(_, old, new)| old != new)
        .map(|(label, old, new)| format!("{label}: {old} → {new}"))
        .join("\n");
    if !changes.is_empty() {
        Entry::change(actor, format!("changed the user {}", old.login)).note(changes).write(&mut tx, app.now()).await?;
    }
    let user = find(&mut tx, login).await?;
    grants::commit_members(tx, app).await?;
    Ok(user)
}

pub async fn admin_count(db: impl PgExecutor<'_>) -> Result<i64> {
    Ok(sqlx::query_scalar!(r#"SELECT count(*) AS "count!" FROM users WHERE site_role = 'admin' AND active"#)
        .fetch_one(db)
        .await?)
}

pub(super) async fn find(db: &mut PgConnection, login: &str) -> Result<User> {
    let user = sqlx::query_as!(
        User,
        r#"SELECT id, login, cluster_login, name, email, site_role, active, password_hash IS NOT NULL AS "has_password!",
                  EXISTS (SELECT FROM identities WHERE user_id = users.id) AS "is_linked!"
           FROM users WHERE login = $1"#,
        login.trim().to_lowercase(),
    );
    user.fetch_optional(db).await?.ok_or(Error::NotFound)
}

pub async fn get(app: &App, actor: &Actor, login: &str) -> Result<User> {
    if !actor.reads_all() && !actor.login.eq_ignore_ascii_case(login) {
        return Err(Error::NotFound);
    }
    find(&mut *app.db.acquire().await?, login).await
}

/// By login, after `cursor`.
pub async fn list(app: &App, actor: &Actor, search: &str, cursor: &str) -> Result<Listing<User>> {
    actor.require_reads_all()?;
    let users = sqlx::query_as!(
        User,
        r#"SELECT id, login, cluster_login, name, email, site_role, active, password_hash IS NOT NULL AS "has_password!",
                  EXISTS (SELECT FROM identities WHERE user_id = users.id) AS "is_linked!"
           FROM users WHERE login > $1 AND strpos(folded, $2) > 0 ORDER BY login LIMIT $3"#,
        cursor,
        search.trim().to_lowercase(),
        PAGE_SIZE + 1,
    );
    Ok(Listing::new(users.fetch_all(&app.db).await?, |user| user.login.to_string()))
}
