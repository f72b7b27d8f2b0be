//! Orders on jobs, violations and restrictions.

use berth::scheduler::{Account, Refusal, Seat};
use berth::values::{JobId, Resource};

use crate::queue::job;
use crate::support::*;

const ORDERS: &str = "/clusters/main/jobs/1/orders";

async fn with_a_job() -> Site {
    let site = Site::lab().await;
    site.cluster().jobs = vec![job(1, "carol", "students")];
    site.settle().await;
    site.take_commands();
    site.take_mail().await;
    site
}

#[tokio::test]
async fn owners_only_lower_and_admins_give_reasons() {
    let site = with_a_job().await;
    site.student
        .post(ORDERS, json!({"action": "lower", "points": -5}))
        .await
        .invalid("points", "No job goes above normal");
    for (client, action) in
        [(&site.student, "priority"), (&site.student, "end"), (&site.supervisor, "lower"), (&site.auditor, "hold")]
    {
        assert_eq!(client.post(ORDERS, json!({"action": action, "points": 5, "reason": "x"})).await.status, 403);
    }
    site.admin.post(ORDERS, json!({"action": "hold"})).await.invalid("reason", "Say why");
    site.student.submit("/queue/jobs/main/1/lower", &[("points", "1,000")]).await.redirect();
    site.settle().await;
    site.admin.submit("/queue/jobs/main/1/hold", &[("reason", "Quietly"), ("without_notice", "true")]).await.redirect();
    site.admin.post(ORDERS, json!({"action": "hold", "reason": "Twice"})).await.refused(409, "still open");
    site.settle().await;
    assert_eq!(site.take_commands(), ["scontrol update JobId=1 Nice=1000", "scontrol hold 1"]);
    assert!(
        site.take_mail().await.is_empty()
            && !site.student.page("/queue/jobs/main/1").await.text("main").contains("Quietly")
    );
    let found = site.auditor.get("/audit?q=QUIET+hold").await.ok();
    assert_eq!(found["items"].as_array().unwrap().len(), 1);
    assert_eq!(found["items"][0]["summary"], "ordered Berth to hold job 1 of carol on main now, without notice");
}

#[tokio::test]
async fn an_order_waits_out_its_notice_can_be_called_off_and_is_not_tried_for_ever() {
    let site = with_a_job().await;
    let end = json!({"action": "end", "reason": "Idle", "delay_minutes": 60});
    site.admin.post(ORDERS, end.clone()).await;
    assert_eq!(site.admin.delete("/clusters/main/orders/1").await.status, 204);
    site.travel("2027-03-02T10:00").await;
    site.admin.post(ORDERS, with(end, json!({"is_violation": true}))).await;
    site.travel("2027-03-02T10:59").await;
    assert!(site.take_commands().is_empty());
    assert_eq!(
        site.take_mail().await,
        ["carol: An admin will end job 1 on main", "carol: An admin will end job 1 on main", "carol: Called off"]
    );

    site.cluster().on_write = Some(Err(Refusal("Access denied".into())));
    for minute in 0..6 {
        site.travel(&format!("2027-03-02T11:0{minute}")).await;
    }
    assert_eq!(site.take_commands(), ["scancel 1"; 4]);
    assert_eq!(site.student.get(ORDERS).await.ok()["items"][0]["failure"], "Access denied");
    assert_eq!(site.student.get("/users/carol/conduct").await.ok()["violations"][0]["note"], "Job 1 on main: Idle");
}

#[tokio::test]
async fn repeated_violations_prompt_a_restriction_that_beats_grants_and_ends_on_time() {
    let site = with_a_job().await;
    site.admin.patch("/shares/students", json!({"per_member": {"jobs": 5}})).await.ok();
    let blocked_by_hand = Seat { blocked: true, ..Seat::default() };
    for (account, seat) in [("other", Seat::default()), ("shut", blocked_by_hand)] {
        site.cluster()
            .accounts
            .accounts
            .insert(name(account), Account { members: [(name("carol"), vec![seat])].into(), ..Account::default() });
    }
    site.settle().await;
    site.grant(with(exception(1), json!({"ceiling": null, "per_member": {"jobs": 20}}))).await;
    site.grant(with(boost(), json!({"ends_at": "2027-03-10"}))).await;
    let standing = || {
        let cluster = site.cluster();
        let seat = |account: &str| &cluster.accounts.accounts[account].members["carol"][0];
        (
            ["students", "other", "shut"]
                .map(|account| (seat(account).blocked, seat(account).limits.get(&Resource::Jobs))),
            cluster.points[&JobId(1)] > 0,
        )
    };
    let before = standing();
    assert_eq!(before, ([(false, Some(20)), (false, None), (true, None)], true));

    for prompts in [false, false, true] {
        assert_eq!(
            site.admin.post("/users/carol/violations", json!({"note": "Misuse"})).await.ok()["prompts_restriction"],
            prompts
        );
    }
    let restriction = json!({"ends_at": "2027-03-04", "reason": "Three times"});
    assert_eq!(site.supervisor.post("/users/carol/restriction", restriction.clone()).await.status, 403);
    site.admin.post("/users/carol/restriction", restriction.clone()).await.ok();
    site.admin.post("/users/carol/restriction", restriction.clone()).await.refused(409, "already");
    site.travel("2027-03-04T23:59").await;
    assert_eq!(standing(), ([(true, Some(0)); 3], false));
    assert!(site.student.page("/").await.text(".note.bad").contains("no new jobs until Thu 4 Mar 2027"));
    site.take_mail().await;

    site.travel("2027-03-05T00:00").await;
    assert_eq!((standing(), site.differences().await), (before, vec![]));
    assert_eq!(site.take_mail().await, ["carol: Your restriction has ended"]);
    assert_eq!(site.admin.get("/conduct").await.ok()["items"][0]["prompts_restriction"], false);

    site.admin.post("/users/carol/restriction", with(restriction, json!({"ends_at": "2027-04-01"}))).await.ok();
    site.settle().await;
    site.admin.patch("/shares/students", json!({"members_from_scheduler": true})).await.ok();
    site.settle().await;
    site.admin.submit("/conduct/carol/lift", &[]).await.redirect();
    site.settle().await;
    assert_eq!(standing(), before);
}

#[tokio::test]
async fn leaving_and_joining_during_a_restriction_end_as_they_would_without_it() {
    let site = Site::lab().await;
    let is_blocked = |login: &str| site.cluster().accounts.accounts["students"].members[login][0].blocked;
    for login in ["carol", "dave"] {
        site.admin
            .post(&format!("/users/{login}/restriction"), json!({"ends_at": "2027-03-04", "reason": "Misuse"}))
            .await
            .ok();
    }
    for members in [json!(["carol", "dave"]), json!([]), json!(["carol"])] {
        site.admin.patch("/shares/students", json!({"members": members})).await.ok();
        site.settle().await;
        assert_eq!((["carol", "dave"].map(is_blocked), site.differences().await), ([true; 2], vec![]), "{members}");
    }
    site.travel("2027-03-05T00:00").await;
    assert_eq!((["carol", "dave"].map(is_blocked), site.differences().await), ([false, true], vec![]));
}
