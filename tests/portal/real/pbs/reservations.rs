//! Reservations that PBS confirms late, denies, or cannot change.

use chrono::{SubsecRound, TimeDelta};

use crate::support::pbs::Pbs;
use crate::support::*;

fn in_hours(site: &Site, nodes: u64, hours: i64) -> Value {
    let start = site.app.now().trunc_subsecs(0) + TimeDelta::hours(hours);
    with(
        reservation(nodes),
        json!({"partition": "workq", "starts_at": (hours > 0).then_some(start), "ends_at": start + TimeDelta::hours(2)}),
    )
}

async fn await_grant(site: &Site, id: i64, is_right: impl Fn(&Value) -> bool) -> Value {
    eventually_at(&site.student, &format!("/requests/{id}"), |request| is_right(&request["grant"])).await;
    site.student.request(id).await["grant"].clone()
}

fn says(grant: &Value, words: &str) -> bool {
    grant["detail"].as_str().is_some_and(|detail| detail.contains(words))
}

#[tokio::test]
#[ignore = "needs PBS"]
async fn real_pbs_confirms_late_or_denies_and_a_reservation_is_found_again_after_a_crash() {
    let pbs = Pbs::start();
    let mut site = pbs.lab().await;
    pbs.qmgr("set server scheduling = false");
    let id = site.student.file(in_hours(&site, 1, 5)).await;
    site.approve(id).await;
    eventually("PBS has it, unconfirmed", async || pbs.run("pbs_rstat -f").contains("RESV_UNCONFIRMED")).await;
    // The writer dies while pbs_rsub waits, and another takes over.
    site.start_workers().await;
    await_grant(&site, id, |grant| grant["sync"] == "pending" && says(grant, "yet to confirm")).await;
    pbs.qmgr("set server scheduling = true");
    let grant = await_grant(&site, id, |grant| grant["sync"] == "applied").await;
    assert_eq!(
        (pbs.run("pbs_rstat -f | grep -c 'Reserve_Name = berth-1'"), &grant["scheduler_id"]),
        ("1".into(), &json!("R0"))
    );
    assert!(site.take_mail().await.contains(&"carol: Confirmed".into()));

    // Berth does not read this setting.
    pbs.qmgr("set server resources_available.ncpus = 10");
    let denied = site.student.file(in_hours(&site, 1, 72)).await;
    site.approve(denied).await;
    await_grant(&site, denied, |grant| grant["sync"] == "failing" && says(grant, "DENIED")).await;
    pbs.qmgr("unset server resources_available.ncpus");
    await_grant(&site, denied, |grant| grant["sync"] == "applied").await;

    // Someone else's reservation is not Berth's for having its name.
    pbs.qmgr("set server acl_resv_user_enable = false");
    pbs.run("pbs_rdel R0");
    pbs.attempt("dave", "pbs_rsub -I 10 -N berth-1 -R $(date -d '+9 hours' +%Y%m%d%H%M) -D 600 -l select=1:ncpus=1")
        .unwrap();
    site.admin.post("/clusters/main/check", json!({})).await.ok();
    await_grant(&site, id, |grant| grant["sync"] == "drifted" && says(grant, "is absent")).await;
    site.student.act(id, "end", json!({})).await.ok();
    await_grant(&site, id, |grant| grant["sync"] == "applied").await;
    assert!(pbs.run("pbs_rstat -f").contains("Reserve_Owner = dave@"));
}

#[tokio::test]
#[ignore = "needs PBS"]
async fn real_pbs_follows_amendments_lost_nodes_and_maintenance() {
    let pbs = Pbs::start();
    let site = pbs.lab().await;
    let id = site.student.file(in_hours(&site, 1, 5)).await;
    site.approve(id).await;
    await_grant(&site, id, |grant| grant["sync"] == "applied").await;
    let waiting = pbs.submit("carol", "-q R0 -h");
    let amend = async |changes: Value| {
        let revision = site.student.request(id).await["revision"].clone();
        if site.student.patch(&format!("/requests/{id}"), with(changes, json!({"revision": revision}))).await.ok()["state"]
            != "approved"
        {
            site.approve(id).await;
        }
        await_grant(&site, id, |grant| grant["sync"] == "applied").await
    };
    let shown = |key: &str| pbs.run(&format!("pbs_rstat -f | sed -n 's/^{key} = //p'"));

    let later = site.app.now().trunc_subsecs(0) + TimeDelta::hours(9);
    assert_eq!(amend(json!({"ends_at": later, "users": ["carol", "dave"]})).await["scheduler_id"], "R0");
    assert_eq!(
        (shown("Authorized_Users"), shown("reserve_end")),
        ("carol,dave".into(), later.format("%a %b %d %T %Y").to_string())
    );
    assert_ne!(amend(json!({"nodes": 2})).await["scheduler_id"], "R0");
    assert_eq!(
        (shown("resv_nodes"), pbs.attribute(&waiting, "queue")),
        ("(cpu01:ncpus=64)+(cpu02:ncpus=64)".into(), "workq".into())
    );
    assert!(site.take_mail().await.contains(&"dave: New queue".into()));

    pbs.qmgr("set node cpu01 state = offline");
    await_grant(&site, id, |grant| grant["sync"] == "applied" && grant["nodes"] == json!(["cpu02", "cpu03"])).await;
    assert_eq!(shown("resv_nodes"), "(cpu02:ncpus=64)+(cpu03:ncpus=64)");
    amend(json!({"nodes": 1})).await;
    assert_eq!(shown("resv_nodes"), "(cpu02:ncpus=64)");
    pbs.control("restart", &[]);
    site.admin.post("/clusters/main/check", json!({})).await.ok();
    assert!(shown("Resource_List.select").contains("cpu03"), "PBS has forgotten the narrowing");

    let window = json!({"node_names": "gpu[01-02]", "starts_at": later, "ends_at": later + TimeDelta::hours(1), "reason": "Firmware"});
    let made = site.admin.post("/maintenance", window).await.ok();
    eventually("PBS has the window", async || shown("resv_nodes").contains("(gpu01:ncpus=64)+(gpu02:ncpus=64)")).await;
    let path = format!("/maintenance/{}", made["id"]);
    site.admin.patch(&path, json!({"ends_at": later + TimeDelta::hours(3)})).await.ok();
    eventually("PBS has the change", async || shown("reserve_duration").lines().any(|seconds| seconds == "10800"))
        .await;
    site.admin.delete(&path).await.ok();
    eventually("it has gone", async || !shown("resv_nodes").contains("gpu")).await;
    eventually("nothing differs", async || site.differences().await.is_empty()).await;
}

