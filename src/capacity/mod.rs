//! Who holds which node when, which nodes to give, and the earliest slot.

mod allotment;
pub mod bookings;
mod plan;
mod profile;
mod snapshot;
mod store;
mod timeline;
pub mod windows;

pub use crate::occupancy::{Cause, KnownNode, Occupancy};
pub use allotment::{Allotted, Before, Clash, allot};
pub use bookings::{Booking, Size};
pub use plan::NodePlan;
pub use profile::Profile;
pub use snapshot::{Partition, partitions, reservations as seen_reservations, store_nodes, store_reservations};
pub use store::{load, lock};
pub use timeline::{Hold, Holder, NodeType, Particulars, Timeline, Wish, first_share, reserved, timeline};
pub use windows::Maintenance;
