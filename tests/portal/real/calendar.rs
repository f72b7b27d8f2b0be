//! Slots, series, lost nodes, maintenance and giving back, on two versions of Slurm.

use berth::values::{Name, Window, hostlist};
use chrono::{SubsecRound, TimeDelta};
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};

use crate::support::slurm::Slurm;
use crate::support::*;

macro_rules! on_both_versions {
    ($($story:ident),*) => {$(
        mod $story {
            #[tokio::test]
            #[ignore = "needs Slurm"]
            async fn on_22_05() {
                super::$story(super::Slurm::start()).await;
            }

            #[tokio::test]
            #[ignore = "needs Slurm 24.11"]
            async fn on_24_11() {
                super::$story(super::Slurm::start_24_11()).await;
            }
        }
    )*};
}

on_both_versions!(slurm_accepts_a_hundred_slots, lost_nodes_and_maintenance, a_series_is_used_and_given_back);

fn in_hours(site: &Site, from: i64, length: i64) -> Value {
    let starts_at = site.app.now().trunc_subsecs(0) + TimeDelta::hours(from);
    json!(Window { starts_at, ends_at: starts_at + TimeDelta::hours(length) })
}

async fn grant(site: &Site, request: Value) -> i64 {
    let id = site.student.file(request).await;
    site.approve(id).await;
    applied(site, id, |_| true).await;
    id
}

async fn applied(site: &Site, id: i64, is_right: impl Fn(&Value) -> bool) {
    eventually_at(&site.student, &format!("/requests/{id}"), |request| {
        request["grant"]["sync"] == "applied" && is_right(&request["grant"])
    })
    .await;
}

fn shown(slurm: &Slurm, reservation: &str, key: &str) -> String {
    let line = slurm.run(&format!("SLURM_TIME_FORMAT=%s scontrol -o show reservation {reservation}"));
    line.split(' ').find_map(|word| word.strip_prefix(key)?.strip_prefix('=')).unwrap().to_owned()
}

async fn look_again(site: &Site) {
    site.admin.post("/clusters/main/check", json!({})).await.ok();
}

async fn slurm_accepts_a_hundred_slots(slurm: Slurm) {
    let site = slurm.lab().await;
    for options in ["-w cpu01 -t 90", "-w cpu[02-03] -t 30:00:00", "-p gpu -w gpu03 -t 300"] {
        slurm.await_job(&slurm.submit("alice", options), "RUNNING").await;
    }
    slurm.run(
        "scontrol update NodeName=cpu08 State=DRAIN Reason=fan
         scontrol create reservation ReservationName=hand StartTime=now+3hours Duration=600 'Nodes=cpu[04-05],gpu01' Users=bob
         scontrol create reservation ReservationName=daily StartTime=now+5hours Duration=120 Nodes=cpu06,gpu02 Users=bob Flags=DAILY
         scontrol create reservation ReservationName=maint StartTime=now+2days Duration=360 Nodes=ALL Users=root Flags=MAINT",
    );
    look_again(&site).await;
    let calendar = format!(
        "/clusters/main/calendar?starts_at={}&ends_at={}",
        site.app.today(),
        site.app.today() + TimeDelta::days(4)
    );
    eventually_at(&site.admin, &calendar, |seen| {
        ["\"maintenance\"", "out_of_service", "\"jobs\""].iter().all(|word| seen.to_string().contains(word))
    })
    .await;

    let (mut random, mut waited) = (StdRng::seed_from_u64(4), 0);
    for _ in 0..100 {
        let asks = [
            json!({"partition": "cpu", "nodes": random.random_range(1..=7)}),
            json!({"partition": "gpu", "nodes": random.random_range(1..=4)}),
            json!({"gpus": random.random_range(1..=8), "node_type": "pro_6000"}),
            json!({"partition": "cpu", "cores": random.random_range(1..=300)}),
            json!({"node_names": format!("cpu0{},gpu0{}", random.random_range(1..=7), random.random_range(1..=4))}),
        ];
        let ask = asks.choose(&mut random).unwrap();
        let after = site.app.now().trunc_subsecs(0)
            + TimeDelta::minutes(*[0, random.random_range(0..4000)].choose(&mut random).unwrap());
        let query = with(ask.clone(), json!({"hours": f64::from(random.random_range(1..60)) / 4.0, "after": after}));
        let slot = Reply::to(site.student.call(
            reqwest::Method::GET,
            &format!("/clusters/main/earliest?{}", serde_urlencoded::to_string(query).unwrap()),
        ))
        .await
        .ok();
        let id = site
            .student
            .file(with(
                with(reservation(1), json!({"nodes": null, "partition": null})),
                with(ask.clone(), slot.clone()),
            ))
            .await;
        let promised: Vec<Name> =
            serde_json::from_value(site.admin.approve(id).await.ok()["grant"]["nodes"].clone()).unwrap();
        applied(&site, id, |_| true).await;

        let (name, slot) = (format!("berth-{id}"), serde_json::from_value::<Window>(slot).unwrap());
        assert_eq!(
            (shown(&slurm, &name, "Nodes"), shown(&slurm, &name, "EndTime")),
            (hostlist::compress(&promised), slot.ends_at.timestamp().to_string())
        );
        let timeline = site.admin.get(&format!("/requests/{id}/timeline")).await.body;
        assert!(!timeline.contains("could not"), "{timeline}");
        waited += u32::from(slot.starts_at > after + TimeDelta::minutes(1));
    }
    assert!(waited > 50, "only {waited} had to wait for anything");
}

