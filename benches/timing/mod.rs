//! Timing calls one at a time.

use std::time::{Duration, Instant};

use crate::support::Reply;

/// The median and the worst, in ms. `round` gives the time of the part that counts.
pub async fn measure(rounds: u64, mut round: impl AsyncFnMut(u64) -> Duration) -> String {
    let mut times = Vec::new();
    for number in 0..rounds {
        times.push(round(number * 7919).await);
    }
    times.sort();
    [times[times.len() / 2], times[times.len() - 1]]
        .map(|time| format!("{:.1}", time.as_secs_f64() * 1000.0))
        .join(" | ")
}

pub async fn timed(call: impl Future<Output = Reply>) -> Duration {
    let (began, reply) = (Instant::now(), call.await);
    assert!(matches!(reply.status, 200 | 201) || reply.body.contains("alternatives"), "{}", reply.body);
    began.elapsed()
}
