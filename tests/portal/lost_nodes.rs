//! Nodes that go down, and maintenance.

use berth::values::hostlist;

use crate::support::*;

fn set_usable(site: &Site, node: &str, usable: bool) {
    site.cluster().nodes.iter_mut().find(|own| *own.name == *node).unwrap().usable = usable;
}

/// Settles, and gives the nodes on which the scheduler and the grant then agree.
async fn standing(site: &Site, id: i64) -> String {
    site.settle().await;
    let grant = &site.admin.request(id).await["grant"];
    let booked =
        site.cluster().reservations.iter().find(|one| grant["scheduler_name"] == *one.name).unwrap().nodes.clone();
    assert_eq!((json!(booked), &grant["sync"]), (grant["nodes"].clone(), &json!("applied")));
    format!("{}{}", hostlist::compress(&booked), if grant["degraded"] == true { " degraded" } else { "" })
}

fn firmware(nodes: &str) -> Value {
    json!({"node_names": nodes, "starts_at": "2027-03-02T08:00", "ends_at": "2027-03-02T12:00", "reason": "Firmware"})
}

#[tokio::test]
async fn a_node_that_goes_down_is_replaced_or_else_the_holder_is_told() {
    let site = Site::lab().await;
    let cpu = |nodes| with(reservation(nodes), json!({"partition": "cpu"}));
    let (id, other) = (site.grant(cpu(4)).await, site.grant(cpu(3)).await);
    site.travel("2027-03-02T10:00").await;
    site.take_mail().await;

    set_usable(&site, "cpu02", false);
    assert_eq!(standing(&site, id).await, "cpu[01,03-04,08]");
    assert_eq!(site.take_mail().await, ["carol: Nodes replaced"]);
    set_usable(&site, "cpu03", false);
    for mail in [vec!["carol: Short of nodes"], vec![]] {
        assert_eq!(standing(&site, id).await, "cpu[01,03-04,08] degraded");
        assert_eq!(site.take_mail().await, mail);
    }
    let page = site.student.page(&format!("/requests/{id}")).await;
    assert!(page.text(".titled .badge") == "Degraded" && page.text(".lost").contains("short of 1 of its 4 nodes"));

    site.student.act(other, "end", json!({})).await.ok();
    site.settle().await;
    assert_eq!(standing(&site, id).await, "cpu[01,04-05,08]");
}

#[tokio::test]
async fn a_named_node_or_a_type_is_never_swapped_for_another_and_can_come_back() {
    let site = Site::lab().await;
    let named =
        site.grant(with(reservation(1), json!({"nodes": null, "partition": null, "node_names": "cpu01"}))).await;
    let typed = site.grant(with(reservation(2), json!({"node_type": "pro_6000"}))).await;
    ["cpu01", "gpu04"].into_iter().for_each(|node| set_usable(&site, node, false));
    assert_eq!([standing(&site, named).await, standing(&site, typed).await], ["cpu01 degraded", "gpu[03-04] degraded"]);
    site.take_mail().await;

    set_usable(&site, "cpu01", true);
    assert_eq!(standing(&site, named).await, "cpu01");
    assert_eq!(site.take_mail().await, ["carol: Whole again"]);
    site.student.patch(&format!("/requests/{typed}"), json!({"revision": 1, "nodes": 1})).await.ok();
    assert_eq!(standing(&site, typed).await, "gpu03");
}

#[tokio::test]
async fn a_node_is_not_given_up_on_while_its_job_runs_or_long_before_the_start() {
    let site = Site::lab().await;
    let (soon, far) = (site.grant(reservation(1)).await, site.grant(crate::series::mondays(4)).await);
    site.travel("2027-03-02T10:00").await;
    site.submit_job(1, "carol", "students");
    site.start_job(1, "gpu01", Some("berth-1"));
    set_usable(&site, "gpu01", false);
    assert_eq!([standing(&site, soon).await, standing(&site, far).await], ["gpu01", "gpu[01-04]"]);
    site.cluster().jobs.clear();
    assert_eq!(standing(&site, soon).await, "gpu02");
    site.travel("2027-03-16").await;
    assert_eq!(standing(&site, far).await, "gpu[01-04] degraded");
}

