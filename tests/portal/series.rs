//! Reservations that repeat.

use berth::values::{hostlist, time};
use itertools::Itertools;

use crate::support::*;

/// Mondays 09:00 to 10:00 in Berlin from 22 March. The clocks go forward on the 28th.
pub fn mondays(nodes: u64) -> Value {
    let times =
        json!({"starts_at": "2027-03-22T09:00", "ends_at": "2027-03-22T10:00", "repeat": "FREQ=WEEKLY;COUNT=3"});
    with(reservation(nodes), times)
}

/// What the scheduler holds, as "name start minutes nodes".
fn booked(site: &Site) -> Vec<String> {
    let cluster = site.cluster();
    let line = |one: &berth::scheduler::Reservation| {
        let (start, minutes) = (time::exact(one.window.starts_at), one.window.length().num_minutes());
        format!("{} {} {minutes} {}", one.name, &start[5..16], hostlist::compress(&one.nodes))
    };
    cluster.reservations.iter().map(line).sorted().collect()
}

async fn change(site: &Site, id: i64, day_and_verb: &str, body: Value) -> Reply {
    let body = with(body, json!({"revision": site.student.request(id).await["revision"]}));
    site.student.act(id, &format!("occurrences/2027-{day_and_verb}"), body).await
}

#[tokio::test]
async fn it_keeps_its_local_time_and_every_occurrence_holds_its_nodes() {
    let site = Site::lab().await;
    let id = site.grant(mondays(4)).await;
    assert_eq!(
        booked(&site),
        [
            "berth-1-20270322 03-22T08:00 60 gpu[01-04]",
            "berth-1-20270329 03-29T07:00 60 gpu[01-04]",
            "berth-1-20270405 04-05T07:00 60 gpu[01-04]"
        ]
    );
    let at = |from: &str, to: &str| with(reservation(4), json!({"starts_at": from, "ends_at": to}));
    site.student.post("/requests", at("2027-03-29T07:00:00Z", "2027-03-29T07:30:00Z")).await.refused(409, "No node");
    site.student.file(at("2027-03-29T08:00:00Z", "2027-03-29T08:30:00Z")).await;

    for (time, standing, name) in [
        ("03-22T09:30", "active applied", "berth-1-20270322"),
        ("03-22T10:00", "scheduled applied", "berth-1-20270329"),
        ("04-05T09:00", "active applied", "berth-1-20270405"),
        ("04-05T10:00", "ended applied", "berth-1-20270405"),
    ] {
        site.travel(&format!("2027-{time}")).await;
        assert_eq!(site.student.grant(id).await, standing, "{time}");
        assert_eq!(site.student.request(id).await["grant"]["scheduler_name"], name, "{time}");
    }
}

#[tokio::test]
async fn saved_again_unchanged_it_has_the_same_occurrences_whoever_saves_it() {
    let site = Site::lab().await;
    site.student.submit("/account/preferences", &[("time_zone", "America/Los_Angeles")]).await.redirect();
    let daily =
        json!({"starts_at": "2027-03-08T20:00", "ends_at": "2027-03-08T21:00", "repeat": "FREQ=DAILY;UNTIL=20270310"});
    let id = site.grant(with(reservation(1), daily)).await;
    let three = booked(&site);
    assert_eq!(
        three.iter().map(|line| &line[8..28]).join(", "),
        "20270308 03-09T04:00, 20270309 03-10T04:00, 20270310 03-11T04:00"
    );
    for person in [&site.student, &site.supervisor] {
        let path = format!("/requests/{id}/edit");
        person.submit_form(&path, &person.page(&path).await, "#request-form", &[("action", "file")]).await.redirect();
        person.patch(&format!("/requests/{id}"), json!({"revision": 1})).await.ok();
        site.settle().await;
        assert_eq!((booked(&site), site.student.request(id).await["revision"].clone()), (three.clone(), json!(1)));
    }
}

