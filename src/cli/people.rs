//! `berth user` and `berth token`.

use anyhow::bail;
use clap::Subcommand;

use super::Settings;
use crate::access::{Actor, SiteRole};
use crate::error::Error;
use crate::people::tokens;
use crate::people::users::{self, UserInput};

#[derive(Subcommand)]
pub enum UserCommand {
    /// Add a user. With no password, they are invited, and their link is printed too
    Add {
        login: String,
        #[arg(long)]
        email: String,
        #[arg(long)]
        name: Option<String>,
        /// Their login on the clusters [default: LOGIN]
        #[arg(long)]
        cluster_login: Option<String>,
        /// Make them a site admin
        #[arg(long)]
        admin: bool,
        /// Read their password from the first line of standard input
        #[arg(long)]
        password_stdin: bool,
    },
}

impl UserCommand {
    pub async fn run(self, settings: &Settings) -> anyhow::Result<()> {
        let Self::Add { login, email, name, cluster_login, admin, password_stdin } = self;
        let first_line = || std::io::stdin().lines().next().unwrap_or(Ok(String::new()));
        let password = password_stdin.then(first_line).transpose()?;
        let (app, _database) = settings.open().await?;
        let site_role = if admin { SiteRole::Admin } else { SiteRole::User };
        let input = UserInput { login: Some(login), email: Some(email), name, cluster_login, site_role, active: true };
        let (user, link) = users::create(&app, &Actor::console(app.zone()), input, password.as_deref()).await?;
        println!("Added {}.", user.login);
        if let Some(path) = link {
            println!("They choose a password at {}", app.config.site.link(&path));
        }
        Ok(())
    }
}

#[derive(Subcommand)]
pub enum TokenCommand {
    /// Print a new API token that acts as this user
    Create {
        login: String,
        /// What it is for, as shown on their account page
        #[arg(long, default_value = "command line")]
        label: String,
        /// How many days it lasts
        #[arg(long, default_value_t = tokens::USUAL_DAYS)]
        days: u64,
        /// It can read, and change nothing
        #[arg(long)]
        read_only: bool,
    },
}

impl TokenCommand {
    pub async fn run(self, settings: &Settings) -> anyhow::Result<()> {
        let Self::Create { login, label, days, read_only } = self;
        let input = tokens::TokenInput { label, days: Some(crate::values::Typed::of(days)), read_only };
        let (app, _database) = settings.open().await?;
        match tokens::create(&app, &Actor::console(app.zone()), &login, &input).await {
            Err(Error::NotFound) => bail!("nobody has the login {login}; add them with `berth user add`"),
            token => println!("{}", token?),
        }
        Ok(())
    }
}
