//! A PostgreSQL of one test's own, which it can crash.

use std::path::PathBuf;

use berth::db::{Embedded, Lifetime};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use sqlx::ConnectOptions;
use tempfile::TempDir;

use super::{eventually, process};

pub struct Postgres {
    server: Option<Embedded>,
    folder: TempDir,
}

impl Postgres {
    pub async fn start() -> Self {
        let folder = process::scratch_folder();
        Self { server: Some(Embedded::start(folder.path(), Lifetime::Kept).await.unwrap()), folder }
    }

    pub fn options(&self) -> sqlx::postgres::PgConnectOptions {
        self.server.as_ref().unwrap().options.clone()
    }

    pub fn url(&self) -> String {
        self.options().to_url_lossy().into()
    }

    fn pid_file(&self) -> PathBuf {
        self.folder.path().join("postgres/postmaster.pid")
    }

    /// It stops with no checkpoint, and recovers from its log.
    pub async fn crash(&mut self) {
        let pid = std::fs::read_to_string(self.pid_file()).unwrap().lines().next().unwrap().parse().unwrap();
        kill(Pid::from_raw(pid), Signal::SIGQUIT).unwrap();
        eventually("PostgreSQL has stopped", async || !self.pid_file().exists()).await;
        self.server = None;
        self.server = Some(Embedded::start(self.folder.path(), Lifetime::Kept).await.unwrap());
    }
}
