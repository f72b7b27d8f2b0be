//! Nothing is stuck behind one absent person, and no way round that opens a way round approval.

use crate::support::site::SIMULATED;
use crate::support::*;

fn far_off() -> Value {
    with(exception(20), json!({"ends_at": "2027-06-30"}))
}

#[tokio::test]
async fn a_stand_in_decides_within_the_period_only_and_the_record_names_both() {
    let site = Site::lab().await;
    let id = site.student.file(far_off()).await;
    site.student
        .post("/stand-ins", json!({"stand_in": "erin", "ends_at": "2027-03-05"}))
        .await
        .refused(403, "Only an approver");
    site.supervisor
        .post("/stand-ins", json!({"stand_in": "erin", "starts_at": "2027-03-02", "ends_at": "2027-03-02"}))
        .await
        .ok();
    assert_eq!(site.outsider.get("/requests/1").await.status, 404);

    site.travel("2027-03-02").await;
    assert_eq!(site.outsider.get("/review").await.ok()["items"][0]["id"], id);
    site.outsider.approve(id).await.ok();
    assert!(
        site.student.page("/requests/1").await.text(".timeline").contains("erin approved it, standing in for alice")
    );
    assert_eq!(site.outsider.get("/shares/students").await.status, 404);
    site.travel("2027-03-03").await;
    assert_eq!(site.outsider.get("/requests/1").await.status, 404);
}

#[tokio::test]
async fn a_stand_in_approves_neither_their_own_nor_their_admins() {
    let site = Site::lab().await;
    site.supervisor.post("/stand-ins", json!({"stand_in": "carol", "ends_at": "2027-03-05"})).await.ok();
    site.admin.post("/stand-ins", json!({"stand_in": "erin", "ends_at": "2027-03-05"})).await.ok();
    let (own, admins) =
        (site.student.file(far_off()).await, site.admin.file(with(boost(), json!({"owner": "dave"}))).await);
    for (person, id) in [(&site.student, own), (&site.outsider, admins)] {
        person.approve(id).await.refused(403, "has to decide");
        assert_eq!(person.get("/review").await.ok()["items"], json!([]));
    }
}

#[tokio::test]
async fn a_supervisor_is_reminded_then_admins_are_told_but_cannot_take_the_step() {
    let site = Site::lab().await;
    let id = site.student.file(far_off()).await;
    site.take_mail().await;
    let stuck = vec!["ada: Stuck", "alice: Stuck", "otto: Stuck"];
    for (time, mail) in [
        ("03T08:00", vec![]),
        ("03T09:01", vec!["alice: Reminder"]),
        ("05T09:02", vec!["alice: Reminder"]),
        ("08T09:01", stuck),
    ] {
        site.travel(&format!("2027-03-{time}")).await;
        assert_eq!(site.take_mail().await, mail, "{time}");
    }
    site.admin.approve(id).await.refused(409, "supervisor has to approve");
    site.admin.post("/stand-ins", json!({"approver": "alice", "stand_in": "bob", "ends_at": "2027-03-12"})).await.ok();
    site.it_admin.approve(id).await.ok();
}

#[tokio::test]
async fn an_urgent_request_escalates_before_its_start_and_admins_then_take_a_committees_step() {
    let policy = "[policy.committees]\nboard = ['erin']\n[[policy.rule]]\napprovers = ['board']";
    let site = Site::lab_with(&format!("{SIMULATED}{policy}")).await;
    let id = site.student.file(reservation(1)).await;
    site.admin.approve(id).await.refused(409, "board");
    site.travel("2027-03-02T03:01").await;
    assert_eq!(site.admin.get("/review").await.ok()["items"][0]["id"], id);
    assert_eq!(site.admin.approve(id).await.ok()["state"], "approved");
}

#[tokio::test]
async fn an_admin_who_overrides_a_rule_for_themself_needs_another_admin() {
    let policy =
        "[[policy.rule]]\napprovers = []\n[[policy.rule]]\nwhen = { nodes = { above = 1 } }\nrefuse = 'One node'";
    let site = Site::lab_with(&format!("{SIMULATED}{policy}")).await;
    site.admin.patch("/shares/students", json!({"members": ["carol", "ada"]})).await.ok();
    let overriding =
        |owner| site.admin.post("/requests", with(reservation(2), json!({"owner": owner, "override": "A course"})));
    assert_eq!(overriding("carol").await.ok()["state"], "approved");
    assert_eq!(overriding("ada").await.ok()["state"], "awaiting_admin");
}

#[tokio::test]
async fn someone_asks_to_join_and_the_supervisor_decides() {
    let site = Site::lab().await;
    site.outsider.submit("/joining", &[("group", "Lab"), ("reason", "A joint project")]).await.redirect();
    assert_eq!(site.take_mail().await, ["alice: Please decide"]);
    assert!(site.supervisor.page("/").await.text("main").contains("1 person asks to join"));
    for person in [&site.outsider, &site.it_admin] {
        person.post("/joining/Lab/erin/approve", json!({})).await.refused(403, "supervisors");
    }
    site.supervisor.post("/joining/Lab/erin/approve", json!({"share": "staff"})).await.refused(403, "not opened");
    assert_eq!(site.outsider.get("/groups/Lab").await.status, 404);
    site.supervisor.post("/joining/Lab/erin/approve", json!({"share": "students"})).await.ok();
    assert_eq!(site.take_mail().await, ["erin: Approved"]);
    assert_eq!(site.outsider.get("/shares/students").await.ok()["members"], json!(["carol", "dave", "erin"]));
}

#[tokio::test]
async fn an_admin_cannot_name_themself_and_their_stand_in_reads_no_old_request() {
    let site = Site::lab().await;
    let stand_in = |approver, login| json!({"approver": approver, "stand_in": login, "ends_at": "2027-03-05"});
    site.admin.post("/stand-ins", stand_in("alice", "ada")).await.invalid("stand_in", "someone else");
    let (old, waiting) = (site.grant(reservation(1)).await, site.student.file(reservation(1)).await);
    site.admin.post("/stand-ins", stand_in("ada", "erin")).await.ok();
    assert_eq!(site.outsider.get(&format!("/requests/{old}")).await.status, 404);
    site.outsider.act(waiting, "reject", json!({"revision": 1, "note": "No"})).await.ok();
    assert_eq!(site.outsider.request(waiting).await["state"], "rejected");
}
