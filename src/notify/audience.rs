//! Mail about a request: who gets it, and the frame that all of it shares.

use chrono_tz::Tz;
use sqlx::PgConnection;

use super::invitation::{self, Issued};
use super::{Letter, Sort, enqueue};
use crate::error::Result;
use crate::values::{RequestId, Terms, Time, UserId};

#[derive(Clone, Copy, PartialEq)]
pub enum Audience {
    /// Whoever filed it, owns it or is named in it.
    Requesters,
    /// The admins who are not requesters themselves.
    Admins,
    /// Everyone who has decided on it or commented.
    Participants,
}

#[derive(Default)]
pub struct Notice {
    /// Leads the subject: "Approved".
    pub headline: String,
    pub lead: String,
    pub quote: String,
    pub closing: String,
    /// Those who need not be told: they have just done it, or get another mail about it.
    pub except: Vec<UserId>,
    pub also: Vec<UserId>,
    pub invites: bool,
    pub sort: Sort,
}

pub async fn admins(db: &mut PgConnection) -> Result<Vec<UserId>> {
    Ok(sqlx::query_scalar!("SELECT id FROM users WHERE site_role = 'admin'").fetch_all(db).await?)
}

impl Notice {
    pub fn new(headline: &str, lead: impl Into<String>) -> Self {
        Self { headline: headline.into(), lead: lead.into(), ..Self::default() }
    }

    pub fn of_sort(self, sort: Sort) -> Self {
        Self { sort, ..self }
    }

    pub fn quoting(self, quote: &str) -> Self {
        Self { quote: quote.into(), ..self }
    }

    pub fn closing(self, closing: impl Into<String>) -> Self {
        Self { closing: closing.into(), ..self }
    }

    pub fn except(self, users: impl IntoIterator<Item = UserId>) -> Self {
        Self { except: users.into_iter().collect(), ..self }
    }

    /// A reservation's holders get it with an invitation that brings their calendars up to date.
    pub fn inviting_if(self, invites: bool) -> Self {
        Self { invites, ..self }
    }

    /// These get it whatever the audience.
    pub fn also(self, also: impl IntoIterator<Item = UserId>) -> Self {
        Self { also: also.into_iter().collect(), ..self }
    }

    /// Requesters are reached only as `Requesters`, so separate notices to them and to others never double up.
    pub async fn send(self, db: &mut PgConnection, now: Time, zone: Tz, id: RequestId, to: &[Audience]) -> Result<()> {
        let request = sqlx::query!(
            r#"SELECT r.title, r.terms AS "terms!", r.approved_terms,
(SELECT jsonb_build_object('starts_at', starts_at, 'ends_at', CASE WHEN ended_at > starts_at THEN ended_at ELSE ends_at END, 'ask', ask) FROM grants
WHERE request_id = r.id AND kind = 'reservation' AND r.state = 'approved') AS "booked: sqlx::types::Json<Terms>", coalesce(s.name, r.new_share) AS "share!", o.name AS owner,
                  ARRAY(SELECT id FROM users WHERE login IN (SELECT jsonb_array_elements_text(
                            coalesce(r.approved_terms, r.terms) #> '{ask,users}')))
                      || r.filed_by || r.owner_id || coalesce(r.amended_by, r.owner_id)
                        || ARRAY(SELECT owner_id FROM grants WHERE request_id = r.id) AS "requesters!: Vec<UserId>",
                      ARRAY(SELECT id FROM users WHERE $2 AND site_role = 'admin'
                            UNION SELECT approver_id FROM approvals WHERE $3 AND request_id = r.id AND office LIKE 'committee:%'
                        UNION SELECT u.id FROM audit a JOIN users u ON u.id = a.actor_id
                              WHERE $3 AND a.request_id = r.id AND (u.site_role <> 'user'
                                  OR EXISTS (SELECT FROM group_members WHERE group_id = r.group_id AND user_id = u.id))
                  ) AS "others!: Vec<UserId>"
               FROM requests r LEFT JOIN shares s ON s.id = r.share_id JOIN users o ON o.id = r.owner_id WHERE r.id = $1"#,
            id.0,
            to.contains(&Audience::Admins),
            to.contains(&Audience::Participants),
        )
        .fetch_one(&mut *db)
        .await?;
        let mut people = request.others;
        people.retain(|person| !request.requesters.contains(person));
        if to.contains(&Audience::Requesters) {
            people.extend(&request.requesters);
        }
        people.extend(self.also);
        people.retain(|person| !self.except.contains(person));

        let mut terms = request.approved_terms.unwrap_or(request.terms).0;
        // A reservation can have changed since it was approved.
        if let Some(booked) = request.booked {
            terms = Terms { links: terms.links, ..booked.0 };
        }
        let mut facts = vec![("Share".into(), request.share.to_string()), ("Owner".into(), request.owner)];
        facts.extend(terms.rows(zone));
        let letter = Letter {
            subject: format!("{}: {} for {} (#{id})", self.headline, request.title, request.share),
            lead: self.lead,
            quote: self.quote,
            facts,
            closing: self.closing,
            link_label: format!("Open request #{id}"),
            link_path: format!("/requests/{id}"),
            link_is_secret: false,
            sort: self.sort,
            thread: Some(id),
            invitation: None,
        };
        let issued = if self.invites { invitation::issue(db, id, now).await? } else { None };
        let Some(Issued { mut invitation, invited, dropped }) = issued else {
            return enqueue(db, now, &people, &letter).await;
        };
        let (told, untold): (Vec<_>, Vec<_>) = dropped.iter().partition(|person| people.contains(person));
        people.retain(|person| !invited.contains(person) && !dropped.contains(person));
        enqueue(db, now, &people, &letter).await?;
        enqueue(db, now, &invited, &Letter { invitation: Some(invitation.clone()), ..letter.clone() }).await?;

        invitation.is_cancelled = true;
        let letter = Letter { invitation: Some(invitation), ..letter };
        enqueue(db, now, &told, &letter).await?;
        let (subject, lead) =
            (format!("Taken off: reservation #{id}"), "You are no longer named in this reservation.".into());
        let (quote, facts, closing) = Default::default();
        enqueue(db, now, &untold, &Letter { subject, lead, quote, facts, closing, ..letter }).await
    }
}
