//! How long a grant takes to reach a real scheduler, and to leave it.
//!
//! Needs root, `tests/testbed/slurm install` and sshd. With `BERTH_TEST_PBS` set, it times that PBS too.

#[allow(dead_code, unused_imports, reason = "the tests use the rest")]
#[path = "../tests/portal/support/mod.rs"]
mod support;

use std::time::{Duration, Instant};

use chrono::{SubsecRound, TimeDelta};
use support::pbs::Pbs;
use support::slurm::Slurm;
use support::sshd::Sshd;
use support::*;

const ROUNDS: usize = 9;
const LONG_QUEUE: usize = 10_000;

async fn until(site: &Site, id: i64, standing: &str) {
    let began = Instant::now();
    while site.student.grant(id).await != standing {
        assert!(began.elapsed() < Duration::from_secs(60), "{}", site.student.request(id).await);
        tokio::time::sleep(Duration::from_millis(5)).await;
    }
}

fn summary(mut times: Vec<Duration>) -> String {
    times.sort();
    format!("{} ms | {} ms", times[times.len() / 2].as_millis(), times[times.len() - 1].as_millis())
}

async fn time_grants(cluster: &str, site: &Site, partition: &str) {
    for request in [with(reservation(1), json!({"partition": partition})), boost(), exception(20)] {
        let (mut applying, mut taking_back) = (Vec::new(), Vec::new());
        for _ in 0..ROUNDS {
            let ends_at = site.app.now().trunc_subsecs(0) + TimeDelta::seconds(8);
            let id = site.student.file(with(request.clone(), json!({"starts_at": null, "ends_at": ends_at}))).await;
            if request["kind"] == "exception" {
                site.supervisor.approve(id).await.ok();
            }
            let began = Instant::now();
            site.admin.act(id, "approve", json!({"revision": 1})).await.ok();
            until(site, id, "active applied").await;
            applying.push(began.elapsed());

            tokio::time::sleep(site.app.clock.until(ends_at)).await;
            until(site, id, "ended applied").await;
            taking_back.push((site.app.now() - ends_at).to_std().unwrap());
        }
        println!(
            "| {cluster} | {} | {} | {} |",
            request["kind"].as_str().unwrap(),
            summary(applying),
            summary(taking_back)
        );
    }
}

async fn time_slurm(cluster: &str, more_settings: &str) {
    let slurm = Slurm::start();
    let site = slurm.lab_with(more_settings).await;
    slurm.await_job(&slurm.submit("alice", "-N8 --exclusive"), "RUNNING").await;
    slurm.submit("carol", "");
    time_grants(cluster, &site, "gpu").await;
}

async fn time_pbs() {
    let pbs = Pbs::start();
    let site = pbs.lab_with(&pbs.settings("portal", "automatic").replace("queue_poll_seconds = 2", "")).await;
    pbs.submit("carol", "-h");
    time_grants("PBS", &site, "workq").await;
    pbs.attempt("dave", &format!("for job in $(seq {LONG_QUEUE}); do qsub -z -h -- /bin/true; done")).unwrap();
    time_grants(&format!("PBS, {LONG_QUEUE} jobs"), &site, "workq").await;
}

#[tokio::main]
async fn main() {
    println!("| Cluster | Grant | Approval to read-back: median | worst | End time to read-back: median | worst |");
    println!("| --- | --- | --- | --- | --- | --- |");
    if std::env::var_os("BERTH_TEST_PBS").is_some() {
        time_pbs().await;
    }
    time_slurm("Slurm", "").await;
    time_slurm("Slurm over SSH", &Sshd::start("true").await.setting()).await;
}
