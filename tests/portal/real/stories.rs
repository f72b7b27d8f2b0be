//! The three stories, from a form in Chromium to jobs on Slurm and back, with its tools at hand and over SSH.

use berth::values::time::{self, Edge};
use chrono::{SubsecRound, TimeDelta};

use crate::support::browser::Browser;
use crate::support::slurm::Slurm;
use crate::support::sshd::Sshd;
use crate::support::*;

pub(super) async fn file(site: &Site, browser: &Browser, lasting: TimeDelta) -> String {
    browser
        .pick_time("ends_at", &time::to_input(site.app.now().trunc_subsecs(0) + lasting, site.app.zone(), Edge::End))
        .await;
    browser.type_in("reason", "The deadline is near").await;
    browser.sees("#outlook", "Decided by").await;
    browser.click("File the request").await;
    browser.sees("#standing", "It waits for").await;
    browser.path().await
}

/// Approves as the admin, who must see this in the commands first.
pub(super) async fn approve(site: &Site, browser: &Browser, page: &str, command: &str) {
    eventually("the admin sees the command", async || site.admin.page(page).await.text("#outlook").contains(command))
        .await;
    browser.open(&site.admin, page).await;
    browser.sees("#outlook", command).await;
    browser.click("Approve").await;
    browser.sees("#standing", "It is in force").await;
}

pub(super) async fn end_early(site: &Site, browser: &Browser, page: &str) {
    browser.open(&site.student, page).await;
    browser.click("End early").await;
    browser.sees("main", "No job is stopped").await;
    browser.click("End it now").await;
    browser.sees("#standing", "It was ended early").await;
}

async fn a_reservation_runs_its_holders_jobs_and_ending_it_harms_none(more_settings: &str) {
    let slurm = Slurm::start();
    let site = slurm.lab_with(more_settings).await;
    let browser = Browser::start(&site.url).await;
    browser.open(&site.student, "/").await;
    browser.click("I need nodes").await;
    browser.click("cpu").await;
    browser.type_in("nodes", "2").await;
    let page = file(&site, &browser, TimeDelta::hours(2)).await;
    approve(&site, &browser, &page, "'Nodes=cpu[01-02]' Users=carol").await;

    let line = browser.text("#standing pre").await;
    let options = line.trim_start_matches("sbatch").trim_end_matches("job.sh");
    let running = slurm.submit("carol", &format!("{options} -N2 --exclusive"));
    slurm.await_job(&running, "RUNNING").await;
    assert_eq!(slurm.run(&format!("squeue -h -j {running} -o '%N %v'")), "cpu[01-02] berth-1");
    assert!(slurm.try_submit("erin", "--reservation=berth-1").unwrap_err().contains("Access denied"));
    let waiting = slurm.submit("carol", &format!("{options} -N1 --exclusive"));
    let outside = slurm.submit("erin", "-w cpu01");
    slurm.await_job(&waiting, "PENDING Resources").await;
    assert!(slurm.job(&outside).starts_with("PENDING"));

    end_early(&site, &browser, &page).await;
    assert_eq!(slurm.run("scontrol show reservation"), "No reservations in the system");
    slurm.await_job(&waiting, "RUNNING").await;
    assert_eq!(slurm.job(&running), "RUNNING None");
}

async fn a_boosted_job_passes_an_older_one_and_the_points_go_at_the_end(more_settings: &str) {
    let slurm = Slurm::start();
    let site = slurm.lab_with(more_settings).await;
    let whole = "-N8 --exclusive";
    let blocker = slurm.submit("alice", whole);
    slurm.await_job(&blocker, "RUNNING").await;
    let (older, boosted) = (slurm.submit("dave", whole), slurm.submit("carol", whole));
    let priority = |job| slurm.run(&format!("squeue -h -j {job} -o %Q")).parse::<u64>().unwrap();
    assert!(priority(&older) >= priority(&boosted));

    let browser = Browser::start(&site.url).await;
    browser.open(&site.student, "/").await;
    browser.click("My jobs must run sooner").await;
    let page = file(&site, &browser, TimeDelta::hours(2)).await;
    approve(&site, &browser, &page, &format!("JobId={boosted} SiteFactor=22000")).await;
    slurm.run(&format!("scancel {blocker}"));
    slurm.await_job(&boosted, "RUNNING").await;
    assert!(slurm.job(&older).starts_with("PENDING"));

    let later = slurm.submit("carol", whole);
    let points = |job| slurm.run(&format!("sprio -h -j {job} -o %S"));
    eventually("the later job is boosted", async || points(&later) == "22000").await;
    end_early(&site, &browser, &page).await;
    eventually("its points are gone", async || points(&later) == "0").await;
    // It must neither start again nor stay deferred, or sprio would not show it.
    slurm.run(&format!("scontrol requeuehold {boosted}"));
    eventually("another job has the nodes", async || {
        [&older, &later].iter().any(|job| slurm.job(job).starts_with("RUNNING"))
    })
    .await;
    slurm.run(&format!("scontrol release {boosted}; scontrol update JobId={boosted} StartTime=now"));
    eventually("the requeued job has none either", async || points(&boosted) == "0").await;
}

async fn an_exception_starts_a_job_and_the_ceiling_comes_back_by_itself(more_settings: &str) {
    let slurm = Slurm::start();
    let site = slurm.lab_with(more_settings).await;
    slurm.await_job(&slurm.submit("dave", "-p gpu -N2 --gres=gpu:rtx_4090:6"), "RUNNING").await;
    let job = slurm.submit("carol", "-p gpu -N2 --gres=gpu:pro_6000:4");
    slurm.await_job(&job, "PENDING AssocGrpGRES").await;

    let browser = Browser::start(&site.url).await;
    browser.open(&site.student, "/").await;
    browser.click("We hit a limit").await;
    browser.type_in("ceiling.gpus", "20").await;
    let page = file(&site, &browser, TimeDelta::seconds(45)).await;
    browser.open(&site.admin, &page).await;
    assert_eq!(browser.text("#decision").await, "");
    browser.open(&site.supervisor, &page).await;
    browser.sees("#outlook", "14 → 20 GPUs").await;
    browser.click("Approve").await;
    browser.sees("#standing", "It waits for an admin").await;
    approve(&site, &browser, &page, "set GrpTRES=gres/gpu=20").await;
    assert_eq!(slurm.limits("account=students"), "gres/gpu=20");
    slurm.await_job(&job, "RUNNING").await;

    browser.sees("#standing", "nothing of it is left").await;
    assert_eq!((&*slurm.limits("account=students"), &*slurm.job(&job)), ("gres/gpu=14", "RUNNING None"));
}

macro_rules! both_ways {
    ($($story:ident),*) => {$(
        mod $story {
            #[tokio::test]
            #[ignore = "needs Slurm and Chromium"]
            async fn at_hand() {
                super::$story("").await;
            }

            #[tokio::test]
            #[ignore = "needs Slurm, Chromium and sshd"]
            async fn over_ssh() {
                let sshd = super::Sshd::start("true").await;
                super::$story(&sshd.setting()).await;
                assert_eq!(sshd.logins(), 1);
            }
        }
    )*};
}

both_ways!(
    a_reservation_runs_its_holders_jobs_and_ending_it_harms_none,
    a_boosted_job_passes_an_older_one_and_the_points_go_at_the_end,
    an_exception_starts_a_job_and_the_ceiling_comes_back_by_itself
);
