//! A request's way from draft to decision, whatever its kind.

use crate::support::*;

#[tokio::test]
async fn a_draft_is_private_and_unchecked_until_it_is_filed() {
    let site = Site::lab().await;
    let id =
        site.student.file(json!({"kind": "reservation", "share": "students", "nodes": "two", "draft": true})).await;
    assert_eq!(site.admin.get(&format!("/requests/{id}")).await.status, 404);
    assert_eq!(site.admin.get("/requests").await.ok()["items"], json!([]));
    assert_eq!(site.student.request(id).await["nodes"], "two");
    site.student.act(id, "file", json!({"revision": 1})).await.refused(422, "whole number");
    assert_eq!(site.take_mail().await, [""; 0]);

    let filed = site.student.act(id, "file", with(reservation(1), json!({"revision": 1}))).await.ok();
    assert_eq!((&filed["state"], &filed["waiting_for"]), (&json!("awaiting_admin"), &json!("admin")));
    site.student.delete(&format!("/requests/{id}")).await.refused(409, "stays on record");
}

#[tokio::test]
async fn a_returned_request_is_edited_and_approved_afresh() {
    let site = Site::lab().await;
    let id = site.student.file(exception(30)).await;
    site.supervisor.approve(id).await.ok();
    site.admin.act(id, "return", json!({"revision": 1})).await.invalid("note", "what should change");
    assert_eq!(
        site.admin.act(id, "return", json!({"revision": 1, "note": "Fewer"})).await.ok()["state"],
        "changes_requested"
    );

    let edited =
        site.student.patch(&format!("/requests/{id}"), json!({"revision": 1, "ceiling": {"gpus": 20}})).await.ok();
    assert_eq!((&edited["state"], &edited["revision"]), (&json!("awaiting_supervisor"), &json!(2)));
    site.supervisor.act(id, "approve", json!({"revision": 1})).await.refused(409, "GPUs: 30 → 20");
    site.approve(id).await;
    site.settle().await;
    assert_eq!(site.gpu_ceiling(), Some(20));
}

#[tokio::test]
async fn a_closed_request_cannot_be_approved() {
    let site = Site::lab().await;
    let [withdrawn, rejected, lapsed] =
        [site.student.file(boost()).await, site.student.file(boost()).await, site.student.file(boost()).await];
    site.student.act(withdrawn, "withdraw", json!({})).await.ok();
    site.admin.act(rejected, "reject", json!({"revision": 1, "note": "Not now"})).await.ok();
    site.travel("2027-03-04T00:00").await;
    for (id, state) in [(withdrawn, "withdrawn"), (rejected, "rejected"), (lapsed, "lapsed")] {
        site.admin.approve(id).await.refused(409, state);
        let request = site.student.request(id).await;
        assert_eq!((&request["state"], &request["grant"]), (&json!(state), &Value::Null));
    }
}

#[tokio::test]
async fn an_approver_grants_less_and_never_more() {
    let site = Site::lab().await;
    let id = site.student.file(reservation(2)).await;
    let approve = async |granted| site.admin.act(id, "approve", json!({"revision": 1, "granted": granted})).await;
    for (field, more) in [
        ("nodes", json!(3)),
        ("partition", json!("cpu")),
        ("users", json!(["carol", "dave"])),
        ("starts_at", json!("2027-03-02T08:00")),
        ("ends_at", json!("2027-03-02")),
    ] {
        approve(json!({field: more})).await.invalid(field, "never more");
    }
    let request = approve(json!({"nodes": 1, "ends_at": "2027-03-02T12:00"})).await.ok();
    assert_eq!((&request["nodes"], &request["granted"]["nodes"]), (&json!(2), &json!(1)));
    assert_eq!(
        (&request["grant"]["nodes"], &request["grant"]["ends_at"]),
        (&json!(["gpu01"]), &json!("2027-03-02T11:00:00Z"))
    );
}

#[tokio::test]
async fn an_admin_cannot_grant_more_than_the_supervisor_did() {
    let site = Site::lab().await;
    let id = site.student.file(exception(20)).await;
    site.supervisor.act(id, "approve", json!({"revision": 1, "granted": {"ceiling": {"gpus": 18}}})).await.ok();
    let more = json!({"revision": 1, "granted": {"ceiling": {"gpus": 20}}});
    site.admin.act(id, "approve", more).await.invalid("ceiling.gpus", "at most 18");
}

#[tokio::test]
async fn nobody_approves_what_they_have_a_stake_in() {
    let site = Site::lab().await;
    site.admin.patch("/shares/students", json!({"members": ["carol", "ada"]})).await.ok();
    let named = site.student.file(with(reservation(1), json!({"users": ["carol", "ada"]}))).await;
    let filed = site.admin.file(with(boost(), json!({"owner": "carol"}))).await;
    for id in [named, filed] {
        site.admin.approve(id).await.refused(403, "another admin");
        site.other_admin.approve(id).await.ok();
    }
    site.admin.post("/requests", with(boost(), json!({"direct": true}))).await.invalid("direct", "another admin");
}

#[tokio::test]
async fn a_direct_grant_and_an_endorsement_are_on_record() {
    let site = Site::lab().await;
    let direct = site.admin.file(with(boost(), json!({"owner": "carol", "direct": true}))).await;
    let endorsed = site.supervisor.file(exception(20)).await;
    for (id, state, words) in [(direct, "approved", "granted it directly"), (endorsed, "awaiting_admin", "endorsed it")]
    {
        assert_eq!(site.admin.request(id).await["state"], state);
        assert!(site.student.get(&format!("/requests/{id}/timeline")).await.body.contains(words));
    }
}

