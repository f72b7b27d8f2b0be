//! Exceptions to limits, on the simulated cluster.

use berth::scheduler::Refusal;
use berth::values::Resource;

use crate::support::*;

#[tokio::test]
async fn no_admin_acts_before_the_supervisor() {
    let site = Site::lab().await;
    let id = site.student.file(exception(20)).await;
    for action in ["approve", "reject", "return"] {
        site.admin
            .act(id, action, json!({"revision": 1, "note": "No"}))
            .await
            .refused(409, "supervisor has to approve");
    }
    site.it_admin.approve(id).await.refused(403, "supervisors");
    let direct = with(exception(20), json!({"owner": "carol", "direct": true}));
    site.admin.post("/requests", direct).await.invalid("direct", "supervisor");
    site.supervisor.approve(id).await.ok();
    site.supervisor.approve(id).await.refused(409, "awaiting admin");
    site.settle().await;
    assert_eq!(site.gpu_ceiling(), Some(14));
}

#[tokio::test]
async fn where_exceptions_overlap_the_highest_wins() {
    let site = Site::lab().await;
    site.grant(exception(20)).await;
    site.grant(with(exception(18), json!({"starts_at": "2027-03-05", "ends_at": "2027-03-15"}))).await;
    for (time, gpus) in
        [("03-04T12:00", 20), ("03-10T23:59", 20), ("03-11T00:00", 18), ("03-15T23:59", 18), ("03-16T00:00", 14)]
    {
        site.travel(&format!("2027-{time}")).await;
        assert_eq!(site.gpu_ceiling(), Some(gpus), "{time}");
    }
}

#[tokio::test]
async fn a_ceiling_changed_meanwhile_is_what_comes_back() {
    let site = Site::lab().await;
    site.grant(exception(20)).await;
    site.admin.patch("/shares/students", json!({"ceiling": {"gpus": 16}})).await.ok();
    site.settle().await;
    assert_eq!(site.gpu_ceiling(), Some(20));
    site.travel("2027-03-11").await;
    assert_eq!(site.gpu_ceiling(), Some(16));
}

#[tokio::test]
async fn an_exception_neither_lowers_a_limit_nor_creates_one() {
    let site = Site::lab().await;
    site.student.post("/requests", exception(10)).await.invalid("ceiling.gpus", "above the present 14");
    site.student
        .post("/requests", with(exception(20), json!({"ceiling": {"cores": 9}})))
        .await
        .invalid("ceiling.cores", "nothing to raise");
    site.grant(exception(20)).await;
    for standing in [Some(24), None] {
        site.admin.patch("/shares/students", json!({"ceiling": {"gpus": standing}})).await.ok();
        site.settle().await;
        assert_eq!(site.gpu_ceiling(), standing);
    }
}

#[tokio::test]
async fn one_that_starts_in_eight_days_changes_nothing_until_then() {
    let site = Site::lab().await;
    site.take_commands();
    let id = site.grant(with(exception(20), json!({"starts_at": "2027-03-09"}))).await;
    site.travel("2027-03-08T23:59").await;
    assert_eq!((site.gpu_ceiling(), site.take_commands()), (Some(14), vec![]));
    site.travel("2027-03-09T00:00").await;
    assert_eq!((site.gpu_ceiling(), &*site.student.grant(id).await), (Some(20), "active applied"));
}

#[tokio::test]
async fn the_end_date_that_the_approver_types_is_the_one_stored() {
    let site = Site::lab().await;
    let id = site.supervisor.file(exception(20)).await;
    let form = [
        ("revision", "1"),
        ("scope", "ceiling"),
        ("ceiling.gpus", "20"),
        ("ends_at", "2027-03-05"),
        ("action", "approve"),
    ];
    site.admin.submit(&format!("/requests/{id}/decide"), &form).await.redirect();
    assert_eq!(site.admin.request(id).await["grant"]["ends_at"], "2027-03-05T23:00:00Z");
}

#[tokio::test]
async fn a_members_own_limit_is_raised_for_them_alone() {
    let site = Site::lab().await;
    site.admin.patch("/shares/students", json!({"per_member": {"jobs": 10}})).await.ok();
    let id = site.grant(with(exception(0), json!({"ceiling": null, "per_member": {"jobs": 40}}))).await;
    let jobs = |login: &str| site.cluster().account("students").unwrap().members[login][0].limits.get(&Resource::Jobs);
    assert_eq!((jobs("carol"), jobs("dave")), (Some(40), Some(10)));
    site.student.act(id, "end", json!({})).await.ok();
    site.settle().await;
    assert_eq!(jobs("carol"), Some(10));
}

#[tokio::test]
async fn a_limit_that_berth_did_not_set_comes_back_as_it_was() {
    let site = Site::lab().await;
    site.cluster().account("students").unwrap().limits.ceiling.0.insert(Resource::Cores, 100);
    site.settle().await;
    let cores = || site.cluster().account("students").unwrap().limits.ceiling.get(&Resource::Cores);
    site.grant(with(exception(0), json!({"ceiling": {"gpus": null, "cores": 200}}))).await;
    assert_eq!(cores(), Some(200));
    site.travel("2027-03-11").await;
    assert_eq!(cores(), Some(100));
}

#[tokio::test]
async fn a_take_back_outlasts_an_outage_and_shows_the_schedulers_words() {
    let site = Site::lab().await;
    let id = site.grant(exception(20)).await;
    site.cluster().outage = Some("Unable to contact slurmdbd".into());
    site.travel("2027-03-11").await;
    assert_eq!(site.student.grant(id).await, "ended failing");
    assert!(
        site.student.page(&format!("/requests/{id}")).await.text("#standing").contains("Unable to contact slurmdbd")
    );
    assert_eq!(site.admin.get("/clusters/main").await.ok()["overdue"][0]["request"], id);
    site.cluster().outage = None;
    site.settle().await;
    assert_eq!((site.gpu_ceiling(), &*site.student.grant(id).await), (Some(14), "ended applied"));
}

#[tokio::test]
async fn only_a_read_back_counts_as_applied() {
    for (answer, words) in
        [(Ok(()), "does not show the change"), (Err(Refusal("Access denied".into())), "Access denied")]
    {
        let site = Site::lab().await;
        site.cluster().on_write = Some(answer);
        let id = site.grant(exception(20)).await;
        let grant = &site.student.request(id).await["grant"];
        assert!(
            grant["sync"] == "failing" && grant["retry_at"].is_string() && grant["detail"].to_string().contains(words),
            "{grant}"
        );
        site.cluster().on_write = None;
        site.travel("2027-03-01T09:10").await;
        assert_eq!(site.student.grant(id).await, "active applied");
    }
}
