//! What Berth keeps of a scheduler's jobs: the queue's snapshot, and the finished ones.

mod backlog;
pub mod history;
mod lineage;
pub mod openings;
pub mod ranking;
mod reading;
mod snapshot;
mod usage;

pub use backlog::Backlog;
pub use lineage::{accounts_above, parents};
pub use ranking::{Rank, Standing, is_fixed};
pub use reading::{Overview, overview, waiting};
pub use snapshot::{LINGERING, Seen, Summary, store};
pub use usage::member_key;
