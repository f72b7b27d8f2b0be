//! Shares: a group's standing place on a cluster, with its members and limits.

pub mod adoption;
mod allocating;
mod editing;
mod hand_edits;
mod input;
mod members;
mod share;
mod storing;
mod upkeep;
mod weights;

pub use allocating::{Allocated, allocate};
pub use editing::{Effect, create, preview, remove, update};
pub use hand_edits::{Resolution, resolve};
pub use input::ShareInput;
pub use members::{add_members, admit, member_to_change, movers, remove_member};
pub use share::{FormOptions, Member, Selection, Share, ShareView, exist, form_options, list, view};
pub use upkeep::{confirm_entitlement, keep_up, oldest_fresh_check};
pub use weights::weights_file;
