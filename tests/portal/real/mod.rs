//! Against real servers. Each test fails, and never skips, if its server is missing.

mod accounts;
mod mail;
mod stories;
