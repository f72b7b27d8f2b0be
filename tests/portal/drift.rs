//! A hand edit is reported, not fought.

use crate::support::*;

#[tokio::test]
async fn a_granted_limit_changed_by_hand_is_reported_until_restored() {
    let site = Site::lab().await;
    let id = site.grant(exception(20)).await;
    site.take_mail().await;
    site.set_gpu_ceiling_by_hand(17);
    site.settle().await;
    site.settle().await;
    assert_eq!((site.gpu_ceiling(), &*site.student.grant(id).await), (Some(17), "active drifted"));
    assert_eq!(site.take_mail().await, ["ada: Needs an admin", "carol: Needs an admin", "otto: Needs an admin"]);
    site.resolve("restore").await;
    assert_eq!((site.gpu_ceiling(), &*site.student.grant(id).await), (Some(20), "active applied"));
}

#[tokio::test]
async fn an_accepted_edit_becomes_the_standing_value() {
    let site = Site::lab().await;
    site.set_gpu_ceiling_by_hand(12);
    site.settle().await;
    site.resolve("accept").await;
    assert_eq!(site.admin.get("/shares/students").await.ok()["ceiling"], json!({"gpus": 12}));
    assert_eq!((site.gpu_ceiling(), site.differences().await), (Some(12), vec![]));
}

#[tokio::test]
async fn an_ending_grant_leaves_no_more_than_the_standing_value() {
    for (by_hand, left) in [(30, 14), (10, 10)] {
        let site = Site::lab().await;
        site.grant(exception(20)).await;
        site.set_gpu_ceiling_by_hand(by_hand);
        site.settle().await;
        site.travel("2027-03-11").await;
        assert_eq!(site.gpu_ceiling(), Some(left));
    }
}

#[tokio::test]
async fn a_vanished_reservation_waits_for_an_admins_word() {
    let site = Site::lab().await;
    let id = site.grant(reservation(1)).await;
    for (resolution, outcome, reservations) in [("restore", "scheduled applied", 1), ("accept", "ended applied", 0)] {
        site.cluster().reservations.clear();
        site.settle().await;
        assert_eq!(site.student.grant(id).await, "scheduled drifted");
        site.resolve(resolution).await;
        assert_eq!(site.student.grant(id).await, outcome);
        assert_eq!(site.cluster().reservations.len(), reservations);
    }
}

#[tokio::test]
async fn a_failed_read_is_not_taken_for_an_empty_cluster() {
    let site = Site::lab().await;
    let id = site.grant(reservation(1)).await;
    site.take_commands();
    site.cluster().outage = Some("Unable to contact slurm controller".into());
    site.settle().await;
    assert!(site.admin.page("/admin").await.text("main").contains("Unable to contact slurm controller"));
    site.cluster().outage = None;
    site.settle().await;
    assert_eq!((&*site.student.grant(id).await, site.take_commands()), ("scheduled applied", vec![]));
}
