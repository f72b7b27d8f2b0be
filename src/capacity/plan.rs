//! Choosing nodes and finding slots. Pure.

use std::borrow::Cow;
use std::cmp::Reverse;
use std::collections::BinaryHeap;

use chrono::TimeDelta;
use itertools::Itertools;

use crate::occupancy::{Cause, KnownNode, Occupancy};
use crate::values::{Name, NodeAsk, RequestId, Time, Window};

/// How far past the window asked for a slot is looked for. Also how long a job with no time limit holds its nodes.
pub(super) const LOOK_AHEAD: TimeDelta = TimeDelta::days(366);

struct Obstacle<'a> {
    cause: Cause,
    window: Window,
    nodes: Cow<'a, [usize]>,
}

/// The nodes in service that suit one request, with everything that holds them.
pub struct NodePlan<'a> {
    pub occupancy: &'a Occupancy,
    suits: Vec<bool>,
    /// By start.
    obstacles: Vec<Obstacle<'a>>,
    /// Nothing is known of repeating reservations past this.
    horizon: Time,
}

impl Occupancy {
    /// For finding room at or after `wanted`. What the request `except` holds counts as free.
    pub fn plan(&self, ask: &NodeAsk, wanted: Window, except: Option<RequestId>) -> NodePlan<'_> {
        let horizon = wanted.ends_at + LOOK_AHEAD;
        let mut obstacles = Vec::with_capacity(self.taken.len());
        for taken in &self.taken {
            if let Cause::Booking { request, .. } | Cause::Reservation(Some(request)) = taken.cause
                && Some(request) == except
            {
                continue;
            }
            let windows = taken.windows(self.zone, horizon).filter(|window| window.ends_at > wanted.starts_at);
            obstacles.extend(windows.map(|window| Obstacle {
                cause: taken.cause,
                window,
                nodes: Cow::Borrowed(&taken.nodes),
            }));
        }
        obstacles.sort_by_key(|obstacle| obstacle.window.starts_at);
        let suits = self.nodes.iter().map(|node| node.usable && node.suits(ask)).collect();
        NodePlan { occupancy: self, suits, obstacles, horizon }
    }
}

impl<'a> NodePlan<'a> {
    /// Counts nodes as taken that are only about to be.
    pub fn take(&mut self, nodes: &[Name], window: Window) {
        let at = self.obstacles.partition_point(|obstacle| obstacle.window.starts_at <= window.starts_at);
        let nodes = Cow::Owned(self.occupancy.places(nodes));
        self.obstacles.insert(at, Obstacle { cause: Cause::Reservation(None), window, nodes });
    }

