//! New shares, changes, renewals and budgets.

use berth::scheduler::Run;
use berth::values::{Amounts, Resource, Window};

use crate::support::*;

fn takes_jobs(site: &Site, account: &str) -> bool {
    site.cluster().account(account).unwrap().limits.ceiling.get(&Resource::Jobs) != Some(0)
}

#[tokio::test]
async fn a_new_share_is_made_on_approval_with_the_commands_that_were_shown() {
    let site = Site::lab().await;
    let wanted = json!({"share": "project", "group": "lab", "members": ["carol"], "ceiling": {"gpus": 8}, "per_member": {"jobs": 5},
                        "entitlement": {"gpus": 4, "gpu_types": {"pro_6000": 2}}, "ends_at": "2027-12-31"});
    let id = site.student.file(allocation("new", wanted)).await;
    assert_eq!(site.admin.get("/shares/project").await.status, 404);
    site.supervisor.approve(id).await.ok();
    let approve = |granted| site.admin.act(id, "approve", json!({"revision": 1, "granted": granted}));
    approve(json!({"ceiling": {"gpus": null}})).await.invalid("ceiling.gpus", "never more");
    let less = json!({"ceiling": {"gpus": 6}});
    let shown = site.admin.act(id, "preview", json!({"granted": less})).await.ok()["commands"]["apply"].clone();
    site.take_commands();
    approve(less).await.ok();
    assert_eq!(site.student.grant(id).await, "active pending");
    site.settle().await;
    assert_eq!((json!(site.take_commands()), &*site.student.grant(id).await), (shown, "active applied"));
    let share = site.student.get("/shares/project").await.ok();
    assert_eq!(
        (&share["ceiling_in_force"], &share["entitlement_checked_on"]),
        (&json!({"gpus": 6}), &json!("2027-03-01"))
    );
}

#[tokio::test]
async fn a_request_that_no_admin_could_carry_out_is_refused_when_filed() {
    let site = Site::lab().await;
    let new =
        |more| allocation("new", with(json!({"share": "project", "group": "Lab", "ends_at": "2027-12-31"}), more));
    for (wanted, field, words) in [
        (new(json!({"share": "public"})), "share", "already has this name"),
        (new(json!({"group": "Public"})), "group", "one of your groups"),
        (new(json!({"parent": "public"})), "parent", "one of your groups"),
        (new(json!({"account": "public"})), "account", "already uses"),
        (new(json!({"members": ["erin"]})), "add_members", "Leave out erin"),
        (new(json!({"ends_at": null})), "ends_at", "Enter the date"),
        (allocation("change", json!({})), "ceiling", "at least one thing"),
        (allocation("change", json!({"parent": "staff", "ceiling": {"gpus": 1}})), "parent", "Only a new share"),
        (allocation("renew", json!({"ends_at": "2027-12-31"})), "ends_at", "nothing to renew"),
        (allocation("top_up", json!({"budget": {"gpu_hours": 5}})), "budget.gpu_hours", "nothing to add to"),
    ] {
        site.student.post("/requests", wanted).await.invalid(field, words);
    }
    assert_eq!(site.admin.get("/shares").await.ok()["items"].as_array().unwrap().len(), 3);
}

#[tokio::test]
async fn a_change_is_permanent_clears_with_null_and_keeps_members_added_meanwhile() {
    let site = Site::lab().await;
    let mut change = allocation("change", json!({"members": ["carol", "bob"]}));
    change["ceiling"] = json!({"gpus": null, "cores": 100});
    let id = site.student.file(change).await;
    site.admin.patch("/shares/students", json!({"members": ["carol", "dave", "erin"]})).await.ok();
    site.approve(id).await;
    site.travel("2029-01-01").await;
    let share = site.student.get("/shares/students").await.ok();
    assert_eq!(
        (&share["ceiling_in_force"], &share["members"]),
        (&json!({"cores": 100}), &json!(["bob", "carol", "erin"]))
    );
    assert_eq!(site.student.request(id).await["grant"]["ends_at"], Value::Null);
    site.student.act(id, "end", json!({})).await.refused(409, "sets its end date");
}

