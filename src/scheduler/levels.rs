//! The points that each level of a boost gives.

use itertools::Itertools;

use super::Facts;
use crate::config::{ClusterSettings, MAX_BOOST_POINTS};
use crate::values::Name;

#[derive(Clone, Debug, serde::Serialize)]
pub struct Level {
    pub name: Name,
    pub points: u64,
}

/// The site's levels, lowest first. By default `high` passes ordinary jobs, and `urgent` passes `high` ones too.
pub fn levels(settings: &ClusterSettings, facts: Option<&Facts>) -> Vec<Level> {
    if !settings.boost_levels.is_empty() {
        let levels = settings
            .boost_levels
            .iter()
            .map(|(name, points)| Level { name: name.clone(), points: points.get().into() });
        return levels.sorted_by_key(|level| level.points).collect();
    }
    let (ordinary, all) = facts.map_or((0, 0), |facts| {
        let all = facts.weights.sum() as u64 + 1000;
        (all - facts.weights.queue as u64, all)
    });
    let level = |(name, points): (&str, u64)| {
        Some(Level { name: Name::parse(name).ok()?, points: points.min(MAX_BOOST_POINTS.into()) })
    };
    [("high", ordinary), ("urgent", ordinary + all)].into_iter().filter_map(level).collect()
}
