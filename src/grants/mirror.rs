//! For accounts whose members another tool writes: the shares follow the scheduler.

use itertools::Itertools;

use super::membership::{change_members, commit_members};
use crate::app::App;
use crate::audit::{Entry, EntryKind};
use crate::error::Result;
use crate::values::text::list;

/// Only people whom Berth knows can be members. Call it after storing the snapshot.
/// A directory that is down answers that it has no such group or person, so nobody leaves on that word.
pub async fn follow_scheduler(app: &App, cluster: &str) -> Result<()> {
    let differences = || {
        sqlx::query!(
            r#"WITH seen AS (
                   SELECT s.id AS share_id, u.id AS user_id FROM shares s
                   JOIN seen_carriers a ON (a.cluster, a.carrier) = (s.cluster, s.account), jsonb_each(a.members) seat
                   JOIN users u ON u.cluster_login = seat.key
                   WHERE s.cluster = $1 AND s.members_from_scheduler AND s.qos IS NOT DISTINCT FROM (
                       SELECT qos FROM shares WHERE cluster = $1 AND account = s.account AND qos = seat.value -> 0 ->> 'qos')),
               known AS (SELECT m.share_id, m.user_id FROM share_members m JOIN shares s ON s.id = m.share_id
                         WHERE s.cluster = $1 AND s.members_from_scheduler),
               answered AS (SELECT known.* FROM known JOIN shares s ON s.id = share_id JOIN users u ON u.id = user_id
                            JOIN seen_carriers a ON (a.cluster, a.carrier) = (s.cluster, s.account)
                            JOIN seen_people p ON (p.cluster, p.login) = (s.cluster, u.cluster_login))
               SELECT share_id AS "share_id!", user_id AS "user_id!", known.user_id IS NULL AS "joins!",
                      (SELECT name FROM shares WHERE id = share_id) AS "share!: String", (SELECT login FROM users WHERE id = user_id) AS "login!: String"
               FROM seen FULL JOIN known USING (share_id, user_id) 
               WHERE known.user_id IS NULL OR seen.user_id IS NULL AND ($2 OR (share_id, user_id) IN (TABLE answered)) ORDER BY 1, 3, 5"#,
            cluster,
            app.abilities(cluster).keeps_accounts,
        )
    };
    if differences().fetch_optional(&app.db).await?.is_none() {
        return Ok(());
    }
    let mut tx = change_members(app).await?;
    let changes = differences().fetch_all(&mut *tx).await?;
    for rows in changes.chunk_by(|a, b| (a.share_id, a.joins) == (b.share_id, b.joins)) {
        let (first, users) = (&rows[0], rows.iter().map(|row| row.user_id).collect_vec());
        let change = match first.joins {
            true => sqlx::query!(
                "WITH grouped AS (INSERT INTO group_members SELECT group_id, unnest($2::bigint[]), 'member' FROM shares WHERE id = $1 ON CONFLICT DO NOTHING)
                 INSERT INTO share_members SELECT id, group_id, unnest($2::bigint[]) FROM shares WHERE id = $1",
                first.share_id,
                &users,
            ),
            // Whoever was in the group only for this share leaves the group too.
            false => sqlx::query!(
                "WITH gone AS (DELETE FROM share_members WHERE share_id = $1 AND user_id = ANY($2) RETURNING group_id, user_id)
                 DELETE FROM group_members g USING gone WHERE (g.group_id, g.user_id) = (gone.group_id, gone.user_id) AND role = 'member'
                 AND NOT EXISTS (SELECT FROM share_members WHERE (group_id, user_id) = (g.group_id, g.user_id) AND share_id <> $1)",
                first.share_id,
                &users,
            ),
        };
        change.execute(&mut *tx).await?;
        let summary = format!(
            "saw members {} the share {} on the scheduler",
            if first.joins { "join" } else { "leave" },
            first.share
        );
        Entry::new(EntryKind::Change, summary)
            .note(list(rows.iter().map(|row| &row.login)))
            .write(&mut tx, app.now())
            .await?;
    }
    commit_members(tx, app).await
}