    pub fn nodes(&self) -> impl Iterator<Item = &'a KnownNode> {
        self.occupancy.nodes.iter().zip(&self.suits).filter(|(_, suits)| **suits).map(|(node, _)| node)
    }

    /// For each node, whether a cause that `counts` holds it at some time in `window`.
    fn held(&self, window: Window, booking: Option<&str>, counts: impl Fn(Cause) -> bool) -> Vec<bool> {
        let mut held = vec![false; self.suits.len()];
        let begun = self.obstacles.iter().take_while(|obstacle| obstacle.window.starts_at < window.ends_at);
        for obstacle in begun.filter(|obstacle| obstacle.window.ends_at > window.starts_at && counts(obstacle.cause)) {
            let is_own = |place: usize| {
                obstacle.cause == Cause::Jobs
                    && booking.is_some_and(|name| self.occupancy.nodes[place].runs_jobs_of(name))
            };
            obstacle.nodes.iter().filter(|place| !is_own(**place)).for_each(|place| held[*place] = true);
        }
        held
    }

    /// The jobs inside `booking` are not in its way.
    pub fn free(&self, window: Window, booking: Option<&str>) -> Vec<&'a KnownNode> {
        self.free_of(window, booking, |_| true)
    }

    /// The same, if only some causes counted.
    pub fn free_of(&self, window: Window, booking: Option<&str>, counts: impl Fn(Cause) -> bool) -> Vec<&'a KnownNode> {
        let (held, nodes) = (self.held(window, booking, counts), &self.occupancy.nodes);
        (0..nodes.len()).filter(|place| self.suits[*place] && !held[*place]).map(|place| &nodes[place]).collect()
    }

    /// The first that takes any of these nodes.
    pub fn maintenance_in(&self, window: Window) -> Option<Window> {
        let closed =
            self.obstacles.iter().filter(|one| one.cause == Cause::Maintenance && one.window.overlaps(&window));
        closed.filter(|one| one.nodes.iter().any(|place| self.suits[*place])).map(|one| one.window).next()
    }

    /// Whether another reservation or a job has one of these nodes, so that the scheduler would refuse them.
    pub fn is_blocked(&self, nodes: &[Name], window: Window, booking: &str) -> bool {
        let held = self.held(window, Some(booking), |cause| cause != Cause::Maintenance);
        self.occupancy.places(nodes).into_iter().any(|place| held[place])
    }

    /// Nodes that are all alike if that is possible, and of the commonest type, which leaves rare hardware free.
    /// A booking keeps the nodes that it has `held` (sorted) where it can, and never swaps one on which its jobs run.
    pub fn pick(&self, count: u64, window: Window, booking: Option<&str>, held: &[Name]) -> Option<Vec<Name>> {
        let (count, free) = (usize::try_from(count).ok()?, self.free(window, booking));
        let is_in_use = |node: &KnownNode| booking.is_some_and(|name| node.runs_jobs_of(name));
        let is_held = |node: &KnownNode| held.binary_search(&node.name).is_ok();
        // Where some of them are lost anyway, nodes that are alike matter more than the rest.
        let is_whole =
            free.iter().filter(|node| is_held(node)).count() == self.nodes().filter(|node| is_held(node)).count();
        let types = free.into_iter().into_group_map_by(|node| &node.type_name).into_values();
        let by_plenty = types.sorted_by_key(|nodes| (Reverse(nodes.len()), &nodes[0].name)).flatten();
        let picked = by_plenty
            .sorted_by_cached_key(|node| (!is_in_use(node), !(is_whole && is_held(node))))
            .take(count)
            .collect_vec();

        let in_use = self.nodes().filter(|node| is_in_use(node)).count().min(count);
        (picked.len() == count && picked.iter().filter(|node| is_in_use(node)).count() == in_use)
            .then(|| picked.iter().map(|node| node.name.clone()).sorted().collect())
    }

    pub fn slots(&self, count: u64, length: TimeDelta) -> Slots<'_> {
        Slots {
            plan: self,
            spare: self.nodes().count() as i64 - count as i64,
            length,
            entered: 0,
            ends: BinaryHeap::new(),
            depths: vec![0; self.suits.len()],
        }
    }
}

/// A window that slides forward, and counts the nodes that something inside it holds.
pub struct Slots<'a> {
    plan: &'a NodePlan<'a>,
    /// How many more nodes are free than are needed.
    spare: i64,
    length: TimeDelta,
    /// How many obstacles the window has reached, and the ends of those that it has not left.
    entered: usize,
    ends: BinaryHeap<Reverse<(Time, usize)>>,
    /// How many of those hold each node.
    depths: Vec<u32>,
}

impl Slots<'_> {
    /// The first window that starts at `after` or later with enough nodes free throughout. It never goes back.
    pub fn first_from(&mut self, mut after: Time) -> Option<Window> {
        let NodePlan { obstacles, suits, horizon, .. } = self.plan;
        while after + self.length <= *horizon {
            let slot = Window { starts_at: after, ends_at: after + self.length };
            while let Some(next) = obstacles.get(self.entered).filter(|next| next.window.starts_at < slot.ends_at) {
                for place in next.nodes.iter().filter(|place| suits[**place]) {
                    self.spare -= i64::from(self.depths[*place] == 0);
                    self.depths[*place] += 1;
                }
                self.ends.push(Reverse((next.window.ends_at, self.entered)));
                self.entered += 1;
            }
            while let Some(Reverse((_, left))) = self.ends.peek().copied().filter(|Reverse((end, _))| *end <= after) {
                for place in obstacles[left].nodes.iter().filter(|place| suits[**place]) {
                    self.depths[*place] -= 1;
                    self.spare += i64::from(self.depths[*place] == 0);
                }
                self.ends.pop();
            }
            if self.spare >= 0 {
                return Some(slot);
            }
            after = self.ends.peek()?.0.0;
        }
        None
    }
}

