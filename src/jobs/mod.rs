//! Jobs: the queue's snapshot and what it means, finished jobs, and changes to single jobs.

mod backlog;
pub mod boost;
mod bounds;
pub mod check;
pub mod evidence;
mod explain;
pub mod history;
mod lineage;
mod openings;
pub mod orders;
mod queue;
mod ranking;
mod snapshot;
mod usage;

pub use backlog::Backlog;
pub use explain::{Explanation, Remedy};
pub use lineage::{accounts_above, parents};
pub use queue::{Overview, Queued, Whose, find, list, overview, waiting};
pub use ranking::{Rank, Standing};
pub use snapshot::{LINGERING, Seen, Summary, store};