#[tokio::test]
async fn an_undecided_renewal_keeps_a_share_through_its_last_day_and_no_longer() {
    let site = Site::lab().await;
    site.admin.patch("/shares/students", json!({"ends_at": "2027-06-30"})).await.ok();
    site.student
        .post("/requests", with(exception(20), json!({"ends_at": "2027-07-01"})))
        .await
        .invalid("ends_at", "renewed first");
    site.submit_job(1, "carol", "students");
    site.travel("2027-06-20").await;
    let renewal = site.student.file(allocation("renew", json!({"ends_at": "2028-06-30"}))).await;
    site.travel("2027-06-30T23:59").await;
    assert!(takes_jobs(&site, "students"));
    site.travel("2027-07-01T00:00").await;
    assert!(!takes_jobs(&site, "students") && site.cluster().jobs.len() == 1);

    site.approve(renewal).await;
    site.settle().await;
    let account = site.cluster().account("students").unwrap().clone();
    assert!(
        takes_jobs(&site, "students")
            && account.members.len() == 2
            && account.members.values().all(|seats| !seats[0].blocked)
    );
    assert_eq!((site.gpu_ceiling(), site.differences().await), (Some(14), vec![]));
}

#[tokio::test]
async fn a_share_takes_no_jobs_before_its_start_and_its_end_ends_its_grants() {
    let site = Site::lab().await;
    let wanted = json!({"share": "course", "group": "Lab", "members": ["carol"], "starts_at": "2027-04-01", "ends_at": "2027-04-30"});
    let (share, raise) = (site.grant(allocation("new", wanted)).await, site.grant(exception(20)).await);
    assert_eq!((takes_jobs(&site, "course"), &*site.student.grant(share).await), (false, "scheduled pending"));
    site.admin.patch("/shares/students", json!({"ends_at": "2027-03-04"})).await.ok();
    site.travel("2027-03-05").await;
    site.settle().await;
    assert_eq!((site.gpu_ceiling(), &*site.student.grant(raise).await), (Some(14), "ended applied"));
    site.travel("2027-04-01").await;
    assert_eq!((takes_jobs(&site, "course"), &*site.student.grant(share).await), (true, "active applied"));
}

#[tokio::test]
async fn a_budget_warns_then_stops_new_jobs_until_it_is_topped_up() {
    let site = Site::lab().await;
    site.admin.patch("/shares/staff", json!({"budget": {"core_hours": 1_000_000, "gpu_hours": 2400}})).await.ok();
    let window =
        Window { starts_at: "2027-02-01T00:00:00Z".parse().unwrap(), ends_at: "2028-01-01T00:00:00Z".parse().unwrap() };
    let size = Amounts::from_iter([(Resource::Cores, 8), (Resource::Gpus, 5)]);
    site.cluster().runs.push(Run { account: "students".into(), qos: "normal".into(), nodes: Vec::new(), size, window });
    site.take_commands();
    for (time, headline, is_open) in [
        ("17T08:00", "", true),
        ("17T10:00", "Budget 80% spent", true),
        ("18", "", true),
        ("20T10:00", "Budget 95% spent", true),
        ("21T10:00", "Budget spent", false),
    ] {
        site.travel(&format!("2027-03-{time}")).await;
        let told = site.take_mail().await.first().map_or(String::new(), |mail| mail.replace("alice: ", ""));
        assert_eq!((&*told, takes_jobs(&site, "staff")), (headline, is_open), "{time}");
    }
    assert_eq!(site.take_commands(), ["sacctmgr -i modify account where name=staff cluster=main set GrpSubmitJobs=0"]);

    site.grant(allocation("top_up", json!({"share": "staff", "budget": {"gpu_hours": 600}}))).await;
    assert!(takes_jobs(&site, "staff"));
    assert_eq!(
        site.admin.get("/shares/staff").await.ok()["budget"],
        json!({"core_hours": 1_000_000, "gpu_hours": 3000})
    );
}

#[tokio::test]
async fn an_old_entitlement_is_nudged_once_until_it_is_confirmed() {
    let site = Site::lab().await;
    site.admin
        .patch("/shares/staff", json!({"entitlement": {"gpus": 18}, "entitlement_checked_on": "2026-03-05"}))
        .await
        .ok();
    for (day, mails) in [("05", 0), ("06", 2), ("07", 0)] {
        site.travel(&format!("2027-03-{day}")).await;
        assert_eq!(site.take_mail().await.len(), mails);
    }
    assert!(site.it_admin.page("/shares/staff").await.text("main").contains("It is still right"));
    assert_eq!(site.student.post("/shares/staff/entitlement-check", json!({})).await.status, 403);
    assert_eq!(
        site.it_admin.post("/shares/staff/entitlement-check", json!({})).await.ok()["entitlement_checked_on"],
        "2027-03-07"
    );
}

