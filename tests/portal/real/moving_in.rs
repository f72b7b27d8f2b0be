//! Adoption, the lab on one account, manual mode, doctor and undo, on Slurm.

use std::path::Path;
use std::process::Output;

use chrono::TimeDelta;
use itertools::Itertools;

use crate::support::browser::Browser;
use crate::support::process::{Process, berth, scratch_folder};
use crate::support::slurm::Slurm;
use crate::support::*;

const STUDENTS: &str = "-A lab -p gpu";

async fn in_step(site: &Site) {
    let began = site.app.now();
    site.admin.post("/clusters/main/check", json!({})).await.ok();
    eventually_at(&site.admin, "/clusters/main", |cluster| {
        let read_at = cluster["lanes"][0]["read_at"].as_str().and_then(|time| time.parse::<berth::values::Time>().ok());
        cluster["lanes"][0]["lane"] == "accounts" && read_at > Some(began) && cluster["differences"] == json!([])
    })
    .await;
}

fn qos_limits(slurm: &Slurm) -> String {
    slurm.run("sacctmgr -nP show qos lab-students format=GrpTRES")
}

/// Runs the due tasks' commands as they are printed.
async fn do_tasks(site: &Site, slurm: &Slurm) {
    let due = async || site.tasks().await.into_iter().filter(|task| !task["id"].is_null()).collect_vec();
    eventually("a task is due", async || !due().await.is_empty()).await;
    due()
        .await
        .iter()
        .flat_map(|task| task["commands"].as_array().unwrap())
        .for_each(|command| _ = slurm.run(command.as_str().unwrap()));
    in_step(site).await;
}

/// Leaves a job waiting on the students' 14 GPUs, and has 20 approved. Gives the job and the request.
async fn hit_the_ceiling(site: &Site, slurm: &Slurm, lasting: TimeDelta) -> (String, i64) {
    slurm.await_job(&slurm.submit("dave", &format!("{STUDENTS} -N2 --gres=gpu:rtx_4090:6")), "RUNNING").await;
    let job = slurm.submit("carol", &format!("{STUDENTS} -N2 --gres=gpu:pro_6000:4"));
    slurm.await_job(&job, "PENDING QOSGrpGRES").await;
    let id = site
        .student
        .file(with(exception(20), json!({"share": "lab-students", "ends_at": site.app.now() + lasting})))
        .await;
    site.approve(id).await;
    (job, id)
}

#[tokio::test]
#[ignore = "needs Slurm and Chromium"]
async fn two_hundred_accounts_and_two_thousand_members_are_adopted_with_no_write() {
    let slurm = Slurm::start();
    let accounts = (0..200).map(|number| format!("p{number}")).collect_vec();
    slurm.run(&format!(
        "sacctmgr -i add account {} parent=staff GrpTRES=cpu=64,gres/gpu=2 Fairshare=7",
        accounts.join(",")
    ));
    // Ten people in each account, twenty accounts at a time.
    for (batch, accounts) in accounts.chunks(20).enumerate() {
        let logins = (0..10).map(|number| format!("u{batch}x{number}")).join(",");
        slurm.run(&format!("sacctmgr -i add user {logins} account={} MaxSubmitJobs=5", accounts.join(",")));
    }
    let state = || slurm.run("sacctmgr -nP show transactions format=ID | wc -l; sacctmgr -nP show assoc | cksum");
    let before = state();

    let site = Site::real(&slurm.settings("portal", "automatic")).await;
    in_step(&site).await;
    let browser = Browser::start(&site.url).await;
    browser.open(&site.admin, "/admin/adopt").await;
    browser.click("Tick all 203").await;
    browser.type_in("email_domain", "example.edu").await;
    browser.click("Adopt the ticked accounts").await;
    browser.sees("main", "The accounts are adopted").await;
    in_step(&site).await;
    in_step(&site).await;

    assert_eq!(state(), before);
    assert!(!site.admin.get("/export/audit").await.body.contains("sent a command"));
    assert_eq!(site.admin.get("/export/roster").await.body.matches("\"member\",\"p").count(), 2000 + 1);
    let share = site.admin.get("/shares/p199").await.ok();
    assert_eq!(
        json!([share["parent"], share["ceiling"], share["per_member"], share["fair_share"]]),
        json!(["staff", {"cores": 64, "gpus": 2}, {"jobs": 5}, 7])
    );
}

