//! Invitations in mail, and feeds.

use berth::notify::Letter;
use itertools::Itertools;
use sqlx::types::Json;

use crate::support::*;

/// The invitations since the last call: each one's recipient and unfolded text.
async fn invitations(site: &Site) -> Vec<(String, String)> {
    let taken = "WITH taken AS (DELETE FROM outbox RETURNING *) SELECT email, letter FROM taken ORDER BY email, id";
    let mail: Vec<(String, Json<Letter>)> = sqlx::query_as(taken).fetch_all(&site.app.db).await.unwrap();
    let render = |(to, letter): (String, Json<Letter>)| {
        let text = letter.0.invitation?.render(&site.app.config.site, "berth@example.edu", &to);
        Some((to.replace("@example.edu", ""), text.replace("\r\n ", "")))
    };
    mail.into_iter().filter_map(render).collect()
}

fn lines(text: &str, keys: &str) -> String {
    text.lines().filter(|line| keys.split(' ').any(|key| line.starts_with(key))).join(" ")
}

async fn summaries(site: &Site) -> Vec<String> {
    invitations(site)
        .await
        .iter()
        .map(|(to, text)| format!("{to} {}", lines(text, "METHOD DTEND SEQUENCE UID")))
        .collect()
}

#[tokio::test]
async fn one_invitation_is_updated_and_cancelled_for_those_named() {
    let site = Site::lab().await;
    let id = site.grant(with(reservation(1), json!({"users": ["carol", "dave"]}))).await;
    let sent = |to, method, end, sequence| {
        format!("{to} METHOD:{method} DTEND:20270302T{end}0000Z SEQUENCE:{sequence} UID:berth-1@127.0.0.1")
    };
    assert_eq!(summaries(&site).await, [sent("carol", "REQUEST", 16, 1), sent("dave", "REQUEST", 16, 1)]);
    let less = json!({"revision": 1, "users": ["carol"], "ends_at": "2027-03-02T12:00"});
    site.student.patch(&format!("/requests/{id}"), less).await.ok();
    assert_eq!(summaries(&site).await, [sent("carol", "REQUEST", 11, 2), sent("dave", "CANCEL", 11, 2)]);
    site.student.act(id, "end", json!({})).await.ok();
    assert_eq!(summaries(&site).await, [sent("carol", "CANCEL", 11, 3)]);

    let id = site.grant(reservation(1)).await;
    site.grant(exception(20)).await;
    site.travel("2027-03-02T13:00").await;
    site.student.act(id, "end", json!({})).await.ok();
    assert_eq!(summaries(&site).await[1..], [sent("carol", "REQUEST", 12, 2).replace("berth-1", "berth-2")]);
}

#[tokio::test]
async fn a_series_is_one_event_in_local_time_with_its_exceptions() {
    let site = Site::lab().await;
    let moved = json!({"2027-04-05": {"starts_at": "2027-04-06T14:00", "ends_at": "2027-04-06T15:00"}});
    site.grant(with(crate::series::mondays(1), json!({"skip": ["2027-03-29"], "moves": moved}))).await;
    assert_eq!(
        lines(&invitations(&site).await[0].1, "DTSTART TZOFFSETTO RRULE EXDATE RECURRENCE-ID"),
        "DTSTART:20270322T010000 TZOFFSETTO:+0100 DTSTART:20270328T020000 TZOFFSETTO:+0200 \
         DTSTART;TZID=Europe/Berlin:20270322T090000 RRULE:FREQ=WEEKLY;COUNT=3 EXDATE;TZID=Europe/Berlin:20270329T090000 \
         DTSTART:20270406T120000Z RECURRENCE-ID;TZID=Europe/Berlin:20270405T090000"
    );
}

#[tokio::test]
async fn a_feed_shows_what_its_holder_may_see_until_it_is_revoked() {
    let site = Site::lab().await;
    site.grant(reservation(2)).await;
    let window = json!({"starts_at": "2027-03-09", "ends_at": "2027-03-09", "reason": "Power; cooling,\r\nEND:VEVENT"});
    site.admin.post("/maintenance", window).await.ok();
    let feed = async |person: &Client, body| {
        person.post("/feeds", body).await.ok()["url"].as_str().unwrap().replace(&site.url, "")
    };
    let read = async |path: &str| site.anonymous().page(path).await;
    let titles = async |path: &str| lines(&read(path).await.body.replace("\r\n ", ""), "SUMMARY");
    let maintenance = r"SUMMARY:Maintenance: 12 nodes (Power\; cooling\, END:VEVENT)";

    let (own, cluster) = (feed(&site.student, json!({})).await, feed(&site.outsider, json!({"cluster": "main"})).await);
    assert_eq!(titles(&own).await, format!(r"SUMMARY:Reserved: 2 nodes (#1 carol\, Lab) {maintenance}"));
    assert_eq!(titles(&feed(&site.supervisor, json!({})).await).await, maintenance);
    assert_eq!(titles(&cluster).await, format!("SUMMARY:Reserved: 2 nodes {maintenance}"));
    let text = read(&cluster).await.body;
    assert!(
        ["carol", "Lab", "A course", "requests/1", "berth-1\r"].iter().all(|secret| !text.contains(secret)),
        "{text}"
    );

    let mut borrower = site.anonymous();
    borrower.token = own.split('/').nth(2).map(str::to_owned);
    assert_eq!(borrower.get("/me").await.status, 401);
    assert_eq!(read(&format!("/feeds/{}/berth.ics", site.student.token.as_ref().unwrap())).await.status, 404);
    let revoke = format!("/feeds/{}", site.student.get("/feeds").await.ok()["items"][0]["id"]);
    assert_eq!(site.admin.delete(&revoke).await.status, 404);
    site.student.delete(&revoke).await.ok();
    site.admin.patch("/users/erin", json!({"active": false})).await.ok();
    assert_eq!([read(&own).await.status, read(&cluster).await.status], [404; 2]);
}