#[tokio::test]
async fn moving_one_occurrence_is_approved_and_leaves_the_others() {
    let site = Site::lab().await;
    let id = site.grant(mondays(1)).await;
    let before = booked(&site);
    let later = json!({"starts_at": "2027-03-22T11:00", "ends_at": "2027-03-22T12:00"});
    assert_eq!(change(&site, id, "03-22/move", later).await.ok()["state"], "awaiting_admin");
    site.settle().await;
    assert_eq!(booked(&site), before);

    let page = site.admin.page(&format!("/requests/{id}")).await;
    let shown = page.text("#outlook pre");
    site.take_commands();
    site.admin
        .submit_form(&format!("/requests/{id}/decide"), &page, "#decision", &[("action", "approve")])
        .await
        .redirect();
    site.settle().await;
    assert_eq!(site.take_commands(), [shown]);
    assert_eq!(booked(&site), ["berth-1-20270322 03-22T10:00 60 gpu01", &before[1], &before[2]]);

    let onto_the_next = json!({"starts_at": "2027-03-29T09:30", "ends_at": "2027-03-29T10:30"});
    change(&site, id, "03-22/move", onto_the_next).await.invalid("repeat", "would overlap");
    change(&site, id, "03-22/move", json!({"starts_at": "2027-02-01", "ends_at": "2027-02-02"}))
        .await
        .invalid("moves", "past");
    assert_eq!(change(&site, id, "03-23/skip", json!({})).await.status, 404);
}

#[tokio::test]
async fn skipping_applies_at_once_and_taking_it_back_is_approved() {
    let site = Site::lab().await;
    let id = site.grant(mondays(4)).await;
    site.travel("2027-03-23").await;
    assert_eq!(change(&site, id, "03-29/skip", json!({})).await.ok()["state"], "approved");
    site.settle().await;
    assert_eq!(booked(&site), ["berth-1-20270405 04-05T07:00 60 gpu[01-04]"]);
    let states = site.student.get(&format!("/requests/{id}/occurrences")).await.ok();
    assert_eq!(
        states["items"].as_array().unwrap().iter().map(|one| &one["state"]).join(" "),
        r#""ended" "skipped" "scheduled""#
    );
    change(&site, id, "04-05/skip", json!({})).await.invalid("repeat", "No occurrence would be left");

    assert_eq!(change(&site, id, "03-29/restore", json!({})).await.ok()["state"], "awaiting_admin");
    site.approve(id).await;
    site.settle().await;
    assert_eq!((booked(&site).len(), &*site.student.grant(id).await), (2, "scheduled applied"));
    site.student.act(id, "end", json!({})).await.ok();
    site.settle().await;
    assert_eq!((booked(&site).len(), &*site.student.grant(id).await), (0, "ended applied"));
}

#[tokio::test]
async fn a_series_under_way_can_change_its_time_for_what_is_left() {
    let site = Site::lab().await;
    let id = site.grant(mondays(1)).await;
    site.travel("2027-03-23").await;
    let afternoon = json!({"revision": 1, "starts_at": "2027-03-22T14:00", "ends_at": "2027-03-22T16:00"});
    site.student.patch(&format!("/requests/{id}"), afternoon).await.ok();
    site.approve(id).await;
    site.settle().await;
    assert_eq!(booked(&site), ["berth-1-20270329 03-29T12:00 120 gpu01", "berth-1-20270405 04-05T12:00 120 gpu01"]);
    assert_eq!(
        site.student.get(&format!("/requests/{id}/occurrences")).await.ok()["items"][0]["ends_at"],
        "2027-03-22T09:00:00Z"
    );
    let single = json!({"revision": 2, "repeat": null, "starts_at": "2027-04-01", "ends_at": "2027-04-02"});
    site.student.patch(&format!("/requests/{id}"), single).await.invalid("repeat", "has begun");
}

