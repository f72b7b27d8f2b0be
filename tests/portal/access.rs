//! Who may see and do what.

use reqwest::Method;

use crate::support::*;

#[tokio::test]
async fn another_groups_request_does_not_exist_for_an_outsider() {
    let site = Site::lab().await;
    for id in [site.student.file(exception(20)).await, site.grant(reservation(1)).await] {
        let (path, before) = (format!("/requests/{id}"), site.admin.request(id).await);
        let mut replies =
            vec![site.outsider.get(&path).await, site.outsider.patch(&path, json!({"revision": 1})).await];
        for (action, body) in [
            ("withdraw", json!({})),
            ("end", json!({})),
            ("approve", json!({"revision": 1})),
            ("comments", json!({"text": "Hi"})),
        ] {
            replies.push(site.outsider.act(id, action, body).await);
        }
        for page in ["", "/edit", "/withdraw", "/end"] {
            replies.push(site.outsider.page(&format!("{path}{page}")).await);
        }
        for form in ["/edit", "/withdraw", "/end", "/decide", "/comments", "/outlook"] {
            replies.push(
                site.outsider.submit(&format!("{path}{form}"), &[("action", "approve"), ("revision", "1")]).await,
            );
        }
        assert_eq!(replies.iter().map(|reply| reply.status).collect::<Vec<_>>(), [404; 16]);
        assert_eq!(site.admin.request(id).await, before);
    }
    for list in ["/requests", "/requests?q=thesis", "/requests?q=%231", "/requests?share=students", "/review"] {
        assert_eq!(site.outsider.get(list).await.ok()["items"], json!([]), "{list}");
    }
}

#[tokio::test]
async fn a_fellow_member_reads_but_does_not_close() {
    let site = Site::lab().await;
    let (waiting, granted) = (site.student.file(boost()).await, site.grant(boost()).await);
    let dave = site.client("dave").await;
    assert_eq!(dave.request(waiting).await["owner"], "carol");
    assert_eq!(dave.act(waiting, "withdraw", json!({})).await.status, 403);
    assert_eq!(dave.act(granted, "end", json!({})).await.status, 403);
}

#[tokio::test]
async fn only_a_site_admin_sets_a_cluster_login_or_a_shares_terms() {
    let site = Site::lab().await;
    let before = site.admin.get("/shares/students").await.ok();
    for manager in [&site.supervisor, &site.it_admin] {
        for change in [
            json!({"account": "public2"}),
            json!({"parent": null}),
            json!({"ceiling": {"gpus": 99}}),
            json!({"per_member": {"gpus": 99}}),
            json!({"priority_factor": 1}),
            json!({"open_to_managers": false}),
        ] {
            manager.patch("/shares/students", change).await.refused(403, "Only a site admin");
        }
        manager.post("/shares", json!({"name": "mine", "group": "Lab"})).await.refused(403, "site admin");
        manager.patch("/users/bob", json!({"cluster_login": "erin2"})).await.refused(403, "site admin");
        manager.post("/users", json!({"login": "frank", "email": "f@example.edu"})).await.refused(403, "site admin");
        manager.put("/groups/Lab/members/carol", json!({"role": "supervisor"})).await.refused(403, "site admin");
    }
    assert_eq!(site.admin.get("/shares/students").await.ok(), before);
}

#[tokio::test]
async fn managers_add_people_only_to_shares_opened_to_them() {
    let site = Site::lab().await;
    site.supervisor
        .patch("/shares/staff", json!({"members": ["alice", "bob", "carol"]}))
        .await
        .refused(403, "not opened");
    assert_eq!(site.supervisor.submit("/shares/staff/members", &[("members", "carol")]).await.status, 403);
    site.student.patch("/shares/students", json!({"members": ["carol"]})).await.refused(403, "supervisors");
    assert_eq!(site.supervisor.patch("/shares/public", json!({"members": []})).await.status, 404);

    site.it_admin.put("/groups/Lab/members/erin", json!({"role": "member"})).await.ok();
    site.it_admin.patch("/shares/students", json!({"members": ["carol", "erin"]})).await.ok();
    site.settle().await;
    assert!(site.cluster().account("students").unwrap().members.contains_key("erin"));
}

#[tokio::test]
async fn an_address_adds_a_member_if_one_active_person_has_it() {
    let site = Site::lab().await;
    let add = async || site.supervisor.put("/groups/Lab/members/erin@example.edu", json!({"role": "member"})).await;
    site.admin.patch("/users/dave", json!({"email": "erin@example.edu"})).await.ok();
    add().await.invalid("login", "Several people");
    site.admin.patch("/users/dave", json!({"active": false})).await.ok();
    add().await.ok();
    site.outsider.get("/groups/Lab").await.ok();
}

#[tokio::test]
async fn an_auditor_reads_everything_and_changes_nothing() {
    let site = Site::lab().await;
    let id = site.student.file(boost()).await;
    for path in ["/requests/1", "/shares/students", "/audit", "/clusters/main", "/users"] {
        site.auditor.get(path).await.ok();
    }
    let replies = [
        site.auditor.approve(id).await,
        site.auditor.act(id, "comments", json!({"text": "Hi"})).await,
        site.auditor.post("/requests", boost()).await,
        site.auditor.patch("/clusters/main", json!({"paused": true})).await,
        site.auditor.page("/admin/mail").await,
    ];
    assert_eq!(replies.map(|reply| reply.status), [403; 5]);
}

#[tokio::test]
async fn the_api_takes_only_tokens_and_the_pages_only_cookies() {
    let site = Site::lab().await;
    let mut swapped = site.admin.clone();
    std::mem::swap(&mut swapped.token, &mut swapped.session);
    for stranger in [site.anonymous(), swapped] {
        let reply = stranger.get("/requests").await;
        assert_eq!((reply.status, reply.header("content-type")), (401, "application/problem+json"));
        assert_eq!(stranger.page("/requests?q=a").await.redirect(), "/sign-in?next=%2Frequests%3Fq%3Da");
    }
    assert_eq!(site.anonymous().submit("/demo/sign-in/admin", &[]).await.status, 404);
}

#[tokio::test]
async fn a_form_sent_from_another_site_is_ignored() {
    let site = Site::lab().await;
    let id = site.student.file(boost()).await;
    let form = site
        .admin
        .visit(Method::POST, &format!("/requests/{id}/decide"))
        .form(&[("action", "approve"), ("revision", "1")]);
    Reply::to(form.header("origin", "https://elsewhere.example").header("sec-fetch-site", "cross-site"))
        .await
        .refused(403, "another site");
    assert_eq!(site.admin.request(id).await["state"], "awaiting_admin");
}

#[tokio::test]
async fn no_group_role_names_a_stranger_or_reaches_another_groups_account() {
    let site = Site::lab().await;
    let new = |more| with(allocation("new", json!({"share": "more", "group": "Lab", "ends_at": "2027-12-31"})), more);
    for (request, field, words) in [
        (with(boost(), json!({"owner": "erin"})), "owner", "erin is not a member"),
        (with(reservation(1), json!({"owner": "carol", "users": ["erin"]})), "users", "Leave out erin"),
        (new(json!({"account": "public"})), "account", "account"),
        (new(json!({"parent": "public"})), "parent", "one of your groups"),
    ] {
        site.supervisor.post("/requests", request).await.invalid(field, words);
    }
}
