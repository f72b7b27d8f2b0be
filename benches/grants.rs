//! How long a grant takes to reach a real Slurm, and to leave it. Needs root and `tests/testbed/slurm install`.

#[allow(dead_code, unused_imports, reason = "the tests use the rest")]
#[path = "../tests/portal/support/mod.rs"]
mod support;

use std::time::{Duration, Instant};

use chrono::{SubsecRound, TimeDelta};
use support::slurm::Slurm;
use support::*;

const ROUNDS: usize = 15;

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

#[tokio::main]
async fn main() {
    let slurm = Slurm::start();
    let site = slurm.lab().await;
    slurm.await_job(&slurm.submit("alice", "-N8 --exclusive"), "RUNNING").await;
    slurm.submit("carol", "");

    println!("| Grant | Approval to read-back: median | worst | End time to read-back: median | worst |");
    println!("| --- | --- | --- | --- | --- |");
    for request in [reservation(2), boost(), exception(20)] {
        let (mut applying, mut taking_back) = (Vec::new(), Vec::new());
        for _ in 0..ROUNDS {
            let ends_at = site.app.now().trunc_subsecs(0) + TimeDelta::seconds(5);
            let id = site.student.file(with(request.clone(), json!({"starts_at": null, "ends_at": ends_at}))).await;
            if request["kind"] == "exception" {
                site.supervisor.approve(id).await.ok();
            }
            let began = Instant::now();
            site.admin.act(id, "approve", json!({"revision": 1})).await.ok();
            until(&site, id, "active applied").await;
            applying.push(began.elapsed());

            tokio::time::sleep(site.app.clock.until(ends_at)).await;
            until(&site, id, "ended applied").await;
            taking_back.push((site.app.now() - ends_at).to_std().unwrap());
        }
        println!("| {} | {} | {} |", request["kind"].as_str().unwrap(), summary(applying), summary(taking_back));
    }
}