#[tokio::test]
async fn a_clash_names_its_day_and_each_way_out_can_be_filed() {
    let site = Site::lab().await;
    site.grant(with(reservation(3), json!({"starts_at": "2027-03-29", "ends_at": "2027-03-29T12:00"}))).await;
    let refusal = site.student.post("/requests", mondays(2)).await.refused(409, "on Mon 29 Mar 2027");
    let ways = refusal["alternatives"].as_array().unwrap();
    assert_eq!(ways.iter().map(|way| &way["change"]).join(" "), r#""later" "skip" "fewer_nodes""#);
    for way in ways {
        site.student.file(with(mondays(2), way["fields"].clone())).await;
    }
}

#[tokio::test]
async fn every_occurrence_is_held_to_the_rules_and_none_is_waved_through() {
    let site = Site::lab_under(
        "RULE when = { kind = 'reservation', length = { below = '2 hours' } }\n approvers = []
         RULE when = { kind = 'reservation', occurrences = { below = 3 } }\n approvers = []
         RULE when = { kind = 'reservation', notice = { above = '6 weeks' } }\n refuse = 'Too far ahead'",
    )
    .await;
    let repeating = async |rule| site.student.post("/requests", with(mondays(1), json!({"repeat": rule}))).await;
    assert_eq!(repeating("FREQ=WEEKLY;COUNT=2").await.ok()["state"], "approved");
    assert_eq!(repeating("FREQ=WEEKLY;COUNT=3").await.ok()["state"], "awaiting_admin");
    repeating("FREQ=WEEKLY;COUNT=5").await.refused(422, "Too far ahead");

    let grant = async |granted| site.admin.act(2, "approve", json!({"revision": 1, "granted": granted})).await;
    grant(json!({"repeat": "FREQ=WEEKLY;COUNT=4"})).await.invalid("repeat", "was not asked for");
    grant(json!({"ends_at": "2027-03-22T10:30"})).await.invalid("repeat", "was not asked for");
    assert_eq!(grant(json!({"skip": ["2027-03-29"]})).await.ok()["title"], "1 node in gpu, 2 times");
}

#[tokio::test]
async fn a_linked_raise_holds_only_during_each_occurrence() {
    let site = Site::lab().await;
    let id = site.grant(with(mondays(2), json!({"raise_limits": true}))).await;
    change(&site, id, "03-29/skip", json!({})).await.ok();
    for (time, gpus) in
        [("03-22T09:00", 16), ("03-22T10:00", 14), ("03-29T09:00", 14), ("04-05T09:00", 16), ("04-05T10:00", 14)]
    {
        site.travel(&format!("2027-{time}")).await;
        assert_eq!(site.gpu_ceiling(), Some(gpus), "{time}");
    }
    assert_eq!(site.admin.get("/requests?kind=exception").await.ok()["items"].as_array().unwrap().len(), 3);
}

#[tokio::test]
async fn accepting_that_one_occurrence_was_deleted_by_hand_skips_only_that() {
    let site = Site::lab().await;
    let id = site.grant(mondays(1)).await;
    site.cluster().reservations.retain(|one| one.name != "berth-1-20270329");
    site.settle().await;
    assert_eq!(site.student.grant(id).await, "scheduled drifted");
    site.resolve("accept").await;
    assert_eq!((booked(&site).len(), &*site.student.grant(id).await), (2, "scheduled applied"));
}

#[tokio::test]
async fn what_applies_at_once_gets_round_nothing() {
    let site = Site::lab_under(
        "RULE when = { kind = 'reservation', nodes = { above = 1 } }\n charge = 2
         RULE when = { kind = 'reservation', length = { above = '2 days' } }\n refuse = 'Too long'",
    )
    .await;
    let unbroken = json!({"ends_at": "2027-03-23T09:00", "repeat": "FREQ=DAILY;COUNT=3"});
    site.student.post("/requests", with(mondays(1), unbroken)).await.refused(422, "Too long");

    let id = site.grant(with(mondays(2), json!({"raise_limits": true}))).await;
    let path = format!("/requests/{id}");
    site.admin.act(id + 1, "end", json!({})).await.ok();
    let other = json!({"revision": 1, "nodes": 1, "ends_at": "2027-03-22T11:00"});
    assert_eq!(site.student.patch(&path, other).await.ok()["state"], "awaiting_admin");
    change(&site, id, "03-29/skip", json!({})).await.refused(409, "Withdraw it first");
    let back = json!({"revision": 2, "nodes": 2, "ends_at": "2027-03-22T10:00"});
    assert_eq!(site.student.patch(&path, back).await.ok()["state"], "approved");
    assert!(site.student.page(&path).await.text("main").contains("charged to the budget at 2 times"));
    site.travel("2027-03-22T09:30").await;
    assert_eq!(site.gpu_ceiling(), Some(14));
}

#[tokio::test]
async fn a_change_that_would_lose_a_skip_or_never_reach_the_scheduler_is_refused() {
    let site = Site::lab().await;
    let path = format!("/requests/{}", site.grant(with(mondays(1), json!({"skip": ["2027-04-05"]}))).await);
    let patch = async |change| site.student.patch(&path, with(change, json!({"revision": 1}))).await;
    patch(json!({"starts_at": "2027-03-23T09:00", "ends_at": "2027-03-23T10:00"}))
        .await
        .invalid("skip", "no longer one of its days");
    let on = |day| json!({"starts_at": format!("2027-{day}T09:00"), "ends_at": format!("2027-{day}T10:00")});
    patch(json!({"moves": {"2027-03-22": on("03-29"), "2027-03-29": on("03-22")}})).await.invalid("moves", "one go");
    patch(json!({"repeat": "FREQ=YEARLY;INTERVAL=7000;COUNT=2", "skip": ["9027-03-22"]}))
        .await
        .invalid("repeat", "five years");
}
