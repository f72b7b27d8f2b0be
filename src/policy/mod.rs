//! Who must approve a request, and how much an approver may grant. Pure.

mod approval;
mod narrowing;

pub use approval::{Parties, first_step, step_after};
pub use narrowing::check_narrower;
