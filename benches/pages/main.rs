//! The speed of the pages, the API and the command line, on `berth demo`.
//!
//! `cargo bench --bench pages -- 500 50000 /requests` runs it at these numbers of requests, and only for the addresses
//! that start with `/requests`. With `coldfront`, it times that too.

mod commands;
mod load;
mod people;
#[allow(dead_code, unused_imports, reason = "the tests use the rest")]
#[path = "../../tests/portal/support/mod.rs"]
mod support;

use std::process::Command;
use std::time::{Duration, Instant};

use itertools::Itertools;
use people::People;
use reqwest::Method;
use support::process::{Process, berth, scratch_folder};
use support::*;

/// The pages that have a match in ColdFront. They are measured for longer.
const COMPARED: [(char, &str); 7] = [
    ('r', "/"),
    ('r', "/requests"),
    ('a', "/requests/{request}"),
    ('a', "/review"),
    ('a', "/requests"),
    ('a', "/requests?q={search}"),
    ('r', "/requests/new/boost"),
];
const ROUNDS: u64 = 9;

fn lines(file: &str) -> impl Iterator<Item = &str> {
    file.lines().filter(|line| !line.starts_with('#'))
}

/// Goes through the calls twice and prints the faster turn of each, as a shared machine is slow for seconds at a time.
async fn under_load(url: &str, people: &People, calls: &str, only: &[String]) {
    let first = turn(url, people, calls, only, 0).await;
    // Other numbers, or the second would repeat the first one's keys, and file nothing.
    let second = turn(url, people, calls, only, 1 << 40).await;
    for ((call, first), (_, second)) in first.into_iter().zip(second) {
        let found = if first.rate > second.rate { first } else { second };
        println!("| {call} | {:.0} | {:.1} |", found.rate, found.p99_ms);
    }
}

async fn turn(url: &str, people: &People, calls: &str, only: &[String], start: u64) -> Vec<(String, load::Measured)> {
    let mut timed = Vec::new();
    for line in lines(calls) {
        let mut words = line.splitn(3, ' ');
        let ((roles, path), body) = (words.next_tuple().unwrap(), words.next());
        for role in roles.chars().filter(|_| only.is_empty() || only.iter().any(|start| path.starts_with(start))) {
            let ((name, all), is_compared) = (people.in_role(role), COMPARED.contains(&(role, path)));
            let request = |number: u64| {
                let (person, number) = (&all[number as usize % all.len()], start + number / all.len() as u64);
                load::call(&person.client, &person.fill(path, number), body.map(|body| person.fill(body, number)))
            };
            let found = load::measure(url, Duration::from_millis(if is_compared { 2000 } else { 240 }), request).await;
            timed.push((format!("`{}{path}` | {name}", body.map_or("", |_| "POST ")), found));
        }
    }
    timed
}

async fn one_at_a_time(people: &People) {
    let (calls, mut id) = (lines(include_str!("writes.txt")).collect_vec(), Value::Null);
    let mut times = vec![Vec::new(); calls.len()];
    for (round, (index, line)) in (0..ROUNDS).cartesian_product(calls.iter().enumerate()) {
        let all = people.in_role(line.chars().next().unwrap()).1;
        let person = &all[round as usize % all.len()];
        let line = person.fill(&line[2..], round).replace("{n}", &round.to_string()).replace("{id}", &id.to_string());
        let (method, path, body) = line.splitn(3, ' ').chain([""]).next_tuple().unwrap();
        let began = Instant::now();
        let reply = person.client.call(method.parse().unwrap(), path).body(body.to_owned()).send().await.unwrap();
        let (status, text) = (reply.status(), reply.text().await.unwrap());
        times[index].push(began.elapsed().as_secs_f64() * 1000.0);
        assert!(status.is_success(), "{line}: {text}");
        id = serde_json::from_str::<Value>(&text).ok().and_then(|answer| answer.get("id").cloned()).unwrap_or(id);
    }
    println!("\n| Call | Median in ms | Worst |\n| --- | --- | --- |");
    for (line, mut times) in calls.iter().zip(times) {
        times.sort_by(f64::total_cmp);
        println!(
            "| `{}` | {:.1} | {:.1} |",
            line.split(' ').skip(1).take(2).join(" "),
            times[times.len() / 2],
            times[times.len() - 1]
        );
    }
}

async fn portal(size: u32, only: &[String]) {
    let (demo, printed) = Process::portal(berth().args(["demo", "--requests", &size.to_string()]));
    let (url, people) = (&printed[0], People::of(&printed[0], size).await);
    println!("\n## With {size} requests\n");
    if only.is_empty() {
        commands::at_rest(&demo);
    }
    println!("| Call | As | A second | p99 in ms |\n| --- | --- | --- | --- |");
    for calls in include_str!("reads.txt").split("\n\n") {
        under_load(url, &people, calls, only).await;
    }
    let memory = std::fs::read_to_string(format!("/proc/{}/smaps_rollup", demo.id())).unwrap_or_default();
    println!("\n{}", memory.lines().filter(|line| line.starts_with("Pss")).flat_map(str::split_whitespace).join(" "));
    if only.is_empty() {
        let (began, mut export) =
            (Instant::now(), people.admins[0].client.call(Method::GET, "/export/requests").send().await.unwrap());
        let first = began.elapsed();
        while export.chunk().await.unwrap().is_some() {}
        println!(
            "\nExporting all requests begins after {} ms, and takes {} ms.",
            first.as_millis(),
            began.elapsed().as_millis()
        );
        one_at_a_time(&people).await;
        commands::as_client(url, &people);
    }
}

fn time_coldfront() {
    println!("\n## ColdFront, with 50000 allocations\n");
    let folder = scratch_folder();
    let run = |step| {
        let script = concat!(env!("CARGO_MANIFEST_DIR"), "/benches/coldfront/run");
        Command::new(script).arg(step).arg(folder.path()).status().unwrap().success()
    };
    let is_timed = run("up") && run("bench");
    assert!(run("down") && is_timed);
}

#[tokio::main(flavor = "current_thread")]
async fn main() {
    if std::env::args().any(|word| word == "coldfront") {
        time_coldfront();
    }
    let sizes: Vec<u32> = std::env::args().filter_map(|size| size.parse().ok()).collect();
    let only = std::env::args().skip(1).filter(|word| word.starts_with('/')).collect_vec();
    for size in if sizes.is_empty() { vec![500, 50_000, 500_000] } else { sizes } {
        portal(size, &only).await;
    }
    if only.is_empty() {
        commands::on_the_server();
    }
}
