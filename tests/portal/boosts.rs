//! Boosts, on the simulated cluster.

use berth::values::{JobId, Resource};

use crate::support::*;

const HIGH: i64 = 22_000;
const URGENT: i64 = 144_000;

fn points<const N: usize>(site: &Site, jobs: [i64; N]) -> [i64; N] {
    jobs.map(|job| site.cluster().points.get(&JobId(job)).copied().unwrap_or(0))
}

#[tokio::test]
async fn a_boost_covers_its_owners_jobs_in_the_share_and_later_ones() {
    let site = Site::lab().await;
    site.submit_job(1, "carol", "students");
    site.submit_job(2, "carol", "public");
    site.submit_job(3, "dave", "students");
    let id = site.grant(boost()).await;
    site.submit_job(4, "carol", "students");
    site.settle().await;
    assert_eq!(points(&site, [1, 2, 3, 4]), [HIGH, 0, 0, HIGH]);
    assert_eq!(site.student.grant(id).await, "active applied");

    // A job that has started would keep its points if it were requeued.
    site.cluster().jobs[0].waiting = false;
    site.travel("2027-03-04").await;
    assert_eq!(points(&site, [1, 4]), [0, 0]);
    assert_eq!(site.student.grant(id).await, "ended applied");
}

#[tokio::test]
async fn naming_someone_elses_job_boosts_nothing() {
    let site = Site::lab().await;
    site.submit_job(1, "dave", "students");
    site.submit_job(2, "carol", "students");
    site.grant(with(boost(), json!({"jobs": ["1"]}))).await;
    assert_eq!(points(&site, [1, 2]), [0, 0]);
}

#[tokio::test]
async fn where_boosts_overlap_the_highest_wins() {
    let site = Site::lab().await;
    site.submit_job(1, "carol", "students");
    site.grant(with(boost(), json!({"level": "urgent", "ends_at": "2027-03-01"}))).await;
    site.grant(boost()).await;
    assert_eq!(points(&site, [1]), [URGENT]);
    site.travel("2027-03-02").await;
    assert_eq!(points(&site, [1]), [HIGH]);
}

#[tokio::test]
async fn a_job_that_is_moved_or_grown_loses_the_boost() {
    let site = Site::lab().await;
    (1..=3).for_each(|job| site.submit_job(job, "carol", "students"));
    site.take_commands();
    site.grant(boost()).await;
    assert_eq!(site.take_commands(), ["scontrol update JobId=1,2,3 SiteFactor=22000"]);
    site.cluster().jobs[0].account = "public".into();
    site.cluster().jobs[1].size.0.insert(Resource::Cores, 400);
    site.settle().await;
    assert_eq!(points(&site, [1, 2, 3]), [0, 0, HIGH]);
}

#[tokio::test]
async fn points_that_berth_did_not_set_are_left_alone() {
    let site = Site::lab().await;
    site.submit_job(1, "carol", "students");
    site.cluster().points.insert(JobId(1), 7);
    let id = site.grant(boost()).await;
    assert_eq!(site.student.grant(id).await, "active failing");
    site.travel("2027-03-04").await;
    assert_eq!(points(&site, [1]), [7]);
}

#[tokio::test]
async fn a_held_job_is_sent_but_not_called_verified() {
    let site = Site::lab().await;
    site.submit_job(1, "carol", "students");
    site.cluster().jobs[0].reason = "JobHeldUser".into();
    let id = site.grant(boost()).await;
    let grant = &site.student.request(id).await["grant"];
    assert!(grant["sync"] == "pending" && grant["detail"].to_string().contains("not yet verified"), "{grant}");
    site.travel("2027-03-04").await;
    assert_eq!(points(&site, [1]), [0]);
}
