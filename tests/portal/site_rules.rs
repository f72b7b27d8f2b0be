//! The rules that real centres publish, each written in `berth.toml`.

use berth::scheduler::Run;
use berth::values::{Amounts, Resource, Window};

use crate::support::*;

/// It is Monday 1 March, 09:00.
fn nodes(count: u64, from: &str, to: &str) -> Value {
    with(
        reservation(count),
        json!({"partition": "cpu", "starts_at": format!("2027-{from}"), "ends_at": format!("2027-{to}")}),
    )
}

async fn spent(site: &Site) -> i64 {
    site.admin.get("/shares/students").await.ok()["spent"]["core_hours"].as_f64().unwrap().round() as i64
}

#[tokio::test]
async fn notice_standard_nodes_only_and_a_charge_used_or_not() {
    let site = Site::lab_under(
        "RULE when = { kind = 'reservation', notice = { below = '60 hours' } }\n refuse = 'Too soon'
         RULE when = { kind = 'reservation', partition_not = 'cpu' }\n refuse = 'Standard nodes only'
         RULE when = { kind = 'reservation' }\n charge = 1.5",
    )
    .await;
    site.admin.patch("/shares/students", json!({"budget": {"core_hours": 10_000}})).await.ok();
    site.student.post("/requests", nodes(1, "03-03T20:59", "03-04")).await.invalid("starts_at", "Too soon");
    let wanted = nodes(2, "03-03T22:00", "03-04T08:00");
    site.student
        .post("/requests", with(wanted.clone(), json!({"partition": "gpu"})))
        .await
        .invalid("partition", "Standard nodes only");
    site.grant(wanted).await;

    let window =
        Window { starts_at: "2027-03-03T22:00:00Z".parse().unwrap(), ends_at: "2027-03-03T23:00:00Z".parse().unwrap() };
    let run = Run {
        account: "students".into(),
        qos: "normal".into(),
        nodes: vec![name("cpu08")],
        size: Amounts::from_iter([(Resource::Cores, 7)]),
        window,
    };
    site.cluster().runs = vec![Run { nodes: vec![name("cpu01")], ..run.clone() }, run];
    site.travel("2027-03-05").await;
    assert_eq!(spent(&site).await, 2 * 64 * 10 * 3 / 2 + 7);
}

#[tokio::test]
async fn self_service_within_horizon_length_count_and_shares_of_the_machine() {
    let site = Site::lab_under(
        "RULE when = { kind = 'reservation' }\n approvers = []
         RULE when = { kind = 'reservation', notice = { below = '96 hours' } }\n refuse = 'Too soon'
         RULE when = { kind = 'reservation', notice = { above = '3 months' } }\n refuse = 'Too far ahead'
         RULE when = { kind = 'reservation', length = { above = '168 hours' } }\n refuse = 'Too long'
         RULE when = { kind = 'reservation', count = { per = 'person', above = 4 } }\n refuse = 'Four at a time'
         RULE when = { reserved_percent = { above = 25 } }\n refuse = 'The machine is booked'
         RULE when = { own_reserved_percent = { above = 17 } }\n refuse = 'Half of that each'",
    )
    .await;
    for (wanted, words) in [
        (nodes(1, "03-05T08:00", "03-05"), "Too soon"),
        (nodes(1, "06-02", "06-02"), "Too far ahead"),
        (nodes(1, "03-08", "03-15T00:01"), "Too long"),
        (nodes(3, "03-08", "03-08"), "Half of that each"),
    ] {
        site.student.post("/requests", wanted).await.refused(422, words);
    }
    assert_eq!(site.student.post("/requests", nodes(2, "03-08", "03-14")).await.ok()["state"], "approved");
    let dave = site.client("dave").await;
    dave.post("/requests", nodes(2, "03-14", "03-15")).await.refused(422, "The machine is booked");
    dave.file(nodes(1, "03-14", "03-15")).await;

    let week = |day| site.student.post("/requests", nodes(1, day, day));
    let replies = <[Reply; 4]>::from(tokio::join!(week("04-01"), week("04-02"), week("04-03"), week("04-04")));
    assert_eq!(replies.iter().filter(|reply| reply.body.contains("Four at a time")).count(), 1);
    site.travel("2027-03-15").await;
    week("04-05").await.ok();
}

