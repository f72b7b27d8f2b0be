//! `berth backup` and `berth restore`.

use std::path::Path;

use indicatif::{ProgressBar, ProgressStyle};

use super::Settings;
use crate::db::{self, backup};

/// It shows only on a terminal.
fn progress_bar() -> anyhow::Result<(ProgressBar, impl Fn(&str, usize))> {
    let bar = ProgressBar::no_length().with_style(ProgressStyle::with_template("{bar:30} {pos}/{len} {msg}")?);
    let own = bar.clone();
    Ok((bar, move |table: &str, all: usize| {
        own.set_length(all as u64);
        own.set_message(table.to_owned());
        own.inc(1);
    }))
}

pub async fn backup(settings: &Settings, file: &Path) -> anyhow::Result<()> {
    let ((options, _database), (bar, progress)) = (settings.database().await?, progress_bar()?);
    backup::write(&db::open_existing(options).await?, file, &progress).await?;
    bar.finish_and_clear();
    println!("Wrote {}, {}.", file.display(), indicatif::HumanBytes(file.metadata()?.len()));
    Ok(())
}

pub async fn restore(settings: &Settings, file: &Path) -> anyhow::Result<()> {
    let ((options, _database), (bar, progress)) = (settings.database().await?, progress_bar()?);
    let mut tx = db::connect(options).await?.begin().await?;
    backup::read(&mut tx, file, &progress).await?;
    crate::grants::control::pause_after_restore(&mut tx, crate::clock::Clock::default().now()).await?;
    tx.commit().await?;
    bar.finish_and_clear();
    println!("Restored {}. Writes to every cluster are paused.", file.display());
    println!("Passwords, tokens and deactivations are as they were then. Repeat any revocation made since.");
    println!("Start Berth, look under Admin → Clusters at what it would change, and resume them there.");
    Ok(())
}
