//! Changing a live grant.

use berth::values::{JobId, Resource};

use crate::support::site::SIMULATED;
use crate::support::*;

async fn amend(person: &Client, id: i64, change: Value) -> Reply {
    let revision = json!({"revision": person.request(id).await["revision"]});
    person.patch(&format!("/requests/{id}"), with(revision, change)).await
}

fn booked(site: &Site) -> String {
    berth::values::hostlist::compress(&site.cluster().reservations[0].nodes)
}

#[tokio::test]
async fn more_nodes_need_approval_again_and_the_old_ones_stay_meanwhile() {
    let site = Site::lab().await;
    let id = site.grant(reservation(2)).await;
    let waiting = amend(&site.student, id, json!({"nodes": 4})).await.ok();
    assert_eq!(
        (&waiting["state"], &waiting["nodes"], &waiting["granted"]["nodes"]),
        (&json!("awaiting_admin"), &json!(4), &json!(2))
    );
    site.settle().await;
    assert_eq!((booked(&site), site.student.grant(id).await), ("gpu[01-02]".into(), "scheduled applied".into()));
    assert!(site.admin.page("/requests/1").await.text("#amendment").contains("Nodes: 2 → 4"));

    let shown = site.admin.act(id, "preview", json!({})).await.ok()["commands"]["apply"].clone();
    site.take_commands();
    site.approve(id).await;
    site.settle().await;
    assert_eq!((booked(&site), json!(site.take_commands())), ("gpu[01-04]".into(), shown));
}

#[tokio::test]
async fn an_amendment_that_is_rejected_withdrawn_or_lapses_leaves_the_grant_as_it_was() {
    let site = Site::lab().await;
    let id = site.grant(reservation(1)).await;
    let granted = async || {
        with(
            site.student.request(id).await,
            json!({"revision": null, "step": null, "grant": {"state": null, "used_percent": null}}),
        )
    };
    let (before, more) =
        (granted().await, json!({"nodes": 2, "owner": "dave", "reason": "More", "ends_at": "2027-03-09"}));
    amend(&site.student, id, more.clone()).await.ok();
    site.admin.act(id, "reject", json!({"revision": 2, "note": "No"})).await.ok();
    assert_eq!(granted().await, before);
    amend(&site.student, id, more.clone()).await.ok();
    site.student.act(id, "withdraw", json!({})).await.ok();
    assert_eq!(granted().await, before);
    amend(&site.student, id, more).await.ok();
    site.travel("2027-03-02T17:00").await;
    assert_eq!(granted().await, before);
    amend(&site.student, id, json!({"ends_at": "2027-03-09"})).await.refused(409, "Ask again");
}

#[tokio::test]
async fn a_booking_does_not_clash_with_itself() {
    let rule =
        "[[policy.rule]]\nwhen = { kind = 'reservation', count = { per = 'person', above = 1 } }\nrefuse = 'One each'";
    let site = Site::lab_with(&format!("{SIMULATED}{rule}")).await;
    let id = site.grant(reservation(4)).await;
    site.student.post("/requests", with(reservation(1), json!({"partition": "cpu"}))).await.refused(422, "One each");
    amend(&site.student, id, json!({"starts_at": "2027-03-02T12:00", "ends_at": "2027-03-02T20:00"})).await.ok();
    site.approve(id).await;
    site.settle().await;
    assert_eq!(site.cluster().reservations[0].window.starts_at.to_rfc3339(), "2027-03-02T11:00:00+00:00");
    assert_eq!(site.student.grant(id).await, "scheduled applied");
}

#[tokio::test]
async fn an_end_before_the_start_is_refused_and_changes_nothing() {
    let site = Site::lab().await;
    let id = site.grant(reservation(1)).await;
    let before = site.student.request(id).await;
    amend(&site.student, id, json!({"ends_at": "2027-03-02T08:00"})).await.invalid("ends_at", "after the start");
    assert_eq!(site.student.request(id).await, before);
}