#[tokio::test]
async fn notice_to_cancel_which_an_admin_can_override_and_advice_on_office_hours() {
    let site = Site::lab_under(
        "RULE when = { kind = 'reservation', notice = { below = '1 week' } }\n refuse = 'Too soon'
         RULE when = { event = 'end', notice = { above = '0 hours', below = '4 days' } }\n refuse = 'Too late to cancel'
         RULE when = { starts_outside = ['Mon-Fri 09:00 to 17:00'], kind = 'reservation' }\n advise = 'Start in office hours'",
    )
    .await;
    let advice =
        async |from| site.student.post("/requests/preview", nodes(2, from, "03-14")).await.ok()["warnings"].clone();
    assert_eq!(
        [advice("03-09T09:00").await, advice("03-09T17:00").await, advice("03-13T10:00").await],
        [json!([]), json!(["Start in office hours"]), json!(["Start in office hours"])]
    );

    let id = site.grant(nodes(2, "03-09T09:00", "03-14")).await;
    site.travel("2027-03-06").await;
    site.student.act(id, "end", json!({})).await.refused(422, "Too late to cancel");
    site.student.patch("/requests/1", json!({"revision": 1, "nodes": 1})).await.refused(422, "Too late to cancel");
    site.student.act(id, "end", json!({"override": "Please"})).await.invalid("override", "Only a site admin");
    site.admin.act(id, "end", json!({"override": "The instrument broke"})).await.ok();
    assert!(
        site.student
            .page("/requests/1")
            .await
            .text(".timeline")
            .contains("Rule: Too late to cancel Reason: The instrument broke")
    );
}

#[tokio::test]
async fn business_days_with_a_holiday_and_a_positive_balance() {
    let site = Site::lab_under(
        "[policy]\n holidays = [2027-03-03]
         RULE when = { kind = 'reservation', notice = { below = '5 business days' } }\n refuse = 'Too soon'
         RULE when = { kind = 'reservation', core_hours_left = { below = 1 } }\n refuse = 'No balance'",
    )
    .await;
    site.student.post("/requests", nodes(1, "03-08T10:00", "03-09")).await.refused(422, "Too soon");
    site.student.file(nodes(1, "03-09T10:00", "03-09")).await;
    site.admin.patch("/shares/students", json!({"budget": {"core_hours": 0}})).await.ok();
    site.student.post("/requests", nodes(1, "03-09T10:00", "03-09")).await.refused(422, "No balance");
}

#[tokio::test]
async fn idle_nodes_are_given_back_after_a_warning_and_never_under_a_job() {
    let site = Site::lab_under(
        "RULE when = { kind = 'reservation' }\n release_idle = { below_percent = 50, after = '30 minutes' }",
    )
    .await;
    let (used, unused) =
        (site.grant(nodes(3, "03-02T09:00", "03-02")).await, site.grant(nodes(1, "03-02T09:00", "03-02")).await);
    site.submit_job(1, "carol", "students");
    site.start_job(1, "cpu02", Some("berth-1"));
    site.travel("2027-03-02T09:00").await;
    site.take_mail().await;
    site.travel("2027-03-02T09:16").await;
    assert_eq!(site.take_mail().await, ["carol: Standing idle"; 2]);
    site.travel("2027-03-02T09:30").await;
    assert_eq!(site.cluster().reservations.len(), 2);
    site.travel("2027-03-02T09:32").await;
    assert_eq!(
        (&*site.student.grant(used).await, &*site.student.grant(unused).await),
        ("active applied", "ended applied")
    );
    assert_eq!(site.cluster().reservations[0].nodes, [name("cpu02")]);
}

#[tokio::test]
async fn idle_nodes_go_back_when_the_warning_said_however_late_that_was() {
    let site = Site::lab_under(
        "RULE when = { kind = 'reservation' }\n release_idle = { below_percent = 50, after = '1 business day' }",
    )
    .await;
    let id = site.grant(nodes(1, "03-05T12:00", "03-12")).await;
    for (time, standing) in
        [("05T12:00", "active"), ("08T10:00", "active"), ("09T21:50", "active"), ("09T22:10", "ended")]
    {
        site.travel(&format!("2027-03-{time}")).await;
        assert_eq!(site.student.grant(id).await, format!("{standing} applied"), "{time}");
    }
}

#[tokio::test]
async fn the_slot_that_a_rule_would_allow_is_as_long_as_was_asked() {
    let site = Site::lab_under("RULE when = { notice = { below = '2 days' } }\n refuse = 'Too soon'").await;
    let form = "share=students&partition=cpu&nodes=1&starts_at=2027-03-02T09:00&ends_at=2027-03-02T10:40";
    let page = site.student.page(&format!("/requests/new/reservation?{form}")).await;
    let slot: berth::values::Window = serde_json::from_str(&page.attributes(".choices button", "value")[0]).unwrap();
    assert_eq!(slot.length().num_minutes(), 100);
}

