//! How long a grant takes to reach a real scheduler, and to leave it.
//!
//! Needs root, `tests/testbed/slurm install` and sshd. With `BERTH_TEST_PBS` set, it times that PBS too.

#[allow(dead_code, unused_imports, reason = "the tests use the rest")]
#[path = "../tests/portal/support/mod.rs"]
mod support;

use std::sync::Mutex;
use std::time::{Duration, Instant};

use chrono::{SubsecRound, TimeDelta};
use nix::sys::signal::Signal;
use support::pbs::Pbs;
use support::slurm::Slurm;
use support::sshd::Sshd;
use support::*;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::layer::{Context, Layer, SubscriberExt};

const ROUNDS: usize = 7;
const MANY: usize = 500;
const LONG_QUEUE: usize = 10_000;

async fn until_read_back(site: &Site, id: i64, has_ended: bool) {
    let began = Instant::now();
    // Asking the portal this often would keep it busy.
    let is_read_back = || {
        sqlx::query_scalar(
            "SELECT sync = 'applied' AND (settled_at IS NOT NULL) = $2 FROM grants WHERE request_id = $1",
        )
        .bind(id)
        .bind(has_ended)
    };
    while !is_read_back().fetch_one(&site.app.db).await.is_ok_and(|yes: bool| yes) {
        assert!(began.elapsed() < Duration::from_secs(60), "{}", site.student.request(id).await);
        tokio::time::sleep(Duration::from_millis(5)).await;
    }
}

fn summary(mut times: Vec<Duration>) -> String {
    times.sort();
    format!("{} | {}", times[times.len() / 2].as_millis(), times[times.len() - 1].as_millis())
}

/// When each of the scheduler's commands began and ended.
static COMMANDS: Mutex<Vec<(Instant, Instant)>> = Mutex::new(Vec::new());

struct Stopwatch;

impl<S: tracing::Subscriber> Layer<S> for Stopwatch {
    fn on_event(&self, event: &tracing::Event<'_>, _: Context<'_, S>) {
        event.record(&mut |field: &tracing::field::Field, value: &dyn std::fmt::Debug| {
            if field.name() == "seconds" {
                let (now, length) = (Instant::now(), Duration::from_secs_f64(format!("{value:?}").parse().unwrap()));
                COMMANDS.lock().unwrap().push((now - length, now));
            }
        });
    }
}

/// The time since `began` in which no command ran.
fn own_time(began: Instant) -> Duration {
    let (mut commands, mut idle, mut since) = (std::mem::take(&mut *COMMANDS.lock().unwrap()), Duration::ZERO, began);
    commands.sort();
    for (start, end) in commands {
        (idle, since) = (idle + start.saturating_duration_since(since), since.max(end));
    }
    idle + since.elapsed()
}

async fn time_grants(cluster: &str, site: &Site, partition: &str) {
    for request in [with(reservation(1), json!({"partition": partition})), boost(), exception(20)] {
        let (mut applying, mut own, mut taking_back) = (Vec::new(), Vec::new(), Vec::new());
        for _ in 0..ROUNDS {
            let ends_at = site.app.now().trunc_subsecs(0) + TimeDelta::seconds(7);
            let id = site.student.file(with(request.clone(), json!({"starts_at": null, "ends_at": ends_at}))).await;
            if request["kind"] == "exception" {
                site.supervisor.approve(id).await.ok();
            }
            // Filing has the queue read, which is not part of the approval.
            tokio::time::sleep(Duration::from_secs(1)).await;
            let began = Instant::now();
            site.admin.act(id, "approve", json!({"revision": 1})).await.ok();
            until_read_back(site, id, false).await;
            applying.push(began.elapsed());
            own.push(own_time(began));
            tokio::time::sleep(site.app.clock.until(ends_at)).await;
            until_read_back(site, id, true).await;
            taking_back.push((site.app.now() - ends_at).to_std().unwrap());
        }
        println!(
            "| {cluster} | {} | {} |",
            request["kind"].as_str().unwrap(),
            [applying, own, taking_back].map(summary).join(" | ")
        );
    }
}

