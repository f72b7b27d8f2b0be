//! The part of a cluster that decides what one account should hold.

use sqlx::PgConnection;

use super::seen;
use super::standing::{self, Only, StandingShare};
use crate::error::Result;
use crate::scheduler::Accounts;
use crate::values::{Carrier, Name, ShareId, Time};

/// The account's people are its only ones.
pub struct Vicinity {
    pub shares: Vec<StandingShare>,
    pub seen: Accounts,
}

impl Vicinity {
    /// Other shares matter for their place in the tree, for a priority factor further down, and for the people and the
    /// QOS that they have in common with this account.
    pub async fn load(db: &mut PgConnection, cluster: &str, account: &Name, now: Time) -> Result<Self> {
        let near = sqlx::query!(
            r#"WITH RECURSIVE
               own AS (SELECT id, parent_id FROM shares WHERE cluster = $1 AND account = $2),
               seats AS (SELECT seat.* FROM seen_carriers, jsonb_each(members) seat (login, seats) WHERE cluster = $1 AND carrier = $2),
               people AS (SELECT ARRAY(SELECT login FROM seats UNION SELECT (SELECT cluster_login FROM users WHERE id = user_id)
                                       FROM share_members WHERE share_id = ANY(ARRAY(SELECT id FROM own))) AS logins),
               below AS (SELECT id, true AS matters FROM own
                         UNION SELECT s.* FROM below b, LATERAL (SELECT id, priority_factor IS NOT NULL FROM shares WHERE parent_id = b.id OFFSET 0) s),
               near (id) AS (
                   SELECT id FROM below WHERE matters
                   UNION SELECT share_id FROM share_members
                         WHERE user_id = ANY(ARRAY(SELECT id FROM users WHERE cluster_login = ANY((TABLE people)::text[])))
                   UNION SELECT (SELECT id FROM shares WHERE cluster = $1 AND carrier = 'qos ' || (seat ->> 'qos'))
                         FROM seats, jsonb_array_elements(seats.seats) seat
                   UNION SELECT (SELECT parent_id FROM shares WHERE id = near.id) FROM near)
               SELECT logins AS "logins!: Vec<Name>", ARRAY(SELECT id FROM near WHERE id IS NOT NULL) AS "shares!: Vec<ShareId>",
                      ARRAY(SELECT carrier FROM (SELECT * FROM seen_carriers WHERE members ?| logins OFFSET 0) s WHERE cluster = $1) AS "seated_in!"
               FROM people"#,
            cluster,
            &**account,
        );
        let near = near.fetch_one(&mut *db).await?;
        let shares =
            standing::load(db, cluster, Some(Only { shares: &near.shares, logins: &near.logins }), now).await?;
        let carriers = shares.iter().flat_map(|share| {
            [share.account.to_string()].into_iter().chain(share.qos.as_deref().map(Carrier::qos_key))
        });
        let keys: Vec<String> = carriers.chain(near.seated_in).chain([Name::root().to_string()]).collect();
        let people = seen::people(&mut *db, cluster, &near.logins).await?;
        Ok(Self { shares, seen: Accounts { people, ..seen::carriers(db, cluster, &keys, Some(&near.logins)).await? } })
    }
}
