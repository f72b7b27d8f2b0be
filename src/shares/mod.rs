//! Shares: a group's standing place on a cluster, with its members and limits.

mod editing;
mod hand_edits;
mod input;
mod members;
mod share;

pub use editing::{create, remove, update};
pub use hand_edits::{Resolution, resolve};
pub use input::ShareInput;
pub use members::{add_members, remove_member};
pub use share::{Among, FormOptions, Member, Share, ShareView, exist, form_options, list, view};
