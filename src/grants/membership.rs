//! The lock on users, groups and shares, and what a change to them means for grants.

use sqlx::{PgConnection, PgTransaction};

use super::end;
use crate::app::App;
use crate::error::Result;

/// A transaction in which members and shares stay as they are, so that no grant is made for someone who is leaving.
pub async fn hold_members(app: &App) -> Result<PgTransaction<'static>> {
    Ok(app
        .db
        .begin_with("BEGIN; SELECT FROM pg_advisory_xact_lock_shared(hashtextextended('berth members', 0))")
        .await?)
}

/// A transaction that may change users, groups and shares. They run one at a time; end it with [`commit_members`].
pub async fn change_members(app: &App) -> Result<PgTransaction<'static>> {
    Ok(app.db.begin_with("BEGIN; SELECT FROM pg_advisory_xact_lock(hashtextextended('berth members', 0))").await?)
}

/// Ends each grant that has lost its holder or its share, and has the schedulers follow a change of members.
pub async fn follow_members(db: &mut PgConnection, app: &App) -> Result<()> {
    let orphaned = sqlx::query!(
        r#"SELECT request_id, coalesce(s.ends_at <= $1, false) AS "share_has_ended!" FROM grants g JOIN shares s ON s.id = g.share_id
           WHERE settled_at IS NULL AND ended_at IS NULL AND linked_to IS NULL AND kind <> 'allocation'
           AND (s.ends_at <= $1 OR NOT may_own(owner_id, share_id, ask) OR kind = 'reservation' AND NOT EXISTS (
               SELECT FROM jsonb_array_elements_text(ask -> 'users') named
               JOIN users u ON u.login = named AND u.active
               JOIN share_members m ON m.user_id = u.id AND m.share_id = g.share_id)) ORDER BY request_id"#,
        app.now(),
    );
    for grant in orphaned.fetch_all(&mut *db).await? {
        let why = if grant.share_has_ended { "Its share has ended." } else { "Its holder is no longer in the share." };
        end(db, app, grant.request_id, None, why).await?;
    }
    Ok(super::wake_all(db).await?)
}

/// Commits a transaction that [`change_members`] began.
pub async fn commit_members(mut tx: PgTransaction<'_>, app: &App) -> Result<()> {
    follow_members(&mut tx, app).await?;
    Ok(tx.commit().await?)
}
