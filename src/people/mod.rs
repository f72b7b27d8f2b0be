//! Users, groups, and the ways in: a directory, passwords, one-time links and API tokens.

pub mod approvers;
pub mod directory;
pub mod groups;
pub mod joining;
pub mod links;
mod passwords;
pub mod preferences;
pub mod secrets;
pub mod sign_in;
pub mod stand_ins;
pub mod tokens;
pub mod users;
