//! Amendments, endings, budgets and hand edits, on Slurm.

use chrono::TimeDelta;

use crate::support::slurm::Slurm;
use crate::support::*;

async fn granted(site: &Site, request: Value) -> i64 {
    let id = site
        .student
        .file(with(request, json!({"starts_at": null, "ends_at": site.app.now() + TimeDelta::hours(1)})))
        .await;
    site.approve(id).await;
    until(site, id, "active applied").await;
    id
}

async fn until(site: &Site, id: i64, standing: &str) {
    let (state, sync) = standing.split_once(' ').unwrap();
    let is_right = |request: &Value| request["grant"]["state"] == state && request["grant"]["sync"] == sync;
    eventually_at(&site.student, &format!("/requests/{id}"), is_right).await;
}

#[tokio::test]
#[ignore = "needs Slurm"]
async fn a_running_reservation_is_grown_extended_shrunk_and_handed_over_without_harm() {
    let slurm = Slurm::start();
    let site = slurm.lab().await;
    let id = granted(&site, with(reservation(2), json!({"partition": "cpu"}))).await;
    let job = slurm.submit("carol", "--reservation=berth-1 -w cpu02 -t 600");
    slurm.await_job(&job, "RUNNING").await;
    let shows = |words: &str| assert!(slurm.run("scontrol -o show reservation").contains(words), "{words}");

    let amend = async |change: Value| {
        site.admin.post("/clusters/main/check", json!({})).await.ok();
        let began = site.app.now();
        eventually("the queue is read", async || {
            site.admin.get("/clusters/main").await.ok()["lanes"][3]["read_at"]
                .as_str()
                .unwrap()
                .parse::<berth::values::Time>()
                .unwrap()
                > began
        })
        .await;
        site.student
            .patch("/requests/1", with(json!({"revision": site.student.request(id).await["revision"]}), change))
            .await
            .ok()
    };
    amend(json!({"nodes": 4, "ends_at": site.app.now() + TimeDelta::hours(3)})).await;
    shows("Nodes=cpu[01-02] ");
    site.approve(id).await;
    until(&site, id, "active applied").await;
    shows("Nodes=cpu[01-04] ");
    assert_eq!(amend(json!({"nodes": 1})).await["state"], "approved");
    until(&site, id, "active applied").await;
    shows("Nodes=cpu02 ");
    let waiting = slurm.submit("carol", "--reservation=berth-1 --exclusive -t 10");
    amend(json!({"owner": "dave", "users": ["dave"]})).await;
    site.approve(id).await;
    until(&site, id, "active applied").await;
    shows("Users=dave ");
    slurm.await_job(&waiting, "RUNNING").await;
    assert_eq!(slurm.job(&job), "RUNNING None");
}

#[tokio::test]
#[ignore = "needs Slurm"]
async fn a_share_that_ends_stops_new_jobs_switches_defaults_and_kills_nothing() {
    let slurm = Slurm::start();
    let site = slurm.lab().await;
    site.admin.patch("/shares/public", json!({"members": ["erin", "dave"]})).await.ok();
    let running = slurm.submit("dave", "-A students");
    slurm.await_job(&running, "RUNNING").await;
    site.admin.patch("/shares/students", json!({"ends_at": site.app.now() + TimeDelta::seconds(5)})).await.ok();

    eventually("the removal is shown as waiting", async || {
        site.student.page("/shares/students").await.text("main").contains("once their jobs have finished")
    })
    .await;
    assert!(slurm.try_submit("dave", "-A students").is_err() && slurm.try_submit("carol", "").is_err());
    assert_eq!(slurm.job(&running), "RUNNING None");
    slurm.run(&format!("scancel {running}"));
    eventually("dave is out", async || slurm.run("sacctmgr -nP show assoc where user=dave format=Account") == "public")
        .await;
    assert_eq!(slurm.run("sacctmgr -nP show user dave format=DefaultAccount"), "public");

    let renewal = site.student.file(allocation("renew", json!({"ends_at": site.app.now() + TimeDelta::days(9)}))).await;
    site.approve(renewal).await;
    until(&site, renewal, "active applied").await;
    slurm.submit("dave", "-A students");
    slurm.submit("carol", "");
}

#[tokio::test]
#[ignore = "needs Slurm"]
async fn a_spent_budget_stops_submissions_and_no_job() {
    let slurm = Slurm::start();
    let site = slurm.lab().await;
    site.admin.patch("/shares/students", json!({"budget": {"core_hours": 1}})).await.ok();
    let job = slurm.submit("carol", "-N8 --exclusive");
    eventually("it takes no more", async || slurm.try_submit("dave", "-H").is_err()).await;
    assert_eq!(slurm.job(&job), "RUNNING None");
    assert_eq!(slurm.run("sacctmgr -nP show assoc where account=students format=GrpTRESMins | xargs"), "");
    let top_up = site.student.file(allocation("top_up", json!({"budget": {"core_hours": 1000}}))).await;
    site.approve(top_up).await;
    until(&site, top_up, "active applied").await;
    slurm.submit("dave", "");
}

#[tokio::test]
#[ignore = "needs Slurm"]
async fn hand_edits_are_reported_and_maintenance_is_taken_and_never_touched() {
    let slurm = Slurm::start();
    let site = slurm.lab().await;
    slurm.run("scontrol create reservation ReservationName=maint StartTime=now Duration=120 Nodes=gpu[01-02] Users=root Flags=MAINT");
    let maintenance = slurm.run("scontrol -o show reservation maint");
    let (raise, nodes) = (granted(&site, exception(20)).await, granted(&site, reservation(1)).await);
    assert_eq!(site.student.request(nodes).await["grant"]["nodes"], json!(["gpu03"]));

    slurm.run("sacctmgr -i modify account students set GrpTRES=gres/gpu=17; scontrol update ReservationName=berth-2 Users+=erin");
    site.admin.post("/clusters/main/check", json!({})).await.ok();
    until(&site, raise, "active drifted").await;
    until(&site, nodes, "active drifted").await;
    assert_eq!(slurm.limits("account=students"), "gres/gpu=17");
    for difference in site.differences().await {
        site.admin
            .post(&format!("/clusters/main/differences/{}", difference["id"]), json!({"resolution": "restore"}))
            .await
            .ok();
    }
    until(&site, raise, "active applied").await;
    until(&site, nodes, "active applied").await;
    assert!(slurm.try_submit("erin", "-p gpu --reservation=berth-2").is_err());
    assert_eq!(
        (slurm.limits("account=students"), slurm.run("scontrol -o show reservation maint")),
        ("gres/gpu=20".into(), maintenance)
    );
}

#[tokio::test]
#[ignore = "needs Slurm"]
async fn a_boost_copes_with_finished_tasks_and_with_a_job_that_comes_back() {
    let slurm = Slurm::start();
    let site = slurm.lab().await;
    slurm.await_job(&slurm.submit("alice", "-N8 --exclusive"), "RUNNING").await;
    let (array, single) = (slurm.submit("carol", "--array=1-3"), slurm.submit("carol", ""));
    slurm.run(&format!("scontrol update JobId={array}_1 Nice=0; scancel {array}_1"));
    let id = granted(&site, boost()).await;
    slurm.run(&format!("scancel {single}"));
    site.student.act(id, "end", json!({})).await.ok();
    until(&site, id, "ended applied").await;

    slurm.attempt("carol", &format!("scontrol requeue {single}")).unwrap();
    slurm.run(&format!("scontrol update JobId={single} StartTime=now"));
    eventually("no points are left", async || slurm.run("sprio -h -u carol -o %S | xargs") == "0 0").await;
}
