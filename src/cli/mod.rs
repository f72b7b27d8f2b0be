//! The command line.

mod backup;
mod client;
mod people;
mod serve;
mod settings;
mod site;

use std::io::IsTerminal;

use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};
pub use client::Refusal;
use settings::Settings;
use tracing_subscriber::EnvFilter;

#[derive(Parser)]
#[command(name = "berth", version, about)]
pub struct Cli {
    #[command(flatten)]
    settings: Settings,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    #[command(flatten)]
    Client(client::ClientCommand),
    /// Print completions for a shell
    Completions { shell: clap_complete::Shell },
    /// Migrate the database, then run the portal and its workers
    Serve,
    /// Run a sample site on a simulated cluster, with throw-away data
    Demo {
        /// Fill it up to this many requests, with a user for every 10 and a group for every 100
        #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(..=2_000_000))]
        requests: Option<u32>,
    },
    /// Manage users
    #[command(subcommand)]
    User(people::UserCommand),
    /// Manage API tokens
    #[command(subcommand)]
    Token(people::TokenCommand),
    /// Import a file
    #[command(subcommand)]
    Import(site::ImportCommand),
    /// Print a list as CSV
    Export { list: crate::export::List },
    /// Check the database, mail and clusters, and name the fix for each problem
    Doctor,
    /// Write all of the data to one file
    Backup { file: std::path::PathBuf },
    /// Load a backup into an empty database, with writes to the clusters paused
    Restore { file: std::path::PathBuf },
    /// Print the commands that take back every live grant
    Undo {
        /// End the grants and run the commands, even where writes are paused or manual
        #[arg(long)]
        apply: bool,
    },
}

impl Cli {
    pub async fn run(self) -> anyhow::Result<ExitCode> {
        let level = if matches!(self.command, Command::Serve) { "warn,berth=info" } else { "warn,sqlx=error" };
        let filter = EnvFilter::try_from_env("BERTH_LOG").unwrap_or_else(|_| level.into());
        let logs = tracing_subscriber::fmt().with_env_filter(filter).with_writer(std::io::stderr);
        match std::env::var("BERTH_LOG_FORMAT").as_deref() {
            Ok("json") => logs.json().flatten_event(true).init(),
            Ok("text" | "") | Err(_) => logs.with_ansi(std::io::stderr().is_terminal()).init(),
            Ok(_) => anyhow::bail!("BERTH_LOG_FORMAT is text or json"),
        }
        crate::http::prepare_tls();
        let done = match self.command {
            Command::Client(command) => return command.run().await,
            Command::Completions { shell } => {
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut Self::command(), "berth", &mut script);
                client::print(String::from_utf8(script)?.trim_end())
            }
            Command::Serve => serve::serve(&self.settings).await,
            Command::Demo { requests } => serve::demo(&self.settings, requests).await,
            Command::User(command) => command.run(&self.settings).await,
            Command::Token(command) => command.run(&self.settings).await,
            Command::Import(command) => command.run(&self.settings).await,
            Command::Export { list } => site::export(&self.settings, list).await,
            Command::Backup { file } => backup::backup(&self.settings, &file).await,
            Command::Restore { file } => backup::restore(&self.settings, &file).await,
            Command::Doctor => site::doctor(&self.settings).await,
            Command::Undo { apply } => site::undo(&self.settings, apply).await,
        };
        done.map(|()| ExitCode::SUCCESS)
    }
}