async fn lost_nodes_and_maintenance(slurm: Slurm) {
    let site = slurm.lab().await;
    let cpu =
        |nodes| with(with(reservation(nodes), in_hours(&site, 0, 4)), json!({"partition": "cpu", "starts_at": null}));
    let id = grant(&site, cpu(4)).await;
    grant(&site, cpu(3)).await;
    let job = slurm.submit("carol", "--reservation=berth-1 -w cpu01");
    slurm.await_job(&job, "RUNNING").await;

    slurm.run("scontrol update NodeName=cpu02 State=DOWN Reason=fan");
    look_again(&site).await;
    applied(&site, id, |grant| grant["nodes"][3] == "cpu08").await;
    assert_eq!(shown(&slurm, "berth-1", "Nodes"), "cpu[01,03-04,08]");
    slurm.await_job(&slurm.submit("carol", "--reservation=berth-1 -w cpu08"), "RUNNING").await;
    site.take_mail().await;
    slurm.run("scontrol update NodeName=cpu03 State=DOWN Reason=fan");
    look_again(&site).await;
    applied(&site, id, |grant| grant["degraded"] == true).await;
    eventually("the holder is told", async || site.take_mail().await == ["carol: Short of nodes"]).await;
    assert_eq!(slurm.job(&job), "RUNNING None");

    let hit = grant(&site, with(reservation(4), in_hours(&site, 24, 2))).await;
    site.admin.post("/maintenance", with(in_hours(&site, 1, 24), json!({"reason": "Power"}))).await.ok();
    eventually_at(&site.admin, "/maintenance/1", |window| window["sync"] == "applied").await;
    assert!(shown(&slurm, "berth-maintenance-1", "Flags").contains("MAINT"));
    let offer = site.student.get(&format!("/requests/{hit}/occurrences")).await.ok()["items"][0]["offer"].clone();
    let offer = with(offer, json!({"applies_at_once": null, "revision": 1}));
    assert_eq!(site.student.patch(&format!("/requests/{hit}"), offer).await.ok()["state"], "approved");
    applied(&site, hit, |grant| grant["degraded"] == false).await;
    assert_eq!(shown(&slurm, "berth-3", "StartTime"), shown(&slurm, "berth-maintenance-1", "EndTime"));

    site.admin.patch("/maintenance/1", with(in_hours(&site, 2, 24), json!({"node_names": "cpu01,gpu01"}))).await.ok();
    eventually_at(&site.admin, "/maintenance/1", |window| window["sync"] == "applied").await;
    assert_eq!(shown(&slurm, "berth-maintenance-1", "Nodes"), "cpu01,gpu01");
    site.admin.delete("/maintenance/1").await.ok();
    eventually("it is gone", async || !slurm.run("scontrol show reservation").contains("maintenance")).await;
    eventually("Berth has read that back", async || site.differences().await.is_empty()).await;
    assert_eq!(slurm.job(&job), "RUNNING None");
}

