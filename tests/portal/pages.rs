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

#[tokio::test]
async fn with_too_many_shares_to_list_an_admin_types_the_name() {
    let site = Site::lab().await;
    let many = "INSERT INTO shares (name, cluster, group_id, account) SELECT 'more' || n, 'main', 1, 'more' || n FROM generate_series(1, 110) n";
    sqlx::raw_sql(many).execute(&site.app.db).await.unwrap();
    let (path, admin) = ("/requests/new/boost", &site.admin);
    assert_eq!(admin.page(path).await.text("h1"), "Which share is it for?");
    let form = admin.page(&format!("{path}?share=Students&reason=Kept")).await;
    assert_eq!(form.attributes("input#share", "value"), ["students"]);
    let typo = admin.submit_form(path, &form, "#request-form", &[("share", "studnets"), ("action", "file")]).await;
    assert_eq!(typo.text("#share-error"), "No share or group has “studnets” in its name.");
    let found = admin.submit_form(path, &typo, "#search", &[("share", "pub")]).await;
    assert_eq!(found.attributes("#matches button", "value"), ["public"]);
    let chosen = admin.submit_form(path, &found, "#matches", &[("share", "public")]).await;
    assert_eq!((chosen.attributes("#share", "value"), chosen.text("#reason")), (vec!["public".into()], "Kept".into()));
    assert_eq!(
        site.admin.page("/admin/shares/new").await.attributes("input#parent, select#group", "name"),
        ["group", "parent"]
    );
    assert_eq!(site.student.page("/groups/Lab").await.attributes(".card h3 a", "href").len(), 112);
}

#[tokio::test]
async fn a_search_finds_old_rows_by_rare_and_common_words_page_by_page() {
    let site = Site::lab().await;
    let entries = "INSERT INTO audit (at, kind, summary, note, words)
        SELECT now(), 'change', n, '', CASE WHEN n % 100 = 0 THEN 'common rare' ELSE 'common' END::tsvector FROM generate_series(1, 9000) n";
    sqlx::raw_sql(entries).execute(&site.app.db).await.unwrap();
    let first = site.admin.get("/audit?q=comm+rar").await.ok();
    let second = site.admin.get(&format!("/audit?q=comm+rar&cursor={}", first["next"].as_str().unwrap())).await.ok();
    let found = [&first, &second].into_iter().flat_map(|page| page["items"].as_array().unwrap());
    let expected = (1..=90).rev().map(|hundreds| (hundreds * 100).to_string());
    assert_eq!(found.map(|entry| entry["summary"].as_str().unwrap()).collect::<Vec<_>>(), expected.collect::<Vec<_>>());
    assert_eq!(second["next"], Value::Null);
}

#[tokio::test]
async fn a_refused_comment_attaches_nothing_and_keeps_its_file() {
    let site = Site::lab().await;
    site.student.file(boost()).await;
    let file = reqwest::multipart::Part::text("A plan").file_name("plan.txt");
    let body = reqwest::multipart::Form::new().text("text", "x".repeat(10_001)).part("attachments", file);
    let page = Reply::to(site.student.visit(reqwest::Method::POST, "/requests/1/comments").multipart(body)).await;
    assert_eq!((page.status, site.student.get("/requests/1/attachments").await.ok()["items"].take()), (422, json!([])));
    site.student.submit_form("/requests/1/comments", &page, "#comment", &[("text", "Shorter")]).await.redirect();
    assert_eq!(site.student.get("/requests/1/attachments").await.ok()["items"][0]["name"], "plan.txt");
}

#[tokio::test]
async fn an_approver_is_led_on_and_a_requester_sees_why_it_came_back() {
    let site = Site::lab().await;
    let ids = [site.student.file(exception(20)).await, site.student.file(exception(2000)).await];
    let outlook = site.supervisor.page("/requests/2").await.text("#outlook");
    assert!(
        outlook.contains("still to be decided: Ceiling of 20 GPUs.") && outlook.contains("All of main has only"),
        "{outlook}"
    );
    let form = [("revision", "1"), ("action", "return"), ("note", "Which thesis?")];
    let decided = site.supervisor.submit(&format!("/requests/{}/decide", ids[0]), &form).await;
    assert_eq!(
        site.supervisor.page(decided.redirect()).await.attributes("#next a", "href"),
        ["/requests/2", "/review"]
    );
    assert!(site.student.page("/").await.text(".note").contains("was returned to you"));
    assert!(site.student.page("/requests/1/edit").await.text("#returned").contains("Which thesis?"));
    let entries = site.admin.get("/audit?q=%231").await.ok()["items"].take();
    assert_eq!(entries.as_array().unwrap().iter().map(|entry| &entry["request"]).collect::<Vec<_>>(), [1, 1]);
}

#[tokio::test]
async fn a_clash_names_the_maintenance_behind_it() {
    let site = Site::lab().await;
    let window = json!({"starts_at": "2027-03-02T12:00", "ends_at": "2027-03-02T14:00", "reason": "Firmware"});
    site.admin.post("/maintenance", window).await.ok();
    site.student
        .post("/requests", reservation(1))
        .await
        .refused(409, "Maintenance takes such nodes Tue 2 Mar 2027, 12:00 CET to 14:00");
}
