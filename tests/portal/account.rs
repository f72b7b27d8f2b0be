//! A person's own tokens and mail.

use crate::support::*;

async fn token(holder: &Client, input: Value) -> Client {
    let mut client = holder.clone();
    client.token = holder.post("/tokens", input).await.ok()["token"].as_str().map(String::from);
    client
}

#[tokio::test]
async fn a_read_only_token_changes_nothing_and_none_outlives_the_one_that_made_it() {
    let site = Site::lab().await;
    let reader = token(&site.student, json!({"label": "dashboard", "read_only": true})).await;
    reader.get("/requests").await.ok();
    reader.post("/requests/preview", reservation(1)).await.ok();
    for refused in [reader.post("/requests", reservation(1)).await, reader.post("/tokens", json!({"label": "x"})).await]
    {
        refused.refused(403, "may only read");
    }

    site.student.post("/tokens", json!({"label": "x", "days": 0})).await.invalid("days", "from 1 to");
    let short = token(&site.student, json!({"label": "laptop", "days": 1})).await;
    let child = token(&short, json!({"label": "for ever", "days": 1000})).await;
    child.get("/me").await.ok();
    site.travel("2027-03-03").await;
    assert_eq!(
        [short.get("/me").await.status, child.get("/me").await.status, reader.get("/me").await.status],
        [401, 401, 200]
    );
}

#[tokio::test]
async fn an_approver_can_have_one_mail_a_day_and_a_researcher_only_the_decision() {
    let site = Site::lab().await;
    site.admin.patch("/me", json!({"mail_digest": true})).await.ok();
    site.student.patch("/me", json!({"mail_progress": false})).await.ok();
    site.take_mail().await;
    let id = site
        .student
        .file(with(reservation(1), json!({"starts_at": "2027-03-20T09:00", "ends_at": "2027-03-21T09:00"})))
        .await;
    assert_eq!(site.take_mail().await, ["otto: Please decide"]);

    for (time, digests) in [("2027-03-02T06:50", 0), ("2027-03-02T07:10", 1), ("2027-03-02T18:00", 0)] {
        site.travel(time).await;
        let to_ada = site.take_mail().await.into_iter().filter(|mail| mail.starts_with("ada"));
        assert_eq!(to_ada.collect::<Vec<_>>(), vec!["ada: Waiting for you"; digests], "{time}");
    }
    site.approve(id).await;
    site.travel("2027-03-03T07:10").await;
    assert_eq!(site.take_mail().await, ["carol: Approved"]);
}

#[tokio::test]
async fn turning_the_digest_off_sends_what_it_had_held_back() {
    let site = Site::lab().await;
    site.admin.patch("/me", json!({"mail_digest": true})).await.ok();
    site.student
        .file(with(reservation(1), json!({"starts_at": "2027-03-20T09:00", "ends_at": "2027-03-21T09:00"})))
        .await;
    site.take_mail().await;
    site.admin.patch("/me", json!({"mail_digest": false})).await.ok();
    site.settle().await;
    assert_eq!(site.take_mail().await, ["ada: Waiting for you"]);
    site.travel("2027-03-02T07:10").await;
    assert_eq!(site.take_mail().await, Vec::<String>::new());
}
