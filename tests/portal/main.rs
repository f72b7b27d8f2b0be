//! The portal, driven through its real HTTP server and a real PostgreSQL.
//!
//! Tests that need Slurm, Chromium or a mail server are ignored in a plain `cargo test`. `.ci/run` runs them.

mod access;
mod boosts;
mod command_line;
mod drift;
mod exceptions;
mod mail;
mod members;
mod pages;
mod people;
mod races;
mod real;
mod reservations;
mod support;
mod workflow;
