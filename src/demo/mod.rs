//! The sample site behind `berth demo`: a lab and a central service on one simulated cluster.

mod bulk;
mod history;
mod jobs;
mod site;

use std::sync::Arc;

use anyhow::Context;
pub use bulk::Added;
use sqlx::PgPool;
use url::Url;

use crate::access::Actor;
use crate::app::App;
use crate::clock::Clock;
use crate::config::Config;
use crate::error::{Error, Result};
use crate::grants;
use crate::people::{sign_in, users};
use crate::scheduler::simulated::{Simulated, State};

/// The logins that a visitor can take, and who they are.
pub const ROLES: [(&str, &str); 3] = [
    ("researcher", "A student in the Vision Lab, whose job waits on the lab's GPU ceiling"),
    ("supervisor", "Leads the Vision Lab, and approves its exceptions first"),
    ("admin", "Runs the cluster, and decides last"),
];

/// `db` must be empty.
pub async fn build(db: PgPool, url: Url, requests: Option<u32>) -> anyhow::Result<App> {
    let mut config = Config::parse(include_str!("berth.toml"))?;
    config.site.url = Some(url);
    let clock = Clock::default();
    let settings = config.clusters.first().context("the demo has a cluster")?;
    let cluster = Arc::new(Simulated::new(settings, clock.clone(), State::with_nodes(48, 12)));
    let app = App::new(db, clock, config, |_| cluster.clone()).await?;

    let today = app.now();
    app.clock.set(today - history::LENGTH);
    cluster.state().finished = jobs::finished(today);
    site::populate(&app, &cluster).await?;
    if let Some(requests) = requests {
        bulk::populate(&app, &cluster, Added::to_reach(requests), today).await?;
    }
    history::play(&app, &cluster, today).await?;
    app.clock.set(Clock::default().now());
    grants::settle(&app).await?;
    Ok(app)
}

/// Gives the secret for the session cookie.
pub async fn sign_in(app: &App, role: &str) -> Result<String> {
    let (login, _) = ROLES.into_iter().find(|(login, _)| *login == role).ok_or(Error::NotFound)?;
    let user = users::get(app, &Actor::console(app.zone()), login).await?;
    sign_in::start_session(&app.db, app, user.id).await
}
