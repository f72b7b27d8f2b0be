//! Choosing nodes and finding slots. Pure.

use chrono::{Datelike, TimeDelta, TimeZone, Weekday};
use chrono_tz::Tz;
use itertools::Itertools;

use crate::scheduler::Repeat;
use crate::values::{Amounts, Name, Resource, Time, Window};

/// What a node is to the reservation that is being planned for.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Claim {
    /// One of its jobs runs there.
    InUse,
    Held,
    None,
}

pub struct PlannedNode {
    pub name: Name,
    pub claim: Claim,
    pub hardware: Amounts,
    pub taken: Vec<Window>,
}

/// The usable nodes of one partition, with everything that holds them.
pub struct NodePlan {
    /// Sorted by name.
    pub nodes: Vec<PlannedNode>,
    /// Nothing is known of repeating reservations past this.
    pub horizon: Time,
}

impl NodePlan {
    pub fn take(&mut self, nodes: &[Name], windows: &[Window]) {
        for name in nodes {
            if let Ok(index) = self.nodes.binary_search_by(|node| node.name.cmp(name)) {
                self.nodes[index].taken.extend(windows);
            }
        }
    }

    pub fn prefer(&mut self, held: &[Name]) {
        self.nodes
            .iter_mut()
            .filter(|node| held.contains(&node.name))
            .for_each(|node| node.claim = node.claim.min(Claim::Held));
    }

    pub fn free(&self, window: Window) -> impl Iterator<Item = &PlannedNode> {
        self.nodes.iter().filter(move |node| !node.taken.iter().any(|taken| taken.overlaps(&window)))
    }

    /// Nodes that are all alike if that is possible, and of the commonest kind, which leaves rare hardware free.
    /// A reservation keeps the nodes that it has where it can, and never swaps one on which its jobs run.
    pub fn pick(&self, count: u64, window: Window) -> Option<Vec<Name>> {
        let count = usize::try_from(count).ok()?;
        let kinds = self.free(window).sorted_by_key(|node| &node.hardware).chunk_by(|node| &node.hardware);
        let kinds = kinds.into_iter().map(|(_, nodes)| nodes.collect_vec());
        let by_plenty = kinds.sorted_by_key(|nodes| (std::cmp::Reverse(nodes.len()), nodes[0].name.clone()));
        // Where some of them are lost anyway, nodes that are alike matter more than the rest.
        let is_held = |node: &&PlannedNode| node.claim != Claim::None;
        let is_whole = self.free(window).filter(is_held).count() == self.nodes.iter().filter(is_held).count();
        let rank = |node: &&PlannedNode| if is_whole || node.claim == Claim::InUse { node.claim } else { Claim::None };
        let picked = by_plenty.flatten().sorted_by_key(rank).take(count).collect_vec();
        let in_use = |node: &&PlannedNode| node.claim == Claim::InUse;
        let keeps_its_jobs =
            picked.iter().copied().filter(in_use).count() == self.nodes.iter().filter(in_use).count().min(count);
        (picked.len() == count && keeps_its_jobs)
            .then(|| picked.iter().map(|node| node.name.clone()).sorted().collect())
    }

    /// What these nodes hold together. GPU types are left out: a limit on one stops no untyped job.
    pub fn hardware(&self, names: &[Name]) -> Amounts {
        let mut total = Amounts::default();
        self.nodes.iter().filter(|node| names.contains(&node.name)).for_each(|node| total.add(&node.hardware));
        total.0.retain(|resource, _| !matches!(resource, Resource::GpuType(_)));
        total
    }

    /// The first window as long as `wanted`, and no earlier, with `count` nodes free throughout.
    pub fn earliest(&self, count: u64, wanted: Window) -> Option<Window> {
        let spare = self.nodes.len().checked_sub(usize::try_from(count).ok()?)?;
        let length = wanted.length();
        // A hold rules out every start in the open interval (its start - length, its end).
        let mut events = Vec::new();
        for node in &self.nodes {
            let ruled_out = node.taken.iter().map(|taken| (taken.starts_at - length, taken.ends_at)).sorted();
            let merged = ruled_out.coalesce(|a, b| if b.0 < a.1 { Ok((a.0, a.1.max(b.1))) } else { Err((a, b)) });
            events.extend(merged.flat_map(|(from, to)| [(from, 1), (to, -1)]));
        }
        events.push((wanted.starts_at, 0));
        events.sort_unstable();
        // At one instant, releases sort first and new holds last, so the count in between is exact.
        let mut ruled_out = 0_isize;
        let (starts_at, _) = events.into_iter().find(|(time, change)| {
            ruled_out += change;
            *change <= 0 && *time >= wanted.starts_at && ruled_out <= spare as isize
        })?;
        Some(Window { starts_at, ends_at: starts_at + length }).filter(|slot| slot.ends_at <= self.horizon)
    }
}

