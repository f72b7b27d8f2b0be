//! Two portals under load on real Slurm, while everything around them is killed.

use std::cell::{Cell, RefCell};
use std::collections::BTreeSet;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::time::Duration;

use itertools::Itertools;
use nix::sys::signal::Signal;
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use reqwest::Method;
use tokio::time::sleep;

use crate::support::postgres::Postgres;
use crate::support::process::{Process, berth, free_port, scratch_folder};
use crate::support::slurm::Slurm;
use crate::support::smtp::{self, Smtp};
use crate::support::*;

const KILLS: usize = 100;
const FOREIGN: &str = "sacctmgr -nP show assoc where account=foreign format=account,user,grptres,share;
    sacctmgr -nP show assoc where user=frank format=account,grptres,grpsubmit; scontrol -o show reservation foreign;
    sacctmgr -nP show assoc where account=students user= format=grpjobs; sprio -h -u erin -o '%i %S'";

/// Slurm's tools behind a gate. While the file `hang` exists, a write waits, and it carries on if its portal dies.
fn gate(slurm: &Slurm, folder: &Path) {
    for tool in ["sacct", "sacctmgr", "scancel", "scontrol", "sinfo", "sprio", "squeue", "sshare"] {
        let (gate, bin) = (folder.display(), slurm.bin().display().to_string());
        let script = format!(
            "#!/bin/sh\ncase \" $* \" in *' create '*|*' update '*|*' delete '*|*' modify '*)\n\
             echo $PPID >> {gate}/writers; while [ -e {gate}/hang ]; do sleep 0.1; done;; esac\nexec {bin}/{tool} \"$@\"\n"
        );
        std::fs::write(folder.join(tool), script).unwrap();
        std::fs::set_permissions(folder.join(tool), PermissionsExt::from_mode(0o755)).unwrap();
    }
}

struct Load<'a> {
    site: &'a Site,
    ports: [u16; 2],
    is_over: &'a Cell<bool>,
    /// The reason of each request that Berth has acknowledged, those that it has approved, and those that it has ended.
    filed: RefCell<BTreeSet<String>>,
    approved: RefCell<BTreeSet<i64>>,
    ended: RefCell<BTreeSet<i64>>,
}

impl Load<'_> {
    /// As a careful client does, it asks either portal again until one answers. `None` is a refusal.
    async fn post(&self, person: &Client, path: &str, key: &str, body: Value) -> Option<Value> {
        for port in self.ports.iter().cycle().skip(key.len()) {
            let mut client = Client::anonymous(&format!("http://127.0.0.1:{port}"));
            client.token.clone_from(&person.token);
            let answer = async {
                let response = client
                    .call(Method::POST, path)
                    .header("idempotency-key", key)
                    .json(&body)
                    .send()
                    .await?
                    .error_for_status()?;
                response.json().await
            };
            match answer.await {
                Ok(answer) => return Some(answer),
                Err(error) if error.status().is_some_and(|status| status.is_client_error()) => break,
                Err(_) => sleep(Duration::from_millis(50)).await,
            }
        }
        None
    }

    async fn run(&self, seed: u64) {
        let (site, mut random) = (self.site, StdRng::seed_from_u64(seed));
        for number in (0..).take_while(|_| !self.is_over.get()) {
            let (key, now) = (format!("load {seed} {number}"), site.app.now());
            let after = |seconds| now + chrono::TimeDelta::seconds(seconds);
            let start = 3600 * random.random_range(1..2000);
            let kinds = [
                with(
                    reservation(random.random_range(1..3)),
                    json!({"partition": "cpu", "starts_at": after(start), "ends_at": after(start + 3600)}),
                ),
                with(
                    exception(random.random_range(15..999)),
                    json!({"ends_at": after(*[20, 86_400].choose(&mut random).unwrap())}),
                ),
                with(boost(), json!({"ends_at": after(*[20, 86_400].choose(&mut random).unwrap())})),
            ];
            let request = with(kinds.choose(&mut random).unwrap().clone(), json!({"reason": key}));
            let Some(filed) = self.post(&site.student, "/requests", &key, request).await else { continue };
            self.filed.borrow_mut().insert(key.clone());
            let (id, path) = (filed["id"].as_i64().unwrap(), format!("/requests/{}", filed["id"]));
            for (step, person) in
                [&site.supervisor, &site.admin].into_iter().skip(usize::from(filed["kind"] != "exception")).enumerate()
            {
                let approved =
                    self.post(person, &format!("{path}/approve"), &key, json!({"revision": 1, "step": step})).await;
                self.approved.borrow_mut().extend(approved.filter(|answer| answer["state"] == "approved").map(|_| id));
            }
            sleep(Duration::from_millis(random.random_range(0..1500))).await;
            if filed["kind"] == "exception" && random.random() {
                self.post(
                    &site.student,
                    &format!("{path}/file"),
                    &key,
                    json!({"revision": 1, "ceiling": {"gpus": 15}}),
                )
                .await;
            }
            if random.random_bool(0.1) {
                site.admin
                    .patch("/shares/students", json!({"members": &["carol", "dave"][..random.random_range(1..3)]}))
                    .await;
            }
            if random.random_bool(0.7)
                && self.post(&site.student, &format!("{path}/end"), &key, json!({})).await.is_some()
            {
                self.ended.borrow_mut().insert(id);
            }
        }
    }
}