/// Each further share has a live exception, and as many reservations are booked.
async fn add_shares_and_grants(site: &Site, slurm: &Slurm) {
    let (names, now) =
        ((0..MANY).map(|number| format!("more{number}")).collect::<Vec<_>>(), site.app.now().trunc_subsecs(0));
    slurm.run(&format!("sacctmgr -i add account {} grptres=cpu=64", names.join(",")));
    for name in &names {
        site.admin.post("/shares", json!({"name": name, "group": "Lab", "ceiling": {"cores": 64}})).await.ok();
    }
    site.settle().await;
    let mut last = 0;
    for (number, name) in (24..).zip(&names) {
        let [starts_at, ends_at] = [number, number + 1].map(|hours| now + TimeDelta::hours(hours));
        let raise = json!({"kind": "exception", "share": name, "ceiling": {"cores": 128}, "ends_at": ends_at, "reason": "A benchmark"});
        site.approve(site.supervisor.file(raise).await).await;
        last = site.student.file(with(reservation(1), json!({"starts_at": starts_at, "ends_at": ends_at}))).await;
        site.approve(last).await;
    }
    slurm.run(&format!("sacctmgr -i modify account {} set grptres=cpu=128", names.join(",")));
    site.settle().await;
    assert_eq!(
        [site.admin.grant(last - 1).await, site.admin.grant(last).await],
        ["active applied", "scheduled applied"]
    );
}

/// With its settings.
async fn idle_lab(slurm: &Slurm, more_settings: &str) -> (Site, String) {
    let settings = with_usual_polls(slurm.settings("portal", "automatic") + more_settings);
    let site = Site::idle_on(database::fresh().await, &settings).await;
    site.add_lab().await;
    site.settle().await;
    (site, settings)
}

async fn time_slurm(cluster: &str, more_settings: &str, is_busy: bool) {
    let slurm = Slurm::start();
    let (mut site, _) = idle_lab(&slurm, more_settings).await;
    if is_busy {
        add_shares_and_grants(&site, &slurm).await;
    }
    slurm.await_job(&slurm.submit("alice", "-N8 --exclusive"), "RUNNING").await;
    slurm.submit("carol", "");
    site.settle().await;
    COMMANDS.lock().unwrap().clear();
    site.settle().await;
    let reads = COMMANDS.lock().unwrap().len();
    site.start_workers().await;
    time_grants(cluster, &site, "gpu").await;
    println!("| {cluster} | commands for a pass of every lane with nothing to change | {reads} |");
}

async fn time_take_over() {
    let slurm = Slurm::start();
    let (site, settings) = idle_lab(&slurm, "").await;
    let grant = async || {
        let times = json!({"starts_at": null, "ends_at": site.app.now().trunc_subsecs(0) + TimeDelta::hours(1)});
        let id = site.student.file(with(reservation(1), times)).await;
        site.approve(id).await;
        until_read_back(&site, id, false).await;
    };
    for signal in [Signal::SIGKILL, Signal::SIGSTOP] {
        let (writer, _) = site.process(&settings, None);
        grant().await;
        let _other = site.process(&settings, None);
        writer.signal(signal);
        let began = Instant::now();
        grant().await;
        println!("\nAfter {signal} to the writer, another portal has granted in {} ms.", began.elapsed().as_millis());
        writer.signal(Signal::SIGKILL);
    }
}

fn with_usual_polls(settings: String) -> String {
    settings.split_inclusive('\n').filter(|line| !line.contains("_poll_seconds")).collect()
}

async fn time_pbs() {
    let pbs = Pbs::start();
    let site = pbs.lab_with(&with_usual_polls(pbs.settings("portal", "automatic"))).await;
    pbs.submit("carol", "-h");
    time_grants("PBS", &site, "workq").await;
    pbs.attempt("dave", &format!("for job in $(seq {LONG_QUEUE}); do qsub -z -h -- /bin/true; done")).unwrap();
    time_grants(&format!("PBS, {LONG_QUEUE} jobs"), &site, "workq").await;
}

#[tokio::main]
async fn main() {
    let commands = Targets::new().with_target("berth::scheduler::transport", tracing::Level::DEBUG);
    tracing::subscriber::set_global_default(tracing_subscriber::registry().with(commands).with(Stopwatch)).unwrap();
    println!(
        "| Cluster | Grant | Approval to read-back: median | worst | Of that, Berth's own: median | worst | End to read-back: median | worst |"
    );
    println!("{}|", "| --- ".repeat(8));
    if std::env::var_os("BERTH_TEST_PBS").is_some() {
        time_pbs().await;
    }
    time_slurm("Slurm", "", false).await;
    time_slurm("Slurm, 500 shares and 1,000 grants", "", true).await;
    time_slurm("Slurm over SSH", &Sshd::start("true").await.setting(), false).await;
    time_take_over().await;
}