#[tokio::test]
#[ignore = "needs Slurm"]
async fn someone_is_taken_off_while_part_of_their_array_runs() {
    let slurm = Slurm::start();
    let site = slurm.lab().await;
    let shared = json!({"partition": "cpu", "users": ["carol", "dave"]});
    let id = grant(&site, with(with(reservation(1), in_hours(&site, 0, 2)), shared)).await;
    let array = slurm.submit("dave", "--reservation=berth-1 -c 40 --array=1,3,5,8-9%1");
    slurm.await_job(&format!("{array}_1"), "RUNNING").await;
    site.student.patch(&format!("/requests/{id}"), json!({"revision": 1, "users": ["carol"]})).await.ok();
    applied(&site, id, |_| true).await;
    assert_eq!(shown(&slurm, "berth-1", "Users"), "carol");
    assert_eq!(slurm.run("squeue -h -S T -o '%T %v'"), "PENDING (null)\nRUNNING berth-1");
}

async fn a_series_is_used_and_given_back(slurm: Slurm) {
    let site = slurm.lab().await;
    let daily = json!({"partition": "cpu", "repeat": "FREQ=DAILY;COUNT=3", "users": ["carol", "dave"]});
    let id = grant(&site, with(with(reservation(3), in_hours(&site, 0, 2)), daily)).await;
    let path = format!("/requests/{id}/occurrences");
    let all = site.student.get(&path).await.ok()["items"].clone();
    let [first, second, third] = [0, 1, 2].map(|at| all[at]["scheduler_name"].as_str().unwrap());
    let job = slurm.submit("carol", &format!("--reservation={first} -w cpu02 --exclusive -t 60"));
    slurm.await_job(&job, "RUNNING").await;
    look_again(&site).await;
    eventually_at(&site.student, &path, |all| {
        all["items"][0]["busy_nodes"] == json!(["cpu02"]) && all["items"][0]["used"]["percent"].as_f64() > Some(5.0)
    })
    .await;

    site.student.act(id, "give-back", json!({"unused": "nodes"})).await.ok();
    applied(&site, id, |_| true).await;
    assert_eq!([first, second].map(|name| shown(&slurm, name, "Nodes")), ["cpu02", "cpu[01-03]"]);
    slurm.await_job(&slurm.submit("erin", "-w cpu01 -t 30"), "RUNNING").await;

    let day = |at: usize| all[at]["day"].as_str().unwrap();
    site.student.act(id, &format!("occurrences/{}/skip", day(1)), json!({"revision": 1})).await.ok();
    let moved = in_hours(&site, 60, 1);
    site.student
        .act(id, &format!("occurrences/{}/move", day(2)), with(moved.clone(), json!({"revision": 2})))
        .await
        .ok();
    site.approve(id).await;
    let used = site.student.get(&path).await.ok()["items"][0]["used"]["hours"]["core_hours"].as_f64();
    site.student.act(id, "give-back", json!({"unused": "time"})).await.ok();
    applied(&site, id, |_| true).await;
    let start = serde_json::from_value::<Window>(moved).unwrap().starts_at.timestamp();
    assert_eq!(slurm.run("scontrol -o show reservation | cut -d' ' -f1"), format!("ReservationName={third}"));
    assert_eq!((shown(&slurm, third, "StartTime"), &*slurm.job(&job)), (start.to_string(), "RUNNING None"));
    eventually_at(&site.student, &path, |all| {
        let ended = &all["items"][0];
        ended["used"]["until"] == ended["ends_at"] && ended["used"]["hours"]["core_hours"].as_f64() >= used
    })
    .await;
}
