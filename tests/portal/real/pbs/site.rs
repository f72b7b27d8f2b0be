//! Set-up, adoption, drift, the queue, orders, restrictions and manual mode, on PBS.

use berth::doctor::{self, Verdict};
use chrono::TimeDelta;

use crate::support::pbs::Pbs;
use crate::support::*;

#[tokio::test]
#[ignore = "needs PBS"]
async fn real_pbs_is_set_up_by_the_commands_that_doctor_names() {
    let pbs = Pbs::start();
    pbs.qmgr("unset server job_sort_formula, operators, acl_resv_users, job_history_enable");
    pbs.qmgr("delete resource berth_boost");
    let site = Site::real(&pbs.settings("portal", "automatic")).await;
    let fixes = async || {
        let findings = doctor::examine(&site.app).await.unwrap().into_iter();
        findings
            .filter_map(|finding| if let Verdict::Problem(fix) = finding.verdict { Some(fix) } else { None })
            .collect::<Vec<_>>()
    };
    let needed = fixes().await;
    assert_eq!(needed.len(), 5, "{needed:#?}");
    for fix in needed {
        pbs.run(&fix.split('`').nth(1).unwrap().replace("HOST", "head"));
    }
    assert_eq!(fixes().await, [""; 0]);
}

#[tokio::test]
#[ignore = "needs PBS"]
async fn real_pbs_is_adopted_unchanged_and_hand_edits_are_reported() {
    let pbs = Pbs::start();
    pbs.qmgr(r#"set server max_run_res.ncpus = "[g:PBS_GENERIC=16],[g:staff=128],[u:alice=8],[u:bob=8]", max_run_res.mem = [g:staff=1tb]"#);
    let (before, site) =
        (pbs.limits(), Site::real(&(pbs.settings("portal", "automatic") + "per_person = { jobs = 10 }")).await);
    eventually("the limit on each person is set", async || pbs.limits().contains("max_queued = [u:PBS_GENERIC=10]"))
        .await;
    let adoption = json!({"accounts": ["staff", "students"], "email_domain": "example.edu"});
    site.admin.post("/clusters/main/adoption", adoption).await.ok();
    let staff = site.admin.get("/shares/staff").await.ok();
    assert_eq!(
        (&staff["ceiling"], &staff["members"]),
        (&json!({"cores": 128, "memory_gib": 1024}), &json!(["alice", "bob"]))
    );

    pbs.qmgr("set server max_run_res.ncpus += [g:staff=200]");
    site.admin.post("/clusters/main/check", json!({})).await.ok();
    eventually_at(&site.admin, "/differences", |all| all["items"][0]["observed"] == "200").await;
    let difference = format!("/clusters/main/differences/{}", site.differences().await[0]["id"]);
    site.admin.post(&difference, json!({"resolution": "restore"})).await.ok();
    eventually("all is as before", async || before.lines().all(|line| pbs.limits().contains(line))).await;

    site.admin.patch("/shares/staff", json!({"members": ["alice", "bob", "carol"], "fair_share": 30})).await.ok();
    eventually("there is a task", async || site.tasks().await.len() == 1).await;
    assert_eq!(site.tasks().await[0]["commands"], json!(["gpasswd -a carol staff"]));
    assert!(pbs.try_submit("carol", "-W group_list=staff").is_err());
    pbs.run("gpasswd -a carol staff");
    eventually("the task has gone", async || site.tasks().await.is_empty()).await;
    let job = pbs.submit("carol", "-W group_list=staff");
    eventually_at(&site.admin, "/clusters/main/jobs", |jobs| jobs["items"][0]["account"] == "staff").await;
    assert_eq!(pbs.attribute(&job, "egroup"), "staff");

    let weights = site.admin.get("/clusters/main/weights").await.body;
    let tree = pbs.run(&format!("cat > /mnt/pbs/sched_priv/resource_group <<'END'\n{weights}END\npbsfs -g staff 2>&1"));
    assert!(tree.lines().any(|line| line.starts_with("Shares") && line.ends_with(": 30")), "{tree}");
}

#[tokio::test]
#[ignore = "needs PBS"]
async fn real_pbs_has_its_queue_explained_and_ranked_and_takes_orders_and_restrictions() {
    let pbs = Pbs::start();
    pbs.qmgr(r#"set server job_sort_formula = "job_priority + ncpus + berth_boost""#);
    pbs.qmgr("create queue short queue_type=e, enabled=true, started=true, max_run=[u:PBS_GENERIC=0]");
    pbs.qmgr("create queue closed queue_type=e, enabled=true, started=false");
    let site = pbs.lab().await;
    let blocker = pbs.submit("alice", "-l select=4:ncpus=64");
    pbs.await_running(&blocker).await;
    for (user, options, words) in [
        ("erin", "-l select=1:ncpus=50", "the cluster allows 48 cores for its owner"),
        ("carol", "-h", "Its owner has put it on hold"),
        ("carol", "-a 203001010000", "not to start before"),
        ("carol", &format!("-W depend=afterok:{blocker}"), "It waits for another job: afterok:0.head"),
        ("carol", "-l select=9:ncpus=64", "Can Never Run"),
        ("carol", "-q short", "A limit that Berth does not manage"),
        ("carol", "-q closed", "Admins have stopped the partition closed"),
    ] {
        let path = format!("/clusters/main/jobs/{}", pbs.submit(user, options));
        eventually("the job is read", async || site.admin.get(&path).await.status == 200).await;
        eventually_at(&site.admin, &path, |job| job["explanation"].as_str().unwrap().contains(words)).await;
    }
    assert!(site.student.page("/queue/priority").await.text("main").contains("It counts here, and across all users"));

    let [first, second, third] = ["carol", "dave", "dave"].map(|user| pbs.submit(user, "-l select=5:ncpus=64"));
    let path = |job: &str| format!("/clusters/main/jobs/{job}");
    eventually("they are read", async || {
        site.admin.get(&path(&third)).await.body.contains("The nodes that it needs are busy")
    })
    .await;
    let order = async |by: &Client, job: &str, order: Value| {
        by.post(&format!("{}/orders", path(job)), with(order, json!({"reason": "A test"}))).await
    };
    order(&site.student, &first, json!({"action": "lower", "points": 2000})).await.invalid("points", "0 to 1,024");
    order(&site.student, &first, json!({"action": "lower", "points": 400})).await.ok();
    order(&site.admin, &third, json!({"action": "raise", "points": 5})).await.ok();
    eventually_at(&site.admin, &path(&first), |job| job["priority"] == -80).await;
    eventually_at(&site.admin, &path(&third), |job| job["priority"] == 325).await;
    for (ending, starting) in [(&blocker, &third), (&third, &second), (&second, &first)] {
        order(&site.admin, ending, json!({"action": "end"})).await.ok();
        pbs.await_running(starting).await;
    }

    let until = site.app.now() + TimeDelta::seconds(10);
    site.admin.post("/users/dave/restriction", json!({"ends_at": until, "reason": "Misuse"})).await.ok();
    eventually("dave is refused", async || {
        pbs.try_submit("dave", "-h").is_err_and(|said| said.contains("Maximum number of jobs"))
    })
    .await;
    eventually("it is lifted", async || pbs.try_submit("dave", "-h").is_ok()).await;
    pbs.control("restart", &[]);
    eventually("it is lifted again", async || pbs.try_submit("dave", "-h").is_ok()).await;
}

#[tokio::test]
#[ignore = "needs PBS"]
async fn real_pbs_takes_the_commands_that_a_person_is_given() {
    let pbs = Pbs::start();
    let site = Site::real(&pbs.settings("pbsdata", "manual")).await;
    let do_tasks = async || {
        eventually("there is a task", async || site.tasks().await.iter().any(|task| task["id"].is_i64())).await;
        for task in site.tasks().await.iter().filter(|task| task["id"].is_i64()) {
            for command in task["commands"].as_array().unwrap() {
                pbs.attempt("portal", &format!("export TZ=Asia/Tokyo; {}", command.as_str().unwrap())).unwrap();
            }
        }
        site.admin.post("/clusters/main/check", json!({})).await.ok();
        eventually("they are done", async || site.tasks().await.iter().all(|task| task["id"].is_null())).await;
    };
    site.add_flat_lab("main").await;
    eventually("all are there", async || json!(site.tasks().await).to_string().contains("u:erin")).await;
    do_tasks().await;
    let array = pbs.submit("carol", "-h -J 1-2");
    let times = json!({"starts_at": null, "ends_at": site.app.now() + TimeDelta::hours(1)});
    for request in [with(reservation(1), json!({"partition": "workq"})), boost(), exception(9)] {
        let id = site.student.file(with(request, times.clone())).await;
        site.approve(id).await;
        do_tasks().await;
        assert_eq!(site.student.grant(id).await, "active applied");
        site.student.act(id, "end", json!({})).await.ok();
        do_tasks().await;
        assert_eq!(site.student.grant(id).await, "ended applied");
    }
    assert_eq!((pbs.run("pbs_rstat"), pbs.attribute(&array, "Resource_List.berth_boost")), ("".into(), "0".into()));
}