async fn all_requests(site: &Site) -> Vec<Value> {
    let (mut all, mut query) = (Vec::new(), Some(String::new()));
    while let Some(more) = query {
        let page = site.admin.get(&format!("/requests{more}")).await.ok();
        all.extend(page["items"].as_array().unwrap().clone());
        query = page["next"].as_str().map(|cursor| format!("?cursor={cursor}"));
    }
    all
}

/// What Slurm should show by the requests as they are listed, and what it does.
async fn wanted_and_shown(site: &Site, slurm: &Slurm, job: &str) -> [String; 2] {
    let all = all_requests(site).await;
    let live = all
        .iter()
        .filter(|request| request["grant"]["state"].as_str().is_some_and(|state| state != "ended"))
        .collect_vec();
    let epoch = |time: &Value| time.as_str().unwrap().parse::<berth::values::Time>().unwrap().timestamp();
    let reservations =
        live.iter().map(|request| &request["grant"]).filter(|grant| grant["nodes"].is_array()).map(|grant| {
            let nodes =
                grant["nodes"].as_array().unwrap().iter().map(|node| name(node.as_str().unwrap())).collect_vec();
            let (name, nodes) = (grant["scheduler_name"].as_str().unwrap(), berth::values::hostlist::compress(&nodes));
            format!(
                "ReservationName={name} StartTime={} EndTime={} Nodes={nodes} Users=carol",
                epoch(&grant["starts_at"]),
                epoch(&grant["ends_at"])
            )
        });
    let gpus = live.iter().filter_map(|request| request["ceiling"]["gpus"].as_u64()).fold(14, u64::max);
    let points = if live.iter().any(|request| request["kind"] == "boost") { 5000 } else { 0 };
    let listed = slurm.run("SLURM_TIME_FORMAT=%s scontrol -o show reservation");
    let is_compared = |word: &&str| {
        ["ReservationName=", "StartTime=", "EndTime=", "Nodes=", "Users="].iter().any(|key| word.starts_with(key))
    };
    let listed = listed
        .lines()
        .filter(|line| !line.starts_with("ReservationName=foreign"))
        .map(|line| line.split(' ').filter(is_compared).join(" "));
    let (limits, boost) = (slurm.limits("account=students user="), slurm.run(&format!("sprio -h -j {job} -o %S")));
    let unsettled =
        all.iter().filter(|request| request["grant"]["sync"].as_str().is_some_and(|sync| sync != "applied"));
    let is_member = site.admin.get("/shares/students").await.ok()["member_count"] == 2;
    let may_submit =
        slurm.run("sacctmgr -nP show assoc where account=students user=dave format=user,grpsubmit") == "dave|";
    [
        format!(
            "gres/gpu={gpus}, {points} points, dave {is_member}, 0 not applied\n{}",
            reservations.sorted().join("\n")
        ),
        format!(
            "{limits}, {boost} points, dave {may_submit}, {} not applied\n{}",
            unsettled.count(),
            listed.sorted().join("\n")
        ),
    ]
}

