//! A real, private Slurm. It needs root, and `tests/testbed/slurm install`.

use std::path::PathBuf;
use std::process::Command;
use std::sync::atomic::{AtomicU16, Ordering};

use std::sync::{Mutex, PoisonError};

use tempfile::TempDir;

use super::{Site, eventually, process};

const TESTBED: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/testbed/slurm");
/// `.ci/run` makes it.
const TREE_24_11: &str = "/var/tmp/berth-slurm-24.11";
static NEXT_PORT: AtomicU16 = AtomicU16::new(17_000);

/// The testbed adds Unix accounts as it starts, which two cannot do at once.
static STARTING: Mutex<()> = Mutex::new(());

pub struct Slurm {
    folder: TempDir,
}

impl Slurm {
    pub fn start() -> Self {
        Self::start_with("")
    }

    /// `lines` are added to slurm.conf.
    pub fn start_with(lines: &str) -> Self {
        Self::up(&[("SLURM_TESTBED_CONF", lines)])
    }

    pub fn start_24_11() -> Self {
        let slurm = Self::up(&[("SLURM_TESTBED_ROOT", TREE_24_11)]);
        assert!(slurm.run("sinfo --version").contains(" 24.11."));
        slurm
    }

    fn up(variables: &[(&str, &str)]) -> Self {
        let slurm = Self { folder: process::scratch_folder() };
        let port = NEXT_PORT.fetch_add(30, Ordering::Relaxed).to_string();
        let _turn = STARTING.lock().unwrap_or_else(PoisonError::into_inner);
        let up = Command::new(TESTBED)
            .arg("up")
            .arg(slurm.folder.path())
            .env("SLURM_TESTBED_PORT", port)
            .envs(variables.iter().copied())
            .output()
            .unwrap();
        assert!(up.status.success(), "{}", String::from_utf8_lossy(&up.stderr));
        slurm
    }

    fn bin(&self) -> PathBuf {
        self.folder.path().join("bin")
    }

    /// The settings for a portal that runs as `user`. The user `portal` is an Operator.
    pub fn settings(&self, user: &str, apply: &str) -> String {
        format!(
            "[[cluster]]\nname = 'main'\nscheduler = 'slurm'\nbin_dir = '{}'\napply = '{apply}'\n\
             login = '{user}'\nboost_poll_seconds = 1\nbudget_poll_seconds = 2\nqueue_poll_seconds = 2\nenvironment = {{ SLURM_TESTBED_USER = '{user}' }}\n",
            self.bin().display()
        )
    }

    /// The lab, once Slurm has all of it.
    pub async fn lab(&self) -> Site {
        let site = Site::real(&self.settings("portal", "automatic")).await;
        site.add_lab().await;
        eventually("Slurm has the lab", async || {
            let cluster = site.admin.get("/clusters/main").await.ok();
            self.limits("account=public user=erin").contains("cpu=48")
                && cluster["differences"] == serde_json::json!([])
                && cluster["partitions"][1]["usable"] == 4
        })
        .await;
        site
    }

    /// Runs a shell line inside the cluster. Gives what it printed, or its complaint.
    pub fn attempt(&self, user: &str, line: &str) -> Result<String, String> {
        let output =
            Command::new(self.bin().join("inside")).args(["sh", "-ec", line]).env("SLURM_TESTBED_USER", user).output();
        let output = output.unwrap();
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

    /// Submits a job that sleeps, and gives its id.
    pub fn try_submit(&self, user: &str, options: &str) -> Result<String, String> {
        self.attempt(user, &format!("sbatch --parsable -o /dev/null {options} --wrap 'sleep 600'"))
    }

    #[track_caller]
    pub fn submit(&self, user: &str, options: &str) -> String {
        self.try_submit(user, options).unwrap()
    }

    /// A job's state and reason, as "PENDING Priority".
    pub fn job(&self, id: &str) -> String {
        self.run(&format!("squeue -h -t all -j {id} -o '%T %r'"))
    }

    pub async fn await_job(&self, id: &str, standing: &str) {
        eventually(&format!("job {id} is {standing}"), async || self.job(id).starts_with(standing)).await;
    }

    /// The own `GrpTRES` of the associations that match.
    pub fn limits(&self, filter: &str) -> String {
        self.run(&format!("sacctmgr -nP show assoc where {filter} format=GrpTRES WOPLimits"))
    }
}

impl Drop for Slurm {
    fn drop(&mut self) {
        let _status = Command::new(TESTBED).arg("down").arg(self.folder.path()).status();
    }
}
