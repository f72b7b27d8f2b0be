//! Two people, or two clicks, at the same moment.

use itertools::Itertools;
use reqwest::Method;

use crate::support::*;

#[tokio::test]
async fn of_two_approvals_for_the_same_nodes_one_wins_and_the_other_gets_a_slot() {
    let site = Site::lab().await;
    for day in 2..10 {
        let window = json!({"starts_at": format!("2027-03-0{day}T09:00"), "ends_at": format!("2027-03-0{day}T12:00")});
        let wanted = with(reservation(3), window);
        let (first, second) = (site.student.file(wanted.clone()).await, site.student.file(wanted).await);
        let replies = <[Reply; 2]>::from(tokio::join!(site.admin.approve(first), site.other_admin.approve(second)));
        let [won, lost] = replies.into_iter().sorted_by_key(|reply| reply.status).collect_array().unwrap();
        assert_eq!(won.ok()["state"], "approved");
        assert_eq!(lost.refused(409, "Only 1 of the 3")["next_slot"]["starts_at"], format!("2027-03-0{day}T11:00:00Z"));
    }
    site.settle().await;
    assert_eq!(site.cluster().reservations.len(), 8);
}

#[tokio::test]
async fn of_an_approval_and_a_rejection_one_stands_and_the_other_sees_it() {
    let site = Site::lab().await;
    for _ in 0..8 {
        let id = site.student.file(boost()).await;
        let decision = json!({"revision": 1, "note": "Mine"});
        let (approval, rejection) =
            tokio::join!(site.admin.act(id, "approve", decision.clone()), site.other_admin.act(id, "reject", decision));
        let request = site.student.request(id).await;
        match request["grant"].is_null() {
            false => rejection.refused(409, "ada approved it"),
            true => approval.refused(409, "otto rejected it"),
        };
        assert_eq!(request["state"] == "approved", approval.status == 200);
    }
}

#[tokio::test]
async fn a_double_click_on_submit_files_one_request() {
    let site = Site::lab().await;
    let key = site.student.page("/requests/new/boost").await.attributes("[name=key]", "value").remove(0);
    let form = [("key", &*key), ("share", "students"), ("ends_at", "2027-03-03"), ("reason", "A report")];
    let click = || site.student.submit("/requests/new/boost", &form);
    let (first, second) = tokio::join!(click(), click());
    assert_eq!(first.redirect(), second.redirect());
    assert_eq!(site.student.get("/requests").await.ok()["items"].as_array().unwrap().len(), 1);
}

#[tokio::test]
async fn an_idempotency_key_repeats_its_own_request_only() {
    let site = Site::lab().await;
    let send =
        |body| Reply::to(site.student.call(Method::POST, "/requests").header("Idempotency-Key", "k").json(&body));
    let (first, second) = tokio::join!(send(boost()), send(boost()));
    assert_eq!(first.ok()["id"], second.ok()["id"]);
    send(exception(20)).await.invalid("Idempotency-Key", "other fields");
}
