//! Running a cluster's tools, here or over SSH: with a clean environment and a time-out, and arguments that arrive unchanged.

mod ssh;

use std::process::Stdio;
use std::time::Duration;

use itertools::Itertools;
use tokio::process::Command;

use super::{Answer, Refusal};
use crate::config::ClusterSettings;
use crate::values::text::excerpt;

const SYSTEM_PATH: &str = "/usr/bin:/bin";

pub struct Transport {
    settings: ClusterSettings,
    /// What the adapter needs set for its tools.
    variables: &'static [(&'static str, &'static str)],
    ssh: Option<ssh::Connection>,
}

/// A tool has run, and may have failed.
#[derive(Debug)]
pub struct Output {
    pub tool: String,
    /// `None` if a signal ended it.
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Transport {
    pub fn new(settings: &ClusterSettings, variables: &'static [(&'static str, &'static str)]) -> Self {
        Self { settings: settings.clone(), variables, ssh: settings.ssh.clone().map(ssh::Connection::new) }
    }

    /// `words` are the name of a tool in `bin_dir`, and its arguments.
    pub async fn run(&self, words: &[&str]) -> Answer<Output> {
        self.launch(&format!("{}/{}", self.bin_dir()?, words[0]), words).await
    }

    /// The same for a tool of the system's, which `bin_dir` need not have.
    pub async fn run_system_tool(&self, words: &[&str]) -> Answer<Output> {
        self.launch(words[0], words).await
    }

    fn bin_dir(&self) -> Answer<&str> {
        self.settings.bin_dir.as_deref().ok_or_else(|| Refusal("the cluster has no bin_dir".into()))
    }

    async fn launch(&self, program: &str, words: &[&str]) -> Answer<Output> {
        let (tool, arguments, seconds) = (words[0], &words[1..], self.settings.command_timeout_seconds.get());
        let path = format!("{}:{SYSTEM_PATH}", self.bin_dir()?);
        let site = self.settings.environment.iter().map(|(name, value)| (name.as_str(), value.as_str()));
        let environment = [("PATH", &*path)].into_iter().chain(site).chain([("LC_ALL", "C")]);
        let environment = environment.chain(self.variables.iter().copied()).collect_vec();
        let run = async {
            if let Some(ssh) = &self.ssh {
                return ssh.run(tool, &environment, program, arguments, seconds).await;
            }
            let mut command = Command::new(program);
            command.args(arguments).env_clear().envs(environment).stdin(Stdio::null()).kill_on_drop(true);
            let output = command.output().await.map_err(|error| Refusal(format!("cannot run {program}: {error}")))?;
            Ok(Output::of(tool, output))
        };
        let place = self.settings.ssh.as_ref().map(|ssh| format!(" on {}", ssh.host)).unwrap_or_default();
        let began = std::time::Instant::now();
        let answer = tokio::time::timeout(Duration::from_secs(seconds.into()), run).await;
        tracing::debug!(tool, seconds = began.elapsed().as_secs_f64(), "ran");
        answer.map_err(|_| Refusal(format!("{tool}{place} did not answer within {seconds} s")))?
    }
}

impl Output {
    fn of(tool: &str, output: std::process::Output) -> Self {
        let text =
            |bytes| String::from_utf8(bytes).unwrap_or_else(|odd| String::from_utf8_lossy(odd.as_bytes()).into());
        Self { tool: tool.into(), code: output.status.code(), stdout: text(output.stdout), stderr: text(output.stderr) }
    }

    /// Its standard output, if it exited with 0.
    pub fn success(self) -> Answer<String> {
        if self.code == Some(0) { Ok(self.stdout) } else { Err(self.refusal()) }
    }

    /// What it said, on one line. Which stream holds the reason depends on the tool.
    pub fn refusal(&self) -> Refusal {
        let said = if self.stderr.trim().is_empty() { &self.stdout } else { &self.stderr };
        let said = said.lines().map(str::trim).filter(|line| !line.is_empty()).unique().join("; ");
        Refusal(match self.code {
            _ if !said.is_empty() => excerpt(&said, 600),
            Some(code) => format!("{} failed with exit status {code}", self.tool),
            None => format!("{} was killed", self.tool),
        })
    }
}
