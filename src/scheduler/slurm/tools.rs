//! Running one of Slurm's tools: by full path, with no shell, a clean environment and a time-out.

use std::process::Stdio;
use std::time::Duration;

use itertools::Itertools;
use tokio::process::Command;

use crate::config::ClusterSettings;
use crate::scheduler::{Answer, Refusal};
use crate::values::text::excerpt;

/// `words` are the tool's name and its arguments. Gives its standard output.
pub async fn run(settings: &ClusterSettings, words: &[&str]) -> Answer<String> {
    let (tool, arguments) = (words[0], &words[1..]);
    let path = settings.bin_dir.as_ref().ok_or_else(|| Refusal("the cluster has no bin_dir".into()))?.join(tool);
    let mut command = Command::new(&path);
    command.args(arguments).stdin(Stdio::null()).kill_on_drop(true);
    command.env_clear().env("PATH", "/usr/bin:/bin").envs(&settings.environment);
    // The last keeps a long list of array tasks from being cut short.
    command.env("LC_ALL", "C").env("SLURM_TIME_FORMAT", "%s").env("SLURM_BITSTR_LEN", "0");

    let seconds = settings.command_timeout_seconds.get();
    let output = tokio::time::timeout(Duration::from_secs(seconds.into()), command.output())
        .await
        .map_err(|_| Refusal(format!("{tool} did not answer within {seconds} s")))?
        .map_err(|error| Refusal(format!("cannot run {}: {error}", path.display())))?;
    let stdout =
        String::from_utf8(output.stdout).unwrap_or_else(|odd| String::from_utf8_lossy(odd.as_bytes()).into_owned());
    if output.status.success() {
        return Ok(stdout);
    }
    // Which stream holds the reason depends on the version.
    let stderr = String::from_utf8_lossy(&output.stderr);
    let said = if stderr.trim().is_empty() { stdout.as_str() } else { &stderr };
    let said = said.lines().map(str::trim).filter(|line| !line.is_empty()).unique().join("; ");
    Err(Refusal(if said.is_empty() { format!("{tool} failed with {}", output.status) } else { excerpt(&said, 600) }))
}
