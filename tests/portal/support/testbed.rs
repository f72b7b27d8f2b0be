//! What the private Slurm and the private PBS have in common.

use std::path::PathBuf;
use std::process::Command;
use std::sync::{Mutex, PoisonError};

use tempfile::TempDir;

use super::process;

/// Starting one is heavy, and its own waits assume that it has the machine.
static STARTING: Mutex<()> = Mutex::new(());

pub struct Testbed {
    /// `slurm` or `pbs`.
    scheduler: &'static str,
    folder: TempDir,
}

impl Testbed {
    pub(super) fn up(scheduler: &'static str, variables: &[(&str, &str)]) -> Self {
        let testbed = Self { scheduler, folder: process::scratch_folder() };
        let _turn = STARTING.lock().unwrap_or_else(PoisonError::into_inner);
        testbed.control("up", variables);
        testbed
    }

    fn script(&self, action: &str) -> Command {
        let mut script = Command::new(format!("{}/tests/testbed/{}", env!("CARGO_MANIFEST_DIR"), self.scheduler));
        script.arg(action).arg(self.folder.path());
        script
    }

    pub fn control(&self, action: &str, variables: &[(&str, &str)]) {
        let done = self.script(action).envs(variables.iter().copied()).output().unwrap();
        assert!(done.status.success(), "{}", String::from_utf8_lossy(&done.stderr));
    }

    pub async fn restart(&self, daemon: &str) {
        let mut script = tokio::process::Command::from(self.script("restart"));
        assert!(script.arg(daemon).status().await.unwrap().success());
    }

    pub fn bin(&self) -> PathBuf {
        self.folder.path().join("bin")
    }

    fn user_variable(&self) -> String {
        format!("{}_TESTBED_USER", self.scheduler.to_uppercase())
    }

    /// The settings for a portal that runs as `user`. The user `portal` is an operator.
    pub fn settings(&self, user: &str, apply: &str) -> String {
        format!(
            "[[cluster]]\nname = 'main'\nscheduler = '{}'\nbin_dir = '{}'\napply = '{apply}'\nlogin = '{user}'\n\
             boost_poll_seconds = 1\nbudget_poll_seconds = 2\nqueue_poll_seconds = 2\nenvironment = {{ {} = '{user}' }}\n",
            self.scheduler,
            self.bin().display(),
            self.user_variable(),
        )
    }

    /// Runs a shell line inside the cluster. Gives what it printed, or its complaint.
    pub fn attempt(&self, user: &str, line: &str) -> Result<String, String> {
        let mut inside = Command::new(self.bin().join("inside"));
        let output = inside.args(["sh", "-ec", line]).env(self.user_variable(), user).output().unwrap();
        let text = |bytes| String::from_utf8_lossy(bytes).trim().to_owned();
        if output.status.success() {
            Ok(text(&output.stdout))
        } else {
            Err(text(&output.stderr) + &text(&output.stdout))
        }
    }

    #[track_caller]
    pub fn run(&self, line: &str) -> String {
        self.attempt("root", line).unwrap()
    }
}

impl Drop for Testbed {
    fn drop(&mut self) {
        let _status = self.script("down").status();
    }
}
