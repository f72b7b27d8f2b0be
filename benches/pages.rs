//! The rate of pages and API calls on `berth demo`, and the time of commands.
//!
//! `cargo bench --bench pages -- 500 50000` runs it at these numbers of requests.

#[allow(dead_code, unused_imports, reason = "the tests use the rest")]
#[path = "../tests/portal/support/mod.rs"]
mod support;

use std::time::{Duration, Instant};

use futures_util::future::join_all;
use reqwest::{Method, RequestBuilder};
use support::process::{Process, berth, scratch_folder};
use support::*;

const CONNECTIONS: u64 = 16;
const LENGTH: Duration = Duration::from_secs(3);
const SEARCHES: [&str; 5] = ["protein", "ocean+thesis", "user17", "batch+411", "nothing"];

/// `request` gets a different number each time.
async fn measure(label: &str, request: impl Fn(u64) -> RequestBuilder) {
    let began = Instant::now();
    let connection = async |first: u64| {
        let mut times = Vec::new();
        while began.elapsed() < LENGTH {
            let sent = Instant::now();
            let reply = Reply::to(request((first + times.len() as u64 * CONNECTIONS) * 7919)).await;
            assert!(
                matches!(reply.status, 200 | 201 | 303) && !reply.header("location").contains("sign-in"),
                "{label}: {}",
                reply.body
            );
            times.push(sent.elapsed());
        }
        times
    };
    let mut times = join_all((0..CONNECTIONS).map(connection)).await.concat();
    times.sort();
    let rate = times.len() as f64 / began.elapsed().as_secs_f64();
    println!("| {label} | {rate:.0} | {:.1} |", times[times.len() * 99 / 100].as_secs_f64() * 1000.0);
}

async fn sign_in(url: &str, role: &str) -> Client {
    let visitor = Client::anonymous(url);
    let mut person = visitor.signed_in_by(&visitor.submit(&format!("/demo/sign-in/{role}"), &[]).await);
    person.token = Some(person.submit("/account/tokens", &[("label", "benchmark")]).await.text("[role=status] pre"));
    person
}

async fn portal(size: u64) {
    let (demo, printed) = Process::portal(berth().args(["demo", "--requests", &size.to_string()]));
    let (researcher, admin) = (&sign_in(&printed[0], "researcher").await, &sign_in(&printed[0], "admin").await);
    // The last requests include a private draft.
    let id = |number: u64| number % (size - 20) + 1;
    let search = |number: u64| SEARCHES[number as usize % SEARCHES.len()];

    println!("\n| With {size} requests | A second | p99 in ms |\n| --- | --- | --- |");
    for (label, person, path) in [
        ("Home", researcher, "/"),
        ("My list", researcher, "/requests"),
        ("Review queue", admin, "/review"),
        ("Admin list", admin, "/requests"),
        ("Admin home", admin, "/"),
        ("Reservation form", researcher, "/requests/new/reservation"),
        ("Exception form", researcher, "/requests/new/exception"),
        ("Shares", admin, "/shares"),
        ("One share", researcher, "/shares/vision-students"),
        ("Groups", admin, "/groups"),
        ("Users", admin, "/admin/users"),
        ("Audit trail", admin, "/admin/audit"),
        ("Clusters", admin, "/admin"),
        ("Allocation form", researcher, "/requests/new/allocation"),
        ("Policy", researcher, "/policy"),
        ("Calendar, a week", researcher, "/calendar"),
        ("Calendar, a quarter", researcher, "/calendar?range=quarter"),
        ("Tasks", admin, "/admin/tasks"),
        ("Drift", admin, "/admin/drift"),
        ("Adoption", admin, "/admin/adopt"),
    ] {
        measure(label, |_| person.visit(Method::GET, path)).await;
    }
    measure("One request", |n| admin.visit(Method::GET, &format!("/requests/{}", id(n)))).await;
    measure("Search", |n| admin.visit(Method::GET, &format!("/requests?q={}", search(n)))).await;
    measure("API: one request", |n| admin.call(Method::GET, &format!("/requests/{}", id(n)))).await;
    measure("API: a late page", |n| admin.call(Method::GET, &format!("/requests?cursor={}", id(n)))).await;
    measure("API: earliest slot", |n| {
        admin.call(Method::GET, &format!("/clusters/main/earliest?partition=cpu&nodes={}&hours=8", n % 48 + 1))
    })
    .await;

    let began = Instant::now();
    assert_eq!(admin.get("/export/requests").await.status, 200);
    println!("| Export of all requests, once | | {} |", began.elapsed().as_millis());

    let end = (berth::clock::Clock::default().now() + chrono::TimeDelta::days(9)).date_naive().to_string();
    let form = [("share", "vision-students"), ("ends_at", &end), ("reason", "A benchmark")];
    measure("Submit", |_| researcher.visit(Method::POST, "/requests/new/boost").form(&form)).await;
    let body = with(exception(20), json!({"share": "vision-students", "ends_at": end}));
    measure("API: submit", |_| researcher.call(Method::POST, "/requests").json(&body)).await;

    let memory = std::fs::read_to_string(format!("/proc/{}/smaps_rollup", demo.id())).unwrap_or_default();
    println!("\n{}", memory.lines().find(|line| line.starts_with("Pss:")).unwrap_or_default());
}

fn commands() {
    let data = scratch_folder();
    let time = |label: &str, line: &str| {
        let began = Instant::now();
        assert!(
            berth().env("BERTH_DATA", data.path()).args(line.split(' ')).output().unwrap().status.success(),
            "{line}"
        );
        println!("| {label} | {} |", began.elapsed().as_millis());
    };
    println!("\n| Command | ms |\n| --- | --- |");
    time("`user add`, making the database", "user add ada --email ada@example.edu");
    time("`user add`, starting the database", "user add bob --email bob@example.edu");
    let _portal = Process::portal(berth().arg("serve").env("BERTH_DATA", data.path()));
    time("`user add`, beside `serve`", "user add carol --email carol@example.edu");
    time("`token create`, beside `serve`", "token create ada");
    for rows in [200, 20_000] {
        let file = data.path().join("roster.csv");
        let row = |n| format!("u{rows}x{n},Sample {n},u{rows}x{n}@example.edu,Group {rows}-{},member,\n", n / 10);
        let lines: String = (0..rows).map(row).collect();
        std::fs::write(&file, format!("login,name,email,group,role,share\n{lines}")).unwrap();
        time(&format!("`import roster`, {rows} rows"), &format!("import roster {}", file.display()));
    }
    time("`export roster`, all of those", "export roster");
}

#[tokio::main(flavor = "current_thread")]
async fn main() {
    let sizes: Vec<u64> = std::env::args().filter_map(|size| size.parse().ok()).collect();
    for size in if sizes.is_empty() { vec![5_000, 50_000] } else { sizes } {
        portal(size).await;
    }
    commands();
}
