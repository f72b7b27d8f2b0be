//! A real, private Slurm. It needs root, and `tests/testbed/slurm install`.

use std::sync::atomic::{AtomicU16, Ordering};

use super::testbed::Testbed;
use super::{Site, eventually};

/// `.ci/run` makes it.
const TREE_24_11: &str = "/var/tmp/berth-slurm-24.11";
static NEXT_PORT: AtomicU16 = AtomicU16::new(17_000);

pub struct Slurm(Testbed);

impl std::ops::Deref for Slurm {
    type Target = Testbed;

    fn deref(&self) -> &Testbed {
        &self.0
    }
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
        let port = NEXT_PORT.fetch_add(30, Ordering::Relaxed).to_string();
        Self(Testbed::up("slurm", &[variables, &[("SLURM_TESTBED_PORT", &port)]].concat()))
    }

    pub async fn lab(&self) -> Site {
        self.lab_with("").await
    }

    /// The lab, once Slurm has all of it.
    pub async fn lab_with(&self, more_settings: &str) -> Site {
        let site = Site::real(&(self.settings("portal", "automatic") + more_settings)).await;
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