async fn await_agreement(site: &Site, slurm: &Slurm, job: &str) {
    let last = RefCell::new(Default::default());
    let agree = async {
        while {
            last.replace(wanted_and_shown(site, slurm, job).await);
            last.borrow().iter().unique().count() > 1
        } {
            sleep(Duration::from_secs(1)).await;
        }
    };
    let in_time = tokio::time::timeout(Duration::from_secs(150), agree).await.is_ok();
    assert!(in_time, "wanted: {}\n{:?}", last.take().join("\nshown: "), site.differences().await);
}

#[tokio::test]
#[ignore = "needs Slurm and aiosmtpd"]
async fn no_grant_is_lost_doubled_or_left_behind_whatever_is_killed() {
    let (slurm, mut postgres, folder, mail_port) =
        (Slurm::start(), Postgres::start().await, scratch_folder(), free_port());
    gate(&slurm, folder.path());
    let cluster =
        slurm.settings("portal", "automatic").replace(slurm.bin().to_str().unwrap(), folder.path().to_str().unwrap());
    let settings = format!("{cluster}command_timeout_seconds = 5\nboost_levels = {{ high = 5000 }}\n");
    let site = Site::idle_on(berth::db::open(postgres.options()).await.unwrap(), &settings).await;
    site.add_lab().await;
    site.settle().await;
    slurm.run(
        "sacctmgr -i add account foreign grptres=cpu=7; sacctmgr -i add user frank account=foreign,students grptres=cpu=7;
         sacctmgr -i modify account students set grpjobs=77;
         scontrol create reservation ReservationName=foreign StartTime=now+30minutes Duration=300-0 Nodes=cpu08 Users=root",
    );
    // They wait for good: no node has that many licences free once the first job has them.
    slurm.await_job(&slurm.submit("alice", "-L matlab:10 -t 600"), "RUNNING").await;
    let (job, other) = (slurm.submit("carol", "-L matlab"), slurm.submit("erin", "-L matlab"));
    slurm.run(&format!("scontrol update JobId={other} SiteFactor=7"));
    let (foreign, ports, file) = (slurm.run(FOREIGN), [free_port(), free_port()], folder.path().join("berth.toml"));
    std::fs::write(&file, settings + &smtp::settings(mail_port)).unwrap();
    let url = postgres.url();
    let serve = |index: usize| {
        let listen = format!("127.0.0.1:{}", ports[index]);
        Process::start(
            berth()
                .args(["serve", "--listen", &listen])
                .env("BERTH_CONFIG", &file)
                .env("DATABASE_URL", &url)
                .stdout(std::process::Stdio::null())
                .env("BERTH_LOG", "off"),
        )
    };

    let (mut portals, mut dead, is_over) = ([serve(0), serve(1)], Vec::new(), Cell::new(false));
    let load = Load {
        site: &site,
        ports,
        is_over: &is_over,
        filed: Default::default(),
        approved: Default::default(),
        ended: Default::default(),
    };
    let havoc = async {
        let mut random = StdRng::seed_from_u64(setting("BERTH_TEST_SEED", 0));
        for kill in 1..=KILLS {
            sleep(Duration::from_millis(random.random_range(100..1600))).await;
            let index = random.random_range(0..2);
            // Its commands outlive it, as they would on a real host.
            portals[index].kill_alone();
            dead.push(std::mem::replace(&mut portals[index], serve(index)));
            match kill % 50 {
                10 => postgres.crash().await,
                20 => slurm.restart("slurmctld").await,
                30 => slurm.restart("slurmdbd").await,
                38 => std::fs::write(folder.path().join("hang"), "").unwrap(),
                42 => sleep(Duration::from_secs(7)).await,
                46 => std::fs::remove_file(folder.path().join("hang")).unwrap(),
                _ => {}
            }
        }

        is_over.set(true);
    };
    tokio::join!(havoc, load.run(1), load.run(2), load.run(3));

    let all = all_requests(&site).await;
    let reasons = all.iter().map(|request| request["reason"].as_str().unwrap().to_owned()).sorted().collect_vec();
    assert_eq!(reasons, load.filed.take().into_iter().collect_vec(), "each acknowledged request exists once");
    let grant = |id: &i64| &all.iter().find(|request| request["id"] == *id).unwrap()["grant"];
    let (approved, ended) = (load.approved.take(), load.ended.take());
    assert!(approved.iter().all(|id| grant(id).is_object()) && ended.iter().all(|id| grant(id)["state"] == "ended"));
    let writers = std::fs::read_to_string(folder.path().join("writers")).unwrap();
    let (writes, writers) = (writers.lines().count(), writers.lines().unique().count());
    println!(
        "{} requests, {} approved, {} ended, {writes} writes by {writers} processes",
        all.len(),
        approved.len(),
        ended.len()
    );
    assert!(approved.len() > 30 && ended.len() > 10 && writers > 5);
    await_agreement(&site, &slurm, &job).await;

    for request in all.iter().filter(|request| request["grant"].is_object()) {
        site.admin.act(request["id"].as_i64().unwrap(), "end", json!({})).await;
    }
    await_agreement(&site, &slurm, &job).await;
    assert_eq!((slurm.run(FOREIGN), site.differences().await), (foreign, vec![]));

    let mail = Smtp::start(mail_port).await;
    eventually("the mail that waited has gone", async || {
        site.admin.post("/mail/retry", json!({})).await.ok();
        sqlx::query_scalar("SELECT bool_and(sent_at IS NOT NULL) FROM outbox").fetch_one(&site.app.db).await.unwrap()
    })
    .await;
    assert!(mail.received().len() > approved.len());
    drop((portals, dead));
}