#[tokio::test]
async fn bad_input_names_its_field_and_files_nothing() {
    let site = Site::lab().await;
    for (field, change, words) in [
        ("nodes", json!({"nodes": 0}), "whole number"),
        ("nodes", json!({"nodes": 5}), "gpu has 4 nodes"),
        ("partition", json!({"partition": "big"}), "cpu and gpu"),
        ("share", json!({"share": "public"}), "one of your shares"),
        ("users", json!({"users": ["erin"]}), "Leave out erin"),
        ("owner", json!({"owner": "dave"}), "Only a supervisor"),
        ("reason", json!({"reason": "  "}), "Say why"),
        ("reason", json!({"reason": "x".repeat(10_001)}), "Shorten"),
        ("starts_at", json!({"starts_at": "2027-02-20"}), "has passed"),
        ("starts_at", json!({"starts_at": "2027-03-28T02:30", "ends_at": "2027-03-29"}), "does not exist"),
        ("ends_at", json!({"ends_at": "2027-10-31T02:30"}), "happens twice"),
        ("ends_at", json!({"ends_at": "2027-03-02T08:00"}), "after the start"),
        ("ends_at", json!({"ends_at": "2027-02-31"}), "real date"),
        ("level", json!({"level": "high"}), "does not have this field"),
        ("colour", json!({"colour": "red"}), "unknown field"),
    ] {
        site.student.post("/requests", with(reservation(1), change)).await.invalid(field, words);
    }
    assert_eq!(site.student.get("/requests").await.ok()["items"], json!([]));
}

#[tokio::test]
async fn a_search_of_thousands_of_rows_finds_each_match_once_whether_the_word_is_rare_or_common() {
    let site = Site::lab().await;
    site.student.file(boost()).await;
    let copies = "CREATE TEMPORARY TABLE copies AS SELECT n AS id, concat(CASE WHEN n % 70 = 0 THEN 'rare ' END,
                      CASE WHEN n % 25 = 0 THEN 'common' END)::tsvector AS words FROM generate_series(1001, 8000) n;
        INSERT INTO requests (id, words, cluster, kind, state, share_id, group_id, filed_by, owner_id, title, reason, terms, created_at)
        OVERRIDING SYSTEM VALUE SELECT c.*, cluster, kind, 'rejected', share_id, group_id, filed_by, owner_id, title, reason, terms, created_at FROM copies c, requests;
        INSERT INTO audit (id, words, at, kind, summary, note) OVERRIDING SYSTEM VALUE SELECT *, now(), 'change', '', '' FROM copies";
    sqlx::raw_sql(copies).execute(&site.app.db).await.unwrap();
    for (list, word, step) in
        [("requests", "rare", 70), ("requests", "common", 25), ("audit", "rare", 70), ("audit", "common", 25)]
    {
        let (mut found, mut cursor) = (Vec::new(), Some(String::new()));
        while let Some(more) = cursor {
            let page = site.admin.get(&format!("/{list}?q={word}{more}")).await.ok();
            found.extend(page["items"].as_array().unwrap().iter().map(|item| item["id"].as_i64().unwrap()));
            cursor = page["next"].as_str().map(|next| format!("&cursor={next}"));
        }
        assert_eq!(found, Vec::from_iter((1001..=8000).rev().filter(|id| id % step == 0)), "{list} {word}");
    }
}

#[tokio::test]
async fn a_list_is_searched_and_paged_without_gaps() {
    let site = Site::lab().await;
    for number in 0..53 {
        site.student.file(with(boost(), json!({"reason": format!("Überlauf run{number}x")}))).await;
    }
    let first = site.student.get("/requests?q=über").await.ok();
    let second = site.student.get(&format!("/requests?q=über&cursor={}", first["next"].as_str().unwrap())).await.ok();
    let ids = [&first, &second]
        .into_iter()
        .flat_map(|page| page["items"].as_array().unwrap())
        .map(|item| item["id"].as_i64().unwrap());
    assert!(ids.eq((1..=53).rev()) && second["next"].is_null());
    assert_eq!(site.student.get("/requests?q=RUN7X+carol").await.ok()["items"][0]["id"], 8);
    assert_eq!(site.student.get("/requests?q=%27%26%21nothing").await.ok()["items"], json!([]));
}

#[tokio::test]
async fn the_audit_trail_only_grows() {
    let site = Site::lab().await;
    for change in ["DELETE FROM audit", "UPDATE audit SET note = ''", "TRUNCATE audit"] {
        assert!(sqlx::query(change).execute(&site.app.db).await.unwrap_err().to_string().contains("only grows"));
    }
}

#[tokio::test]
async fn an_admin_can_grant_directly_what_they_have_filed_and_left_unchanged() {
    let site = Site::lab().await;
    let id = site.admin.file(with(boost(), json!({"owner": "carol"}))).await;
    assert_eq!(site.admin.act(id, "file", json!({"revision": 1, "direct": true})).await.ok()["state"], "approved");
}

#[tokio::test]
async fn a_member_cannot_preview_as_another_by_naming_their_grant() {
    let site = Site::lab().await;
    let id = site.grant(boost()).await.to_string();
    let form = [("editing", &*id), ("share", "students"), ("owner", "carol"), ("ends_at", "2027-03-05")];
    let outlook = site.client("dave").await.submit("/requests/new/boost/outlook", &form).await.body;
    assert!(outlook.contains("can make someone else its owner"), "{outlook}");
}