#[tokio::test]
#[ignore = "needs Slurm"]
async fn the_lab_runs_on_one_account_with_an_administrators_rights() {
    let slurm = Slurm::start();
    slurm.run("scontrol update PartitionName=cpu QOS=normal");
    let site = Site::real(&(slurm.settings("root", "automatic") + "per_person = { jobs = 10, qos = 'normal' }")).await;
    site.add_example_lab().await;
    in_step(&site).await;
    assert_eq!(qos_limits(&slurm), "cpu=1280,gres/gpu=14,mem=5T");
    assert!(slurm.try_submit("carol", "-A lab --qos=normal").unwrap_err().contains("Invalid qos"));

    let (job, id) = hit_the_ceiling(&site, &slurm, TimeDelta::seconds(15)).await;
    slurm.await_job(&job, "RUNNING").await;
    eventually("it is taken back", async || site.student.grant(id).await == "ended applied").await;
    assert_eq!((&*qos_limits(&slurm), &*slurm.job(&job)), ("cpu=1280,gres/gpu=14,mem=5T", "RUNNING None"));

    let blocked = "-A lab -p gpu -N2 --gres=gpu:rtx_4090:7";
    let factor = |job: &str| slurm.run(&format!("sprio -h -j {job} -o %B"));
    let (staff, student) = (slurm.submit("alice", blocked), slurm.submit("carol", blocked));
    eventually("students are at 0.2 of staff", async || (&*factor(&staff), &*factor(&student)) == ("10000", "2000"))
        .await;

    // Moving up leaves no waiting job in a QOS that its owner has lost.
    site.admin.patch("/shares/lab", json!({"members": ["alice", "bob", "carol"]})).await.ok();
    in_step(&site).await;
    assert_eq!(slurm.run(&format!("squeue -h -j {student} -o %q")), "normal");

    slurm.run("scancel -u alice; scancel -u carol; scancel -u dave");
    slurm.await_job(&slurm.submit("erin", "-A public -p gpu --gres=gpu:1"), "PENDING AssocGrpGRES").await;
    site.admin.patch("/shares/public", json!({"members": ["erin", "carol", "dave"]})).await.ok();
    in_step(&site).await;
    eventually("dave has no jobs", async || slurm.run("squeue -h -u dave").is_empty()).await;
    (0..10).for_each(|number| _ = slurm.submit("dave", &format!("-H -p cpu -A {}", ["lab", "public"][number % 2])));
    for account in ["lab", "public"] {
        assert!(
            slurm
                .try_submit("dave", &format!("-p cpu -A {account}"))
                .unwrap_err()
                .contains("QOSMaxSubmitJobPerUserLimit")
        );
    }
}

#[tokio::test]
#[ignore = "needs Slurm"]
async fn the_lab_runs_in_manual_mode_with_no_rights_at_all() {
    let slurm = Slurm::start();
    let site = Site::real(&slurm.settings("frank", "manual")).await;
    site.add_example_lab().await;
    eventually("the roster is in the tasks", async || {
        json!(site.tasks().await).to_string().contains("name=carol,dave")
    })
    .await;
    do_tasks(&site, &slurm).await;

    let (job, id) = hit_the_ceiling(&site, &slurm, TimeDelta::seconds(25)).await;
    assert_eq!((&*site.student.grant(id).await, &*slurm.job(&job)), ("active pending", "PENDING QOSGrpGRES"));
    do_tasks(&site, &slurm).await;
    assert_eq!(site.student.grant(id).await, "active applied");
    slurm.await_job(&job, "RUNNING").await;

    do_tasks(&site, &slurm).await;
    assert_eq!(
        (&*qos_limits(&slurm), &*site.student.grant(id).await),
        ("cpu=1280,gres/gpu=14,mem=5T", "ended applied")
    );
}

#[tokio::test]
#[ignore = "needs Slurm"]
async fn doctor_names_empty_gestures_and_undo_takes_back_what_a_stopped_portal_left() {
    let (slurm, data) =
        (Slurm::start_with("PriorityWeightAssoc=0\nAccountingStorageEnforce=associations"), scratch_folder());
    let settings = data.path().join("berth.toml");
    let command = |settings: &Path| {
        let mut command = berth();
        command.env("BERTH_DATA", data.path()).env("BERTH_CONFIG", settings);
        command
    };
    let run = |line: &str| {
        let Output { status, stdout, stderr } = command(&settings).args(line.split(' ')).output().unwrap();
        (status.success(), String::from_utf8([stdout, stderr].concat()).unwrap())
    };
    std::fs::write(&settings, slurm.settings("portal", "automatic") + "[[policy.rule]]\napprovers = []").unwrap();
    run("user add carol --email carol@example.edu --admin");
    let (portal, printed) = Process::portal(command(&settings).arg("serve"));
    let mut carol = Client::anonymous(&printed[0]);
    carol.token = Some(run("token create carol").1.trim().into());
    carol.post("/groups", json!({"name": "Lab"})).await.ok();
    carol.post("/shares", json!({"name": "students", "group": "Lab", "members": ["carol"], "ceiling": {"gpus": 14}, "priority_factor": 0.5})).await.ok();
    eventually("the nodes are known", async || carol.get("/clusters/main").await.ok()["partitions"] != json!([])).await;
    for request in [exception(20), reservation(1)] {
        let id = carol
            .file(with(
                request,
                json!({"starts_at": null, "ends_at": berth::clock::Clock::default().now() + TimeDelta::hours(1)}),
            ))
            .await;
        eventually("it is in force", async || carol.grant(id).await == "active applied").await;
    }
    drop(portal);

    let (is_well, report) = run("doctor");
    for words in
        ["Slurm enforces no limits", "Fix: Set PriorityWeightAssoc", "run as, has the rights", "found 2 problems"]
    {
        assert!(!is_well && report.contains(words), "{words}: {report}");
    }
    let without_cluster = data.path().join("empty.toml");
    std::fs::write(&without_cluster, "").unwrap();
    let refusal = command(&without_cluster).args(["serve", "--listen", "127.0.0.1:0"]).output().unwrap();
    assert!(String::from_utf8_lossy(&refusal.stderr).contains("the cluster main has grants"));

    assert!(run("undo").1.contains("scontrol delete ReservationName=berth-2"));
    assert_eq!(slurm.limits("account=students"), "gres/gpu=20");
    assert!(run("undo --apply").0);
    assert_eq!(
        (&*slurm.limits("account=students"), &*slurm.run("scontrol show reservation")),
        ("gres/gpu=14", "No reservations in the system")
    );
    assert_eq!(run("undo"), (true, "# main\n# Nothing to take back.\n".into()));
}
