//! Pushing shares and their members, without locking anyone out.

use itertools::Itertools;

use crate::support::*;

/// An account's members; a blocked one is marked with `!`.
fn members(site: &Site, account: &str) -> String {
    let members = site.cluster().account(account).unwrap().members.clone();
    members.iter().map(|(login, seats)| format!("{login}{}", if seats[0].blocked { "!" } else { "" })).join(" ")
}

async fn add_user(site: &Site, login: &str) -> Reply {
    site.admin.post("/users", json!({"login": login, "email": "sample@example.edu"})).await
}

#[tokio::test]
async fn a_pass_with_nothing_to_change_writes_nothing() {
    let site = Site::lab().await;
    assert_eq!((members(&site, "students"), site.gpu_ceiling()), ("carol dave".into(), Some(14)));
    assert!(!site.take_commands().is_empty());
    site.settle().await;
    assert_eq!(site.take_commands(), [""; 0]);
}

#[tokio::test]
async fn priority_factors_multiply_down_the_tree() {
    let site = Site::lab().await;
    let priorities = || ["staff", "students"].map(|account| site.cluster().account(account).unwrap().limits.priority);
    site.admin.patch("/shares/students", json!({"priority_factor": 0.2})).await.ok();
    site.settle().await;
    assert_eq!(priorities(), [Some(100), Some(20)]);
    site.admin.patch("/shares/staff", json!({"priority_factor": 0.5})).await.ok();
    site.settle().await;
    assert_eq!(priorities(), [Some(50), Some(10)]);
    for share in ["/shares/staff", "/shares/students"] {
        site.admin.patch(share, json!({"priority_factor": null})).await.ok();
        site.settle().await;
    }
    assert_eq!(priorities(), [None, None]);
}

#[tokio::test]
async fn taking_someone_out_and_adding_them_again_lifts_nothing_set_by_hand() {
    let site = Site::lab().await;
    site.admin.patch("/shares/public", json!({"members": ["carol", "dave"]})).await.ok();
    site.cluster().account("students").unwrap().members.get_mut("carol").unwrap()[0].blocked = true;
    site.cluster().account("students").unwrap().members.get_mut("dave").unwrap()[0]
        .limits
        .0
        .insert(berth::values::Resource::Gpus, 1);
    site.settle().await;
    let before = site.cluster().account("students").unwrap().clone();
    for members in [json!([]), json!(["carol", "dave"])] {
        site.supervisor.patch("/shares/students", json!({"members": members})).await.ok();
        site.settle().await;
    }
    assert_eq!(*site.cluster().account("students").unwrap(), before);
}

#[tokio::test]
async fn logins_that_would_change_a_command_are_refused_with_the_reason() {
    let site = Site::lab().await;
    for (login, reason) in [
        ("a,b", "cannot contain “,”"),
        ("-a", "cannot start with “-”"),
        ("", "cannot be empty"),
        ("root", "never acts for root"),
    ] {
        add_user(&site, login).await.invalid("login", reason);
    }
    site.admin
        .post("/shares", json!({"name": "top", "group": "Lab", "account": "ROOT"}))
        .await
        .invalid("account", "never manages");
}

#[tokio::test]
async fn a_last_association_is_blocked_and_another_is_removed() {
    let site = Site::lab().await;
    site.admin.patch("/shares/public", json!({"members": ["erin", "dave"]})).await.ok();
    site.settle().await;
    site.admin.patch("/shares/students", json!({"members": []})).await.ok();
    site.settle().await;
    assert_eq!(members(&site, "students"), "carol!");
    assert_eq!(site.cluster().accounts.people["dave"].default_account, Some(name("public")));

    site.admin.patch("/shares/students", json!({"members": ["carol"]})).await.ok();
    site.settle().await;
    assert_eq!(members(&site, "students"), "carol");
}

#[tokio::test]
async fn privileged_and_unknown_members_are_never_touched() {
    let site = Site::lab().await;
    site.cluster().accounts.people.get_mut("bob").unwrap().privileged = true;
    site.cluster().account("staff").unwrap().members.insert(name("stranger"), vec![Default::default()]);
    site.take_commands();
    site.admin.patch("/shares/staff", json!({"members": ["alice"], "per_member": {"jobs": 5}})).await.ok();
    site.settle().await;
    assert_eq!(members(&site, "staff"), "alice bob stranger");
    assert!(site.take_commands().iter().exactly_one().unwrap().contains("name=alice "));
}

#[tokio::test]
async fn removing_more_than_twenty_members_waits_for_an_admin() {
    let site = Site::lab().await;
    let crowd = (0..21).map(|number| format!("u{number}")).collect_vec();
    for login in &crowd {
        add_user(&site, login).await.ok();
    }
    site.admin.post("/shares", json!({"name": "course", "group": "Lab", "members": crowd})).await.ok();
    site.settle().await;
    site.admin.patch("/shares/course", json!({"members": []})).await.ok();
    site.take_commands();
    site.settle().await;
    assert_eq!(site.take_commands(), [""; 0]);
    assert!(site.admin.page("/admin").await.text("main").contains("21 members would be removed"));

    site.admin.post("/clusters/main/removals", json!({"count": 20})).await.refused(409, "21 removals wait");
    site.admin.post("/clusters/main/removals", json!({"count": 21})).await.ok();
    site.settle().await;
    assert_eq!(members(&site, "course").matches('!').count(), 21);
}

#[tokio::test]
async fn a_pause_stops_all_writes_and_shows_what_is_overdue() {
    let site = Site::lab().await;
    let id = site.grant(exception(20)).await;
    site.admin.patch("/clusters/main", json!({"paused": true})).await.ok();
    site.take_commands();
    let waiting = site.grant(reservation(1)).await;
    assert_eq!(site.student.grant(waiting).await, "scheduled pending");
    site.student.act(id, "end", json!({})).await.ok();
    site.settle().await;
    assert_eq!(site.take_commands(), [""; 0]);
    let page = site.admin.page("/admin").await.text("main");
    assert!(page.contains("not yet taken back Ceiling of 20 GPUs") && page.contains("gres/gpu=14"), "{page}");

    site.admin.patch("/clusters/main", json!({"paused": false})).await.ok();
    site.settle().await;
    assert_eq!((site.gpu_ceiling(), &*site.student.grant(waiting).await), (Some(14), "scheduled applied"));
}