#[tokio::test]
async fn an_approver_cannot_slip_in_a_priority_factor() {
    let site = Site::lab().await;
    let id = site.student.file(allocation("change", json!({"ceiling": {"gpus": 15}}))).await;
    let approval = json!({"revision": 1, "granted": {"priority_factor": 1}});
    site.supervisor.act(id, "approve", approval).await.invalid("priority_factor", "Leave this empty");
    site.approve(id).await;
    site.settle().await;
    assert!(site.admin.get("/requests/1/timeline").await.body.contains("gres/gpu=15"));
}

#[tokio::test]
async fn a_renewal_that_changes_limits_is_held_to_the_rules_for_a_change() {
    let rules = "[[policy.rule]]\nwhen = { action = 'renew' }\napprovers = ['supervisor']\n\
                 [[policy.rule]]\nwhen = { gpus = { above = 20 } }\nrefuse = 'Too many.'";
    let site = Site::lab_with(&format!("{}{rules}", site::SIMULATED)).await;
    site.admin.patch("/shares/students", json!({"ends_at": "2027-06-30"})).await.ok();
    let renew = async |more| {
        site.student.post("/requests", allocation("renew", with(json!({"ends_at": "2027-07-01"}), more))).await
    };
    assert_eq!(renew(json!({})).await.ok()["approvers"], json!(["supervisor"]));
    assert_eq!(renew(json!({"priority_factor": 1})).await.ok()["approvers"], json!(["supervisor", "admin"]));
    renew(json!({"entitlement": {"gpu_types": {"pro_6000": 12, "rtx_4090": 12}}})).await.refused(422, "Too many");
}

#[tokio::test]
async fn nobody_is_moved_out_of_a_share_by_surprise() {
    let site = Site::lab().await;
    site.admin.patch("/shares/public", json!({"members": ["erin", "carol"]})).await.ok();
    let new = |more| {
        let wanted = json!({"share": "paper", "group": "Lab", "parent": "students", "qos": "paper", "members": ["carol"], "ends_at": "2027-12-31"});
        allocation("new", with(wanted, more))
    };
    site.student.post("/requests", new(json!({"parent": "public"}))).await.invalid("parent", "Only a site admin");
    site.student
        .post("/requests", new(json!({"starts_at": "2027-06-01"})))
        .await
        .invalid("add_members", "Add them then");
    let preview = site.student.post("/requests/preview", new(json!({}))).await;
    assert!(preview.body.contains("carol leaves students, which is on the same account, and is not put back"));

    let guests =
        json!({"name": "guests", "group": "Lab", "parent": "public", "qos": "guests", "open_to_managers": true});
    site.admin.post("/shares", guests).await.ok();
    site.supervisor.patch("/shares/guests", json!({"members": ["carol"]})).await.invalid("members", "another group's");
    let preview = site
        .student
        .post("/requests/preview", allocation("change", json!({"share": "guests", "add_members": ["carol"]})))
        .await;
    assert!(preview.body.contains("carol leaves another group's share"));
    site.admin.patch("/shares/guests", json!({"starts_at": "2027-06-01"})).await.ok();
    assert!(site.admin.send("/roster", "login,share\ncarol,guests").await.body.contains("until guests starts"));
}

#[tokio::test]
async fn a_share_that_ends_keeps_a_seat_that_is_bound_to_a_partition_and_warns_those_nested_in_it() {
    let site = Site::lab().await;
    site.admin.patch("/shares/public", json!({"members": ["erin", "bob"]})).await.ok();
    site.settle().await;
    site.cluster().account("staff").unwrap().members.get_mut("bob").unwrap()[0].partition = Some(name("gpu"));
    site.admin.patch("/shares/staff", json!({"ends_at": "2027-03-01"})).await.ok();
    site.travel("2027-03-02").await;
    let seat = site.cluster().account("staff").unwrap().members["bob"][0].clone();
    assert_eq!((seat.partition, seat.blocked), (Some(name("gpu")), true));
    assert!(site.student.page("/shares/students").await.text("main").contains("because staff, which it is nested in"));
}
