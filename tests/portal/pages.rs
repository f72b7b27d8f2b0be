//! The pages, without a browser.

use crate::support::*;

#[tokio::test]
async fn a_refused_form_shows_each_problem_and_keeps_what_was_typed() {
    let site = Site::lab().await;
    let form = [
        ("share", "students"),
        ("partition", "gpu"),
        ("nodes", "1,5"),
        ("ends_at", ""),
        ("reason", "<b>My</b> \"run\""),
    ];
    let page = site.student.submit("/requests/new/reservation", &form).await;
    assert_eq!((page.status, page.attributes("#problems a", "href")), (422, vec!["#nodes".into(), "#ends_at".into()]));
    assert!(page.text("#nodes-error").contains("whole number"));
    assert_eq!(page.attributes("#nodes, [name=partition][checked]", "value"), ["gpu", "1,5"]);
    assert_eq!(page.text("#reason"), "<b>My</b> \"run\"");
}

#[tokio::test]
async fn a_time_that_happens_twice_offers_both() {
    let site = Site::lab().await;
    let mut form =
        vec![("share", "students"), ("ends_at", "2027-10-31"), ("ends_at.time", "02:30"), ("reason", "A report")];
    let page = site.student.submit("/requests/new/boost", &form).await;
    assert_eq!(page.attributes("[name='ends_at.offset']", "value"), ["+02:00", "+01:00"]);
    form.push(("ends_at.offset", "+01:00"));
    site.student.submit("/requests/new/boost", &form).await.redirect();
    assert_eq!(site.student.request(1).await["ends_at"], "2027-10-31T01:30:00Z");
}

#[tokio::test]
async fn times_are_typed_and_read_in_ones_own_zone() {
    let site = Site::lab().await;
    site.student.submit("/account/preferences", &[("time_zone", "America/Chicago")]).await.redirect();
    let id = site.student.file(reservation(1)).await;
    let shown = async |person: &Client| person.page(&format!("/requests/{id}")).await.text(".facts");
    assert!(shown(&site.student).await.contains("Tue 2 Mar 2027, 09:00 CST"));
    assert!(shown(&site.admin).await.contains("Tue 2 Mar 2027, 16:00 CET"));
}

#[tokio::test]
async fn peoples_text_stays_text_and_reaches_no_command() {
    let site = Site::lab().await;
    let text = "<i id=planted>$(reboot)</i>'; DROP TABLE users; --";
    site.admin.patch("/users/carol", json!({"name": text})).await.ok();
    let id = site.student.file(with(reservation(1), json!({"reason": text}))).await;
    site.student.act(id, "comments", json!({"text": text})).await.ok();
    for path in [
        "/",
        "/review",
        "/requests",
        "/requests/1",
        "/shares/students",
        "/groups/Lab",
        "/admin/users",
        "/admin/audit",
        "/admin/mail",
    ] {
        let page = site.admin.page(path).await;
        assert!(page.text("main").contains(text) && page.text("#planted").is_empty(), "{path}");
    }
    site.approve(id).await;
    site.settle().await;
    assert!(!site.take_commands().concat().contains("reboot"));
}

#[tokio::test]
async fn several_requests_are_decided_at_once_and_a_clash_is_named() {
    let site = Site::lab().await;
    for request in [reservation(3), reservation(3), boost()] {
        site.student.file(request).await;
    }
    let boxes = site.admin.page("/review").await.attributes("[name=chosen]", "value");
    let mut form: Vec<_> = boxes.iter().map(|value| ("chosen", &**value)).collect();
    assert!(site.admin.submit("/review", &form).await.text("main").contains("Approving skips this one"));
    form.push(("action", "approve"));
    site.admin.submit("/review/decide", &form).await.refused(409, "2 of 3 decisions are recorded");
    assert_eq!(site.admin.get("/review").await.ok()["items"][0]["id"], 2);
}

#[tokio::test]
async fn a_body_past_the_limit_is_refused_clearly() {
    let site = Site::lab().await;
    let long = "x".repeat(1 << 20);
    site.student.submit("/requests/new/boost", &[("reason", &long)]).await.refused(413, "1 MiB");
    site.student.post("/requests", json!({"reason": long})).await.refused(422, "1 MiB");
}

#[tokio::test]
async fn a_form_sent_after_being_signed_out_is_handed_back() {
    let site = Site::lab().await;
    let page =
        site.anonymous().submit("/requests/new/boost", &[("reason", "My \"report\""), ("password", "secret")]).await;
    assert_eq!((page.status, page.attributes("main input", "value")), (401, vec!["My \"report\"".into()]));
}
