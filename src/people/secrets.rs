//! Random secrets that stand for a person. Only their hashes are stored.

use chrono::TimeDelta;
use sha2::{Digest, Sha256};
use sqlx::{PgConnection, PgExecutor};

use crate::access::{Actor, Approver, Credential, GroupRole};
use crate::app::App;
use crate::error::{Error, Result};
use crate::values::{GroupId, Time, UserId};

#[derive(Clone, Copy, Debug, PartialEq, sqlx::Type)]
#[sqlx(type_name = "secret_kind", rename_all = "snake_case")]
pub enum SecretKind {
    Session,
    ApiToken,
    /// An invitation or a password reset.
    PasswordLink,
    SetupLink,
    /// A calendar feed's address.
    Feed,
}

pub fn random() -> String {
    hex::encode(rand::random::<[u8; 24]>())
}

pub(super) fn hash(secret: &str) -> Vec<u8> {
    Sha256::digest(secret).to_vec()
}

pub async fn issue(
    db: impl PgExecutor<'_>,
    now: Time,
    kind: SecretKind,
    user: Option<UserId>,
    label: &str,
    lifetime: Option<TimeDelta>,
) -> Result<String> {
    // The prefix lets secret scanners recognise a leaked token.
    let secret = format!("{}{}", if kind == SecretKind::ApiToken { "berth_" } else { "" }, random());
    sqlx::query!(
        "INSERT INTO secrets (hash, kind, user_id, label, created_at, expires_at) VALUES ($1, $2, $3, $4, $5, $6)",
        hash(&secret),
        kind as _,
        user as _,
        label,
        now,
        lifetime.map(|lifetime| now + lifetime),
    )
    .execute(db)
    .await?;
    Ok(secret)
}

/// Gives its label.
pub async fn revoke(db: &mut PgConnection, user: UserId, kind: SecretKind, id: i64) -> Result<String> {
    let label = sqlx::query_scalar!(
        "DELETE FROM secrets WHERE id = $1 AND user_id = $2 AND kind = $3 RETURNING label",
        id,
        user.0,
        kind as _
    );
    label.fetch_optional(db).await?.ok_or(Error::NotFound)
}

pub async fn id_and_label(db: &mut PgConnection, secret: &str) -> Result<(i64, String)> {
    let found = sqlx::query!("SELECT id, label FROM secrets WHERE hash = $1", hash(secret)).fetch_optional(db).await?;
    found.map(|row| (row.id, row.label)).ok_or(Error::NotFound)
}

pub(super) async fn revoke_all(db: &mut PgConnection, user: UserId, kinds: &[SecretKind]) -> Result<()> {
    sqlx::query!("DELETE FROM secrets WHERE user_id = $1 AND kind = ANY($2)", user.0, kinds as _).execute(db).await?;
    Ok(())
}

/// The person whom a session cookie or API token stands for, with their roles as they are now.
pub async fn actor(app: &App, kind: SecretKind, secret: &str) -> Result<Actor> {
    load_actor(app, kind, Some(hash(secret)), None).await
}

/// For work that Berth does on someone's behalf.
pub async fn actor_of(app: &App, user: UserId) -> Result<Actor> {
    load_actor(app, SecretKind::Session, None, Some(user)).await
}

async fn load_actor(app: &App, kind: SecretKind, hash: Option<Vec<u8>>, user: Option<UserId>) -> Result<Actor> {
    let user = sqlx::query!(
        r#"SELECT s.id AS "secret?", s.expires_at, s.is_read_only AS "is_read_only?", u.id AS "id!: UserId", u.login, u.name, u.site_role, u.time_zone, m.groups AS "groups: Vec<GroupId>", m.roles AS "roles: Vec<GroupRole>",
                  ARRAY(SELECT approver_id FROM stand_ins WHERE stand_in_id = u.id AND starts_at <= $3 AND $3 < ends_at AND u.site_role <> 'auditor') AS "away!"
           FROM (SELECT id, user_id, expires_at, is_read_only FROM secrets WHERE hash = $1 AND kind = $2 AND (expires_at IS NULL OR expires_at > $3)
                 UNION ALL SELECT NULL, $4, NULL, NULL WHERE $4::bigint IS NOT NULL) s JOIN users u ON u.id = s.user_id,
                LATERAL (SELECT array_agg(group_id) AS groups, array_agg(role) AS roles FROM group_members WHERE user_id = u.id) m
           WHERE u.active"#,
        hash,
        kind as _,
        app.now(),
        user as _,
    );
    let user = user.fetch_optional(&app.db).await?.ok_or(Error::Unauthenticated)?;
    let token = user.secret.zip(user.expires_at).filter(|_| kind == SecretKind::ApiToken);
    let token = token.map(|(id, expires_at)| Credential { id, expires_at, read_only: user.is_read_only == Some(true) });
    let groups = user.groups.into_iter().flatten().zip(user.roles.into_iter().flatten()).collect();
    let own =
        Approver { id: user.id, login: user.login.to_string(), name: user.name, site_role: user.site_role, groups };
    let mandates = super::approvers::mandates(app, &own, &user.away).await?;
    let Approver { id, login, name, site_role, groups } = own;
    Ok(Actor {
        id,
        login,
        name,
        site_role,
        groups,
        mandates,
        token,
        zone: user.time_zone.and_then(|zone| zone.parse().ok()).unwrap_or(app.zone()),
    })
}

pub async fn purge_expired(app: &App) -> Result<()> {
    sqlx::query!(
        "WITH attempts AS (DELETE FROM sign_in_attempts WHERE last_at < $2) DELETE FROM secrets WHERE expires_at < $1",
        app.now(),
        app.now() - TimeDelta::days(1),
    )
    .execute(&app.db)
    .await?;
    Ok(())
}
