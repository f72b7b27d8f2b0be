//! Requests of every kind, and the one workflow that takes them from a form to a grant.

mod assess;
mod check;
mod closing;
mod deciding;
mod filing;
mod input;
mod lists;
mod options;
mod request;
mod view;

pub use assess::{Assessment, LimitChange};
pub use closing::{comment, discard, end, lapse_overdue, withdraw};
pub use deciding::{Basis, Verdict, approve, decline, preview_approval, preview_approvals};
pub use filing::{Filing, Preview, edit, file, preview};
pub use input::RequestInput;
pub use lists::{Filter, Mine, Review, ReviewFilter, list, mine, review};
pub use options::{FormOptions, Person, earliest, form_options};
pub use request::{Granted, Request, get};
pub use view::{Abilities, RequestView, view};
