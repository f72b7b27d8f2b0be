//! A site with one of everything that a route can name.

use berth::people::secrets::{self, SecretKind};
use berth::requests::attachments;
use berth::scheduler::Step;
use sqlx::AssertSqlSafe;

use crate::support::process::scratch_folder;
use crate::support::site::{SIMULATED, SIMULATED_PBS};
use crate::support::*;

const PASSWORD: &str = "correct-horse-battery";
/// Words that are planted, and the roles that may come to read them.
pub const SECRETS: [(&str, &str); 5] = [
    ("labsecret", "fmsiuar"),
    ("carol@example.edu", "fmsiuar"),
    ("draftsecret", "m"),
    ("conductsecret", "muar"),
    ("joinsecret", "suar"),
];

pub struct Fixture {
    pub site: Site,
    pub roles: Vec<(char, Client)>,
    /// What `$name` stands for in the table.
    pub values: Vec<(&'static str, String)>,
}

impl Fixture {
    pub async fn new() -> Self {
        let (folder, other) =
            (scratch_folder(), SIMULATED_PBS.replace("'main'", "'other'").replace("automatic", "manual"));
        let logo = folder.path().join("logo.svg");
        std::fs::write(&logo, "<svg xmlns='http://www.w3.org/2000/svg'/>").unwrap();
        let site = Site::simulated(&format!("logo = '{}'\n{SIMULATED}{other}", logo.display())).await;
        add_people(&site).await;
        add_requests(&site).await;
        add_the_rest(&site).await;
        let mut reader = site.anonymous();
        reader.token = site.admin.post("/tokens", json!({"label": "Reader", "read_only": true})).await.ok()["token"]
            .as_str()
            .map(String::from);
        reader.session.clone_from(&reader.token);
        let roles = [
            site.anonymous(),
            site.client("gina").await,
            site.outsider.clone(),
            site.client("frank").await,
            site.client("dave").await,
            site.student.clone(),
            site.supervisor.clone(),
            site.it_admin.clone(),
            site.auditor.clone(),
            site.admin.clone(),
            reader,
        ];
        site.admin.patch("/users/gina", json!({"active": false})).await.ok();
        Self { values: values(&site).await, roles: "ndoxfmsiuar".chars().zip(roles).collect(), site }
    }
}

async fn add_people(site: &Site) {
    let admin = &site.admin;
    site.add_groups().await;
    admin.post("/groups", json!({"name": "Empty"})).await.ok();
    for login in ["frank", "gina", "hal", "ivy"] {
        admin
            .post("/users", json!({"login": login, "email": format!("{login}@example.edu"), "admin": login == "gina"}))
            .await
            .ok();
    }
    site.anonymous().submit(&site.mailed_link("hal").await, &[("password", PASSWORD)]).await.redirect();
    let as_if = "UPDATE users SET password_hash = (SELECT max(password_hash) FROM users);
        INSERT INTO identities SELECT 'https://id.example.edu', 'ivy', id FROM users WHERE login = 'ivy'";
    sqlx::raw_sql(AssertSqlSafe(as_if)).execute(&site.app.db).await.unwrap();
    admin.put("/groups/Public/members/frank", json!({"role": "supervisor"})).await.ok();
    for share in [
        json!({"name": "staff", "members": ["alice", "bob"], "entitlement": {"gpus": 18}}),
        json!({"name": "students", "members": ["carol", "dave"], "ceiling": {"gpus": 14}, "open_to_managers": true}),
        json!({"name": "public", "group": "Public", "members": ["erin", "frank"], "ceiling": {"gpus": 2}}),
        json!({"name": "spare"}),
        json!({"name": "remote", "cluster": "other"}),
    ] {
        admin.post("/shares", with(json!({"group": "Lab", "cluster": "main"}), share)).await.ok();
    }
    site.settle().await;
}

async fn add_requests(site: &Site) {
    let secret = |request: Value, more: Value| with(with(request, json!({"reason": "labsecret"})), more);
    site.student.file(secret(exception(20), json!({}))).await;
    site.student.file(secret(boost(), json!({}))).await;
    site.grant(secret(reservation(2), json!({"partition": "cpu", "starts_at": null}))).await;
    let series =
        json!({"starts_at": "2027-03-08T09:00", "ends_at": "2027-03-08T10:00", "repeat": "FREQ=DAILY;COUNT=3"});
    site.grant(secret(reservation(1), series)).await;
    site.student.file(with(boost(), json!({"draft": true, "reason": "draftsecret"}))).await;
    site.student.file(secret(reservation(1), json!({}))).await;
    site.grant(secret(exception(16), json!({}))).await;
    for (id, word) in [(1, "labsecret"), (5, "draftsecret")] {
        site.student.send(&format!("/requests/{id}/attachments?name={word}.txt"), word).await.ok();
    }
    site.student.act(1, "comments", json!({"text": "labsecret"})).await.ok();
}

async fn add_the_rest(site: &Site) {
    let admin = &site.admin;
    for (id, owner, account) in [(1, "carol", "students"), (2, "carol", "students"), (3, "erin", "public")] {
        site.submit_job(id, owner, account);
    }
    site.cluster().jobs[..2].iter_mut().for_each(|job| job.name = "labsecret".into());
    site.start_job(2, "cpu01", Some("berth-3"));
    let finished = crate::queue::finished(9, "carol", "students", "2027-03-01T08:01:00Z", 2);
    site.cluster().finished.push(berth::scheduler::FinishedJob { name: "labsecret".into(), ..finished });
    site.travel("2027-03-01T09:30").await;
    site.cluster()
        .apply(Step::CreateAccount { account: name("physics"), parent: name("root") }, site.app.now())
        .unwrap();
    site.cluster().account("public").unwrap().limits.ceiling.0.insert(berth::values::Resource::Gpus, 17);
    site.settle().await;
    site.client("hal").await.post("/joining", json!({"group": "Lab", "reason": "joinsecret"})).await.ok();
    for (path, body) in [
        ("/stand-ins", json!({"approver": "alice", "stand_in": "ivy", "ends_at": "2027-03-20"})),
        (
            "/maintenance",
            json!({"cluster": "main", "starts_at": "2027-04-01", "ends_at": "2027-04-02", "reason": "Firmware"}),
        ),
        ("/clusters/main/jobs/2/orders", json!({"action": "end", "reason": "labsecret", "delay_minutes": 600})),
        ("/users/carol/violations", json!({"note": "conductsecret"})),
        ("/users/hal/restriction", json!({"ends_at": "2027-03-20", "reason": "conductsecret"})),
    ] {
        admin.post(path, body).await.ok();
    }
    site.settle().await;
}

async fn values(site: &Site) -> Vec<(&'static str, String)> {
    let (app, task) = (&site.app, site.tasks().await.remove(0));
    let feed = site.outsider.post("/feeds", json!({"cluster": "main"})).await.ok();
    let ada = secrets::actor(app, SecretKind::Session, site.admin.session.as_ref().unwrap()).await.unwrap();
    let drift = site.differences().await.into_iter().find(|one| one["status"] == "drifted").unwrap();
    vec![
        ("password", PASSWORD.into()),
        ("link", site.mailed_link("frank").await.replace("/password/", "")),
        (
            "setup",
            secrets::issue(&app.db, app.now(), SecretKind::SetupLink, None, "", Some(chrono::TimeDelta::days(1)))
                .await
                .unwrap(),
        ),
        ("outsiders_feed", feed["url"].as_str().unwrap().rsplit('/').nth(1).unwrap().into()),
        ("feed", site.student.post("/feeds", json!({})).await.ok()["id"].to_string()),
        ("token", site.student.get("/me").await.ok()["token"]["id"].to_string()),
        (
            "roster",
            attachments::upload(app, &ada, "roster.csv", b"login,email\neve,eve@example.edu")
                .await
                .unwrap()
                .to_string(),
        ),
        ("drift", drift["id"].to_string()),
        ("task", task["id"].to_string()),
        ("fingerprint", task["fingerprint"].as_str().unwrap().into()),
    ]
}
