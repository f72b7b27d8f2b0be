//! A lock that its holder has to keep renewing, so that a frozen or cut-off process loses it, and knows that it has.

use std::sync::Mutex;
use std::time::{Duration, Instant};

/// PostgreSQL ends a holder's session after 6 s of silence. The holder gives up a little sooner.
pub(super) const END_SILENT_SESSION: &str = "SET idle_session_timeout = '6s'";
const LENGTH: Duration = Duration::from_secs(5);
pub(super) const RENEWAL: Duration = Duration::from_secs(1);

/// When the last renewal that worked was sent.
pub struct Lease(Mutex<Instant>);

impl Lease {
    pub(super) fn since(start: Instant) -> Self {
        Self(Mutex::new(start))
    }

    pub(super) fn renew(&self, asked_at: Instant) {
        *self.0.lock().unwrap_or_else(std::sync::PoisonError::into_inner) = asked_at;
    }

    pub(super) fn age(&self) -> Duration {
        self.0.lock().unwrap_or_else(std::sync::PoisonError::into_inner).elapsed()
    }

    pub(super) fn left(&self) -> Duration {
        LENGTH.saturating_sub(self.age())
    }

    /// Runs `work`, but not one step further once the lease has run out.
    pub async fn guard<T>(&self, work: impl Future<Output = anyhow::Result<T>>) -> anyhow::Result<T> {
        let mut work = std::pin::pin!(work);
        std::future::poll_fn(|context| match self.left().is_zero() {
            true => std::task::Poll::Ready(Err(anyhow::anyhow!("lost the lock"))),
            false => work.as_mut().poll(context),
        })
        .await
    }
}