#[tokio::test]
async fn maintenance_shows_who_is_hit_then_moves_offers_and_tells() {
    let site = Site::lab().await;
    let (moved, short) =
        (site.grant(with(reservation(2), json!({"partition": "cpu"}))).await, site.grant(reservation(4)).await);
    let waiting = site.outsider.file(with(reservation(6), json!({"share": "public", "partition": "cpu"}))).await;
    site.take_mail().await;
    site.take_commands();

    let window = firmware("cpu01,gpu[01-02]");
    assert_eq!(
        [
            site.supervisor.post("/maintenance", window.clone()).await.status,
            site.student.get("/maintenance").await.status
        ],
        [403; 2]
    );
    let effect = site.admin.post("/maintenance/preview", window.clone()).await.ok()["effect"].clone();
    let (hits, offer) =
        (&effect["reservations"], json!({"starts_at": "2027-03-02T11:00:00Z", "ends_at": "2027-03-02T19:00:00Z"}));
    assert_eq!(
        json!([hits[0]["replaced"], hits[1]["lost"], hits[1]["offer"], effect["waiting"]]),
        json!(["cpu01 replaced by cpu03", ["gpu01", "gpu02"], offer, [waiting]])
    );
    assert_eq!((standing(&site, moved).await, site.take_mail().await), ("cpu[01-02]".into(), vec![]));

    for _double_click in 0..2 {
        assert_eq!(site.admin.post("/maintenance", window.clone()).await.ok()["id"], 1);
    }
    assert_eq!(
        site.take_mail().await,
        ["carol: Nodes replaced", "carol: Short of nodes", "erin: Clashes with maintenance"]
    );
    assert_eq!([standing(&site, moved).await, standing(&site, short).await], ["cpu[02-03]", "gpu[01-04] degraded"]);
    assert!(site.take_commands().contains(&effect["commands"]["apply"][0].as_str().unwrap().to_owned()));
    assert_eq!(site.auditor.get("/maintenance/1").await.ok()["sync"], "applied");
    assert!(site.outsider.page("/calendar").await.text(".rows").contains("Maintenance: Firmware"));

    let page = site.student.page(&format!("/requests/{short}")).await;
    site.student.submit_form(&format!("/requests/{short}/take-offer"), &page, ".lost form", &[]).await.redirect();
    assert_eq!(standing(&site, short).await, "gpu[01-04]");
    assert_eq!(site.student.request(short).await["grant"]["starts_at"], offer["starts_at"]);
}

#[tokio::test]
async fn only_the_slot_offered_goes_without_approval_and_it_keeps_to_the_rules() {
    let site =
        Site::lab_under("RULE when = { starts_outside = ['Mon-Fri 09:00 to 10:00'] }\n add_approver = 'it_admin'")
            .await;
    let id = site.grant(reservation(4)).await;
    site.admin.post("/maintenance", firmware("gpu01")).await.ok();
    let offer = &site.student.get(&format!("/requests/{id}/occurrences")).await.ok()["items"][0]["offer"];
    assert_eq!(offer["starts_at"], "2027-03-03T08:00:00Z");
    let other = json!({"revision": 1, "starts_at": "2027-03-04T09:00", "ends_at": "2027-03-04T17:00"});
    assert_eq!(site.student.patch(&format!("/requests/{id}"), other).await.ok()["state"], "awaiting_admin");
}

#[tokio::test]
async fn changing_or_calling_off_maintenance_frees_its_nodes() {
    let site = Site::lab().await;
    let id = site.grant(reservation(4)).await;
    let path = "/admin/maintenance";
    let typed = [("reason", "Power"), ("starts_at", "2027-03-02"), ("ends_at", "2027-03-02")];
    let preview = site.admin.submit(path, &typed).await;
    assert!(
        preview.text("#effect").contains("Loses 4 nodes")
            && site.admin.get("/maintenance").await.ok()["items"] == json!([])
    );
    let confirm = &preview.attributes("[name=confirm]", "value")[0];
    assert_eq!(
        site.admin
            .submit_form(path, &preview, "main form", &[("confirm", confirm), ("ends_at", "2027-03-09")])
            .await
            .status,
        200
    );
    site.admin.submit_form(path, &preview, "main form", &[("confirm", confirm)]).await.redirect();
    assert_eq!(standing(&site, id).await, "gpu[01-04] degraded");
    site.student.post("/requests", with(reservation(1), json!({"partition": "cpu"}))).await.refused(409, "No node");

    site.admin.patch("/maintenance/1", json!({"ends_at": "2027-03-02T09:00"})).await.ok();
    assert_eq!(standing(&site, id).await, "gpu[01-04]");
    assert_eq!(site.cluster().reservations[1].window.length().num_hours(), 9);
    site.admin.delete("/maintenance/1").await.ok();
    site.settle().await;
    assert_eq!(site.cluster().reservations.len(), 1);
    assert_eq!(site.admin.get("/maintenance").await.ok()["items"], json!([]));
    site.admin.delete("/maintenance/1").await.refused(409, "called off");
}

#[tokio::test]
async fn each_occurrence_that_is_hit_gets_a_slot_of_its_own_and_pays_for_no_lost_node() {
    let site = Site::lab_under("RULE when = { kind = 'reservation' }\n charge = 1").await;
    site.admin.patch("/shares/students", json!({"budget": {"core_hours": 10_000}})).await.ok();
    let id = site.grant(crate::series::mondays(4)).await;
    site.admin
        .post("/maintenance", with(firmware("gpu01"), json!({"starts_at": "2027-03-20", "ends_at": "2027-04-06"})))
        .await
        .ok();
    let page = format!("/requests/{id}");
    for _ in 0..2 {
        let shown = site.student.page(&page).await;
        site.student.submit_form(&format!("{page}/take-offer"), &shown, ".lost:first-child form", &[]).await.redirect();
        assert_eq!(site.student.request(id).await["state"], "approved");
    }
    site.travel("2027-04-08").await;
    let spent = site.admin.get("/shares/students").await.ok()["spent"]["core_hours"].as_f64().unwrap();
    assert_eq!(spent.round(), (4.0 + 4.0 + 3.0) * 64.0);
}
