//! Against a real PBS.

mod reservations;
mod site;
mod stories;
