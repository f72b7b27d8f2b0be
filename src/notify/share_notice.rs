//! Mail about a share, to those who run its group.

use sqlx::PgConnection;

use super::{Letter, enqueue};
use crate::error::Result;
use crate::values::{Name, ShareId, Time, UserId};

pub struct ShareNotice {
    headline: String,
    lead: String,
    closing: String,
    to_members: bool,
}

impl ShareNotice {
    pub fn new(headline: &str, lead: &str, closing: &str) -> Self {
        Self { headline: headline.into(), lead: lead.into(), closing: closing.into(), to_members: false }
    }

    pub fn to_members(self) -> Self {
        Self { to_members: true, ..self }
    }

    /// Admins get it where nobody runs the group. Gives the share's name.
    pub async fn send(self, db: &mut PgConnection, now: Time, id: ShareId) -> Result<Name> {
        let share = sqlx::query!(
            r#"SELECT name, ARRAY(SELECT user_id FROM group_members JOIN users u ON u.id = user_id AND u.active
                                  WHERE group_id = s.group_id AND role <> 'member') AS "managers!: Vec<UserId>",
                      ARRAY(SELECT user_id FROM share_members WHERE $2 AND share_id = s.id) AS "members!: Vec<UserId>"
               FROM shares s WHERE id = $1"#,
            id.0,
            self.to_members,
        );
        let share = share.fetch_one(&mut *db).await?;
        let managers = if share.managers.is_empty() { super::admins(db).await? } else { share.managers };
        let letter = Letter {
            subject: format!("{}: the share {}", self.headline, share.name),
            lead: self.lead,
            closing: self.closing,
            link_label: format!("Open {}", share.name),
            link_path: format!("/shares/{}", share.name),
            ..Letter::default()
        };
        enqueue(db, now, &[managers, share.members].concat(), &letter).await?;
        Ok(share.name)
    }
}
