//! How many nodes are reserved, over time. Pure.

use itertools::Itertools;

use crate::values::{Time, Window};

/// Each moment at which the number changes, and the number from then on.
pub struct Profile(Vec<(Time, i64)>);

impl FromIterator<(Window, usize)> for Profile {
    fn from_iter<I: IntoIterator<Item = (Window, usize)>>(holds: I) -> Self {
        let changes = holds
            .into_iter()
            .flat_map(|(window, nodes)| [(window.starts_at, nodes as i64), (window.ends_at, -(nodes as i64))]);
        let changes =
            changes.sorted_unstable().coalesce(|a, b| if a.0 == b.0 { Ok((a.0, a.1 + b.1)) } else { Err((a, b)) });
        Self(changes.scan(0, |held, (time, change)| Some((time, (*held += change, *held).1))).collect())
    }
}

impl Profile {
    pub fn peak(&self, window: Window) -> u64 {
        let first = self.0.partition_point(|(time, _)| *time <= window.starts_at).saturating_sub(1);
        let within = self.0[first..].iter().take_while(|(time, _)| *time < window.ends_at);
        within.map(|(_, held)| *held as u64).max().unwrap_or(0)
    }

    pub fn next_change(&self, after: Time) -> Option<Time> {
        self.0.get(self.0.partition_point(|(time, _)| *time <= after)).map(|(time, _)| *time)
    }
}