#[cfg(test)]
mod tests {
    use chrono_tz::Tz;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::occupancy::Taken;
    use crate::values::Among;

    fn hours(from: i64, length: i64) -> Window {
        let starts_at = Time::UNIX_EPOCH + TimeDelta::hours(from);
        Window { starts_at, ends_at: starts_at + TimeDelta::hours(length) }
    }

    /// A node for each letter of `types`, with `-` for one that is down. A hold is its nodes, its start and its length.
    fn occupancy(types: &str, holds: &[(Vec<usize>, i64, i64)]) -> Occupancy {
        let node = |(place, letter): (usize, char)| KnownNode {
            name: Name::parse(&format!("n{place}")).unwrap(),
            partitions: vec![Name::root()],
            hardware: Default::default(),
            type_name: letter.into(),
            usable: letter != '-',
            reservable: true,
            busy_until: None,
            busy_in: None,
            jobs: Vec::new(),
        };
        let taken = |(nodes, from, length): &(Vec<usize>, i64, i64)| Taken {
            cause: Cause::Reservation(None),
            window: hours(*from, *length),
            repeat: None,
            nodes: nodes.clone(),
            booking: None,
        };
        Occupancy::new(types.chars().enumerate().map(node).collect(), Tz::UTC).with(holds.iter().map(taken).collect())
    }

    fn plan(occupancy: &Occupancy, among: Among) -> NodePlan<'_> {
        let ask = NodeAsk {
            partitions: vec![Name::root()],
            nodes: 1,
            among,
            users: vec![],
            raise_limits: false,
            series: None,
        };
        occupancy.plan(&ask, hours(0, 1), None)
    }

    #[test]
    fn back_to_back_is_free() {
        let occupancy = occupancy("a", &[(vec![0], 0, 2), (vec![0], 4, 2)]);
        assert!(plan(&occupancy, Among::Any).pick(1, hours(2, 2), None, &[]).is_some());
        assert!(plan(&occupancy, Among::Any).pick(1, hours(2, 3), None, &[]).is_none());
    }

    #[test]
    fn nodes_of_one_type_are_preferred() {
        let occupancy = occupancy("baa", &[]);
        let pick = |count| plan(&occupancy, Among::Any).pick(count, hours(0, 1), None, &[]).unwrap().iter().join(" ");
        assert_eq!([pick(2), pick(3)], ["n1 n2", "n0 n1 n2"]);
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 2000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]
        #[test]
        fn the_earliest_slot_equals_brute_force(
            types in "[aaab-]{6}",
            holds in prop::collection::vec((prop::collection::vec(0..6_usize, 1..4), 0..40_i64, 1..8_i64), 0..20),
            only_a: bool, count in 1..6_usize, length in 1..6_i64, afters in prop::collection::btree_set(0..45_i64, 1..4),
        ) {
            let occupancy = occupancy(&types, &holds);
            let plan = plan(&occupancy, if only_a { Among::Type("a".into()) } else { Among::Any });
            let is_free = |node: usize, start: i64| {
                let letter = types.as_bytes()[node];
                let is_held = |hour| holds.iter().any(|(nodes, from, length)| nodes.contains(&node) && (*from..from + length).contains(&hour));
                (letter == b'a' || letter == b'b' && !only_a) && !(start..start + length).any(is_held)
            };
            let (mut slots, mut reached) = (plan.slots(count as u64, TimeDelta::hours(length)), 0);
            for after in afters {
                let after = after.max(reached);
                let brute = (after..60).find(|start| (0..6).filter(|node| is_free(*node, *start)).count() >= count);
                prop_assert_eq!(slots.first_from(hours(after, 0).starts_at), brute.map(|start| hours(start, length)));
                let Some(start) = brute else { break };
                let picked = plan.pick(count as u64, hours(start, length), None, &[]).unwrap();
                prop_assert!(picked.len() == count && picked.iter().all(|name| is_free(name[1..].parse().unwrap(), start)));
                reached = start;
            }
        }
    }
}
