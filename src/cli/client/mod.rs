//! The commands for researchers and approvers. They need no settings and no database, only the portal's API.

mod asking;
mod jobs;
mod login;
mod portal;
mod requests;
mod text;

use std::process::ExitCode;

use clap::{Args, Subcommand};
use portal::Portal;
pub use portal::Refusal;
use serde_json::Value;
pub use text::print;

#[derive(Subcommand)]
pub enum ClientCommand {
    /// Keep a portal's address and an API token, which is read from the terminal or standard input
    Login { url: url::Url },
    /// Revoke that token, and forget it
    Logout,
    /// Ask for a reservation, a boost or an exception
    #[command(subcommand)]
    Request(asking::Ask),
    /// List your requests
    List(Formatted<requests::List>),
    /// Show a request
    Show(Formatted<requests::Show>),
    /// Approve a request
    Approve(Formatted<requests::Approve>),
    /// Return a request for changes
    Return(Formatted<requests::Decline<false>>),
    /// Reject a request
    Reject(Formatted<requests::Decline<true>>),
    /// Comment on a request
    Comment(Formatted<requests::Comment>),
    /// Withdraw a request that waits
    Withdraw(Formatted<requests::Close<false>>),
    /// End a grant early
    End(Formatted<requests::Close<true>>),
    /// Find the earliest time at which nodes are free
    Slots(Formatted<asking::Slots>),
    /// Say why a job waits, and what would help
    Why(Formatted<jobs::Why>),
    /// Check a job script against the cluster and your shares
    Check(Formatted<jobs::Check>),
}

/// What a command found: the API's answer, and the same for people.
struct Outcome {
    answer: Value,
    text: String,
    /// Makes the exit status 0.
    is_good: bool,
}

impl Outcome {
    fn good(text: String, answer: Value) -> Self {
        Self { answer, text, is_good: true }
    }
}

trait Call: Args {
    async fn call(self, portal: &Portal) -> anyhow::Result<Outcome>;
}

#[derive(Args)]
pub struct Formatted<C: Args> {
    #[command(flatten)]
    command: C,
    /// Print the API's answer
    #[arg(long)]
    json: bool,
}

async fn run<C: Call>(Formatted { command, json }: Formatted<C>) -> anyhow::Result<ExitCode> {
    let outcome = command.call(&Portal::new(login::load()?)?).await;
    if let Some(refusal) = outcome.as_ref().err().and_then(|error| error.downcast_ref::<Refusal>()).filter(|_| json) {
        text::print(&format!("{:#}", refusal.problem))?;
    }
    let Outcome { answer, text, is_good } = outcome?;
    text::print(&if json { format!("{answer:#}") } else { text })?;
    Ok(if is_good { ExitCode::SUCCESS } else { Refusal::INVALID.into() })
}

impl ClientCommand {
    pub async fn run(self) -> anyhow::Result<ExitCode> {
        match self {
            Self::Login { url } => login::login(url).await.map(|()| ExitCode::SUCCESS),
            Self::Logout => login::logout().await.map(|()| ExitCode::SUCCESS),
            Self::Request(asking::Ask::Reservation(command)) => run(*command).await,
            Self::Request(asking::Ask::Boost(command)) => run(*command).await,
            Self::Request(asking::Ask::Exception(command)) => run(*command).await,
            Self::List(command) => run(command).await,
            Self::Show(command) => run(command).await,
            Self::Approve(command) => run(command).await,
            Self::Return(command) => run(command).await,
            Self::Reject(command) => run(command).await,
            Self::Comment(command) => run(command).await,
            Self::Withdraw(command) => run(command).await,
            Self::End(command) => run(command).await,
            Self::Slots(command) => run(command).await,
            Self::Why(command) => run(command).await,
            Self::Check(command) => run(command).await,
        }
    }
}