#[tokio::test]
async fn less_applies_at_once_and_keeps_the_nodes_that_have_jobs() {
    let site = Site::lab().await;
    let id = site.grant(reservation(2)).await;
    site.submit_job(1, "carol", "students");
    site.start_job(1, "gpu02", Some("berth-1"));
    site.travel("2027-03-02T10:00").await;
    amend(&site.student, id, json!({"starts_at": "2027-03-02T12:00"})).await.invalid("starts_at", "has begun");
    assert_eq!(
        amend(&site.student, id, json!({"nodes": 1, "ends_at": "2027-03-02T15:00"})).await.ok()["state"],
        "approved"
    );
    site.settle().await;
    assert_eq!((booked(&site), site.student.grant(id).await), ("gpu02".into(), "active applied".into()));
    assert_eq!(site.student.request(id).await["grant"]["starts_at"], "2027-03-02T08:00:00Z");
}

#[tokio::test]
async fn an_extension_never_moves_running_jobs_off_their_nodes() {
    let site = Site::lab().await;
    let id = site.grant(reservation(1)).await;
    site.grant(with(reservation(1), json!({"starts_at": "2027-03-02T17:00", "ends_at": "2027-03-02"}))).await;
    site.submit_job(1, "carol", "students");
    site.start_job(1, "gpu01", Some("berth-1"));
    site.travel("2027-03-02T10:00").await;
    amend(&site.student, id, json!({"ends_at": "2027-03-02T18:00"})).await.refused(409, "on which its jobs run");
}

#[tokio::test]
async fn a_handed_over_grant_moves_to_its_new_owner_once_approved() {
    let site = Site::lab().await;
    site.admin.patch("/shares/students", json!({"per_member": {"jobs": 10}})).await.ok();
    site.submit_job(1, "carol", "students");
    site.submit_job(2, "dave", "students");
    let own_limit = with(exception(0), json!({"ceiling": null, "per_member": {"jobs": 40}}));
    let held = || {
        let (mut cluster, logins) = (site.cluster(), ["carol", "dave"]);
        let jobs = logins
            .map(|login| cluster.account("students").unwrap().members[login][0].limits.get(&Resource::Jobs).unwrap());
        (
            jobs,
            [1, 2].map(|job| cluster.points.get(&JobId(job)).is_some_and(|points| *points > 0)),
            cluster.reservations[0].users.clone(),
        )
    };
    let ids = [site.grant(own_limit).await, site.grant(boost()).await, site.grant(reservation(1)).await];
    for id in ids {
        let users = if id == ids[2] { json!({"users": ["dave"]}) } else { json!({}) };
        amend(&site.student, id, with(json!({"owner": "dave"}), users)).await.ok();
    }
    site.settle().await;
    assert_eq!(held(), ([40, 10], [true, false], vec![name("carol")]));
    for id in ids {
        site.approve(id).await;
    }
    site.settle().await;
    assert_eq!(held(), ([10, 40], [false, true], vec![name("dave")]));
}

#[tokio::test]
async fn whoever_amends_does_not_approve_it() {
    let site = Site::lab().await;
    let id = site.grant(reservation(1)).await;
    amend(&site.client("dave").await, id, json!({"nodes": 2})).await.refused(403, "amend its grant");
    amend(&site.admin, id, json!({"nodes": 2})).await.ok();
    site.admin.approve(id).await.refused(403, "another admin");
    site.other_admin.approve(id).await.ok();
}

#[tokio::test]
async fn asking_again_fills_in_all_but_the_times() {
    let site = Site::lab().await;
    site.grant(with(reservation(2), json!({"users": ["carol", "dave"]}))).await;
    site.travel("2027-03-03").await;
    let form = site.student.page("/requests/1/again").await;
    assert_eq!(form.attributes("#nodes, .options [checked], [name=ends_at]", "value"), ["gpu", "2", "", "dave"]);
    assert_eq!(form.attributes("#request-form", "action"), ["/requests/new/reservation"]);
}

#[tokio::test]
async fn a_hand_over_takes_the_nodes_along_and_frees_no_quota_until_it_is_approved() {
    let rule = "[[policy.rule]]\nwhen = { count = { per = 'person', above = 1 } }\nrefuse = 'One each.'";
    let site = Site::lab_with(&format!("{}{rule}", site::SIMULATED)).await;
    let id = site.grant(reservation(1)).await;
    let amended = site.student.patch("/requests/1", json!({"revision": 1, "owner": "dave"})).await.ok();
    assert_eq!(amended["users"], json!(["dave"]));
    site.student.post("/requests", reservation(1)).await.refused(422, "One each");
    let restored = site.student.act(id, "withdraw", json!({})).await.ok();
    assert_eq!(json!([restored["users"], restored["step"]]), json!([["carol"], 1]));
}
