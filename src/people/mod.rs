//! Users, groups, and the ways in: passwords, one-time links and API tokens.

pub mod approvers;
pub mod groups;
pub mod joining;
pub mod links;
mod passwords;
pub mod secrets;
pub mod sign_in;
pub mod stand_ins;
pub mod tokens;
pub mod users;
