//! The roster: people, their groups and their shares, as a table that goes in and out.

mod import;
mod rows;
mod table;

pub use import::{Outcome, import};
pub use rows::COLUMNS;
use sqlx::PgPool;

use crate::access::Actor;
use crate::error::Result;
use crate::values::{Listing, Name};

const PEOPLE_PER_PAGE: i64 = 2000;

/// The rows of the people after the login `cursor`: one for each of their shares, or else groups.
pub async fn page(db: &PgPool, actor: &Actor, cursor: &str) -> Result<Listing<[String; 6]>> {
    actor.require_reads_all()?;
    let rows = sqlx::query!(
        r#"SELECT u.login AS "login!: Name", u.name AS "name!", u.email AS "email!", g.name AS "group?", m.role::text, s.name AS "share?"
           FROM (SELECT * FROM users WHERE login > $1 ORDER BY login LIMIT $2) u
           LEFT JOIN group_members m ON m.user_id = u.id LEFT JOIN groups g ON g.id = m.group_id
           LEFT JOIN share_members sm ON (sm.group_id, sm.user_id) = (m.group_id, u.id) LEFT JOIN shares s ON s.id = sm.share_id
           ORDER BY u.login, g.folded, s.name"#,
        cursor,
        PEOPLE_PER_PAGE,
    );
    let rows = rows.fetch_all(db).await?.into_iter().map(|row| {
        let share = row.share.map(|share| share.to_string());
        [
            row.login.to_string(),
            row.name,
            row.email,
            row.group.unwrap_or_default(),
            row.role.unwrap_or_default(),
            share.unwrap_or_default(),
        ]
    });
    let items: Vec<_> = rows.collect();
    Ok(Listing { next: items.last().map(|row| row[0].clone()), items })
}
