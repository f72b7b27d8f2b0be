//! Checked names, amounts and times: parsed once at the edge, trusted everywhere else.

mod allocation;
mod amounts;
mod budget;
mod carrier;
pub mod hostlist;
mod ids;
mod listing;
mod name;
mod node_ask;
mod office;
mod problems;
#[cfg(test)]
mod properties;
mod search;
mod series;
mod terms;
pub mod text;
pub mod time;
mod typed;

pub use allocation::{Action, Allocation, AmountSet};
pub use amounts::{Amounts, AmountsInput, Resource};
pub use budget::{Budget, BudgetInput, Hours};
pub use carrier::Carrier;
pub use ids::{GroupId, JobId, MaintenanceId, OrderId, RequestId, ShareId, UserId};
pub use listing::{Listing, MOST_CHOICES, PAGE_SIZE};
pub use name::Name;
pub use node_ask::{Alternative, Among, Change, NodeAsk};
pub use office::Office;
pub use problems::{Problem, Problems};
pub use search::{Search, searchable};
pub use series::{Occurrence, Series};
pub use terms::{Ask, Kind, Link, RequestState, Scope, Terms};
pub use time::{Time, Window};
pub use typed::Typed;
