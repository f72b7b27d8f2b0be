//! Random sequences of events, with Berth held to `rules` after each one.
//!
//! `BERTH_TEST_SEQUENCES=10000` runs more of them, and `BERTH_TEST_SEED` names the first.

mod checks;
mod events;
mod rules;
mod world;

use std::collections::BTreeMap;
use std::sync::Mutex;

use itertools::Itertools;
use world::World;

use crate::support::{database, setting};

/// So many follow each other on one site, as it must be as good as new after each.
const PER_SITE: usize = 25;
const EVENTS: usize = 18;

#[test]
fn the_scheduler_follows_the_rules_whatever_happens() {
    let (first, count) = (setting("BERTH_TEST_SEED", 0), setting("BERTH_TEST_SEQUENCES", 50));
    let seeds = (first..first + count).collect_vec();
    let (sites, tally) = (Mutex::new(seeds.chunks(PER_SITE)), Mutex::new(BTreeMap::<&str, u64>::new()));
    let next = || sites.lock().unwrap().next();
    let work = async |seeds: &[u64]| {
        let mut world = World::new().await;
        for seed in seeds {
            world.begin(*seed);
            for _ in 0..EVENTS {
                world.event().await;
                world.pass().await;
            }
            world.wind_down().await;
        }
        world.happened.iter().for_each(|what| *tally.lock().unwrap().entry(what).or_default() += 1);
        database::discard(&world.site.app.db).await;
    };
    std::thread::scope(|scope| {
        for _ in 0..std::thread::available_parallelism().unwrap().get() {
            scope.spawn(|| {
                while let Some(seeds) = next() {
                    tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(work(seeds));
                }
            });
        }
    });
    let tally = tally.into_inner().unwrap();
    println!("{count} sequences: {tally:?}");
    for what in
        ["granted", "amended", "ended early", "expired", "left", "hand edit", "late write", "crash", "objection"]
    {
        assert!(count < 50 || tally.contains_key(what), "no sequence had this: {what}");
    }
}
