//! The reports' figures, and who gets which.

use crate::queue::finished;
use crate::support::*;

async fn rows(client: &Client, path: &str) -> Value {
    client.get(&format!("/reports/{path}")).await.ok()["items"].take()
}

#[tokio::test]
async fn use_is_split_at_the_sites_midnight_and_counted_once() {
    let site = Site::lab().await;
    site.admin.patch("/shares/staff", json!({"entitlement": {"cores": 10}})).await.ok();
    site.admin.patch("/shares/students", json!({"entitlement": {"cores": 4}})).await.ok();
    site.cluster().finished = vec![
        finished(1, "carol", "students", "2027-04-01T00:00:00Z", 5),
        finished(2, "erin", "public", "2027-03-20T00:00:00Z", 1),
    ];
    site.travel("2027-04-01T02:30").await;
    site.travel("2027-04-01T03:00").await;
    let row = |month, cores, entitled, gpus| json!({"month": month, "group": "Lab", "core_hours": cores, "entitled_core_hours": entitled, "gpu_hours": gpus, "entitled_gpu_hours": null});
    // March has 743 hours there.
    assert_eq!(
        rows(&site.student, "use?from=2027-03").await,
        json!([row("2027-04", 16.0, 30.0, 2.0), row("2027-03", 24.0, 7430.0, 3.0)])
    );
    assert_eq!(rows(&site.auditor, "use?from=2027-3&to=2027/03&group=public").await[0]["core_hours"], 8.0);
    site.cluster().finished.push(finished(3, "zed", "later", "2027-04-01T01:10:00Z", 1));
    site.travel("2027-04-01T03:20").await;
    site.admin.post("/shares", json!({"name": "later", "group": "Public"})).await.ok();
    site.travel("2027-04-01T09:00").await;
    assert_eq!(
        rows(&site.admin, "use?from=2027-04&group=Public").await[0]["core_hours"],
        8.0,
        "a new share gets its past"
    );
    site.student.get("/reports/use?group=Public").await.invalid("group", "no group");
    site.student.get("/reports/use?from=March").await.invalid("from", "like 2027-03");
    assert_eq!(
        site.client("carol").await.page("/reports").await.attributes(".charts .fill", "width")[..2],
        ["0.2%", "0.3%"]
    );
}

#[tokio::test]
async fn grants_charges_decisions_and_the_register_add_up() {
    let site = Site::lab_under("RULE when = { kind = 'reservation' }\ncharge = 0.5").await;
    let id = site.student.file(with(exception(20), json!({"reason": "=1+1"}))).await;
    site.grant(reservation(1)).await;
    let refused = site.student.file(boost()).await;
    site.app.clock.set(site.app.now() + chrono::TimeDelta::hours(3));
    site.approve(id).await;
    site.admin.act(refused, "reject", json!({"revision": 1, "note": "No"})).await.ok();
    site.travel("2027-03-12T00:00").await;

    let reserved = &rows(&site.admin, "reserved").await[0];
    assert_eq!((&reserved["reserved_core_hours"], &reserved["used_core_hours"]), (&json!(512.0), &json!(0.0)));
    assert_eq!(rows(&site.admin, "charges").await[0]["core_hours"], 256.0);
    let grants = &rows(&site.admin, "grants").await[0];
    assert_eq!((&grants["boosts"], &grants["exceptions"]), (&json!(0.0), &json!(1.0)));
    let medians = rows(&site.admin, "decisions")
        .await
        .as_array()
        .unwrap()
        .iter()
        .map(|row| row["median_hours"].as_f64().unwrap())
        .collect::<Vec<_>>();
    assert_eq!(medians, [0.0, 3.0, 3.0]);
    let csv = site.it_admin.page("/reports/exceptions/export").await.body;
    assert!(
        csv.contains(r#""Lab","Ceiling of 20 GPUs in students","'=1+1""#) && csv.contains("2027-03-11 00:00:00+01:00"),
        "{csv}"
    );
    assert!(
        rows(&site.admin, "exceptions").await[0]["approvers"].as_str().unwrap().to_lowercase().starts_with("alice")
    );
    for topic in ["reserved", "charges", "grants", "decisions", "exceptions"] {
        assert_eq!(rows(&site.outsider, topic).await, json!([]));
    }
}

#[tokio::test]
async fn a_report_that_stops_early_has_the_first_rows_of_the_whole() {
    let site = Site::lab().await;
    site.admin.patch("/shares/public", json!({"entitlement": {"cores": 4}})).await.ok();
    for (month, nodes) in [(3, 1), (4, 2), (5, 3)] {
        let day = format!("2027-0{month}-10");
        let booking = with(reservation(nodes), json!({"starts_at": day, "ends_at": day}));
        site.approve(
            site.outsider.file(with(booking.clone(), json!({"share": "public", "partition": "cpu", "nodes": 2}))).await,
        )
        .await;
        site.grant(booking).await;
        site.cluster().finished.push(finished(month, "carol", "students", &format!("{day}T12:00:00Z"), 2));
        site.travel(&format!("2027-0{month}-12")).await;
    }
    let console = berth::access::Actor::console(site.app.zone());
    for topic in [berth::reports::Topic::Use, berth::reports::Topic::Reserved] {
        let made = async |enough| {
            let report = berth::reports::make(&site.app, &console, topic, &Default::default(), enough).await.unwrap();
            report.json()["items"].as_array().unwrap().clone()
        };
        let whole = made(None).await;
        assert!(whole.len() >= 6 && whole[0]["month"] == "2027-05", "{whole:?}");
        for enough in 1..=5 {
            assert_eq!(made(Some(enough)).await, whole[..enough as usize]);
        }
    }
}
