//! The calendar, on the simulated cluster.

use crate::reservations::maintenance;
use crate::support::*;

const DAYS: &str = "/clusters/main/calendar?starts_at=2027-03-01&ends_at=2027-03-07";

/// Each node type's row "Free".
async fn free(person: &Client, query: &str) -> String {
    person
        .page(&format!("/calendar?{query}"))
        .await
        .attributes("[aria-label='Partition gpu'] .free a", "aria-label")
        .join("\n")
}

#[tokio::test]
async fn other_groups_see_that_nodes_are_taken_and_not_by_whom() {
    let site = Site::lab().await;
    site.grant(reservation(2)).await;
    site.student.file(reservation(1)).await;
    site.cluster().reservations.push(maintenance(&["cpu01"]));
    site.settle().await;

    let stranger = site.client("erin").await;
    let seen = stranger.get(DAYS).await.ok();
    assert_eq!(
        json!([seen["holds"][0]["holder"], seen["holds"][1], seen["waiting"][0]["nodes"], seen["holds"][2]]),
        json!(["maintenance", {"holder": "reservation", "nodes": ["gpu01", "gpu02"], "request": null, "name": null,
               "starts_at": "2027-03-02T08:00:00Z", "ends_at": "2027-03-02T16:00:00Z"}, 1, null])
    );
    let page = stranger.page("/calendar").await.body + &seen.to_string();
    for secret in ["carol", "Lab", "A course", "/requests/1", "/requests/2", "maint\"", ": maint"] {
        assert!(!page.contains(secret), "{secret}");
    }
    let own = site.student.get(DAYS).await.ok();
    assert_eq!(json!([own["holds"][1]["holder"], own["holds"][1]["request"]["id"]]), json!(["own_reservation", 1]));
    assert_eq!(site.admin.get(DAYS).await.ok()["holds"][0]["name"], "maint");
}

#[tokio::test]
async fn what_it_calls_free_opens_a_form_that_can_be_filed() {
    let site = Site::lab().await;
    let id = site.grant(reservation(4)).await;
    let tuesday = "from=2027-03-02&range=day";
    let hours = free(&site.student, tuesday).await;
    assert!(
        hours.contains("08:00 CET to") && !hours.contains("09:00 CET to") && hours.contains("17:00 CET to"),
        "{hours}"
    );

    let found = site.student.page(&format!("/calendar?{tuesday}&partition=gpu&nodes=3&hours=12")).await;
    let form = site.student.page(&found.attributes("[role=status] a", "href")[0]).await;
    let values = ["nodes", "starts_at", "starts_at.time", "ends_at", "ends_at.time"]
        .map(|field| form.attributes(&format!("[name='{field}']"), "value").concat());
    assert_eq!(values, ["3", "2027-03-02", "17:00", "2027-03-03", "05:00"]);

    site.student.act(id, "end", json!({})).await.ok();
    site.settle().await;
    assert!(free(&site.student, tuesday).await.contains("09:00 CET to"));
    assert_eq!(site.student.get(DAYS).await.ok()["holds"], json!([]));
}

#[tokio::test]
async fn two_thousand_nodes_make_a_small_page_with_exact_counts() {
    let site = Site::lab().await;
    let sample = site.cluster().nodes.iter().find(|node| node.name == name("cpu01")).unwrap().clone();
    let more = (0..2000).map(|number| berth::scheduler::Node {
        name: name(&format!("big{number}")),
        partitions: vec![name("big")],
        usable: number > 0,
        ..sample.clone()
    });
    site.cluster().nodes.extend(more);
    site.settle().await;
    site.grant(with(reservation(500), json!({"partition": "big"}))).await;

    let page = site.student.page("/calendar").await;
    let free = page.attributes("[aria-label='Partition big'] .free a", "aria-label");
    assert_eq!(free[..3].iter().map(|words| &words[..9]).collect::<Vec<_>>(), ["1999 free", "1499 free", "1999 free"]);
    assert!(page.body.len() < 40_000, "{}", page.body.len());
}

#[tokio::test]
async fn a_bad_period_is_named() {
    let site = Site::lab().await;
    assert!(site.student.page("/calendar?from=31.2.").await.text("main").contains("Enter a real date"));
    site.student.get("/clusters/main/calendar?starts_at=2027-03-01&ends_at=2028-03-01").await.refused(422, "100 days");
    assert!(site.student.page("/calendar?from=8999-01-01").await.text("main").contains("five years"));
    assert_eq!(site.student.page("/calendar?cluster=none").await.status, 404);
}

#[tokio::test]
#[ignore = "needs Chromium"]
async fn a_drag_opens_the_form_with_its_window_and_nodes() {
    let site = Site::lab().await;
    let browser = browser::Browser::start(&site.url).await;
    browser.open(&site.student, "/calendar?from=2027-03-02&range=day").await;
    // From 14:05 on the second of two rows back to 09:05 on the first.
    let drag = "const band = document.querySelector('[data-ask$=gpu]'), box = band.getBoundingClientRect();
                const send = (type, hour, y) => band.dispatchEvent(new PointerEvent(type,
                    {bubbles: true, clientX: box.left + box.width * (hour + 0.08) / 24, clientY: box.top + y}));
                send('pointerdown', 14, 40); send('pointerup', 9, 10)";
    browser.script(drag, Vec::new()).await;
    browser.sees("main", "Name the nodes, or ask for all").await;
    let read = "return arguments[0].map(name => document.getElementsByName(name)[0].value)";
    let values = browser.script(read, vec![json!(["nodes", "starts_at", "starts_at.time", "ends_at.time"])]).await;
    assert_eq!(values, json!(["2", "2027-03-02", "09:00", "14:15"]));
}