#[tokio::test]
async fn once_per_project_per_quarter_and_a_committee_for_large_top_ups() {
    let site = Site::lab_under(
        "[policy.committees]\n allocations = ['erin']
         RULE when = { kind = 'reservation', count = { per = 'group', within = 'quarter', above = 1 } }\n refuse = 'Once a quarter'
         RULE when = { kind = 'reservation', core_hours = { above = 100000 } }\n refuse = 'Too large'
         RULE when = { action = 'top_up', core_hours = { above = 150000 } }\n add_approver = 'allocations'",
    )
    .await;
    site.student.post("/requests", nodes(8, "03-15", "03-23")).await.refused(422, "Too large");
    site.grant(nodes(8, "03-15", "03-22")).await;
    site.client("dave").await.post("/requests", nodes(1, "03-31", "03-31")).await.refused(422, "Once a quarter");
    site.student.file(nodes(1, "04-01", "04-01")).await;

    site.admin.patch("/shares/students", json!({"budget": {"core_hours": 1}})).await.ok();
    let top_up = |hours| allocation("top_up", json!({"budget": {"core_hours": hours}}));
    let (small, large) = (site.student.file(top_up(150_000)).await, site.student.file(top_up(150_001)).await);
    site.approve(large).await;
    assert_eq!(site.student.request(large).await["waiting_for"], "allocations");
    assert_eq!(site.outsider.get(&format!("/requests/{small}")).await.status, 404);
    assert_eq!(site.outsider.approve(large).await.ok()["state"], "approved");
}

#[tokio::test]
async fn a_number_of_self_service_boosts() {
    let site = Site::lab_under(
        "RULE when = { kind = 'boost' }\n approvers = []
         RULE when = { kind = 'boost', count = { per = 'person', within = 'year', above = 1 } }\n approvers = ['admin']",
    )
    .await;
    for state in ["approved", "awaiting_admin"] {
        assert_eq!(site.student.post("/requests", boost()).await.ok()["state"], state);
    }
}

#[tokio::test]
async fn a_week_at_most_extended_only_near_the_end_with_a_reminder() {
    let site = Site::lab_under(
        "RULE when = { event = 'file', kind = 'reservation', length = { above = '7 days' } }\n refuse = 'A week at most'
         RULE when = { time_left = { above = '48 hours' } }\n refuse = 'Extend in the last 48 hours'
         RULE when = { extension = { above = '7 days' } }\n refuse = 'By a week at most'
         RULE when = { kind = 'reservation' }\n remind = ['48 hours']",
    )
    .await;
    site.student.post("/requests", nodes(1, "03-02", "03-09")).await.refused(422, "A week at most");
    site.grant(nodes(1, "03-02", "03-08")).await;
    let extend = |to| site.student.patch("/requests/1", json!({"revision": 1, "ends_at": to}));
    site.travel("2027-03-06T23:00").await;
    extend("2027-03-12").await.invalid("ends_at", "last 48 hours");
    site.take_mail().await;
    site.travel("2027-03-07").await;
    assert_eq!(site.take_mail().await, ["carol: Ends soon"]);
    extend("2027-03-16").await.refused(422, "By a week at most");
    extend("2027-03-15").await.ok();
}

#[tokio::test]
async fn weekends_are_usual_and_other_times_go_to_management() {
    let site = Site::lab_under(
        "[policy.committees]\n management = ['erin']
         RULE when = { kind = 'reservation', outside = ['Fri 16:00 to Mon 08:00'] }\n add_approver = 'management'",
    )
    .await;
    for (from, to, steps) in [
        ("03-05T16:00", "03-08T08:00", 1),
        ("03-26T16:00", "03-29T08:00", 1),
        ("03-05T15:59", "03-06", 2),
        ("03-07", "03-08T08:01", 2),
        ("03-06", "03-13", 2),
    ] {
        assert_eq!(
            site.student.post("/requests", nodes(1, from, to)).await.ok()["approvers"].as_array().unwrap().len(),
            steps,
            "{from} {to}"
        );
    }
}

#[tokio::test]
async fn a_year_at_most_three_steps_and_three_reminders() {
    let site = Site::lab_under(
        "[policy.committees]\n science = ['erin']
         RULE when = { kind = 'allocation', length = { above = '12 months' } }\n refuse = 'A year at most'
         RULE when = { kind = 'allocation' }\n approvers = ['supervisor', 'it_admin', 'science']\n remind = ['1 month', '2 weeks', '1 week']",
    )
    .await;
    let new = |end| allocation("new", json!({"share": "project", "group": "Lab", "ends_at": end}));
    site.student.post("/requests", new("2028-03-02")).await.invalid("ends_at", "A year at most");
    let id = site.student.file(new("2027-06-30")).await;
    site.outsider.approve(id).await.refused(403, "waits for the supervisor");
    for (approver, waiting_for) in
        [(&site.supervisor, json!("it_admin")), (&site.it_admin, json!("science")), (&site.outsider, Value::Null)]
    {
        assert_eq!(approver.get("/review").await.ok()["items"][0]["id"], id);
        assert_eq!(approver.approve(id).await.ok()["waiting_for"], waiting_for);
    }
    site.take_mail().await;
    for (day, mails) in [("05-31", 0), ("06-01", 2), ("06-16", 0), ("06-17", 2), ("06-24", 2), ("06-30T12:00", 0)] {
        site.travel(&format!("2027-{day}")).await;
        assert_eq!(site.take_mail().await.len(), mails, "{day}");
    }
}
