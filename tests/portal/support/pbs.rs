//! A real, private PBS. It needs root, and `BERTH_TEST_PBS` set to the folder that a PBS is installed in.

use super::testbed::Testbed;
use super::{Site, eventually, eventually_at, json};

pub struct Pbs(Testbed);

impl std::ops::Deref for Pbs {
    type Target = Testbed;

    fn deref(&self) -> &Testbed {
        &self.0
    }
}

impl Pbs {
    pub fn start() -> Self {
        Self(Testbed::up("pbs", &[]))
    }

    pub fn settings(&self, user: &str, apply: &str) -> String {
        self.0.settings(user, apply) + "start_lead_seconds = 3\n"
    }

    pub async fn lab(&self) -> Site {
        self.lab_with(&self.settings("portal", "automatic")).await
    }

    /// The lab, once PBS has all of it.
    pub async fn lab_with(&self, settings: &str) -> Site {
        let site = Site::real(settings).await;
        site.add_flat_lab("main").await;
        eventually("PBS has the lab", async || {
            self.limits().contains("ncpus = [u:erin=48]") && self.limits().contains("[g:students=6]")
        })
        .await;
        eventually_at(&site.admin, "/clusters/main", |cluster| {
            cluster["differences"] == json!([]) && cluster["partitions"][0]["usable"] == 5
        })
        .await;
        site
    }

    #[track_caller]
    pub fn qmgr(&self, command: &str) -> String {
        self.run(&format!("qmgr -c '{command}'"))
    }

    pub fn limits(&self) -> String {
        self.qmgr("list server max_run_res,max_queued")
    }

    /// Submits a job that sleeps, and gives its id without the server's name.
    pub fn try_submit(&self, user: &str, options: &str) -> Result<String, String> {
        let id =
            self.attempt(user, &format!("qsub -o /dev/null -e /dev/null -l walltime=600 {options} -- /bin/sleep 600"))?;
        Ok(id.trim_end_matches(".head").into())
    }

    #[track_caller]
    pub fn submit(&self, user: &str, options: &str) -> String {
        self.try_submit(user, options).unwrap()
    }

    /// Empty if the job has none.
    pub fn attribute(&self, job: &str, key: &str) -> String {
        self.run(&format!("qstat -xfw '{job}' | sed -n 's/^    {key} = //p'"))
    }

    pub async fn await_job(&self, job: &str, key: &str, words: &str) {
        eventually(&format!("job {job} has {words} in {key}"), async || self.attribute(job, key).contains(words)).await;
    }

    pub async fn await_running(&self, job: &str) {
        self.await_job(job, "substate", "42").await;
    }
}
