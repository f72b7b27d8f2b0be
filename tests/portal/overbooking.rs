//! Seeded sequences of operations, some of them at the same moment. After each, no node is promised twice.

use std::collections::BTreeMap;

use berth::values::{Name, Time, Window};
use chrono::{SubsecRound, TimeDelta};
use itertools::Itertools;
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};

use crate::support::*;

const STEPS: usize = 60;

struct Play {
    site: Site,
    random: StdRng,
    requests: Vec<i64>,
    /// How often each operation has gone through, and been refused for a clash.
    tally: BTreeMap<&'static str, [u32; 2]>,
}

impl Play {
    fn window(&mut self) -> Value {
        let starts_at = self.site.app.now().trunc_subsecs(0) + TimeDelta::hours(self.random.random_range(1..40));
        json!(Window { starts_at, ends_at: starts_at + TimeDelta::hours(self.random.random_range(1..14)) })
    }

    fn reservation(&mut self) -> Value {
        let nodes = [
            json!({"nodes": self.random.random_range(1..4)}),
            json!({"nodes": null, "gpus": self.random.random_range(1..9), "node_type": "pro_6000"}),
            json!({"nodes": null, "node_names": format!("gpu0{}", self.random.random_range(1..5))}),
            json!({"repeat": "FREQ=DAILY;COUNT=3"}),
            json!({"nodes": null, "partition": null, "whole_cluster": true}),
        ];
        with(with(reservation(1), nodes.choose(&mut self.random).unwrap().clone()), self.window())
    }

    fn count(&mut self, operation: &'static str, reply: &Reply) {
        assert!(matches!(reply.status, 200..300 | 404 | 409 | 422), "{operation}: {}", reply.body);
        let tally = self.tally.entry(operation).or_default();
        tally[0] += u32::from(reply.status < 300);
        tally[1] += u32::from(reply.body.contains("alternatives"));
    }

    async fn step(&mut self) {
        let [id, other] = [(); 2]
            .map(|()| self.requests.iter().rev().take(6).collect_vec().choose(&mut self.random).map_or(0, |id| **id));
        let (path, window, fresh) = (format!("/requests/{id}"), self.window(), self.reservation());
        let (student, admin, second) =
            (self.site.student.clone(), self.site.admin.clone(), self.site.other_admin.clone());
        let known = student.get(&path).await;
        let revision =
            json!({"revision": serde_json::from_str::<Value>(&known.body).unwrap()["revision"].as_i64().unwrap_or(1)});
        let (operation, reply) = match self.random.random_range(if id == 0 { 0..1 } else { 0..16 }) {
            0..=3 => ("file", student.post("/requests", fresh).await),
            4..=7 => {
                let (one, two) = tokio::join!(admin.approve(id), second.approve(other));
                self.count("approve", &two);
                ("approve", one)
            }
            8 => ("move", student.patch(&path, with(revision, window)).await),
            9 => {
                ("resize", student.patch(&path, with(revision, json!({"nodes": self.random.random_range(1..5)}))).await)
            }
            10 => {
                let days = student.get(&format!("{path}/occurrences")).await.ok();
                let day = days["items"][self.random.random_range(0..3)]["day"].as_str().unwrap_or("2027-01-01");
                let (verb, body) = [("skip", json!({})), ("restore", json!({})), ("move", window)]
                    .choose(&mut self.random)
                    .unwrap()
                    .clone();
                ("occurrence", student.act(id, &format!("occurrences/{day}/{verb}"), with(revision, body)).await)
            }
            11 if self.random.random() => ("end", student.act(id, "end", json!({})).await),
            11 => ("end", student.act(id, "give-back", json!({"unused": "time"})).await),
            12 => {
                let closed =
                    json!({"reason": "Repair", "node_names": format!("gpu0{}", self.random.random_range(1..5))});
                let (one, two) = tokio::join!(admin.post("/maintenance", with(window, closed)), second.approve(other));
                self.count("approve", &two);
                ("maintenance", one)
            }
            13 => {
                return self.site.cluster().nodes[self.random.random_range(8..12)].usable =
                    self.random.random_ratio(2, 3);
            }
            _ => {
                return self.site.app.clock.set(self.site.app.now() + TimeDelta::hours(self.random.random_range(1..6)));
            }
        };
        self.count(operation, &reply);
        self.requests.extend((operation == "file" && reply.status == 201).then(|| reply.ok()["id"].as_i64().unwrap()));
    }

    /// Goes by what people are told, not by the table that the database guards.
    async fn check(&self, context: &str) {
        let (mut promised, now): (Vec<(String, Window, Vec<Name>)>, Time) = (Vec::new(), self.site.app.now());
        let closed = self.site.admin.get("/maintenance").await.ok()["items"].as_array().unwrap().clone();
        for id in &self.requests {
            for one in
                self.site.admin.get(&format!("/requests/{id}/occurrences")).await.ok()["items"].as_array().unwrap()
            {
                let Some(name) = one["scheduler_name"].as_str() else { continue };
                let window = |of: &Value| serde_json::from_value::<Window>(of.clone()).unwrap();
                let nodes = |of: &Value| serde_json::from_value::<Vec<Name>>(of.clone()).unwrap();
                let Some(rest) = window(one).rest(now) else { continue };
                let during = closed
                    .iter()
                    .filter(|closed| window(closed).overlaps(&rest))
                    .flat_map(|closed| nodes(&closed["nodes"]));
                let unsaid = during
                    .filter(|node| nodes(&one["nodes"]).contains(node) && !nodes(&one["lost_nodes"]).contains(node));
                assert_eq!(unsaid.collect_vec(), [], "{context}: {name} is under maintenance and does not say so");
                promised.push((name.into(), rest, nodes(&one["nodes"])));
            }
        }
        for [a, b] in promised.iter().array_combinations() {
            assert!(!a.1.overlaps(&b.1) || a.2.iter().all(|node| !b.2.contains(node)), "{context}: {a:?} and {b:?}");
        }
        let cluster = self.site.cluster();
        let held = cluster.reservations.iter().filter(|one| !one.is_maintenance);
        let held = held.filter_map(|one| Some((one.name.clone(), one.window.rest(now)?, one.nodes.clone())));
        let by_name = |a: &(String, _, _), b: &(String, _, _)| a.0.cmp(&b.0);
        assert_eq!(
            held.sorted_by(by_name).collect_vec(),
            promised.into_iter().sorted_by(by_name).collect_vec(),
            "{context}"
        );
    }
}

/// `BERTH_TEST_SEEDS` plays more of them.
#[tokio::test]
async fn no_sequence_of_operations_overbooks() {
    let mut tally = BTreeMap::new();
    for seed in 0..std::env::var("BERTH_TEST_SEEDS").map_or(4, |seeds| seeds.parse().unwrap()) {
        let mut play =
            Play { site: Site::lab().await, random: StdRng::seed_from_u64(seed), requests: Vec::new(), tally };
        for step in 0..STEPS {
            play.step().await;
            // The scheduler sometimes lags behind several operations.
            if play.random.random() {
                play.site.settle().await;
                play.site.travel(&berth::values::time::exact(play.site.app.now() + TimeDelta::seconds(5))).await;
                play.check(&format!("seed {seed}, step {step}")).await;
            }
        }
        tally = play.tally;
    }
    assert!(tally.len() == 7 && tally.values().all(|[done, _]| *done > 0) && tally["approve"][1] > 0, "{tally:?}");
}