/// Every occurrence of a repeating reservation up to `horizon`. Days keep their local time across clock changes.
pub fn occurrences(first: Window, repeat: Option<Repeat>, zone: Tz, horizon: Time) -> Vec<Window> {
    let Some(repeat) = repeat else { return vec![first] };
    let local = first.starts_at.with_timezone(&zone).naive_local();
    let start = |n: i64| {
        if repeat == Repeat::Hourly {
            return Some(first.starts_at + TimeDelta::hours(n));
        }
        let day = local + TimeDelta::days(n);
        let weekend = matches!(day.weekday(), Weekday::Sat | Weekday::Sun);
        let occurs = match repeat {
            Repeat::Weekly => n % 7 == 0,
            Repeat::Weekdays => !weekend,
            Repeat::Weekends => weekend,
            Repeat::Daily | Repeat::Hourly => true,
        };
        let in_zone =
            [day, day + TimeDelta::hours(1)].into_iter().find_map(|time| zone.from_local_datetime(&time).earliest());
        in_zone.filter(|_| occurs).map(|time| time.to_utc())
    };
    let later = (1..).filter_map(start).take_while(|start| *start < horizon);
    [first]
        .into_iter()
        .chain(later.map(|starts_at| Window { starts_at, ends_at: starts_at + first.length() }))
        .collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn hours(from: i64, length: i64) -> Window {
        let starts_at = Time::UNIX_EPOCH + TimeDelta::hours(from);
        Window { starts_at, ends_at: starts_at + TimeDelta::hours(length) }
    }

    fn plan(holds: &[Vec<(i64, i64)>]) -> NodePlan {
        let node = |(index, holds): (usize, &Vec<(i64, i64)>)| PlannedNode {
            name: Name::parse(&format!("n{index}")).unwrap(),
            claim: Claim::None,
            hardware: Amounts::default(),
            taken: holds.iter().map(|(from, length)| hours(*from, *length)).collect(),
        };
        NodePlan { nodes: holds.iter().enumerate().map(node).collect(), horizon: hours(0, 1000).ends_at }
    }

    #[test]
    fn back_to_back_is_free() {
        let plan = plan(&[vec![(0, 2), (4, 2)]]);
        assert!(plan.pick(1, hours(2, 2)).is_some());
        assert!(plan.pick(1, hours(2, 3)).is_none());
    }

    #[test]
    fn nodes_of_one_kind_are_preferred() {
        let mut plan = plan(&[vec![], vec![], vec![]]);
        plan.nodes[0].hardware = Amounts::from_iter([(Resource::Gpus, 4)]);
        assert_eq!(plan.pick(2, hours(0, 1)).unwrap().iter().join(" "), "n1 n2");
        assert_eq!(plan.pick(3, hours(0, 1)).unwrap().len(), 3);
    }

    #[test]
    fn a_weekly_reservation_keeps_its_local_time() {
        let starts_at: Time = "2027-03-22T08:00:00Z".parse().unwrap();
        let first = Window { starts_at, ends_at: starts_at + TimeDelta::hours(1) };
        let all = occurrences(first, Some(Repeat::Weekly), Tz::Europe__Berlin, starts_at + TimeDelta::days(8));
        assert_eq!(
            all.iter().map(|window| window.starts_at.to_rfc3339()).join(" "),
            "2027-03-22T08:00:00+00:00 2027-03-29T07:00:00+00:00"
        );
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn the_earliest_slot_equals_brute_force(
            holds in prop::collection::vec(prop::collection::vec((0..40_i64, 1..8_i64), 0..6), 1..6),
            count in 1..7_u64, after in 0..30_i64, length in 1..6_i64,
        ) {
            let plan = plan(&holds);
            let brute = (after..60).map(|start| hours(start, length)).find(|slot| plan.pick(count, *slot).is_some());
            prop_assert_eq!(plan.earliest(count, hours(after, length)), brute);
        }
    }
}