#[tokio::test]
#[ignore = "needs PBS"]
async fn real_pbs_loses_no_waiting_job_to_a_routing_queue() {
    let pbs = Pbs::start();
    pbs.qmgr("create queue short queue_type=e, enabled=true, started=true, resources_max.walltime=300");
    pbs.qmgr("create queue route queue_type=r, enabled=true, started=true, route_destinations=\"short,workq\"");
    pbs.qmgr("set queue workq resources_max.walltime=900");
    pbs.qmgr("set server default_queue=route");
    let site = pbs.lab().await;
    let id = site.student.file(in_hours(&site, 1, 5)).await;
    site.approve(id).await;
    await_grant(&site, id, |grant| grant["sync"] == "applied").await;
    let jobs = [60, 600, 3600].map(|seconds| pbs.submit("carol", &format!("-q R0 -h -l walltime={seconds}")));
    site.student.act(id, "end", json!({})).await.ok();
    await_grant(&site, id, |grant| grant["sync"] == "failing").await;
    assert_eq!(jobs.each_ref().map(|job| pbs.attribute(job, "queue")), ["short", "workq", "R0"]);
    pbs.qmgr("unset queue workq resources_max.walltime");
    await_grant(&site, id, |grant| grant["sync"] == "applied").await;
    assert_eq!(jobs.each_ref().map(|job| pbs.attribute(job, "job_state")), ["H"; 3]);
}

#[tokio::test]
#[ignore = "needs PBS"]
async fn real_pbs_starts_no_job_while_maintenance_is_changed() {
    let pbs = Pbs::start();
    let site = pbs.lab().await;
    let hours = |hours| site.app.now().trunc_subsecs(0) + TimeDelta::hours(hours);
    let window = json!({"node_names": "gpu01", "ends_at": hours(1), "reason": "Firmware"});
    let made = site.admin.post("/maintenance", window).await.ok();
    eventually("it has begun", async || pbs.run("pbs_rstat -f").contains("RESV_RUNNING")).await;
    let job = pbs.submit("carol", "-l select=1:host=gpu01");
    site.admin.patch(&format!("/maintenance/{}", made["id"]), json!({"ends_at": hours(3)})).await.ok();
    let is_replaced = |listed: String| !listed.contains("M0") && listed.contains("RESV_RUNNING");
    eventually("the new one has begun", async || is_replaced(pbs.run("pbs_rstat -f"))).await;
    assert_eq!(pbs.attribute(&job, "job_state"), "Q");
}

#[tokio::test]
#[ignore = "needs PBS"]
async fn real_pbs_keeps_an_ended_reservation_for_an_array_that_has_begun() {
    let pbs = Pbs::start();
    let site = pbs.lab().await;
    let id = site.student.file(in_hours(&site, 1, 0)).await;
    site.approve(id).await;
    await_grant(&site, id, |grant| grant["sync"] == "applied").await;
    let array = pbs
        .attempt("carol", "qsub -o /dev/null -e /dev/null -q R0 -J 1-3 -l select=1:ncpus=64 -- /bin/sleep 4")
        .unwrap();
    pbs.await_job(&array.replace("[]", "[1]"), "job_state", "X").await;
    site.student.act(id, "end", json!({})).await.ok();
    await_grant(&site, id, |grant| says(grant, "takes no new jobs")).await;
    await_grant(&site, id, |grant| grant["sync"] == "applied").await;
    assert_eq!(pbs.run("pbs_rstat"), "");
    eventually_at(&site.student, "/users/carol/jobs", |jobs| {
        let completed = jobs["items"].as_array().unwrap().iter().filter(|one| one["job"]["outcome"] == "completed");
        completed.map(|one| &one["job"]["id"]).eq(&[json!("1_3"), json!("1_2"), json!("1_1")])
    })
    .await;
    eventually_at(&site.student, &format!("/requests/{id}"), |request| {
        request["grant"]["used_percent"].as_f64() > Some(0.0)
    })
    .await;
}
