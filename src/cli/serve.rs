//! `berth serve` and `berth demo`.

use anyhow::{Context, ensure};
use futures_util::FutureExt;
use tokio::net::TcpListener;
use tokio::signal::unix::{SignalKind, signal};

use super::settings::{Settings, local_url};
use crate::app::App;
use crate::db::{self, Embedded, Lifetime};
use crate::people::links;
use crate::web::Mode;
use crate::{server, workers};

pub async fn serve(settings: &Settings) -> anyhow::Result<()> {
    let listener = bind(settings).await?;
    let (app, _database) = settings.open_with(listener.local_addr()?, db::open).await?;
    crate::grants::control::require_all_clusters(&app).await?;
    if !app.config.sign_in.local_passwords && crate::people::users::admin_count(&app.db).await? == 0 {
        println!(
            "There is no admin yet. Run `berth user add LOGIN --email ADDRESS --admin` with your cluster login, then sign in."
        );
    } else if let Some(path) = links::offer_setup(&app).await? {
        println!("There is no admin yet. Open this link within a day to become the first:");
        println!("  {}", app.config.site.link(&path));
    }
    run(listener, app, Mode::Real).await
}

pub async fn demo(settings: &Settings, requests: Option<u32>) -> anyhow::Result<()> {
    ensure!(
        settings.listen.ip().is_loopback(),
        "anyone can sign in to the demo, so it listens on 127.0.0.1 or ::1 only"
    );
    let listener = bind(settings).await?;
    let database = Embedded::temporary(Lifetime::ThrowAway).await?;
    let db = db::open(database.options.clone()).await?;
    let app = crate::demo::build(db, local_url(listener.local_addr()?)?, requests).await?;
    run(listener, app, Mode::Demo).await
}

async fn bind(settings: &Settings) -> anyhow::Result<TcpListener> {
    let bound = TcpListener::bind(settings.listen).await;
    bound.with_context(|| format!("cannot listen on {}; set BERTH_LISTEN to another address", settings.listen))
}

async fn run(listener: TcpListener, app: App, mode: Mode) -> anyhow::Result<()> {
    let _workers = workers::start(&app).await?;
    let (mut interrupt, mut terminate) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    let stop = async move {
        tokio::select! { _ = interrupt.recv() => {}, _ = terminate.recv() => {} }
        tracing::info!("stopping, once what is under way has finished");
    };
    let stop = stop.shared();
    let finish = stop.clone().then(|()| tokio::time::timeout(server::GRACE, app.under_way.write()));
    println!("Listening on {}", listener.local_addr()?);
    println!("Berth is at {}", app.config.site.link("/"));
    let finish = finish.map(anyhow::Ok);
    tokio::try_join!(server::serve(listener, app.clone(), mode, stop), finish).map(drop)
}
