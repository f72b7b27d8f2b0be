//! A command that reported no success can still take effect. The model test has the plain cases.

use berth::access::Actor;
use berth::scheduler::{Refusal, Step};
use berth::values::JobId;

use crate::support::*;

/// Lets one pass fail its writes, and gives them. The retries go through.
async fn time_out(site: &Site) -> Vec<Step> {
    site.cluster().on_write = Some(Err(Refusal("Timed out".into())));
    site.settle().await;
    site.cluster().on_write = None;
    site.app.clock.set(site.app.now() + chrono::TimeDelta::minutes(1));
    site.settle().await;
    std::mem::take(&mut site.cluster().unapplied)
}

fn land(site: &Site, steps: Vec<Step>) {
    steps.into_iter().for_each(|step| site.cluster().apply(step, site.app.now()).unwrap());
}

#[tokio::test]
async fn undo_takes_back_what_arrived_after_its_grant_had_ended() {
    let site = Site::lab().await;
    let ids = [site.student.file(reservation(1)).await, site.student.file(exception(20)).await];
    for id in ids {
        site.approve(id).await;
    }
    let late = time_out(&site).await;
    for id in ids {
        site.student.act(id, "end", json!({})).await.ok();
    }
    site.settle().await;
    land(&site, late);
    let commands = berth::grants::undo::commands(&site.app, &Actor::console(site.app.zone()), &site.app.clusters[0])
        .await
        .unwrap();
    assert!(
        commands.len() == 2 && commands[0].contains("delete") && commands[1].ends_with("gres/gpu=14"),
        "{commands:?}"
    );
}

#[tokio::test]
async fn a_write_in_doubt_is_no_cause_to_fight_a_hand_edit() {
    let site = crate::abilities::lab().await;
    let id = site.student.file(reservation(1)).await;
    site.approve(id).await;
    time_out(&site).await;
    site.cluster().reservations.clear();
    site.settle().await;
    assert_eq!(site.student.grant(id).await, "scheduled drifted");

    let site = Site::lab().await;
    site.submit_job(1, "carol", "students");
    let id = site.student.file(boost()).await;
    site.approve(id).await;
    time_out(&site).await;
    site.student.act(id, "end", json!({})).await.ok();
    site.settle().await;
    site.cluster().points.insert(JobId(1), 7);
    site.settle().await;
    assert_eq!(site.cluster().points[&JobId(1)], 7);
}

#[tokio::test]
async fn a_late_list_of_a_reservations_users_lets_no_leaver_back_in() {
    let site = crate::abilities::lab().await;
    let id = site.grant(with(reservation(1), json!({"users": ["carol", "dave"]}))).await;
    let set_users = async |users: &[&str]| {
        let change = json!({"revision": site.student.request(id).await["revision"], "users": users});
        if site.student.patch(&format!("/requests/{id}"), change).await.ok()["state"] != "approved" {
            site.approve(id).await;
        }
    };
    site.admin.patch("/shares/students", json!({"members": ["carol", "dave", "bob"]})).await.ok();
    set_users(&["carol", "dave", "bob"]).await;
    let late = time_out(&site).await;
    set_users(&["carol", "bob"]).await;
    site.settle().await;
    land(&site, late);
    assert!(site.cluster().reservations[0].users.contains(&name("dave")));
    site.settle().await;
    assert!(!site.cluster().reservations[0].users.contains(&name("dave")));
}

#[tokio::test]
async fn a_reservation_that_ran_out_before_its_extension_got_through_is_made_again_unless_it_was_deleted_by_hand() {
    let site = Site::lab().await;
    let [kept, deleted] = [site.grant(reservation(1)).await, site.grant(reservation(1)).await];
    site.travel("2027-03-02T16:00").await;
    site.cluster().reservations.pop();
    site.settle().await;
    for id in [kept, deleted] {
        site.student
            .patch(&format!("/requests/{id}"), json!({"revision": 1, "ends_at": "2027-03-02T20:00"}))
            .await
            .ok();
        site.approve(id).await;
    }
    site.travel("2027-03-02T18:00").await;
    assert_eq!(
        [site.student.grant(kept).await, site.student.grant(deleted).await],
        ["active applied", "active drifted"]
    );
    assert_eq!(site.cluster().reservations.len(), 1);
}
