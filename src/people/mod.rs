//! Users, groups, and the ways in: passwords, one-time links and API tokens.

pub mod groups;
pub mod links;
mod passwords;
pub mod secrets;
pub mod sign_in;
pub mod tokens;
pub mod users;
