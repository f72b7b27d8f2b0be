//! The three stories, from a form in Chromium to jobs on PBS and back.

use chrono::TimeDelta;

use crate::real::stories::{approve, end_early, file};
use crate::support::browser::Browser;
use crate::support::pbs::Pbs;
use crate::support::*;

#[tokio::test]
#[ignore = "needs PBS and Chromium"]
async fn real_pbs_runs_a_reservations_jobs_and_ending_it_harms_none() {
    let pbs = Pbs::start();
    let site = pbs.lab().await;
    let browser = Browser::start(&site.url).await;
    browser.open(&site.student, "/").await;
    browser.click("I need nodes").await;
    browser.sees("main", "deletes those that still wait").await;
    browser.type_in("nodes", "2").await;
    let page = file(&site, &browser, TimeDelta::hours(2)).await;
    approve(&site, &browser, &page, "-U carol -I -20 -l select=1:ncpus=64:host=cpu01+1:ncpus=64:host=cpu02").await;

    let line = browser.text("#standing pre").await;
    assert_eq!(line, "qsub -W group_list=students -q R0 job.sh");
    let options = line.trim_start_matches("qsub").trim_end_matches("job.sh");
    let running = pbs.submit("carol", &format!("{options} -l select=1:ncpus=64:host=cpu02"));
    pbs.await_running(&running).await;
    assert!(pbs.try_submit("erin", "-q R0").unwrap_err().contains("Unauthorized"));
    // The older job is first in line for cpu01 once that is free.
    let outside = pbs.submit("erin", "-l select=1:ncpus=1:host=cpu01");
    let waiting = pbs.submit("carol", &format!("{options} -l select=2:ncpus=64"));
    pbs.await_job(&outside, "comment", "Not Running").await;

    browser.open(&site.student, &page).await;
    browser.click("End early").await;
    browser.sees("main", "keep their nodes until they finish").await;
    browser.click("End it now").await;
    browser.sees("#standing", "It still has 1 job").await;
    pbs.await_running(&waiting).await;
    pbs.await_running(&outside).await;
    assert_eq!((pbs.attribute(&running, "job_state"), pbs.attribute(&waiting, "queue")), ("R".into(), "workq".into()));
    assert!(pbs.try_submit("carol", "-q R0").unwrap_err().contains("not enabled"));

    pbs.run(&format!("qdel {running}"));
    eventually("it is taken back", async || site.student.grant(1).await == "ended applied").await;
    assert_eq!((pbs.run("pbs_rstat"), pbs.attribute(&waiting, "job_state")), ("".into(), "R".into()));
}

#[tokio::test]
#[ignore = "needs PBS and Chromium"]
async fn real_pbs_lets_a_boosted_job_pass_an_older_one_and_the_points_go_at_the_end() {
    let pbs = Pbs::start();
    let site = pbs.lab().await;
    let whole = "-l select=5:ncpus=64";
    let blocker = pbs.submit("alice", whole);
    pbs.await_running(&blocker).await;
    let (older, boosted) = (pbs.submit("dave", &format!("{whole} -p 1023")), pbs.submit("carol", whole));

    let browser = Browser::start(&site.url).await;
    browser.open(&site.student, "/queue/priority").await;
    browser.sees("main", "Nothing here. qsub -p takes").await;
    browser.open(&site.student, "/").await;
    browser.click("My jobs must run sooner").await;
    let page = file(&site, &browser, TimeDelta::hours(2)).await;
    approve(&site, &browser, &page, &format!("qalter -l berth_boost=1000 {boosted}")).await;
    pbs.run(&format!("qdel {blocker}"));
    pbs.await_running(&boosted).await;
    assert_eq!(pbs.attribute(&older, "job_state"), "Q");

    let (later, points) = (pbs.submit("carol", &format!("{whole} -J 1-2")), "Resource_List.berth_boost");
    pbs.await_job(&later, points, "1000").await;
    end_early(&site, &browser, &page).await;
    eventually("its points are gone", async || pbs.attribute(&later, points) == "0").await;
    pbs.run(&format!("qhold {boosted}; qrerun {boosted}"));
    eventually("the requeued job has none either", async || pbs.attribute(&boosted, points) == "0").await;
}

#[tokio::test]
#[ignore = "needs PBS and Chromium"]
async fn real_pbs_starts_a_job_on_an_exception_and_the_ceiling_comes_back_by_itself() {
    let pbs = Pbs::start();
    let site = pbs.lab().await;
    pbs.await_running(&pbs.submit("dave", "-l select=1:ngpus=6")).await;
    let job = pbs.submit("carol", "-l select=1:ngpus=8");
    pbs.await_job(&job, "comment", "on resource ngpus").await;
    let path = format!("/clusters/main/jobs/{job}");
    eventually_at(&site.student, "/clusters/main/jobs", |jobs| jobs["items"][0]["action"]["amount"] == 14).await;
    assert!(
        site.student.get(&path).await.ok()["explanation"]
            .as_str()
            .unwrap()
            .contains("the share students allows 6 GPUs")
    );

    let browser = Browser::start(&site.url).await;
    browser.open(&site.student, "/").await;
    browser.click("We hit a limit").await;
    browser.type_in("ceiling.gpus", "14").await;
    let page = file(&site, &browser, TimeDelta::seconds(40)).await;
    browser.open(&site.supervisor, &page).await;
    browser.click("Approve").await;
    browser.sees("#standing", "It waits for an admin").await;
    approve(&site, &browser, &page, r#"qmgr -c 'set server max_run_res.ngpus += "[g:students=14]"'"#).await;
    pbs.await_running(&job).await;

    browser.sees("#standing", "nothing of it is left").await;
    pbs.control("restart", &[]);
    assert!(pbs.limits().contains("ngpus = [g:students=6]") && pbs.attribute(&job, "job_state") == "R");
}

#[tokio::test]
#[ignore = "needs PBS"]
async fn real_pbs_brings_an_exception_back_after_a_restart_and_berth_takes_it_away_again() {
    let pbs = Pbs::start();
    pbs.qmgr("set server max_run_res.mem = [g:PBS_GENERIC=64gb]");
    let site = pbs.lab().await;
    let id = site.student.file(with(exception(0), json!({"ceiling": {"gpus": null, "memory_gib": 512}}))).await;
    site.approve(id).await;
    eventually("it is in force", async || site.student.grant(id).await == "active applied").await;
    // Now the exception is the only entry on memory.
    pbs.qmgr("set server max_run_res.mem -= [g:PBS_GENERIC]");
    site.student.act(id, "end", json!({})).await.ok();
    eventually("it is taken back", async || site.student.grant(id).await == "ended applied").await;

    for _ in 0..2 {
        assert!(!pbs.limits().contains("mem"));
        site.admin.patch("/clusters/main", json!({"paused": true})).await.ok();
        pbs.control("restart", &[]);
        assert!(pbs.limits().contains("max_run_res.mem = [g:students=524288mb]"));
        site.admin.patch("/clusters/main", json!({"paused": false})).await.ok();
        eventually("it has gone again", async || !pbs.limits().contains("mem")).await;
    }
}
