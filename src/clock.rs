//! The only source of the time, so that tests and the demo can move it.

use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};
use std::time::Duration;

use chrono::{TimeDelta, Utc};

use crate::values::Time;

/// The system's time plus an offset that all clones share.
#[derive(Clone, Debug, Default)]
pub struct Clock {
    offset_ms: Arc<AtomicI64>,
}

impl Clock {
    #[expect(clippy::disallowed_methods, reason = "this is the clock")]
    pub fn now(&self) -> Time {
        Utc::now() + TimeDelta::milliseconds(self.offset_ms.load(Ordering::Relaxed))
    }

    /// Jumps to `time` and keeps running from there.
    pub fn set(&self, time: Time) {
        self.offset_ms.fetch_add((time - self.now()).num_milliseconds() + 1, Ordering::Relaxed);
    }

    /// How long to sleep to reach `time`.
    pub fn until(&self, time: Time) -> Duration {
        (time - self.now()).to_std().unwrap_or_default()
    }
}
