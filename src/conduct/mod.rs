//! Each person's record of rule violations, and the restrictions that can follow. They and admins see it, and nobody else.

mod restrictions;

pub use restrictions::{Restriction, close_ended, lift, own_restriction, restrict};
use serde::Serialize;
use sqlx::PgConnection;

use crate::access::Actor;
use crate::app::App;
use crate::audit::Entry;
use crate::error::{Error, Result};
use crate::notify::{self, Letter};
use crate::people::users::{self, User};
use crate::values::{Listing, Name, PAGE_SIZE, Time, UserId, text};

/// Violations older than this prompt nothing.
const MEMORY: chrono::TimeDelta = chrono::TimeDelta::days(365);

#[derive(Serialize)]
pub struct Violation {
    pub id: i64,
    pub at: Time,
    pub by: String,
    pub note: String,
}

#[derive(Serialize)]
pub struct Record {
    #[serde(skip)]
    pub user: User,
    pub violations: Vec<Violation>,
    pub restrictions: Vec<Restriction>,
    /// Violations in the last year, since the last restriction began.
    pub recent: i64,
    pub prompts_restriction: bool,
    /// Their accounts, each with its cluster and whether the scheduler last showed them blocked in it.
    pub accounts: Vec<(String, String, bool)>,
}

#[derive(Serialize)]
pub struct Listed {
    pub login: Name,
    pub name: String,
    pub violations: i64,
    pub recent: i64,
    pub restricted_until: Option<Time>,
    pub prompts_restriction: bool,
}

/// Everyone with a record, or only `user`.
async fn tally(app: &App, user: Option<UserId>, cursor: &str) -> Result<Vec<Listed>> {
    Ok(sqlx::query_as!(
        Listed,
        r#"SELECT u.login, u.name, v.violations AS "violations!", v.recent AS "recent!", r.until AS restricted_until, v.recent >= $5 AND r.until IS NULL AS "prompts_restriction!"
           FROM (SELECT $1::bigint AS id UNION SELECT user_id FROM violations WHERE $1 IS NULL UNION SELECT user_id FROM restrictions WHERE $1 IS NULL) listed,
                LATERAL (SELECT * FROM users WHERE id = listed.id LIMIT 1) u,
                LATERAL (SELECT max(starts_at) AS last, max(ends_at) FILTER (WHERE ends_at > $3) AS until FROM restrictions WHERE user_id = u.id) r,
                LATERAL (SELECT count(*) AS violations, count(*) FILTER (WHERE at > greatest($4, r.last)) AS recent FROM violations WHERE user_id = u.id) v
           WHERE u.login > $2
           ORDER BY u.login LIMIT $6"#,
        user as _,
        cursor,
        app.now(),
        app.now() - MEMORY,
        i64::from(app.config.policy.restrict_after.get()),
        PAGE_SIZE + 1,
    )
    .fetch_all(&app.db)
    .await?)
}

pub async fn list(app: &App, actor: &Actor, cursor: &str) -> Result<Listing<Listed>> {
    actor.require_reads_all()?;
    Ok(Listing::new(tally(app, None, cursor).await?, |person| person.login.to_string()))
}

pub async fn record(app: &App, actor: &Actor, login: &str) -> Result<Record> {
    let user = users::get(app, actor, login).await?;
    let violations = sqlx::query_as!(
        Violation,
        r#"SELECT id, at, note, coalesce((SELECT name FROM users WHERE id = recorded_by), 'Berth') AS "by!" FROM violations WHERE user_id = $1 ORDER BY id DESC"#,
        user.id.0
    );
    let accounts = sqlx::query!(
        r#"SELECT cluster, carrier, NOT members -> $1 @> '[{"blocked": false}]' OR members -> $1 @> '[{"is_person_wide": true, "limits": {"jobs": 0}}]' AS "is_blocked!"
           FROM seen_carriers WHERE members ? $1 AND (carrier <> 'root' OR NOT members -> $1 -> 0 ? 'is_person_wide') ORDER BY 1, 2"#,
        &*user.cluster_login
    );
    let accounts =
        accounts.fetch_all(&app.db).await?.into_iter().map(|row| (row.cluster, row.carrier, row.is_blocked)).collect();
    let (recent, prompts_restriction) =
        tally(app, Some(user.id), "").await?.pop().map(|own| (own.recent, own.prompts_restriction)).unwrap_or_default();
    let (violations, restrictions) = (violations.fetch_all(&app.db).await?, restrictions::of(app, user.id).await?);
    Ok(Record { user, violations, restrictions, recent, prompts_restriction, accounts })
}

pub(crate) async fn note_violation(
    db: &mut PgConnection,
    app: &App,
    actor: &Actor,
    user: UserId,
    note: &str,
) -> Result<()> {
    let login = sqlx::query_scalar!(
        r#"INSERT INTO violations (user_id, at, recorded_by, note) VALUES ($1, $2, $3, $4) RETURNING (SELECT login FROM users WHERE id = $1) AS "login!""#,
        user.0,
        app.now(),
        actor.user_id() as _,
        note,
    );
    let login = login.fetch_one(&mut *db).await?;
    Entry::change(actor, format!("recorded a rule violation by {login}")).note(note).write(db, app.now()).await
}

fn letter(login: &str, subject: &str, lead: String, quote: &str) -> Letter {
    Letter {
        subject: subject.into(),
        lead,
        quote: quote.into(),
        link_label: "Open your record".into(),
        link_path: format!("/conduct/{login}"),
        ..Letter::default()
    }
}

pub async fn add_violation(app: &App, actor: &Actor, login: &str, note: &str) -> Result<()> {
    actor.require_admin()?;
    let user = users::get(app, actor, login).await?;
    let note = text::required(text::paragraphs(note), "Say which rule was broken, and how.")
        .map_err(|why| Error::invalid("note", why))?;
    let mut tx = app.db.begin().await?;
    note_violation(&mut tx, app, actor, user.id, &note).await?;
    let lead = format!(
        "{} has recorded that you broke a rule of the cluster. Repeated violations can lead to a restriction.",
        actor.name
    );
    notify::enqueue(
        &mut tx,
        app.now(),
        &[user.id],
        &letter(&user.login, "A rule violation is on your record", lead, &note),
    )
    .await?;
    Ok(tx.commit().await?)
}

/// For one recorded by mistake. The audit trail keeps it.
pub async fn strike_violation(app: &App, actor: &Actor, login: &str, id: i64) -> Result<()> {
    actor.require_admin()?;
    let (user, mut tx) = (users::get(app, actor, login).await?, app.db.begin().await?);
    let note =
        sqlx::query_scalar!("DELETE FROM violations WHERE id = $1 AND user_id = $2 RETURNING note", id, user.id.0);
    let note = note.fetch_optional(&mut *tx).await?.ok_or(Error::NotFound)?;
    Entry::change(actor, format!("struck a violation from the record of {}", user.login))
        .note(note)
        .write(&mut tx, app.now())
        .await?;
    Ok(tx.commit().await?)
}
