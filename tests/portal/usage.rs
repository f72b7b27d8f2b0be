//! How a reservation is used, and giving back what is not.

use berth::scheduler::Run;
use berth::values::{Amounts, Resource, Window};

use crate::support::*;

async fn give_back(person: &Client, id: i64, unused: &str) -> Reply {
    person.act(id, "give-back", json!({"unused": unused})).await
}

#[tokio::test]
async fn idle_nodes_go_back_in_one_click_and_the_use_is_counted_to_the_end() {
    let site = Site::lab().await;
    let id = site.grant(with(reservation(4), json!({"partition": "cpu"}))).await;
    give_back(&site.student, id, "nodes").await.refused(409, "not a reservation that is running");
    site.submit_job(1, "carol", "students");
    site.start_job(1, "cpu03", Some("berth-1"));
    let window =
        Window { starts_at: "2027-03-02T08:00:00Z".parse().unwrap(), ends_at: "2027-03-02T15:00:00Z".parse().unwrap() };
    for nodes in [vec![name("cpu03")], vec![name("cpu08")]] {
        let size = Amounts::from_iter([(Resource::Cores, 64)]);
        site.cluster().runs.push(Run { account: "students".into(), qos: String::new(), nodes, size, window });
    }
    site.travel("2027-03-02T11:00").await;

    let path = format!("/requests/{id}");
    let card = site.student.page(&path).await.text("#use");
    assert!(
        ["1 of 4", "25%", "128 of 512 core-hours", "Give back 3 idle nodes"].iter().all(|part| card.contains(part)),
        "{card}"
    );
    assert_eq!(
        [
            give_back(&site.outsider, id, "nodes").await.status,
            give_back(&site.client("dave").await, id, "nodes").await.status
        ],
        [404, 403]
    );
    // A job that Berth has not seen yet keeps its node.
    site.submit_job(2, "carol", "students");
    site.start_job(2, "cpu04", Some("berth-1"));
    assert_eq!(give_back(&site.student, id, "nodes").await.ok()["grant"]["nodes"], json!(["cpu03", "cpu04"]));
    site.cluster().jobs.pop();
    site.student.submit(&format!("{path}/give-back"), &[("unused", "nodes")]).await.redirect();
    site.settle().await;
    assert_eq!(site.cluster().reservations[0].nodes, [name("cpu03")]);
    assert_eq!(site.student.grant(id).await, "active applied");
    give_back(&site.student, id, "nodes").await.refused(409, "none is idle");
    site.student.file(with(reservation(7), json!({"partition": "cpu", "starts_at": null}))).await;

    // Four nodes for 2 hours and one for 6, of which one node was used for 7.
    for time in ["03-02T17:00", "03-05"] {
        site.travel(&format!("2027-{time}")).await;
        assert!(site.student.page(&path).await.text("#use").contains("448 of 896 core-hours"));
    }
    assert!(site.admin.page("/requests").await.text(".rows").contains("50% used"));
}

#[tokio::test]
async fn giving_back_time_ends_one_occurrence_and_keeps_to_the_rules_for_ending() {
    let site = Site::lab_under("RULE when = { event = 'end', nodes = { above = 1 } }\n refuse = 'No cancelling'").await;
    let (id, large) = (site.grant(crate::series::mondays(1)).await, site.grant(crate::series::mondays(2)).await);
    site.travel("2027-03-22T09:20").await;
    give_back(&site.student, large, "time").await.refused(422, "No cancelling");
    give_back(&site.student, id, "time").await.ok();
    site.settle().await;
    let own = || site.cluster().reservations.iter().filter(|one| one.name.starts_with("berth-1-")).count();
    assert_eq!((own(), &*site.student.grant(id).await), (2, "scheduled applied"));
    site.travel("2027-04-05T09:20").await;
    give_back(&site.student, id, "time").await.ok();
    site.settle().await;
    assert_eq!((own(), &*site.student.grant(id).await), (0, "ended applied"));
}
