//! Who holds which node when, which nodes to give, and the earliest slot.

mod plan;
mod store;

pub use plan::NodePlan;
pub use store::{Partition, hold, load, lock, partitions, release, store_nodes, store_reservations};
