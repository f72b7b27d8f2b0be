//! What the tests and the benchmarks share.

pub mod browser;
pub mod client;
pub mod database;
pub mod glewlwyd;
pub mod openapi;
pub mod pbs;
pub mod postgres;
pub mod process;
pub mod site;
pub mod slapd;
pub mod slurm;
pub mod smtp;
pub mod sshd;
pub mod testbed;
pub mod tls;

use std::time::{Duration, Instant};

use berth::values::Name;
pub use client::{Client, Reply};
pub use serde_json::{Value, json};
pub use site::Site;

/// Far more than anything should take: a test that waits is never a timed one.
const PATIENCE: Duration = Duration::from_secs(90);

pub async fn eventually(what: &str, holds: impl AsyncFn() -> bool) {
    let began = Instant::now();
    while !holds().await {
        assert!(began.elapsed() < PATIENCE, "gave up waiting until {what}");
        tokio::time::sleep(Duration::from_millis(50)).await;
    }
}

/// Reads `path` until its answer is right. Giving up shows the last answer.
pub async fn eventually_at(client: &Client, path: &str, is_right: impl Fn(&Value) -> bool) {
    let began = Instant::now();
    loop {
        let answer = client.get(path).await.ok();
        if is_right(&answer) {
            return;
        }
        assert!(began.elapsed() < PATIENCE, "gave up waiting on {path}: {answer}");
        tokio::time::sleep(Duration::from_millis(50)).await;
    }
}

/// A number that whoever runs the tests can set in the environment.
pub fn setting(variable: &str, default: u64) -> u64 {
    std::env::var(variable).map_or(default, |text| text.parse().expect(variable))
}

pub fn name(text: &str) -> Name {
    Name::parse(text).unwrap()
}

/// `base` with the fields of `changes`.
pub fn with(mut base: Value, changes: Value) -> Value {
    json_patch::merge(&mut base, &changes);
    base
}

pub fn reservation(nodes: u64) -> Value {
    json!({"kind": "reservation", "share": "students", "partition": "gpu", "nodes": nodes,
           "starts_at": "2027-03-02T09:00", "ends_at": "2027-03-02T17:00", "reason": "A course"})
}

pub fn exception(gpus: u64) -> Value {
    json!({"kind": "exception", "share": "students", "ceiling": {"gpus": gpus}, "ends_at": "2027-03-10", "reason": "A thesis"})
}

pub fn boost() -> Value {
    json!({"kind": "boost", "share": "students", "ends_at": "2027-03-03", "reason": "A report"})
}

pub fn allocation(action: &str, fields: Value) -> Value {
    with(json!({"kind": "allocation", "action": action, "share": "students", "reason": "A project"}), fields)
}
