//! What each person chooses for themselves: their time zone, and which mail they get.

use chrono::{TimeDelta, TimeZone};
use chrono_tz::Tz;
use serde::{Deserialize, Serialize};

use crate::access::Actor;
use crate::app::App;
use crate::error::{Error, Result};
use crate::values::text::given;
use crate::values::{Time, time};

const DIGEST_HOUR: u32 = 7;

#[derive(Clone, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Preferences {
    /// Unset, the site's.
    pub time_zone: Option<String>,
    /// Receipts, comments, and the steps before a decision.
    pub mail_progress: bool,
    /// One mail a day for all that waits for them, in place of one for each request.
    pub mail_digest: bool,
}

impl Default for Preferences {
    fn default() -> Self {
        Self { time_zone: None, mail_progress: true, mail_digest: false }
    }
}

/// The first morning after `now`.
pub fn next_digest(now: Time, zone: Tz) -> Time {
    let today = zone.from_utc_datetime(&now.naive_utc()).date_naive();
    let mornings = today.iter_days().take(3).filter_map(|day| time::nearest(day.and_hms_opt(DIGEST_HOUR, 0, 0)?, zone));
    mornings.filter(|morning| *morning > now).min().unwrap_or(now + TimeDelta::days(1))
}

pub async fn get(app: &App, actor: &Actor) -> Result<Preferences> {
    let own = sqlx::query_as!(
        Preferences,
        "SELECT time_zone, mail_progress, mail_digest FROM users WHERE id = $1",
        actor.id.0
    );
    Ok(own.fetch_one(&app.db).await?)
}

pub async fn set(app: &App, actor: &Actor, change: impl FnOnce(Preferences) -> Result<Preferences>) -> Result<()> {
    let new = change(get(app, actor).await?)?;
    let zone = given(&new.time_zone).map(str::parse::<Tz>).transpose();
    let zone =
        zone.map_err(|_| Error::invalid("time_zone", "Enter a zone's name, like Europe/Zurich or America/Chicago."))?;
    // What was held back for a digest still has to be told, so turning it off makes a last one due.
    sqlx::query!(
        "UPDATE users SET time_zone = $2, mail_progress = $3, mail_digest = $4,
             digest_at = CASE WHEN $4 OR mail_digest THEN least(digest_at, $5) ELSE digest_at END
         WHERE id = $1",
        actor.id.0,
        zone.map(|zone| zone.name()),
        new.mail_progress,
        new.mail_digest,
        if new.mail_digest { next_digest(app.now(), zone.unwrap_or(app.zone())) } else { app.now() },
    )
    .execute(&app.db)
    .await?;
    Ok(())
}