#[tokio::test]
#[ignore = "needs Slurm"]
async fn a_writer_that_has_lost_its_lock_writes_no_more_and_one_that_is_stopped_finishes_its_command() {
    let (slurm, folder) = (Slurm::start(), scratch_folder());
    gate(&slurm, folder.path());
    let settings =
        slurm.settings("portal", "automatic").replace(slurm.bin().to_str().unwrap(), folder.path().to_str().unwrap());
    let site = Site::idle_on(database::fresh().await, &settings).await;
    site.add_lab().await;
    site.settle().await;
    let (hang, log) = (folder.path().join("hang"), folder.path().join("writers"));
    let writers = || {
        std::fs::read_to_string(&log).unwrap_or_default().lines().map(|id| id.parse().unwrap()).collect::<Vec<u32>>()
    };
    let book = async |hours: i64| {
        let [starts_at, ends_at] = [hours, hours + 1].map(|hours| site.app.now() + chrono::TimeDelta::hours(hours));
        site.approve(
            site.student.file(with(reservation(1), json!({"starts_at": starts_at, "ends_at": ends_at}))).await,
        )
        .await;
    };

    // The first is frozen in the first of three writes, and wakes when the second has taken over.
    std::fs::write(&hang, "").unwrap();
    for hours in [2, 4, 6] {
        book(hours).await;
    }
    let (first, _) = site.process(&settings, None);
    eventually("the first writes", async || writers().contains(&first.id())).await;
    first.signal(Signal::SIGSTOP);
    let (second, _) = site.process(&settings, None);
    eventually("the second has taken over", async || writers().contains(&second.id())).await;
    first.signal(Signal::SIGCONT);
    std::fs::remove_file(&hang).unwrap();
    eventually("all are booked", async || site.admin.grant(3).await == "scheduled applied").await;
    assert_eq!(writers().iter().filter(|id| **id == first.id()).count(), 1);
    assert!(first.stop().success());

    std::fs::write(&hang, "").unwrap();
    let before = writers().len();
    book(8).await;
    eventually("the second writes", async || writers().len() > before).await;
    second.signal(Signal::SIGTERM);
    sleep(Duration::from_secs(1)).await;
    std::fs::remove_file(&hang).unwrap();
    assert!(second.stop().success() && slurm.run("scontrol show reservation").contains("berth-4"));
}
