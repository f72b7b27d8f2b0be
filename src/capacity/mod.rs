//! Who holds which node when, which nodes to give, and the earliest slot.

mod plan;
mod store;
mod timeline;

pub use plan::NodePlan;
pub use store::{Partition, hold, load, lock, partitions, release, store_nodes, store_reservations};
pub use timeline::{Hold, Holder, NodeType, Particulars, Timeline, Wish, timeline};
