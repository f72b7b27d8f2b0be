//! Taking over what a cluster already has.

use berth::scheduler::{Holder, Step};
use berth::values::Resource;

use crate::support::site::SIMULATED;
use crate::support::*;

async fn cluster_with_accounts() -> Site {
    let site = Site::simulated(SIMULATED).await;
    let limits = |account, holder, resource, limit| Step::SetLimits {
        account: name(account),
        holder,
        limits: [(resource, Some(limit))].into(),
    };
    let members =
        |logins: &[&str]| Holder::Members { logins: logins.iter().map(|login| name(login)).collect(), partition: None };
    for step in [
        Step::CreateAccount { account: name("physics"), parent: name("root") },
        Step::CreateAccount { account: name("optics"), parent: name("physics") },
        Step::AddMembers { account: name("optics"), logins: ["carol", "nina", "1234"].map(name).into(), qos: None },
        limits("physics", Holder::Account, Resource::Memory, 1500),
        limits("optics", Holder::Account, Resource::Gpus, 14),
        limits("optics", members(&["carol", "nina"]), Resource::Jobs, 10),
        limits("optics", members(&["nina"]), Resource::Cores, 8),
    ] {
        site.cluster().apply(step, site.app.now()).unwrap();
    }
    site.settle().await;
    site
}

async fn adopt(site: &Site, more: Value) -> Reply {
    site.admin
        .post("/clusters/main/adoption", with(json!({"accounts": ["optics"], "email_domain": "example.edu"}), more))
        .await
}

#[tokio::test]
async fn adopting_takes_members_and_common_limits_and_writes_nothing() {
    let site = cluster_with_accounts().await;
    adopt(&site, json!({"email_domain": ""})).await.invalid("email_domain", "example.edu");
    assert_eq!(adopt(&site, json!({})).await.ok(), json!({"shares": 1, "new_users": 1}));
    adopt(&site, json!({})).await.invalid("accounts", "a share already");
    site.admin.submit("/admin/adopt", &[("cluster", "main"), ("accounts", "physics")]).await.redirect();
    site.settle().await;
    assert_eq!((site.take_commands(), site.differences().await, site.take_mail().await), (vec![], vec![], vec![]));
    let share = site.student.get("/shares/optics").await.ok();
    let taken = ["members", "parent", "ceiling", "per_member"].map(|field| share[field].clone());
    assert_eq!(json!(taken), json!([["carol", "nina"], "physics", {"gpus": 14}, {"jobs": 10}]));
}

#[tokio::test]
async fn an_edit_between_reading_and_adopting_is_reported_and_not_overwritten() {
    let site = cluster_with_accounts().await;
    site.cluster().account("optics").unwrap().limits.ceiling.0.insert(Resource::Gpus, 16);
    adopt(&site, json!({})).await.ok();
    site.settle().await;
    site.settle().await;
    assert_eq!(site.take_commands(), [""; 0]);
    assert!(site.admin.page("/admin/drift").await.text("main").contains("It is 16, and should be 14"));
}

#[tokio::test]
async fn membership_can_stay_with_the_scheduler() {
    let site = cluster_with_accounts().await;
    adopt(&site, json!({"members_from_scheduler": true})).await.ok();
    let id = site.grant(with(boost(), json!({"share": "optics"}))).await;
    site.admin.patch("/shares/optics", json!({"members": ["carol"]})).await.invalid("members", "scheduler keeps");

    let seat = site.cluster().account("optics").unwrap().members.remove("carol").unwrap();
    site.cluster().account("optics").unwrap().members.insert(name("dave"), seat);
    site.settle().await;
    assert_eq!(site.admin.get("/shares/optics").await.ok()["members"], json!(["dave", "nina"]));
    assert_eq!((&*site.admin.grant(id).await, site.take_commands()), ("ended applied", vec![]));
    assert_eq!(site.student.get("/shares/optics").await.status, 404);

    site.admin.post("/groups", json!({"name": "Light"})).await.ok();
    site.admin.patch("/shares/optics", json!({"group": "Light"})).await.ok();
    site.settle().await;
    let moved = site.admin.get("/shares/optics").await.ok();
    assert_eq!(
        (json!([moved["group"], moved["members"]]), site.take_commands()),
        (json!(["Light", ["dave", "nina"]]), vec![])
    );
}

#[tokio::test]
async fn pointing_a_new_share_at_an_existing_account_shows_the_difference_first() {
    let site = cluster_with_accounts().await;
    site.add_groups().await;
    let mut form = vec![
        ("name", "lab"),
        ("group", "Lab"),
        ("account", "optics"),
        ("ceiling.gpus", "20"),
        ("members", "carol dave"),
    ];
    let page = site.admin.submit("/admin/shares/new", &form).await;
    let difference = page.text("#difference ul");
    assert_eq!(difference, "Member dave of account optics: absent → presentCeiling on GPUs of account optics: 14 → 20");
    assert_eq!(site.admin.get("/shares/lab").await.status, 404);
    let seen = page.attributes("[name=seen]", "value").remove(0);
    form.push(("seen", &seen));
    site.admin.submit("/admin/shares/new", &form).await.redirect();
}
