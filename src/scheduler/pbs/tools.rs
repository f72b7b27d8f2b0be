//! Running PBS's tools. Several of them fail with exit status 0, or exit with an error after doing all that was left to do.

use itertools::Itertools;

use crate::config::ClusterSettings;
use crate::scheduler::Answer;
use crate::scheduler::transport::{Output, Transport};

/// PBS reads and prints times in the client's zone.
const VARIABLES: &[(&str, &str)] = &[("TZ", "UTC")];
const NAMES_PER_COMMAND: usize = 1000;
/// What is said of a job that has gone since it was listed.
pub const GONE: [&str; 2] = ["Unknown Job Id", "Job has finished"];
/// The exit status of `getent` if it lacks one of the names.
const NOT_ALL_FOUND: i32 = 2;

pub struct Tools(Transport);

/// The standard output, unless the tool complained of anything but `harmless`.
pub fn judge(output: Output, harmless: &[&str]) -> Answer<String> {
    let mut complaints = output.stderr.lines().filter(|line| !line.trim().is_empty()).peekable();
    let is_fine = match (output.code, complaints.peek()) {
        (Some(0), None) => true,
        (Some(0), Some(_)) if !output.stdout.trim().is_empty() => true,
        // 255 is a lost connection, and 137 the time-out on another host. Either cuts the answer short.
        (Some(255 | 137) | None, _) | (_, None) => false,
        _ => complaints.all(|line| harmless.iter().any(|words| line.contains(words))),
    };
    if is_fine { Ok(output.stdout) } else { Err(output.refusal()) }
}

impl Tools {
    pub fn new(settings: &ClusterSettings) -> Self {
        Self(Transport::new(settings, VARIABLES))
    }

    pub async fn ask(&self, words: &[&str]) -> Answer<String> {
        self.ask_despite(words, &[]).await
    }

    pub async fn ask_despite(&self, words: &[&str], harmless: &[&str]) -> Answer<String> {
        judge(self.0.run(words).await?, harmless)
    }

    /// With its long lines joined again.
    pub async fn qmgr(&self, command: String) -> Answer<String> {
        Ok(self.ask_despite(&["qmgr", "-c", &command], &["No Active"]).await?.replace("\n\t", ""))
    }

    pub async fn nodes(&self) -> Answer<String> {
        self.ask_despite(&["pbsnodes", "-av"], &["Server has no node list"]).await
    }

    /// The ids of the jobs that `options` choose.
    pub async fn select(&self, options: &[&str]) -> Answer<Vec<String>> {
        Ok(self.ask(&[&["qselect"], options].concat()).await?.split_whitespace().map(str::to_owned).collect())
    }

    /// What `qstat` shows of those of `ids` that are still there. With no id at all it would show every job.
    pub async fn describe(&self, ids: &[String], flags: &str) -> Answer<String> {
        let mut listing = String::new();
        for ids in ids.chunks(NAMES_PER_COMMAND) {
            let words = ["qstat", flags].into_iter().chain(ids.iter().map(String::as_str)).collect_vec();
            listing += &self.ask_despite(&words, &GONE).await?;
        }
        Ok(listing)
    }

    /// The entries of `passwd` or `group` for those of `keys` that it has, or with `None` all that it lists.
    pub async fn getent(&self, database: &str, keys: Option<&[String]>) -> Answer<String> {
        let mut entries = String::new();
        for keys in keys.map_or(vec![&[][..]], |keys| keys.chunks(NAMES_PER_COMMAND).collect()) {
            let words = ["getent", database].into_iter().chain(keys.iter().map(String::as_str)).collect_vec();
            let output = self.0.run_system_tool(&words).await?;
            entries += &if output.code == Some(NOT_ALL_FOUND) { output.stdout } else { output.success()? };
        }
        Ok(entries)
    }
}
