//! Calendar feeds. A feed's address is its secret, and it shows what its holder may see at the time of each reading.

use chrono::TimeDelta;
use icalendar::{Component, Event, EventLike};
use serde::Serialize;

use crate::access::Actor;
use crate::app::App;
use crate::audit::Entry;
use crate::capacity::{self, Hold, Holder};
use crate::error::{Error, Result};
use crate::notify;
use crate::people::secrets::{self, SecretKind};
use crate::values::text::{self, count};
use crate::values::{Time, Window, hostlist};

const PAST: TimeDelta = TimeDelta::days(30);
const AHEAD: TimeDelta = TimeDelta::days(366);
const MOST_FEEDS: usize = 20;

#[derive(Serialize)]
pub struct Feed {
    pub id: i64,
    /// With none, it has the holder's own reservations, and all maintenance.
    pub cluster: Option<String>,
    pub created_at: Time,
}

pub async fn list(app: &App, actor: &Actor) -> Result<Vec<Feed>> {
    let feeds = sqlx::query_as!(
        Feed,
        "SELECT id, nullif(label, '') AS cluster, created_at FROM secrets WHERE user_id = $1 AND kind = 'feed' ORDER BY id",
        actor.id.0
    );
    Ok(feeds.fetch_all(&app.db).await?)
}

/// Gives its id, and its address, which cannot be shown again.
pub async fn create(app: &App, actor: &Actor, cluster: Option<&str>) -> Result<(i64, String)> {
    if cluster.is_some() {
        app.named_or_only_cluster(cluster).map_err(|why| Error::invalid("cluster", why))?;
    }
    if list(app, actor).await?.len() >= MOST_FEEDS {
        return Err(Error::invalid("cluster", format!("You have {MOST_FEEDS} feeds. Revoke one first.")));
    }
    let mut tx = app.db.begin().await?;
    let secret =
        secrets::issue(&mut *tx, app.now(), SecretKind::Feed, Some(actor.id), cluster.unwrap_or_default(), None)
            .await?;
    Entry::change(actor, "made a calendar feed").note(cluster.unwrap_or_default()).write(&mut tx, app.now()).await?;
    let (id, _) = secrets::id_and_label(&mut tx, &secret).await?;
    tx.commit().await?;
    Ok((id, app.config.site.link(&format!("/feeds/{secret}/berth.ics"))))
}

pub async fn revoke(app: &App, actor: &Actor, id: i64) -> Result<()> {
    let mut tx = app.db.begin().await?;
    let label = secrets::revoke(&mut tx, actor.id, SecretKind::Feed, id).await?;
    Entry::change(actor, "revoked a calendar feed").note(label).write(&mut tx, app.now()).await?;
    Ok(tx.commit().await?)
}

pub async fn read(app: &App, secret: &str) -> Result<String> {
    let gone = |error| if matches!(error, Error::Unauthenticated) { Error::NotFound } else { error };
    let actor = secrets::actor(app, SecretKind::Feed, secret).await.map_err(gone)?;
    let (db, now) = (&mut *app.db.acquire().await?, app.now());
    let (_, chosen) = secrets::id_and_label(db, secret).await?;
    let (is_own, window) = (chosen.is_empty(), Window { starts_at: now - PAST, ends_at: now + AHEAD });

    let mut calendar = notify::empty_calendar("PUBLISH");
    let name = if is_own { "My reservations" } else { &chosen };
    calendar.name(&format!("{name}, {}", app.config.site.name)).ttl(&TimeDelta::hours(1));
    for cluster in app.clusters.iter().map(|cluster| cluster.name()).filter(|name| is_own || *name == chosen) {
        let holds = capacity::reserved(db, app, &actor, cluster, window, is_own).await?;
        calendar.extend(holds.iter().map(|hold| event(app, cluster, hold)));
    }
    Ok(calendar.to_string())
}

fn event(app: &App, cluster: &str, hold: &Hold) -> Event {
    let (nodes, what) = (
        count(hold.nodes.len() as u64, "node"),
        if hold.holder == Holder::Maintenance { "Maintenance" } else { "Reserved" },
    );
    let whose = hold.request.as_ref().map(|request| format!("#{} {}, {}", request.id, request.owner, request.group));
    let whose = whose.or(hold.name.as_deref().map(|name| text::excerpt(name, 120))).map(|whose| format!(" ({whose})"));
    let mut event =
        Event::with_uid(&notify::uid(&app.config.site, &text::fingerprint(&format!("{cluster} {}", hold.key))));
    event
        .timestamp(app.now())
        .starts(hold.window.starts_at)
        .ends(hold.window.ends_at)
        .add_property("TRANSP", "TRANSPARENT");
    event.summary(&format!("{what}: {nodes}{}", whose.unwrap_or_default()));
    event.location(&format!("{cluster}: {}", text::excerpt(&hostlist::compress(&hold.nodes), 200)));
    if let Some(request) = &hold.request {
        event
            .url(&app.config.site.link(&format!("/requests/{}", request.id)))
            .description(&format!("On the scheduler: {}", hold.key));
    }
    event
}
