//! Against real servers. Each test fails, and never skips, if its server is missing.

mod accounts;
mod calendar;
mod changes;
mod chaos;
mod installing;
mod mail;
mod moving_in;
mod pbs;
mod queue;
mod sign_on;
mod ssh;
mod stories;
