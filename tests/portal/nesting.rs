//! A grant must deliver: nested ceilings, linked exceptions, and shares that a QOS carries.

use berth::values::Resource;

use crate::support::site::SIMULATED;
use crate::support::*;

fn gpus(site: &Site, account: &str) -> Option<u64> {
    site.cluster().account(account).unwrap().limits.ceiling.get(&Resource::Gpus)
}

/// Puts the lab under a department of another group, which erin supervises.
async fn under_a_department() -> Site {
    let site = Site::lab().await;
    site.admin.put("/groups/Public/members/erin", json!({"role": "supervisor"})).await.ok();
    site.admin.post("/shares", json!({"name": "department", "group": "Public", "ceiling": {"gpus": 18}})).await.ok();
    site.admin.patch("/shares/staff", json!({"parent": "department"})).await.ok();
    site.settle().await;
    site
}

#[tokio::test]
async fn an_exception_above_an_ancestor_raises_that_too_with_its_approvers() {
    let site = under_a_department().await;
    assert_eq!(site.student.post("/requests", exception(18)).await.ok()["approvers"], json!(["supervisor", "admin"]));
    let id = site.student.file(exception(20)).await;
    assert_eq!(site.student.request(id).await["links"], json!([{"share": "department", "ceiling": {"gpus": 20}}]));
    site.supervisor.approve(id).await.ok();
    site.admin.approve(id).await.refused(409, "supervisor has to approve");
    site.outsider.approve(id).await.ok();
    site.admin.approve(id).await.ok();
    site.settle().await;
    assert_eq!((gpus(&site, "students"), gpus(&site, "department")), (Some(20), Some(20)));

    site.student.patch("/requests/2", json!({"revision": 1, "ceiling": {"gpus": 19}})).await.ok();
    site.settle().await;
    assert_eq!((gpus(&site, "students"), gpus(&site, "department")), (Some(19), Some(19)));
    site.student.act(id, "end", json!({})).await.ok();
    site.settle().await;
    assert_eq!((gpus(&site, "students"), gpus(&site, "department")), (Some(14), Some(18)));
}

#[tokio::test]
async fn the_approver_for_an_ancestor_is_not_told_what_else_the_group_asks_for() {
    let site = under_a_department().await;
    site.supervisor.file(exception(17)).await;
    let id = site.supervisor.file(exception(20)).await;
    for (reader, is_told) in [(&site.admin, true), (&site.outsider, false)] {
        let page = reader.page(&format!("/requests/{id}")).await.text("main");
        assert!(page.contains("still to be decided") && page.contains("17 GPUs") == is_told, "{page}");
    }
}

#[tokio::test]
async fn an_ancestor_that_binds_only_since_filing_is_not_raised_unasked() {
    let site = under_a_department().await;
    let id = site.supervisor.file(exception(18)).await;
    site.admin.patch("/shares/department", json!({"ceiling": {"gpus": 16}})).await.ok();
    site.admin.approve(id).await.refused(409, "the ceiling of department");
}

#[tokio::test]
async fn an_ancestor_that_berth_does_not_manage_is_a_refusal() {
    let site = Site::lab().await;
    site.cluster().account("root").unwrap().limits.ceiling.0.insert(Resource::Gpus, 18);
    site.settle().await;
    site.student.post("/requests", exception(20)).await.invalid("ceiling.gpus", "account root, 18 GPUs");
}

#[tokio::test]
async fn a_reservation_and_its_linked_exception_have_one_decision_and_one_window() {
    let site = Site::lab().await;
    let id = site.student.file(with(reservation(2), json!({"raise_limits": true}))).await;
    site.admin.approve(id).await.refused(409, "supervisor has to approve");
    site.approve(id).await;
    for (time, ceiling) in [("08:59", 14), ("09:00", 16), ("17:00", 14)] {
        site.travel(&format!("2027-03-02T{time}")).await;
        assert_eq!(site.gpu_ceiling(), Some(ceiling), "{time}");
    }
    assert_eq!(site.student.request(id + 1).await["linked_to"], id);
}

async fn lab_on_one_account(login: &str) -> Site {
    let site = Site::simulated(&format!("{SIMULATED}login = '{login}'")).await;
    site.add_example_lab().await;
    site.settle().await;
    site
}

