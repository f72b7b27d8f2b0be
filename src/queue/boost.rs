//! What a boost would do to the jobs that it covers. Pure.

use itertools::Itertools;

use crate::jobs::Standing;
use crate::jobs::ranking::{boosted, order};
use crate::scheduler::Job;
use crate::scheduler::Level;
use crate::values::text::{count, grouped};

pub struct Move<'a> {
    pub job: &'a Job,
    line: &'a str,
    pub before: u64,
    pub after: u64,
    /// Jobs that the boost does not cover.
    passed: u64,
    is_next: bool,
}

/// The covered jobs move together, so each one's place alone is corrected for the others. The best placed comes first.
pub fn moves<'a>(covered: &[&'a (Job, Standing)], levels: &[Level], level: usize) -> Vec<Move<'a>> {
    let ranked = covered.iter().filter_map(|(job, standing)| {
        let rank = standing.rank.as_ref()?;
        Some((job, rank, *rank.boosted.get(level)?, boosted(job, standing.factors.as_ref(), levels[level].points)))
    });
    let mut moves = Vec::new();
    for (line, jobs) in ranked.into_group_map_by(|(_, rank, ..)| &*rank.line) {
        let old = jobs.iter().map(|(job, ..)| order(job)).sorted().collect_vec();
        for (ahead, (job, rank, alone, new)) in (0..).zip(jobs.iter().sorted_by_key(|(.., new)| *new)) {
            let others_ahead = |place: u64, at| (place - 1).saturating_sub(old.partition_point(|own| *own < at) as u64);
            let (before, after) = (others_ahead(rank.place, order(job)), others_ahead(*alone, *new));
            moves.push(Move {
                job,
                line,
                before: rank.place,
                after: after + ahead + 1,
                passed: before.saturating_sub(after),
                is_next: rank.is_next,
            });
        }
    }
    moves.sort_by_key(|one| (one.after, one.job.id));
    moves
}

impl Move<'_> {
    pub fn helps(&self) -> bool {
        self.passed > 0 && !self.is_next && self.job.wait.is_for_its_turn()
    }

    pub fn words(&self) -> String {
        let (before, after, line) = (grouped(self.before), grouped(self.after), self.line);
        match self.passed {
            0 => format!("Rank {before} in {line} now, and {after} after: it passes no job"),
            passed => format!("Rank {before} in {line} now, and {after} after: it passes {}", count(passed, "job")),
        }
    }
}

#[cfg(test)]
mod tests {
    use rand::rngs::StdRng;
    use rand::{RngExt, SeedableRng};

    use super::*;
    use crate::jobs::ranking::Lines;
    use crate::values::{Amounts, JobId, Name};

    #[test]
    fn the_preview_is_the_order_after_the_boost() {
        let (mut random, levels) = (StdRng::seed_from_u64(5), [Level { name: Name::root(), points: 6 }]);
        for _ in 0..300 {
            let job = |id| Job {
                priority: random.random_range(2..20),
                ..Job::waiting(JobId(id), "a", "b", Amounts::default())
            };
            let jobs = (0..30).map(job).sorted_by_key(order).collect_vec();
            let lines = Lines::of(&jobs.iter().collect_vec());
            let is_covered = |job: &Job| job.id.0 % 3 == 0;
            let covered = jobs
                .iter()
                .filter(|job| is_covered(job))
                .map(|job| (job.clone(), Standing { factors: None, rank: lines.rank(job, None, &levels) }))
                .collect_vec();
            let after =
                jobs.iter().sorted_by_key(|job| boosted(job, None, if is_covered(job) { 6 } else { 0 })).collect_vec();
            let moves = moves(&covered.iter().collect_vec(), &levels, 0);
            assert_eq!(moves.len(), 10);
            for one in moves {
                assert_eq!((after[one.after as usize - 1].id, one.passed), (one.job.id, one.before - one.after));
            }
        }
    }
}
