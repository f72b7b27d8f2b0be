//! Requests of every kind, and the one workflow that takes them from a form to a grant.

mod allocation_input;
mod assess;
mod assess_allocation;
mod assess_limits;
pub mod attachments;
mod check;
mod closing;
mod deciding;
mod examine;
mod filing;
mod granting;
mod input;
mod lists;
mod options;
mod request;
mod ruling;
mod steps;
mod storing;
mod view;
mod waiting;

pub use assess::{Assessment, LimitChange};
pub use closing::{advice_on_ending, comment, discard, end, withdraw};
pub use deciding::{Basis, Verdict, approve, decline, preview_approval, preview_approvals};
pub use filing::{Filing, Preview, edit, file, preview};
pub use input::{FURTHEST_END, RequestInput};
pub use lists::{Filter, Mine, Review, ReviewFilter, list, mine, review};
pub use options::{FormOptions, Person, earliest, form_options};
pub use request::{Granted, Request, get};
pub use view::{Abilities, RequestView, view};
pub use waiting::{lapse_overdue, nudge_approvers};