fn qos_gpus(site: &Site) -> Option<u64> {
    site.cluster().qos("lab-students").unwrap().ceiling.get(&Resource::Gpus)
}

#[tokio::test]
async fn a_qos_is_never_written_above_an_ancestor() {
    let site = lab_on_one_account("root").await;
    for (above, written) in [(json!(10), 10), (json!(18), 14), (Value::Null, 14)] {
        site.admin.patch("/shares/lab", json!({"ceiling": {"gpus": above}})).await.ok();
        site.settle().await;
        assert_eq!(qos_gpus(&site), Some(written));
    }
    site.admin
        .patch("/shares/lab-students", json!({"per_member": {"gpus": 4}}))
        .await
        .invalid("per_member.gpus", "overrides");
}

#[tokio::test]
async fn moving_a_student_to_staff_takes_a_request_and_strands_no_job() {
    let site = lab_on_one_account("root").await;
    let seat = || {
        let seat = site.cluster().account("lab").unwrap().members["dave"][0].clone();
        (seat.qos, seat.priority, seat.blocked)
    };
    assert_eq!(seat(), (Some(name("lab-students")), Some(20), false));
    site.cluster().account("root").unwrap().limits.default_qos = Some(name("normal"));
    site.submit_job(1, "dave", "lab");

    site.supervisor.patch("/shares/lab-students", json!({"members": ["carol"]})).await.ok();
    site.settle().await;
    assert_eq!(seat(), (Some(name("lab-students")), Some(20), true));
    site.supervisor.patch("/shares/lab-students", json!({"members": ["carol", "dave"]})).await.ok();
    site.grant(allocation("change", json!({"share": "lab", "add_members": ["dave"]}))).await;
    assert_eq!((seat(), site.cluster().jobs[0].qos.clone()), ((None, None, false), "normal".into()));
    assert_eq!(site.admin.get("/shares/lab-students").await.ok()["members"], json!(["carol"]));
}

#[tokio::test]
async fn an_operator_leaves_only_the_qos_to_a_person() {
    let site = lab_on_one_account("portal").await;
    assert!(!site.cluster().account("lab").unwrap().members.contains_key("carol"));
    let tasks = site.tasks().await;
    assert!(
        tasks.len() == 1
            && tasks[0]["commands"].as_array().unwrap().iter().all(|command| command.to_string().contains(" qos ")),
        "{tasks:?}"
    );
    site.cluster().accounts.qos.insert(name("lab-students"), Default::default());
    site.cluster().qos("lab-students").unwrap().ceiling.0.extend([
        (Resource::Gpus, 14),
        (Resource::Cores, 1280),
        (Resource::Memory, 5120 * 1024),
    ]);
    site.settle().await;
    assert!(site.cluster().account("lab").unwrap().members.contains_key("carol") && site.tasks().await.is_empty());

    let id = site.supervisor.file(with(exception(20), json!({"share": "lab-students"}))).await;
    assert!(site.admin.page(&format!("/requests/{id}")).await.text("#decision").contains("They become tasks"));
}

#[tokio::test]
async fn qos_settings_made_by_hand_are_not_replaced() {
    let site = lab_on_one_account("root").await;
    site.cluster().account("lab").unwrap().members.get_mut("bob").unwrap()[0].has_qos_list = true;
    site.take_commands();
    for (share, members, differences) in [("lab-students", ["bob", "dave"], 1), ("lab", ["alice", "bob"], 0)] {
        site.admin.patch(&format!("/shares/{share}"), json!({"members": members})).await.ok();
        site.settle().await;
        assert_eq!(json!(site.differences().await).to_string().matches("made by hand").count(), differences);
    }
    assert!(!site.take_commands().iter().any(|command| command.contains("bob") && command.contains("QOS")));
}

#[tokio::test]
async fn only_those_who_run_its_share_end_a_linked_raise_by_itself() {
    let site = under_a_department().await;
    let id = site.student.file(exception(20)).await;
    for approver in [&site.supervisor, &site.outsider, &site.admin] {
        approver.approve(id).await.ok();
    }
    site.student.act(id + 1, "end", json!({})).await.refused(409, "belongs to request #1");
    site.outsider.act(id + 1, "end", json!({})).await.ok();
}
