//! `berth import`, `export`, `doctor` and `undo`.

use std::io::Write;
use std::path::PathBuf;

use anyhow::{Context, bail, ensure};
use clap::Subcommand;
use futures_util::TryStreamExt;
use itertools::Itertools;

use super::Settings;
use super::client::print;
use crate::access::Actor;
use crate::doctor::{self, Verdict};
use crate::error::Error;
use crate::export::{self, List};
use crate::grants::undo;
use crate::requests::attachments::{MOST_BYTES, TOO_LARGE};
use crate::values::text::{count, list};
use crate::{db, roster};

#[derive(Subcommand)]
pub enum ImportCommand {
    /// Add people, groups and memberships from a CSV or xlsx file, all or nothing
    ///
    /// The columns are login, name, email, group, role and share. Nobody is removed, and nobody is mailed.
    Roster {
        file: PathBuf,
        /// Only show what would change
        #[arg(long)]
        dry_run: bool,
    },
}

impl ImportCommand {
    pub async fn run(self, settings: &Settings) -> anyhow::Result<()> {
        let Self::Roster { file, dry_run } = self;
        let mut bytes = Vec::new();
        let read = std::fs::File::open(&file)
            .and_then(|file| std::io::copy(&mut std::io::Read::take(file, MOST_BYTES as u64 + 1), &mut bytes));
        read.with_context(|| format!("cannot read {}", file.display()))?;
        ensure!(bytes.len() <= MOST_BYTES, TOO_LARGE);
        let (app, _database) = settings.open().await?;
        let outcome = match roster::import(&app, &Actor::console(app.zone()), bytes, dry_run).await {
            Err(Error::Invalid(problems)) => bail!(
                "cannot import {}:\n{}",
                file.display(),
                problems.0.iter().map(|problem| &problem.message).join("\n")
            ),
            outcome => outcome?,
        };
        if !outcome.ignored_columns.is_empty() {
            eprintln!("These columns are not used: {}.", list(&outcome.ignored_columns));
        }
        let verdict = match outcome.changes.len() as u64 {
            0 => "No changes.".into(),
            changes if dry_run => format!("{} to make. Nothing was imported.", count(changes, "change")),
            changes => format!("Made {}.", count(changes, "change")),
        };
        print(&outcome.changes.iter().chain([&verdict]).join("\n"))
    }
}

pub async fn export(settings: &Settings, list: List) -> anyhow::Result<()> {
    let (app, _database) = settings.open().await?;
    db::require_users(&app.db).await?;
    let mut parts =
        std::pin::pin!(export::csv(app.clone(), Actor::console(app.zone()), list, Default::default()).await?);
    while let Some(part) = parts.try_next().await? {
        std::io::stdout().write_all(&part)?;
    }
    Ok(())
}

pub async fn doctor(settings: &Settings) -> anyhow::Result<()> {
    let (app, _database) = settings.open().await?;
    print(&format!("{:8} {}", "note", settings.in_words()?))?;
    let mut problems = 0;
    for finding in doctor::examine(&app).await? {
        let (mark, fix) = match finding.verdict {
            Verdict::Fine => ("ok", String::new()),
            Verdict::Note => ("note", String::new()),
            Verdict::Problem(fix) => ("PROBLEM", format!("\n         Fix: {fix}")),
        };
        problems += u64::from(!fix.is_empty());
        print(&format!("{mark:8} {}: {}{fix}", finding.subject, finding.text))?;
    }
    ensure!(problems == 0, "found {}", count(problems, "problem"));
    Ok(())
}

pub async fn undo(settings: &Settings, apply: bool) -> anyhow::Result<()> {
    let (app, _database) = settings.open().await?;
    db::require_users(&app.db).await?;
    crate::grants::control::require_all_clusters(&app).await?;
    let (console, mut failures) = (Actor::console(app.zone()), Vec::new());
    for cluster in app.clusters.iter() {
        print(&format!("# {}", cluster.name()))?;
        // The take-back goes on, whatever becomes of the output.
        let report = |command: &str, refusal: Option<&str>| {
            _ = print(&format!("{command}{}", refusal.map(|words| format!("\n# failed: {words}")).unwrap_or_default()))
        };
        let done = match apply {
            true => undo::apply(&app, &console, cluster, report).await,
            false => undo::commands(&app, &console, cluster).await.map(|commands| match commands.is_empty() {
                true => report("# Nothing to take back.", None),
                false => commands.iter().for_each(|command| report(command, None)),
            }),
        };
        failures.extend(done.err().map(|error| format!("{}: {error}", cluster.name())));
    }
    ensure!(failures.is_empty(), failures.join("\n"));
    Ok(())
}
