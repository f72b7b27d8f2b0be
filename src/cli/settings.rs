//! What every command needs to know: where the settings, the data and the portal are.

use std::net::SocketAddr;
use std::path::PathBuf;

use anyhow::Context;
use clap::Args;
use sqlx::postgres::PgConnectOptions;
use url::Url;

use crate::app::App;
use crate::clock::Clock;
use crate::config::Config;
use crate::db::{self, Embedded, Lifetime};
use crate::scheduler;

#[derive(Args)]
#[command(next_help_heading = "On the server")]
pub struct Settings {
    /// The settings file [default: berth.toml, if present]
    #[arg(long, global = true, env = "BERTH_CONFIG", value_name = "FILE")]
    config: Option<PathBuf>,
    /// The address to serve on
    #[arg(long, global = true, env = "BERTH_LISTEN", value_name = "IP:PORT", default_value = "127.0.0.1:8080")]
    pub listen: SocketAddr,
    /// The folder for the embedded PostgreSQL, which is used unless DATABASE_URL is set
    #[arg(long, global = true, env = "BERTH_DATA", value_name = "FOLDER")]
    data: Option<PathBuf>,
}

impl Settings {
    /// The embedded server, if there is one, runs for as long as it is held.
    pub async fn open(&self) -> anyhow::Result<(App, Option<Embedded>)> {
        self.open_with(self.listen, db::open_without_upgrading).await
    }

    pub async fn open_with(
        &self,
        address: SocketAddr,
        open: impl AsyncFnOnce(PgConnectOptions) -> anyhow::Result<sqlx::PgPool>,
    ) -> anyhow::Result<(App, Option<Embedded>)> {
        let mut config = Config::load(self.config.as_deref())?;
        config.site.url.get_or_insert(local_url(address)?);
        let (options, embedded) = self.database().await?;
        Ok((App::new(open(options).await?, Clock::default(), config, scheduler::connect).await?, embedded))
    }

    /// Which file and which database these are.
    pub fn in_words(&self) -> anyhow::Result<String> {
        let file = match Config::path(self.config.as_deref()) {
            Some(path) => std::path::absolute(path)?.display().to_string(),
            None => "none, as BERTH_CONFIG is not set and this folder has no berth.toml".into(),
        };
        let data =
            if database_url().is_some() { "DATABASE_URL".into() } else { self.data_folder()?.display().to_string() };
        Ok(format!("settings: {file}. Data: {data}"))
    }

    pub async fn database(&self) -> anyhow::Result<(PgConnectOptions, Option<Embedded>)> {
        if let Some(url) = database_url() {
            return Ok((url.parse().context("DATABASE_URL must be like postgres://user:password@host/berth")?, None));
        }
        let embedded = Embedded::start(&self.data_folder()?, Lifetime::Kept).await?;
        Ok((embedded.options.clone(), Some(embedded)))
    }

    fn data_folder(&self) -> anyhow::Result<PathBuf> {
        match &self.data {
            Some(folder) => Ok(folder.clone()),
            // Root's server runs as another user, who cannot enter root's home.
            None if nix::unistd::geteuid().is_root() => Ok("/var/lib/berth".into()),
            None => Ok(directories::BaseDirs::new().context("set BERTH_DATA to a folder")?.data_dir().join("berth")),
        }
    }
}

fn database_url() -> Option<String> {
    std::env::var("DATABASE_URL").ok().filter(|url| !url.is_empty())
}

pub fn local_url(address: SocketAddr) -> anyhow::Result<Url> {
    let host =
        if address.ip().is_unspecified() { format!("localhost:{}", address.port()) } else { address.to_string() };
    Ok(format!("http://{host}").parse()?)
}
