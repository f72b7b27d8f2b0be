//! Reservations, on the simulated cluster.

use berth::scheduler::Reservation;
use berth::values::Window;

use crate::support::*;

pub fn maintenance(nodes: &[&str]) -> Reservation {
    let window =
        Window { starts_at: "2027-03-02T00:00:00Z".parse().unwrap(), ends_at: "2027-03-03T00:00:00Z".parse().unwrap() };
    Reservation {
        name: "maint".into(),
        window,
        nodes: nodes.iter().map(|node| name(node)).collect(),
        users: Vec::new(),
        is_maintenance: true,
        ..Reservation::default()
    }
}

#[tokio::test]
async fn the_admin_sees_the_very_command_that_then_runs() {
    let site = Site::lab().await;
    let id = site.student.file(reservation(2)).await;
    let shown = site.admin.act(id, "preview", json!({})).await.ok()["commands"]["apply"].clone();
    site.take_commands();
    site.approve(id).await;
    assert_eq!(site.student.grant(id).await, "scheduled pending");
    site.settle().await;
    assert_eq!(json!(site.take_commands()), shown);
    assert!(shown[0].as_str().unwrap().contains("'Nodes=gpu[01-02]' Users=carol"), "{shown}");

    assert_eq!(site.student.grant(id).await, "scheduled applied");
    site.travel("2027-03-02T09:00").await;
    assert_eq!(site.student.grant(id).await, "active applied");
    site.travel("2027-03-02T17:00").await;
    assert_eq!(site.student.grant(id).await, "ended applied");
    assert_eq!(site.take_commands(), [""; 0]);
}

#[tokio::test]
async fn a_clash_names_the_next_slot_and_back_to_back_is_fine() {
    let site = Site::lab().await;
    site.grant(reservation(3)).await;
    let refusal = site.student.post("/requests", reservation(2)).await.refused(409, "Only 1 of the 2 nodes");
    assert_eq!(refusal["next_slot"], json!({"starts_at": "2027-03-02T16:00:00Z", "ends_at": "2027-03-03T00:00:00Z"}));
    let earliest =
        site.student.get("/clusters/main/earliest?partition=gpu&nodes=2&hours=8&after=2027-03-02T09:00").await.ok();
    assert_eq!(earliest, refusal["next_slot"]);
    let next = site.grant(with(reservation(4), earliest)).await;
    assert_eq!(site.student.grant(next).await, "scheduled applied");
}

#[tokio::test]
async fn maintenance_drained_nodes_and_running_jobs_count_as_taken() {
    let site = Site::lab().await;
    site.submit_job(1, "erin", "public");
    {
        let mut cluster = site.cluster();
        cluster.reservations.push(maintenance(&["gpu01"]));
        cluster.nodes.iter_mut().find(|node| *node.name == *"gpu02").unwrap().usable = false;
        (cluster.jobs[0].waiting, cluster.jobs[0].nodes) = (false, vec![name("gpu03")]);
    }
    site.settle().await;
    site.student.post("/requests", reservation(2)).await.refused(409, "Only 1 of");
    let id = site.grant(reservation(1)).await;
    assert_eq!(site.student.request(id).await["grant"]["nodes"], json!(["gpu04"]));
    site.student.act(id, "end", json!({})).await.ok();
    site.settle().await;
    assert_eq!(site.cluster().reservations, [maintenance(&["gpu01"])]);
}

#[tokio::test]
async fn a_job_that_would_outlast_its_reservation_keeps_its_node_from_the_next_one() {
    let site = Site::lab().await;
    site.grant(reservation(1)).await;
    site.submit_job(1, "carol", "students");
    site.start_job(1, "gpu01", Some("berth-1"));
    site.travel("2027-03-02T10:00").await;
    let next =
        site.grant(with(reservation(1), json!({"starts_at": "2027-03-02T17:00", "ends_at": "2027-03-02"}))).await;
    assert_ne!(site.student.request(next).await["grant"]["nodes"], json!(["gpu01"]));
}

#[tokio::test]
async fn nodes_taken_since_the_last_read_are_replaced_before_booking() {
    let site = Site::lab().await;
    let id = site.student.file(reservation(2)).await;
    site.cluster().reservations.push(maintenance(&["gpu01"]));
    site.approve(id).await;
    site.settle().await;
    assert_eq!(site.student.request(id).await["grant"]["nodes"], json!(["gpu03", "gpu04"]));
    assert_eq!(site.student.grant(id).await, "scheduled applied");
}

#[tokio::test]
async fn the_database_itself_refuses_two_grants_on_one_node() {
    let site = Site::lab().await;
    let (first, second) = (site.grant(reservation(1)).await, site.grant(reservation(1)).await);
    let double = sqlx::query(
        "INSERT INTO node_holds SELECT 'berth-' || $2, node_id, during FROM node_holds WHERE booking = 'berth-' || $1",
    );
    let refusal = double.bind(first).bind(second).execute(&site.app.db).await.unwrap_err();
    assert_eq!(refusal.as_database_error().unwrap().constraint(), Some("node_is_free"));
}

#[tokio::test]
async fn one_that_its_holders_could_not_fill_says_so() {
    let site = Site::lab().await;
    let warnings =
        async |nodes| site.student.post("/requests/preview", reservation(nodes)).await.ok()["warnings"].to_string();
    assert!(warnings(2).await.contains("hold 16 GPUs, but the ceiling of students is 14 GPUs"));
    assert_eq!(warnings(1).await, "[]");
}

#[tokio::test]
async fn someone_who_leaves_the_share_loses_their_place_and_the_owner_ends_it() {
    let site = Site::lab().await;
    let id = site.grant(with(reservation(1), json!({"users": ["carol", "dave"]}))).await;
    site.supervisor.delete("/groups/Lab/members/dave").await.ok();
    site.settle().await;
    assert_eq!(site.cluster().reservations[0].users, [name("carol")]);
    site.supervisor.delete("/groups/Lab/members/carol").await.ok();
    site.settle().await;
    assert_eq!(site.admin.grant(id).await, "ended applied");
    assert_eq!(site.cluster().reservations, []);
}
