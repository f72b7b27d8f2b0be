//! Slots, the calendar and reservations on a small and on a large, crowded cluster, one call at a time over HTTP.
//!
//! `cargo bench --bench calendar -- --stay` leaves the large portal running, to look at or to profile.

#[allow(dead_code, unused_imports, reason = "the tests use the rest")]
#[path = "../tests/portal/support/mod.rs"]
mod support;
mod timing;

use std::time::Instant;

use berth::capacity::{self, Allotted, bookings};
use berth::scheduler::simulated::State;
use berth::values::{Occurrence, RequestId, Window};
use chrono::{SubsecRound, TimeDelta};
use itertools::Itertools;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use support::*;
use timing::{measure, timed};

const ROUNDS: u64 = 100;

/// Books random runs of nodes, each soon after the last of them is free, and has the simulated scheduler take them.
async fn crowded(nodes: usize, reservations: i64) -> Site {
    let site = Site::lab().await;
    site.cluster().nodes = State::with_nodes(nodes * 9 / 10, nodes / 10).nodes;
    site.settle().await;
    let model = site.grant(with(reservation(1), json!({"partition": "cpu"}))).await;
    let (db, now) = (&mut *site.app.db.acquire().await.unwrap(), site.app.now().trunc_subsecs(0));
    let occupancy = capacity::load(db, &site.app, "main").await.unwrap();
    let names = site.cluster().nodes.iter().map(|node| node.name.clone()).collect_vec();
    let (mut random, mut free_from) = (StdRng::seed_from_u64(7), vec![now + TimeDelta::days(2); nodes]);
    for id in model + 1..=reservations {
        let first = random.random_range(0..nodes);
        let run = first..nodes.min(first + random.random_range(1..=16));
        let starts_at = *free_from[run.clone()].iter().max().unwrap() + TimeDelta::hours(random.random_range(0..6));
        let window = Window { starts_at, ends_at: starts_at + TimeDelta::hours(random.random_range(1..72)) };
        free_from[run.clone()].fill(window.ends_at);
        let copy = "WITH request AS (INSERT INTO requests (kind, state, cluster, share_id, group_id, filed_by, owner_id, title, reason, terms, words, created_at)
                        SELECT kind, state, cluster, share_id, group_id, filed_by, owner_id, title, reason, terms, words, created_at FROM requests WHERE id = $1 RETURNING id)
                    INSERT INTO grants (request_id, kind, cluster, share_id, group_id, owner_id, ask, starts_at, ends_at)
                    SELECT request.id, kind, cluster, share_id, group_id, owner_id, ask, $2, $3 FROM request, grants WHERE request_id = $1";
        sqlx::query(copy).bind(model).bind(window.starts_at).bind(window.ends_at).execute(&mut *db).await.unwrap();
        let allotted = Allotted::new(
            &occupancy,
            "",
            Occurrence { day: None, window },
            names[run].iter().cloned().sorted().collect(),
            now,
        );
        bookings::hold(db, "main", RequestId(id), &[allotted], now).await.unwrap();
    }
    sqlx::raw_sql("ANALYZE").execute(&mut *db).await.unwrap();
    site.settle().await;
    assert_eq!(site.cluster().reservations.len() as i64, reservations);
    site
}

async fn run(site: &Site, nodes: u64) -> Vec<(&'static str, String)> {
    let (student, most) = (&site.student, nodes * 9 / 10);
    let earliest = |n: u64| {
        format!("/clusters/main/earliest?partition=cpu&nodes={}&hours={}&after=2027-03-04", n % most + 1, n % 97 + 1)
    };
    let day = |n: u64| site.app.today() + TimeDelta::days(n as i64 % 40 + 3);
    let asking = |n: u64, nodes: u64| {
        with(reservation(nodes), json!({"partition": "cpu", "starts_at": day(n), "ends_at": day(n)}))
    };
    let change =
        async || sqlx::query("UPDATE clusters SET occupancy = gen_random_uuid()").execute(&site.app.db).await.unwrap();
    let feed = site.outsider.post("/feeds", json!({"cluster": "main"})).await.ok()["url"]
        .as_str()
        .unwrap()
        .replace(&site.url, "");
    let free = |n: u64| {
        with(
            reservation(n % 4 + 1),
            json!({"starts_at": day(n) + TimeDelta::days(1000), "ends_at": day(n) + TimeDelta::days(1000)}),
        )
    };
    let approve = async |n| {
        let id = student.file(with(free(n), json!({"partition": "cpu"}))).await;
        timed(site.admin.act(id, "approve", json!({"revision": 1}))).await
    };
    let pass = async |_| {
        let began = Instant::now();
        site.settle().await;
        began.elapsed()
    };
    let window = |n| json!({"reason": "Power", "starts_at": day(n), "ends_at": day(n)});
    vec![
        ("Earliest slot", measure(ROUNDS, async |n| timed(student.get(&earliest(n))).await).await),
        (
            "The first one after a change",
            measure(10, async |n| (change().await, timed(student.get(&earliest(n))).await).1).await,
        ),
        (
            "A clash, with its alternatives",
            measure(ROUNDS, async |n| timed(student.post("/requests/preview", asking(n, most))).await).await,
        ),
        (
            "Calendar, a week",
            measure(20, async |n| timed(student.page(&format!("/calendar?from={}", day(n)))).await).await,
        ),
        ("Calendar, a quarter", measure(10, async |_| timed(student.page("/calendar?range=quarter")).await).await),
        ("The cluster's feed", measure(5, async |_| timed(student.page(&feed)).await).await),
        (
            "Who a day of maintenance hits",
            measure(3, async |n| timed(site.admin.post("/maintenance/preview", window(n))).await).await,
        ),
        ("Approving", measure(10, approve).await),
        ("A pass of every lane", measure(5, pass).await),
    ]
}

#[tokio::main]
async fn main() {
    let small = run(&crowded(20, 100).await, 20).await;
    let site = crowded(2000, 10_000).await;
    println!(
        "| In ms | 20 nodes, 100 reservations: median | worst | 2,000 nodes, 10,000 reservations: median | worst |"
    );
    println!("| --- | --- | --- | --- | --- |");
    for ((label, small), (_, large)) in small.into_iter().zip(run(&site, 2000).await) {
        println!("| {label} | {small} | {large} |");
    }
    if std::env::args().any(|argument| argument == "--stay") {
        println!("{} with the cookie berth_session={}", site.url, site.admin.session.as_deref().unwrap());
        std::future::pending::<()>().await;
    }
}
