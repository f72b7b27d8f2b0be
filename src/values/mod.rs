//! Checked names, amounts and times: parsed once at the edge, trusted everywhere else.

mod amounts;
pub mod hostlist;
mod ids;
mod name;
mod problems;
mod terms;
pub mod text;
pub mod time;
mod typed;

pub use amounts::{Amounts, AmountsInput, Resource};
pub use ids::{GroupId, JobId, Listing, PAGE_SIZE, RequestId, ShareId, UserId};
pub use name::Name;
pub use problems::{Problem, Problems};
pub use terms::{Ask, Kind, RequestState, Scope, Terms};
pub use time::{Time, Window};
pub use typed::Typed;
